"""The order of an image's layers, which is the same whatever was cached.

CUDA lies right on the base, so that images with other system packages share it. What changes most often is on top.
"""

import time
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath

from cibake.guest.layers import FIXED_TIME, MOST_LAYERS
from cibake.targets.container.layer_cache import Made
from cibake.targets.container.payload_layers import Unpacking

LAYER_LIMIT = 125  # Docker's; Podman's is higher
ROOM = LAYER_LIMIT - 4 * MOST_LAYERS  # for the base and the payloads, so that each later stage finds its own
Paths = Mapping[str, bool]  # whether each is a folder of root's with the usual mode


class Stack:
    def __init__(self, depth: int) -> None:
        """The base has `depth` layers."""
        self._depth, self._under_system, self._others = depth, list[str](), list[str]()
        self._system: Paths = {}
        self._has_room = depth <= ROOM
        self.system_layers: list[str] = []  # of the stages that list their paths: the system and the early steps
        self.unpacked: dict[str, bool] = {}  # the paths in the payloads' layers
        self.placed: list[Unpacking] = []  # what the playbook need not unpack
        self.newest: int = FIXED_TIME  # the latest time of any file, which the manifest gets

    @property
    def layers(self) -> list[str]:
        return self._under_system + self._others

    @property
    def depth(self) -> int:
        return self._depth + len(self.layers)

    def add_stage(self, made: Made) -> None:
        self._others += made.layers
        self._note_time(made)
        if "paths" in made.index:
            self._system, self._has_room = made.index["paths"], self.depth <= ROOM
            self.system_layers += made.layers

    def add_payloads(self, payloads: Iterable[tuple[Unpacking, Made]]) -> None:
        """From the first that does not fit, a part unpacks its own, so that they keep their order."""
        left_to_playbook = set()
        for unpacking, made in payloads:
            if unpacking.part in left_to_playbook or not self._fits(unpacking.payload["to"], made):
                left_to_playbook.add(unpacking.part)
                continue
            (self._under_system if unpacking.part == "cuda" else self._others).extend(made.layers)
            self._note_time(made)
            self.unpacked |= made.index["paths"]
            self.placed.append(unpacking)

    def _note_time(self, made: Made) -> None:
        """With a manifest from the future, the checks would take no later change to the image for one."""
        if self.newest < made.index["newest"] < time.time():
            self.newest = made.index["newest"]

    def can_add(self, file: str) -> bool:
        """Whether a layer of the host's can hold it, and leave the folders above it as they are."""
        above = (str(folder)[1:] for folder in PurePosixPath(file).parents[:-1])
        return self._has_room and all(self._system.get(folder, True) for folder in above)

    def _fits(self, to: str, made: Made) -> bool:
        """Whether a layer gives what unpacking would. It would hide any link, owner or mode that is in its way."""
        paths: Paths = made.index["paths"]
        if not paths or to.strip("/") in self._system or self.depth + len(made.layers) > ROOM:
            return False
        belows = (self._system, self.unpacked)
        return all(paths[name] and below[name] for below in belows for name in paths.keys() & below)
