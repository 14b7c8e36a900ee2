"""`make coverage` counts the cibake that a test starts, in whatever folder."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from coverage import CoverageData

REPOSITORY = Path(__file__).parents[1]
# With rattler loaded, cibake ends by os._exit, which would lose the measurements.
CIBAKE = "import rattler; from cibake.cli.main import main; main()"


def measured(folder, file, *program):
    """The lines of one of cibake's files that a program and its children run."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(("COVERAGE_", "PYTEST_"))}
    env["COVERAGE_FILE"] = str(folder / "data")
    for arguments in (["run", *program], ["combine"]):
        subprocess.run([sys.executable, "-m", "coverage", *arguments], cwd=REPOSITORY, env=env, check=True)
    data = CoverageData(env["COVERAGE_FILE"])
    data.read()
    return data.lines(str(REPOSITORY.resolve() / "src/cibake" / file))


def test_a_process_that_a_test_starts_is_measured(tmp_path):
    starter = tmp_path / "starter.py"
    starter.write_text(f"import subprocess, sys; subprocess.run([sys.executable, '-c', {CIBAKE!r}, '-h'], cwd='/')")
    assert measured(tmp_path, "cli/main.py", starter)


@pytest.mark.slow
def test_the_process_that_runs_the_suites_is_measured_although_cibake_ends_it(tmp_path):
    test = "tests/gate/test_running.py::test_each_test_passes_fails_or_did_not_run"
    assert measured(tmp_path, "gate/session.py", "-m", "pytest", f"--basetemp={tmp_path / 'inner'}", test)
