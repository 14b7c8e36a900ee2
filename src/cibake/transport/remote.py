"""What both transports can do, given a way to run one command line."""

import os
import shlex
import subprocess
import tarfile
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, Any

from cibake.base.errors import ToolError
from cibake.base.retry import attempts, backoff
from cibake.host.tools import logged, said

UNREACHABLE = 255  # the exit code of ssh, and of our WinRM client, when the command never ran or the line dropped


class UnreachableError(ToolError):
    """The machine did not answer, or did not let us in."""


class Remote(ABC):
    """A machine that runs commands: through sh on Linux, and through cmd.exe on Windows."""

    def __init__(self, name: str, *, windows: bool, sudo: bool = False) -> None:
        self.name = name
        self.windows = windows
        self.sudo = sudo  # the login is not root, but may become it without a password

    @abstractmethod
    def argv(self, line: str) -> list[str]:
        """A program on this machine that runs `line` over there, with the same streams and exit code."""

    @abstractmethod
    def ansible_variables(self) -> dict[str, Any]:
        """The inventory's entry for this machine. It holds no secret."""

    def shell(self) -> list[str]:
        """A program on this machine that opens an administrator's shell over there."""
        return self.argv("cmd.exe" if self.windows else self.line("bash", "-l"))

    @property
    def env(self) -> dict[str, str]:
        """The variables that `argv` needs."""
        return dict(os.environ)

    def line(self, *words: str) -> str:
        """A command line for the machine's shell. On Linux it runs as root."""
        if self.windows:
            return subprocess.list2cmdline(words)
        return shlex.join(["sudo", "-n", *words] if self.sudo else words)

    def run(
        self, *words: str, stdin: IO[bytes] | None = None, check: bool = True, timeout: float = 900
    ) -> subprocess.CompletedProcess[str]:
        done = self._call(self.argv(self.line(*words)), stdin, timeout)
        if check and done.returncode:
            problem = f"`{words[0]}` exited with {done.returncode} on {self.name}: {said(done)}"
            raise ToolError(problem, fix="log in as an administrator, or as a user who may sudo without a password")
        return done

    def _call(self, argv: Sequence[str], stdin: IO[bytes] | None, timeout: float) -> subprocess.CompletedProcess[str]:
        fix = "check that the machine is up, that its firewall admits this one, and that the login is right"
        try:
            done = subprocess.run(
                logged(argv),
                env=self.env,
                stdin=stdin or subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=timeout,
            )
        except subprocess.TimeoutExpired:
            raise UnreachableError(f"{self.name} did not answer within {timeout:g} s", fix=fix) from None
        if done.returncode == UNREACHABLE:
            raise UnreachableError(f"cannot reach {self.name}: {said(done)}", fix=fix)
        return done

    def wait(self, seconds: float, meanwhile: Callable[[], object] = lambda: None) -> None:
        """Until the machine lets us in. `meanwhile` is called after each refusal, and may raise to give up."""
        for _ in attempts(f"cannot reach {self.name}", backoff(0.65, 10, factor=1.3), seconds=seconds):
            try:
                self.run("echo", "ready", check=False, timeout=120)
                return
            except UnreachableError as error:
                failure = error
            meanwhile()
        raise failure

    def make_folder(self, place: str) -> None:
        if self.windows:
            self.run("if", "not", "exist", place, "mkdir", place)
        else:
            self.run("install", "-d", "-m", "0755", place)

    def upload(self, folder: Path, place: str) -> None:
        """Copy a folder's content to `place`, as one archive. Windows has had tar.exe since Server 2019."""
        self.make_folder(place)
        with tempfile.TemporaryFile() as packed:
            with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as archive:
                for path in sorted(folder.iterdir()):
                    archive.add(path, path.name, filter=_as_root)
            packed.seek(0)
            self.run("tar.exe" if self.windows else "tar", "-xzf", "-", "-C", place, stdin=packed)

    def remove(self, place: str) -> None:
        self.run(*(("rmdir", "/s", "/q") if self.windows else ("rm", "-rf")), place, check=False)


def _as_root(info: tarfile.TarInfo) -> tarfile.TarInfo:
    info.uid, info.gid, info.uname, info.gname = 0, 0, "", ""
    return info
