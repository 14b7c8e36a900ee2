"""Runs Packer once for each stage that is not saved already, each starting from the one before."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from cibake.base.claims import claiming
from cibake.base.files import file_lock
from cibake.base.progress import Progress
from cibake.build.builder import Builder, Job, Stage
from cibake.build.bundle import guest_bundle
from cibake.build.conda import Files, assemble
from cibake.build.steps import require_secrets
from cibake.downloads.fetch import fetch
from cibake.downloads.packer import find_packer
from cibake.host.workspace import Workspace
from cibake.plan.plan import Plan
from cibake.records.ledger import Artifact, Release
from cibake.records.lock import COLLECTIONS, GUEST, Payload
from cibake.rules.overwrites import warn_of_overwrites

Record = Callable[[Artifact, list[str]], Release]  # is given the image, and the saved stages under it


@dataclass(frozen=True)
class Chain:
    target: Builder
    workspace: Callable[[], AbstractContextManager[Workspace]]  # opens a new one for each stage
    plan: Plan
    log: Path
    progress: Progress
    twice: bool
    offline: bool
    fresh: bool

    def build(self, stages: Sequence[Stage], record: Record) -> Release:
        """A finished stage stays, whatever becomes of the next."""
        keys = [stage.key for stage in stages if not stage.last]
        with claiming(self.target.project.cache, keys), self.target.preparing(self.plan):
            return self._build(stages, record)

    def _build(self, stages: Sequence[Stage], record: Record) -> Release:
        project, plan, progress = self.target.project, self.plan, self.progress
        done, under = self._reusable(stages)
        due = stages[done:]
        require_secrets(plan, [part for stage in due for part in stage.parts])

        progress.stage(f"Gather the payloads of {plan.recipe.name} ({plan.spec.os}, {self.target.name})")
        packer = find_packer(project, progress, offline=self.offline)
        files = self.gather(due if done and not self.twice else None)

        with _assembling(project.cache, plan, due, files):
            bundle = guest_bundle(project, plan, progress, offline=self.offline)
            for number, stage in enumerate(stages, 1):
                title = f"Stage {number} of {len(stages)}, {stage.name}"
                if number <= done:
                    progress.stage(f"{title}: unchanged, so reused")
                    continue
                with self.turn(stage, title):
                    if saved := self._saved(stage):
                        progress.stage(f"{title}: another build has made it")
                        under.append(saved)
                        continue
                    progress.stage(f"{title}: Packer {packer.version} and Ansible")
                    start, twice = under[-1] if under else None, self.twice and stage.last
                    with self.workspace() as space:
                        job = Job(project, plan, space, packer, bundle, files, self.log, progress, stage, start, twice)
                        artifact = self.target.build(job)
                        if stage.last:
                            with space.recording(plan.recipe.name, artifact.id):
                                release = record(artifact, under)
                        else:
                            space.keep_artifact()
                            under.append(artifact.id)
        return release

    def _reusable(self, stages: Sequence[Stage]) -> tuple[int, list[str]]:
        """How many stages need no build, and those of them that are saved. Only the last is used, and so checked."""
        for number in reversed(range(len(stages))):
            if start := self._saved(stages[number]):
                earlier = (self.target.find_stage(stage.key) for stage in stages[:number])
                return number + 1, [*filter(None, earlier), start]
        return 0, []

    def _saved(self, stage: Stage) -> str | None:
        while not (self.fresh or stage.last) and (saved := self.target.find_stage(stage.key)):
            if not (damage := self.target.discard_if_damaged(saved)):
                return saved
            self.progress.warn(f"the stage {saved} is not as it was saved, so it has been removed: {damage}")
        return None

    def gather(self, stages: Sequence[Stage] | None) -> Files:
        """What those stages install; with None, the whole image."""
        plan = self.plan
        if stages is None:
            wanted = [payload for payload in plan.lock.payloads if payload.group != GUEST]
        else:
            wanted = [payload for stage in stages for payload in stage.payloads] + plan.lock.group(COLLECTIONS)
        warn_of_overwrites(plan, files := self.fetch(wanted), self.progress)
        return files

    def fetch(self, payloads: Sequence[Payload]) -> Files:
        options = {"name": self.plan.recipe.name, "target": self.plan.recipe.target}
        return fetch(self.target.project, self.plan.spec, payloads, self.progress, offline=self.offline, **options)

    def turn(self, stage: Stage, title: str) -> AbstractContextManager[None]:
        if stage.last:
            return nullcontext()
        lock = self.target.project.cache / "stages" / f"{stage.key}.lock"
        return file_lock(lock, lambda: self.progress.stage(f"{title}: waiting for another build of it"))


@contextmanager
def _assembling(cache: Path, plan: Plan, stages: Sequence[Stage], files: Files) -> Iterator[None]:
    """Links the stages' conda environments meanwhile. The stage that needs one waits for it, or meets its error."""
    pool = ThreadPoolExecutor(1)
    try:
        for stage in stages:
            for prefix, packages in stage.prefixes.items():
                pool.submit(assemble, cache, packages, files, prefix, plan.windows)
        yield
    finally:
        pool.shutdown(cancel_futures=True)
