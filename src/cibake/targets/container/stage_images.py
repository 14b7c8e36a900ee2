"""The images that Packer starts from. They stay in the engine's store, so that the next build need not load them."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

from cibake.base.claims import claiming
from cibake.base.files import file_lock
from cibake.base.model import digest
from cibake.base.progress import Progress
from cibake.targets.container.commands import BUILD_LABEL
from cibake.targets.container.loading import Loader
from cibake.targets.container.target import STAGES, Container, stage_name


class StageImages:
    def __init__(self, target: Container, loader: Loader, build: str, held: ExitStack, progress: Progress) -> None:
        """They are claimed against gc until `held` is closed."""
        self._target, self._loader, self._build, self._held, self._progress = target, loader, build, held, progress
        self._queue = ThreadPoolExecutor(1)  # each may have the layers of the one before
        held.callback(self._queue.shutdown, cancel_futures=True)
        self._loads: list[Future[str]] = []
        self._used: dict[str, str] = {}

    def early_name(self, layers: Sequence[str]) -> str:
        """The start of an image's name. The rest is known once it is loaded."""
        return f"{STAGES}:{self._key(layers)}" if layers else self._loader.base

    def stores(self, layers: Sequence[str]) -> bool:
        """Whether the engine has the base with these, and so will not read them. containerd's store always does."""
        return not self._target.engine.ids_are_manifests and bool(self._target.find_stage(self._claim(layers)))

    def load(self, layers: Callable[[], Sequence[str]]) -> Future[str]:
        """Gives the name of an image of the base and these layers, which may take time to learn."""
        self._loads.append(self._queue.submit(lambda: self._have(layers())))
        return self._loads[-1]

    def loaded(self) -> list[str]:
        """Waits for them all, and returns their ids."""
        for each in self._loads:
            each.result()
        return list(self._used.values())

    def _have(self, layers: Sequence[str]) -> str:
        if not layers:
            return self._loader.base
        key = self._claim(layers)
        waiting = partial(self._progress.detail, "waiting for another build to load the same layers")
        with file_lock(self._target.project.cache / "stages" / f"{key}.lock", waiting):
            if not (image := self._target.find_stage(key)):
                config = self._loader.base_config  # the label lets a clean-up find an image that never got its name
                config = config | {"Labels": config.get("Labels", {}) | {BUILD_LABEL: self._build}}
                image = self._loader.load(layers, config, partial(stage_name, key))
        self._loader.note_present(layers)
        self._used[key] = image
        return stage_name(key, image)

    def _claim(self, layers: Sequence[str]) -> str:
        self._held.enter_context(claiming(self._target.project.cache, [key := self._key(layers)]))
        return key

    def _key(self, layers: Sequence[str]) -> str:
        return digest([self._loader.base_layers, self._loader.base_config, layers])[:32]
