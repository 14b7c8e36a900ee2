"""Completion and colour, as a shell and a terminal meet them."""

import pytest
from support.cli import on_a_terminal

# Downloads report from threads, which click's own setting does not reach.
FROM_A_THREAD = """
import threading
from cibake.cli.output import TerminalProgress
threading.Thread(target=TerminalProgress().detail, args=["fetched"]).start()
"""


@pytest.mark.parametrize("no_color", ["", "1"])
@pytest.mark.parametrize(
    ("arguments", "text"),
    [(["-m", "cibake", "doctor", "--target=wine"], "This machine"), (["-c", FROM_A_THREAD], "fetched")],
    ids=["a command", "a thread"],
)
def test_a_terminal_gets_colour_unless_no_color_is_set(scratch, arguments, text, no_color):
    scratch.env["NO_COLOR"] = no_color
    shown = on_a_terminal(scratch, *arguments)
    assert text in shown
    assert ("\x1b[" in shown) == (not no_color)


def completed(scratch, line):
    last = str(len(line.split()) - 1)
    scratch.env |= {"_CIBAKE_COMPLETE": "bash_complete", "COMP_WORDS": line, "COMP_CWORD": last}
    return scratch.run()


@pytest.mark.parametrize(("line", "word"), [("cibake --v", "--version"), ("cibake rollback --ch", "--channel")])
def test_the_shell_completes_options(scratch, line, word):
    assert completed(scratch, line).stdout.split() == [f"plain,{word}"]


def test_the_shell_completes_commands_without_importing_them(scratch):
    scratch.env["PYTHONPROFILEIMPORTTIME"] = "1"
    done = completed(scratch, "cibake l")
    assert done.stdout.split() == ["plain,lock", "plain,list"]
    assert "click" in done.stderr and "pydantic" not in done.stderr
