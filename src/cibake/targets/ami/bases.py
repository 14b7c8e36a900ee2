"""The AMI that a build starts from. A lock names it as REGION/ID."""

from typing import Any

from cibake.base.errors import InputError
from cibake.base.progress import Progress
from cibake.host.aws import Session, aws_errors
from cibake.plan.plan import Plan
from cibake.spec.model import Spec
from cibake.targets.ami import images, parameters, tags


class WithdrawnError(InputError):
    """The lock's base can no longer be launched."""


def _available(session: Session, ami: str) -> dict[str, Any] | None:
    image = images.describe(session, session.settings.region, ami)
    return image if image and image["State"] == "available" else None


def _still_wanted(session: Session, spec: Spec, pinned: str | None) -> str | None:
    """The pinned base's id, unless the settings or the spec now lead elsewhere."""
    region, _, ami = (pinned or "").partition("/")
    wanted = not (spec.base.ami or "").startswith("ami-") or ami == spec.base.ami
    return ami if region == session.settings.region and wanted else None


def lives_on_in_a_stage(session: Session, spec: Spec, pinned: str) -> bool:
    """Whether the pinned base is withdrawn, but builds can still start from a stage that was made from it."""
    if not (ami := _still_wanted(session, spec, pinned)) or _available(session, ami):
        return False
    made = images.owned(session, session.settings.region, {"Name": f"tag:{tags.BASE}", "Values": [ami]})
    return any(tags.STAGE in tags.of(image) and image["State"] == "available" for image in made)


def share_packages(session: Session, name: str, listing: bytes) -> None:
    """Keep a base's list of packages in the bucket, for another machine's relock after the base is withdrawn."""
    aws = session.settings
    with aws_errors("AccessDenied", "NoSuchBucket"):  # locking needs neither the bucket nor the right to write
        session.client("s3").put_object(Bucket=aws.bucket, Key=f"{aws.prefix}/bases/{name}", Body=listing)


def shared_packages(session: Session, name: str) -> str | None:
    aws = session.settings
    with aws_errors("NoSuchKey", "AccessDenied", "NoSuchBucket"):
        return str(
            session.client("s3").get_object(Bucket=aws.bucket, Key=f"{aws.prefix}/bases/{name}")["Body"].read(), "utf-8"
        )
    return None


def _stock(session: Session, spec: Spec) -> str:
    """The SSM parameter of the system's own AMI, or where there is none, the newest AMI of its maker's."""
    name, region = spec.system.ami.format(arch=spec.architecture), session.settings.region
    if not spec.system.ami_owner:
        return f"/aws/service/{name}"
    filters = [{"Name": "name", "Values": [name]}, {"Name": "state", "Values": ["available"]}]
    found = session.every("ec2", region, "describe_images", "Images", Owners=[spec.system.ami_owner], Filters=filters)
    if not (dated := [(image["CreationDate"], str(image["ImageId"])) for image in found]):
        problem = f"{region} has no AMI named '{name}' from the account {spec.system.ami_owner}"
        raise InputError(problem, where=spec.where("os"), fix="name an AMI under base.ami")
    return max(dated)[1]


def choose(session: Session, spec: Spec, pinned: str | None, progress: Progress) -> dict[str, Any]:
    """The pinned base while it can be launched, or else the one that the spec leads to today."""
    if ami := _still_wanted(session, spec, pinned):
        if image := _available(session, ami):
            return image
        progress.warn(f"the locked base {ami} has been withdrawn")
    region, where = session.settings.region, spec.where("base", "ami") if spec.base.ami else spec.where("os")
    ami = spec.base.ami or _stock(session, spec)
    if ami.startswith("/"):
        if not (parameter := parameters.read(session, region, ami)):
            fix = "name an AMI, or a parameter that holds one, under base.ami"
            raise InputError(f"there is no parameter {ami} in {region}", where=where, fix=fix)
        ami = parameter["Value"]
    image = _available(session, ami) if ami.startswith("ami-") else None
    if image is None:
        fix = "name an AMI of this region that this account may launch, under base.ami"
        raise InputError(f"there is no {ami} to start from in {region}", where=where, fix=fix)
    found = images.family_of(image), image["Architecture"]
    if found != (spec.family, spec.architecture.ec2):
        problem = f"{ami} is {' on '.join(found)}, but the spec is for {spec.os} on {spec.arch}"
        raise InputError(problem, where=where, fix="correct base.ami or os")
    return image


def locked(session: Session, plan: Plan) -> dict[str, Any]:
    """The lock's base, provided that it can still be launched."""
    region, _, ami = (plan.lock.base_image or "").partition("/")
    fix = f"run `cibake lock {plan.recipe.name} --target ami --upgrade base`"
    if region != session.settings.region:
        raise InputError(f"the lock has no base AMI for {session.settings.region}, where images are built", fix=fix)
    if image := _available(session, ami):
        return image
    usual = ", as Amazon does with its Windows images after three months" if plan.windows else ""
    raise WithdrawnError(f"the locked base {ami} has been withdrawn from {region}{usual}", fix=fix)
