"""Layers in the cache, each set under a key of all that went into it, and the folder in which a build gathers them."""

import json
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cibake.base.checked import checked_sha256, note_use, read_record, record_of, replacing, taking_checked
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

    def unread(self, keys: Sequence[str], is_stored: Callable[[list[str]], bool]) -> list[Made] | None:
        """These entries, if the engine has their layers. It will not read them, so only their indexes are checked."""
        entries = [self._folder / key for key in keys]
        with suppress(OSError):  # gc may remove one meanwhile
            if all(map(_is_complete, entries)):
                files = (file for entry in entries for file in sorted(entry.glob("*.tar")))
                if is_stored([checked_sha256(file.parent, file.name) for file in files]):
                    return [self._take_unread(entry) for entry in entries]
        return None

    def _take_unread(self, entry: Path) -> Made:
        with taking_checked(entry, again=True):
            note_use(record_of(entry))
            return self._take(entry, lambda name: checked_sha256(entry, name))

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


def _is_complete(entry: Path) -> bool:
    has_its_files = (read_record(entry) or {}).keys() == {INDEX, *os.listdir(entry)}
    return has_its_files and sha256_of(entry / INDEX) == checked_sha256(entry, INDEX)
