"""Progress, results and errors, as a terminal and a pipeline's log meet them."""

import re
import subprocess
import sys

import pytest
from support.cli import on_a_terminal

from cibake.cli.terminal import plain

FORGED = "a\n::error::b\r ::stop-commands::c\n\x1b[0m::add-mask::d ##\x1b[1m[error]e\x1b[0Ksection_end:1:f\r\x1b[0K"
WORK = """
import sys, threading, time
from cibake.cli import terminal
from cibake.cli.output import TerminalProgress, emit

text, progress, terminal.QUIET_SECONDS = sys.argv[1], TerminalProgress(), 0.05
progress.stage(f"First {text}")
with progress.bar("Downloading", 4_000_000, in_bytes=True) as advance:
    progress.status(f"[red]{text}")
    for _ in range(3):
        threading.Thread(target=advance, args=[1_000_000]).start()
        time.sleep(0.15)
    progress.detail(f"fetched {text}")
advance(1)
progress.warn(f"old {text}")
progress.detail("more")
progress.stage("Second")
emit(False, None, f"result {text}")
terminal.error(text)
print("rich" in sys.modules)
"""


def logged(scratch, text, **env):
    argv, streams = [sys.executable, "-c", WORK, text], {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(argv, env=scratch.env | env, check=True, **streams).stdout.decode()


def test_a_terminal_gets_a_bar_with_the_time_left_and_its_cursor_back(scratch):
    shown = on_a_terminal(scratch, "-c", WORK, "x")
    assert re.search(r"Downloading.*━.* of 4\.0 MB.*\d:\d\d left.*\[red\]x", shown)
    assert shown.count("fetched x") == 1 and shown.endswith("True\r\n")
    assert shown.rindex("\x1b[?25h") > shown.rindex("\x1b[?25l")


def test_a_file_gets_plain_lines_that_show_long_work_going_on(scratch):
    log = logged(scratch, "x")
    assert "\x1b" not in log and "::" not in log and log.endswith("False\n")
    assert "Downloading: 3.0 of 4.0 MB, [red]x" in log


@pytest.mark.parametrize(
    ("service", "marker"),
    [
        ("GITHUB_ACTIONS", r"^\s*::(?:(group)::.*|(endgroup)::)$"),
        ("GITLAB_CI", r"\x1b\[0Ksection_(?:(start):\d+:\w+\[collapsed=true\]|(end):\d+:\w+)\r\x1b\[0K"),
    ],
)
def test_a_pipeline_gets_groups_that_hide_no_warning_and_that_no_text_can_forge(scratch, service, marker):
    log = logged(scratch, FORGED, **{service: "true"})
    marked = re.sub(f"(?m){marker}", lambda found: "<<" if found[1] else ">>", log)
    order = "<< fetched >> warning: << more >> << >> result error:"
    assert re.findall(r"<<|>>|fetched|warning:|more|result|(?m:^)error:", marked) == order.split()
    assert not re.search(r"(?m)^\s*::|##\[|[\r\x1b]", marked)
    assert service == "GITLAB_CI" or "##[" not in log


def test_a_wrong_argument_cannot_forge_a_command(scratch):
    for arguments in (["doctor", FORGED], ["show", FORGED]):
        assert not re.search(r"(?m)^\s*::|##\[|\x1b", scratch.run(*arguments, code=2).stderr)


def test_ordinary_text_is_left_alone():
    assert plain(text := "std::vector\tC:\\é\xa0菏\n  #[derive]") == text


def test_an_interrupt_takes_the_bar_away_and_gives_the_cursor_back(scratch):
    shown = on_a_terminal(scratch, "-c", WORK.replace("time.sleep(0.15)", "raise KeyboardInterrupt"), "x")
    assert "━" in shown and "━" not in shown.rpartition("\x1b[?25h")[2]
    assert shown.rindex("\x1b[?25l") < shown.rindex("\x1b[?25h") < shown.rindex("KeyboardInterrupt")
