"""The Windows roles on a Wine guest, with stand-in installers and PowerShell's cmdlets modelled in Linux pwsh."""

import json
import os
import re
import shutil

import pytest
from support import pwsh, stand_ins
from support.bench import SIGNATURE, bench_for, plan_machine, roles_of
from support.cloud.machines.windows import WindowsMachine, stock_prefix
from support.cloud.network import isolated
from support.one_check import errors_of
from support.roles import ON_A_WINDOWS_MACHINE
from support.vendor import Vendors
from support.waiting import wait_for

from cibake.base import resources
from cibake.checks.sddl import Token, granted, inherited, read_dacl
from cibake.targets.ami.stack.names import FAST_LAUNCH_GROUP

pytestmark = pytest.mark.slow
ADDRESS = "127.0.9.1"
ACCESS = r"""<powershell>
New-Service -Name access -BinaryPathName 'C:\build\sshd.exe -f C:\build\sshd_config'
Start-Service -Name access
New-NetFirewallRule -Name access -DisplayName access -LocalPort 22
</powershell>"""
EDGE_TASK = "MicrosoftEdgeUpdateTaskMachineUA{1234}"
MODIFY = 0x1301BF


def spec(vendors):
    vendors.add_cuda()
    vendors.add_cudnn()
    keys = vendors.fragment("windows", "visual_studio", "git", "aws_cli", "driver", "github")
    keys["windows"]["defender_exclusions"] = ["C:\\it's here"]
    vendors.files["/winsdksetup.exe"] = stand_ins.debuggers()
    keys["windows"] |= {"sshd": True, "debuggers": {"version": "10.0.26100.1", "url": f"{vendors.url}/winsdksetup.exe"}}
    keys["visual_studio"]["toolset"] = ["14.44", "14.29"]
    return keys | {
        "os": "windows-2022",
        "user": {"name": "ci", "groups": ["docker-users"]},
        "cuda": {"version": "13.0", "cudnn": "9", "redist": vendors.url},
        "writable": ["C:\\cache"],
        "run": [
            {"name": "a", "stage": "early", "shell": "powershell", "command": "'ps' > C:\\ps", "reboot": True},
            {"name": "b", "user": "ci", "secrets": ["TOKEN"], "command": "echo token=%TOKEN%"},
        ],
        "services": [{"name": "Spooler", "enabled": False}],
    }


def test_a_complete_runner_is_installed_once_and_then_sealed(scratch, tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", SIGNATURE)
    pwsh.find_pwsh()
    with Vendors() as vendors:
        plan = plan_machine(scratch, spec(vendors))
        with bench_for(scratch, plan) as bench:
            stock_prefix(scratch.project.cache, tmp_path / "machine")
            with isolated():
                machine = WindowsMachine(tmp_path / "machine", ADDRESS)
                try:
                    build(bench, machine)
                finally:
                    print(*machine.log, sep="\n")
                    machine.destroy()


def add_services(machine, *names):
    values = '"Type"=dword:00000010\n"Start"=dword:00000003\n"ErrorControl"=dword:00000001\n"ImagePath"="none.exe"\n'
    with (machine.disk / "system.reg").open("a") as registry:
        registry.writelines(f"\n[System\\\\CurrentControlSet\\\\Services\\\\{name}] 0\n{values}" for name in names)


def build(bench, machine):
    shutil.copytree(bench.job.bundle.folder, machine.path(bench.guest))
    for name, text in {
        "sshd.exe": "",
        "sshd_config": "AuthorizedKeysFile C:\\build\\keys",
        "keys": bench.public_key,
        "close.ps1": "Remove-NetFirewallRule -Name access",
    }.items():
        machine.path(f"C:\\build\\{name}").write_text(text)
    # Wine's service manager and the model of the cmdlets share nothing, so the former is told of sshd here too.
    add_services(machine, "edgeupdate", "sshd")
    machine.programs.state.write_text(json.dumps({"tasks": {EDGE_TASK: {"TaskName": EDGE_TASK, "State": "Ready"}}}))
    machine.launch(None, ACCESS)
    wait_for(lambda: bench.ssh("Administrator", ADDRESS, "exit").returncode == 0, "SSH")

    with bench.connected("Administrator", ADDRESS, close_access="C:\\build\\close.ps1"):
        changed = bench.play()
        # Each stand-in refuses to run while an earlier one's reboot is owed.
        assert machine.boots == 4
        assert machine.path("C:\\ps").read_text().strip() == "ps"
        assert machine.programs.ran_as.pop() == "ci" and "token=***" in bench.output
        check_programs(bench, machine)
        check_settings(bench, machine)
        assert bench.play() == []
        assert machine.boots == 4
        check_start_hook(bench, machine)
        changed += bench.play("seal.yml")
    check_sealed(machine)
    check_host_keys(machine)
    assert roles_of(changed) >= ON_A_WINDOWS_MACHINE
    assert SIGNATURE not in bench.output


def check_programs(bench, machine):
    commands = 'git --version & bash --version & aws --version & nvidia-smi & call "%CIBAKE_VCVARS%"'
    commands += ' & call "%CIBAKE_VCVARS_14_29%"'
    machine.path("C:\\job.cmd").write_text(commands.replace(" & ", "\r\n"))
    said = bench.ssh("Administrator", ADDRESS, "C:\\job.cmd").stdout
    assert all(
        text in said
        for text in ("2.55.0.windows.5", "aws-cli/2.33.10", "580.95.05", "x64 10.0.26100.0 -vcvars_ver=14.44")
    )
    assert "GNU bash" in said and "-vcvars_ver=14.29" in said
    assert machine.path("C:/Program Files (x86)/Windows Kits/10/Debuggers/x64/cdb.exe").is_file()
    assert machine.path(f"{stand_ins.LOGS}\\visual_studio.log").read_text().count("--installPath") == 1
    cuda = bench.plan.toolkits[0].prefix
    for path in ("bin\\nvcc.exe", "bin\\x64\\cudnn64_9.dll", "lib\\x64\\cublas.lib", "licenses\\cudnn\\LICENSE"):
        assert machine.path(f"{cuda}\\{path}").is_file()
    for targets in ("v160", "v170"):
        folder = f"{bench.plan.visual_studio.prefix}/MSBuild/Microsoft/VC/{targets}/BuildCustomizations"
        assert machine.path(f"{folder}/CUDA 13.0.props").is_file()


def check_settings(bench, machine):
    def registry(key, name):
        return bench.ssh("Administrator", ADDRESS, f"reg query HKLM\\{key} /v {name}").stdout.split()[-1]

    assert registry(r"SOFTWARE\Policies\Microsoft\Windows\WindowsUpdate\AU", "NoAutoUpdate") == "0x1"
    assert registry(r"SYSTEM\CurrentControlSet\Services\Spooler", "Start") == "0x4"
    model = json.loads(machine.programs.state.read_text())
    assert registry(r"SYSTEM\CurrentControlSet\Services\edgeupdate", "Start") == "0x4"
    assert model["tasks"][EDGE_TASK]["State"] == "Disabled"
    assert registry(r"SYSTEM\CurrentControlSet\Services\sshd", "Start") == "0x2"
    assert machine.path((machine.access / "service.sshd").read_text().strip('"')).is_file()
    assert "AuthenticationMethods publickey" in machine.path("C:/ProgramData/ssh/sshd_config").read_text()
    protected = [json.loads(text) for text in re.findall(r'"protected": (\{\n[^}]*\})', bench.output)]
    assert {"C:\\tools", bench.plan.state, "C:\\ProgramData\\ssh"} <= {path for each in protected for path in each}
    member_of = {group for group, members in model["groups"].items() if "ci" in members}
    assert member_of == {"Users", "Performance Log Users", "docker-users"}
    assert {"C:\\actions-runner", "C:\\cache", "C:\\it's here"} <= set(model["exclusions"])

    # Wine does not keep an ACL, so these are the lists that the step handed to Windows.
    answers = [json.loads(text) for text in re.findall(r'"granted": (\{\n[^}]*\})', bench.output)]
    acls = {path.lower(): read_dacl(sddl) for answer in answers for path, sddl in answer.items()}
    assert set(acls) == {"c:\\windows\\temp", "c:\\actions-runner", "c:\\cache"}
    job = Token("S-1-5-21-1-2-3-1001", ["S-1-5-32-545"], [])
    for acl in acls.values():
        assert granted(acl, job) & granted(inherited(acl, "S-1-5-18", folder=False), job) & MODIFY == MODIFY


def check_start_hook(bench, machine):
    plan = bench.plan

    def boot():
        assert machine.programs.run_script(machine.path(f"{plan.state}\\boot.ps1"))[0] == 0
        return machine.programs.ran_as

    task = json.loads(machine.programs.state.read_text())["tasks"][plan.agent.service]
    assert (task["Triggers"], task["Principal"]["UserId"]) == (["AtStartup"], "SYSTEM")
    hold, registration = machine.path(f"{plan.state}\\hold"), machine.path("C:\\actions-runner\\.runner")
    registration.touch()
    hold.write_text("")
    assert boot() == []
    script = (hook := machine.path(plan.agent.hook)).read_text()
    with bench.probed("Administrator", ADDRESS) as guest:
        assert errors_of("agent.hook", guest, plan) == ""
        hook.write_text("aws --version\n.\\run.cmd\n.\\config.cmd")
        assert "calls what the image lacks: .\\config.cmd (line 3)\n" in errors_of("agent.hook", guest, plan)
        hook.write_text("if ($true) {")
        assert "cannot parse" in errors_of("agent.hook", guest, plan)
    hook.write_text(script)
    hold.unlink()
    assert boot() == ["ci"]
    wait_for(machine.path("C:\\actions-runner\\ran").exists, "the agent")
    hook.write_text("New-Item own-script-ran")  # as an autoscaler's, it uses the folder
    ran = machine.path("C:\\actions-runner\\own-script-ran")
    for machine.groups in (["default", FAST_LAUNCH_GROUP], []):  # Fast Launch's instance; a runner without metadata
        boot()
        assert ran.exists() == (machine.groups == [])
    hold.touch()


def check_sealed(machine):
    wait_for(lambda: any(line.startswith("shutdown /s") for line in machine.log), "the shutdown after Sysprep")
    state = {path.name for path in machine.path("C:\\ProgramData\\cibake").iterdir()}
    assert state == {"boot.ps1", "manifest.json", "receipts", "vcvars.cmd", "vcvars-14.44.cmd", "vcvars-14.29.cmd"}
    assert not machine.path("C:\\build").exists()
    assert [rule.name for rule in machine.access.glob("rule.*")] == ["rule.sshd"]
    assert "cibake-seal" not in json.loads(machine.programs.state.read_text())["tasks"]


def check_host_keys(machine):
    """At a verification's first boot, the image's own sshd has made keys already."""
    machine.stop()  # or its shutdown, which ends every script, could end this one
    for name, written in (("rsa", 2000), ("ed25519", 1000)):
        (key := machine.path(f"C:/ProgramData/ssh/ssh_host_{name}_key")).touch()
        os.utime(key, (written, written))
    given = "$access = 'C:\\none'\n$given = @{ place = $access; state = 'C:\\state'; sshd_saved = 1500 }\n"
    script = machine.folder / "first-boot.ps1"
    script.write_text(given + (resources.TEMPLATES / "user-data/windows-first-boot.ps1").read_text())
    machine.programs.run_script(script)
    leftovers = json.loads(machine.path("C:/state/first-boot.json").read_text())["leftovers"]
    assert [each["path"].rpartition("_host_")[2] for each in leftovers] == ["ed25519_key"]
