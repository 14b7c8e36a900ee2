"""A comparison for the terminal, and in Markdown for a pull request."""

from collections.abc import Sequence
from typing import get_args

from cibake.base.words import as_inline_text, count, printable
from cibake.diff.model import Change, Diff, Risk, Suspects

_LONGEST_VALUE = 200
_LONGEST_IN_LINE = 70
_MOST_NOTES = 8
_MOST_REASONS = 4
_MOST_SUSPECTS = 8
_MARKDOWN_ROOM = 55_000  # GitHub takes 65,536 characters in a pull request's description
_TABLE_HEAD = ["| | Where | Before | After | Why it matters |", "|---|---|---|---|---|"]


def _cut(text: str) -> str:
    return printable(text if len(text) <= _LONGEST_VALUE else text[:_LONGEST_VALUE] + "...")


def _title(change: Change) -> str:
    return change.name if change.kind in ("package", "system") else f"{change.kind} {change.name}"


def _place(change: Change) -> str:
    return "; ".join(filter(None, [change.group, ", ".join(change.targets)]))


def _why(change: Change) -> list[str]:
    reasons = change.reasons[:_MOST_REASONS]
    if more := len(change.reasons) - len(reasons):
        reasons.append(f"and {more} more")
    if change.pulled_in_by:
        reasons.append("pulled in by " + " -> ".join(map(str, change.pulled_in_by)))
    return reasons


def change_lines(change: Change, *relevance: str) -> list[str]:
    sign = "+" if change.old is None else "-" if change.new is None else "~"
    sides = {label: _cut(value) for label, value in (("was", change.old), ("now", change.new)) if value is not None}
    values, below = " -> ".join(sides.values()), []
    if len(values) > _LONGEST_IN_LINE:
        values, below = "", [f"{label} {value}" for label, value in sides.items()]
    head = f"  {sign} {_title(change)} {values}".rstrip() + (f"  ({_place(change)})" if _place(change) else "")
    return [printable(line) for line in (head, *(f"      {reason}" for reason in (*relevance, *_why(change), *below)))]


def _by_risk(diff: Diff) -> dict[str, list[Change]]:
    found = {risk: [change for change in diff.changes if change.risk == risk] for risk in get_args(Risk)}
    return {risk: changes for risk, changes in found.items() if changes}


def _summary(diff: Diff) -> str:
    tally = ", ".join(f"{len(changes)} {risk} risk" for risk, changes in _by_risk(diff).items())
    return f"{count(len(diff.changes), 'change')}: {tally}" if tally else "No changes"


def as_text(diff: Diff) -> str:
    blocks = [[printable(f"{diff.old} -> {diff.new}")]]
    for risk, changes in _by_risk(diff).items():
        blocks.append([f"{risk.capitalize()} risk", *(line for change in changes for line in change_lines(change))])
    blocks += [list(map(printable, diff.notes)), [_summary(diff)]]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _escaped(text: str) -> str:
    return as_inline_text(printable(text))


def _row(change: Change, *relevance: str) -> str:
    before = "*new*" if change.old is None else _escaped(_cut(change.old))
    after = "*gone*" if change.new is None else _escaped(_cut(change.new))
    why = "<br>".join(_escaped(reason[: 3 * _LONGEST_VALUE]) for reason in (*relevance, *_why(change)))
    return f"| {' | '.join([_escaped(_title(change)), _escaped(_place(change)), before, after, why])} |"


def _table(rows: Sequence[str], room: int) -> list[str]:
    shown = []
    for row in rows:
        room -= len(row) + 1
        if room < 0:
            break
        shown.append(row)
    more = len(rows) - len(shown)
    return [*_TABLE_HEAD, *shown, *(["", f"And {more:,} more, which `cibake diff` lists."] if more else [])]


def as_markdown(diff: Diff) -> str:
    lines = [f"## {_escaped(diff.old)} \N{RIGHTWARDS ARROW} {_escaped(diff.new)}", "", f"{_summary(diff)}."]
    for note in diff.notes[:_MOST_NOTES]:
        lines += ["", f"> {_escaped(_cut(note))}"]
    sections = _by_risk(diff)
    for risk, changes in sections.items():
        table = _table(list(map(_row, changes)), _MARKDOWN_ROOM - len("\n".join(lines)))
        if risk == "low" and len(sections) > 1:
            lines += ["", f"<details><summary>Low risk ({len(changes)})</summary>", "", *table, "", "</details>"]
        else:
            lines += ["", f"### {risk.capitalize()} risk", "", *table]
    return "\n".join(lines)


def _heading(suspects: Suspects) -> str:
    since = f"{suspects.since} ({suspects.channel or 'the last release that passed'})"
    if not suspects.changes:
        return f"No package or setting has changed since {since}. Look at the machine, and at the project's own files."
    return f"Changed since {since}, the likeliest cause first:"


def _rest(suspects: Suspects) -> str:
    more = len(suspects.changes) - _MOST_SUSPECTS
    return f"And {more:,} more" if more > 0 else "In full"


def suspects_text(suspects: Suspects) -> str:
    lines = [_heading(suspects)]
    for suspect in suspects.changes[:_MOST_SUSPECTS]:
        lines += change_lines(suspect.change, *filter(None, [suspect.bearing]))
    return "\n".join([*lines, f"{_rest(suspects)}: {suspects.command}"] if suspects.changes else lines)


def suspects_markdown(suspects: Suspects) -> str:
    rows = [_row(suspect.change, *filter(None, [suspect.bearing])) for suspect in suspects.changes[:_MOST_SUSPECTS]]
    table = ["", *_TABLE_HEAD, *rows, "", f"{_rest(suspects)}: `{suspects.command}`"] if rows else []
    return "\n".join([_escaped(_heading(suspects)), *table])
