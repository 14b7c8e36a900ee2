"""Promotion and rollback of AMIs, when the cloud behaves."""

import subprocess
import sys

import pytest
from support.cloud.fleet import AWAY, HOME, Fleet
from support.cloud.server import REGIONS

from cibake.base.errors import RefusedError, ToolError
from cibake.catalog.channels import rollback
from cibake.targets.ami import images, tags


@pytest.fixture
def fleet(cloud, tmp_path):
    return Fleet(cloud, tmp_path / "project")


def test_another_machine_rolls_every_region_back_by_tag(cloud, tmp_path):
    fleet = Fleet(cloud, tmp_path / "first", REGIONS)
    first, second = fleet.verified(2)
    fleet.promote(first)
    assert fleet.scratch.json("promote", f"{fleet.name}:{second}")["alias"] == fleet.parameter
    assert fleet.stable == second
    fleet.launch(fleet.amis(second)[HOME], count=2)
    fleet.launch(f"resolve:ssm:{fleet.parameter}", AWAY)
    ended = fleet.launch(fleet.amis(second)[HOME])
    cloud.client("ec2").terminate_instances(InstanceIds=[ended["InstanceId"]])
    fleet.alter(first, tools={"github-runner": "2.320.0"})
    cloud.strict.page_size = 1

    done = cloud.project(tmp_path / "second").run("rollback", fleet.name, "--to", first, "--debug")
    assert f"debug: ssm:PutParameter in {AWAY}" in done.stderr and "Signature" not in done.stderr
    assert f"3 instances still run {second} (2 in {HOME}, 1 in {AWAY})" in done.stdout
    assert f"warning: the runner agent of {first} is too old" in done.stderr
    assert fleet.stable == first
    assert len(set(fleet.held().values())) == 3
    assert fleet.launch(f"resolve:ssm:{fleet.parameter}", AWAY)["ImageId"] == fleet.amis(first)[AWAY]


def test_a_copy_has_the_tags_and_its_regions_key(cloud, tmp_path):
    key = cloud.add_key(AWAY)
    fleet = Fleet(cloud, tmp_path, kms_keys={AWAY: key}, tags={"team": "ci"})
    (tag,) = fleet.promoted(1)
    (source,), (copy,) = fleet.images(HOME), fleet.images(AWAY)
    assert tags.of(copy) == tags.of(source) | {tags.SOURCE: source["ImageId"]}
    assert (tags.of(copy)["team"], tags.of(copy)[tags.RELEASE]) == ("ci", tag)
    (snapshot,) = cloud.client("ec2", AWAY).describe_snapshots(SnapshotIds=images.snapshots_of(copy))["Snapshots"]
    assert (snapshot["Encrypted"], snapshot["KmsKeyId"], tags.of(snapshot)) == (True, key, tags.of(copy))


def test_a_wrong_key_is_refused_before_any_copy_starts(cloud, fleet):
    (tag,) = fleet.verified(1)
    cloud.client("kms", AWAY).disable_key(KeyId=(disabled := cloud.add_key(AWAY)))
    wrong = {
        cloud.add_key(HOME): f"is not a key of {AWAY}",
        "alias/absent": f"there is no key alias/absent in {AWAY}",
        disabled: "is Disabled",
        cloud.add_key(AWAY, KeySpec="ECC_NIST_P256", KeyUsage="SIGN_VERIFY"): "only symmetric",
    }
    for key, said in wrong.items():
        with pytest.raises(ToolError, match=said):
            Fleet(cloud, fleet.scratch.root, kms_keys={AWAY: key}).promote(tag)
    assert not [call for call in cloud.gateway.calls if call.matches("ec2:CopyImage")]
    lacking = Fleet(cloud, fleet.scratch.root, kms_keys={HOME: cloud.add_key(HOME)})
    assert f"has no key for {AWAY}" in lacking.scratch.run("promote", f"{fleet.name}:{tag}").stderr


def test_nothing_moves_until_every_copy_is_there(cloud, fleet):
    (first,), (second,) = fleet.promoted(1), fleet.verified(1)
    wrong = Fleet(cloud, fleet.scratch.root.parent / "wrong", kms_keys={AWAY: f"arn:aws:kms:{AWAY}:123456789012:key/x"})
    cloud.gateway.deny("kms:DescribeKey")  # so that only the copy can tell
    for _ in range(2):  # the second try is a new copy, and not the failed one again
        with pytest.raises(ToolError, match=f"to {AWAY} as ami-.* failed"):
            wrong.promote(second)
    assert [image["State"] for image in fleet.images(AWAY)].count("failed") == 2
    assert fleet.stable == first
    fleet.promote(second)
    assert fleet.stable == second


def test_a_release_that_failed_is_not_even_copied(fleet):
    with pytest.raises(RefusedError, match="did not pass"):
        fleet.promote(fleet.verify(fleet.build(), first="failed"))
    assert fleet.images(AWAY) == []


def test_rollback_refuses_an_ami_that_one_region_has_lost(cloud, fleet, monkeypatch):
    monkeypatch.setattr(images.describe_soon, "__defaults__", (0,))
    first, second = fleet.promoted(2)
    lost = fleet.amis(first)[AWAY]
    cloud.client("ec2", AWAY).deregister_image(ImageId=lost)
    with pytest.raises(RefusedError, match=f"{lost} no longer exists in {AWAY}") as refusal:
        rollback(fleet.catalog)
    assert fleet.stable == second
    assert f"cibake promote {fleet.name}:{first}" in refusal.value.fix
    fleet.promote(first)
    assert fleet.stable == first
    assert fleet.held()[AWAY] != lost


def test_a_new_region_is_filled_by_promoting_again(cloud, fleet):
    _, second = fleet.promoted(2)
    wider = Fleet(cloud, fleet.scratch.root, REGIONS)
    with pytest.raises(RefusedError, match=f"no copy in {REGIONS[2]}"):
        rollback(wider.catalog)
    assert not wider.promote(second).changed
    assert wider.stable == second


def test_list_shows_a_parameter_that_someone_changed_and_its_fix_works(fleet):
    first, second = fleet.promoted(2)
    fleet.point(fleet.parameter, fleet.amis(first)[AWAY], AWAY)
    listed = fleet.scratch.run("list").stdout
    assert f"stable disagrees in {AWAY}: it holds {fleet.amis(first)[AWAY]}" in listed
    assert f"disagrees in {HOME}" not in listed
    fleet.scratch.run(*listed.rpartition("fix: cibake ")[2].split())
    assert fleet.stable == second
    assert len(fleet.catalog.ledger().history) == 2


def test_the_calls_of_a_promotion_do_not_grow_with_the_catalog(cloud, fleet):
    def calls_to_promote():
        (tag,) = fleet.verified(1)
        cloud.gateway.calls.clear()
        fleet.promote(tag)
        return len(cloud.gateway.calls)

    model = fleet.release(fleet.promoted(1)[0])
    few = calls_to_promote()
    old = [model.model_copy(update={"tag": f"2020.01.01-{number}"}) for number in range(2000)]
    fleet.catalog.change(lambda ledger: ledger.model_copy(update={"releases": [*old, *ledger.releases]}))
    assert calls_to_promote() == few


def test_a_local_command_does_not_import_boto3(fleet):
    argv = [sys.executable, "-X", "importtime", "-m", "cibake", "list", "--target", "container"]
    done = subprocess.run(argv, cwd=fleet.scratch.root, env=fleet.scratch.env, capture_output=True, check=True)
    assert b"cibake.catalog" in done.stderr
    assert b"botocore" not in done.stderr
