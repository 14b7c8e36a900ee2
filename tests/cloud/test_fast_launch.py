"""Fast Launch follows the channel. The test cloud has its calls and states, and prepares no snapshot."""

import pytest
from support.cloud.fleet import AWAY, HOME, Fleet, WindowsFleet
from support.cloud.stack import deploy

from cibake import api
from cibake.catalog.channels import rollback
from cibake.targets.ami import tags


@pytest.fixture
def fleet(cloud, tmp_path):
    fleet = WindowsFleet(cloud, tmp_path, fast_launch={"snapshots": 3})
    deploy(cloud, fleet.scratch)
    cloud.judge.role = "release"
    return fleet


def ready(fleet):
    """The tags that have it on, which must be the same in each region."""
    releases, fast = fleet.catalog.ledger().releases, fleet.cloud.services.fast
    home, away = (
        {
            release.tag
            for release in releases
            if fast[region].get(release.artifact.copies.get(region), {}).get("State") in ("enabling", "enabled")
        }
        for region in fleet.regions
    )
    assert home == away
    return home


def about_it(moved):
    return [warning for warning in moved.warnings if "Fast Launch" in warning]


def collect(fleet):
    items = api.gc(
        delete=True, keep_builds=0, keep_rollbacks=0, keep_days=0, target="ami", project=fleet.scratch.project
    )
    return [(item.state, item.why) for item in items]


def test_it_is_on_for_the_channels_release_and_the_one_that_a_rollback_would_reach(cloud, fleet):
    first, second, third = fleet.promoted(3)
    assert ready(fleet) == {second, third}
    entry = cloud.services.fast[AWAY][fleet.amis(third)[AWAY]]
    template = cloud.ec2(AWAY).get_launch_template(entry["LaunchTemplate"]["LaunchTemplateId"])
    assert (template.name, entry["SnapshotConfiguration"]) == ("cibake-fast-launch", {"TargetResourceCount": 3})
    fleet.promote(fleet.verified(1)[0], "canary")
    assert ready(fleet) == {second, third}

    cloud.gateway.calls.clear()
    assert about_it(rollback(fleet.catalog)) == []
    assert ready(fleet) == {first, second}
    touched = {call.params["ImageId"] for call in cloud.gateway.calls if call.matches("ec2:*ableFastLaunch")}
    assert not touched & set(fleet.amis(second).values())

    WindowsFleet(cloud, fleet.scratch.root, fast_launch={"snapshots": 9}).promote(second)
    assert cloud.services.fast[HOME][fleet.amis(second)[HOME]]["SnapshotConfiguration"] == {"TargetResourceCount": 9}
    WindowsFleet(cloud, fleet.scratch.root, fast_launch={"images": []}).promote(second)
    assert ready(fleet) == set()


@pytest.mark.long
def test_no_trouble_with_it_holds_up_a_move_and_promoting_again_repairs_it(cloud, fleet):
    first, second = fleet.promoted(2)
    cloud.services.settles_after = 100
    fleet.promoted(1)
    assert "still being deleted" in about_it(rollback(fleet.catalog))[0]
    assert (fleet.stable, ready(fleet)) == (second, {second})
    cloud.services.settles_after, cloud.services.parallel_quota = 1, 6
    assert "quota of parallel instance launches" in about_it(fleet.promote(second))[0]
    cloud.gateway.deny("ec2:DescribeFastLaunchImages", region=AWAY)
    assert f"cannot set Fast Launch in {AWAY}: AWS denied" in about_it(fleet.promote(second))[-1]
    cloud.gateway.heal()
    cloud.services.parallel_quota = 40
    failed = {"State": "enabling-failed", "StateTransitionReason": "Unable to stop instance"}
    cloud.services.fast[HOME][fleet.amis(second)[HOME]] |= failed
    assert "Unable to stop instance" in about_it(fleet.promote(second))[0]
    assert about_it(fleet.promote(second)) == [] and ready(fleet) == {first, second}


@pytest.mark.long
def test_gc_turns_it_off_and_waits_before_it_deletes(cloud, fleet):
    old, current = fleet.promoted(2)
    amis, cloud.services.settles_after = fleet.amis(old), 3
    fleet.launch(amis[HOME], marks={"CreatedBy": "EC2 Fast Launch"})
    cloud.gateway.deny("ec2:DisableFastLaunch", region=AWAY)
    assert collect(fleet)[0][0] == "failed"
    assert all(ami in cloud.ec2(region).amis for region, ami in amis.items())
    cloud.gateway.heal()
    assert [state for state, _ in collect(fleet)] == ["removed", "keep"]
    assert {region: list(cloud.services.fast[region]) for region in amis} == {
        region: [ami] for region, ami in fleet.amis(current).items()
    }


@pytest.mark.long
def test_it_is_left_off_where_it_cannot_help_or_the_start_hook_might_fire(cloud, fleet):
    Fleet(cloud, fleet.scratch.root, fast_launch=True).promoted(1)
    fleet.marks = {tags.SYSPREP: "false"}
    assert about_it(fleet.promote(fleet.verified(1)[0])) == []
    fleet.marks = {}
    assert "start hook could fire" in about_it(fleet.promote(fleet.verified(1)[0]))[0]
    assert not any(cloud.services.fast.values())


@pytest.mark.long
def test_without_the_stack_doctor_and_a_promotion_say_so(cloud, tmp_path):
    fleet = WindowsFleet(cloud, tmp_path, fast_launch=True)
    assert f"{AWAY} has no launch template cibake-fast-launch" in about_it(fleet.promote(fleet.verified(1)[0]))[1]
    fleet.scratch.write("images/x.yaml", f"os: debian-12\nbase: {{ami: {cloud.add_image('base').id}}}\n")
    seen = api.doctor(aws=True, project=fleet.scratch.project).targets["ami"].observations
    assert [(each.state, "aws template" in each.fix) for each in seen if each.subject == "stack"] == [
        ("problem", True)
    ] * 2


@pytest.mark.long
def test_a_role_from_before_it_still_removes_windows_amis(cloud, tmp_path):
    fleet = WindowsFleet(cloud, tmp_path)
    cloud.gateway.deny("ec2:*FastLaunch*")
    fleet.promoted(2)
    assert [state for state, _ in collect(fleet)] == ["removed", "keep"]
