"""What the catalog asks of a target."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import ClassVar, NamedTuple, Protocol

from cibake.base.model import Model
from cibake.base.progress import Progress
from cibake.catalog.storage import Storage, local_storage
from cibake.project import Project
from cibake.records.ledger import Artifact, Ledger


class Pointer(Model):
    """What a channel's alias holds in one place, beside what the catalog says that it should."""

    place: str
    holds: str | None
    wanted: str | None

    @property
    def agrees(self) -> bool:
        return self.holds is not None and self.holds == self.wanted


class Attachment(NamedTuple):
    file: str
    media_type: str
    data: bytes
    made: datetime


class Publisher(Protocol):
    name: ClassVar[str]
    rehearsal: ClassVar[bool]
    project: Project

    def storage(self) -> Storage:
        """Where this target's releases are recorded."""
        return self.shared_storage() or local_storage(self.project.home)

    def storage_of(self, name: str) -> Storage:
        """The same, for work on one image."""
        return self.storage()

    def shared_storage(self) -> Storage | None:
        """The one that the settings put in the place of this machine's, if any."""
        return None

    @property
    def shares_builds(self) -> bool:
        """Whether a release is copied out as soon as it is built or verified, and not only when it is promoted."""
        return False

    @abstractmethod
    def exists(self, artifact: Artifact) -> bool:
        """Whether the artifact is still there."""

    @abstractmethod
    def fingerprint(self, artifact: Artifact) -> str | None:
        """The artifact's fingerprint as it is now, or None if it is gone."""

    def replicate(self, name: str, tag: str, artifact: Artifact, progress: Progress) -> Artifact:
        """Copy the artifact to every place that channels serve, and return it with its copies. Safe to repeat."""
        return artifact

    def attach(self, name: str, artifact: Artifact, attachments: Callable[[], Sequence[Attachment]]) -> None:
        """Store documents beside the artifact's copies, if the target has a place for them. Safe to repeat."""

    def missing(self, name: str, artifact: Artifact) -> list[str]:
        """Why a channel cannot point at the artifact: a reason for each place that lacks it."""
        return [] if self.exists(artifact) else [f"{artifact.id} no longer exists"]

    def is_altered(self, artifact: Artifact) -> bool:
        """Whether a channel that pointed at the artifact would get something else than was built."""
        return self.fingerprint(artifact) not in (artifact.fingerprint, None)

    def pointers(self, name: str, channel: str, artifact: Artifact) -> list[Pointer]:
        """What the channel's alias holds now, in each place that others can write to."""
        return []

    def alias_warnings(self, name: str, channel: str) -> list[str]:
        """What those who follow the channel should know of its alias."""
        return []

    def follow_move(self, name: str, channel: str, ledger: Callable[[], Ledger]) -> list[str]:
        """Do what follows the alias's move and must not hold it up. Returns warnings. Safe to repeat."""
        return []

    def running(self, artifact: Artifact) -> dict[str, int] | None:
        """How many machines run the artifact, by place. None where that cannot be known."""
        return None

    @abstractmethod
    def publish(self, name: str, channel: str, artifact: Artifact) -> str:
        """Point the channel's alias at the artifact, and return the alias. Safe to repeat."""

    @abstractmethod
    def discard(self, artifact: Artifact) -> None:
        """Delete the artifact, if it is there."""
