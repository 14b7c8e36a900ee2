"""The process that runs the suites. It reads its order on standard input, and writes events as lines of JSON."""

import gc
import json
import logging
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import pytest

from cibake.base.errors import ToolError
from cibake.base.files import sha256_of
from cibake.base.resources import table_beside
from cibake.gate.fixtures import Fixtures
from cibake.gate.guest import Guest
from cibake.gate.recorder import Recorder
from cibake.plan.plan import Plan
from cibake.records.recipe import Recipe
from cibake.transport.access import Access


class _Forwarder(logging.Handler):
    def __init__(self, send: Callable[..., None]) -> None:
        super().__init__()
        self._send = send

    def emit(self, record: logging.LogRecord) -> None:
        self._send(debug=record.getMessage())


def main() -> None:
    # The streams are moved aside, so that nothing that a test prints can pass for an event.
    parent, events = os.dup(0), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    gc.freeze()  # or each of pytest's searches for garbage would go through all that was imported
    with open(parent, "rb", closefd=False) as stream:
        line = stream.readline()
    if not line:  # cibake was killed while the machine was starting
        return
    order = json.loads(line)
    if sys.platform != "win32":
        threading.Thread(target=_end_with, args=[parent], daemon=True).start()
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    def emit(**event: Any) -> None:
        events.write(json.dumps(event) + "\n")
        events.flush()

    if order["debug"]:
        logging.getLogger("cibake").setLevel(logging.DEBUG)
        logging.getLogger("cibake").addHandler(_Forwarder(emit))
    plan = Plan(Recipe.model_validate(order["recipe"]))
    try:
        with Guest(Access.model_validate(order["access"])) as guest:
            # A pytest session each, so that the hooks of a project's conftest.py never reach cibake's own checks.
            shipped = Path(order["shipped"])
            # They report findings, so rewriting their asserts on each run would buy nothing.
            complete = _run(shipped, ["--assert=plain"], Fixtures(plan, guest), Recorder(guest, emit, shipped=True))
            if order["own"] and complete:
                own = Path(order["own"])
                recorder = Recorder(guest, emit, shipped=False)
                ignored = [f"--ignore={path}" for path in _copies(own, shipped)]
                complete = _run(own, ignored, Fixtures(plan, guest), recorder)
            if guest.lost:
                raise guest.lost
    except ToolError as error:
        emit(lost=error.problem, fix=error.fix)
    else:
        # cibake answers this event with SIGTERM, which would interrupt exit handlers such as coverage.py's.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        emit(complete=complete)


def _copies(own: Path, shipped: Path) -> list[Path]:
    """A project that began as a clone of cibake holds the suites that have just run, or an earlier release's."""
    ours = set(map(sha256_of, shipped.glob("test_*.py"))).union(
        *table_beside(__file__, "released_suites.toml").values()
    )
    return [path for path in own.glob("test_*.py") if path.is_file() and sha256_of(path) in ours]


def _run(folder: Path, options: list[str], fixtures: Fixtures, recorder: Recorder) -> bool:
    sys.path.append(str(folder))  # for the helper modules beside a project's tests
    arguments = [
        *(str(folder), "-c", os.devnull, f"--rootdir={folder}", f"--confcutdir={folder}"),
        *("-p", "no:cacheprovider", "--import-mode=importlib", "--continue-on-collection-errors"),
        *("-v", "--tb=short", "--color=no"),
        *options,
    ]
    status = pytest.main(arguments, plugins=[fixtures, recorder])
    sys.stdout.flush()
    # Or pytest would take cibake's test_smoke.py for a project's file of that name.
    for name, module in list(sys.modules.items()):
        if Path(vars(module).get("__file__") or "").parent == folder:
            del sys.modules[name]
    return recorder.finish(status, folder)


def _end_with(parent: int) -> None:
    """Leave nothing running even if cibake itself is killed, which closes this pipe."""
    os.read(parent, 1)
    os.killpg(0, signal.SIGTERM)
    threading.Event().wait(5)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        main()
