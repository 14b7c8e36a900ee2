"""One VM: its hardware, its cloud-init seed, and the way into it. Packer starts a build's, and cibake the others."""

import json
import os
import re
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import repeat
from pathlib import Path

from cibake.base.errors import ToolError
from cibake.base.retry import attempts
from cibake.host.qemu import CPU_MODELS, MACHINE_TYPE, QEMU
from cibake.host.tools import logged, require
from cibake.host.workspace import Workspace
from cibake.settings import Vm
from cibake.transport.remote import Remote, UnreachableError
from cibake.transport.ssh import Ssh, make_key, only_this_key

_BOOT_TIME = {"kvm": 300, "tcg": 1800}  # seconds, on a busy machine
_CONSOLE_LINES = 15
_CONTROL = re.compile(r"\x1b(\[[0-9;?=!]*[A-Za-z]|[\]P][^\x07\x1b]*|.)|[\x00-\x08\x0b-\x1f]")
# What the BIOS, GRUB, the kernel, the initramfs and systemd say when they give up.
_DEAD_END = re.compile(
    r"No bootable device|grub( rescue)?> |Failed to boot both|Kernel panic|\(initramfs\) |in emergency mode"
)
_UNTIL_CLOUD_INIT_ENDS = "until [ -e /run/cloud-init/result.json ]; do sleep 2; done"


class Machine:
    """Its files are in the workspace's private folder, whose path QEMU's options can hold without escapes."""

    def __init__(
        self, workspace: Workspace, settings: Vm, accelerator: str, *, network: bool = False, port: int | None = None
    ) -> None:
        """`network` gives it a route out, unless the settings decide that."""
        self.workspace, self.settings, self.accelerator = workspace, settings, accelerator
        # Under TCG a second processor makes each one slower, and a build seldom uses it.
        self.cpus = settings.cpus or (1 if accelerator == "tcg" else min(len(os.sched_getaffinity(0)), 4))
        self.boot_timeout = settings.boot_timeout or _BOOT_TIME[accelerator]
        self.errors = workspace.private / "qemu.log"
        self.console = workspace.private / "console.log"
        self._network = network if settings.network is None else settings.network
        self._private = workspace.private
        self._disks: list[str] = []
        self.address = ("127.0.0.1", port or _free_port())

    def make_key(self) -> str:
        """Returns the public half."""
        return f"{make_key(self._private / 'key')} cibake-vm"

    def seed(self, public_key: str, user_data: str) -> None:
        folder = self._private / "seed"
        folder.mkdir()
        (folder / "meta-data").write_text(json.dumps({"instance-id": self.workspace.id, "public-keys": [public_key]}))
        (folder / "user-data").write_text(user_data, encoding="utf-8")
        self._disks.append(f"driver=vvfat,label=CIDATA,dir={folder}")

    def attach(self, disk: Path) -> None:
        """Add a raw disk, read-only."""
        (self._private / disk.name).symlink_to(disk)
        self._disks.append(f"driver=file,filename={self._private / disk.name}")

    def options(self) -> list[tuple[str, str]]:
        """All but the root disk, and what Packer has arguments for."""
        host, port = self.address
        restrict = "off" if self._network else "on"
        options = [
            ("-netdev", f"user,id=user.0,restrict={restrict},ipv6=off,hostfwd=tcp:{host}:{port}-:22"),
            ("-device", "virtio-net,netdev=user.0,romfile="),
            ("-device", "virtio-rng"),
            ("-smbios", "type=1,serial=ds=nocloud"),  # so cloud-init looks for nothing but the seed
            ("-serial", f"file:{self.console}"),
            ("-pidfile", str(self._private / "qemu.pid")),
            ("-display", "none"),
            ("-vnc", "none"),
            ("-vga", "none"),
        ]
        for number, disk in enumerate(self._disks):  # in late slots, since the BIOS boots the first disk
            options.append(("-blockdev", f"node-name=disk{number},read-only=on,{disk}"))
            options.append(("-device", f"virtio-blk,drive=disk{number},addr={16 + number:#x}"))
        return options

    @contextmanager
    def running(self, disk: Path) -> Iterator["subprocess.Popen[bytes]"]:
        """Boot a qcow2 without Packer, and cut its power afterwards."""
        (self._private / "root.qcow2").symlink_to(disk)
        options = [
            ("-machine", f"{MACHINE_TYPE},accel={self.accelerator}"),
            ("-cpu", CPU_MODELS[self.accelerator]),
            ("-smp", str(self.cpus)),
            ("-m", str(self.settings.memory)),
            ("-drive", f"file={self._private / 'root.qcow2'},format=qcow2,if=virtio,cache=unsafe,discard=unmap"),
            *self.options(),
        ]
        argv = [require(QEMU, why="to run a VM"), *(word for option in options for word in option)]
        with self.errors.open("ab") as log:
            env, nothing = os.environ | self.workspace.env, subprocess.DEVNULL
            process = subprocess.Popen(logged(argv), env=env, stdin=nothing, stdout=log, stderr=log, process_group=0)
        try:
            for _ in attempts("QEMU is starting", repeat(0.1)):
                if self.console.exists() or process.poll() is not None:
                    break
            yield process
        finally:
            process.kill()
            process.wait()

    def reach(self, login: str) -> Remote:
        """Wait until it takes the key, and cloud-init has finished."""
        seconds = self.boot_timeout
        try:
            # QEMU accepts a connection before the guest can, so the first tries must not wait long.
            self.ssh(login, connect_timeout=20).wait(seconds, self._refuse_dead_end)
            remote = self.ssh(login, connect_timeout=120)
            remote.run("sh", "-c", _UNTIL_CLOUD_INIT_ENDS, timeout=seconds)
        except UnreachableError as error:
            fix = "check that the image still starts sshd and cloud-init, or raise `boot_timeout` under [vm]"
            raise ToolError(f"the VM never let cibake in: {error.problem}", fix=fix) from None
        return remote

    def ssh(self, login: str, connect_timeout: int) -> Ssh:
        options = only_this_key(self._private / "key", self._private / "known_hosts")
        options.append(f"-oConnectTimeout={connect_timeout}")
        return Ssh(self.address[0], windows=False, user=login, port=self.address[1], sudo=True, options=options)

    def _refuse_dead_end(self) -> None:
        if not (self._private / "qemu.pid").exists():  # QEMU writes it at once, and removes it at its end
            raise ToolError("the VM stopped before it let cibake in", fix="run `cibake doctor --target vm`")
        if found := _DEAD_END.search(_text(self.console)):
            fix = "check what the spec's steps do to GRUB, the kernel, the initramfs and /etc/fstab"
            raise ToolError(f"the VM cannot boot ({found[0].strip()})", fix=fix)

    @contextmanager
    def explaining(self, log: Path | None = None) -> Iterator[None]:
        """An error gets what QEMU and the serial console said last, and `log` gets all of it."""
        sources = {"QEMU said": self.errors, "the serial console's last lines": self.console}
        try:
            yield
        except ToolError as error:
            if error.where:  # the user's own step or task, whose last lines these would push out of sight
                raise
            for title, path in sources.items():
                if lines := [line[:200] for line in _text(path).splitlines() if line.strip()][-_CONSOLE_LINES:]:
                    error.problem += f"\n  {title}:" + "".join(f"\n    {line}" for line in lines)
            raise
        finally:
            if log:
                with log.open("a", encoding="utf-8") as stream:
                    stream.writelines(map(_text, sources.values()))


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return int(free.getsockname()[1])


def _text(path: Path) -> str:
    return _CONTROL.sub("", path.read_bytes().decode(errors="replace")) if path.exists() else ""
