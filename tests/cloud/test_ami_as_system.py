"""A Windows AMI whose jobs run as SYSTEM, as terraform-aws-github-runner's do. The guest is Wine, not Windows."""

import base64
import json
from pathlib import Path
from types import SimpleNamespace

import pytest
from ruamel.yaml import YAML
from support import pwsh
from support.cloud.machines.ec2 import local_guests
from support.cloud.machines.windows import stock_prefix
from support.cloud.server import running_cloud
from support.cloud.site import abandon, lock_and_download, site
from support.vendor import Vendors
from support.waiting import wait_for

from cibake.project import cache_folder

pytestmark = [pytest.mark.long, pytest.mark.xdist_group("ami-as-system")]
RECIPE = Path(__file__).parents[2] / "examples/terraform-aws-github-runner"
# In place of the module's script, which would ask EC2's metadata service.
START = 'if (1 -lt 2) { Set-Content C:\\started -Value "$env:RUNS_AS in $((Get-Item .).Name) <&>" }'


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ami-as-system")
    pwsh.find_pwsh()
    stock = stock_prefix(cache_folder(), folder / "stock")
    user = YAML(typ="safe").load(RECIPE / "windows-runner.yaml")["user"]
    with Vendors() as vendors, running_cloud() as cloud, local_guests(cloud, folder / "guests") as guests:
        spec = {"os": "windows-2022", "user": user, "jobs": ["shell"], "writable": ["C:\\work"]}
        spec["smoke"] = [{"name": "writes", "command": "echo x> C:\\work\\x"}]
        guests.offer("windows-2022", stock)
        scratch = site(cloud, folder / "project")
        scratch.write("images/x.yaml", json.dumps(spec | vendors.fragment("windows", "github")))
        lock_and_download(cloud, scratch, "x")
        report = scratch.json("image", "x")
        builder, verifier = guests.machines.values()
        yield SimpleNamespace(**locals(), ami=scratch.json("show", "x")["artifact"])


def launch(built, user_data):
    machine, _ = abandon(built.guests, {"ImageId": built.ami}, user_data)
    wait_for(lambda: any(line.startswith("boot.ps1 exited") for line in machine.log), "the start hook")
    return machine


def test_it_is_verified_as_system_and_no_account_is_made(built):
    assert built.verifier.programs.ran_as == ["SYSTEM"]
    assert {result["status"] for result in built.report["results"] if result["check"] == "agent.hook"} == {"passed"}
    assert json.loads((built.guests.disks[built.ami] / "cmdlets.json").read_text())["users"] == {}
    built.scratch.run("promote", "x")


def test_the_recipes_user_data_has_system_run_the_modules_script_in_the_agents_folder(built):
    encoded = base64.b64encode(START.encode()).decode()
    machine = launch(built, (RECIPE / "windows.tftpl").read_text().replace("${base64encode(start_runner)}", encoded))
    assert machine.path("C:/started").read_text().strip() == "SYSTEM in actions-runner <&>"


def test_the_images_own_hook_starts_a_registered_agent_as_system(built):
    machine = launch(built, "<powershell>Set-Content C:\\actions-runner\\.runner registered</powershell>")
    wait_for(lambda: machine.programs.ran_as, "the agent's task")
    assert machine.programs.ran_as == ["SYSTEM"]
