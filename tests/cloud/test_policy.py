"""The roles' policies, judged by iam-simulate. Every test cloud also has all that was called judged as it ends."""

import json
import re

import boto3
import pytest
from botocore.exceptions import ClientError
from support.cloud.fleet import AWAY, HOME, Fleet
from support.cloud.iam import evaluator
from support.cloud.policy import allowed
from support.cloud.server import BUCKET, running_cloud
from support.cloud.stack import deploy
from support.cloud.strict import ACCOUNT

from cibake import api
from cibake.api.releases import plan_gc
from cibake.base.errors import RefusedError, ToolError
from cibake.catalog.channels import rollback
from cibake.catalog.gc import carry_out
from cibake.settings import REVIEW_VARIABLE, Aws, Retention
from cibake.targets.ami import tags
from cibake.targets.ami.stack.policy import statements

LEAST = Retention(keep_builds=0, keep_days=0)
ONE = {"MinCount": 1, "MaxCount": 1}


def test_a_call_that_the_policy_denies_fails_a_test():
    with pytest.raises(AssertionError, match=r"ssm:PutParameter.*/elsewhere"), running_cloud():
        boto3.Session().client("ssm", HOME).put_parameter(Name="/elsewhere", Value="a", Type="String")


def test_the_deployed_roles_are_the_ones_that_are_judged_and_gc_uses_all_that_it_is_given(cloud, tmp_path):
    keys = dict.fromkeys((HOME, AWAY), "alias/runners")
    fleet = Fleet(cloud, tmp_path, kms_keys=keys, instance_profile="builder", fast_launch=True, share_with=["1" * 12])
    outputs = deploy(cloud, fleet.scratch)
    for role in ("release", "review"):
        assert outputs[f"{role.title()}RoleArn"] == f"arn:aws:iam::{ACCOUNT}:role/cibake-{role}"
        deployed = cloud.client("iam").get_role_policy(RoleName=f"cibake-{role}", PolicyName="cibake")["PolicyDocument"]
        assert deployed["Statement"] == list(statements(fleet.aws, role, ACCOUNT).values())
        assert len(json.dumps(deployed, separators=(",", ":"))) < 10240  # IAM's limit for a role
    cloud.judge.role = "release"
    fleet.promoted(2)
    rollback(fleet.catalog)
    data = {"ImageId": f"resolve:ssm:{fleet.parameter}"}
    cloud.client("ec2").create_launch_template(LaunchTemplateName="pool", LaunchTemplateData=data)
    cloud.gateway.calls.clear()
    plan_gc(fleet.scratch.project, LEAST, target="ami")
    assert {call.action for call in cloud.gateway.calls} >= allowed("Collect")
    assert cloud.judge.denied == [] and "kms:CreateGrant" in {ask.action for ask in cloud.judge.judged}


def test_the_review_role_reads_a_channel_and_cannot_move_it_whatever_it_sets(cloud, tmp_path):
    fleet = Fleet(cloud, tmp_path)
    (_, current), (newer,) = fleet.promoted(2), fleet.verified(1)
    before, cloud.judge.role = fleet.catalog.ledger(), "review"
    assert api.show(f"{fleet.name}@stable", project=fleet.scratch.project).tag == current
    for attempt in (lambda: fleet.promote(newer), lambda: rollback(fleet.catalog), fleet.build):
        with pytest.raises(ToolError, match="AWS denied"):
            attempt()
    assert (fleet.stable, fleet.catalog.ledger()) == (current, before)

    with pytest.MonkeyPatch.context() as job:
        job.setenv(REVIEW_VARIABLE, "true")
        review, cloud.judge.denied = Fleet(cloud, tmp_path), []
        (tag,) = review.verified(1)
        with pytest.raises(RefusedError, match="a review build cannot be promoted"):
            review.promote(tag)
        cloud.judge.role, ami = "release", review.amis(tag)[HOME]
        assert [item.state for item in carry_out(plan_gc(review.scratch.project, LEAST, target="ami"))] == ["removed"]
    assert ami not in cloud.ec2().amis and cloud.judge.denied == []
    assert (fleet.stable, fleet.catalog.ledger()) == (current, before)


def test_gc_of_the_review_catalog_deletes_no_released_ami_whatever_its_ledger_says(cloud, tmp_path, monkeypatch):
    fleet = Fleet(cloud, tmp_path, regions=[HOME])
    (current,) = fleet.promoted(1)
    monkeypatch.setenv(REVIEW_VARIABLE, "true")
    review = Fleet(cloud, tmp_path, regions=[HOME])
    tag, cloud.judge.role = review.build(), "release"
    plan = plan_gc(review.scratch.project, LEAST, target="ami")
    review.alter(tag, artifact=fleet.release(current).artifact)
    assert [(item.state, "this catalog's tag" in item.why) for item in carry_out(plan)] == [("keep", True)]
    assert fleet.amis(current)[HOME] in cloud.ec2().amis


@pytest.mark.parametrize("role", ["release", "review"])
def test_a_role_is_denied_what_is_not_its_own(cloud, tmp_path, role):
    fleet = Fleet(cloud, tmp_path)
    stable, foreign = fleet.amis(fleet.promoted(1)[0])[HOME], cloud.add_image("another team's").id
    released, reviewed = ({tags.CATALOG: tags.catalog_id(aws)} for aws in (fleet.aws, fleet.aws.for_review()))
    own, other = (released, reviewed) if role == "release" else (reviewed, released)
    runner, builder = (fleet.launch(stable, marks=marks)["InstanceId"] for marks in (None, own))
    made, cloud.judge.role = cloud.add_image("made", tags=own).id, role
    ec2, s3, ssm, iam = (boto3.Session().client(name, HOME) for name in ("ec2", "s3", "ssm", "iam"))
    launch = {"ImageId": stable, "TagSpecifications": tags.specifications(own, "instance", "volume"), **ONE}
    snapshot = {"DeviceName": "/dev/sdb", "Ebs": {"SnapshotId": cloud.ec2().amis[foreign].ebs_snapshot.id}}
    ledger = {"Bucket": BUCKET, "Key": f"cibake/catalog/{fleet.name}/ami/ledger.json"}
    ec2.run_instances(**launch)
    ec2.create_tags(Resources=[made], Tags=tags.as_list({tags.STAGE: "key"}))
    denied = [
        (ec2.run_instances, {"ImageId": stable, **ONE}),
        (ec2.run_instances, launch | {"IamInstanceProfile": {"Name": "admin"}}),
        (ec2.run_instances, launch | {"BlockDeviceMappings": [snapshot]}),
        (boto3.Session().client("ec2", AWAY).run_instances, launch),
        (ec2.terminate_instances, {"InstanceIds": [runner]}),
        (ec2.create_image, {"InstanceId": runner, "Name": "of a runner"}),
        (
            ec2.create_image,
            {"InstanceId": builder, "Name": "stage", "TagSpecifications": tags.specifications(other, "image")},
        ),
        (ec2.create_tags, {"Resources": [made], "Tags": tags.as_list(other)}),
        (ec2.create_tags, {"Resources": [foreign], "Tags": tags.as_list(own)}),
        (ec2.deregister_image, {"ImageId": foreign}),
        (s3.put_object, {"Bucket": BUCKET, "Key": "elsewhere"}),
        (s3.delete_object, ledger),
        (ssm.delete_parameter, {"Name": fleet.parameter}),
        (iam.put_role_policy, {"RoleName": f"cibake-{role}", "PolicyName": "more", "PolicyDocument": "{}"}),
    ]
    if role == "review":
        denied += [
            (ssm.put_parameter, {"Name": fleet.parameter, "Value": made, "Overwrite": True}),
            (ssm.put_parameter, {"Name": f"/cibake-review/{fleet.name}/stable", "Value": made}),
            (ssm.get_parameter, {"Name": "/another/teams"}),
            (s3.put_object, ledger),
            (s3.put_object, {"Bucket": BUCKET, "Key": "cibake/payloads/a"}),
            (s3.put_object, {"Bucket": BUCKET, "Key": "cibake/stages/a.json"}),
            (ec2.deregister_image, {"ImageId": stable}),
            (ec2.create_tags, {"Resources": [stable], "Tags": tags.as_list({tags.STAGE: "key"})}),
            (ec2.modify_image_attribute, {"ImageId": stable, "LaunchPermission": {"Add": [{"Group": "all"}]}}),
            (ec2.copy_image, {"SourceRegion": HOME, "SourceImageId": made, "Name": "copy"}),
        ]
    for call, request in denied:
        with pytest.raises(ClientError, match=f"the {role} role may not"):
            call(**request)


def test_gc_reads_no_secure_string_though_its_key_would_let_any_role():
    policy = statements(Aws(region=HOME, bucket=BUCKET), "release", ACCOUNT)
    role, key = f"arn:aws:iam::{ACCOUNT}:role/cibake-release", f"arn:aws:kms:{HOME}:{ACCOUNT}:key/1"
    anyone = {"Effect": "Allow", "Principal": {"AWS": "*"}, "Action": "kms:Decrypt", "Resource": "*"}
    given = {"statements": list(policy.values()), "resource_policy": {"Version": "2012-10-17", "Statement": [anyone]}}
    for service, expected in {"ec2": True, "ssm": False}.items():
        context = {"kms:ViaService": f"{service}.{HOME}.amazonaws.com"}
        assert evaluator.allows(role, "kms:Decrypt", key, context, owner=ACCOUNT, **given) == expected


def github(subject, ref, repository="acme/images", aud="sts.amazonaws.com"):
    return {"sub": subject, "ref": f"refs/heads/{ref}", "repository": repository, "aud": aud}


def gitlab(path, ref, kind="branch", protected="true"):
    subject = f"project_path:{path}:ref_type:{kind}:ref:{ref}"
    return {"sub": subject, "ref_protected": protected, "aud": "sts.amazonaws.com"}


TOKENS = {
    "github": [
        (github("repo:acme/images:environment:cibake-release", "trunk"), {"Release"}),
        (github("repo:acme@12/images@34:environment:cibake-release", "trunk"), {"Release"}),
        (github("repo:acme@12/images@34:environment:cibake-review", "topic"), {"Review"}),
        (github("repo:acme/images:environment:cibake-release", "topic"), set()),
        (github("repo:acme/images:pull_request", "trunk"), set()),
        (github("repo:acme/images:environment:cibake-release", "trunk", aud="another"), set()),
        (github("repo:acme/images-2:environment:cibake-review", "trunk", "acme/images-2"), set()),
    ],
    "gitlab": [
        (gitlab("acme/images", "trunk"), {"Release", "Review"}),
        (gitlab("acme/images", "trunk", protected="false"), {"Review"}),
        (gitlab("acme/images", "topic"), {"Review"}),
        (gitlab("acme/images", "trunk", kind="tag"), set()),
        (gitlab("fork/images", "trunk"), set()),
    ],
}


@pytest.mark.parametrize(
    ("service", "issuer"), [("github", "token.actions.githubusercontent.com"), ("gitlab", "gitlab.com")]
)
def test_only_the_repositorys_jobs_get_a_role_and_only_its_branch_releases(scratch, service, issuer):
    scratch.write("cibake.toml", '[aws]\nregion = "us-east-1"\nbucket = "images"\n')
    resources = api.aws_template(**{service: "acme/images"}, branch="trunk", project=scratch.project).document[
        "Resources"
    ]
    assert resources["OidcProvider"]["Properties"]["Url"] == f"https://{issuer}"
    provider = f"arn:aws:iam::{ACCOUNT}:oidc-provider/{issuer}"

    def admits(role, claims):
        trust = resources[f"{role}Role"]["Properties"]["AssumeRolePolicyDocument"]
        trust["Statement"][0]["Principal"] = {"Federated": provider}
        context = {f"{issuer}:{claim}": value for claim, value in claims.items()}
        # IAM has these two keys for every issuer, but the evaluator's table only for a few, so they go by one of those.
        trust, context = json.loads(
            re.sub(f"{issuer}:(aud|sub)", r"accounts.google.com:\1", json.dumps([trust, context]))
        )
        request = provider, "sts:AssumeRoleWithWebIdentity", f"arn:aws:iam::{ACCOUNT}:role/{role}", context
        return evaluator.allows(*request, owner=ACCOUNT, resource_policy=trust)

    for claims, roles in TOKENS[service]:
        assert {role for role in ("Release", "Review") if admits(role, claims)} == roles, claims
