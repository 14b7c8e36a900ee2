"""A bisection's result, for the terminal."""

from itertools import groupby

from cibake.base.words import count, printable, some
from cibake.bisect.model import Bisection, Culprit, Trial
from cibake.diff.render import change_lines

_LINES_SHOWN = 6
_LONGEST_LINE = 200


def outcome(trial: Trial) -> str:
    if trial.error:
        return f"it cannot be built: {printable(trial.error.splitlines()[0])}"
    status = next((status for status in trial.statuses if status != 0), 0)
    how = "passes" if status == 0 else "hangs" if status is None else f"exits with {status}"
    runs = f" in {trial.failures or len(trial.statuses)} of {len(trial.statuses)} runs" if trial.statuses[1:] else ""
    return f"the job {how}{runs}" + (f", and is stopped after {trial.seconds:.0f} s" if status is None else "")


def last_lines(trial: Trial) -> list[str]:
    lines = [line.rstrip().expandtabs() for line in trial.output.splitlines() if line.strip()]
    return [f"| {printable(line[:_LONGEST_LINE])}" for line in lines[-_LINES_SHOWN:]]


def _cause(culprits: list[Culprit], first: bool) -> list[str]:
    apart = [culprit for culprit in culprits if not culprit.tied_to]
    also = "" if first else "also "
    lines = [
        f"These changes {also}break the job, but only together:" if apart[1:] else f"This change {also}breaks the job:"
    ]
    for culprit in apart:
        lines += change_lines(culprit)
        if tied := [other.name for other in culprits if other.tied_to == culprit.name]:
            lines.append(printable(f"      or it is {some(tied, 8)}, which it cannot be tried apart from"))
    return lines


def as_text(found: Bisection) -> str:
    tally = f"{count(found.changes, 'change')}, {count(found.trials, 'trial')}"
    blocks = [[printable(f"{found.good} -> {found.bad}: {tally}")]]
    for number, culprits in groupby(found.culprits, key=lambda culprit: culprit.cause):
        blocks.append(_cause(list(culprits), first=number == 1))
        if number == 1:
            heading = f"In that trial {outcome(found.failure)} ({found.failure.log})"
            blocks.append([printable(heading), *(f"  {line}" for line in last_lines(found.failure))])
    blocks.append(list(map(printable, found.notes)))
    rest = found.changes - len(found.held_back)
    if rest and found.confirmed:
        blocks.append([f"With the other {count(rest, 'change')}, the job passes."])
    elif rest:
        blocks.append([f"No trial had just the other {count(rest, 'change')}, so run the job after relocking."])
    blocks.append(list(map(printable, found.advice)))
    if found.pin:
        blocks += [
            ["Merge this into the spec, replacing any entry of the same name, and run `cibake lock`:"],
            [found.pin.rstrip()],
        ]
    return "\n\n".join("\n".join(block) for block in blocks if block)
