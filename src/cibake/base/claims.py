"""Which cache entries and saved stages running commands use, so that gc leaves them alone.

A claim is a shared lock on one byte of the `.claims` file beside the entry, at an offset that its name gives. So
hundreds of claims take one descriptor, and the kernel frees those of a killed process.
"""

import hashlib
import os
import struct
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cibake.base.errors import InUseError

IN_USE = "a build is using it"
_FILE = ".claims"
_FLOCK = struct.Struct("hhqqi4x")  # type, whence, start, length, pid

_turn = threading.Lock()
_commands: list[object] = []  # those under way in this process, in any thread
_files: dict[Path, int] = {}


@contextmanager
def holding_claims() -> Iterator[None]:
    """Wraps a command. Its claims, and its threads', last until the process has no such command under way."""
    with _turn:
        _commands.append(command := object())
    try:
        yield
    finally:
        with _turn:
            _commands.remove(command)
            while _files and not _commands:
                os.close(_files.popitem()[1])


def claim(entry: Path) -> None:
    """Call it before looking for the entry. It waits while gc is removing that one."""
    with _turn, suppress(OSError):  # a read-only cache takes no claims, and nothing is removed from it
        if _commands and sys.platform == "linux":
            if entry.parent not in _files:
                _files[entry.parent] = _open(entry.parent)
            _share(_files[entry.parent], entry)


@contextmanager
def claiming(cache: Path, keys: Iterable[str]) -> Iterator[None]:
    """Claims stages by their keys, and only for the block: a bisection removes its stages while it runs."""
    descriptor = _open(stages := _stages(cache))
    try:
        for key in keys:
            _share(descriptor, stages / key)
        yield
    finally:
        os.close(descriptor)


def is_claimed(entry: Path) -> bool:
    if sys.platform != "linux" or not entry.with_name(_FILE).exists():
        return False
    import fcntl

    with entry.with_name(_FILE).open("rb") as claims:
        found = fcntl.fcntl(claims, fcntl.F_OFD_GETLK, _byte(entry, fcntl.F_WRLCK))
    return bool(_FLOCK.unpack(found)[0] != fcntl.F_UNLCK)


@contextmanager
def unclaimed(entry: Path) -> Iterator[None]:
    """Keeps new claims waiting, or raises if there is one already."""
    with entry.with_name(_FILE).open("ab") as claims:
        if sys.platform == "linux":
            import fcntl

            try:
                fcntl.fcntl(claims, fcntl.F_OFD_SETLK, _byte(entry, fcntl.F_WRLCK))
            except BlockingIOError:
                raise InUseError(IN_USE) from None
        yield


def unless_claimed(cache: Path, key: str, remove: Callable[[], object]) -> None:
    """Removes the stage with that key, or raises if a build has claimed it."""
    with unclaimed(_stages(cache) / key):
        remove()


def _stages(cache: Path) -> Path:
    (folder := cache / "stages").mkdir(parents=True, exist_ok=True)
    return folder


def _open(folder: Path) -> int:
    return os.open(folder / _FILE, os.O_RDONLY | os.O_CREAT, 0o666)


def _share(descriptor: int, entry: Path) -> None:
    if sys.platform == "linux":  # elsewhere, such a lock belongs to the process and not to the descriptor
        import fcntl

        fcntl.fcntl(descriptor, fcntl.F_OFD_SETLKW, _byte(entry, fcntl.F_RDLCK))


def _byte(entry: Path, kind: int) -> bytes:
    offset = int.from_bytes(hashlib.sha256(os.fsencode(entry.name)).digest()[:7])
    return _FLOCK.pack(kind, os.SEEK_SET, offset, 1, 0)
