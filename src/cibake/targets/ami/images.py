"""Finds, copies and deletes AMIs."""

import hashlib
from typing import Any

from cibake.base.errors import ToolError
from cibake.base.progress import Progress
from cibake.host.aws import Session, aws_errors, polls
from cibake.targets.ami import tags

GONE = ("InvalidAMIID.NotFound", "InvalidAMIID.Unavailable")
_LAG = 3  # seconds for which a read may miss an AMI that has long existed
NEW_LAG = 120  # seconds for which EC2 may not know anything that it has just made
_COPY_TIME = 3 * 3600
_COPY_TRIES = 3


def describe(session: Session, region: str, ami: str) -> dict[str, Any] | None:
    with aws_errors(*GONE):
        found = session.client("ec2", region).describe_images(ImageIds=[ami])["Images"]
        return next((image for image in found if image["State"] != "deregistered"), None)
    return None


def describe_soon(session: Session, region: str, ami: str, seconds: float = _LAG) -> dict[str, Any] | None:
    """As `describe`, but allowing for reads that lag."""
    return next(filter(None, (describe(session, region, ami) for _ in polls(seconds))), None)


def is_available(session: Session, region: str, ami: str) -> bool:
    image = describe_soon(session, region, ami)
    return image is not None and image["State"] == "available"


def owned(session: Session, region: str, *filters: dict[str, Any]) -> list[dict[str, Any]]:
    """This catalog's AMIs, whatever their state."""
    request = {"Owners": ["self"], "Filters": [*tags.ours(session.settings), *filters], "MaxResults": 1000}
    found = session.every("ec2", region, "describe_images", "Images", IncludeDisabled=True, **request)
    return [image for image in found if image["State"] != "deregistered"]


def family_of(image: dict[str, Any]) -> str:
    return "windows" if image.get("Platform") == "windows" else "linux"


def snapshots_of(image: dict[str, Any]) -> list[str]:
    disks = [mapping.get("Ebs", {}) for mapping in image.get("BlockDeviceMappings", [])]
    return [disk["SnapshotId"] for disk in disks if "SnapshotId" in disk]


def copy(session: Session, source: dict[str, Any], home: str, region: str, progress: Progress, lost: str | None) -> str:
    """The id of an available copy in that region. It joins a copy that an earlier or a parallel run began.

    `lost` is a copy that once existed, and whose request must therefore not be repeated.
    """
    aws, original = session.settings, source["ImageId"]
    known = owned(session, region, {"Name": f"tag:{tags.SOURCE}", "Values": [original]})
    alive = sorted((image["State"], image["ImageId"]) for image in known if image["State"] in ("available", "pending"))
    dead = {image["ImageId"] for image in known if image["State"] not in ("available", "pending")}
    for _ in range(_COPY_TRIES):
        ami = alive.pop(0)[1] if alive else _begin_copy(session, source, home, region, lost, dead)
        progress.detail(f"{region}: waiting for {ami}")
        if image := describe_soon(session, region, ami, NEW_LAG):
            break
        dead.add(ami)  # the answer to an old request, whose copy has been deleted since
    for _ in polls(_COPY_TIME, longest=15):
        if image is None or image["State"] != "pending":
            break
        image = describe(session, region, ami) or image
    if image and image["State"] == "available":
        return ami
    if image and image["State"] == "pending":
        raise ToolError(f"{ami} in {region} is still being copied", fix="run the command again to go on waiting")
    reason = image.get("StateReason", {}).get("Message", image["State"]) if image else "it never appeared"
    key = aws.kms_keys.get(region)
    fix = f"check that {key} is a key in {region} that you may use, and run" if key else "run"
    raise ToolError(f"copying {original} to {region} as {ami} failed: {reason}", fix=f"{fix} the command again")


def _begin_copy(
    session: Session, source: dict[str, Any], home: str, region: str, lost: str | None, dead: set[str]
) -> str:
    aws = session.settings
    marks = {key: value for key, value in tags.of(source).items() if not key.startswith("aws:")}
    request = {
        "SourceRegion": home,
        "SourceImageId": source["ImageId"],
        "Name": source["Name"],
        "TagSpecifications": tags.specifications(marks | {tags.SOURCE: source["ImageId"]}, "image", "snapshot"),
    }
    if key := aws.kms_keys.get(region):
        request |= {"Encrypted": True, "KmsKeyId": key}
    elif aws.encrypt:
        request |= {"Encrypted": True}
    # Equal requests share a token, and so a copy. The token of a dead copy would only return that one again.
    token = f"{source['ImageId']} {region} {key} {aws.encrypt} {lost}"
    for _ in range(len(dead) + 1):
        token = hashlib.sha256(token.encode()).hexdigest()
        with aws_errors():
            ami: str = session.client("ec2", region).copy_image(ClientToken=token, **request)["ImageId"]
        if ami not in dead:
            return ami
    raise ToolError(f"EC2 keeps answering with {ami}, a dead copy in {region}", fix="build the image again")


def delete(session: Session, region: str, ami: str) -> None:
    """Deregister an AMI and delete its snapshots in one call, so that no crash can come between the two."""
    with aws_errors(*GONE):
        answer = session.client("ec2", region).deregister_image(ImageId=ami, DeleteAssociatedSnapshots=True)
        for result in answer.get("DeleteSnapshotResults", []):
            if result["ReturnCode"] not in ("success", "skipped"):  # skipped: another AMI has it too
                problem = f"{ami} in {region} is gone, but its {result['SnapshotId']} is not: {result['ReturnCode']}"
                raise ToolError(problem, fix="allow ec2:DeleteSnapshot, then run: cibake gc --delete")
