"""The fleets in examples/. test_ami_as_system.py boots an AMI with the Windows user data of the first."""

import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support import pwsh

from cibake.base.progress import SILENT
from cibake.rules.enforcing import enforce
from cibake.spec.reader import load_spec
from cibake.targets.ami.stack.policy import parse

EXAMPLES = Path(__file__).parents[2] / "examples"
MODULE, GROUP = EXAMPLES / "terraform-aws-github-runner", EXAMPLES / "auto-scaling-group/runners.cfn.yml"


def setting(name):
    return re.search(rf'(?m)^ *{name} *= "?([^"\n]*)', (MODULE / "main.tf").read_text())[1]


def user_data():
    """The group's, for Linux and for Windows."""
    launch = parse(GROUP.read_text())["Resources"]["Template"]["Properties"]["LaunchTemplateData"]
    return [re.sub(r"\$\{.*?\}", "x", each["Fn::Sub"]) for each in launch["UserData"]["Fn::Base64"]["Fn::If"][1:]]


@pytest.mark.parametrize("system", ["linux", "windows"])
def test_a_spec_is_verified_as_the_account_that_the_module_gives_its_jobs(scratch, system):
    shutil.copy(MODULE / f"{system}-runner.yaml", scratch.root / "images")
    spec = load_spec(scratch.project, f"{system}-runner")
    enforce(scratch.project, spec, None, SILENT, target="ami")
    assert setting("enable_ephemeral_runners") == "true"
    assert spec.user.name == {"linux": setting("runner_run_as"), "windows": "SYSTEM"}[system]
    assert spec.aws_cli and spec.runner.kind == "github"


def test_the_linux_user_data_parses():
    for text in (user_data()[0], (MODULE / "linux.tftpl").read_text()):
        subprocess.run(["bash", "-n"], input=text, text=True, check=True)


@pytest.mark.slow
def test_the_windows_user_data_is_valid_as_xml_and_for_windows_powershell(tmp_path):
    for number, text in enumerate([user_data()[1], (MODULE / "windows.tftpl").read_text()]):
        (tmp_path / f"{number}.ps1").write_text(ElementTree.fromstring(text).text)
    assert pwsh.syntax_errors(*tmp_path.glob("*.ps1")) == []


@pytest.mark.slow
def test_cfn_lint_accepts_the_group():
    linted = subprocess.run([Path(sys.executable).with_name("cfn-lint"), GROUP], capture_output=True, text=True)
    assert (linted.returncode, linted.stdout) == (0, "")


def test_the_guides_six_steps_name_the_variables_and_roles_that_cibake_writes(scratch):
    guide = (EXAMPLES.parent / "docs/fleet.md").read_text()
    blocks = [textwrap.dedent(block) for block in re.findall(r"(?s)```sh\n(.*?) *```", guide)]
    assert len(blocks) == 6
    env = scratch.env | {"PATH": f"{Path(sys.executable).parent}:{scratch.env['PATH']}"}
    subprocess.run(["sh", "-ec", blocks[0]], cwd=scratch.root, env=env, check=True)
    workflows = "".join(path.read_text() for path in scratch.root.glob(".github/workflows/*"))
    needed = set(re.findall(r"vars\.(\w+) \}\}", workflows))
    assert needed == set(re.findall(r"gh variable set (\w+)", guide))
    stack = scratch.run("aws", "template", "--github", "acme/images").stdout
    assert set(re.findall(r'RoleName: "(.*)"', stack)) == set(re.findall(r"role/([\w-]+)", guide))
    assert set(re.findall(r"environment: (\S+)", workflows)) == set(re.findall(r":environment:([\w-]+)", stack))
