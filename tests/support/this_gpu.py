"""This machine's own CUDA toolkit, driver and GPU, described as an image so that the gate can check them."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from cibake.gate.run import run_suites
from cibake.records.lock import tool_group
from cibake.reports.text import explanation
from support.local_guest import local_access, payload, recipe_of

COMPONENTS = ["nvcc", "cudart", "nvrtc", "cublas"]


def output(*argv):
    assert shutil.which(argv[0]), f"these tests need an NVIDIA GPU, and {argv[0]} on PATH"
    return subprocess.check_output(argv, text=True)


@dataclass(frozen=True)
class ThisGpu:
    name: str
    capability: str
    driver: str
    prefix: Path
    nvcc: str
    cmake: str

    @classmethod
    def find(cls):
        """By NVIDIA's own programs, and not by the probes that are under test."""
        gpus = output("nvidia-smi", "--query-gpu=name,compute_cap,driver_version", "--format=csv,noheader")
        nvcc = re.search(r"\bV([\d.]+)", output("nvcc", "--version"))[1]
        prefix = Path(shutil.which("nvcc")).resolve().parents[1]
        return cls(*gpus.splitlines()[0].split(", "), prefix, nvcc, output("cmake", "--version").split()[2])

    def recipe(self, driver=None, components=COMPONENTS, target="ami", **spec):
        """An AMI's, unless told otherwise: only there must `cuda.run` pass."""
        release, driver = self.nvcc.rpartition(".")[0], driver or self.driver
        locked = [
            payload(f"cuda:{release}", "nvidia-cuda-nvcc", self.nvcc),
            payload("vendor:driver", "driver", driver, "url"),
            payload(tool_group("cmake"), "cmake", self.cmake),
            payload("apt", "g++", "12", "apt"),
        ]
        cuda = {"version": release, "components": components, "prefix": str(self.prefix)}
        spec |= {"cuda": [cuda], "driver": driver, "tools": {"cmake": self.cmake}}
        return recipe_of(*locked, target=target, versions={f"cuda:{release}": release}, **spec)


def first_on_the_library_path(*folders):
    return {"LD_LIBRARY_PATH": ":".join(filter(None, [*map(str, folders), os.environ.get("LD_LIBRARY_PATH")]))}


def gate(project, recipe, **env):
    """Each result's status and text, by its title's start. cibake did not build this machine, so other checks fail."""
    outcome = run_suites(project, recipe, local_access(**env), log=project.root / "gate.log")
    assert outcome.complete
    results = {}
    for result in outcome.results:
        findings = (line for each in result.findings for line in (each.problem, *explanation(each)))
        key = result.check if (result.subject or "CUDA").startswith("CUDA") else result.title
        results[key] = "\n".join([f"{result.status}: {result.detail}", *findings])
    return results
