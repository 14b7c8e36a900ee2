"""EC2 Fast Launch, which keeps snapshots of a Windows AMI that are past Sysprep's first boots."""

from typing import Any

from cibake.base.errors import CibakeError, ToolError
from cibake.host.aws import Session, aws_errors, is_denial, polls
from cibake.records.ledger import Ledger
from cibake.settings import FastLaunch
from cibake.targets.ami import images, tags
from cibake.targets.ami.stack import names

_STOPPING_TIME = 1800  # seconds; it deletes each snapshot, and first ends the instances that prepare more


def made_it(resource: dict[str, Any]) -> bool:
    """Whether an instance or a launch template is Fast Launch's own, and so goes when that is turned off."""
    return tags.of(resource).get("CreatedBy") == "EC2 Fast Launch"


def _states(session: Session, region: str) -> dict[str, dict[str, Any]]:
    """By AMI. One that is not listed has it off."""
    found = session.every("ec2", region, "describe_fast_launch_images", "FastLaunchImages")
    return {each["ImageId"]: each for each in found}


def follow(session: Session, region: str, name: str, ledger: Ledger, settings: FastLaunch) -> list[str]:
    """Have it on for each channel's release and the one before, and off for the image's others. Returns warnings.

    It waits for nothing: until snapshots are ready, instances start in the usual way.
    """
    amis = {release.tag: ami for release in ledger.releases if (ami := release.artifact.copies.get(region))}
    channels = settings.channels if settings.images is None or name in settings.images else []
    trails = [ledger.trail(channel) for channel in channels]
    # Current releases come first, in case the quota does not reach to all.
    order = [trail[-back] for back in (1, 2) for trail in trails if len(trail) >= back]
    wanted = {amis[tag]: tag for tag in order if tag in amis}
    states, warnings = _states(session, region), []
    for tag, ami in amis.items():
        if ami in states and ami not in wanted and states[ami]["State"] != "disabling":
            try:
                if (image := images.describe(session, region, ami)) and tags.is_ours(session.settings, image):
                    _disable(session, region, ami)
            except CibakeError as error:
                warnings.append(f"Fast Launch is still on for {tag} in {region}: {error.problem}")
    for ami, tag in wanted.items():
        try:
            problem = _enable(session, region, ami, states.get(ami), settings)
        except CibakeError as error:
            problem = f"{error.problem}; see `cibake doctor --aws`, then promote the channel's release again"
        if problem:
            warnings.append(f"Fast Launch is not ready for {tag} in {region}: {problem}")
    return warnings


def _enable(session: Session, region: str, ami: str, now: dict[str, Any] | None, settings: FastLaunch) -> str | None:
    """Returns what is amiss, if anything is."""
    request = {
        "SnapshotConfiguration": {"TargetResourceCount": settings.snapshots},
        "MaxParallelLaunches": settings.parallel_launches,
    }
    state = now["State"] if now else "off"
    if state == "enabling" or (now and state == "enabled" and all(now.get(key) == request[key] for key in request)):
        return None
    if state.startswith("disabling"):
        return "its old snapshots are still being deleted; promote the channel's release again once they are gone"
    image = images.describe(session, region, ami) or {}
    sysprep = tags.of(image).get(tags.SYSPREP)
    if sysprep == "false":  # it has no first boots to save
        return None
    if sysprep is None:
        return "it was adopted, or built by an older cibake, so its start hook could fire while snapshots are prepared"
    # By number: EC2 checks the caller's permissions only now, against what the template says now.
    ec2, template = session.client("ec2", region), launch_template(session, region)
    chosen = {"LaunchTemplateId": template["LaunchTemplateId"], "Version": str(template["LatestVersionNumber"])}
    with aws_errors():
        ec2.enable_fast_launch(ImageId=ami, ResourceType="snapshot", LaunchTemplate=chosen, **request)
    if now and state.endswith("failed"):
        return f"it is being tried again, after this failure: {now.get('StateTransitionReason')}"
    return None


def launch_template(session: Session, region: str) -> dict[str, Any]:
    name = names.launch_template(session.settings)
    with aws_errors("InvalidLaunchTemplateName.NotFoundException"):
        ec2 = session.client("ec2", region)
        return dict(ec2.describe_launch_templates(LaunchTemplateNames=[name])["LaunchTemplates"][0])
    raise ToolError(f"{region} has no launch template {name}", fix=f"{names.DEPLOY} in {region}")


def _disable(session: Session, region: str, ami: str) -> None:
    with aws_errors():
        session.client("ec2", region).disable_fast_launch(ImageId=ami)


def turn_off(session: Session, region: str, ami: str) -> None:
    """Before an AMI is deleted. Returns once its prepared snapshots are gone."""
    if images.family_of(images.describe(session, region, ami) or {}) != "windows":
        return
    try:
        now = _states(session, region).get(ami)
    except ToolError as error:
        if is_denial(error) and not session.settings.fast_launch:  # a role from before cibake had Fast Launch
            return
        raise
    if now is None:
        return
    if now["State"] != "disabling":
        _disable(session, region, ami)
    for _ in polls(_STOPPING_TIME, longest=15):
        if (now := _states(session, region).get(ami)) is None:
            return
        if now["State"] == "disabling-failed":
            problem = f"cannot turn Fast Launch off for {ami} in {region}: {now.get('StateTransitionReason')}"
            force = f"aws ec2 disable-fast-launch --region {region} --image-id {ami} --force"
            raise ToolError(problem, fix=f"run gc again, or to leave its snapshots behind: {force}")
    raise ToolError(f"Fast Launch is still deleting the snapshots of {ami} in {region}", fix="run gc again later")
