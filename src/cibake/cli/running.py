"""`run` and `shell`."""

import sys
from collections.abc import Callable
from typing import Any

import click

from cibake import api
from cibake.cli.output import TerminalProgress, target_option
from cibake.cli.several import only_one
from cibake.platforms.jobs import JOBS

kind_option = click.option(
    "--as",
    "kind",
    metavar="KIND",
    help=f"Start it as an agent would: {', '.join(JOBS)}. The default is the spec's user.",
)
workspace_option = click.option(
    "--workspace", metavar="DIR", help="Work in a copy of this folder, and copy the job's changes back."
)


def _own_streams() -> dict[str, Any]:
    """Without those that are closed. The job's output follows the progress, and must not land in a group of it."""
    streams = {name: stream.buffer for name in ("stdin", "stdout", "stderr") if (stream := getattr(sys, name))}
    return streams | {"progress": TerminalProgress(groups=False)}


def _in_turn(ref: str, start: Callable[[str], int]) -> int:
    status = next(filter(None, [start(each) for each in api.names(ref)]), 0)
    return status % 256 or int(status != 0)  # Windows has 32 bits, and 256 must not read as success


@click.command("run")
@click.argument("ref")
@click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...")
@kind_option
@workspace_option
@target_option
def run_command(ref: str, command: tuple[str, ...], **options: Any) -> int:
    """Run a command in a fresh, disposable copy of a release, and exit with its status.

    REF is NAME (its newest build), NAME:TAG or NAME@CHANNEL. It need not be verified.
    The images of a matrix take turns, and the status is that of the first to fail.
    """
    return _in_turn(ref, lambda each: api.run(each, command, **options, **_own_streams()))


@click.command("shell")
@click.argument("ref")
@click.option("-c", "line", metavar="LINE", help="Have the shell run this line, and end.")
@kind_option
@workspace_option
@target_option
def shell_command(ref: str, line: str | None, **options: Any) -> int:
    """Open bash, or cmd, in a fresh, disposable copy of a release."""
    ref = only_one(ref) if line is None else ref
    return _in_turn(ref, lambda each: api.shell(each, line, **options, **_own_streams()))
