"""Builds an image that no catalog records, runs the job in it, and removes it."""

import io
import time
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import NoReturn

from cibake.base.errors import CibakeError
from cibake.base.progress import Advance, Progress
from cibake.bisect.model import Trial
from cibake.build.stages import plan_stages
from cibake.catalog.catalog import Catalog
from cibake.catalog.gc import as_items, carry_out
from cibake.gate.job import Streams, TimeLimitError, run_job
from cibake.plan.plan import Plan
from cibake.platforms.jobs import JobKind
from cibake.records.ledger import Artifact, Ledger, Release
from cibake.records.recipe import Recipe
from cibake.targets.base import Target
from cibake.targets.registry import open_collector
from cibake.targets.workspaces import open_workspace

_OUTPUT_KEPT = 8000  # bytes
_NO_IMAGE = "(a trial)"  # no image can have this name


@dataclass(frozen=True)
class Job:
    command: list[str]
    kind: JobKind
    workspace: Path | None
    repeat: int
    timeout: float | None


Enough = Callable[[Trial], bool]  # whether the runs so far decide it


class _Finished(Exception):
    """Leaves the build where it would record a release, so that its own clean-up removes the image."""

    def __init__(self, trial: Trial) -> None:
        self.trial = trial


class _WithinTrial(Progress):
    """A build's stages are a trial's details. Only the ends' warnings are about images that anyone will use."""

    def __init__(self, outer: Progress, *, warns: bool) -> None:
        self._outer, self._warns = outer, warns

    def stage(self, name: str) -> None:
        self._outer.status(name)

    def detail(self, text: str) -> None:
        self._outer.status(text)

    def warn(self, text: str) -> None:
        if self._warns:
            self._outer.warn(text)

    def bar(self, title: str, total: int | None, *, in_bytes: bool = False) -> AbstractContextManager[Advance]:
        return self._outer.bar(title, total, in_bytes=in_bytes)


@dataclass
class Bench:
    target: Target
    progress: Progress
    _stages: set[str] = field(default_factory=set)  # all that trials were built on
    _ends: set[str] = field(default_factory=set)  # those of GOOD and BAD, which most trials start from
    _latest: set[str] = field(default_factory=set)

    def try_recipe(self, recipe: Recipe, job: Job, blank: Trial, enough: Enough, *, is_end: bool) -> Trial:
        """Raises if the image cannot be built or started."""
        target, plan, progress = self.target, Plan(recipe), _WithinTrial(self.progress, warns=is_end)

        def run(artifact: Artifact, stages: list[str]) -> NoReturn:
            self._stages.update(stages)
            self._ends.update(stages if is_end else ())
            self._remove(self._latest.difference(self._ends, stages))  # each may take gigabytes
            self._latest = set(stages)
            raise _Finished(self.try_image(artifact, plan, job, blank, enough))

        log = build_log(target.project.root / blank.log)
        log.unlink(missing_ok=True)
        chain = target.chain()(target, lambda: open_workspace(target), plan, log, progress, False, False, False)
        try:
            chain.build(plan_stages(target, plan), run)
        except _Finished as finished:
            return finished.trial
        raise AssertionError("the build gave no image")

    def try_image(self, artifact: Artifact, plan: Plan, job: Job, trial: Trial, enough: Enough) -> Trial:
        """Each run has a fresh copy of the image and of the workspace."""
        project = self.target.project
        with (project.root / trial.log).open("w+b") as log:
            while len(trial.statuses) < job.repeat and not enough(trial):
                with self.target.boot(artifact, plan, _WithinTrial(self.progress, warns=False)) as access:
                    self.progress.status("running the job")
                    streams, first_byte, started = Streams(io.BytesIO(), log, log), log.tell(), time.monotonic()
                    status: int | None
                    try:
                        status = run_job(
                            *(access, job.kind, job.command, streams, self.progress),
                            workspace=job.workspace,
                            skipped=project.own_folders,
                            copy_back=False,
                            timeout=job.timeout,
                        )
                    except TimeLimitError:
                        status = None
                    seconds = round(max(trial.seconds, time.monotonic() - started), 1)
                update = {"statuses": [*trial.statuses, status], "seconds": seconds}
                if status != 0 and not trial.failures:
                    log.seek(max(first_byte, log.tell() - _OUTPUT_KEPT))
                    update["output"] = log.read().decode(errors="replace")
                trial = trial.model_copy(update=update)
        return trial

    def remove_stages(self) -> None:
        self._remove(self._stages)

    def _remove(self, stages: Collection[str]) -> None:
        """As gc would after removing a release that was built on them: those that another image needs stay."""
        if not stages:
            return
        try:
            names = self.target.storage().names()
            ledgers = {name: Catalog(self.target, name).ledger() for name in names} | {_NO_IMAGE: _ledger_with(stages)}
            unwanted = [ledgers[_NO_IMAGE].releases[0].artifact]
            leftovers = open_collector(self.target).survey(ledgers, unwanted, _NO_IMAGE).leftovers
            carry_out(as_items(leftovers))
        except (CibakeError, OSError) as error:
            self.progress.warn(f"the trials' stages are left for `cibake gc`: {error}")


def build_log(job_log: Path) -> Path:
    return job_log.with_stem(f"{job_log.stem}-build")


def _ledger_with(stages: Collection[str]) -> Ledger:
    artifact, now = Artifact(id="", fingerprint=""), datetime.now(UTC)
    release = Release(tag="", os="", arch="", built=now, artifact=artifact, recipe="", tools={}, stages=list(stages))
    return Ledger(releases=[release])
