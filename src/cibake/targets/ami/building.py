"""Builds an AMI with Packer's amazon-ebs."""

import json
import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from cibake import __version__
from cibake.base.errors import ToolError
from cibake.base.model import digest
from cibake.build.ansible import prepare_ansible, seal_run, write_inventory
from cibake.build.builder import Job
from cibake.build.logs import CONSOLE, with_logs
from cibake.build.packer import run_packer, write_template
from cibake.host.aws import Session, aws_errors, is_denial, launch_advice, polls
from cibake.host.tools import capture, find
from cibake.host.workspace import FailedBuilder
from cibake.targets.ami import bases, images, payloads, tags, user_data
from cibake.targets.ami.credentials import packer_environment
from cibake.targets.ami.instance_types import builder_type
from cibake.targets.ami.keeping import failed_instance
from cibake.targets.ami.launch import Launch
from cibake.transport.remote import Remote

_VOLUME_SIZE = {"linux": 30, "windows": 100}  # GiB; the stock 8 and 30 hold neither CUDA nor Visual Studio
_NOT_KNOWN_YET = re.compile(r"Packer failed: .*(Invalid(Group|KeyPair)\.NotFound|Error finding source instance)")


def build_ami(session: Session, job: Job) -> str:
    plan, private, aws = job.plan, job.workspace.private, session.settings
    base = _start(session, job)
    launch = Launch(session, job.workspace, plan.recipe.name, plan.spec, job.progress)
    guest, downloads = _places(job)
    ansible = _prepare_ansible(job, launch)
    staged = sorted((path.parent.name, path.name) for path in job.payloads.glob("*/*"))
    job.progress.stage(f"Stage the payloads in s3://{aws.bucket}")
    payloads.stage(session, {sha256: job.payloads / sha256 / name for sha256, name in staged}, job.progress)
    (private / "user-data").write_text(user_data.for_launch(launch, job.project, plan, job.progress))
    launch.prepare()

    terminates = sealing = False
    reached: list[tuple[str, Remote]] = []

    def connect(instance: str) -> None:
        nonlocal terminates
        launch.note(instance=instance)
        terminates = plan.windows and _terminate_at_shutdown(launch, job)
        try:
            remote = launch.reach(instance)
        except ToolError as error:  # now, since Packer terminates the instance once this error stops it
            raise with_logs(error, job.project, job.log.with_suffix(""), {CONSOLE: launch.console()}) from None
        reached.append((instance, remote))
        remote.upload(job.bundle.folder, guest)
        write_inventory(job, guest, remote.ansible_variables())
        # Signed only now, so that a slow boot does not use up their hour.
        urls = payloads.signed_urls(session, (sha256 for sha256, _ in staged))
        files = [{"file": plan.join(downloads, *item), "sha256": item[0], "url": urls[item[0]]} for item in staged]
        (private / "fetch.json").write_text(json.dumps(files))

    _write_template(job, launch, base, ansible, session.client("ec2").meta.endpoint_url)

    def before_sealing() -> None:
        nonlocal sealing
        sealing = True
        if terminates:
            launch.at_shutdown("stop")

    def builder() -> FailedBuilder:
        at_deadline = None if plan.windows and sealing else "terminate" if terminates else _at_shutdown(job)
        return failed_instance(job, launch, *reached[-1], downloads, at_deadline)

    with launch.explaining(job.project, job.log.with_suffix("")):
        env = packer_environment(aws, private)
        made = _once_known(
            lambda: run_packer(
                job, env, builder=builder, launched=connect, sealing=before_sealing, console=launch.console
            )
        )
    if made is None:
        raise ToolError("Packer made no AMI", fix=f"the full log is {job.project.shown(job.log)}")
    ami = made.partition(":")[2]
    _finish(session, job, ami)
    return ami


def _at_shutdown(job: Job) -> str:
    """As the instance is launched."""
    own = job.project.settings.packer_source.get("ami", {})
    return str(own.get("shutdown_behavior", "stop" if job.plan.windows else "terminate"))


def _terminate_at_shutdown(launch: Launch, job: Job) -> bool:
    """Windows must stop when sealing shuts it down. It is launched so, and changed only by a role that can undo it."""
    try:
        launch.at_shutdown("terminate")
    except ToolError as error:
        if not is_denial(error):
            raise
        job.progress.warn(
            "without ec2:ModifyInstanceAttribute, an abandoned builder stops at its deadline, and its volume stays "
            "until `cibake gc --delete`"
        )
        return False
    return True


def _once_known(packer: Callable[[], str | None]) -> str | None:
    """Packer gives up at once if EC2 does not know the new group, key pair or instance yet."""
    for _ in polls(images.NEW_LAG, longest=10):
        try:
            return packer()
        except ToolError as error:
            if not _NOT_KNOWN_YET.match(error.problem):
                if error.problem.startswith("Packer failed") and (advice := launch_advice(error.problem)):
                    error.fix = f"{advice}; {error.fix}"
                raise
            unknown = error
    raise unknown


def render_ami(session: Session, job: Job) -> None:
    plan = job.plan
    launch = Launch(session, job.workspace, plan.recipe.name, plan.spec, job.progress)
    launch.groups = launch.groups or ["TEMPORARY-GROUP"]
    launch.write_key()
    start = job.start or (plan.lock.base_image or "").partition("/")[2]
    base = {"ImageId": start, "RootDeviceName": "ROOT-DEVICE", "BlockDeviceMappings": []}
    openssh = {"sha256": "SHA256", "url": "SIGNED-URL"}
    text = (
        user_data.for_windows(launch, plan, openssh, verifying=False)
        if plan.windows
        else user_data.for_linux_build(launch.deadline)
    )
    (job.workspace.private / "user-data").write_text(text)
    _write_template(job, launch, base, _prepare_ansible(job, launch), None)


def _places(job: Job) -> list[str]:
    """Where the instance keeps the guest bundle, and the payloads."""
    return [job.plan.join(user_data.build_place(job.plan.windows), name) for name in ("guest", "payloads")]


def _prepare_ansible(job: Job, launch: Launch) -> dict[str, Any]:
    plan, private, place = job.plan, job.workspace.private, user_data.build_place(job.plan.windows)
    guest, downloads = _places(job)
    extra = {
        "machine": True,
        "fetch": str(private / "fetch.json"),
        "leftover_paths": [place],
        "login": launch.login,
        "close_access": plan.join(place, "access", "close.ps1") if plan.windows else None,
    }
    return prepare_ansible(job, guest=guest, payloads=downloads, host={}, extra=extra)


def _write_template(
    job: Job, launch: Launch, base: dict[str, Any], ansible: dict[str, Any], endpoint: str | None
) -> None:
    disk = launch.volume(base, launch.aws.volume_size or _VOLUME_SIZE[job.plan.spec.family])
    values = {
        "source": _source(job, launch, base, endpoint),
        "volume": {
            "device_name": base["RootDeviceName"],
            "volume_size": disk["VolumeSize"],
            "volume_type": disk["VolumeType"],
            "throughput": disk.get("Throughput"),
            "iops": disk.get("Iops"),
            # At launch, since encrypt_boot would make an unencrypted AMI first and then copy it.
            "encrypted": disk.get("Encrypted"),
            "kms_key_id": disk.get("KmsKeyId"),
        },
        "login": launch.login,
        "ansible": ansible,
        "seal": seal_run(ansible),
    }
    write_template(job, values)


def _start(session: Session, job: Job) -> dict[str, Any]:
    """A stage is sealed as any image is, so the next one starts from it as from a stock base."""
    if job.start is None:
        return bases.locked(session, job.plan)
    if image := images.describe_soon(session, session.settings.region, job.start):
        return image
    raise ToolError(f"the stage {job.start} was deleted during the build", fix="build the image again")


def _source(job: Job, launch: Launch, base: dict[str, Any], endpoint: str | None) -> dict[str, Any]:
    """The arguments of the template's `source` block."""
    plan, aws = job.plan, launch.aws
    name = f"{aws.prefix}/{plan.recipe.name}"[-90:] + f" {datetime.now(UTC):%Y-%m-%d} {job.workspace.id}"
    permanent = tags.permanent(aws, plan.recipe.name, job.workspace.id) | _provenance(job)
    own = job.project.settings.packer_source.get("ami", {})
    return {
        "region": aws.region,
        "custom_endpoint_ec2": endpoint,
        "source_ami": base["ImageId"],
        "instance_type": builder_type(aws, plan.spec).name,
        "subnet_id": aws.subnet,
        "associate_public_ip_address": not aws.private_ip if aws.subnet else None,
        "security_group_ids": launch.groups,
        "iam_instance_profile": aws.instance_profile,
        "ssh_keypair_name": launch.name,
        "ssh_private_key_file": launch.key_file,
        "user_data_file": job.workspace.private / "user-data",
        "disable_stop_instance": plan.windows,  # sealing shuts it down, and must not be cut short
        "shutdown_behavior": None if "shutdown_behavior" in own else _at_shutdown(job),
        "ami_name": re.sub(r"[^\w ./-]", "-", name, flags=re.ASCII),
        "run_tags": launch.tags,
        "run_volume_tags": launch.tags,
        "tags": permanent,
        "snapshot_tags": permanent,
    }


def _provenance(job: Job) -> dict[str, str]:
    git, describe = find("git"), ["describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    facts = {
        "os": job.plan.spec.os,
        "base": (job.plan.lock.base_image or "").partition("/")[2],
        "lock": digest(job.plan.lock.model_dump(mode="json")),
        "version": __version__,
        "sysprep": job.plan.windows and json.dumps(job.plan.spec.windows.sysprep),
        "commit": git and capture([git, *describe], cwd=job.project.root).stdout.strip(),
    }
    return {f"cibake:{name}": value for name, value in facts.items() if value}


def _finish(session: Session, job: Job, ami: str) -> None:
    """What Packer 1.9.5 cannot be told."""
    image = images.describe_soon(session, session.settings.region, ami, images.NEW_LAG)
    if image is None:
        raise ToolError(f"Packer made {ami}, but EC2 does not list it", fix="build the image again")
    with aws_errors():
        ec2 = session.client("ec2")
        # Packer hands the instance's tags on to the AMI, which does not expire.
        ec2.delete_tags(Resources=[ami, *images.snapshots_of(image)], Tags=[{"Key": tags.EXPIRES}])
        ec2.modify_image_attribute(ImageId=ami, ImdsSupport={"Value": "v2.0"})
        if not job.stage.last:  # only now, so that no other build finds it half made
            ec2.create_tags(Resources=[ami], Tags=tags.as_list({tags.STAGE: job.stage.key}))
