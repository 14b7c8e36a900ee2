"""Reads and changes one image's record."""

import hashlib
import random
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Generic

from typing_extensions import TypeVar

from cibake.base.errors import InputError, ToolError
from cibake.base.model import Stored
from cibake.base.retry import attempts
from cibake.catalog.publisher import Publisher
from cibake.catalog.storage import Storage
from cibake.records.ledger import Ledger, Release

Document = TypeVar("Document", bound=Stored)
Kind = TypeVar("Kind", bound=Publisher, default=Publisher, covariant=True)
_RETRIES = 200
_LONGEST_PAUSE = 60
_RESTORE = "restore it from a backup; cibake will not overwrite it"


def _pauses(started: float) -> Iterator[float]:
    """In proportion to what an attempt took, so that a slow store or a crowd of writers spreads them out at once."""
    window = 0.01
    for _ in range(_RETRIES):
        window = min(2 * max(window, time.monotonic() - started), _LONGEST_PAUSE)
        pause = random.uniform(0, window)
        started = time.monotonic() + pause
        yield pause


class Catalog(Generic[Kind]):
    def __init__(self, target: Kind, name: str, storage: Storage | None = None) -> None:
        self.target = target
        self.name = name
        self._storage = storage or target.storage_of(name)
        self._key = f"{name}/{target.name}/ledger.json"
        self._latest: tuple[Ledger, str] | None = None

    def _read(self) -> tuple[Ledger, str | None]:
        found = self._storage.read(self._key)
        if found is None:
            return Ledger(), None
        latest = self._latest
        if latest is None or latest[1] != found[1]:  # parsing costs far more than reading
            parsed = Ledger.parse(found[0], where=self.ledger_location, fix=_RESTORE)
            latest = self._latest = parsed, found[1]
        return latest

    @property
    def ledger_location(self) -> str:
        return self._storage.location(self._key)

    def ledger(self) -> Ledger:
        return self._read()[0]

    def change(self, edit: Callable[[Ledger], Ledger]) -> Ledger:
        """Apply `edit` by compare-and-swap. It runs again if another writer came between."""
        for _ in attempts(f"another writer has changed {self._key}", _pauses(time.monotonic())):
            before, version = self._read()
            after = edit(before)
            if after is before or self._storage.swap(self._key, after.stored(indent=1), version):
                return after
        raise ToolError(f"other writers keep changing {self.ledger_location}", fix="try again")

    def _removed_key(self, tag: str) -> str:
        return f"{self.name}/{self.target.name}/removed/{tag}.json"

    def remember(self, release: Release) -> None:
        """Beside the ledger, which an older cibake must go on reading."""
        self._storage.put(self._removed_key(release.tag), Ledger(releases=[release]).stored())

    def removed(self, tag: str) -> Release | None:
        """A release that gc has taken, if it was remembered."""
        if found := self._storage.get(key := self._removed_key(tag)):
            return Ledger.parse(found, where=self._storage.location(key), fix=_RESTORE).release(tag)
        return None

    def _document_key(self, identifier: str) -> str:
        return f"{self.name}/{self.target.name}/documents/{identifier}.json"

    def location(self, identifier: str) -> str:
        return self._storage.location(self._document_key(identifier))

    def put(self, document: Stored) -> str:
        """Store a recipe or a report under its own hash, and return that."""
        data = document.stored()
        identifier = hashlib.sha256(data).hexdigest()
        self._storage.put(self._document_key(identifier), data)
        return identifier

    def get(self, kind: type[Document], identifier: str) -> Document:
        found, where = self._storage.get(self._document_key(identifier)), self.location(identifier)
        if found is None or hashlib.sha256(found).hexdigest() != identifier:
            problem = f"this {kind.__name__.lower()} is {'missing' if found is None else 'not as it was written'}"
            raise InputError(problem, where=where, fix="restore it, or verify or build the image again")
        return kind.parse(found, where=where, fix=_RESTORE)

    def copy_documents(self, ledger: Ledger, other: "Catalog") -> list[str]:
        """Those that the ledger needs, byte for byte. Returns where each that is missing should be."""
        removed = [release for tag in ledger.removed if (release := self.removed(tag))]
        releases, missing = [*ledger.releases, *removed], []
        identifiers = {each.recipe for each in releases} | {e.verification.report for e in releases if e.verification}
        for key in [*map(self._document_key, sorted(identifiers)), *(self._removed_key(each.tag) for each in removed)]:
            if (data := self._storage.get(key)) is None:
                missing.append(self._storage.location(key))
            elif other._storage.get(key) is None:
                other._storage.put(key, data)
        return missing

    def retire(self, ledger: Ledger) -> str:
        """Rename a local ledger that has been copied as `ledger`, and return its new path."""
        if self.ledger() != ledger:
            raise ToolError(f"another command has changed {self.ledger_location}", fix="run this one again")
        path, version = Path(self.ledger_location), hashlib.sha256(ledger.stored()).hexdigest()[:8]
        return str(path.rename(path.with_name(f"ledger.migrated-{version}.json")))
