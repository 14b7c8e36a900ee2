"""Times whole processes."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from cibake.project import cache_folder

CACHE = cache_folder() / "benchmarks"
TOOLS = Path(sys.executable).parent


@dataclass
class Cost:
    wall: float
    cpu: float
    megabytes: float  # of the largest process
    output: str

    def __str__(self) -> str:
        return f"{self.wall:7.2f} s wall {self.cpu:7.2f} s CPU {self.megabytes:5.0f} MB"


def once(
    command: Sequence[str | Path],
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    good: Sequence[int] = (0,),
) -> Cost:
    # An installed package has its bytecode, so let every contestant keep some.
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", **(env or {})}
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        child = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=errors, env=environment, cwd=cwd
        )
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - started
        child.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if child.returncode not in good:
            sys.exit(f"{output.read()}{errors.read()}{command[0]} failed with status {child.returncode}")
        return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output.read())


def busy() -> float:
    """The CPU seconds of the whole machine so far, for work that is done by no child of the command."""
    user, nice, system = Path("/proc/stat").read_text().split()[1:4]
    return (int(user) + int(nice) + int(system)) / os.sysconf("SC_CLK_TCK")


def best(costs: Sequence[Cost]) -> Cost:
    """The one that other load disturbed least."""
    return min(costs, key=lambda cost: cost.wall)
