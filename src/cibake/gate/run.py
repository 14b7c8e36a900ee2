"""Runs the suites in a process of their own, and collects what they found."""

import json
import logging
import os
import signal
import subprocess
import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from cibake.base import resources
from cibake.base.errors import ToolError
from cibake.base.files import require_space, temp_folder
from cibake.base.progress import SILENT, Advance, Progress
from cibake.gate.libraries import load_timeout
from cibake.host.tools import logged
from cibake.project import Project
from cibake.records.recipe import Recipe
from cibake.records.report import Inventory, Result
from cibake.rules.checks import NO_SPEC
from cibake.rules.waivers import today, waive
from cibake.transport.access import Access

_log = logging.getLogger(__name__)
# Each of these could change which tests run, or what an `assert` does.
_UNWANTED = ("PYTEST_", "PYTHONOPTIMIZE", "PYTHONWARNINGS", "PYTHONINSPECT")


@dataclass(frozen=True)
class Outcome:
    results: list[Result]
    complete: bool
    inventory: Inventory | None = None


def run_suites(project: Project, recipe: Recipe, access: Access, *, log: Path, progress: Progress = SILENT) -> Outcome:
    """Run cibake's suites and the project's own against a booted machine. pytest's output is added to `log`."""
    return boot_and_run(project, recipe, nullcontext(access), log=log, progress=progress)


def boot_and_run(
    project: Project, recipe: Recipe, machine: AbstractContextManager[Access], *, log: Path, progress: Progress = SILENT
) -> Outcome:
    """As `run_suites`, but pytest starts up while the machine does."""
    load_timeout()  # a wrong setting is bad input, not a failed image
    own = project.root / "verify"
    joins = recipe.target != NO_SPEC and own.is_dir() and own.resolve() != resources.SUITES.resolve()
    order = {
        "recipe": recipe.model_dump(mode="json"),
        "shipped": str(resources.SUITES),
        "own": str(own) if joins else None,
        "debug": _log.isEnabledFor(logging.DEBUG),
    }
    session = _start(project, log)
    assert session.stdin and session.stdout
    try:
        with machine as access:
            try:
                progress.stage("Run the suites")
                with suppress(BrokenPipeError):
                    session.stdin.write(json.dumps(order | {"access": access.model_dump(mode="json")}).encode() + b"\n")
                    session.stdin.flush()
                outcome = _follow(session.stdout, recipe, log, progress)
                if not outcome.complete or any(result.status == "failed" for result in outcome.results):
                    _require_space(project)
                return outcome
            except ToolError:
                _require_space(project)
                raise
            finally:
                _end(session)  # before the machine that it is connected to
    finally:
        if session.returncode is None:
            _end(session)


def _require_space(project: Project) -> None:
    """A full disk here is no fault of the image. The space comes back with the end of the machine, so look now."""
    try:
        require_space(project.home, project.cache, temp_folder())
    except OSError as error:
        problem = f"the image could not be checked: {error.strerror}"
        raise ToolError(problem, where=error.filename, fix="free some space, and verify again") from None


def _start(project: Project, log: Path) -> "subprocess.Popen[bytes]":
    env = {name: value for name, value in os.environ.items() if not name.startswith(_UNWANTED)}
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("ab") as stream:
        return subprocess.Popen(
            logged([sys.executable, "-B", "-P", "-m", "cibake.gate.session"]),
            cwd=project.root,
            env=env | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stream,
            start_new_session=True,
        )


def _follow(events: Iterable[bytes], recipe: Recipe, log: Path, progress: Progress) -> Outcome:
    results, inventory = [], None
    advance: Advance = int
    with ExitStack() as bar:
        for line in events:
            match json.loads(line):
                case {"collected": total, "shipped": shipped}:
                    bar.close()
                    advance = bar.enter_context(progress.bar("Checks" if shipped else "Your tests", total))
                case {"started": name}:
                    progress.status(name)
                case {"result": result}:
                    results.append(waive(Result.model_validate(result), recipe.spec.waivers, today()))
                    advance(1)
                case {"inventory": listed}:
                    inventory = Inventory.model_validate(listed)
                case {"debug": message}:
                    _log.debug(message)
                case {"lost": problem, "fix": fix}:
                    raise ToolError(problem, fix=fix)
                case {"complete": complete}:
                    return Outcome(results, complete, inventory)
    raise ToolError("pytest ended before the suites did", fix=f"read {log}")


def _end(session: "subprocess.Popen[bytes]") -> None:
    """End pytest, the connection and whatever a test started. They share a process group."""
    try:
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            _signal(session, gently=True)
            session.wait(5)
    finally:
        with suppress(ProcessLookupError):
            _signal(session, gently=False)
        for pipe in filter(None, (session.stdin, session.stdout)):
            with suppress(BrokenPipeError):
                pipe.close()
        session.wait()


def _signal(session: "subprocess.Popen[bytes]", *, gently: bool) -> None:
    if sys.platform == "win32":  # which has no process groups: the guest ends when its requests do
        session.kill()
    else:
        os.killpg(session.pid, signal.SIGTERM if gently else signal.SIGKILL)
