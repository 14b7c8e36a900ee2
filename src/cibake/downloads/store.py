"""The download store: `store/SHA256/FILE` under the cache, holding only files whose hash has been checked."""

import hashlib
import re
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
from filelock import FileLock

from cibake.base.checked import note_use
from cibake.base.claims import claim
from cibake.base.errors import InputError, ToolError
from cibake.base.files import remove_tree, sha256_of
from cibake.base.progress import Advance
from cibake.downloads.net import NETWORK_FIX, GoneError, Location, TransientError, local_path, request, retrying
from cibake.host.cache import STORE, perishable_mark
from cibake.project import Project

# Servers label .tar.gz files as gzip-encoded; the hash is that of the bytes as they are sent.
_AS_STORED = {"Accept-Encoding": "identity"}


class MismatchError(InputError):
    """A download is not the file that was pinned."""


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _shared_folder(path: Path) -> Path:
    """A folder that a build's other accounts can read, whatever the umask."""
    if not path.is_dir():
        _shared_folder(path.parent)
        path.mkdir(exist_ok=True)
        with suppress(PermissionError):
            path.chmod(path.stat().st_mode | 0o055)
    return path


class Store:
    def __init__(self, project: Project, advance: Advance = int) -> None:
        """`advance` is told of the bytes that arrive, and of those that are thrown away."""
        self._advance = advance
        self._counted: dict[Path, int] = {}
        self._project = project
        self._root = project.cache / STORE
        self.stop = threading.Event()  # once set, downloads under way end at their next chunk

    def path(self, sha256: str, file: str) -> Path:
        return self._root / sha256 / file

    def find(self, sha256: str, file: str) -> Path | None:
        """The stored file, if its content is still right."""
        path = self.path(sha256, file)
        claim(path.parent)
        if not (path.is_file() and sha256_of(path) == sha256):
            return None
        note_use(path.parent)
        return path

    def mark_perishable(self, sha256: str) -> None:
        """Its source may stop serving it, so gc spares it for longer."""
        with suppress(OSError):
            perishable_mark(self._root / sha256).touch()

    def download(self, client: httpx.Client, location: Location, sha256: str, file: str, size: int | None) -> Path:
        with self._partial(sha256) as partial:
            if found := self.find(sha256, file):  # another process was quicker
                self._count(partial, _size(found))
                return found
            remove_tree(self.path(sha256, file))
            while True:
                resumed = self._transfer(client, location, partial, size)
                if (actual := sha256_of(partial)) == sha256:
                    return self._keep(partial, sha256, file)
                received = _size(partial)
                partial.unlink()
                if not resumed:  # otherwise the older part may be at fault, so start afresh
                    got = f"more than its {size:,} bytes" if size is not None and received > size else actual
                    raise MismatchError(f"{file} should have sha256 {sha256}, but {location} gave {got}")

    def pin(self, client: httpx.Client, location: Location, file: str) -> tuple[str, int]:
        """Store a file whose hash nobody has stated, and return its sha256 and size."""
        with self._partial(hashlib.sha256(location.url.encode()).hexdigest()) as partial:

            def whole() -> None:
                partial.unlink(missing_ok=True)  # no hash could tell whether two parts belong together
                self._attempt(client, location, partial, None)

            try:
                retrying(whole)
                sha256 = sha256_of(partial)
                self.mark_perishable(sha256)
                return sha256, _size(self._keep(partial, sha256, file))
            finally:
                partial.unlink(missing_ok=True)

    @contextmanager
    def _partial(self, key: str) -> Iterator[Path]:
        """The path of an unfinished download, for one process at a time. The kernel frees a killed one's lock."""
        folder = _shared_folder(self._root / "partial")
        with FileLock(folder / f"{key}.lock"):
            yield folder / key

    def _keep(self, partial: Path, sha256: str, file: str) -> Path:
        self._count(partial, _size(partial))
        partial.chmod(0o644)
        claim(folder := self._root / sha256)
        return partial.replace(_shared_folder(folder) / file)

    def _transfer(self, client: httpx.Client, location: Location, partial: Path, size: int | None) -> bool:
        """Complete `partial`, and say whether it holds bytes from before this call."""
        resumed = _size(partial) > 0
        longest = _size(partial)
        while True:
            try:
                retrying(lambda: self._attempt(client, location, partial, size))
                return resumed
            except TransientError:
                # A connection that keeps dropping is worth following for as long as the file grows.
                if _size(partial) <= longest:
                    raise
                longest = _size(partial)

    def _attempt(self, client: httpx.Client, location: Location, partial: Path, size: int | None) -> None:
        self._check_wanted()
        if location.is_file:
            path = local_path(location.url, self._project.root)
            if not path.is_file():
                raise GoneError(f"there is no file {path}")
            shutil.copyfile(path, partial)
            return
        have = _size(partial)
        if size and have >= size:
            return
        with request(client, location, _AS_STORED | ({"Range": f"bytes={have}-"} if have else {})) as response:
            if response.status_code == 416:  # nothing lies beyond what we have: the hash decides
                return
            span = re.match(r"bytes (\d+)-\d+/(\d*)", response.headers.get("Content-Range", ""))
            continues = response.status_code == 206
            if continues and not (span and int(span[1]) == have):
                partial.unlink(missing_ok=True)
                raise TransientError(f"{location} sent another part than was asked for", fix=NETWORK_FIX)
            with partial.open("ab" if continues else "wb") as stream:
                for chunk in response.iter_raw():
                    self._check_wanted()
                    stream.write(chunk)
                    self._count(partial, stream.tell())
                    if size is not None and stream.tell() > size:
                        return
            # Without a stated length, a dropped connection looks like the end of the file.
            framed = not continues and {"content-length", "transfer-encoding"} & set(response.headers)
            total = int(span[2]) if span and span[2] else size
            if not framed and total and _size(partial) < total:
                raise TransientError(f"{location} ended before the file did", fix=NETWORK_FIX)

    def _count(self, partial: Path, size: int) -> None:
        self._advance(size - self._counted.get(partial, 0))
        self._counted[partial] = size

    def _check_wanted(self) -> None:
        if self.stop.is_set():
            raise ToolError("the download was cancelled")
