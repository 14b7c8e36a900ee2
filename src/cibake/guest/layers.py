"""Writes a container's layers, so that the same files give the same bytes and a small change moves a small layer."""

import copy
import os
import tarfile
import zlib
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import IO

FIXED_TIME = 315532800  # 1980, the first year that a zip can hold
INDEX = "index.json"  # beside the layers: what their maker has to say of them
_LARGE, _MOST_LARGE = 8 << 20, 6  # packages of so many bytes get a layer each
_SHARED, _MOST_SHARED = 32 << 20, 4  # the others share one layer, or several from so many bytes on
WORTH_DIVIDING = 4 << 20
_REST = 99  # what no package owns goes on top, since it changes with any of them
MOST_LAYERS = _MOST_LARGE + _MOST_SHARED + 1


def group(sizes: Mapping[str, int]) -> dict[str, int]:
    """Each package's layer. It goes by names where it can, so that one new version leaves the others in place."""
    if sum(sizes.values()) < WORTH_DIVIDING:
        return {}
    largest = sorted(sizes, key=lambda name: (-sizes[name], name))[:_MOST_LARGE]
    own = {name: number for number, name in enumerate(sorted(name for name in largest if sizes[name] >= _LARGE))}
    others = [name for name in sizes if name not in own]
    shared = _MOST_SHARED if sum(sizes[name] for name in others) >= _SHARED else 1
    return own | {name: _MOST_LARGE + zlib.crc32(os.fsencode(name)) % shared for name in others}


def header(name: str, kind: bytes = tarfile.REGTYPE, mode: int = 0o644, mtime: float = FIXED_TIME) -> tarfile.TarInfo:
    info = tarfile.TarInfo(name)
    info.type, info.mode, info.mtime = kind, mode, int(mtime)
    return info


class Layers(ExitStack):
    """Tar files in a folder, whose names sort in the order in which they are stacked."""

    def __init__(self, out: Path, groups: Mapping[str, int], folder: Callable[[str], tarfile.TarInfo]) -> None:
        """Each layer holds the folders above its files, or the engine would invent them. `folder` describes one."""
        super().__init__()
        self._out, self._groups, self._folder = out, groups, folder
        self._archives: dict[int, tuple[tarfile.TarFile, set[str]]] = {}
        self.written: dict[str, tuple[int, tarfile.TarInfo]] = {}  # with the number of the layer

    @property
    def newest(self) -> int:
        return max([FIXED_TIME, *(int(info.mtime) for _, info in self.written.values())])

    def add(self, info: tarfile.TarInfo, content: IO[bytes] | None = None, owner: str = "") -> None:
        self._add(self._groups.get(owner, _REST), info, content)

    def link(self, name: str, original: str) -> None:
        """A hard link, which can only be in its original's layer."""
        number, info = self.written[original]
        info = copy.copy(info)
        info.name, info.type, info.linkname, info.size = name, tarfile.LNKTYPE, original, 0
        self._add(number, info)

    def _add(self, number: int, info: tarfile.TarInfo, content: IO[bytes] | None = None) -> None:
        if number not in self._archives:
            file = self.enter_context((self._out / f"{number:02}.tar").open("wb", buffering=1 << 20))
            archive = tarfile.TarFile(fileobj=file, mode="w", encoding="utf-8", copybufsize=1 << 20)
            self._archives[number] = self.enter_context(archive), {""}
        archive, held = self._archives[number]
        if (parent := os.path.dirname(info.name)) not in held:
            self._add(number, self._folder(parent))
        archive.addfile(info, content)
        held.add(info.name)
        self.written[info.name] = number, info
