"""The tags that mark a resource as cibake's. `gc` touches nothing without them."""

from datetime import UTC, datetime, timedelta
from typing import Any

from cibake.settings import Aws

CATALOG = "cibake:catalog"  # BUCKET/PREFIX, so that two catalogs can share an account
WORKSPACE = "cibake:workspace"  # the build or boot that made it
IMAGE = "cibake:image"
EXPIRES = "cibake:expires"  # on temporary resources alone: after this time their owner counts as dead
RELEASE = "cibake:tag"  # once the AMI has been promoted
STAGE = "cibake:stage"  # on an AMI that only builds start from: its key
BASE = "cibake:base"  # on an AMI: the stock one that its first stage started from
SYSPREP = "cibake:sysprep"  # on a Windows AMI whose start hook knows of Fast Launch: true or false
SOURCE = "cibake:source"  # on a copy: the AMI in the build region


def catalog_id(aws: Aws) -> str:
    return f"{aws.bucket}/{aws.prefix}"


def permanent(aws: Aws, image: str, workspace: str) -> dict[str, str]:
    """For an AMI and its snapshots."""
    return aws.tags | {CATALOG: catalog_id(aws), WORKSPACE: workspace, IMAGE: image}


def temporary(aws: Aws, image: str, workspace: str, lifetime: timedelta) -> dict[str, str]:
    """For an instance, its volumes, a key pair or a security group."""
    return permanent(aws, image, workspace) | {EXPIRES: f"{datetime.now(UTC) + lifetime:%Y-%m-%dT%H:%M:%SZ}"}


def ours(aws: Aws, workspace: str | None = None) -> list[dict[str, Any]]:
    """EC2's `Filters` for this catalog's resources, or for one workspace's."""
    wanted = {CATALOG: catalog_id(aws)} | ({WORKSPACE: workspace} if workspace else {})
    return [{"Name": f"tag:{key}", "Values": [value]} for key, value in wanted.items()]


def is_ours(aws: Aws, resource: dict[str, Any]) -> bool:
    return of(resource).get(CATALOG) == catalog_id(aws)


def as_list(tags: dict[str, str]) -> list[dict[str, str]]:
    return [{"Key": key, "Value": value} for key, value in tags.items()]


def specifications(tags: dict[str, str], *resource_types: str) -> list[dict[str, Any]]:
    return [{"ResourceType": kind, "Tags": as_list(tags)} for kind in resource_types]


def of(resource: dict[str, Any]) -> dict[str, str]:
    return {tag["Key"]: tag.get("Value", "") for tag in resource.get("Tags") or []}
