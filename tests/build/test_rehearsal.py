"""A rehearsal really runs pwsh, and never passes over what Wine only pretends to run."""

import json
import subprocess
from pathlib import Path

import pytest
from support import stand_ins

from cibake.project import cache_folder
from cibake.targets.wine.endpoint import serving
from cibake.targets.wine.prefix import Prefix, blank_prefix, copy_prefix
from cibake.targets.wine.skips import empty_32_bit_program, noticing_custom_actions
from cibake.transport.ssh import make_key

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("rehearsal")]
MSI = """<Wix xmlns="http://schemas.microsoft.com/wix/2006/wi">
  <Product Id="*" Name="Old" Language="1033" Version="1.0" Manufacturer="Stand-in"
           UpgradeCode="6d1f6a52-8c1b-4b5e-9d53-0a4c1f0e7a12">
    <Package InstallerVersion="200"/>
    <Directory Id="TARGETDIR" Name="SourceDir"/>
    <Binary Id="Action" SourceFile="old.exe"/>
    <CustomAction Id="Act" BinaryKey="Action" DllEntry="Act" Return="ignore"/>
    <InstallExecuteSequence><Custom Action="Act" After="InstallFinalize"/></InstallExecuteSequence>
  </Product></Wix>"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Runs a line as a build's task would. Gives its status, and what Wine skipped."""
    folder = tmp_path_factory.mktemp("rehearsal")
    prefix, skipped = Prefix(folder / "prefix", "ci", {"TMPDIR": str(folder)}), []
    copy_prefix(blank_prefix(cache_folder(), "ci", prefix.marks), prefix.folder)
    drive = prefix.folder / "drive_c"
    (drive / "old.exe").write_bytes(empty_32_bit_program())
    (drive / "new.exe").write_bytes(stand_ins.saying("hello"))
    (drive / "arm.exe").write_bytes(stand_ins.saying("hello").replace(b"PE\0\0\x64\x86", b"PE\0\0\x64\xaa", 1))
    (drive / "hides.cmd").write_text("@setx NAME value >nul 2>&1\r\n@exit /b 0\r\n")
    (drive / "old.wxs").write_text(MSI)
    subprocess.run(["wixl", "--arch", "x64", "old.wxs"], cwd=drive, check=True)
    (drive / "new.msi").write_bytes(stand_ins.windows_aws_cli("2.0.0"))
    key = make_key(folder / "key")
    with noticing_custom_actions(prefix.folder), prefix.running(), serving(prefix, key, skipped) as endpoint:
        (folder / "known").write_text(f"[127.0.0.1]:{endpoint.port} {endpoint.host_key}")
        ssh = ["ssh", "-F/dev/null", "-oIdentitiesOnly=yes", f"-oUserKnownHostsFile={folder}/known", f"-i{folder}/key"]

        def run(line):
            skipped.clear()
            done = subprocess.run([*ssh, f"-p{endpoint.port}", "ci@127.0.0.1", line], input=b"", capture_output=True)
            return done.returncode, "; ".join(each.reason for each in skipped)

        yield run


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (r"C:\old.exe & exit 0", r"C:\old.exe, which is a 32-bit program"),
        (r"msiexec /i C:\old.msi /qn", "32-bit custom action"),
        (r"C:\hides.cmd", "Wine's setx"),
        ("powershell -Command exit", "Wine's powershell"),
        (r"C:\arm.exe", ""),  # x86-64 Windows refuses it too
    ],
)
def test_what_wine_cannot_run_fails_its_task(run, line, words):
    code, skipped = run(line)
    assert code != 0 and words in skipped


def test_what_wine_can_run_passes(run):
    assert run(r"C:\new.exe") == run(r"msiexec /i C:\new.msi /qn") == (0, "")


def test_a_stub_that_only_reports_is_named(run):
    assert run("systeminfo") == (0, "Wine's systeminfo reports success without doing anything")


def test_a_32_bit_installer_stops_the_build(scratch):
    (scratch.root / "setup.exe").write_bytes(empty_32_bit_program())
    download = {"name": "old", "url": (scratch.root / "setup.exe").as_uri(), "kind": "installer"}
    scratch.write("images/x.yaml", json.dumps({"os": "windows-2022", "downloads": [download]}))
    scratch.run("lock", "x")
    said = scratch.run("build", "x", code=2).stderr
    assert "setup.exe, which is a 32-bit program" in said and "targets: [ami]" in said


def test_pwsh_runs_in_steps_roles_and_smoke_jobs(scratch):
    scratch.write("roles/own/tasks/main.yml", r"- ansible.builtin.raw: pwsh -Command New-Item C:\by-role")
    spec = {
        "os": "windows-2022",
        "tools": {"pwsh": "7"},
        "files": [{"from": "../old.exe", "to": r"C:\old\old.exe"}],
        "roles": ["own"],
        "run": [{"name": "step", "command": r"pwsh -Command New-Item C:\by-step"}],
        "smoke": [
            {"name": "pwsh", "command": "pwsh -Command exit 7"},
            {"name": "old", "command": r"C:\old\old.exe"},
            {"name": "query", "command": "systeminfo"},
            {"name": "elsewhere", "command": r"C:\old\old.exe", "targets": ["ami"]},
        ],
    }
    (scratch.root / "old.exe").write_bytes(empty_32_bit_program())
    scratch.write("images/x.yaml", json.dumps(spec))
    scratch.run("lock", "x")
    drive = Path(scratch.json("build", "x")["artifact"], "drive_c")
    assert (drive / "by-step").is_file() and (drive / "by-role").is_file()
    assert not (drive / "windows/syswow64/msiexec.exe").exists() or (drive / "windows/syswow64/ntdll.dll").exists()
    report = scratch.json("verify", "x", code=1)
    smoke = {each["subject"]: each for each in report["results"] if each["check"] == "smoke.run"}
    assert "exited with status 7" in smoke["pwsh"]["findings"][0]["problem"]
    assert "32-bit program" in smoke["old"]["findings"][0]["problem"]
    assert smoke["query"]["status"] == "not run" and "systeminfo" in smoke["query"]["detail"]
    assert "the smoke job elsewhere" in report["left_out"]
    [loads] = (each for each in report["results"] if (each["check"], each["subject"]) == ("libraries.load", "pwsh"))
    assert loads["status"] == "passed" and int(loads["detail"].split()[0]) < 50  # the native DLLs alone, of 781
