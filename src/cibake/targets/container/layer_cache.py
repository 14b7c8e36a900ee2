"""Layers in the cache, each set under a key of all that went into it, and the folder in which a build gathers them."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cibake.base.checked import checked_sha256, replacing, taking_checked
from cibake.base.files import remove_tree, sha256_of
from cibake.base.progress import Progress
from cibake.guest.layers import INDEX


@dataclass(frozen=True)
class Made:
    layers: list[str]  # their sha256, from the lowest up
    index: dict[str, Any]


class LayerCache:
    def __init__(self, cache: Path, blobs: Path, progress: Progress) -> None:
        """Each layer that is asked for gets a link in `blobs`, so that nothing can take it from under this build."""
        self._folder, self._blobs, self._progress = cache / "layers", blobs, progress
        blobs.mkdir(parents=True)

    def holds(self, key: str) -> bool:
        """It may yet turn out to be damaged."""
        return (self._folder / key).is_dir()

    def find(self, key: str) -> Made | None:
        with taking_checked(entry := self._folder / key, self._progress) as intact:
            if intact:
                return self._take(entry, lambda name: checked_sha256(entry, name))
            remove_tree(entry)
            return None

    def have(self, key: str, make: Callable[[Path], object], *, again: bool = False) -> Made:
        """`make` creates the folder that it is given, with the layers and their index."""
        with taking_checked(entry := self._folder / key, self._progress, again=again) as intact:
            if not intact:
                with replacing(entry) as partial:
                    make(partial)
            return self._take(entry, lambda name: checked_sha256(entry, name))

    def use(self, folder: Path) -> Made:
        """Layers that no later build can reuse."""
        return self._take(folder, lambda name: sha256_of(folder / name))

    def _take(self, folder: Path, sha256: Callable[[str], str]) -> Made:
        layers = []
        for file in sorted(folder.glob("*.tar")):
            layers.append(sha256(file.name))
            with suppress(FileExistsError):
                try:
                    os.link(file, self._blobs / layers[-1])
                except OSError:  # another file system, or another user's file
                    (self._blobs / layers[-1]).symlink_to(file)
        return Made(layers, json.loads((folder / INDEX).read_bytes()))
