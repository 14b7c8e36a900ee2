"""Finds the change that breaks a job."""

import os
from collections.abc import Sequence
from pathlib import Path

from cibake.api.building import check_own_files
from cibake.api.running import check_command, check_job, check_suits
from cibake.base.claims import holding_claims
from cibake.base.errors import InputError
from cibake.base.files import require_temp_space
from cibake.base.progress import SILENT, Progress
from cibake.bisect.ends import read_ends
from cibake.bisect.model import Bisection
from cibake.bisect.session import Session
from cibake.bisect.trials import Job
from cibake.plan.plan import Plan
from cibake.project import Project

_LONGEST = 30 * 86400  # seconds


def bisect(
    good: str | os.PathLike[str],
    bad: str | os.PathLike[str],
    command: Sequence[str],
    *,
    kind: str | None = None,
    workspace: str | os.PathLike[str] | None = None,
    repeat: int = 1,
    timeout: float | None = None,
    image: str | None = None,
    fresh: bool = False,
    target: str | None = None,
    project: Project | None = None,
    progress: Progress = SILENT,
) -> Bisection:
    """Find the changes from `good` to `bad` that make a command fail, and the pin that undoes them.

    Each end is a release, a lock file or a conda environment's export, and `image` names the spec for the last two.
    `kind` and `workspace` are as for `run`, but nothing is copied back. A trial runs the command up to `repeat` times,
    for at most `timeout` seconds each. The same call goes on after an interruption, unless it is `fresh`.
    It raises RefusedError unless the command passes on `good` and fails on `bad`.
    """
    check_command(command)
    way = check_job(kind, workspace)
    if repeat < 1:
        raise InputError(f"a trial cannot run the job {repeat} times", fix="give --repeat 1 or more")
    if timeout is not None and not 0 < timeout <= _LONGEST:
        raise InputError(
            f"{timeout:g} seconds cannot be the job's time limit", fix=f"give more than 0, up to {_LONGEST}"
        )
    project = project or Project.open()
    require_temp_space()
    with holding_claims():
        ends = read_ends(project, os.fspath(good), os.fspath(bad), target, image, progress)
        check_suits(way, ends.labels[0], ends.target.name)
        for recipe in ends.recipes:
            check_own_files(project, recipe.spec)
            ends.target.check(plan := Plan(recipe))
            ends.target.check_account(plan, progress, verifying=True)
        job = Job(list(command), way, None if workspace is None else Path(workspace).resolve(), repeat, timeout)
        return Session(ends, job, progress, fresh=fresh).run()
