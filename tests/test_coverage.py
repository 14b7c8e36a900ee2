"""`make coverage` counts the cibake that a test starts, in whatever folder."""

import os
import subprocess
import sys
from pathlib import Path

from coverage import CoverageData

REPOSITORY = Path(__file__).parents[1]
# With rattler loaded, cibake ends by os._exit, which would lose the measurements.
CIBAKE = "import rattler; from cibake.cli.main import main; main()"


def test_a_process_that_a_test_starts_is_measured(tmp_path):
    starter = tmp_path / "starter.py"
    starter.write_text(f"import subprocess, sys; subprocess.run([sys.executable, '-c', {CIBAKE!r}, '-h'], cwd='/')")
    env = {name: value for name, value in os.environ.items() if not name.startswith("COVERAGE_")}
    env["COVERAGE_FILE"] = str(tmp_path / "data")
    for arguments in (["run", starter], ["combine"]):
        subprocess.run([sys.executable, "-m", "coverage", *arguments], cwd=REPOSITORY, env=env, check=True)
    data = CoverageData(env["COVERAGE_FILE"])
    data.read()
    assert data.lines(str(REPOSITORY.resolve() / "src/cibake/cli/main.py"))
