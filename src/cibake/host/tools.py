"""Finds and runs the programs that cibake needs."""

import logging
import os
import shlex
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from cibake.base.errors import ToolError
from cibake.base.words import loggable

_log = logging.getLogger(__name__)
Argv = TypeVar("Argv", bound=Sequence[str | os.PathLike[str]])

# The Debian package of each program that is not named after its package.
_PACKAGES = {
    "apt-cache": "apt",
    "apt-get": "apt",
    "bsdtar": "libarchive-tools",
    "docker": "docker.io",
    "dpkg-deb": "dpkg",
    "mkfs.ext4": "e2fsprogs",
    "newuidmap": "uidmap",
    "qemu-img": "qemu-utils",
    "qemu-system-x86_64": "qemu-system-x86",
    "rpm2archive": "rpm2cpio",
    "rpmdb": "rpm",
    "rpmkeys": "rpm",
    "setpriv": "util-linux",
    "sftp": "openssh-client",
    "ssh": "openssh-client",
    "unshare": "util-linux",
    "wineserver": "wine",
}


def find(program: str) -> str | None:
    # Debian leaves the sbin folders off an ordinary user's PATH.
    found = shutil.which(program) or shutil.which(program, path="/usr/local/sbin:/usr/sbin:/sbin")
    return os.path.abspath(found) if found else None


def install_hint(program: str) -> str:
    return f"run `make setup`, or install the Debian package {_PACKAGES.get(program, program)}"


def require(program: str, *, why: str) -> str:
    """The program's path. `why` says what it is for, as in "to build containers"."""
    if found := find(program):
        return found
    raise ToolError(f"{program} is not installed (needed: {why})", fix=install_hint(program))


def as_root(*, why: str) -> list[str]:
    """What starts a program in a user namespace in which this user is root, unless it is root already."""
    return [require("unshare", why=why), "--map-auto", "--map-root-user"] if os.geteuid() else []


def logged(argv: Argv) -> Argv:
    """Log a program that is about to run. Its environment and input, which carry the secrets, stay out."""
    _log.debug("Run %s", shlex.join(loggable(os.fspath(word)) for word in argv))
    return argv


def said(done: "subprocess.CompletedProcess[str]") -> str:
    """Why a program failed: the end of what it printed, or else how it ended."""
    code = done.returncode
    ended = f"it was killed by signal {-code}" if code < 0 else f"it exited with {code}"
    return ((done.stderr or "").strip() or (done.stdout or "").strip() or f"{ended}, and printed nothing")[-2000:]


def capture(
    argv: Sequence[str | os.PathLike[str]],
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    input: str = "",
    timeout: float | None = None,
) -> subprocess.CompletedProcess[str]:
    """Run a program to its end. It cannot wait on the terminal's input, and no byte that it prints is an error."""
    return subprocess.run(
        logged(argv),
        env=env,
        cwd=cwd,
        input=input,
        timeout=timeout,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
