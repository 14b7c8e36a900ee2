"""Each test belongs to exactly one of `make test`, `test-full`, `test-long` and `test-gpu`, and CI allows no skip."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[1]
MARKS = ["", "slow", "slow_smoke", "long", "slow_long"]


def run_pytest(folder, *arguments):
    argv = [sys.executable, "-m", "pytest", "-c", REPOSITORY / "pyproject.toml", "--rootdir", folder, folder]
    env = os.environ | {"PYTHONPATH": str(REPOSITORY / "tests"), "PYTEST_ADDOPTS": ""}
    return subprocess.run([*argv, *arguments], cwd=folder, env=env, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("goal", "marks"),
    [("test", ["", "slow_smoke"]), ("test-full", ["slow"]), ("test-long", ["long", "slow_long"]), ("test-quick", [""])],
)
def test_a_goal_selects_its_tests(tmp_path, goal, marks):
    decorators = {name: "".join(f"@pytest.mark.{mark}\n" for mark in name.split("_") if mark) for name in MARKS}
    source = "".join(f"{lines}def test_{name}(): pass\n" for name, lines in decorators.items())
    (tmp_path / "test_x.py").write_text(f"import pytest\n{source}")
    env = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "MFLAGS"))}
    words = shlex.split(subprocess.check_output(["make", "--dry-run", goal], cwd=REPOSITORY, env=env, text=True))
    listed = run_pytest(tmp_path, "--collect-only", "-q", "-m", words[words.index("-m") + 1]).stdout
    assert [line.partition("::test_")[2] for line in listed.splitlines() if "::test_" in line] == marks


def test_a_test_that_needs_a_gpu_is_deselected_unless_asked_for(tmp_path):
    shutil.copy(REPOSITORY / "tests/conftest.py", tmp_path)
    (tmp_path / "test_a.py").write_text("import pytest\n@pytest.mark.gpu\ndef test_a(): pass\ndef test_b(): pass")
    assert "1 passed, 1 deselected" in run_pytest(tmp_path, "--no-skips").stdout
    assert "2 passed" in run_pytest(tmp_path, "--gpu").stdout


def test_ci_fails_a_skipped_test_and_a_skipped_module(tmp_path):
    shutil.copy(REPOSITORY / "tests/conftest.py", tmp_path)
    (tmp_path / "test_a.py").write_text("import pytest\ndef test_a(): pytest.skip('no such tool')")
    (tmp_path / "test_b.py").write_text("import pytest\npytest.importorskip('no_such_module')")
    assert "2 skipped" in run_pytest(tmp_path).stdout
    assert "1 failed, " in (said := run_pytest(tmp_path, "--no-skips", "--continue-on-collection-errors").stdout)
    assert "1 error" in said
    assert "--no-skips" in (REPOSITORY / ".ci/run").read_text()
