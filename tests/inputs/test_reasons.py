"""An error has a reason, and it is the true one."""

import json
import os
import shutil
import subprocess
import sys
from datetime import UTC, datetime

import pytest
from support.local_guest import local_access, recipe_of
from support.ruled import spec_of
from support.shelf import Prefixes

from cibake.base import resources
from cibake.base.errors import InputError, ToolError
from cibake.base.progress import Progress
from cibake.build.own_code import check_own_code
from cibake.checks.environment import judge_variables
from cibake.diff.sides import read_side
from cibake.gate.run import run_suites
from cibake.host import tools
from cibake.lock.bases import read_installed
from cibake.records.ledger import Verification
from cibake.records.lock_file import read_lock


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("echo out; echo err >&2; exit 1", "err"),
        ("echo out; exit 1", "out"),
        ("exit 3", "it exited with 3, and printed nothing"),
        ("kill -9 $$", "it was killed by signal 9, and printed nothing"),
    ],
)
def test_a_program_that_fails_has_a_reason(script, reason):
    assert tools.said(tools.capture(["sh", "-c", script])) == reason


@pytest.mark.parametrize("problem", ["", "uv failed: ", "dnf cannot read it:\n  "])
def test_no_error_ends_where_its_reason_should_begin(problem):
    assert str(ToolError(problem)) == f"{problem.strip()} no reason was given".strip()


@pytest.mark.parametrize(
    ("release", "name"), [("ID=debian\nVERSION_CODENAME=sid", "debian-sid"), ("", "linux-unknown")]
)
def test_a_base_that_states_no_version_is_not_called_none(tmp_path, release, name):
    with pytest.raises(InputError, match=f"base is {name}, but"):
        read_installed(spec_of(tmp_path, "os: debian-12"), "base", "image", lambda *_: release)


@pytest.mark.parametrize("written", ["2026-01-02T03:00:00", "2026-01-02 03:00", "2026-01-02T05:00:00+02:00"])
def test_a_stored_time_is_read_as_utc(written):
    at = Verification(report="", at=written, passed=True).at
    assert (at, at.hour) == (datetime(2026, 1, 2, 3, tzinfo=UTC), 3)


def test_a_ledger_whose_dates_have_lost_their_zone_still_serves(scratch):
    (shelf := Prefixes(scratch)).promoted(2)
    (ledger,) = scratch.project.home.rglob("ledger.json")
    before = scratch.json("list")
    assert 'Z"' in ledger.read_text()
    ledger.write_text(ledger.read_text().replace('Z"', '"'))
    assert scratch.json("list") == before
    scratch.run("gc", shelf.name)


def test_a_lock_over_the_limit_is_called_too_large(scratch):
    path = scratch.write("big.lock", '{"targets": {}' + " " * 2**25 + "}")
    for read in (lambda: read_lock(scratch.project, path, ""), lambda: read_side(scratch.project, str(path), None)):
        with pytest.raises(InputError, match="is larger than 32 MiB"):
            read()
    path.unlink()


def test_an_empty_variable_on_windows_is_a_warning_before_and_after_the_build(scratch, caplog):
    spec = spec_of(scratch.root, json.dumps({"os": "windows-2022", "env": {"EMPTY": "", "FULL": "a"}}))
    check_own_code(scratch.project, "x", spec, recipe_of().lock, Progress())
    (warning,) = caplog.messages
    assert ".yaml:1: jobs will get no EMPTY" in warning
    facts = {"values": {"EMPTY": None, "FULL": None}}
    assert [each.severity for each in judge_variables(spec.env, facts, windows=True)] == ["warning", "error"]
    assert [each.severity for each in judge_variables(spec.env, facts)] == ["error", "error"]


def test_a_full_disk_is_not_blamed_on_the_image(scratch, tmp_path, monkeypatch):
    scratch.write("shipped/test_a.py", "def test_a(): assert False")
    monkeypatch.setattr(resources, "SUITES", scratch.root / "shipped")
    usage, home = shutil.disk_usage, scratch.project.home
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage(path)._replace(free=0 if path == home else 2**30))
    with pytest.raises(ToolError, match="could not be checked: No space left on device") as caught:
        run_suites(scratch.project, recipe_of(), local_access(), log=scratch.project.log_path("a"))
    assert caught.value.where == str(home)


@pytest.mark.slow
def test_verify_names_a_disk_that_is_really_full(scratch):
    scratch.project.home.mkdir()
    fill = 'mount -t tmpfs -o size=64k none "$CIBAKE_HOME"; cat /dev/zero > "$CIBAKE_HOME/fill" 2>&-; exec "$@"'
    argv = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else []), "sh", "-c", fill, "sh"]
    argv += [sys.executable, "-m", "cibake", "verify", "--on", "local://"]
    done = subprocess.run(argv, cwd=scratch.root, env=scratch.env, capture_output=True, text=True)
    assert done.returncode == 3, done.stderr
    assert "No space left on device" in done.stderr and f"{scratch.project.home}, with 0 MB free" in done.stderr
