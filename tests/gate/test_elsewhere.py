"""`verify --on`, against servers on loopback."""

import asyncio
import json
import os
import secrets
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.breaking import library
from support.cli import Scratch
from support.cloud.machines.windows import WindowsMachine, stock_prefix
from support.cloud.machines.wsman import WinrmServer

import cibake
from cibake.base.files import remove_tree
from cibake.host.podman import Podman
from cibake.targets.wine.endpoint import _pump, asyncssh, serving
from cibake.targets.wine.prefix import Prefix, copy_prefix
from cibake.transport.ssh import make_key

NEED_NO_SPEC = {"audit.binaries", "temp.use", "environment.shells", "environment.headroom", "system.roots"}
ON_WINDOWS = [
    "click",
    "filelock",
    "httpx",
    "jinja2",
    "packaging",
    "pydantic",
    "pytest",
    "pytest-testinfra",
    "ruamel.yaml",
    "uv",
]
# Rust's standard library needs this function of Windows, which Wine 8 lacks.
RANDOMNESS = """
char SystemFunction036(void*, unsigned long);
int ProcessPrng(void* data, unsigned long long size) { return SystemFunction036(data, size); }
"""


def statuses(report):
    return {result["check"]: result["status"] for result in report["results"]}


def report_on(scratch, *arguments):
    """Whatever the verdict."""
    with scratch.start("verify", *arguments, "--json") as process:
        stdout, stderr = process.communicate()
    assert process.returncode in (0, 1), stderr
    report = json.loads(stdout)
    assert report["complete"]
    assert report["passed"] == (process.returncode == 0)
    return report


def trust(scratch, folder, port, host_key):
    (folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {host_key}")
    settings = f"IdentityFile {folder}/key\nIdentitiesOnly yes\nUserKnownHostsFile {folder}/known_hosts\n"
    (folder / "ssh_config").write_text(settings)
    scratch.env["CIBAKE_SSH_CONFIG"] = str(folder / "ssh_config")


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("ssh://", "does not name a machine"),
        ("ssh://-oProxyCommand=x", "does not name a machine"),
        ("ssh://ci@127.0.0.1:port", "does not name a machine"),
        ("local://elsewhere", "does not name a machine"),
        ("telnet://127.0.0.1", "does not name a machine"),
        ("winrm://127.0.0.1", "does not name a login"),
        ("winrm://ci@127.0.0.1", "set CIBAKE_WINRM_PASSWORD"),
        ("winrm://ci:hunter2@127.0.0.1", "a password in the URL"),
    ],
)
def test_a_wrong_url_is_bad_input(scratch, url, words):
    scratch.env.pop("CIBAKE_WINRM_PASSWORD", None)
    said = scratch.run("verify", "--on", url, code=2).stderr
    assert words in said
    assert "hunter2" not in said


def test_an_image_for_another_system_and_no_image_at_all_are_bad_input(scratch):
    assert "cannot run windows-cpu" in scratch.run("verify", "windows-cpu", "--on", "local://", code=2).stderr
    assert "nothing to verify" in scratch.run("verify", code=2).stderr


@pytest.mark.slow
def test_a_job_checks_its_own_machine_and_leaves_its_checkout_alone(scratch, tmp_path):
    scratch.write("verify/test_unrelated.py", "raise SystemExit")
    scratch.env |= {"RUNNER_TEMP": str(tmp_path / "absent"), "A_TOKEN": "hunter2" * 15_000}
    before = sorted(scratch.root.rglob("*"))
    report = report_on(scratch, "--on", "local://")
    assert statuses(report).keys() >= NEED_NO_SPEC
    assert not {"tools.path", "files.unchanged", "verify/test_unrelated.py"} & statuses(report).keys()
    assert statuses(report)["temp.use"] == statuses(report)["environment.headroom"] == "failed"
    assert "A_TOKEN is 105,000 characters long" in json.dumps(report)
    assert "hunter2" not in json.dumps(report)
    assert sorted(scratch.root.rglob("*")) == before


@contextmanager
def ssh_into(start, env, public_key):
    """An SSH server whose commands run after `start`."""

    async def execute(session):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = await asyncio.create_subprocess_exec(*start, session.command, env=env, **pipes)
        feeding = asyncio.create_task(_pump(session.stdin, process.stdin))
        feeding.add_done_callback(lambda _: process.stdin.close())
        await asyncio.gather(_pump(process.stdout, session.stdout), _pump(process.stderr, session.stderr))
        session.exit(await process.wait())
        feeding.cancel()

    async def listen():
        keys = {"server_host_keys": [key], "authorized_client_keys": asyncssh.import_authorized_keys(public_key)}
        return await asyncssh.listen("127.0.0.1", 0, config=None, process_factory=execute, encoding=None, **keys)

    key, loop = asyncssh.generate_private_key("ssh-ed25519"), asyncio.new_event_loop()
    server = loop.run_until_complete(listen())
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield server.get_port(), key.export_public_key().decode()
    finally:
        loop.call_soon_threadsafe(server.close)
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


@pytest.mark.slow
def test_a_linux_login_without_privileges_is_checked_over_ssh_and_nothing_stays(shipped, scratch, tmp_path):
    podman, name = Podman(scratch.project), f"cibake-test-{secrets.token_hex(4)}"
    options = ["--detach", f"--name={name}", "--network=none", "--user=ci"]
    podman.run("run", *options, shipped("linux-cpu").artifact, "sleep", "infinity")
    try:
        start = [podman.path, "exec", "--interactive", "--workdir=/home/ci", name, "sh", "-c"]
        with ssh_into(start, podman.env, make_key(tmp_path / "key")) as (port, host_key):
            trust(scratch, tmp_path, port, host_key)
            report = report_on(scratch, "--on", f"ssh://ci@127.0.0.1:{port}")
            (tmp_path / "known_hosts").write_text("")
            assert "cannot reach" in scratch.run("verify", "--on", f"ssh://ci@127.0.0.1:{port}", code=3).stderr
        assert report["passed"], report["objections"]
        assert statuses(report).keys() >= NEED_NO_SPEC
        changes = podman.run("diff", name).stdout.splitlines()
        assert [line for line in changes if line.startswith(("A /home", "A /tmp", "A /var", "D "))] == []
    finally:
        podman.run("rm", "--force", "--time=0", name)


@pytest.mark.slow
def test_windows_is_checked_over_ssh_and_over_winrm_and_nothing_stays(scratch, tmp_path):
    machine = WindowsMachine(tmp_path / "windows", "127.0.0.1")
    stock_prefix(scratch.project.cache, machine.folder)
    prefix, drive = machine.prefix(), machine.disk / "drive_c"
    machine.path("C:/windows/test-cloud.port").write_text(str(machine.programs.port))
    machine.path("C:/windows/system32/WindowsPowerShell/v1.0/powershell.exe").unlink()  # the model runs only files
    winrm = WinrmServer(machine.start, ("Administrator", "s3cret&"), machine.folder)
    try:
        with machine.programs, prefix.running(), winrm, serving(prefix, make_key(tmp_path / "key")) as ssh:
            before = set(drive.rglob("*"))
            trust(scratch, tmp_path, ssh.port, ssh.host_key)
            url = f"winrm://Administrator@127.0.0.1:{winrm.server_port}"
            scratch.env["CIBAKE_WINRM_PASSWORD"] = "wrong"
            assert "cannot reach" in scratch.run("verify", "--on", f"{url}?certificate=any", code=3).stderr
            scratch.env["CIBAKE_WINRM_PASSWORD"] = "s3cret&"
            assert "certificate" in scratch.run("verify", "--on", url, code=3).stderr.lower()
            for way in (f"ssh://Administrator@127.0.0.1:{ssh.port}", f"{url}?certificate=any"):
                report = report_on(scratch, "--on", way)
                assert report["passed"], report["objections"]
                assert statuses(report).keys() >= NEED_NO_SPEC | {"temp.acl", "temp.names", "environment.dlls"}
                assert set(drive.rglob("*")) == before
    finally:
        remove_tree(machine.disk)


@pytest.mark.slow
def test_cibake_itself_runs_on_windows_to_check_its_own_machine(shipped, tmp_path):
    prefix = Prefix(tmp_path / "prefix", "ci", {"TMPDIR": str(tmp_path)})
    copy_prefix(Path(shipped("windows-cpu").artifact), prefix.folder)
    site, work = prefix.folder / "drive_c/tools/python/Lib/site-packages", Scratch(prefix.folder / "drive_c/work")
    try:
        platform = ["--python-platform=x86_64-pc-windows-msvc", "--python-version=3.11", f"--target={site}"]
        install = [sys.executable, "-m", "uv", "pip", "install", "--quiet", f"--python={sys.executable}", *platform]
        subprocess.run([*install, *ON_WINDOWS], check=True)
        library(site / "pydantic_core/bcryptprimitives.dll", RANDOMNESS)
        (prefix.folder / "dosdevices/s:").symlink_to(Path(cibake.__file__).parents[2])
        (site / "cibake.pth").write_text("S:\\src\n")
        with prefix.running():
            argv = prefix.command("wine", "python", "-B", "-m", "cibake", "verify", "--on", "local://", "--json")
            done = subprocess.run(argv, env=prefix.env, cwd=work.root, input="", capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        assert statuses(json.loads(done.stdout)).keys() >= NEED_NO_SPEC | {"temp.names"}
        assert os.listdir(work.root) == ["images"]
    finally:
        remove_tree(prefix.folder)
