"""Removes what one workspace made in EC2."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from cibake.base.errors import ToolError
from cibake.base.files import write_atomically
from cibake.base.model import Stored, digest
from cibake.host.aws import Session, aws_errors, error_code, polls
from cibake.host.workspace import Workspace
from cibake.targets.ami import images, tags

_ENDING_TIME = 1200  # seconds; a GPU instance can take ten minutes to terminate
_RECORD = "aws.json"
CHOOSE_A_CLOUD = ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_EC2", "AWS_PROFILE", "AWS_CONFIG_FILE")


def chosen_cloud(session: Session) -> str:
    """Changes with the settings that lead to another account, endpoint or role."""
    review = [] if session.settings.role == "release" else [session.settings.role]
    return digest([session.settings.profile, *map(os.environ.get, CHOOSE_A_CLOUD), *review])


class Made(Stored):
    """Written before a workspace's first request. It gathers ids too, since a listing by tag may lag."""

    cloud: str
    region: str
    group: str | None = None
    instance: str | None = None

    def save(self, workspace: Workspace) -> None:
        write_atomically(workspace.folder / _RECORD, self.model_dump_json().encode())


def resource_name(workspace: Workspace) -> str:
    """Of its key pair and its security group."""
    return f"cibake-{workspace.id}"


def instances(session: Session, region: str, *filters: dict[str, Any]) -> list[dict[str, Any]]:
    found = session.every("ec2", region, "describe_instances", "Reservations", Filters=filters, MaxResults=1000)
    return [instance for reservation in found for instance in reservation["Instances"]]


def _allowing(gone: str, listed: bool) -> AbstractContextManager[None]:
    # A policy that goes by tags denies a call on what no longer exists.
    return aws_errors(gone, *([] if listed else ["UnauthorizedOperation"]))


def terminate(ec2: Any, instance: str, *, listed: bool = True) -> None:
    with _allowing("InvalidInstanceID.NotFound", listed):
        ec2.terminate_instances(InstanceIds=[instance])


def delete_key_pair(ec2: Any, name: str, *, listed: bool = True) -> None:
    with _allowing("InvalidKeyPair.NotFound", listed):
        ec2.delete_key_pair(KeyName=name)


def delete_group(ec2: Any, group: str, *, listed: bool = True, while_in_use: Callable[[], None] = lambda: None) -> None:
    for _ in polls(_ENDING_TIME, longest=10):
        try:
            with _allowing("InvalidGroup.NotFound", listed):
                ec2.delete_security_group(GroupId=group)
            return
        except ToolError as error:
            if error_code(error) != "DependencyViolation":  # its instance is still shutting down
                raise
        while_in_use()
    raise ToolError(f"{group} in {ec2.meta.region_name} is still in use", fix="detach it from whatever uses it")


class _Removal:
    def __init__(self, session: Session, workspace: Workspace, made: Made) -> None:
        self._session = session
        self._workspace = workspace
        self._made = made
        self._ec2 = session.client("ec2", made.region)
        self._ours = tags.ours(session.settings, workspace.id)

    def instances(self) -> None:
        found = instances(self._session, self._made.region, *self._ours)
        states = {one["InstanceId"]: one["State"]["Name"] for one in found}
        ended = {instance for instance, state in states.items() if state in ("shutting-down", "terminated")}
        for instance in filter(None, {*states, self._made.instance} - ended):
            terminate(self._ec2, instance, listed=instance in states)

    def key_pair(self) -> None:
        with aws_errors():
            listed = bool(self._ec2.describe_key_pairs(Filters=self._ours)["KeyPairs"])
        delete_key_pair(self._ec2, resource_name(self._workspace), listed=listed)

    def images(self) -> None:
        for image in images.owned(self._session, self._made.region, self._ours[-1]):
            images.delete(self._session, self._made.region, image["ImageId"])

    def groups(self) -> None:
        region = self._made.region
        found = self._session.every("ec2", region, "describe_security_groups", "SecurityGroups", Filters=self._ours)
        ids = {group["GroupId"] for group in found}
        for group in filter(None, ids | {self._made.group}):
            # It may be in use by an instance that the first listing missed.
            delete_group(self._ec2, group, listed=group in ids, while_in_use=self.instances)


def remove_all(session: Session, workspace: Workspace, *, keep_image: bool) -> None:
    """If one removal fails, the others are still tried."""
    record = workspace.folder / _RECORD
    if not record.exists():
        return
    made = Made.parse(record.read_bytes(), where=str(record), fix="delete it, and run: cibake gc --delete")
    if made.cloud != chosen_cloud(session):
        # Any later command may come across a dead workspace. In another account it would find nothing, and forget it.
        problem = f"{resource_name(workspace)} was made with another AWS profile or endpoint, or for review"
        raise ToolError(problem, fix="run `cibake gc --delete` with those settings")
    removal = _Removal(session, workspace, made)
    failures: list[ToolError] = []
    for step in (removal.instances, removal.key_pair, *([] if keep_image else [removal.images]), removal.groups):
        try:
            step()
        except ToolError as error:
            failures.append(error)
    if failures:
        problem = f"cannot remove what was made for {resource_name(workspace)} in {made.region}: {failures[0].problem}"
        raise ToolError(problem, fix="an instance may still be running; fix that, then run: cibake gc --delete")
