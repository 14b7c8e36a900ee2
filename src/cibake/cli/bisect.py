"""`cibake bisect`"""

from typing import Any

import click

from cibake import api
from cibake.bisect.render import as_text
from cibake.cli.output import TerminalProgress, emit, json_option, target_option
from cibake.cli.running import kind_option
from cibake.cli.scratch import scratch_folder
from cibake.cli.several import only_one


@click.command("bisect")
@click.argument("good")
@click.argument("bad")
@click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...")
@click.option("--workspace", metavar="DIR", help="Start each run in a copy of this folder. Nothing is copied back.")
@kind_option
@click.option("--repeat", metavar="N", type=int, default=1, help="Run a flaky job up to N times in each trial.")
@click.option(
    "--timeout",
    metavar="SECONDS",
    type=float,
    help="Count a longer run as failed. The default is ten times its time on GOOD, and a minute.",
)
@click.option("--image", metavar="NAME", help="The spec to build two locks with, or to put two exports into.")
@click.option("--fresh", is_flag=True, help="Start again, rather than resume an interrupted search.")
@target_option
@json_option
@scratch_folder()
def bisect_command(good: str, bad: str, command: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Find the change from GOOD to BAD that makes COMMAND fail, and the pin that undoes it.

    Each is a release (NAME, NAME:TAG or NAME@CHANNEL), a lock file, or a conda environment's export.
    After an interruption, the same command resumes. No release is recorded.
    """
    found = api.bisect(only_one(good), only_one(bad), command, **options, progress=TerminalProgress())
    emit(as_json, found.model_dump(mode="json"), as_text(found))
