"""Lets the accounts of `share_with` launch a channel's AMIs, and read its parameter. The stack shares the keys."""

from datetime import UTC, datetime, timedelta
from typing import Any

from cibake.base.errors import ToolError
from cibake.base.model import Stored
from cibake.catalog.storage import Bucket
from cibake.host.aws import Session, aws_errors, polls
from cibake.targets.ami import images, parameters, tags
from cibake.targets.ami.stack import names

_JOINING_TIME = 60  # seconds
_IN_USE = timedelta(days=7)
_GIVEN = "principals.json"


class _Given(Stored):
    """Tells the launch permissions that cibake gave from those that were given by hand."""

    principals: list[str] = []


def _permission(principal: str) -> dict[str, str]:
    kind = {0: "UserId", 1: "OrganizationArn", 2: "OrganizationalUnitArn"}[principal.count("/")]
    return {kind: principal}


def _permissions(session: Session, region: str, ami: str) -> list[dict[str, str]]:
    with aws_errors():
        answer = session.client("ec2", region).describe_image_attribute(ImageId=ami, Attribute="launchPermission")
    return list(answer.get("LaunchPermissions", []))


def allow_launches(session: Session, region: str, ami: str) -> None:
    """An adopted AMI stays as it is."""
    if not (missing := _missing(session, region, ami)):
        return
    if tags.is_ours(session.settings, images.describe_soon(session, region, ami) or {}):
        _remember(session, missing)
        with aws_errors():
            added = {"Add": list(map(_permission, missing))}
            session.client("ec2", region).modify_image_attribute(ImageId=ami, LaunchPermission=added)


def _given(storage: Bucket) -> tuple[list[str], str | None]:
    if not (found := storage.read(_GIVEN)):
        return [], None
    return _Given.parse(found[0], where=storage.location(_GIVEN), fix="delete it").principals, found[1]


def _remember(session: Session, principals: list[str]) -> None:
    storage = Bucket(session, "sharing")
    while True:  # a lost round is another writer's won one
        known, version = _given(storage)
        joined = sorted({*known, *principals})
        if joined == known or storage.swap(_GIVEN, _Given(principals=joined).stored(), version):
            return


def former_principals(session: Session) -> list[str]:
    """Those that cibake has shared an AMI with, and that `share_with` no longer names."""
    return [each for each in _given(Bucket(session, "sharing"))[0] if each not in session.settings.share_with]


def allowed_among(session: Session, region: str, ami: str, principals: list[str]) -> list[str]:
    given = _permissions(session, region, ami) if principals else []
    return [principal for principal in principals if _permission(principal) in given]


def revoke(session: Session, region: str, ami: str, principal: str) -> None:
    with aws_errors():
        removed = {"Remove": [_permission(principal)]}
        session.client("ec2", region).modify_image_attribute(ImageId=ami, LaunchPermission=removed)


def _missing(session: Session, region: str, ami: str) -> list[str]:
    wanted = session.settings.share_with
    allowed = allowed_among(session, region, ami, wanted)
    return [principal for principal in dict.fromkeys(wanted) if principal not in allowed]


def find_share(session: Session, region: str) -> str:
    """The ARN of the stack's resource share."""
    name = names.share(session.settings)
    request = {"resourceOwner": "SELF", "name": name, "resourceShareStatus": "ACTIVE"}
    for share in session.every("ram", region, "get_resource_shares", "resourceShares", **request):
        return str(share["resourceShareArn"])
    raise ToolError(f"{region} has no resource share {name}, for `share_with`", fix=f"{names.DEPLOY} in {region}")


def share_channel(session: Session, region: str, name: str) -> list[str]:
    """Put the parameter into the resource share, and share the AMI that it holds. Returns warnings."""
    if not (parameter := parameters.read(session, region, name)):
        raise ToolError(f"{name} has been deleted", fix="let nothing else write it")
    arn, ami = parameter["ARN"], parameter["Value"]
    allow_launches(session, region, ami)  # a rollback may go back to before `share_with`
    share = find_share(session, region)

    def association() -> dict[str, Any]:
        request = {"associationType": "RESOURCE", "resourceShareArns": [share], "resourceArn": arn}
        found = session.every("ram", region, "get_resource_share_associations", "resourceShareAssociations", **request)
        return found[0] if found else {"status": "ASSOCIATING"}  # reads lag

    if (now := association())["status"] != "ASSOCIATED":
        with aws_errors():
            session.client("ram", region).associate_resource_share(resourceShareArn=share, resourceArns=[arn])
        for _ in polls(_JOINING_TIME):
            if (now := association())["status"] in ("ASSOCIATED", "FAILED"):
                break
    if now["status"] != "ASSOCIATED":
        raise ToolError(now.get("statusMessage") or f"its association is {now['status']}", fix="check it in RAM")
    if not tags.is_ours(session.settings, images.describe(session, region, ami) or {}) and (
        missing := _missing(session, region, ami)
    ):
        return [f"{ami} in {region} was adopted, so it is for its owner to share it with {', '.join(missing)}"]
    return []


def reason_to_keep(session: Session, region: str, image: dict[str, Any]) -> str | None:
    """Those of `share_with` follow a channel, so its rollback window covers them, unless a launch shows otherwise."""
    given, own = _permissions(session, region, image["ImageId"]), list(map(_permission, session.settings.share_with))
    if any(permission not in own for permission in given):
        return "is shared with other accounts, whose use cannot be seen"
    last = given and image.get("LastLaunchedTime")
    if last and datetime.now(UTC) - datetime.fromisoformat(last) < _IN_USE:
        return f"is shared, and was launched on {last[:10]}"
    return None
