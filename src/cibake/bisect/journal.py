"""The trials so far, kept so that the same command goes on after an interruption."""

from contextlib import suppress
from pathlib import Path

from cibake.base.errors import InputError
from cibake.base.files import write_atomically
from cibake.base.model import Stored, digest
from cibake.base.progress import Progress
from cibake.base.words import count
from cibake.bisect.model import Trial
from cibake.bisect.trials import Job
from cibake.guest.job import mirror
from cibake.project import Project
from cibake.records.recipe import Recipe


class _Saved(Stored):
    workspace: str  # a digest of its listing
    trials: list[Trial] = []


class Journal:
    def __init__(
        self, project: Project, ends: tuple[Recipe, Recipe], job: Job, progress: Progress, fresh: bool
    ) -> None:
        recipes = [end.model_dump(mode="json") for end in ends]
        key = digest([recipes, job.command, job.kind.title, str(job.workspace), job.repeat, job.timeout])
        self._project, self._stem = project, f"bisect-{ends[0].target}-{key[:12]}"
        self._path = project.log_path(self._stem).with_suffix(".json")
        self._saved = _Saved(workspace=_listing_digest(project, job.workspace))
        if self._path.exists() and not fresh:
            with suppress(InputError):  # a damaged one costs only its trials
                saved = _Saved.parse(self._path.read_bytes(), where="", fix="")
                if saved.workspace == self._saved.workspace:
                    self._saved = saved
                    progress.stage(f"Resume after {count(len(saved.trials), 'trial')}; --fresh starts again")
                else:
                    progress.warn("the workspace has changed since this bisection was interrupted, so it starts again")

    @property
    def trials(self) -> list[Trial]:
        return self._saved.trials

    def find(self, changes: frozenset[str]) -> Trial | None:
        return next((trial for trial in self.trials if changes == set(trial.changes)), None)

    def blank(self, changes: frozenset[str]) -> Trial:
        log = self._project.log_path(f"{self._stem}-{len(self.trials) + 1}")
        return Trial(changes=sorted(changes), log=self._project.shown(log))

    def add(self, trial: Trial) -> None:
        self._saved = self._saved.model_copy(update={"trials": [*self.trials, trial]})
        write_atomically(self._path, self._saved.stored())

    def close(self) -> None:
        """Once there is an answer, the same command asks again."""
        self._path.unlink(missing_ok=True)


def _listing_digest(project: Project, workspace: Path | None) -> str:
    """Without what changes by itself: git's files, and a log that this command's output goes to."""
    if workspace is None:
        return ""
    listing = mirror.survey(workspace, [*project.own_folders, workspace / ".git"])
    return digest({name: entry for name, entry in listing.items() if not name.endswith(".log")})
