"""What this machine makes for a container's build, in the background: layers of payloads, and decompressed packages."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from cibake.build.builder import Stage
from cibake.build.chain import Chain
from cibake.build.conda import Files
from cibake.host.engine import Engine
from cibake.host.workspace import Workspace
from cibake.records.lock import APT, BASE, Payload
from cibake.targets.container.bootstrap import base_image, base_name
from cibake.targets.container.bytecode import compile_pip
from cibake.targets.container.debs import decompressed
from cibake.targets.container.layer_cache import LayerCache, Made
from cibake.targets.container.payload_layers import Unpacking, make_layers
from cibake.targets.container.pull import pull_image


class Preparing:
    def __init__(self, chain: Chain, engine: Engine, workspace: Workspace, cache: LayerCache, held: ExitStack) -> None:
        self._chain, self._engine, self._workspace, self._cache = chain, engine, workspace, cache
        self._project, self._plan, self._progress = chain.target.project, chain.plan, chain.progress
        self._files: dict[str, Path] = {}
        self._base, self.pool = Future[str](), ThreadPoolExecutor(os.cpu_count())
        held.callback(self.pool.shutdown, cancel_futures=True)
        held.callback(self._base.cancel)
        self.unpacked: list[tuple[Unpacking, Future[Made]]] = []
        self._cached_cuda: list[Unpacking] = []

    def start(self, due: Sequence[Stage] | None, unpackings: Sequence[Unpacking]) -> str:
        """Returns the base image. `due` is as for `Chain.gather`."""
        self._files |= self._chain.gather(due)
        # In the order in which they are waited for: the engine takes longer over CUDA than dpkg over the system.
        cuda = [each for each in unpackings if each.part == "cuda"]
        if self._chain.fresh or not all(self._cache.holds(each.key) for each in cuda):
            self._start_on(cuda)
        else:
            self._cached_cuda = cuda
        if due is None or any(stage.name == "system" for stage in due):
            _ = self.debs
        self._start_on(each for each in unpackings if each.part != "cuda")
        self._base.set_result(self._have_base())
        return self._base.result()

    def take_cached_cuda(self, is_stored: Callable[[list[str]], bool]) -> None:
        """Checking gigabytes takes seconds, so that waits until it is known whether the engine needs them."""
        cuda = self._cached_cuda
        if cuda and (unread := self._cache.unread([each.key for each in cuda], is_stored)):
            self.unpacked[:0] = zip(cuda, map(_done, unread), strict=True)
        else:
            self.unpacked[:0] = [(each, self.pool.submit(self._unpack, each)) for each in cuda]

    def _start_on(self, unpackings: Iterable[Unpacking]) -> None:
        self.unpacked += [(each, self.pool.submit(self._unpack, each)) for each in unpackings]

    def cancel(self) -> None:
        """Drops the layers that are not yet begun, so that the end of a failed build does not wait for them."""
        for _, made in self.unpacked:
            made.cancel()

    @cached_property
    def debs(self) -> list[tuple[Payload, Future[Path]]]:
        files, cache = self.fetch(debs := self._plan.lock.group(APT)), self._project.cache
        return [
            (deb, self.pool.submit(decompressed, cache, files[deb.sha256], deb.sha256, self._progress))
            for deb in sorted(debs, key=lambda deb: -files[deb.sha256].stat().st_size)
        ]

    def fetch(self, payloads: Sequence[Payload]) -> Files:
        """For what is made again although the cache seemed to hold it."""
        if lacking := [payload for payload in payloads if payload.sha256 not in self._files]:
            self._files.update(self._chain.fetch(lacking))
        return self._files

    def _have_base(self) -> str:
        engine, plan = self._engine, self._plan
        if plan.lock.base_image:
            return pull_image(engine, plan.lock.base_image, self._progress, plan.spec)
        if engine.image_id(name := base_name(plan)):
            return name
        files = self.fetch(plan.lock.group(BASE))
        return base_image(self._project, engine, plan, files, self._progress, self._workspace)

    def _unpack(self, unpacking: Unpacking) -> Made:
        def complete(folder: Path) -> None:
            if python := unpacking.payload.get("python"):
                compile_pip(self._engine, self._workspace, self._base.result(), folder, unpacking.payload["to"], python)

        def make(out: Path) -> None:
            files = self.fetch(unpacking.sources)
            make_layers(unpacking, files, self._project.cache, self._plan.state, out, complete)

        return self._cache.have(unpacking.key, make, again=self._chain.fresh)


def _done(made: Made) -> Future[Made]:
    (future := Future[Made]()).set_result(made)
    return future
