"""Files and folders that are kept for reuse. A record beside each lists what it holds, and is compared before use."""

import json
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from cibake.base.claims import claim
from cibake.base.errors import CibakeError
from cibake.base.files import remove_tree, sha256_of, write_atomically
from cibake.base.progress import SILENT, Progress
from cibake.base.retry import in_parallel

_ITSELF = "."  # the one name in the record of a file
_LARGE = 2**18  # bytes, from which a thread repays its cost


def record_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.json")


def write_record(path: Path, made: Path | None = None) -> None:
    """Of `path`, or of `made` if that is about to become it."""
    write_atomically(record_of(path), json.dumps(_listing(made or path)).encode())


def read_record(path: Path) -> dict[str, str] | None:
    try:
        recorded = json.loads(record_of(path).read_bytes())
    except (OSError, ValueError, RecursionError):
        return None
    return recorded if isinstance(recorded, dict) else None


def damage_of(path: Path) -> str | None:
    """How it differs from its record, if it does."""
    if (recorded := read_record(path)) is None:
        return f"its record {record_of(path).name} is missing or damaged"
    try:
        found = _listing(path)
    except OSError as error:
        return f"{error.filename or 'it'} cannot be read: {error.strerror or error}"
    name = min((name for name in {*recorded, *found} if recorded.get(name) != found.get(name)), default=None)
    if name is None:
        return None
    how = "was added" if name not in recorded else "has changed" if name in found else "is missing"
    return "its content has changed" if name == _ITSELF else f"{name!r} {how}"


def checked_sha256(entry: Path, name: str = _ITSELF) -> str:
    """Of an entry that is one file, or of a file in an entry, without reading it again."""
    return str(json.loads(record_of(entry).read_bytes())[name]).rpartition(" ")[2]


def note_use(path: Path) -> None:
    """gc goes by this time."""
    with suppress(OSError):  # it may be another user's
        os.utime(path)


@contextmanager
def making_checked(path: Path, progress: Progress = SILENT) -> Iterator[Path | None]:
    """Make an entry of the cache once, however many processes want it, and again whenever it is damaged.

    Yields None if it is intact. Otherwise yields a path to create, which becomes `path` when the block ends well.
    """
    with taking_checked(path, progress) as intact, nullcontext() if intact else replacing(path) as partial:
        yield partial


@contextmanager
def taking_checked(path: Path, progress: Progress = SILENT, *, again: bool = False) -> Iterator[bool]:
    """Holds an entry's lock, and yields whether it is there and intact. With `again`, it counts as absent."""
    with _taking(path):
        exists = os.path.lexists(path) and not again
        damage = damage_of(path) if exists else None
        if exists and not damage:
            note_use(record_of(path))
        if damage and record_of(path).exists():  # an older cibake wrote none
            progress.warn(f"{path} is damaged, and is made again: {damage}")
        try:
            yield exists and not damage
        except CibakeError as error:
            if damage:
                error.problem += f"\n  It is needed to replace {path}: {damage}."
            raise


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """For an entry whose lock is held. Yields a path to create, which becomes `path` when the block ends well."""
    partial = path.with_name(f".{path.name}.partial")
    remove_tree(partial)
    try:
        yield partial
        write_record(path, partial)
        remove_tree(path)
        partial.rename(path)
    finally:
        remove_tree(partial)


@contextmanager
def updating_checked(folder: Path) -> Iterator[None]:
    """Lends a folder to a program that keeps an index in it. It is emptied first, unless it is as that was left."""
    with _taking(folder):
        if damage_of(folder):
            remove_tree(folder)
        folder.mkdir(exist_ok=True)
        try:
            yield
        except CibakeError:  # the program has ended by itself, unlike after an interrupt
            write_record(folder)
            raise
        write_record(folder)


@contextmanager
def _taking(path: Path) -> Iterator[None]:
    from filelock import FileLock

    path.parent.mkdir(parents=True, exist_ok=True)
    claim(path)
    with FileLock(path.with_name(f".{path.name}.lock")):
        yield


def walk(folder: Path | str) -> Iterator[os.DirEntry[str]]:
    """All that is under it. Links are not followed."""
    waiting = [folder]
    while waiting:
        with os.scandir(waiting.pop()) as entries:
            for entry in entries:
                yield entry
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(entry.path)


def _listing(path: Path) -> dict[str, str]:
    """Each name's mode, and its hash or where it links to. Times and owners do not count, so a copy is as good."""
    if path.is_file():
        return {_ITSELF: sha256_of(path)}
    found, sizes, start = {}, {}, len(str(path)) + 1
    for entry in walk(path):
        status, name = entry.stat(follow_symlinks=False), entry.path[start:]
        found[name] = f"-> {os.readlink(entry)}" if entry.is_symlink() else f"{status.st_mode & ~stat.S_ISGID:o}"
        if stat.S_ISREG(status.st_mode):
            sizes[entry.path] = status.st_size
    for file, sha256 in hash_files(sizes).items():
        found[file[start:]] += f" {sha256}"
    return found


def hash_files(sizes: dict[str, int]) -> dict[str, str]:
    """The sha256 of each of these paths."""
    small = [path for path, size in sizes.items() if size < _LARGE]
    batches = [small, *([path] for path, size in sizes.items() if size >= _LARGE)]
    hashed = in_parallel(lambda paths: [(path, sha256_of(Path(path))) for path in paths], batches)
    return dict(pair for batch in hashed for pair in batch)
