"""Findings as GitHub Actions' workflow commands."""

from collections.abc import Callable

from cibake.base.words import defuse as defuse
from cibake.base.words import printable, some
from cibake.records.finding import Finding
from cibake.reports.outcome import Outcome, described, groups_of
from cibake.reports.text import explanation

Locate = Callable[[Finding], str | None]  # to the spec's `FILE:LINE`

_COMMANDS = {"failed": "error", "waived": "notice", "warning": "warning"}
_MOST = 10  # of each kind; GitHub shows no more for one step
_LONGEST = 4000


def render(outcome: Outcome, locate: Locate) -> list[str]:
    lines: dict[str, list[str]] = {command: [] for command in _COMMANDS.values()}
    for group in groups_of(outcome):
        command, finding = _COMMANDS[group.level], described(group)
        title = f"{outcome.title}: {some(group.titles, 3)}"
        if len(lines[command]) < _MOST:
            lines[command].append(_command(command, title, locate(finding), [finding.problem, *explanation(finding)]))
    lines["notice"][:0] = [_command("notice", outcome.title, None, [note]) for note in outcome.notes]
    if outcome.other_objections:
        lines["error"].append(_command("error", f"{outcome.title}: cannot be promoted", None, outcome.other_objections))
    return [line for kind in lines.values() for line in kind]


def _command(command: str, title: str, where: str | None, message: list[str]) -> str:
    properties = {"title": title}
    if where:
        properties["file"], _, properties["line"] = where.rpartition(":")
    given = ",".join(f"{key}={_escape(printable(value), '%:,')}" for key, value in properties.items())
    text = "\n".join(map(printable, message))[:_LONGEST]
    return f"::{command} {given}::{_escape(text, '%')}"


def _escape(text: str, special: str) -> str:
    return "".join(f"%{ord(char):02X}" if char in f"{special}\n" else char for char in defuse(text))
