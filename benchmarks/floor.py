"""Times the work of other programs that a container's build cannot do without, each alone and with all the cores."""

import io
import lzma
import os
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from operator import itemgetter
from pathlib import Path

from scratch import Scratch
from timing import TOOLS, once

from cibake.base.progress import SILENT
from cibake.build.conda import linked
from cibake.downloads.fetch import fetch
from cibake.downloads.packer import find_packer
from cibake.host.podman import Podman
from cibake.plan.plan import Plan
from cibake.records.lock import APT, BASE, BUILD_ONLY
from cibake.targets.container.bootstrap import base_name
from cibake.targets.container.debs import decompressed

_IDLE = """
source "null" "idle" { communicator = "none" }
build {
  sources = ["source.null.idle"]
  provisioner "shell-local" { inline = ["%s idle.yml"] }
}
"""
_INSTALL = """
TIMEFORMAT=%R
touch /debs/start
time dpkg --force-unsafe-io --install /debs/*.deb >/dev/null 2>&1
time find / -xdev -cnewer /debs/start ! -type d | tar -cPf /debs/layer.tar -T -
"""


class Floor:
    def __init__(self, scratch: Scratch, store: list[str]) -> None:
        """`store` has the options that give Podman another store, which gets each image after the one before."""
        self._project, self._podman, self._store = scratch.project, Podman(scratch.project), store
        self._seen: set[str] = set()

    def measure(self, plan: Plan, image: str) -> dict[str, float]:
        if not self._seen:
            self._stored(base_name(plan))
        files = fetch(self._project, plan.spec, plan.lock.payloads)
        new = [p for p in plan.lock.payloads if p.sha256 not in self._seen and p.group not in (BASE, *BUILD_ONLY)]
        self._seen |= {payload.sha256 for payload in new}
        archives = sorted((files[p.sha256] for p in new if p.kind != "conda"), key=lambda path: -path.stat().st_size)
        conda = [payload for payload in new if payload.kind == "conda"]
        with ThreadPoolExecutor(os.cpu_count()) as pool, ExitStack() as kept:

            def decompress() -> None:
                linking = conda and pool.submit(kept.enter_context, self._linked(plan, files))
                list(pool.map(_read, archives))
                if linking:
                    linking.result()

            seconds = {"decompressing": _timed(decompress)}
        if any(payload.group == APT for payload in new):
            # Packer and Ansible can start beside the decompression, so only the longer counts.
            seconds = dict([max(*seconds.items(), ("Packer and Ansible", self._idle_packer()), key=itemgetter(1))])
            seconds |= self._installed(plan, files)
        return seconds | {"Podman's store": self._stored(image)}

    def _linked(self, plan: Plan, files: dict[str, Path]) -> AbstractContextManager[Path]:
        (env,) = plan.environments
        return linked(self._project.cache, [p for p in env.payloads if p.kind == "conda"], files, env.prefix, False)

    def _idle_packer(self) -> float:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "idle.yml").write_text("- {hosts: localhost, gather_facts: false, tasks: []}")
            Path(folder, "idle.pkr.hcl").write_text(_IDLE % (TOOLS / "ansible-playbook"))
            command = [find_packer(self._project).path, "build", "idle.pkr.hcl"]
            return once(command, {"CHECKPOINT_DISABLE": "1"}, Path(folder)).wall

    def _installed(self, plan: Plan, files: dict[str, Path]) -> dict[str, float]:
        with tempfile.TemporaryDirectory(dir=self._project.root) as folder:
            for deb in plan.lock.group(APT):
                plain = decompressed(self._project.cache, files[deb.sha256], deb.sha256, SILENT)
                os.link(plain, f"{folder}/{deb.file}")
            options = ["--rm", "--network=none", f"--volume={folder}:/debs"]
            done = self._podman.run("run", *options, base_name(plan), "bash", "-ec", _INSTALL)
        return dict(zip(("dpkg", "tar"), map(float, done.stderr.split()), strict=True))

    def _stored(self, image: str) -> float:
        archive = self._project.root / "floor.tar"
        self._podman.run("save", "--format=docker-archive", f"--output={archive}", image)
        os.sync()
        cost = once([self._podman.path, *self._store, "pull", "-q", f"docker-archive:{archive}"], self._podman.env)
        archive.unlink()
        return cost.wall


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


def _read(archive: Path) -> None:
    """A wheel's files, or a Debian package's data."""
    if archive.suffix == ".whl":
        with zipfile.ZipFile(archive) as wheel:
            wheel.testzip()
        return
    data = archive.read_bytes()
    if (start := data.find(b"data.tar.xz")) >= 0:
        with lzma.open(io.BytesIO(data[start + 60 :])) as stream:
            while stream.read(1 << 20):
                pass


def _timed(work: Callable[[], None]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started
