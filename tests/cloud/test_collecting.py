"""`gc` of AMIs, and of what dead builds left in EC2."""

from contextlib import suppress
from datetime import timedelta

import pytest
from moto.core.utils import utcnow
from support.cloud.fleet import AWAY, HOME, Fleet

from cibake.api.releases import plan_gc
from cibake.base.errors import InUseError, RefusedError, ToolError
from cibake.catalog.channels import rollback
from cibake.catalog.gc import carry_out
from cibake.settings import Retention
from cibake.targets.ami import tags
from cibake.targets.ami.claims import Claims

LEAST = Retention(keep_builds=0, keep_rollbacks=0, keep_days=0)


@pytest.fixture
def fleet(cloud, tmp_path):
    return Fleet(cloud, tmp_path / "project")


def collect(fleet):
    """The state and the reason of each item, by its tag or id."""
    items = carry_out(plan_gc(fleet.scratch.project, LEAST, target="ami"))
    return {item.id.rpartition(":")[2]: (item.state, item.why) for item in items}


def template(cloud, name, *images, region=HOME):
    ec2 = cloud.client("ec2", region)
    ec2.create_launch_template(LaunchTemplateName=name, LaunchTemplateData={"ImageId": images[0]})
    for image in images[1:]:
        ec2.create_launch_template_version(LaunchTemplateName=name, LaunchTemplateData={"ImageId": image})


def test_an_old_release_goes_with_its_copies_and_snapshots_only_when_told(cloud, fleet):
    old, previous, current = fleet.promoted(3)
    options = ["gc", "--target=ami", "--keep-builds=0", "--keep-rollbacks=1", "--keep-days=0"]
    cloud.gateway.calls.clear()
    assert "Would remove 1 and keep 2" in fleet.scratch.run(*options).stdout
    assert not any(call.writes for call in cloud.gateway.calls)

    assert [item["state"] for item in fleet.scratch.json(*options, "--delete")["items"]] == ["removed", "keep", "keep"]
    for region in fleet.regions:
        assert {image["ImageId"] for image in fleet.images(region)} == {
            fleet.amis(t)[region] for t in (previous, current)
        }
        assert len(cloud.ec2(region).snapshots) == 2
    assert [move.tag for move in fleet.catalog.ledger().history] == [old, previous, current]
    assert rollback(fleet.catalog).release.tag == fleet.stable == previous
    with pytest.raises(RefusedError, match="gc removed it"):
        rollback(fleet.catalog)


def test_a_stage_goes_with_the_last_release_that_was_built_on_it(cloud, fleet, monkeypatch):
    shared, own, orphan = (fleet.make().id for _ in range(3))
    cloud.client("ec2").create_tags(Resources=[shared, own, orphan], Tags=tags.as_list({tags.STAGE: "key"}))
    old, current = fleet.promoted(2)
    fleet.alter(old, stages=[shared, own])
    fleet.alter(current, stages=[shared])
    assert {name for name, (state, _) in collect(fleet).items() if state == "removed"} == {old, own}
    monkeypatch.setattr("cibake.targets.ami.garbage.ABANDONED_AFTER", timedelta(0))
    assert {name for name, (state, _) in collect(fleet).items() if state == "removed"} == {orphan}
    assert {image["ImageId"] for image in fleet.images(HOME)} == {shared, fleet.amis(current)[HOME]}


def test_a_stage_that_another_machines_build_has_chosen_stays_and_one_that_gc_has_begun_on_is_not_chosen(
    cloud, fleet, tmp_path
):
    other = Fleet(cloud, tmp_path / "other").catalog.target
    chosen, late, begun = (fleet.image(creation_date=utcnow() - timedelta(days=2)) for _ in range(3))
    for image, key in ((chosen, "a"), (late, "b"), (begun, "c")):
        image.add_tags({tags.STAGE: key})
    assert other.find_stage("a") == chosen.id
    planned = plan_gc(fleet.scratch.project, LEAST, target="ami")
    assert {item.id: item.state for item in planned} == {chosen.id: "keep", late.id: "remove", begun.id: "remove"}

    assert other.find_stage("b") == late.id  # after gc has looked
    seen = []
    cloud.gateway.before.append(
        lambda call: seen.append(other.find_stage("c")) if call.matches("ec2:DeregisterImage") else None
    )
    assert {item.id: item.state for item in carry_out(planned)} == {
        chosen.id: "keep",
        late.id: "keep",
        begun.id: "removed",
    }
    assert seen == [None]
    cloud.patch.setattr("cibake.targets.ami.claims.ABANDONED_AFTER", timedelta(0))
    assert {state for state, _ in collect(fleet).values()} == {"removed"}


@pytest.mark.parametrize("first", ["build", "gc"])
def test_of_a_build_and_a_gc_that_have_both_read_a_stages_record_only_one_goes_on(cloud, fleet, first):
    ami, did = fleet.image().id, []
    session = fleet.catalog.target.session

    def gc():
        with suppress(InUseError):
            Claims(session).unless_chosen(ami, lambda: did.append("gc"))

    def build():
        did.extend(["build"] * Claims(session).choose(ami))

    winner, loser = (build, gc) if first == "build" else (gc, build)
    waiting = [winner]

    def overtake(call):
        if call.matches("s3:PutObject") and waiting:
            waiting.pop()()

    cloud.gateway.before.append(overtake)
    loser()
    assert did == [first]


def test_whatever_uses_an_ami_spares_it(cloud, fleet):
    (copied, _), builds = fleet.promoted(2), [fleet.build() for _ in range(8)]
    ami = [fleet.amis(tag)[HOME] for tag in builds]
    ec2, other = cloud.client("ec2"), cloud.add_image("another team's").id
    template(cloud, "first", other)
    template(cloud, "pinned", other, ami[0], other)
    fleet.point("/elsewhere/odd-name", fleet.amis(copied)[AWAY], AWAY, kind="text")
    template(cloud, "pool", "resolve:ssm:/elsewhere/odd-name", region=AWAY)
    fleet.launch(other)
    ec2.stop_instances(InstanceIds=[fleet.launch(ami[1])["InstanceId"]])
    fleet.point("/an/autoscaler", ami[2])
    cloud.client("autoscaling").create_launch_configuration(
        LaunchConfigurationName="old", ImageId=ami[3], InstanceType="m5.large"
    )
    ec2.modify_image_attribute(ImageId=ami[4], LaunchPermission={"Add": [{"UserId": "210987654321"}]})
    cloud.ec2().amis[ami[5]].deregistration_protection = "enabled-without-cooldown"
    ec2.delete_tags(Resources=[ami[6]], Tags=[{"Key": tags.CATALOG}])
    ec2.terminate_instances(InstanceIds=[fleet.launch(ami[7])["InstanceId"]])
    cloud.strict.page_size = 1

    done = collect(fleet)
    assert done[copied] == (
        "keep",
        f"template pool (version 1) reaches it through parameter /elsewhere/odd-name in {AWAY}",
    )
    reasons = [
        "pinned (version 2)",
        "instance i-",
        "/an/autoscaler",
        "configuration old",
        "shared",
        "protected",
        "not carry",
    ]
    for tag, reason in zip(builds, reasons, strict=False):
        assert reason in done[tag][1]
    assert [tag for tag, (state, _) in done.items() if state != "keep"] == [builds[7]]
    assert {*ami, other} - set(cloud.ec2().amis) == {ami[7]}


def test_nothing_is_deleted_when_a_use_cannot_be_ruled_out(cloud, fleet):
    fleet.promoted(2)
    cloud.gateway.calls.clear()
    cloud.gateway.deny("ec2:DescribeLaunchTemplates", region=AWAY)
    with pytest.raises(ToolError, match="AWS denied ec2:DescribeLaunchTemplates"):
        collect(fleet)
    cloud.gateway.heal()
    template(cloud, "pool", "resolve:ssm:/deleted", region=AWAY)
    said = fleet.scratch.run("gc", "--delete", "--keep-builds=0", "--keep-rollbacks=0", "--keep-days=0", code=1).stderr
    assert "there is no parameter /deleted\n  Nothing was deleted" in said
    assert not any(call.writes for call in cloud.gateway.calls)


def test_a_removal_that_failed_midway_bars_the_release_and_is_finished_later(cloud, fleet):
    old, _ = fleet.promoted(2)
    cloud.gateway.deny("ec2:DeregisterImage", region=AWAY)
    assert collect(fleet)[old][0] == "failed"
    with pytest.raises(RefusedError, match="being removed"):
        rollback(fleet.catalog)
    cloud.gateway.heal()
    assert collect(fleet)[old][0] == "removed"
    assert [len(fleet.images(region)) for region in fleet.regions] == [1, 1]


def test_a_dead_builds_resources_go_and_all_others_stay(cloud, fleet):
    ec2, base, made = cloud.client("ec2"), cloud.add_image("base").id, {}
    dead = tags.temporary(fleet.aws, fleet.name, "a", timedelta(minutes=-1))
    owners = {
        "dead": dead,
        "live": tags.temporary(fleet.aws, fleet.name, "b", timedelta(hours=1)),
        "another-catalogs": dead | {tags.CATALOG: "another/cibake"},
        "a-runners": tags.permanent(fleet.aws, fleet.name, "c"),
        "garbled": dead | {tags.EXPIRES: "soon"},
    }
    for name, marks in owners.items():
        ec2.create_key_pair(KeyName=name, TagSpecifications=tags.specifications(marks, "key-pair"))
        group = ec2.create_security_group(
            GroupName=name, Description=name, TagSpecifications=tags.specifications(marks, "security-group")
        )["GroupId"]
        made[name] = fleet.launch(base, marks=marks)["InstanceId"], name, group
    cloud.gateway.fail("ec2:DeleteSecurityGroup", "DependencyViolation", times=2)

    assert {key: state for key, (state, _) in collect(fleet).items()} == dict.fromkeys(made["dead"], "removed")
    assert [name for name in owners if cloud.ec2().get_instance(made[name][0]).state != "running"] == ["dead"]
    assert set(owners) - set(cloud.ec2().key_pairs) == {"dead"}
    assert set(owners) - {group["GroupName"] for group in ec2.describe_security_groups()["SecurityGroups"]} == {"dead"}


def test_an_unrecorded_ami_goes_only_when_it_is_surely_abandoned(cloud, fleet):
    recorded, then = fleet.amis(fleet.promoted(1)[0])[HOME], utcnow() - timedelta(days=2)
    abandoned, used, by_hand, stripped = (fleet.image(creation_date=then) for _ in range(4))
    unknown, young = fleet.image(name="lost-catalog", creation_date=then), fleet.image()
    fleet.launch(used.id)
    by_hand.source_image_id = recorded
    foreign = cloud.add_image("another team's", creation_date=then)
    for image in (stripped, foreign, used):
        image.ebs_snapshot.start_time = then
    for image in (stripped, foreign):
        cloud.client("ec2").deregister_image(ImageId=image.id)

    done = collect(fleet)
    assert {key for key, (state, _) in done.items() if state == "removed"} == {abandoned.id, stripped.ebs_snapshot.id}
    assert set(cloud.ec2().amis) == {recorded, used.id, by_hand.id, unknown.id, young.id}
    assert foreign.ebs_snapshot.id in cloud.ec2().snapshots
