"""Times cibake's container builds against plain Packer and Ansible, and against a Dockerfile under BuildKit.

    .venv/bin/python benchmarks/builds.py [IMAGE [ROUNDS]]

IMAGE is linux-cpu or linux-gpu. It needs root, for a Docker engine of its own. Exits 1 if a goal is missed.
"""

import json
import os
import re
import sys
from collections import defaultdict
from statistics import median
from typing import Any

import buildkit
import plain_build
from floor import Floor, Step, floor
from scratch import Scratch, scratch_project
from timing import once

from cibake.host.podman import Podman
from cibake.plan.plan import Plan

BASELINE, FULL, UNCHANGED, PIP = "Plain Packer and Ansible", "A full build", "Nothing changed", "A new pip pin"
GOALS = {
    FULL: 0.5,
    "A new CMake pin": 0.15,
    "A new CUDA pin": 0.15,
    "A new Python pin": 0.15,
    PIP: 0.15,
    "A new apt package": 0.35,
    UNCHANGED: 0.05,
}
WITH_A_FLOOR = (FULL, "A new CUDA pin", "A new Python pin", "A new apt package")
PULLED = 0.03
OTHER_CMAKE = {"linux-cpu": "3.30", "linux-gpu": "4.1"}  # CUDA 13 rules out 3.30
OTHER_CUDA = {"version": "13.0.1", "components": ["nvcc", "cudart", "nvrtc", "cublas"], "cudnn": "9"}
VERSIONS = "cmake --version; ninja --version; python -V; g++ --version; git --version; nvcc -V 2>&-; dpkg-query -W"
Contents = tuple[str, int]  # what an image's tools say of themselves, and its size


def changes(image: str) -> list[tuple[str | None, dict[str, Any]]]:
    """Each is made on top of those before it. One without a label is not timed."""
    tools = {"cmake": OTHER_CMAKE[image]}
    return [
        ("A new CMake pin", {"tools": tools}),
        *([("A new CUDA pin", {"cuda": OTHER_CUDA})] if image == "linux-gpu" else []),
        ("A new Python pin", {"tools": tools | {"python": "3.12"}}),
        (None, {"packages": {"pip": ["six==1.16.0"]}}),
        (PIP, {"packages": {"pip": ["six==1.17.0"]}}),
        ("A new apt package", {"packages": {"pip": ["six==1.17.0"], "apt": ["jq"]}}),
    ]


def contents(podman: Podman, image: str) -> Contents:
    said = podman.run("run", "--rm", "--network=none", image, "bash", "-lc", VERSIONS).stdout
    return said, podman.inspect(image)["Size"]


def require_same(ours: Contents, theirs: Contents) -> None:
    if ours[0] != theirs[0] or abs(ours[1] / theirs[1] - 1) > 0.05:
        lines = set(ours[0].splitlines()) ^ set(theirs[0].splitlines())
        sys.exit(f"the images differ: {ours[1]:,} and {theirs[1]:,} bytes; {lines}")


def to_pull(podman: Podman, old: str, new: str) -> tuple[int, int]:
    """The bytes of the first layer that differs and of all above it, which an engine pulls too; and the image's."""
    had, has = (podman.inspect(image)["RootFS"]["Layers"] for image in (old, new))
    sizes = [entry["size"] for entry in reversed(json.loads(podman.run("history", "--format=json", new).stdout))]
    same = next(number for number, layer in enumerate(has) if [layer] != had[number : number + 1])
    return sum(sizes[same:]), sum(sizes)


def baseline(scratch: Scratch, plan: Plan, number: int) -> tuple[float, Contents]:
    podman = Podman(scratch.project)
    command = plain_build.prepare(scratch.project, plan, scratch.project.root / f"baseline-{number}")
    os.sync()
    cost = once(*command)
    (image,) = re.findall(r"Imported Docker image: (\w+)", cost.output)
    try:
        return cost.wall, contents(podman, image)
    finally:
        podman.run("rmi", "--no-prune", image)


class Rounds:
    def __init__(self, scratch: Scratch, peer: buildkit.Peer, floor: Floor, image: str) -> None:
        self._scratch, self._peer, self._floor, self._image = scratch, peer, floor, image
        self.ours, self.buildkit = (
            defaultdict[str | None, list[float]](list),
            defaultdict[str | None, list[float]](list),
        )
        self.pulled, self.floors = (0, 0), dict[str | None, dict[str, Step]]()

    def _build(self, label: str | None, plan: Plan) -> str:
        project = self._scratch.project
        os.sync()
        cost = self._scratch.cibake("build", "x", "--json")
        self.ours[label].append(cost.wall)
        folder = project.root / f"buildkit-{sum(map(len, self.buildkit.values()))}"
        self.buildkit[label].append(self._peer.build(project, plan, folder))
        image = str(json.loads(cost.output)["artifact"])
        if label in WITH_A_FLOOR and label not in self.floors:
            self.floors[label] = self._floor.measure(plan, image)
        return image

    def run(self, number: int) -> None:
        scratch, podman, spec = self._scratch, Podman(self._scratch.project), {"extends": self._image}
        plan = scratch.lock("x", spec)
        seconds, plain = baseline(scratch, plan, number)
        self.ours[BASELINE].append(seconds)
        ours = contents(podman, built := self._build(FULL, plan))
        require_same(ours, plain)
        require_same(ours, self._peer.contents(VERSIONS))
        if number == 0:
            scratch.cibake("image", "x")
            self.ours[UNCHANGED] = [scratch.cibake("image", "x").wall for _ in range(3)]
        for label, change in changes(self._image):
            spec |= change
            before, built = built, self._build(label, scratch.lock("x", spec))
            if label == PIP:
                self.pulled = to_pull(podman, before, built)
        self._peer.forget()
        scratch.forget_builds()


def verdict(ratio: float, goal: float) -> str:
    return f"{ratio:.3f}, and the goal of {goal} is {'met' if ratio <= goal else 'MISSED'}"


def floor_lines(steps: dict[str, Step], start: float, plain: float) -> list[str]:
    each = ", ".join(f"{name} {step.wall:.1f}" for name, step in steps.items())
    in_turn = start + sum(step.wall for step in steps.values())
    at_once = start + sum(step.cpu for step in steps.values()) / (os.cpu_count() or 1)
    return [
        f"{'  the floor, in turn':26}{in_turn:6.1f} s; {in_turn / plain:.3f} (cibake's start {start:.1f}, {each})",
        f"{'  with every core busy':26}{at_once:6.1f} s; {at_once / plain:.3f}",
    ]


def main(image: str = "linux-cpu", rounds: str = "3") -> int:
    with scratch_project() as scratch, buildkit.engine() as peer, floor(scratch) as least:
        timed = Rounds(scratch, peer, least, image)
        for number in range(int(rounds)):
            timed.run(number)
    lines = []
    for label in filter(timed.ours.get, (BASELINE, *GOALS)):
        seconds = median(times := timed.ours[label])
        line = f"{label:26}{seconds:6.1f} s ({min(times):.1f} to {max(times):.1f})"
        if goal := GOALS.get(label):
            line += f"; of plain Packer and Ansible {verdict(seconds / median(timed.ours[BASELINE]), goal)}"
        if peers := timed.buildkit[label]:
            line += f"; {seconds / median(peers):.2f} of BuildKit's {median(peers):.1f} s"
        lines.append(line)
        if steps := timed.floors.get(label):
            lines += floor_lines(steps, median(timed.ours[UNCHANGED]), median(timed.ours[BASELINE]))
    moved, whole = timed.pulled
    lines.append(
        f"To pull after the pip pin: {moved / 1e6:.1f} MB of {whole / 1e6:.0f}: {verdict(moved / whole, PULLED)}"
    )
    print(*lines, sep="\n")
    return any("MISSED" in line for line in lines)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
