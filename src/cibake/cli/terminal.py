"""Standard error: lines of progress, with live bars under them on a terminal, and in collapsible groups in a pipeline.

There is one standard error, so its state is this module's. Any thread may call these functions.
"""

import os
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TextIO

import click

from cibake.base.progress import Advance
from cibake.base.words import defuse, so_far

if TYPE_CHECKING:
    from cibake.cli.bars import Bars

# The variable that a CI service sets to "true", and the lines that start and end a group in its log.
_GROUPS = {
    "GITHUB_ACTIONS": ("::group::{title}", "::endgroup::"),
    "GITLAB_CI": (
        "\x1b[0Ksection_start:{now}:{id}[collapsed=true]\r\x1b[0K{title}",
        "\x1b[0Ksection_end:{now}:{id}\r\x1b[0K",
    ),
}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
QUIET_SECONDS = 30.0  # without bars, work that lasts this long gets a line

_turn = threading.RLock()
_started = time.monotonic()
_groups_begun = 0
_in_group = False
_bars: "Bars | None" = None
_status = ""


def plain(text: str) -> str:
    """Whoever wrote it, it can neither move the cursor nor give a CI service a command."""
    return defuse(_CONTROL.sub(lambda found: ascii(found[0])[1:-1], click.unstyle(text).replace("\r\n", "\n")))


def _markers() -> tuple[str, str] | None:
    return next((lines for variable, lines in _GROUPS.items() if os.environ.get(variable) == "true"), None)


def is_interactive(stream: TextIO | None) -> bool:
    wanted = not (os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb" or _markers())
    return bool(wanted and stream and stream.isatty())


def styled(text: str, **style: Any) -> str:
    return click.style(plain(text), **style) if is_interactive(sys.stderr) else plain(text)


def _write(line: str) -> None:
    with _turn:
        if _bars:
            _bars.print(line)
        else:
            click.echo(line, err=True, color=True)  # `styled` has decided, and GitLab's markers must stay whole


def _timed(line: str) -> str:
    minutes, seconds = divmod(int(time.monotonic() - _started), 60)
    return f"{styled(f'[{minutes}:{seconds:02}]', dim=True)} {line}"


def _mark(marker: str, title: str = "") -> None:
    _write(marker.format(title=title, now=int(time.time()), id=f"cibake_{os.getpid()}_{_groups_begun}"))


def begin_group(title: str) -> None:
    """Outside a pipeline, just a heading."""
    global _groups_begun, _in_group
    with _turn:
        end_group()
        if markers := _markers():
            _groups_begun, _in_group = _groups_begun + 1, True
            _mark(markers[0], _timed(plain(" ".join(title.split()))))
        else:
            note(title, bold=True)


def end_group() -> None:
    """What follows stays in sight."""
    global _in_group
    with _turn:
        if _in_group and (markers := _markers()):
            _in_group = False
            _mark(markers[1])


def note(text: str, *, group: str | None = None, **style: Any) -> None:
    """A line of progress, led by the time elapsed. If its `group` was ended for a warning, it is begun again."""
    with _turn:
        if group and not _in_group and _markers():
            begin_group(group)
        _write(_timed(styled(text, **style) if style else plain(text)))


def tell(text: str, **style: Any) -> None:
    """A line that is outside any group."""
    with _turn:
        end_group()
        _write(styled(text, **style) if style else plain(text))


def _labelled(label: str, color: str, text: str) -> None:
    with _turn:
        end_group()
        _write(f"{styled(label, fg=color)} {plain(text)}")


def warning(text: str) -> None:
    _labelled("warning:", "yellow", text)


def error(text: object) -> None:
    _labelled("error:", "red", str(text))


def set_status(text: str) -> None:
    global _status
    with _turn:
        _status = plain(" ".join(text.split()))
        if _bars:
            _bars.set_status(_status)


@contextmanager
def live_bar(title: str, total: int | None, in_bytes: bool) -> Iterator[Advance]:
    """The screen is taken only while a bar is open, so nothing else has to know about it."""
    from cibake.cli.bars import Bars  # with it comes rich, which is slow to import

    global _bars
    with _turn:
        bars = _bars = _bars or Bars()
        task = bars.add(plain(title), total, in_bytes)
    try:
        yield lambda amount: bars.advance(task, amount)
    finally:
        with _turn:
            set_status("")
            _bars = bars if bars.count > 1 else None
            bars.remove(task)


@contextmanager
def counting_lines(title: str, total: int | None, in_bytes: bool) -> Iterator[Advance]:
    """In place of a bar. The lines show that the work goes on, or where it hangs."""
    done, ended = 0, threading.Event()

    def advance(amount: int) -> None:
        nonlocal done
        with _turn:
            done += amount

    def report() -> None:
        while not ended.wait(QUIET_SECONDS):
            with _turn:
                if not ended.is_set():
                    state = ", ".join(filter(None, [so_far(done, total, in_bytes), _status]))
                    note(f"  {title}: {state or 'still running'}")

    threading.Thread(target=report, daemon=True).start()
    try:
        yield advance
    finally:
        with _turn:
            ended.set()
            set_status("")
