"""Times `cibake image windows-gpu` against the first release's, each on the spec and lock that it ships.

    python benchmarks/wine.py [ROUNDS]

Each run starts with the downloads and nothing else: no blank prefix, unpacked Packer, environment or stage.
Needs a clone with its history. Exits 1 if the goal is missed.
"""

import compileall
import os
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


def image(checkout: Path) -> Cost:
    with empty_project() as project:
        env = {"CIBAKE_HOME": str(project.home), "CIBAKE_CACHE": str(project.cache), "PYTHONPATH": f"{checkout}/src"}
        os.sync()  # so that it does not pay for the writes of the run before
        before = busy()
        cost = once([TOOLS / "cibake", "image", IMAGE, "--offline"], env, project.root)
        return replace(cost, cpu=busy() - before)


def main(rounds: str = "1") -> int:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["git", "clone", "--quiet", "--no-checkout", REPOSITORY, folder], check=True)
        subprocess.run(["git", "-C", folder, "checkout", "--quiet", RELEASE], check=True)
        checkouts = (Path(folder), REPOSITORY)
        for checkout in checkouts:
            prepare(checkout)
        costs = [[image(checkout) for checkout in checkouts] for _ in range(int(rounds))]
    before, after = zip(*([old.wall, new.wall] for old, new in costs), strict=True)
    for label, seconds in ((RELEASE, before), ("this checkout", after)):
        print(f"{label:16}{statistics.median(seconds):6.1f} s ({min(seconds):.1f} to {max(seconds):.1f})")
    ratio = statistics.median(after) / statistics.median(before)
    print(f"{ratio:.2f} times as long; the goal is at most {GOAL}")
    floor = statistics.median(new.cpu for _, new in costs) / (os.cpu_count() or 1)
    print(f"Its CPU time would keep every core busy for {floor:.1f} s: {floor / statistics.median(before):.2f}")
    return ratio > GOAL


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
