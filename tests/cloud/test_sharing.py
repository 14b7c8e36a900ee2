"""`share_with`. moto keeps launch permissions and key policies, iam-simulate judges the latter, and RAM is modelled."""

import json
from datetime import UTC, datetime

import pytest
from support.cloud.fleet import AWAY, HOME, Fleet
from support.cloud.iam import evaluator
from support.cloud.iam.judge import may
from support.cloud.stack import deploy
from support.cloud.strict import ACCOUNT

from cibake import api
from cibake.base.errors import ToolError
from cibake.catalog.channels import rollback

FRIEND, STRANGER = "111122223333", "444455556666"
UNIT = f"arn:aws:organizations::{ACCOUNT}:ou/o-abcdefghij/ou-ab12-cdefgh34"
KEYS = dict.fromkeys((HOME, AWAY), "alias/runners")


def shared(cloud, root, *principals):
    fleet = Fleet(cloud, root, kms_keys=KEYS, share_with=principals)
    deploy(cloud, fleet.scratch)
    cloud.judge.role = "release"
    return fleet


def may_use_key(cloud, region, principal, action="kms:CreateGrant", own_policy=True, **context):
    kms = cloud.client("kms", region)
    key = kms.describe_key(KeyId=KEYS[region])["KeyMetadata"]["Arn"]
    policy = json.loads(kms.get_key_policy(KeyId=key, PolicyName="default")["Policy"])
    context = {f"aws:{name}": value for name, value in context.items()}
    context |= {"aws:PrincipalAccount": principal.split(":")[4], "aws:PrincipalArn": principal}
    own = [{"Effect": "Allow", "Action": "kms:*", "Resource": "*"}] * own_policy
    return evaluator.allows(principal, action, key, context, owner=ACCOUNT, statements=own, resource_policy=policy)


def view(fleet, region, account):
    """What another account has of the channel: the AMI that it resolves to, whether it may launch that, and the key."""
    cloud, share = fleet.cloud, fleet.cloud.services.shares[region]
    parameter = cloud.client("ssm", region).get_parameter(Name=fleet.parameter)["Parameter"]
    ami = parameter["Value"]
    given = cloud.client("ec2", region).describe_image_attribute(ImageId=ami, Attribute="launchPermission")
    return (
        ami if account in share["principals"] and parameter["ARN"] in share["resources"] else None,
        {"UserId": account} in given["LaunchPermissions"],
        may_use_key(cloud, region, f"arn:aws:iam::{account}:role/scaler"),
    )


def test_another_account_follows_the_channel_through_promotions_and_rollbacks(cloud, tmp_path):
    (before,) = Fleet(cloud, tmp_path).promoted(1)
    fleet = shared(cloud, tmp_path, FRIEND)
    (current,), (unpromoted,) = fleet.promoted(1), fleet.verified(1)
    for tag in (current, before):
        assert fleet.stable == tag
        for region in fleet.regions:
            assert view(fleet, region, FRIEND) == (fleet.amis(tag)[region], True, True)
            assert view(fleet, region, STRANGER) == (None, False, False)
        rollback(fleet.catalog, before)
    assert not cloud.ec2().amis[fleet.amis(unpromoted)[HOME]].launch_permissions
    assert not may_use_key(cloud, HOME, f"arn:aws:iam::{FRIEND}:role/scaler", "kms:ScheduleKeyDeletion")
    adding = {"ram:ResourceShareName": "cibake-channels", "ram:Principal": STRANGER}
    assert not may(
        fleet.aws, "release", "ram:AssociateResourceShare", f"arn:aws:ram:{HOME}:{ACCOUNT}:resource-share/1", adding
    )


@pytest.mark.long
def test_a_unit_of_an_organization_and_the_services_that_launch_get_the_key(cloud, tmp_path):
    fleet = shared(cloud, tmp_path, UNIT)
    ami = fleet.amis(fleet.promoted(1)[0])[AWAY]
    assert cloud.ec2(AWAY).amis[ami].launch_permissions == [{"OrganizationalUnitArn": UNIT}]
    member = f"arn:aws:iam::{FRIEND}:role/scaler"
    assert may_use_key(cloud, AWAY, member, PrincipalOrgPaths=["o-abcdefghij/r-ab12/ou-ab12-cdefgh34/"])
    assert not may_use_key(cloud, AWAY, member, PrincipalOrgPaths=["o-abcdefghij/r-ab12/ou-ab12-another0/"])
    scaling = "role/aws-service-role/autoscaling.amazonaws.com/AWSServiceRoleForAutoScaling"
    assert may_use_key(cloud, AWAY, f"arn:aws:iam::{ACCOUNT}:{scaling}", own_policy=False)
    assert not may_use_key(cloud, AWAY, f"arn:aws:iam::{STRANGER}:{scaling}")
    assert not may_use_key(cloud, AWAY, f"arn:aws:iam::{ACCOUNT}:role/any", own_policy=False)


@pytest.mark.long
def test_no_channel_moves_to_what_they_could_not_launch(cloud, tmp_path):
    fleet = Fleet(cloud, tmp_path, share_with=[FRIEND])
    (tag,) = fleet.verified(1)
    with pytest.raises(ToolError, match="has no resource share cibake-channels"):
        fleet.promote(tag)
    deploy(cloud, fleet.scratch)
    cloud.gateway.deny("ec2:ModifyImageAttribute", region=AWAY)
    with pytest.raises(ToolError, match="denied ec2:ModifyImageAttribute"):
        fleet.promote(tag)
    assert fleet.catalog.ledger().history == []
    cloud.gateway.heal()
    cloud.gateway.deny("ram:Associate*", region=AWAY)
    assert f"cannot share {fleet.parameter} in {AWAY}" in "".join(fleet.promote(tag).warnings)
    cloud.gateway.heal()
    fleet.promote(tag)
    assert [len(share["resources"]) for share in cloud.services.shares.values()] == [1, 1]


def test_a_rollback_goes_to_a_release_that_cannot_be_shared_and_says_so(cloud, tmp_path):
    before, _ = Fleet(cloud, tmp_path).promoted(2)
    fleet = Fleet(cloud, tmp_path, share_with=[FRIEND])
    cloud.gateway.deny("ec2:ModifyImageAttribute")
    warnings = "".join(rollback(fleet.catalog).warnings)
    assert fleet.stable == before
    assert all(f"cannot share {fleet.parameter} in {region}" in warnings for region in fleet.regions)


@pytest.mark.parametrize("staying", [[], pytest.param([UNIT], marks=pytest.mark.long)])
def test_gc_takes_launch_permissions_from_those_who_have_left_share_with(cloud, tmp_path, staying):
    deploy(cloud, (fleet := Fleet(cloud, tmp_path, share_with=[FRIEND, *staying])).scratch)
    cloud.judge.role = "release"
    amis = fleet.amis(fleet.promoted(1)[0])
    by_hand = {"UserId": STRANGER}
    cloud.client("ec2").modify_image_attribute(ImageId=amis[HOME], LaunchPermission={"Add": [by_hand]})
    project = Fleet(cloud, tmp_path, share_with=staying).scratch.project
    for state in ("remove", "removed"):
        items = api.gc(delete=state == "removed", target="ami", project=project)
        found = {(item.place, item.id, item.state) for item in items if item.kind == "launch permission"}
        assert found == {(region, ami, state) for region, ami in amis.items()}
    kept = [{"OrganizationalUnitArn": each} for each in staying]
    assert [cloud.ec2(region).amis[amis[region]].launch_permissions for region in (HOME, AWAY)] == [
        [*kept, by_hand],
        kept,
    ]


@pytest.mark.long
def test_gc_removes_what_cibake_shared_unless_it_is_launched_or_shared_further(cloud, tmp_path):
    fleet = shared(cloud, tmp_path, FRIEND)
    _, launched, further, _ = fleet.promoted(4)
    cloud.ec2(AWAY).amis[fleet.amis(launched)[AWAY]].last_launched_time = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
    added = {"Add": [{"UserId": STRANGER}]}
    cloud.client("ec2").modify_image_attribute(ImageId=fleet.amis(further)[HOME], LaunchPermission=added)
    items = api.gc(
        delete=True, keep_builds=0, keep_rollbacks=0, keep_days=0, target="ami", project=fleet.scratch.project
    )
    assert [item.state for item in items] == ["removed", "keep", "keep", "keep"]
    assert "was launched on" in items[1].why and "cannot be seen" in items[2].why
