"""Runs a command, or a shell, in a fresh copy of a release."""

import io
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO

from cibake.base.claims import holding_claims
from cibake.base.errors import InputError, RefusedError
from cibake.base.progress import SILENT, Progress
from cibake.gate.job import Streams, run_job
from cibake.plan.plan import Plan
from cibake.platforms.jobs import JOBS, JobKind
from cibake.project import Project
from cibake.records.recipe import Recipe
from cibake.targets.registry import find_release

_BASH_OR_SH = ["sh", "-c", 'command -v bash >/dev/null && exec bash "$@"; exec sh "$@"', "sh"]


def run(
    ref: str,
    command: Sequence[str],
    *,
    kind: str | None = None,
    workspace: str | os.PathLike[str] | None = None,
    stdin: IO[bytes] | None = None,
    stdout: IO[bytes] | None = None,
    stderr: IO[bytes] | None = None,
    target: str | None = None,
    project: Project | None = None,
    progress: Progress = SILENT,
) -> int:
    """Run a program and its arguments in a fresh, disposable copy of a release, and return its exit status.

    `kind` is a value of a spec's `jobs`; with none, the command runs as the spec's user. The job works in a copy of
    `workspace`, and its changes are copied back. The streams are binary. By default the command gets no input, and
    its output is dropped.
    """
    check_command(command)
    streams = _streams(stdin, stdout, stderr)
    return _start(ref, lambda plan: (list(command), streams), kind, workspace, target, project, progress)


def shell(
    ref: str,
    line: str | None = None,
    *,
    kind: str | None = None,
    workspace: str | os.PathLike[str] | None = None,
    stdin: IO[bytes] | None = None,
    stdout: IO[bytes] | None = None,
    stderr: IO[bytes] | None = None,
    target: str | None = None,
    project: Project | None = None,
    progress: Progress = SILENT,
) -> int:
    """As `run`, for bash or cmd. With a `line`, the shell runs that and ends."""

    def choose(plan: Plan) -> tuple[list[str], Streams]:
        program, option = (["cmd.exe", "/d"], "/c") if plan.windows else (_BASH_OR_SH, "-c")
        streams = _streams(stdin, stdout, stderr)
        terminal = line is None and not plan.windows and streams.stdin.isatty() and streams.stdout.isatty()
        return [*program, *([] if line is None else [option, line])], replace(streams, terminal=terminal)

    return _start(ref, choose, kind, workspace, target, project, progress)


def check_command(command: Sequence[str]) -> None:
    if isinstance(command, str) or not command or not command[0]:
        raise InputError(
            "there is no command to run", fix="give a program and its arguments, each as a word of its own"
        )


def check_job(kind: str | None, workspace: str | os.PathLike[str] | None) -> JobKind:
    if kind is not None and kind not in JOBS:
        raise InputError(f"there is no kind of job '{kind}'", fix=f"choose from: {', '.join(JOBS)}")
    if workspace is not None and not os.path.isdir(workspace):
        raise InputError(f"the workspace '{workspace}' is not a folder", fix="name a folder that exists")
    return JOBS[kind] if kind else JobKind()


def check_suits(way: JobKind, ref: str, target: str) -> None:
    if not way.suits(target):
        problem = f"{way.title} needs a container image, and {ref} is built for {target}"
        others = ", ".join(name for name, other in JOBS.items() if other.suits(target))
        raise InputError(problem, fix=f"use --as {others}, or a Linux image with --target container")


def _streams(*given: IO[bytes] | None) -> Streams:
    stdin, stdout, stderr = (stream or io.BytesIO() for stream in given)
    return Streams(stdin, stdout, stderr)


@holding_claims()
def _start(
    ref: str,
    choose: Callable[[Plan], tuple[list[str], Streams]],
    kind: str | None,
    workspace: str | os.PathLike[str] | None,
    target: str | None,
    project: Project | None,
    progress: Progress,
) -> int:
    project = project or Project.open()
    way = check_job(kind, workspace)
    catalog, release = find_release(project, ref, target)
    ref = f"{catalog.name}:{release.tag}"
    check_suits(way, ref, catalog.target.name)
    if not catalog.target.exists(release.artifact):
        problem = f"cannot run {ref}: {release.artifact.id} no longer exists"
        raise RefusedError(problem, fix=f"build it again: cibake image {catalog.name}")
    plan = Plan(catalog.get(Recipe, release.recipe))
    command, streams = choose(plan)
    progress.stage(f"Boot a fresh copy of {ref}")
    with catalog.target.boot(release.artifact, plan, progress) as access:
        folder = None if workspace is None else Path(workspace).resolve()
        return run_job(
            access, way, command, streams, progress, workspace=folder, skipped=project.own_folders, windows=plan.windows
        )
