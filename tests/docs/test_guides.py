"""The guides, as a reader follows them: each `sh` block is run, and must print the `text` block after it."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML
from support.guests import run_in

DOCS = Path(__file__).parents[2] / "docs"
# The day in a tag, a time and a count of checks differ from one run, or one release, to the next.
VARIES = re.compile(r"\d{4}\.\d\d\.\d\d|\b\d+ s\b|\d+ checks? passed|\d+ not run|\d+ passed")


def follow(scratch, name):
    """From its first numbered step on. What comes before that installs cibake and makes a folder."""
    env = {name: value for name, value in scratch.env.items() if not name.startswith(("MAKE", "MFLAGS"))}
    env["PATH"] = f"{Path(sys.executable).parent}:{env['PATH']}"
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "stdin": subprocess.DEVNULL}
    for kind, block in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", (DOCS / name).read_text().split("\n## 1. ")[1]):
        if kind == "sh":
            done = subprocess.run(["sh", "-ec", block], cwd=scratch.root, env=env, text=True, **streams)
            print(block, done.stdout, sep="")
            assert done.returncode == 0
        else:
            shown = [part for line in VARIES.sub("N", block).splitlines() for part in line.split("...")]
            assert [part for part in shown if part not in VARIES.sub("N", done.stdout)] == []


@pytest.mark.long
def test_the_tutorial_ends_with_stable_back_on_its_first_image(scratch):
    follow(scratch, "tutorial.md")
    stable = scratch.json("show", "hello@stable")
    assert stable["tag"].endswith("-1")
    assert "libonig" in (scratch.root / "report.html").read_text()


@pytest.mark.slow
def test_the_guide_ends_with_an_image_that_runs_the_workflow_without_its_workarounds(scratch):
    follow(scratch, "adopting.md")
    workflow = YAML(typ="safe").load(scratch.root / ".github/workflows/ci.yml")
    steps = [step["run"] for step in workflow["jobs"]["test"]["steps"]]
    assert run_in(scratch, scratch.json("show", "builder@stable"), *steps) == ["31"]
