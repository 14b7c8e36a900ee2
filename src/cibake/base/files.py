"""File operations and locks that stay sound when cibake is killed midway."""

import errno
import glob
import hashlib
import os
import secrets
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def write_atomically(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # Those of killed writers. One that is alive writes again.
    for partial in path.parent.glob(f".{glob.escape(path.name)}.{'[0-9a-f]' * 8}.partial"):
        with suppress(OSError):
            partial.unlink()
    while not _replace(path, data):
        pass


def _replace(path: Path, data: bytes) -> bool:
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("wb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        with suppress(FileNotFoundError):
            partial.replace(path)
            return True
        return False
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None  # a failed write names no file
    finally:
        partial.unlink(missing_ok=True)


def temp_folder() -> Path:
    """The one that the user has chosen, which `tempfile` passes over if it is full."""
    return Path(os.environ.get("TMPDIR") or tempfile.gettempdir())


def require_space(*folders: Path) -> None:
    for folder in folders:
        if os.path.isdir(folder) and shutil.disk_usage(folder).free < 2**20:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(folder))


def require_temp_space() -> None:
    """Without it, apt answers as if it had no sources."""
    require_space(temp_folder())


def sha256_of(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def tree_digest(root: Path, skip: str | None = None) -> str:
    """Of a file or folder as git would keep it, links followed. Folders named `skip` do not count."""
    paths = [root]
    for parent, folders, files in os.walk(root, followlinks=True):
        folders[:] = sorted(name for name in folders if name != skip)
        paths += [Path(parent, name) for name in (*folders, *sorted(files))]
    total = hashlib.sha256()
    for path in paths:
        content = f"{path.stat().st_mode & 0o100} {sha256_of(path)}" if path.is_file() else ""
        total.update(os.fsencode(f"{path.relative_to(root)}\0{content}\0"))
    return total.hexdigest()


def source_digest(root: Path) -> str:
    """As `tree_digest`, but without the bytecode that running it may leave."""
    return tree_digest(root, skip="__pycache__")


def remove_tree(path: Path) -> None:
    """Delete a file or folder if it exists, read-only folders included."""
    if path.is_symlink() or (path.exists() and not path.is_dir()):
        path.unlink()
        return
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        path.chmod(stat.S_IRWXU)
        for parent, folders, _ in os.walk(path):
            for folder in (Path(parent, name) for name in folders):
                if not folder.is_symlink():
                    folder.chmod(stat.S_IRWXU)
        shutil.rmtree(path)


@contextmanager
def file_lock(path: Path, on_wait: Callable[[], object]) -> Iterator[None]:
    """Hold a lock, which the kernel frees if this process is killed."""
    from filelock import FileLock, Timeout

    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        on_wait()
        held = lock.acquire()
    with held:
        yield


def link_or_copy(source: Path, destination: Path) -> None:
    try:
        os.link(source, destination)
    except OSError:  # another file system, or another user's file
        shutil.copyfile(source, destination)
