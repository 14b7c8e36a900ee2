"""The images that Packer starts from. They stay in the engine's store, so that the next build need not load them."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial

from cibake.base.files import claiming, file_lock
from cibake.base.model import digest
from cibake.base.progress import Progress
from cibake.targets.container.commands import BUILD_LABEL
from cibake.targets.container.loading import Loader
from cibake.targets.container.target import STAGES, Container, stage_name


class StageImages:
    def __init__(self, target: Container, loader: Loader, build: str, held: ExitStack, progress: Progress) -> None:
        """They are claimed against gc until `held` is closed."""
        self._target, self._loader, self._build, self._held, self._progress = target, loader, build, held, progress
        self.used: list[str] = []

    def early_name(self, layers: Sequence[str]) -> str:
        """The start of its name. The rest is known once it is loaded."""
        return f"{STAGES}:{self._key(layers)}" if layers else self._loader.base

    def have(self, layers: Sequence[str]) -> str:
        """The name of an image of the base and these layers."""
        if not layers:
            return self._loader.base
        key, cache = self._key(layers), self._target.project.cache
        self._held.enter_context(claiming(cache, [key]))
        waiting = partial(self._progress.detail, "waiting for another build to load the same layers")
        with file_lock(cache / "stages" / f"{key}.lock", waiting):
            if not (image := self._target.find_stage(key)):
                config = self._loader.base_config  # the label lets a clean-up find an image that never got its name
                config = config | {"Labels": config.get("Labels", {}) | {BUILD_LABEL: self._build}}
                image = self._loader.load(layers, config, partial(stage_name, key), any_format=True)
        self._loader.note_present(layers)
        self.used.append(image)
        return stage_name(key, image)

    def _key(self, layers: Sequence[str]) -> str:
        return digest([self._loader.base_layers, self._loader.base_config, layers])[:32]
