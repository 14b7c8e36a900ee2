"""Runs the image's tools as a job would: CMake, the compiler, the CI agent and the spec's smoke jobs."""

import glob
import os
import re
import shlex
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from cibake.guest.commands import WINDOWS, as_one_line, shell
from cibake.guest.probes.facts import AgentStart, Command, Compiler, Project, Ran
from cibake.guest.probes.process import execute, in_parallel, scratch, scratch_environment
from cibake.guest.probes.search import LIBRARY_PATH, on_path
from cibake.loader.formats.elf import read_elf
from cibake.loader.formats.raw import MalformedError, read_with

# Threads, stat, pow and strtol each took a new symbol version in some glibc.
_SOURCE = """\
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <sys/stat.h>
#include <thread>

int main(int count, char** arguments) {
    struct stat status;
    double power = 0;
    std::thread([&] { power = std::pow(std::strtol("2", nullptr, 10), count + 0.5); }).join();
    try {
        throw std::runtime_error("caught");
    } catch (const std::exception& error) {
        std::puts(error.what());
    }
    return stat(arguments[0], &status) != 0 || power < 2;
}
"""


def build_project(
    cmake: str,
    files: dict[str, str],
    program: str | None = None,
    options: list[str] | None = None,
    library_path: list[str] | None = None,
    vcvars: str | None = None,
) -> Project:
    """Has CMake configure and build a project, then runs `program`. `vcvars` is a batch file to call before each."""
    if any(option.startswith("-G") for option in options or []):
        generator = []
    elif on_path("ninja"):
        generator = ["-GNinja"]
    else:
        generator = ["-GMinGW Makefiles"] if WINDOWS and on_path("mingw32-make") else []
    with scratch() as folder:
        for name, text in files.items():
            (folder / name).write_text(text, encoding="utf-8")
        commands = {
            "configure": [cmake, "-S", ".", "-B", "build", "-DCMAKE_BUILD_TYPE=Release", *generator, *(options or [])],
            "build": [cmake, "--build", "build", "--config", "Release"],
        }
        env = scratch_environment(folder, {LIBRARY_PATH: library_path or []})
        steps = {}
        for step, command in commands.items():
            steps[step] = execute(_after(vcvars, command), cwd=folder, env=env, timeout=400)
            if steps[step]["code"] != 0:
                break
        else:
            if program:
                steps["run"] = execute([_built(folder / "build", program)], env=env, timeout=120)
    compilers = re.findall(r"The (\w+) compiler identification is (\w+ [\d.]+)", steps["configure"]["stdout"])
    return {"steps": steps, "compilers": dict(compilers)}


def _after(script: str | None, command: list[str]) -> list[str] | str:
    return shell(f'call "{script}"&&{subprocess.list2cmdline(command)}') if script else command


def _built(build: Path, program: str) -> str:
    """Visual Studio's generator puts programs in a folder for each configuration."""
    return shutil.which(build / "Release" / program) or str(build / (f"{program}.exe" if WINDOWS else program))


def find_commands(names: list[str], arguments: dict[str, list[str]] | None = None) -> dict[str, Command]:
    """`arguments` make a command print its version, where --version does not."""

    def examine(name: str) -> Command:
        found = on_path(name)
        argv = [*found[:1], *(arguments or {}).get(name, ["--version"])]
        return {"found": found, "ran": execute(argv, timeout=60) if found else None}

    return dict(zip(names, in_parallel(examine, names), strict=True))


def try_compiler() -> Compiler:
    """Builds a C++ program with the compiler that a job would get, and reads which glibc it needs."""
    found = [path for name in ("c++", "g++", "clang++") for path in on_path(name)]  # CMake's order
    compiler = shlex.split(os.environ.get("CXX", "")) or found[:1]
    if not compiler:
        return {"compiler": None}
    with scratch() as folder:
        env = scratch_environment(folder)
        (folder / "main.cpp").write_text(_SOURCE)
        macros = execute([*compiler, "-xc++", "-dM", "-E", "-"], stdin=b"#include <limits.h>\n", env=env, timeout=60)
        built = execute([*compiler, "-pthread", "main.cpp", "-o", "main"], cwd=folder, env=env, timeout=300)
        numbers = dict(re.findall(r"#define __GLIBC_(_|MINOR__) (\d+)", macros["stdout"]))
        return {
            "compiler": " ".join(compiler),
            "headers": f"{numbers['_']}.{numbers['MINOR__']}" if len(numbers) == 2 else None,
            "sysroot": execute([*compiler, "-print-sysroot"], timeout=60)["stdout"].strip() or "/",
            "built": built,
            "versions": needed_versions(str(folder / "main")) if built["code"] == 0 else [],
            "ran": execute([str(folder / "main")], timeout=60) if built["code"] == 0 else None,
        }


def needed_versions(program: str) -> list[str]:
    needed = read_with(program, read_elf).needed_versions
    return sorted({version for versions in needed.values() for version in versions})


def run_smoke_job(command: str, timeout: float) -> Ran:
    with scratch() as folder, as_one_line(command) as (line, check_ended):
        ran = execute(shell(line), cwd=folder, timeout=timeout)
        if ran["code"] == 0:
            check_ended("the smoke job", "")
    return ran | {"stdout": ran["stdout"][-20_000:], "stderr": ran["stderr"][-20_000:]}


def start_agent(folder: str, program: str, hook: str | None) -> AgentStart:
    """Starts the CI agent, and reads which glibc its programs need."""
    hooked = bool(hook and os.path.isfile(hook) and (WINDOWS or os.stat(hook).st_mode & 0o100))
    needs = {}
    # Actions run on the agent's own node. Those for Alpine are for job containers.
    nodes = [path for path in glob.glob(f"{glob.escape(folder)}/externals/node*/bin/node") if "alpine" not in path]
    for path in [program, *nodes, *glob.glob(f"{glob.escape(folder)}/bin/*.so")]:
        with suppress(OSError, MalformedError):
            needs[path] = needed_versions(path)
    had_logs = os.path.exists(logs := os.path.join(folder, "_diag"))
    ran = execute([program, "--version"], timeout=120)
    if not had_logs:  # GitHub's agent writes a log whenever it starts
        shutil.rmtree(logs, ignore_errors=True)
    return {"hook": hooked, "needs": needs, "ran": ran}
