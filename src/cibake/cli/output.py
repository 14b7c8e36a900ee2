"""What every command shares: `--json`, progress on stderr, and the result on stdout."""

import json
import logging
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from cibake.base.errors import CibakeError
from cibake.base.progress import Advance, Progress
from cibake.base.words import redact
from cibake.cli import terminal

if TYPE_CHECKING:
    from cibake.catalog.describe import ReleaseInfo

_log = logging.getLogger(__name__)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document on stdout.")
target_option = click.option(
    "--target", metavar="TARGET", help="container, wine, vm or ami. The default suits the spec."
)


class TerminalProgress(Progress):
    """On stderr. Without `groups`, a pipeline's log hides nothing, as when a job's own output follows."""

    def __init__(self, *, groups: bool = True) -> None:
        self._groups = groups
        self._group: str | None = None

    def stage(self, name: str) -> None:
        super().stage(name)
        if self._groups:
            self._group = redact(name)
            terminal.begin_group(self._group)
        else:
            terminal.note(redact(name), bold=True)

    def detail(self, text: str) -> None:
        super().detail(text)
        terminal.note(f"  {redact(text)}", group=self._group)

    def warn(self, text: str) -> None:
        super().warn(text)
        terminal.warning(redact(text))

    def status(self, text: str) -> None:
        _log.debug("Begin %s", text)
        terminal.set_status(redact(text))

    def bar(self, title: str, total: int | None, *, in_bytes: bool = False) -> AbstractContextManager[Advance]:
        show = terminal.live_bar if terminal.is_interactive(sys.stderr) else terminal.counting_lines
        return show(title, total, in_bytes)


class Result(NamedTuple):
    """What a command has to say of one image."""

    document: Any
    text: str
    code: int = 0


def emit(as_json: bool, document: Any, text: str) -> None:
    """Print a command's result, for a program or for a person."""
    if as_json:
        emit_json(json.dumps(document, indent=2))
    else:
        terminal.end_group()
        click.echo(text if terminal.is_interactive(sys.stdout) else terminal.plain(text))


def emit_json(text: str) -> None:
    terminal.end_group()
    click.echo(text.replace("##[", r"##\u005b"))  # still the same JSON, but a GitHub runner finds no command in it


def error_document(error: CibakeError) -> dict[str, Any]:
    builder = {"builder": error.builder._asdict()} if error.builder else {}
    return {"error": {"problem": error.problem, "where": error.where, "fix": error.fix, **builder}}


def table(rows: Sequence[Sequence[str]]) -> str:
    """Indented lines with their columns aligned."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def describe_release(release: "ReleaseInfo") -> Result:
    rows = {
        "target": release.target + (" (a rehearsal)" if release.rehearsal else ""),
        "os": f"{release.os}, {release.arch}",
        "artifact": release.artifact,
        "copies": ", ".join(f"{place} {copy}" for place, copy in release.copies.items()),
        "built": f"{release.built:%Y-%m-%d %H:%M} UTC",
        "status": release.status,
        "channels": ", ".join(release.channels),
        "tools": ", ".join(f"{name} {version}" for name, version in release.tools.items()),
        "left out": ", ".join(release.left_out),
        "log": release.log,
        "report": release.report,
    }
    text = table([(label, value) for label, value in rows.items() if value])
    return Result(release.model_dump(mode="json"), f"{release.name}:{release.tag}\n{text}")
