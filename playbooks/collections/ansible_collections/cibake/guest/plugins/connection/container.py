"""Reaches the container of a build through `cibake.guest.listen`."""

import shlex
import socket
import time
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Self

from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.connection import ConnectionBase

DOCUMENTATION = """
name: container
short_description: Runs tasks in the container that cibake is building
description: Runs each command as root, through a socket that the container shares with the host.
extends_documentation_fragment:
  - connection_pipelining
options:
  socket:
    description: The socket's path on the host.
    vars:
      - name: cibake_socket
"""
STARTUP_SECONDS = 60


class Connection(ConnectionBase):
    transport = "cibake.guest.container"
    has_pipelining = True

    def _connect(self) -> Self:
        self._connected = True
        return self

    def _run(self, command: str, stdin: IO[bytes], stdout: IO[bytes]) -> tuple[int, bytes]:
        deadline, shared = time.monotonic() + STARTUP_SECONDS, Path(self.get_option("socket")).parent
        with socket.socket(socket.AF_UNIX) as link, TemporaryFile() as stderr:
            while link.connect_ex(self.get_option("socket")):
                if shared.with_name("stop").exists():  # Packer would wait for this playbook to end
                    raise AnsibleConnectionFailure("the build has stopped")
                if not (shared / "started").exists():  # its image is being loaded
                    deadline = time.monotonic() + STARTUP_SECONDS
                if time.monotonic() > deadline:
                    raise AnsibleConnectionFailure("the container does not answer")
                time.sleep(0.02)
            socket.send_fds(link, [b"\0"], [stdin.fileno(), stdout.fileno(), stderr.fileno()])
            link.sendall(command.encode())
            link.shutdown(socket.SHUT_WR)
            if not (code := link.recv(16)):
                raise AnsibleConnectionFailure("the container stopped")
            stderr.seek(0)
            return int(code), stderr.read()

    def exec_command(self, cmd: str, in_data: bytes | None = None, sudoable: bool = True) -> tuple[int, bytes, bytes]:
        with TemporaryFile() as stdin, TemporaryFile() as stdout:
            stdin.write(in_data or b"")
            stdin.seek(0)
            code, stderr = self._run(cmd, stdin, stdout)
            stdout.seek(0)
            return code, stdout.read(), stderr

    def _transfer(self, command: str, stdin: IO[bytes], stdout: IO[bytes]) -> None:
        code, stderr = self._run(command, stdin, stdout)
        if code:
            raise AnsibleError(stderr.decode(errors="replace"))

    def put_file(self, in_path: str, out_path: str) -> None:
        with Path(in_path).open("rb") as source, TemporaryFile() as nothing:
            self._transfer(f"cat > {shlex.quote(out_path)}", source, nothing)

    def fetch_file(self, in_path: str, out_path: str) -> None:
        with TemporaryFile() as nothing, Path(out_path).open("wb") as sink:
            self._transfer(f"cat {shlex.quote(in_path)}", nothing, sink)

    def close(self) -> None:
        self._connected = False
