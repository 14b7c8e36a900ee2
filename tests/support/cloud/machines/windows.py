"""A Windows instance: a Wine prefix, with the part of EC2Launch, the service manager and the firewall played here.

Its user data really runs, in Linux pwsh. A port opens only once that has made a listener and a firewall rule, and
SSH admits only the keys in the file that the service's own sshd_config names.
"""

import os
import re
import secrets
import shutil
import subprocess
import threading
import traceback
from contextlib import ExitStack, suppress
from pathlib import Path

from cibake.base.files import remove_tree
from cibake.targets.wine.endpoint import serving
from cibake.targets.wine.prefix import Prefix, blank_prefix, copy_prefix
from support.cloud.machines.ports import Port
from support.cloud.machines.programs import PROGRAMS, Programs
from support.cloud.machines.wsman import WinrmServer

RUN_ONCE = "C:/ProgramData/Amazon/EC2Launch/state/.run-once"


class _Prefix(Prefix):
    @property
    def env(self):
        native = ",".join(path.rpartition("/")[2] for path in PROGRAMS)
        return super().env | {"WINEDLLOVERRIDES": f"{super().env['WINEDLLOVERRIDES']};{native}=native"}


def stock_prefix(cache, folder):
    """A stock Windows Server: a blank prefix, with the programs that the test cloud answers for."""
    folder.mkdir(parents=True)
    prefix, shim = folder / "prefix", folder / "shim.exe"
    copy_prefix(blank_prefix(cache, "Administrator", {"TMPDIR": str(folder)}), prefix)
    source = Path(__file__).with_name("shim.c")
    subprocess.run(["x86_64-w64-mingw32-gcc", "-municode", "-s", source, "-o", shim, "-lws2_32"], check=True)
    for name in PROGRAMS:
        (path := prefix / "drive_c" / name).parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        shutil.copy(shim, path)
    # Every Windows has it, and pwsh links to it. Wine has none.
    library = ["-shared", "-s", "-xc", "-", "-o", prefix / "drive_c/windows/system32/mi.dll"]
    subprocess.run(["x86_64-w64-mingw32-gcc", *library], input=b"void *mi_clientFT_V1;", check=True)
    (prefix / "access").mkdir()
    return prefix


class WindowsMachine:
    """`folder/prefix` is its disk. `admitted` holds the ports that its security group lets through."""

    def __init__(self, folder, address, admitted=(22, 5986), powered_off=lambda: None):
        self.folder, self.address, self._admitted, self._powered_off = folder, address, admitted, powered_off
        self.disk = folder / "prefix"
        self.access = self.disk / "access"  # see access.ps1
        self.password = None
        self.groups = ["default"]  # as the metadata service names them; none turns that off
        self.log = []
        self.boots = 0
        self.programs = Programs(self)
        self.launch_done = threading.Event()
        self._ports, self._servers = {}, {}
        self._lasting, self._lock = ExitStack(), threading.RLock()
        self._next, self._ending, self._thread = None, threading.Event(), None

    def path(self, windows_path):
        """Where a file of the guest's is on this machine, whatever its case."""
        found = self.disk / "drive_c"
        for name in filter(None, re.split(r"[\\/]", re.sub(r"(?i)^c:", "", windows_path))):
            others = os.listdir(found) if found.is_dir() and not (found / name).exists() else []
            found /= next((other for other in others if other.lower() == name.lower()), name)
        return found

    def prefix(self, user="Administrator"):
        return _Prefix(self.disk, user, {"TMPDIR": str(self.folder)})

    def start(self, line, user="Administrator", **streams):
        (argv, env), pipe = self.prefix(user).shell(line), subprocess.PIPE
        return subprocess.Popen(
            argv,
            env=env,
            cwd=self.disk / "drive_c",
            start_new_session=True,
            **{"stdin": pipe, "stdout": pipe, "stderr": pipe} | streams,
        )

    def launch(self, public_key, user_data):
        """EC2Launch does nothing with the key but encrypt the password."""
        self._thread = threading.Thread(target=self._live, args=(user_data,), daemon=True)
        self._thread.start()

    def _live(self, user_data):
        try:
            with self._lasting:
                self._lasting.enter_context(self.programs)
                self.path("C:/windows/test-cloud.port").write_text(str(self.programs.port))
                while self._boot(user_data) == "restart":
                    pass
        except Exception:
            self.log.append(traceback.format_exc())
        if self._next != "pulled":
            self._powered_off()

    def _boot(self, user_data):
        with self.prefix().running():
            self.boots += 1
            self.launch_done.clear()
            for running in self.access.glob("running.*"):
                running.unlink()
            for service in self.access.glob("service.*"):
                service.with_stem("running").touch()
            self.programs.start_boot_tasks()
            self._run_user_data(user_data)
            self.launch_done.set()
            self.open_ports()
            self._ending.wait()
            with self._lock:
                self._close_ports(*self._ports)
                self.launch_done.clear()
                if self._next == "restart":
                    self._ending.clear()
                return self._next

    def _run_user_data(self, user_data):
        if (mark := self.path(RUN_ONCE)).exists():
            return
        mark.parent.mkdir(parents=True, exist_ok=True)
        mark.touch()
        self.programs.set_image_state("IMAGE_STATE_COMPLETE")
        self.password = secrets.token_urlsafe(16) + '&"%'
        if script := re.search(r"(?s)<powershell>(.*)</powershell>", user_data):
            (self.folder / "user-data.ps1").write_text(script[1])
            self.programs.run_script(self.folder / "user-data.ps1")

    def open_ports(self):
        """Bring the ports in line with the guest's services, listeners and firewall."""
        with self._lock:
            if not self.launch_done.is_set():
                return
            allowed = {int(rule.read_text()) for rule in self.access.glob("rule.*")} & set(self._admitted)
            listening = {22: self._authorized_keys(), 5986: (self.access / "listener.HTTPS").exists()}
            self._close_ports(*(number for number in self._ports if number not in allowed or not listening[number]))
            for number in allowed - set(self._ports):
                if listening[number]:
                    self._ports[number] = Port(self.address, number, self._server(number, listening[number]))

    def _close_ports(self, *numbers):
        for number in numbers:
            self._ports.pop(number).close()

    def _authorized_keys(self):
        for running in self.access.glob("running.*"):
            program, _, settings = running.with_stem("service").read_text().partition(" -f ")
            if program.endswith("sshd.exe") and self.path(program).is_file():
                (host_key := self.path("C:/ProgramData/ssh/ssh_host_rsa_key")).parent.mkdir(exist_ok=True)
                host_key.touch()  # where sshd makes its own
                keys = re.search(r"(?m)^AuthorizedKeysFile (.+)", self.path(settings).read_text())[1]
                return self.path(keys).read_text()
        return None

    def _server(self, number, keys):
        """The port of the server behind a guest's port. It outlasts a restart, as a host key does."""
        if number not in self._servers and number == 22:
            self._servers[number] = self._lasting.enter_context(serving(self.prefix(), keys)).port
        elif number not in self._servers:
            server = WinrmServer(self.start, ("Administrator", self.password), self.folder)
            self._servers[number] = self._lasting.enter_context(server).server_port
        return self._servers[number]

    def power(self, action):
        """`restart`, `off` from inside, or `pulled` from outside."""
        with self._lock:
            if self._next != "pulled":
                self._next = action
            self._ending.set()

    def stop(self):
        self.power("pulled")
        if self._thread:
            self._thread.join()

    def snapshot(self, name):
        copy_prefix(self.disk, saved := self.folder.with_name(name))
        return saved

    def destroy(self):
        self.stop()
        with suppress(FileNotFoundError):
            remove_tree(self.disk)
