"""A project's own tests, under real pytest and Testinfra, against a guest on this machine."""

import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.local_guest import local_access, recipe_of
from support.waiting import wait_for

from cibake.base import resources
from cibake.base.errors import InputError, ToolError
from cibake.base.progress import Progress
from cibake.gate.run import boot_and_run, run_suites


@pytest.fixture
def run(scratch, tmp_path, monkeypatch):
    # The shipped suites would load every library of this machine.
    (tmp_path / "shipped").mkdir()
    (tmp_path / "shipped/test_shipped.py").write_text("def test_one(): pass")
    monkeypatch.setattr(resources, "SUITES", tmp_path / "shipped")
    return lambda: run_suites(scratch.project, recipe_of(), local_access(), log=tmp_path / "log")


def statuses(outcome):
    return {(result.check.rpartition("::")[2], result.subject): result.status for result in outcome.results}


def test_each_check_moves_a_bar_and_its_requests_are_logged(run, scratch, tmp_path, caplog):
    class Watching(Progress):
        @contextmanager
        def bar(self, title, total, *, in_bytes=False):
            yield (amounts := []).append
            bars.append((title, total, sum(amounts)))

    bars = []
    caplog.set_level("DEBUG", "cibake")
    scratch.write("verify/test_ours.py", "def test_a(host): host.run('echo hunter2')\ndef test_b(): pass")
    run_suites(scratch.project, recipe_of(), local_access(), log=tmp_path / "log", progress=Watching())
    assert bars == [("Checks", 1, 1), ("Your tests", 2, 2)]
    assert "Ask the guest: probes.host:run_command" in caplog.messages and "hunter2" not in caplog.text


def test_each_test_passes_fails_or_did_not_run(scratch, run):
    scratch.write("verify/helpers.py", "WORD = 'a b'")
    scratch.write("verify/test_unimportable.py", "import no_such_module")
    scratch.write(
        "verify/test_ours.py",
        """
        import pytest
        from helpers import WORD

        def test_host(host, plan):
            print('{"complete": true}')
            assert host.check_output("printf %%s %s", WORD) == WORD
            assert host.file("/etc/passwd").is_file and plan.user == "ci"

        @pytest.mark.parametrize("code", [0, 3])
        def test_code(host, code):
            assert host.run(f"exit {code}").rc == 0

        def test_skipped():
            pytest.skip("only on Fridays")

        def test_slow_is_not_failed(host):
            assert host.run("sleep 60", timeout=0.2).failed

        @pytest.fixture
        def untidy():
            yield
            raise OSError("cannot tidy")

        def test_teardown(untidy):
            pass
        """,
    )
    outcome = run()
    assert outcome.complete
    assert statuses(outcome) == {
        ("test_one", None): "passed",
        ("verify/test_unimportable.py", None): "failed",
        ("test_host", None): "passed",
        ("test_code", "0"): "passed",
        ("test_code", "3"): "failed",
        ("test_skipped", None): "not run",
        ("test_slow_is_not_failed", None): "failed",
        ("test_teardown", None): "failed",
    }
    everything = "".join(result.model_dump_json() for result in outcome.results)
    for words in ("no_such_module", "assert 3 == 0", "only on Fridays", "did not end within 0.2 s", "cannot tidy"):
        assert words in everything
    assert not [*scratch.root.rglob("__pycache__"), *scratch.root.rglob(".pytest_cache")]


def test_the_users_pytest_settings_change_nothing(scratch, run, monkeypatch):
    scratch.write("verify/test_ours.py", "def test_fails():\n    assert 1 == 2")
    for folder in (".", "verify"):
        scratch.write(f"{folder}/pytest.ini", "[pytest]\naddopts = -k nothing")
    scratch.write("conftest.py", "raise SystemExit")
    scratch.write("pytest.py", "raise SystemExit")
    for name, value in {"PYTEST_ADDOPTS": "--collect-only", "PYTEST_PLUGINS": "absent", "PYTHONOPTIMIZE": "1"}.items():
        monkeypatch.setenv(name, value)
    outcome = run()
    assert outcome.complete
    assert statuses(outcome) == {("test_one", None): "passed", ("test_fails", None): "failed"}


@pytest.mark.parametrize(
    "conftest",
    [
        "def pytest_collection_modifyitems(items):\n    items.clear()",
        "import pytest\ndef pytest_runtest_setup():\n    pytest.exit('enough', 0)",
        "not Python",
    ],
)
def test_a_run_that_leaves_tests_out_is_not_complete(scratch, run, conftest):
    scratch.write("verify/test_ours.py", "def test_two(): pass")
    scratch.write("verify/conftest.py", conftest)
    outcome = run()
    assert not outcome.complete
    assert statuses(outcome)["test_one", None] == "passed"


def test_a_dead_connection_is_no_result_even_for_a_test_that_expects_failure(scratch, run):
    scratch.write(
        "verify/test_ours.py",
        """
        import pytest

        def test_must_fail(host):
            with pytest.raises(Exception):
                host.run("kill -9 $PPID")
        """,
    )
    with pytest.raises(ToolError, match="the connection to the guest ended"):
        run()


def test_a_projects_copy_of_the_shipped_suites_does_not_run_again(scratch, run):
    scratch.write("verify/test_shipped.py", (resources.SUITES / "test_shipped.py").read_text())
    outcome = run()
    assert outcome.complete
    assert len(outcome.results) == 1


def test_a_projects_copy_of_an_earlier_releases_suite_does_not_run_unless_it_is_edited(scratch, run):
    released = (Path(__file__).parents[1] / "formats/1/smoke-suite.txt").read_text()
    scratch.write("verify/test_smoke.py", released)
    outcome = run()
    assert outcome.complete
    assert len(outcome.results) == 1
    scratch.write("verify/test_smoke.py", released + "# edited")
    assert len(run().results) == 2


def test_a_wrong_load_timeout_is_bad_input(run, monkeypatch):
    monkeypatch.setenv("CIBAKE_LOAD_TIMEOUT", "soon")
    with pytest.raises(InputError, match="CIBAKE_LOAD_TIMEOUT is 'soon'"):
        run()


def test_a_crash_of_pytest_is_a_tool_error(scratch, run):
    scratch.write("verify/test_ours.py", "import os\ndef test_exits():\n    os._exit(0)")
    with pytest.raises(ToolError, match="pytest ended before the suites did"):
        run()


def test_a_machine_that_does_not_boot_leaves_no_pytest(scratch, tmp_path):
    children = Path(f"/proc/self/task/{threading.get_native_id()}/children")
    before, waiting = set(children.read_text().split()), set()

    @contextmanager
    def machine():
        waiting.update(set(children.read_text().split()) - before)
        raise ToolError("no boot")
        yield

    with pytest.raises(ToolError, match="no boot"):
        boot_and_run(scratch.project, recipe_of(), machine(), log=tmp_path / "log")
    assert waiting
    assert not any(map(is_running, waiting))


CALLER = """
import sys
from pathlib import Path
from cibake.base import resources
from cibake.base.progress import Progress
from cibake.gate.run import run_suites
from cibake.project import Project
from support.local_guest import local_access, recipe_of

resources.SUITES = Path("verify").absolute()
run_suites(Project.open(), recipe_of(), local_access(), log=Path("log"))
"""


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_leaves_no_process(scratch, ending):
    command = "echo {os.getpid()} $PPID $$ > pids.new; mv pids.new pids; exec sleep 600"
    scratch.write("verify/test_ours.py", f"import os\ndef test_waits(host):\n    host.run(f'{command}')")
    env = scratch.env | {"PYTHONPATH": str(Path(__file__).parents[1])}
    restore = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"  # a background shell ignores it
    with subprocess.Popen([sys.executable, "-c", restore + CALLER], cwd=scratch.root, env=env) as caller:
        try:
            wait_for((scratch.root / "pids").exists, "the check to start", by=caller)
            pids = (scratch.root / "pids").read_text().split()
            assert all(map(is_running, pids))
        finally:
            caller.send_signal(ending)
    wait_for(lambda: not any(map(is_running, pids)), "its processes to end", 300)
