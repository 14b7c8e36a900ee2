"""Installs Debian packages from files. With no sources, apt can order and install them but can fetch nothing else.

Ansible's `command` module would take over half a second more, while the whole build waits.
"""

from typing import Any

from cibake.guest.commands import execute
from cibake.guest.layers import FIXED_TIME

_INSTALL = [
    *("apt-get", "install", "--yes", "--no-install-recommends", "--allow-downgrades", "--no-remove"),
    "-oDir::Etc::SourceList=/dev/null",
    "-oDir::Etc::SourceParts=/dev/null",
    "-oDir::Cache::pkgcache=",
    "-oDir::Cache::srcpkgcache=",
    "-oAPT::Sandbox::User=root",
    "-oDPkg::Lock::Timeout=600",
    "-oDpkg::Use-Pty=false",
    "-oDpkg::Options::=--force-unsafe-io",
    "-oDpkg::Options::=--force-confold",
]
_TIMEOUT = 12 * 3600  # seconds; under emulation, a package that builds a kernel module takes hours


def run(files: list[str], archives: str | None = None, fixed_date: bool = False) -> dict[str, Any]:
    """The `apt` role describes the arguments."""
    env = {"DEBIAN_FRONTEND": "noninteractive", "LC_ALL": "C"}
    env |= {"SOURCE_DATE_EPOCH": str(FIXED_TIME)} if fixed_date else {}
    cache = [f"-oDir::Cache::archives={archives}"] if archives else []
    _, output = execute([*_INSTALL, *cache, *files], what="apt-get install", env=env, timeout=_TIMEOUT)
    return {"changed": "Setting up" in output, "output": output}
