"""Keeps one machine's gc from a stage that another's build has chosen.

Both write the stage's record by compare-and-swap, so whichever comes second sees the first. EC2's tags could not
do that: they have no condition, and reads of them lag.
"""

from collections.abc import Callable
from datetime import UTC, datetime

from cibake.base.errors import InUseError
from cibake.base.model import Stored
from cibake.catalog.collector import ABANDONED_AFTER
from cibake.catalog.storage import Bucket
from cibake.host.aws import Session


class _Record(Stored):
    chosen: datetime | None = None  # by a build, most lately
    removing: bool = False

    @property
    def claim(self) -> str | None:
        if self.chosen and datetime.now(UTC) - self.chosen < ABANDONED_AFTER:
            return f"a build chose it at {self.chosen:%Y-%m-%d %H:%M} UTC, and may still need it"
        return None


class Claims:
    def __init__(self, session: Session) -> None:
        self._storage = Bucket(session, "stages")

    def _read(self, ami: str) -> tuple[_Record, str | None]:
        if not (found := self._storage.read(key := f"{ami}.json")):
            return _Record(), None
        return _Record.parse(found[0], where=self._storage.location(key), fix="delete it"), found[1]

    def choose(self, ami: str) -> bool:
        """For a build. False if gc has begun on the stage."""
        while True:  # a lost round is another writer's won one
            record, version = self._read(ami)
            if record.removing:
                return False
            if self._storage.swap(f"{ami}.json", _Record(chosen=datetime.now(UTC)).stored(), version):
                return True

    def reason_to_keep(self, ami: str) -> str | None:
        return self._read(ami)[0].claim

    def unless_chosen(self, ami: str, remove: Callable[[], object]) -> None:
        """For gc. The record outlives the stage, which a listing may go on showing."""
        while True:
            record, version = self._read(ami)
            if record.claim:
                raise InUseError(record.claim)
            if record.removing or self._storage.swap(f"{ami}.json", _Record(removing=True).stored(), version):
                break
        remove()
