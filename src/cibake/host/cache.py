"""What the cache holds: its folders, their entries, and each entry's size and last use."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from cibake.base.checked import damage_of, read_record, record_of, walk
from cibake.base.claims import unclaimed
from cibake.base.errors import InputError, InUseError
from cibake.base.files import remove_tree, sha256_of
from cibake.base.sizes import parse_size
from cibake.base.values import Invalid
from cibake.settings import Retention

LIMIT_VARIABLE = "CIBAKE_CACHE_LIMIT"
WHOLE = "."


class Folder(NamedTuple):
    # The names of its entries, or WHOLE if it is one itself. Nothing else is counted or removed, since CIBAKE_CACHE
    # may name a folder that holds other things. Without a pattern, it holds only what is tiny or short-lived.
    entries: str | None = None
    # A record is written by `making_checked` or `updating_checked`, which also claim the entry and note its use.
    checked_by: Literal["record", "name", "its user"] = "record"


STORE = "store"
FOLDERS = {
    STORE: Folder("[0-9a-f]{64}", "name"),  # downloads
    "tools": Folder(r"\w+-[\d.]+-[0-9a-f]{12}"),  # Packer and PowerShell
    "assembled": Folder(r"[0-9a-f]{32}\.tar"),  # conda environments
    "layers": Folder("[0-9a-f]{32}"),  # of containers: their stages, and the payloads that only need unpacking
    "debs": Folder(r"[0-9a-f]{64}\.deb"),  # decompressed
    "guest": Folder("(python-)?[0-9a-f]{20}"),  # guests' Pythons, and bundles of one with cibake's code
    "wine": Folder("[0-9a-f]{20}"),  # blank prefixes
    "disks": Folder(r".+-[0-9a-f]{16}\.qcow2"),  # VMs' bases
    "apt": Folder(r".+-[0-9a-f]{12}"),  # package lists
    "dnf": Folder(r"[a-z]+-[\d.]+-\w+"),
    "uv": Folder(WHOLE),  # PyPI's indexes
    "repodata": Folder(WHOLE, "its user"),  # conda's
    "keyrings": Folder(),
    "bases": Folder(),  # the packages of base AMIs, which may have been withdrawn; a container's base in the making
    "podman": Folder(),  # containers.conf
    "qemu": Folder(),  # the accelerator that works here
    "inspected": Folder(),  # an empty file for each conda package that is safe to unpack
    "channels": Folder(),  # which project each local tag of a channel belongs to
    "stages": Folder(),  # locks
    "relocking": Folder(),
    "workspaces": Folder(),
}


@dataclass(frozen=True)
class Entry:
    path: Path
    folder: Folder
    used: float  # when a command last took it, and so checked it

    @cached_property
    def _statuses(self) -> list[os.stat_result]:
        found = []
        with suppress(OSError):  # a build may be replacing it
            found.append(self.path.lstat())
            if self.path.is_dir() and not self.path.is_symlink():
                found.extend(each.stat(follow_symlinks=False) for each in walk(self.path))
        return found

    @cached_property
    def files(self) -> dict[tuple[int, int], int]:
        """The space that each takes, by device and inode: entries share files through hard links."""
        return {(each.st_dev, each.st_ino): each.st_blocks * 512 for each in self._statuses}

    def damage(self) -> str | None:
        """A quick look: only an entry that has been written to since its last use is read."""
        if self.folder.checked_by == "name":
            with suppress(OSError):
                for file in self.path.iterdir():
                    if file.stat().st_mtime >= self.used and sha256_of(file) != self.path.name:
                        return f"{file.name!r} has changed"
        elif self.folder.checked_by == "record" and record_of(self.path).exists():
            written = any(each.st_mtime >= self.used for each in self._statuses)
            return damage_of(self.path) if written or read_record(self.path) is None else None
        return None

    def remove(self) -> None:
        """Renamed first, so that no build finds half of it."""
        going = self.path.with_name(f".{self.path.name}.partial")
        with unclaimed(self.path), suppress(FileNotFoundError):
            if _last_use(self.path) > self.used:
                raise InUseError("a build has just used it")
            remove_tree(going)
            self.path.rename(going)
            for path in (going, record_of(self.path), perishable_mark(self.path)):
                remove_tree(path)


def entries(cache: Path, *names: str) -> Iterator[Entry]:
    """Those of some folders, or of all."""
    for name in names or FOLDERS:
        folder = FOLDERS[name]
        if folder.entries and (cache / name).is_dir():
            inside = (path for path in sorted((cache / name).iterdir()) if re.fullmatch(folder.entries, path.name))
            for path in [cache / name] if folder.entries == WHOLE else inside:
                with suppress(FileNotFoundError):
                    if not path.name.startswith("."):
                        yield Entry(path, folder, _last_use(path))


def total_size(found: Iterable[Entry]) -> int:
    return sum({file: size for entry in found for file, size in entry.files.items()}.values())


def _last_use(path: Path) -> float:
    return (record_of(path) if record_of(path).exists() else path).lstat().st_mtime


def perishable_mark(entry: Path) -> Path:
    """It exists if the entry's source may stop serving it."""
    return entry.with_name(f".{entry.name}.perishable")


def size_limit(retention: Retention, given: str | None = None) -> float:
    """In bytes. What is given comes before the variable, and that before cibake.toml."""
    text = given if given is not None else os.environ.get(LIMIT_VARIABLE) or retention.cache_limit
    try:
        return parse_size(text)
    except Invalid as error:
        raise InputError(
            str(error), where=LIMIT_VARIABLE if given is None else "--cache-limit", fix=error.fix
        ) from None
