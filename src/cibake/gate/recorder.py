"""Turns what pytest reports into results."""

from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any

import pytest

from cibake.base import resources
from cibake.gate.guest import Guest
from cibake.records.finding import Finding
from cibake.records.report import Inventory, Result, Status
from cibake.rules.checks import shipped_checks

FINDINGS = pytest.StashKey[list[Finding]]()
DETAIL = pytest.StashKey[str]()
SUBJECT = pytest.StashKey[str | None]()
INVENTORY = pytest.StashKey[Inventory]()
_REPORTS = pytest.StashKey[list[pytest.TestReport]]()


def shipped_name(item: pytest.Item) -> str | None:
    """`temp.use` for `test_use` in cibake's own test_temp.py, and None for a project's test."""
    name = f"{item.path.stem.removeprefix('test_')}.{item.name.partition('[')[0].removeprefix('test_')}"
    return name if item.path.parent == resources.SUITES and name in shipped_checks() else None


class Recorder:
    def __init__(self, guest: Guest, emit: Callable[..., None], *, shipped: bool) -> None:
        self._guest = guest
        self._emit = emit
        self._shipped = shipped
        self._waiting: set[pytest.Item] = set()
        self._started = False

    def finish(self, status: int, folder: Path) -> bool:
        """Whether every test that was found has a result."""
        if not self._started or status == pytest.ExitCode.INTERNAL_ERROR:
            problem = f"pytest could not run the tests in {folder}"
            finding = Finding(problem=problem, fix="fix its conftest.py; the log has pytest's own words")
            self._record(Result(suite="conftest.py", check="verify/conftest.py", status="failed", findings=[finding]))
        ended = (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.NO_TESTS_COLLECTED)
        found_tests = status != pytest.ExitCode.NO_TESTS_COLLECTED or not self._shipped
        return status in ended and found_tests and not self._waiting

    def pytest_sessionstart(self) -> None:
        self._started = True

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        suite, check = report.nodeid, f"verify/{report.nodeid}"
        if report.failed:
            said = _said(report)
            finding = Finding(problem=f"{check} cannot be imported", details=[("says", said)], fix="fix that file")
            self._record(Result(suite=suite, check=check, status="failed", findings=[finding]))
        elif report.skipped:
            self._record(Result(suite=suite, check=check, status="not run", detail=_reason(report)))

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        # A project's conftest.py may drop tests later. The run is then not complete.
        if not shipped_name(item):
            self._waiting.add(item)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._waiting.update(session.items)
        self._emit(collected=len(session.items), shipped=self._shipped)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, Any]:
        name, subject = shipped_name(item), item.stash.get(SUBJECT, None)
        self._emit(started=f"{name}: {subject}" if name and subject else name or item.nodeid)
        outcome = yield
        if self._guest.lost:
            # Even a test that caught the error, or expected a command to fail, has no result.
            pytest.exit(self._guest.lost.problem)
        if inventory := item.stash.get(INVENTORY, None):
            self._emit(inventory=inventory.model_dump(mode="json"))
        if reports := item.stash.get(_REPORTS, None):
            self._waiting.discard(item)
            self._record(_result(item, reports))
        return outcome

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        item.stash.setdefault(_REPORTS, []).append(report)
        return report

    def _record(self, result: Result) -> None:
        self._emit(result=result.model_dump(mode="json"))


def _result(item: pytest.Item, reports: list[pytest.TestReport]) -> Result:
    findings, detail = list(item.stash.get(FINDINGS, [])), item.stash.get(DETAIL, "")
    bare, _, parameters = item.nodeid.partition("[")
    shipped = shipped_name(item)
    check = shipped or f"verify/{bare}"
    errors = any(finding.severity == "error" for finding in findings)
    failed = next((report for report in reports if report.failed), None)
    skipped = next((report for report in reports if report.skipped), None)
    status: Status = "failed" if failed or errors else "not run" if skipped else "passed"
    if failed and not errors:
        findings.append(_failure(item, failed, shipped))
    if skipped and status == "not run":
        detail = _reason(skipped)
    return Result(
        suite=shipped.partition(".")[0] if shipped else bare.partition("::")[0],
        check=check,
        subject=item.stash.get(SUBJECT, parameters.removesuffix("]") or None),
        status=status,
        detail="" if status == "failed" else detail,
        findings=findings,
        seconds=round(sum(report.duration for report in reports), 3),
    )


def _failure(item: pytest.Item, report: pytest.TestReport, shipped: str | None) -> Finding:
    said = _said(report)
    if shipped:
        fix = "fix any other failure first; if this one stays, report it to cibake with the log"
        return Finding(problem=f"{shipped} could not be carried out", details=[("says", said)], fix=fix)
    first, _, rest = said.partition("\n")
    place = f"verify/{item.nodeid.partition('::')[0]}:{(item.location[1] or 0) + 1}"
    return Finding(
        problem=f"{item.name} failed: {first}",
        details=[("test", place), *([("says", rest)] if rest else [])],
        fix="change the spec so that the image meets this test, or correct the test",
    )


def _said(report: pytest.TestReport | pytest.CollectReport) -> str:
    """The lines of a traceback that pytest marks as the error, or else its end."""
    lines = report.longreprtext.splitlines()
    marked = [line[4:400] for line in lines if line.startswith("E   ")]
    if len(marked) > 20:
        marked = [*marked[:12], "...", *marked[-7:]]
    return "\n".join(marked or lines[-8:])


def _reason(report: pytest.TestReport | pytest.CollectReport) -> str:
    if isinstance(report.longrepr, tuple):
        return report.longrepr[2].removeprefix("Skipped: ")
    return f"expected to fail: {getattr(report, 'wasxfail', '')}".removesuffix(": ")
