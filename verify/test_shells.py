"""Steps run in pwsh and in Git's bash as GitHub's agent starts them, and find python3 and Git LFS."""

from functools import partial

import pytest

from cibake.checks.shells import STEPS, judge_git_lfs, judge_python3, judge_steps
from cibake.gate.fixtures import Expect
from cibake.gate.guest import Guest
from cibake.gate.head_start import head_start
from cibake.guest.probes.facts import Steps
from cibake.guest.probes.shells import run_steps, try_git_lfs, try_python3
from cibake.plan.plan import Plan

PASSED = "a step wrote its output, and one whose last command failed did not pass"


def test_python3(guest: Guest, plan: Plan, expect: Expect) -> None:
    python, facts = next(tool for tool in plan.tools if tool.name == "python"), guest.run(try_python3)
    findings = judge_python3(python, facts)
    expect(findings, "" if findings else f"cmd and other programs start Python {python.version} as python3")


@head_start(lambda plan, _: partial(run_steps, "pwsh", *STEPS["pwsh"]))
def test_pwsh(plan: Plan, gathered: Steps | None, expect: Expect) -> None:
    if gathered is None and "pwsh" not in plan.versions:
        pytest.skip('the image has no pwsh, so steps with `shell: pwsh` fail; add tools: {pwsh: "7"} for them')
    expect(judge_steps("pwsh", gathered), PASSED)


def test_bash(guest: Guest, expect: Expect) -> None:
    expect(judge_steps("bash", guest.run(run_steps, "bash", *STEPS["bash"])), PASSED)


def test_git_lfs(guest: Guest, expect: Expect) -> None:
    expect(judge_git_lfs(guest.run(try_git_lfs)), "git stored a tracked file as an LFS pointer")
