"""A channel's tag in the engine's store, which all of a user's projects share. The first to use a tag keeps it."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cibake.base.errors import InputError
from cibake.base.files import file_lock, write_atomically
from cibake.catalog.catalog import Catalog
from cibake.catalog.publisher import Publisher
from cibake.catalog.storage import local_storage
from cibake.host.engine import Engine
from cibake.records.ledger import Ledger


class LocalTag:
    def __init__(self, target: Publisher, engine: Engine, name: str, channel: str) -> None:
        self._target, self._engine, self._name, self._channel = target, engine, name, channel
        self._home = target.project.home.resolve()
        self._record = target.project.cache / "channels" / f"{name}@{channel}"  # holds the home of `usual`'s owner
        self.usual = f"localhost/cibake/{name}:{channel}"
        self._own = f"localhost/cibake-{hashlib.sha256(bytes(self._home)).hexdigest()[:8]}/{name}:{channel}"

    def _ledger(self, home: Path) -> Ledger:
        return Catalog(self._target, self._name, local_storage(home)).ledger()

    def other_owner(self) -> Path | None:
        """The home of another project that still has this channel under the usual tag."""
        with suppress(OSError, InputError):
            owner = Path(self._record.read_bytes().decode(errors="surrogateescape"))
            if owner != self._home and self._channel in self._ledger(owner).channels:
                return owner if self._engine.image_id(self.usual) else None
        return None

    def current(self) -> str:
        """Once a project has a tag of its own, its runners follow that, so it stays."""
        noted = self._ledger(self._home).aliases.get(self._channel)
        return self._own if (noted and noted.name == self._own) or self.other_owner() else self.usual

    @contextmanager
    def claimed(self) -> Iterator[str]:
        with file_lock(self._record.parent / ".lock", lambda: None):
            if (tag := self.current()) == self.usual:
                write_atomically(self._record, bytes(self._home))
            yield tag
