"""Builds a container as a stack of layers: those that the host makes from payloads, and those of Packer's runs."""

import os
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from cibake.base.model import digest
from cibake.build.builder import LAST_PART, Stage
from cibake.build.bundle import Bundle, guest_bundle
from cibake.build.chain import Chain, Record
from cibake.build.conda import Files
from cibake.build.steps import require_secrets
from cibake.downloads.packer import Packer, find_packer
from cibake.guest.steps.activation import Activation
from cibake.host.workspace import Workspace
from cibake.records.ledger import Artifact, Release
from cibake.records.lock import APT, BASE, Payload
from cibake.targets.container.bootstrap import base_image, base_name
from cibake.targets.container.building import LayerJob
from cibake.targets.container.commands import remove_container, run_to_end
from cibake.targets.container.config import announce_replacements, image_config, job_variables
from cibake.targets.container.debs import decompressed, fill_archives
from cibake.targets.container.keys import finish_key, python_key
from cibake.targets.container.layer_cache import LayerCache, Made
from cibake.targets.container.loading import Loader, blobs_of
from cibake.targets.container.payload_layers import Unpacking, make_layers, make_manifest, unpackings
from cibake.targets.container.pull import pull_image
from cibake.targets.container.stack import ROOM, Stack
from cibake.targets.container.stage_images import StageImages
from cibake.targets.container.target import Container


@dataclass(frozen=True)
class LayerChain(Chain):
    target: Container

    def _build(self, stages: Sequence[Stage], record: Record) -> Release:
        with self.workspace() as workspace, ExitStack() as held:
            build = _Build(self, workspace, held)
            artifact = build.run(stages)
            with workspace.recording(self.plan.recipe.name, artifact.id):
                return record(artifact, build.images.used)


class _Build:
    def __init__(self, chain: LayerChain, workspace: Workspace, held: ExitStack) -> None:
        self._chain, self._workspace, self._held = chain, workspace, held
        self._target, self._plan, self._progress = chain.target, chain.plan, chain.progress
        self._project = chain.target.project
        self._cache = LayerCache(self._project.cache, blobs_of(workspace), chain.progress)
        self._unpackings = unpackings(self._project, self._plan)
        self._keyed: list[Stage] = []  # so far, each with the key under which its layers are cached
        self._reusable_finish = False
        self._activation = Activation(variables={}, path=[])
        self._spent: list[Workspace] = []  # whose containers are yet to be removed

    def run(self, stages: Sequence[Stage]) -> Artifact:
        self._titles = {each.name: f"Stage {n} of {len(stages)}, {each.name}" for n, each in enumerate(stages, 1)}
        self._prepare(stages := _with_payloads(stages, self._unpackings))
        # Early steps must not find Python or the tools.
        added_before = {
            together[0].name: [part for stage in together for part in stage.parts]
            for together in _divided(stages[1:], ["early"])
        }
        for batch in _divided(stages, self._target.packer_runs(self._plan)):
            if parts := added_before.get(batch[0].name):
                self._add_payloads(parts)
            self._have([self._with_key(stage) for stage in batch])
        return self._load_release()

    def _prepare(self, stages: Sequence[Stage]) -> None:
        """Starts on all that needs no container."""
        chain, plan, progress = self._chain, self._plan, self._progress
        due = [each for each in stages if chain.fresh or not any(map(self._cache.holds, (each.key, each.own_key)))]
        require_secrets(plan, [part for stage in due for part in stage.parts])
        progress.stage(f"Gather the payloads of {plan.recipe.name} ({plan.spec.os}, {self._target.name})")
        self._pool = pool = ThreadPoolExecutor(os.cpu_count())
        self._held.callback(pool.shutdown, cancel_futures=True)
        self._files = dict(chain._gather(due if len(due) < len(stages) and not chain.twice else None))
        if stages[0] in due:  # first, since the system waits for these and the rest can go on beside it
            _ = self._debs
        self._unpacked = [(each, pool.submit(self._unpack, each)) for each in self._unpackings]
        self._loader = Loader(self._target.engine, self._workspace, self._base(), plan.spec.architecture.oci)
        self.images = StageImages(self._target, self._loader, self._workspace.id, self._held, progress)
        self._stack = Stack(len(self._loader.base_layers))
        if plan.lock.base_image:
            announce_replacements(plan, self._loader.base_config, progress)
        self._early_load = pool.submit(self._load_cuda) if stages[0] in due and plan.toolkits else None

    @cached_property
    def _tools(self) -> tuple[Packer, Bundle]:
        project, progress, offline = self._project, self._progress, self._chain.offline
        packer = find_packer(project, progress, offline=offline)
        return packer, guest_bundle(project, self._plan, progress, offline=offline)

    @cached_property
    def _debs(self) -> list[tuple[Payload, Future[Path]]]:
        files, cache = self._fetch(debs := self._plan.lock.group(APT)), self._project.cache
        return [
            (deb, self._pool.submit(decompressed, cache, files[deb.sha256], deb.sha256, self._progress))
            for deb in sorted(debs, key=lambda deb: -files[deb.sha256].stat().st_size)
        ]

    def _base(self) -> str:
        engine, plan = self._target.engine, self._plan
        if plan.lock.base_image:
            return pull_image(engine, plan.lock.base_image, self._progress, plan.spec)
        if engine.image_id(name := base_name(plan)):
            return name
        files = self._fetch(plan.lock.group(BASE))
        return base_image(self._project, engine, plan, files, self._progress, self._workspace)

    def _fetch(self, payloads: Sequence[Payload]) -> Files:
        """For what is made again although the cache seemed to hold it."""
        if lacking := [payload for payload in payloads if payload.sha256 not in self._files]:
            self._files.update(self._chain._fetch(lacking))
        return self._files

    def _unpack(self, unpacking: Unpacking) -> Made:
        def make(out: Path) -> None:
            make_layers(unpacking, self._fetch(unpacking.sources), self._project.cache, self._plan.state, out)

        return self._cache.have(unpacking.key, make, again=self._chain.fresh)

    def _load_cuda(self) -> None:
        """While the system is installed, since the engine takes long over it."""
        layers = [layer for each, made in self._unpacked if each.part == "cuda" for layer in made.result().layers]
        if len(self._loader.base_layers) + len(layers) <= ROOM:
            self.images.have(layers)

    def _add_payloads(self, parts: Sequence[str]) -> None:
        wanted = [(each, made) for each, made in self._unpacked if each.part in parts]
        with self._progress.bar("Making layers", len(wanted)) as advance:
            for _, made in wanted:
                made.result()
                advance(1)
        if self._early_load:
            self._early_load.result()
        self._stack.add_payloads((each, made.result()) for each, made in wanted)

    def _with_key(self, stage: Stage) -> Stage:
        """What a stage reads is known once the payloads under it are in place."""
        given = self._project, self._plan
        if stage.name == "python":
            stage = replace(stage, key=python_key(*given, stage, self._stack))
        elif stage.last and not self._chain.twice and (key := finish_key(*given, self._keyed, self._stack)):
            stage, self._reusable_finish = replace(stage, key=key), True
        self._keyed.append(stage)
        return stage

    def _find(self, stage: Stage) -> Made | None:
        reusable = not self._chain.fresh and (self._reusable_finish or not stage.last)
        return self._cache.find(stage.key) if reusable else None

    def _have(self, batch: Sequence[Stage]) -> None:
        """One run of Packer makes the stages from the first to the last that the cache lacks."""
        with ExitStack() as turns:
            found: list[tuple[Made | None, str]] = []
            for stage in batch:
                if made := self._find(stage):
                    found.append((made, "unchanged, so reused"))
                else:
                    turns.enter_context(self._chain._turn(stage, self._titles[stage.name]))
                    found.append((self._find(stage), "another build has made it"))
            lacking = [number for number, (made, _) in enumerate(found) if not made]
            for number, (made, how) in enumerate(found):
                if lacking and number == lacking[0]:
                    self._run_packer(batch[number : lacking[-1] + 1])
                elif made and not (lacking and lacking[0] < number < lacking[-1]):
                    self._progress.stage(f"{self._titles[batch[number].name]}: {how}")
                    self._add_stage(made)

    def _add_stage(self, made: Made) -> None:
        self._stack.add_stage(made)
        self._activation = made.index["activation"]

    def _run_packer(self, batch: Sequence[Stage]) -> None:
        chain, progress, last, layers = self._chain, self._progress, batch[-1], self._stack.layers
        stage = replace(last, parts=tuple(part for each in batch for part in each.parts))
        image, name = self._pool.submit(self.images.have, layers) if layers else None, self.images.early_name(layers)
        files = self._fetch([payload for each in batch for payload in each.payloads])
        debs = self._debs if "system" in stage.parts else []
        packer, bundle = self._tools
        for each in batch[:-1]:
            progress.stage(f"{self._titles[each.name]}: together with the next")
        progress.stage(f"{self._titles[last.name]}: Packer {packer.version} and Ansible")
        space = self._held.enter_context(chain.workspace())

        def launch(arguments: Sequence[str]) -> None:
            fill_archives(job.payloads, ((deb, file.result()) for deb, file in debs))
            loaded = image.result() if image else name
            run_to_end(self._target.engine, space, *(loaded if word == name else word for word in arguments))
            self._remove_spent()

        job = LayerJob(
            *(self._project, self._plan, space, packer, bundle, files, chain.log, progress, stage, name),
            twice=chain.twice and last.last,
            in_place=self._stack.in_place,
            depth=self._stack.depth,
            variables=job_variables(self._plan, self._loader.base_config, self._activation),
            inherited=self._loader.base_config.get("Env", []),
            settings_only=self._reusable_finish,
            launch=launch,
        )
        written = Path(self._target.build(job).id)
        self._spent.append(space)
        for each in batch:
            folder, kept = written / each.name, self._reusable_finish or not each.last
            self._add_stage(self._cache.have(each.key, folder.rename, again=True) if kept else self._cache.use(folder))

    def _remove_spent(self) -> None:
        """It takes seconds, in which the engine can neither store a layer nor start a container."""
        while self._spent:
            self._held.callback(self._pool.submit(remove_container, self._target.engine, self._spent.pop()).exception)

    def _load_release(self) -> Artifact:
        plan, build = self._plan, self._workspace.id
        if self._reusable_finish:
            make_manifest(plan, self._stack.newest, folder := self._workspace.folder / LAST_PART)
            self._stack.add_stage(self._cache.use(folder))
        if not self._chain.log.exists():
            self._chain.log.write_text("Every stage was reused, so Packer did not run.\n", encoding="utf-8")
        self._remove_spent()
        name = f"localhost/cibake/{plan.recipe.name}:{build}"
        config = image_config(plan, self._loader.base_config, self._activation, build)
        return Artifact(id=name, fingerprint=self._loader.load(self._stack.layers, config, lambda _: name))


def _with_payloads(stages: Sequence[Stage], payloads: Sequence[Unpacking]) -> list[Stage]:
    """A stage holds those of its payloads that have no layers of their own, and later settings decide which."""
    keyed, own = [], list[str]()
    for stage in stages:
        own += [each.key for each in payloads if each.part in stage.parts]
        keyed.append(replace(stage, key=digest([stage.key, own])[:32]))
    return keyed


def _divided(stages: Sequence[Stage], ends: Sequence[str]) -> list[list[Stage]]:
    batches: list[list[Stage]] = [[]]
    for stage in stages:
        batches[-1].append(stage)
        if stage.name in ends:
            batches.append([])
    return batches
