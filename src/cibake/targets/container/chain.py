"""Builds a container as a stack of layers: those that the host makes from payloads, and those of Packer's runs.

The stages are taken in batches, each of which is at most one run of Packer. Two of them may need no run: `python`, if
it would only write receipts, and `finish`, which is made in the system's container if it only writes settings.
"""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from cibake.base.model import digest
from cibake.build.builder import LAST_PART, Stage
from cibake.build.bundle import guest_bundle, planned_bundle
from cibake.build.chain import Chain, Record
from cibake.build.steps import require_secrets
from cibake.build.variables import manifest
from cibake.downloads.packer import Packer, find_packer
from cibake.guest.layers import FIXED_TIME, INDEX
from cibake.guest.receipts import Receipt
from cibake.guest.steps.activation import Activation
from cibake.host.workspace import Workspace
from cibake.records.ledger import Artifact, Release
from cibake.targets.container.building import LayerJob, layers_of
from cibake.targets.container.commands import remove_container, run_to_end
from cibake.targets.container.config import announce_replacements, image_config, job_variables
from cibake.targets.container.debs import fill_archives
from cibake.targets.container.keys import Reading
from cibake.targets.container.layer_cache import LayerCache, Made
from cibake.targets.container.loading import Loader, blobs_of
from cibake.targets.container.payload_layers import Unpacking, make_files, unpackings
from cibake.targets.container.preparing import Preparing
from cibake.targets.container.stack import ROOM, Stack
from cibake.targets.container.stage_images import StageImages
from cibake.targets.container.target import Container

_LARGE = 100 << 20  # bytes of a download


@dataclass(frozen=True)
class LayerChain(Chain):
    target: Container

    def _build(self, stages: Sequence[Stage], record: Record) -> Release:
        with self.workspace() as workspace, ExitStack() as held:
            artifact, stage_images = _Build(self, stages, workspace, held).run()
            with workspace.recording(self.plan.recipe.name, artifact.id):
                return record(artifact, stage_images)


class _Build:
    def __init__(self, chain: LayerChain, stages: Sequence[Stage], workspace: Workspace, held: ExitStack) -> None:
        self._chain, self._workspace, self._held = chain, workspace, held
        self._target, self._plan, self._progress = chain.target, chain.plan, chain.progress
        self._project = chain.target.project
        self._cache = LayerCache(self._project.cache, blobs_of(workspace), chain.progress)
        self._host = Preparing(chain, self._target.engine, workspace, self._cache, held)
        self._unpackings, self._reading = unpackings(self._project, self._plan), Reading(self._project, self._plan)
        self._titles = {each.name: f"Stage {n} of {len(stages)}, {each.name}" for n, each in enumerate(stages, 1)}
        self._stages, own = list[Stage](), list[str]()
        # A stage holds those of its payloads that have no layers of their own, and later settings decide which.
        for stage in stages:
            own += [each.key for each in self._unpackings if each.part in stage.parts]
            self._stages.append(replace(stage, key=digest([stage.key, own])[:32]))
        # The parts whose payloads go under a stage. Early steps must not find Python or the tools.
        self._parts_under = {
            together[0].name: [part for stage in together for part in stage.parts]
            for together in _divided(self._stages[1:], ["early"])
        }
        self._activation = Activation(variables={}, path=[])
        self._spent: list[Workspace] = []  # whose containers are yet to be removed
        self._idle_python = False  # the host has written its receipts
        self._finish_only_sets = False  # then it is cached, and the host writes the manifest
        self._made_with_system: Path | None = None  # what that run wrote, if it went on to `finish`

    def run(self) -> tuple[Artifact, list[str]]:
        try:
            self._prepare()
            for batch in _divided(self._stages, self._target.packer_runs(self._plan)):
                self._add_payloads(batch[0])
                needed = [stage for stage in batch if not (stage.name == "python" and self._idle_python)]
                self._have([self._with_key(stage) for stage in needed])
            return self._load_release()
        finally:
            self._host.cancel()

    def _prepare(self) -> None:
        chain, plan, progress, stages = self._chain, self._plan, self._progress, self._stages
        due = [each for each in stages if chain.fresh or not any(map(self._cache.holds, (each.key, each.own_key)))]
        require_secrets(plan, [part for stage in due for part in stage.parts])
        progress.stage(f"Gather the payloads of {plan.recipe.name} ({plan.spec.os}, {self._target.name})")
        base = self._host.start(due if len(due) < len(stages) and not chain.twice else None, self._unpackings)
        self._loader = Loader(self._target.engine, self._workspace, base, plan.spec.architecture.oci)
        self._images = StageImages(self._target, self._loader, self._workspace.id, self._held, progress)
        self._stack = Stack(len(self._loader.base_layers))
        if plan.lock.base_image:
            announce_replacements(plan, self._loader.base_config, progress)
        self._host.take_cached_cuda(self._images.stores)
        self._load_cuda()

    def _load_cuda(self) -> None:
        """The engine takes longest over these, so it is given each large one while the rest are made."""
        cuda = [(each, made) for each, made in self._host.unpacked if each.part == "cuda"]
        in_parts = not self._target.engine.ids_are_manifests  # that store passes over the whole image each time
        for number, (each, _) in enumerate(cuda, 1):
            if number == len(cuda) or (in_parts and sum(source.size or 0 for source in each.sources) >= _LARGE):
                self._images.load(partial(self._layers_of, [made for _, made in cuda[:number]]))

    def _layers_of(self, made: Sequence[Future[Made]]) -> list[str]:
        layers = [layer for each in made for layer in each.result().layers]
        return layers if len(self._loader.base_layers) + len(layers) <= ROOM else []

    def _add_payloads(self, before: Stage) -> None:
        """Those that go under this stage, unless they are there."""
        if not (parts := self._parts_under.pop(before.name, None)):
            return
        wanted = [(each, made) for each, made in self._host.unpacked if each.part in parts]
        with self._progress.bar("Making layers", len(wanted)) as advance:
            for _, made in wanted:
                made.result()
                advance(1)
        self._stack.add_payloads((each, made.result()) for each, made in wanted)
        self._add_receipts()

    def _add_receipts(self) -> None:
        """In place of the `python` stage, if that would do nothing else."""
        environments = self._reading.environments
        if not environments or any(each["wheels"] for each in environments) or not self._runs_no_script():
            return
        receipts = (Receipt(self._plan.state, each) for each in environments)
        files = {str(each.path): each.content({}) for each in receipts}
        if all(map(self._stack.can_add, files)):
            self._idle_python = True
            self._progress.stage(f"{self._titles['python']}: its layers are all made here, without Packer")
            self._add_files("receipts", files, FIXED_TIME)

    def _runs_no_script(self) -> bool:
        return self._reading.runs_no_script(self._stack.placed, self._stack.unpacked)

    def _add_files(self, name: str, files: Mapping[str, bytes], mtime: int) -> None:
        make_files(files, mtime, folder := self._workspace.folder / name)
        self._stack.add_stage(self._cache.use(folder))

    def _with_key(self, stage: Stage) -> Stage:
        """What a stage reads is known once the payloads under it are in place."""
        if stage.name == "python" and self._runs_no_script():
            return replace(stage, key=stage.own_key)
        if not stage.last or self._chain.twice:
            return stage
        key = self._reading.finish_key(self._stages[0], self._stages[-2], self._stack)
        self._finish_only_sets = key is not None
        return replace(stage, key=key or stage.key)

    def _find(self, stage: Stage) -> Made | None:
        reusable = not self._chain.fresh and (self._finish_only_sets or not stage.last)
        return self._cache.find(stage.key) if reusable else None

    def _have(self, batch: Sequence[Stage]) -> None:
        """One run of Packer makes the stages from the first to the last that the cache lacks."""
        with ExitStack() as turns:
            found = [self._look_for(stage, turns) for stage in batch]
            lacking = [number for number, (made, _) in enumerate(found) if not made]
            run = range(lacking[0], lacking[-1] + 1) if lacking else range(0)
            for number, (made, how) in enumerate(found):
                if made and number not in run:
                    self._progress.stage(f"{self._titles[batch[number].name]}: {how}")
                    self._add_stage(made)
                elif number == run.start:
                    self._make(batch[run.start : run.stop])

    def _look_for(self, stage: Stage, turns: ExitStack) -> tuple[Made | None, str]:
        """Its layers, and how they came to be. If there are none, other builds wait for it until `turns` is closed."""
        if stage.last and self._made_with_system and self._finish_only_sets and self._runs_no_script():
            return self._keep(stage, self._made_with_system), "made together with the system"
        if made := self._find(stage):
            return made, "unchanged, so reused"
        turns.enter_context(self._chain.turn(stage, self._titles[stage.name]))
        return self._find(stage), "another build has made it"

    def _make(self, batch: Sequence[Stage]) -> None:
        for each in batch[:-1]:
            self._progress.stage(f"{self._titles[each.name]}: together with the next")
        self._progress.stage(f"{self._titles[batch[-1].name]}: Packer {self._packer.version} and Ansible")
        hoped = self._unpackings  # whether they fit is known only once the system is there
        finish_follows = self._reading.runs_no_script(hoped) and self._reading.only_sets(hoped)
        if batch[0].name == "system" and finish_follows and not self._chain.twice:
            stages = [*batch, self._stages[-1]]
            self._made_with_system = self._run_packer(stages, hoped, settings_only=True, after_task=self._load_system)
            self._load_system(self._made_with_system)
        else:
            written = self._run_packer(batch, self._stack.placed, settings_only=self._finish_only_sets)
            for each in batch:
                self._add_stage(self._keep(each, written))

    def _load_system(self, written: Path) -> None:
        """Once, as soon as it is saved, while Ansible goes on to the settings."""
        if (written / "system" / INDEX).exists():
            self._add_stage(self._keep(self._stages[0], written))
            self._add_payloads(self._stages[1])
            self._images.load(self._stack.layers.copy)

    def _keep(self, stage: Stage, written: Path) -> Made:
        if stage.last and not self._finish_only_sets:
            return self._cache.use(written / stage.name)
        return self._cache.have(stage.key, (written / stage.name).rename, again=True)

    def _add_stage(self, made: Made) -> None:
        self._stack.add_stage(made)
        self._activation = made.index["activation"]

    @cached_property
    def _packer(self) -> Packer:
        return find_packer(self._project, self._progress, offline=self._chain.offline)

    def _run_packer(
        self,
        batch: Sequence[Stage],
        placed: Sequence[Unpacking],
        *,
        settings_only: bool,
        after_task: Callable[[Path], None] = lambda _: None,
    ) -> Path:
        chain, stack, project, plan = self._chain, self._stack, self._project, self._plan
        stage = replace(batch[-1], parts=tuple(part for each in batch for part in each.parts))
        name = self._images.early_name(stack.layers)
        image = self._images.load(stack.layers.copy) if stack.layers else None
        files = self._host.fetch([payload for each in batch for payload in each.payloads])
        debs = self._host.debs if "system" in stage.parts else []
        space = self._held.enter_context(chain.workspace())

        def launch(arguments: Sequence[str]) -> None:
            guest_bundle(project, plan, self._progress, offline=chain.offline)  # while Ansible starts
            fill_archives(job.payloads, ((deb, file.result()) for deb, file in debs))
            loaded = image.result() if image else name
            run_to_end(self._target.engine, space, *(loaded if word == name else word for word in arguments))
            self._remove_spent()

        job = LayerJob(
            *(project, plan, space, self._packer, planned_bundle(project, plan), files, chain.log, self._progress),
            *(stage, name),
            twice=chain.twice and stage.last,
            in_place={each.payload["file"] for each in placed},
            depth=stack.depth,
            variables=job_variables(plan, self._loader.base_config, self._activation),
            inherited=self._loader.base_config.get("Env", []),
            settings_only=settings_only,
            launch=launch,
            after_task=lambda: after_task(layers_of(job)),
        )
        self._target.build(job)
        self._spent.append(space)
        return layers_of(job)

    def _remove_spent(self) -> None:
        """It takes seconds, in which the engine can neither store a layer nor start a container."""
        while self._spent:
            removal = self._host.pool.submit(remove_container, self._target.engine, self._spent.pop())
            self._held.callback(removal.exception)

    def _load_release(self) -> tuple[Artifact, list[str]]:
        plan, build = self._plan, self._workspace.id
        if self._finish_only_sets:  # the checks take the manifest to be no older than any file
            self._add_files(LAST_PART, {plan.env["CIBAKE_MANIFEST"]: manifest(plan).encode()}, self._stack.newest)
        if not self._chain.log.exists():
            self._chain.log.write_text("Every stage was reused, so Packer did not run.\n", encoding="utf-8")
        self._remove_spent()
        under, name = self._images.loaded(), f"localhost/cibake/{plan.recipe.name}:{build}"
        config = image_config(plan, self._loader.base_config, self._activation, build)
        return Artifact(id=name, fingerprint=self._loader.load(self._stack.layers, config, lambda _: name)), under


def _divided(stages: Sequence[Stage], ends: Sequence[str]) -> list[list[Stage]]:
    batches: list[list[Stage]] = [[]]
    for stage in stages:
        batches[-1].append(stage)
        if stage.name in ends:
            batches.append([])
    return batches
