"""A Windows AMI over each transport, from its lock to a rollback. The guest is a Wine prefix, not Windows."""

import json
import shutil
import subprocess
from datetime import datetime
from itertools import product
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
from support import pwsh
from support.cloud.machines.ec2 import local_guests
from support.cloud.machines.windows import stock_prefix
from support.cloud.server import REGIONS, running_cloud
from support.cloud.site import abandon, channel, enter_copy, lock_and_download, secrets_in, site, temporary_resources
from support.logs import saved_logs
from support.vendor import Vendors
from support.waiting import wait_for

from cibake.project import cache_folder
from cibake.targets.ami import tags, user_data
from cibake.targets.wine.prefix import copy_prefix
from cibake.transport.remote import UnreachableError
from cibake.transport.ssh import Ssh, make_key, only_this_key

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("ami-windows")]
HOOK = "New-Item C:\\hook-ran\n"
OWN_ROLE = """\
- name: Restart, as an installer may ask
  cibake.guest.reboot:
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Two verified images: the first built and booted over SSH and then promoted, the second over WinRM.

    The second starts from the stage that the first saved.
    """
    folder = tmp_path_factory.mktemp("ami-windows")
    pwsh.find_pwsh()
    stock = stock_prefix(cache_folder(), folder / "stock")
    with Vendors() as vendors:
        spec = {"os": "windows-2022", "roles": ["restart"], "jobs": ["shell"]} | vendors.fragment("windows", "github")
        spec["runner"]["start"] = HOOK
        spec["smoke"] = [{"name": "as-a-job", "command": "if not defined CIBAKE_MANIFEST exit 1"}]
        with running_cloud() as cloud, local_guests(cloud, folder / "guests") as guests:
            guests.offer("windows-2022", stock)
            scratch = site(cloud, folder / "project", stages=True)
            scratch.write("roles/restart/tasks/main.yml", OWN_ROLE)
            scratch.write("images/x.yaml", json.dumps(spec))
            plan = lock_and_download(cloud, scratch, "x")
            left = {}
            cloud.gateway.before.append(lambda call: _note_state(guests, call, folder, left))
            first = _image(guests, scratch)
            scratch.run("promote", "x")
            scratch.write("images/x.yaml", json.dumps(spec | {"env": {"SECOND": "1"}}))
            second = _image(guests, site(cloud, scratch.root, stages=True, windows_transport="winrm"))
            machines, verified = list(guests.machines.values()), dict(left)  # before any test launches more
            yield SimpleNamespace(**locals())


def _image(guests, scratch):
    try:
        scratch.run("image", "x")
    except AssertionError as error:
        error.add_note("\n".join(line[:1000] for machine in guests.machines.values() for line in machine.log))
        raise
    return scratch.json("show", "x")


def _note_state(guests, call, folder, left):
    """Notes what each verified machine was like, just before it is terminated."""
    machine = guests.machines.get(call.params.get("InstanceId.1")) if call.matches("ec2:TerminateInstances") else None
    if machine and (record := machine.path("C:/ProgramData/cibake/first-boot.json")).exists():
        make_key(key := folder / "another-key")
        stranger = Ssh(
            machine.address, windows=True, user="Administrator", options=only_this_key(key, folder / "hosts")
        )
        try:
            refusal = stranger.run("echo", "in").stdout
        except UnreachableError as error:
            refusal = error.problem
        facts = json.loads(record.read_text()) | {"hook_ran": machine.path("C:/hook-ran").exists(), "refusal": refusal}
        left[machine] = SimpleNamespace(**facts)


def test_each_build_restarts_then_syspreps_and_shuts_down(built):
    stage, first, _, second, _ = built.machines
    assert built.first["stages"] == built.second["stages"] != []
    assert first.boots == second.boots == 2
    for builder in (stage, first, second):
        assert builder.log.index("ec2launch sysprep --shutdown=false --clean") < builder.log.index(
            "shutdown /s /f /t 0"
        )
    assert not [call for call in built.cloud.gateway.calls if call.matches("ec2:StopInstances")]
    assert temporary_resources(built.cloud) == []


def test_probes_run_from_a_task_as_the_jobs_account_on_a_sealed_machine(built):
    assert len(built.verified) == 2
    for machine, found in built.verified.items():
        assert machine.programs.ran_as == ["ci"]
        assert found.leftovers == []
        assert not found.hook_ran
        assert any(line.startswith("boot.ps1 exited with 0") for line in machine.log)


def test_only_the_launchs_key_gets_in_and_only_by_the_chosen_transport(built):
    over_ssh, over_winrm = built.verified.values()
    assert "Permission denied" in over_ssh.refusal
    assert "Connection refused" in over_winrm.refusal


def test_user_data_is_valid_as_xml_and_for_windows_powershell(tmp_path):
    plan = SimpleNamespace(state="C:\\it's", spec=SimpleNamespace(windows=SimpleNamespace(sshd=True)))
    openssh = {"url": "https://bucket.invalid/x?a=1&b='<'", "sha256": "0" * 64}
    for transport, verifying in product(("ssh", "winrm"), (False, True)):
        launch = SimpleNamespace(transport=transport, public_key="ssh-rsa AAAA", deadline=datetime.now())
        text = user_data.for_windows(launch, plan, openssh, verifying=verifying)
        (tmp_path / f"{transport}-{verifying}.ps1").write_text(ElementTree.fromstring(text).text)
    assert pwsh.syntax_errors(*tmp_path.glob("*.ps1")) == []


def test_no_secret_is_in_a_log_or_the_image(built):
    passwords = [machine.password for machine in built.guests.machines.values()]
    logs = "".join(log.read_text() for log in (built.scratch.project.home / "logs").rglob("*.log"))
    assert "amazon-ebs" in logs
    assert secrets_in(logs) == []
    assert not any(password[:16] in logs for password in passwords)
    disks = [
        built.guests.disks[ami] for ami in (*built.first["stages"], built.first["artifact"], built.second["artifact"])
    ]
    patterns = [f"-e{text}" for text in ("X-Amz-Signature", "ssh-rsa AAAA", *passwords)]
    assert subprocess.run(["grep", "-rlF", *patterns, *disks], capture_output=True, text=True).stdout == ""
    assert [path.name for disk in disks for path in (disk / "access").iterdir()] == []


def test_a_job_runs_from_a_task_with_its_streams_apart(built, tmp_path):
    line = "echo %SECOND%& echo out>made& echo said>&2& exit /b 7"
    done = built.scratch.run("shell", f"x:{built.second['tag']}", f"--workspace={tmp_path}", "-c", line, code=7)
    assert (done.stdout, (tmp_path / "made").read_text().strip()) == ("1\n", "out")
    assert "said" in done.stderr
    assert temporary_resources(built.cloud) == []


def test_a_failed_sysprep_ends_the_build_with_its_logs(built, monkeypatch):
    shutil.copy(built.scratch.root / "images/x.lock", built.scratch.root / "images/y.lock")
    built.scratch.write("images/y.yaml", json.dumps(built.spec))
    cause = "Package Winget was installed for a user, but not provisioned for all users"
    monkeypatch.setattr(built.guests, "at_launch", lambda machine: setattr(machine.programs, "sysprep_error", cause))
    error = built.scratch.json("build", "y", code=3)["error"]
    assert "Sysprep failed" in error["problem"] and cause in error["problem"]
    logs = saved_logs(built.scratch, error["fix"])
    assert cause in logs["setuperr.log"] and "sysprep" in logs["agent.log"]
    assert logs["console.log"].startswith("the console of i-")
    assert temporary_resources(built.cloud) == []


@pytest.mark.parametrize("kind", ["builder", "verifier"])
def test_an_abandoned_instance_ends_itself_after_a_restart(built, kind):
    """It is launched as cibake launched it, and then left alone."""
    request = built.guests.launches[1 if kind == "builder" else 2]
    machine, state = abandon(built.guests, request)
    assert machine.launch_done.wait(300)
    machine.power("restart")
    wait_for(lambda: machine.boots == 2 and machine.launch_done.is_set(), "the restart")
    expires = datetime.fromisoformat(tags.of(request["TagSpecifications"][0])[tags.EXPIRES]).timestamp()
    machine.programs.start_timed_tasks(expires - 60)
    assert machine.programs.ran_as == []
    machine.programs.start_timed_tasks(expires + 60)
    wait_for(lambda: state() == "terminated", "the instance to end")


def test_a_builder_terminates_at_shutdown_until_it_is_sealed_and_no_image_holds_its_deadline(built):
    changes = [call.params for call in built.cloud.gateway.calls if call.matches("ec2:ModifyInstanceAttribute")]
    assert [change["InstanceInitiatedShutdownBehavior.Value"] for change in changes[:6]] == ["terminate", "stop"] * 3
    assert built.guests.launches[2]["InstanceInitiatedShutdownBehavior"] == "terminate"
    for ami in (*built.first["stages"], built.first["artifact"]):
        assert "cibake-deadline" not in json.loads((built.guests.disks[ami] / "cmdlets.json").read_text())["tasks"]


def test_promote_twice_then_roll_back_by_tag(built):
    first, second = built.first["artifact"], built.second["artifact"]
    assert channel(built.cloud, "x") == dict.fromkeys(REGIONS[:2], first)
    built.scratch.run("promote", f"x:{built.second['tag']}")
    assert channel(built.cloud, "x") == dict.fromkeys(REGIONS[:2], second)
    built.scratch.run("rollback", "x", "--to", built.first["tag"])
    assert channel(built.cloud, "x") == dict.fromkeys(REGIONS[:2], first)
    assert first != second


def test_a_broken_and_unsealed_ami_is_refused(built):
    earlier = set(built.left)
    copy_prefix(built.guests.disks[built.first["artifact"]], disk := built.folder / "guests" / "broken")
    (disk / "drive_c/windows/system32/vcruntime140_1.dll").unlink()
    (disk / "drive_c/cibake-build/access").mkdir(parents=True)
    (disk / "drive_c/cibake-build/access/authorized_keys").write_text("a key of the build's")
    (disk / "access/listener.HTTPS").touch()
    tag = enter_copy(built.guests, built.scratch, built.plan, disk, "broken")
    report = built.scratch.run("verify", f"broken:{tag}", code=1).stdout
    assert "vcruntime140_1.dll" in report
    (machine,) = built.left.keys() - earlier
    kinds = {item["kind"] for item in built.left[machine].leftovers}
    assert kinds == {"authorized-key", "build-files", "listener"}
    assert "the WinRM listener for HTTPS" in report
    built.scratch.run("promote", f"broken:{tag}", code=1)
    assert temporary_resources(built.cloud) == []
