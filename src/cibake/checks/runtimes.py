"""Whether glibc and the Visual C++ runtime work, and suit what jobs build."""

import re

from cibake.base.values import version_key
from cibake.base.words import some
from cibake.checks.library import Inventory
from cibake.checks.programs import ending, judge_run
from cibake.guest.probes.facts import Compiler, Load, RuntimeCopy
from cibake.loader import winerrors
from cibake.loader.versions import dotted, glibc_release
from cibake.loader.windows.runtime import CONSTEXPR_MUTEX
from cibake.platforms.systems import ARCHITECTURES, DEFAULT_ARCHITECTURE
from cibake.records.finding import Finding

VC_RUNTIME = re.compile(r"(vcruntime|msvcp|concrt|vcomp|vccorlib|vcamp)140(_\w+)?\.dll")
VC_RUNTIME_FIX = "keep `windows.vc_runtime` on, let no later step remove the runtime from System32, and build again"


def vc_runtime_users(inventory: Inventory) -> dict[str, list[str]]:
    """The libraries that need each DLL of the VC runtime from the system. conda's environments bring their own."""
    users: dict[str, list[str]] = {}
    for library in inventory.libraries:
        if not (library.exemption or library.payload.environment or VC_RUNTIME.fullmatch(library.name)):
            for name in filter(VC_RUNTIME.fullmatch, library.needed):
                if all(other.path.parent != library.path.parent for other in inventory.named(name)):
                    users.setdefault(name, []).append(library.path.name)
    return users


def judge_vc_runtime(outcomes: dict[str, Load], users: dict[str, list[str]]) -> list[Finding]:
    """`outcomes` are of loads by name, with nothing but Windows' own folders on PATH."""
    failed = {name: outcome for name, outcome in outcomes.items() if not outcome["loaded"]}
    if not failed:
        return []
    first = next(iter(failed.values()))
    state = "missing" if first["winerror"] == winerrors.MODULE_NOT_FOUND else "broken"
    details = [("says", ending(first["ran"]) if first["ran"] else f"{first['error']} (WinError {first['winerror']})")]
    broken = [user for name in failed for user in users.get(name, [])]
    details.append(("breaks", some([*broken, "any program built with Visual C++"], 6)))
    problem = f"the VC runtime is {state}: {some(failed)} will not load from System32"
    return [Finding(problem=problem, details=details, fix=VC_RUNTIME_FIX)]


def judge_private_runtimes(copies: list[RuntimeCopy], toolset: str) -> list[Finding]:
    wanted = version_key(toolset)[:2]
    return [
        Finding(
            problem=f"{some(copy['programs'], 3)} would load an msvcp140.dll older than toolset {toolset}",
            details=[("finds", f"{copy['path']}, which is {dotted(copy['version'])}")],
            fix="remove or update that copy, or a plug-in that a job builds may crash at its first mutex lock",
            file=copy["path"],
            severity="error" if tuple(copy["version"]) < CONSTEXPR_MUTEX <= wanted else "warning",
        )
        for copy in copies
        if tuple(copy["version"][:2]) < wanted
    ]


def judge_version(running: str, pinned: str) -> list[Finding]:
    if version_key(running)[:2] == version_key(pinned):
        return []
    fix = "start from the base that `os` names, and let no step replace libc6"
    return [Finding(problem=f"the image runs glibc {running}, but {pinned} is pinned", fix=fix, packages=["libc6"])]


def glibc_needed(versions: list[str]) -> str | None:
    newest = max(filter(None, map(glibc_release, versions)), default=None)
    return dotted(newest) if newest else None


def judge_floor(facts: Compiler, floor: str, arch: str = DEFAULT_ARCHITECTURE) -> list[Finding]:
    compiler = facts["compiler"]
    if not compiler:
        fix = "use the system's g++ or conda's gxx, which put c++ on PATH, or set CXX under `env`"
        return [Finding(problem="the lock has a C++ compiler, but a job finds none on PATH", fix=fix)]
    fix = "reinstall the compiler's packages, and build again"
    if findings := judge_run(f"{compiler} cannot build a C++ program: it", facts["built"], fix):
        return findings
    headers, needed = facts["headers"], glibc_needed(facts["versions"])
    too_new = [version for version in (headers, needed) if version and version_key(version)[:2] > version_key(floor)]
    if too_new:
        sysroot = f"sysroot_{ARCHITECTURES[arch].conda['linux']}"
        return [
            Finding(
                problem=f"{compiler} builds for glibc {too_new[0]}, but the floor is {floor}",
                details=[
                    ("sysroot", f"{facts['sysroot']}, glibc {headers or 'of no known version'}"),
                    ("needs", f"glibc {needed or 'of any version'}, for a small C++ program"),
                ],
                fix=f"put conda's gxx first on PATH, with {sysroot}={floor} or older, or raise `glibc.floor`",
                file=compiler,
            )
        ]
    fix = "install the libstdc++ that belongs to this compiler where the loader finds it"
    return judge_run(f"a C++ program built by {compiler}", facts["ran"], fix)
