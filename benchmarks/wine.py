"""Times `cibake image windows-gpu` against the first release's, each on the spec and lock that it ships.

    python benchmarks/wine.py [ROUNDS]

This checkout also builds the release's spec and lock, which hold less.
Each run starts with the downloads and nothing else: no blank prefix, unpacked Packer, environment or stage.
Needs a clone with its history. Exits 1 if the goal is missed.
"""

import compileall
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from timing import TOOLS, Cost, busy, once

from cibake.downloads.fetch import fetch
from cibake.downloads.packer import find_packer
from cibake.host.cache import STORE
from cibake.project import Project, cache_folder
from cibake.records.lock import Lock
from cibake.settings import Settings

REPOSITORY = Path(__file__).parents[1]
RELEASE = "7557a99"
IMAGE = "windows-gpu"
GOAL = 0.5
OURS = "this checkout"


@contextmanager
def empty_project() -> Iterator[Project]:
    """Its cache has the usual one's downloads."""
    (cache_folder() / STORE).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache_folder(), prefix="benchmark-") as folder:
        root = Path(folder)
        (root / "cache").mkdir()
        (root / "cache" / STORE).symlink_to(cache_folder() / STORE)
        yield Project(root, root / ".cibake", root / "cache", Settings())


def prepare(checkout: Path) -> None:
    compileall.compile_dir(checkout / "src", quiet=2)
    path = checkout / "images" / f"{IMAGE}.lock"
    lock = Lock.parse(path.read_bytes(), where=str(path), fix="restore it")
    with empty_project() as project:
        find_packer(project)
        fetch(project, None, lock.targets["wine"].payloads)


def image(checkout: Path, shipped_by: Path) -> Cost:
    with empty_project() as project:
        if shipped_by != checkout:
            shutil.copytree(shipped_by / "images", project.images)
        env = {"CIBAKE_HOME": str(project.home), "CIBAKE_CACHE": str(project.cache), "PYTHONPATH": f"{checkout}/src"}
        os.sync()  # so that it does not pay for the writes of the run before
        before = busy()
        cost = once([TOOLS / "cibake", "image", IMAGE, "--offline"], env, project.root)
        return replace(cost, cpu=busy() - before)


def main(rounds: str = "1") -> int:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["git", "clone", "--quiet", "--no-checkout", REPOSITORY, folder], check=True)
        subprocess.run(["git", "-C", folder, "checkout", "--quiet", RELEASE], check=True)
        old = Path(folder)
        for checkout in (old, REPOSITORY):
            prepare(checkout)
        runs = {RELEASE: (old, old), OURS: (REPOSITORY, REPOSITORY), "on the release's spec": (REPOSITORY, old)}
        costs = [{label: image(*run) for label, run in runs.items()} for _ in range(int(rounds))]
    times = {label: [each[label].wall for each in costs] for label in runs}
    before = statistics.median(times[RELEASE])
    for label, seconds in times.items():
        middle = statistics.median(seconds)
        print(f"{label:24}{middle:6.1f} s ({min(seconds):.1f} to {max(seconds):.1f}); {middle / before:.2f}")
    floor = statistics.median(each[OURS].cpu for each in costs) / (os.cpu_count() or 1)
    print(f"This checkout's CPU time would keep every core busy for {floor:.1f} s: {floor / before:.2f}")
    print(f"The goal is at most {GOAL}")
    return statistics.median(times[OURS]) / before > GOAL


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
