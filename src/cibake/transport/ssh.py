"""SSH, through OpenSSH's own client."""

import shlex
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cibake.base.errors import ToolError
from cibake.host.tools import require, said
from cibake.transport.remote import Remote

_ALWAYS = ("BatchMode=yes", "ConnectTimeout=10", "ServerAliveInterval=15", "ServerAliveCountMax=8", "LogLevel=ERROR")


def make_key(path: Path) -> str:
    """Write a new private key, and return its public half."""
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

    key = Ed25519PrivateKey.generate()
    path.touch(mode=0o600)
    path.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption()))
    return key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode()


def only_this_key(key: Path, known_hosts: Path) -> list[str]:
    """Options for a machine that we launched: none of the user's settings, and its first host key is its only one."""
    settings = [
        f"IdentityFile={_file(key)}",
        "IdentitiesOnly=yes",
        "IdentityAgent=none",
        "PreferredAuthentications=publickey",
        f"UserKnownHostsFile={_file(known_hosts)}",
        "StrictHostKeyChecking=accept-new",
        "UpdateHostKeys=no",
    ]
    return ["-F", "/dev/null", *(f"-o{setting}" for setting in settings)]


class Ssh(Remote):
    """Without `options`, the user's own ssh settings, keys and known hosts apply."""

    def __init__(
        self,
        host: str,
        *,
        windows: bool,
        user: str | None = None,
        port: int | None = None,
        sudo: bool = False,
        options: Sequence[str] = (),
    ) -> None:
        super().__init__(f"{user}@{host}" if user else host, windows=windows, sudo=sudo)
        self._host = host
        self._user = user
        settings = [*_ALWAYS, *([f"User={user}"] if user else []), *([f"Port={port}"] if port else [])]
        self._options = [*options, *(f"-o{setting}" for setting in settings)]

    def argv(self, line: str) -> list[str]:
        return [require("ssh", why="to reach the machine"), *self._options, "-T", "--", self._host, line]

    def shell(self) -> list[str]:
        """With a terminal, if this side has one."""
        return ["-t" if word == "-T" else word for word in super().shell()]

    def ansible_variables(self) -> dict[str, Any]:
        sharing = ["-oControlMaster=auto", "-oControlPersist=120s"]
        variables = {"ansible_host": self._host, "ansible_ssh_args": shlex.join([*self._options, *sharing])}
        login = {"ansible_user": self._user} if self._user else {}
        return variables | login | ({"ansible_shell_type": "cmd"} if self.windows else {"ansible_become": self.sudo})

    def upload(self, folder: Path, place: str) -> None:
        if not self.windows:
            super().upload(folder, place)
            return
        # SFTP, since older Win32-OpenSSH servers stall on a long standard input.
        self.make_folder(place)
        to = _quoted("/" + place.replace("\\", "/"))
        with tempfile.TemporaryFile() as batch:
            batch.write(f"lcd {_quoted(str(folder))}\ncd {to}\nput -r *\n".encode())
            batch.seek(0)
            host = f"[{self._host}]" if ":" in self._host else self._host
            sftp = require("sftp", why="to copy files to Windows")
            done = self._call([sftp, *self._options, "-b", "-", "--", host], batch, 1800)
        if done.returncode:
            problem = f"cannot copy files to {place} on {self.name}: {said(done)}"
            raise ToolError(problem, fix="check the free space there, and that sshd offers SFTP")


def _file(path: Path) -> str:
    """As a setting's value, which ssh splits at spaces and in which it expands %."""
    return _quoted(str(path).replace("%", "%%"))


def _quoted(path: str) -> str:
    return '"' + path.replace("\\", "\\\\").replace('"', '\\"') + '"'
