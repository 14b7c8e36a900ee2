"""The `cibake` command: finds the subcommand, and turns errors and signals into exit codes."""

import gc
import io
import os
import signal
import sys
from contextlib import suppress
from itertools import takewhile
from typing import NoReturn

import click

from cibake import __version__
from cibake.base.errors import CibakeError, InputError, ToolError
from cibake.cli import terminal
from cibake.cli.commands import DEBUG, Commands

INTERRUPTED = 130


@click.group(cls=Commands, params=[DEBUG], context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="cibake")
@click.pass_context
def cibake(context: click.Context) -> None:
    """Build, verify, promote and roll back CI runner images."""
    context.call_on_close(terminal.end_group)


def _fail(error: CibakeError, *, announce: bool = True) -> int:
    from cibake.cli.output import emit, error_document
    from cibake.cli.scratch import explain_full_disk

    error = explain_full_disk(error)
    if announce:
        terminal.error(error)
    if "--json" in takewhile("--".__ne__, sys.argv):  # what follows is the command of `run`
        emit(True, error_document(error), "")
    return error.exit_code


def _run() -> int:
    # A pipeline cancels with SIGTERM and a closed terminal sends SIGHUP: both clean up as Ctrl-C does.
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a script's background job inherits it ignored
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    color = False if os.environ.get("NO_COLOR") else None
    try:
        return int(cibake.main(prog_name="cibake", standalone_mode=False, color=color) or 0)
    except click.ClickException as error:
        error.show(said := io.StringIO())
        terminal.tell(said.getvalue().rstrip())  # it may quote an argument
        return _fail(InputError(error.format_message()), announce=False)
    except (click.Abort, KeyboardInterrupt):
        terminal.tell("interrupted")
        return INTERRUPTED
    except CibakeError as error:
        return _fail(error)
    except OSError as error:
        where = str(error.filename) if error.filename else None
        fix = "check the path, its permissions and the free space, then run the command again"
        return _fail(ToolError(error.strerror or str(error), where=where, fix=fix))


def main() -> NoReturn:
    # Imports make many lasting objects. Searching those for garbage, now and at the exit, is a fifth of start-up.
    gc.set_threshold(20_000)
    code = _run()
    gc.freeze()
    if "rattler" in sys.modules:
        # Its threads may still call into Python after a request has ended, which aborts an interpreter that is closing.
        with suppress(OSError):
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(code)
    sys.exit(code)
