"""Runs a command in a booted machine as an agent would start it, with live streams."""

import io
import json
import os
import select
import struct
import subprocess
import sys
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from cibake.base.errors import ToolError
from cibake.base.progress import Progress
from cibake.base.words import some
from cibake.guest.job import mirror
from cibake.guest.job.frames import CHUNK, EXIT, INPUT, OUTPUT, WINDOW, Frames
from cibake.guest.probes.job_start import Way
from cibake.guest.serve import GuestError
from cibake.host.tools import logged
from cibake.platforms.jobs import JobKind
from cibake.transport.access import Access, ImageConfig
from cibake.transport.skips import Listener

_POLL = 0.1  # seconds


class TimeLimitError(Exception):
    """The job was still running at its time limit."""


@dataclass(frozen=True)
class Streams:
    stdin: IO[bytes]
    stdout: IO[bytes]
    stderr: IO[bytes]
    terminal: bool = False  # they are this process's terminal, and the command gets one too


def way_of(kind: JobKind, image: ImageConfig | None) -> Way:
    own = image if kind.container else None
    return Way(
        user=own.user if own else None,
        owner=kind.owner,
        umask=kind.umask,
        workspace=kind.workspace,
        folders=kind.folders,
        files=kind.files,
        variables=({"HOME": own.home} if own and own.home else {}) | kind.variables,
        shell=[*(own.entrypoint if own and kind.entrypoint else []), *kind.shell],
        piped=kind.piped,
    )


def run_job(
    access: Access,
    kind: JobKind,
    command: list[str],
    streams: Streams,
    progress: Progress,
    *,
    workspace: Path | None = None,
    skipped: Collection[Path] = (),
    windows: bool = False,
    copy_back: bool = True,
    timeout: float | None = None,
) -> int:
    """Returns the command's exit status. `workspace`, less `skipped`, is copied in, and gets the job's changes.

    After `timeout` seconds it hangs up, and raises TimeLimitError.
    """
    copy_back = copy_back and bool(workspace)
    way, sent = way_of(kind, access.image), mirror.survey(workspace, skipped) if workspace else {}
    if streams.terminal:
        way["variables"]["TERM"] = os.environ.get("TERM", "xterm")
    order = {"way": way, "command": command, "terminal": streams.terminal, "returns_changes": copy_back}
    # Only root can give the agent's folders their owner. The command still runs as the image's user.
    argv = access.admin if kind.container and access.admin else access.argv
    with _connected(argv, access, order, progress, timeout) as frames:
        with suppress(BrokenPipeError):  # the guest's answer says why
            mirror.send_changes(frames, workspace or Path(), {}, sent)
        with _raw(streams.stdin) if streams.terminal else nullcontext(), _feeding(frames, streams):
            while (frame := frames.receive())[0] != EXIT:
                stream = streams.stdout if frame[0] == OUTPUT else streams.stderr
                stream.write(frame[1])
                stream.flush()
        if workspace and copy_back and (kept := mirror.receive_changes(frames, workspace, sent, keep_modes=windows)):
            progress.warn(
                f"the job's changes to {some(kept)} are not copied to {workspace}, which has changed there too"
            )
        return int(frame[1])


@contextmanager
def _connected(
    argv: list[str], access: Access, order: dict[str, object], progress: Progress, timeout: float | None
) -> Iterator[Frames]:
    pipe, env = subprocess.PIPE, access.env
    process = subprocess.Popen(logged(argv), env=env, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True)
    assert process.stdin and process.stdout and process.stderr
    listener = Listener(process.stderr, access.skips, process.kill)
    timer = threading.Timer(timeout or threading.TIMEOUT_MAX, process.kill)
    started = time.monotonic()
    try:
        timer.start()
        process.stdin.write(json.dumps({"converse": "job.relay", "args": order}).encode() + b"\n")
        yield Frames(process.stdout, process.stdin)
        _report_skips(listener, progress)
    except EOFError:
        if timeout and time.monotonic() - started >= timeout:
            raise TimeLimitError from None
        _report_skips(listener, progress)
        problem = "\n".join(["the connection to the guest ended", *listener.last_words()])
        raise ToolError(problem, fix="check that the machine has memory to spare, and run it again") from None
    except GuestError as error:
        fix = "check the free space, and that the job's user may read its workspace and write in its home"
        raise ToolError(f"the job could not be run to its end: {error}", fix=fix) from None
    finally:
        timer.cancel()
        process.kill()
        process.wait()
        process.stdout.close()
        with suppress(OSError):
            process.stdin.close()


def _report_skips(listener: Listener, progress: Progress) -> None:
    for reason, query in listener.take_skipped():
        if not query:
            raise ToolError(f"the job was stopped: {reason}", fix="try it on a machine, with `--target ami`") from None
        progress.warn(f"{reason}, so the job got no answer from it")


@contextmanager
def _feeding(frames: Frames, streams: Streams) -> Iterator[None]:
    """Polls, so that no input is taken from the caller once the command has ended."""
    ended = threading.Event()

    def feed() -> None:
        window, data = os.terminal_size((0, 0)), None
        with suppress(OSError, ValueError):
            while data != b"" and not ended.is_set():
                if streams.terminal and window != (window := os.get_terminal_size(streams.stdin.fileno())):
                    frames.send(WINDOW, struct.pack("4H", window.lines, window.columns, 0, 0))
                if (data := _read(streams.stdin)) is not None:
                    frames.send(INPUT, data)

    thread = threading.Thread(target=feed, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join(2 * _POLL)


def _read(stream: IO[bytes]) -> bytes | None:
    """None if there is nothing yet. An input that is closed, or cannot be read, is at its end."""
    with suppress(OSError, ValueError):
        try:
            descriptor = stream.fileno()
        except io.UnsupportedOperation:
            return stream.read(CHUNK)
        return os.read(descriptor, CHUNK) if select.select([descriptor], [], [], _POLL)[0] else None
    return b""


@contextmanager
def _raw(terminal: IO[bytes]) -> Iterator[None]:
    """Every key goes to the guest's terminal, Ctrl-C too."""
    assert sys.platform != "win32"
    import termios
    import tty

    before = termios.tcgetattr(terminal)
    tty.setraw(terminal.fileno(), termios.TCSANOW)
    try:
        yield
    finally:
        with suppress(termios.error):  # it has been closed
            termios.tcsetattr(terminal, termios.TCSADRAIN, before)
