"""Makes a Debian or Ubuntu root, offline, from exactly the .debs that it is given."""

import os
import re
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TextIO
from urllib.parse import quote

from cibake.base.errors import InputError, ToolError
from cibake.base.retry import attempts
from cibake.host import tools
from cibake.lock.apt import installed
from cibake.plan.plan import LINUX_SYSTEM_PATH, Plan
from cibake.records.lock import Payload

_MERGE_USR = 'cd "$1" && for name in bin sbin lib lib64; do mkdir -p usr/$name && ln -s usr/$name $name; done'
# Keeps dpkg's list for checking, and removes what mmdebstrap took from this machine or set up for itself.
_FINISH = """cd "$1" && cp var/lib/dpkg/status "$CIBAKE_STATUS" &&
rm -f etc/hostname etc/resolv.conf etc/apt/sources.list etc/apt/sources.list.d/* var/lib/apt/lists/*_* \
  etc/apt/apt.conf.d/99mmdebstrap etc/dpkg/dpkg.cfg.d/99mmdebstrap &&
touch etc/hostname etc/resolv.conf etc/apt/sources.list"""


def bootstrap(
    plan: Plan,
    payloads: Sequence[Payload],
    files: Mapping[str, Path],
    out: Path,
    *,
    log: TextIO,
    as_root: Sequence[str],
    env: Mapping[str, str],
) -> None:
    """`out` is a tar file or a folder, by its name. The folder above it is scratch space.

    `as_root` starts a program in a user namespace in which this user is root, and so can still read a private cache.
    In mmdebstrap's own namespace it could not.
    """
    _repository(out.parent / "repository", payloads, files)
    _run(plan, payloads, out, log, as_root, env)
    _check(plan, payloads, installed((out.parent / "status").read_text(encoding="utf-8")))


def _repository(folder: Path, payloads: Sequence[Payload], files: Mapping[str, Path]) -> None:
    """A flat apt repository. It needs no signature, since every file was checked against the lock."""
    dpkg_deb = tools.require("dpkg-deb", why="to bootstrap a base image")
    folder.mkdir(parents=True)
    index = []
    for payload in payloads:
        deb = folder / f"{payload.sha256}.deb"
        deb.symlink_to(files[payload.sha256].absolute())
        fields = tools.capture([dpkg_deb, "--field", deb], env=os.environ | {"TMPDIR": str(folder.parent)})
        if fields.returncode != 0:
            raise ToolError(f"dpkg-deb cannot read {payload.file}: {tools.said(fields)}", fix="upgrade dpkg")
        place = f"Filename: ./{deb.name}\nSize: {deb.stat().st_size}\nSHA256: {payload.sha256}\n"
        index.append(f"{fields.stdout.rstrip()}\n{place}")
    (folder / "Packages").write_text("\n".join(index), encoding="utf-8")


def _run(
    plan: Plan, payloads: Sequence[Payload], out: Path, log: TextIO, as_root: Sequence[str], env: Mapping[str, str]
) -> None:
    work = out.parent
    # Private mounts keep the base's /dev and /sys from showing in the folder that is removed.
    argv = [
        *as_root,
        tools.require("unshare", why="to bootstrap a base image"),
        "--mount",
        "--propagation=private",
        tools.require("mmdebstrap", why="to bootstrap a base image"),
        "--mode=unshare",
        "--variant=essential",
        "--verbose",
        "--skip=output/dev",
        "--skip=check/qemu",  # it needs arch-test, and the target has tried the emulator already
        f"--architectures={plan.spec.architecture.debian}",
        f"--include={','.join(payload.name for payload in payloads)}",
        '--aptopt=APT::Sandbox::User "root"',
        "--dpkgopt=force-unsafe-io",
        *([f"--setup-hook={_MERGE_USR}"] if plan.spec.system.needs_usr_links else []),
        f"--customize-hook={_FINISH}",
        "",  # no suite: the repository holds only what is wanted
        str(out),
        f"deb [trusted=yes] copy://{quote(str(work / 'repository'))} ./",
    ]
    env = {name: value for name, value in env.items() if name != "APT_CONFIG"} | {
        "PATH": ":".join([*LINUX_SYSTEM_PATH, env.get("PATH", "")]).rstrip(":"),
        "TMPDIR": str(work),
        "CIBAKE_STATUS": str(work / "status"),
        "SOURCE_DATE_EPOCH": _newest(work / "repository"),
    }
    log.truncate(0)
    process = subprocess.Popen(
        tools.logged(argv),
        env=env,
        cwd=work,
        stdin=subprocess.DEVNULL,
        stdout=log,
        stderr=log,
        process_group=0,
        umask=0o22,
    )
    try:
        code = process.wait()
    finally:
        _stop(process)
    if code != 0:
        fix = f"read {log.name}, and run `cibake doctor --target {plan.recipe.target}`"
        raise ToolError(f"mmdebstrap could not make the base of {plan.spec.os}:\n  {_cause(log.name)}", fix=fix)


def _cause(log: str) -> str:
    """The lines that lead up to the log's first error. What follows it is mostly clean-up."""
    lines = Path(log).read_text(errors="replace").strip().splitlines()
    if absent := sorted(set(re.findall(r"Depends: (\S+).* not installable", "\n".join(lines)))):
        return f"the lock's base lacks {', '.join(absent)}"
    first = next((index for index, line in enumerate(lines) if line.startswith(("E: ", "dpkg: error"))), len(lines))
    return "\n  ".join(line[:200] for line in lines[max(0, first - 10) : first + 2])


def _stop(process: subprocess.Popen[bytes]) -> None:
    """End the whole group, and give it a moment to go, so that nothing writes to a folder that is being removed."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        for _ in attempts("mmdebstrap is still running", [0.05] * 40):
            os.killpg(process.pid, 0)


def _newest(repository: Path) -> str:
    """When the newest package was built: the time in its first `ar` header. No file of the base is dated later."""
    times = []
    for deb in repository.glob("*.deb"):
        with deb.open("rb") as stream:
            times.append(int(stream.read(36)[24:]))
    return str(max(times))


def _check(plan: Plan, payloads: Sequence[Payload], found: dict[str, str]) -> None:
    locked = {payload.name: payload.version for payload in payloads}
    if different := sorted({name for name, _ in locked.items() ^ found.items()}):
        raise InputError(
            f"the bootstrapped base differs from the lock in {', '.join(different)}",
            fix=f"run `cibake lock {plan.recipe.name}`",
        )
