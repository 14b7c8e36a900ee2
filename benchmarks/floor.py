"""Times the work of other programs that a container's build cannot do without, each alone and with all the cores."""

import io
import lzma
import os
import shutil
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from scratch import Scratch
from timing import TOOLS, busy, once

from cibake.base.files import remove_tree, sha256_of
from cibake.base.progress import SILENT
from cibake.build.conda import linked
from cibake.downloads.fetch import fetch
from cibake.downloads.packer import find_packer
from cibake.guest.steps.environment import pip_folders
from cibake.host.podman import Podman
from cibake.plan.plan import Plan
from cibake.records.lock import APT, BASE, BUILD_ONLY, Payload
from cibake.targets.container.bootstrap import base_name
from cibake.targets.container.debs import ARCHIVES, decompressed, fill_archives

_IDLE = """
source "null" "idle" { communicator = "none" }
build {
  sources = ["source.null.idle"]
  provisioner "shell-local" { inline = ["%s idle.yml"] }
}
"""
_INSTALL = """
touch /debs/start
apt-get install --yes -oDir::Etc::SourceList=/dev/null -oDir::Etc::SourceParts=/dev/null -oDir::Cache::archives=/debs \\
    -oDpkg::Use-Pty=false -oDpkg::Options::=--force-unsafe-io /debs/*.deb >/dev/null
find / -xdev -cnewer /debs/start ! -type d | tar -cPf /debs/layer.tar -T -
"""


class Step(NamedTuple):
    wall: float
    cpu: float  # of the whole machine


class Floor:
    def __init__(self, scratch: Scratch, store: list[str]) -> None:
        """`store` has the options that give Podman another store, which gets each image after the one before."""
        self._project, self._podman, self._store = scratch.project, Podman(scratch.project), store
        self._seen: set[str] = set()

    def measure(self, plan: Plan, image: str) -> dict[str, Step]:
        if not self._seen:
            self._stored(base_name(plan))
        files = fetch(self._project, plan.spec, plan.lock.payloads)
        new = [p for p in plan.lock.payloads if p.sha256 not in self._seen and p.group not in (BASE, *BUILD_ONLY)]
        self._seen |= {payload.sha256 for payload in new}
        steps = {"checking and unpacking": self._decompressed(plan, files, new)}
        if any(payload.group == APT for payload in new):
            # Packer and Ansible can start beside the decompression, so only the longer counts.
            (name, first), idle = steps.popitem(), self._idle_packer()
            steps[f"{name} beside Packer's start"] = Step(max(first.wall, idle.wall), first.cpu + idle.cpu)
            steps["apt and tar"] = self._installed(plan, files)
        return steps | {"Podman's store": self._stored(image)}

    def _decompressed(self, plan: Plan, files: dict[str, Path], new: list[Payload]) -> Step:
        archives = sorted((files[p.sha256] for p in new if p.kind != "conda"), key=lambda path: -path.stat().st_size)
        with ThreadPoolExecutor(os.cpu_count()) as pool, ExitStack() as kept:
            out = Path(kept.enter_context(tempfile.TemporaryDirectory(dir=self._project.root)))

            def link() -> None:
                if any(payload.kind == "conda" for payload in new):
                    prefix = kept.enter_context(self._linked(plan, files))
                    (pip,) = pip_folders(prefix)
                    once([prefix / "bin/python", "-I", "-B", "-m", "compileall", "-q", "-j0", pip])
                    once(["tar", "-cf", out / "conda.tar", "-C", prefix, "."])
                    sha256_of(out / "conda.tar")  # the engine must be told a layer's digest

            def decompress() -> None:
                linking = pool.submit(link)
                list(pool.map(partial(_decompress, out=out), archives))
                linking.result()

            return _timed(decompress)

    def _linked(self, plan: Plan, files: dict[str, Path]) -> AbstractContextManager[Path]:
        (env,) = plan.environments
        return linked(self._project.cache, [p for p in env.payloads if p.kind == "conda"], files, env.prefix, False)

    def _idle_packer(self) -> Step:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "idle.yml").write_text("- {hosts: localhost, gather_facts: false, tasks: []}")
            Path(folder, "idle.pkr.hcl").write_text(_IDLE % (TOOLS / "ansible-playbook"))
            command = [find_packer(self._project).path, "build", "idle.pkr.hcl"]
            return _timed(partial(once, command, {"CHECKPOINT_DISABLE": "1"}, Path(folder)))

    def _installed(self, plan: Plan, files: dict[str, Path]) -> Step:
        with tempfile.TemporaryDirectory(dir=self._project.root) as folder:
            cache, debs = self._project.cache, plan.lock.group(APT)
            fill_archives(
                Path(folder), ((deb, decompressed(cache, files[deb.sha256], deb.sha256, SILENT)) for deb in debs)
            )
            options = ["--detach", "--rm", "--network=none", f"--volume={folder}/{ARCHIVES}:/debs"]
            container = self._podman.run("run", *options, base_name(plan), "sleep", "infinity").stdout.strip()
            try:
                install = ["exec", "--env=DEBIAN_FRONTEND=noninteractive", container, "sh", "-ec", _INSTALL]
                return _timed(partial(self._podman.run, *install))
            finally:
                self._podman.run("rm", "--force", "--time=0", container)

    def _stored(self, image: str) -> Step:
        folder = self._project.root / "floor-image"
        self._podman.run("save", "--format=docker-dir", f"--output={folder}", image)
        command = [self._podman.path, *self._store, "pull", "--quiet", f"dir:{folder.name}"]
        step = _timed(partial(once, command, self._podman.env, folder.parent))
        remove_tree(folder)
        return step


@contextmanager
def floor(scratch: Scratch) -> Iterator[Floor]:
    with tempfile.TemporaryDirectory() as short:
        store = [
            f"--root={scratch.project.root}/floor",
            f"--runroot={short}",
            "--storage-opt=overlay.skip_mount_home=true",
        ]
        try:
            yield Floor(scratch, store)
        finally:
            Podman(scratch.project).run(*store, "rmi", "--all", "--force")


def _decompress(archive: Path, out: Path) -> None:
    """A wheel's files or a Debian package's data, into one file. A wheel's are hashed, as its layer must be."""
    sha256_of(archive)
    with (out / archive.name).open("wb") as plain:
        if archive.suffix == ".whl":
            with zipfile.ZipFile(archive) as wheel:
                for name in wheel.namelist():
                    shutil.copyfileobj(wheel.open(name), plain, 1 << 20)
            sha256_of(out / archive.name)
        elif (start := (data := archive.read_bytes()).find(b"data.tar.xz")) >= 0:
            shutil.copyfileobj(lzma.open(io.BytesIO(data[start + 60 :])), plain, 1 << 20)  # noqa: SIM115


def _timed(work: Callable[[], object]) -> Step:
    os.sync()  # so that it does not pay for the writes before it
    started, before = time.perf_counter(), busy()
    work()
    return Step(time.perf_counter() - started, busy() - before)
