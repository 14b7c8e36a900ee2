"""Whether a CUDA toolkit is complete and works."""

import re
from dataclasses import dataclass
from typing import Any

from cibake.base.resources import table_beside
from cibake.base.values import version_key
from cibake.checks.library import Library
from cibake.checks.programs import ending, said, succeeded
from cibake.guest.probes.facts import CudaAnswer, Ran
from cibake.plan.plan import Toolkit
from cibake.platforms.compatibility import CUDA_PARTS
from cibake.platforms.systems import Family
from cibake.records.finding import Finding

_HEADERS = ("include", "include/cccl", "targets/*/include", "targets/*/include/cccl")
# The runtime tells its version only with a driver before CUDA 12, and on Windows from CUDA 13.
_NEEDS_A_DRIVER = re.compile(r"cudaRuntimeGetVersion returned error (34|35|100|801)")
ERRORS = table_beside(__file__, "cuda_errors.toml")
# The libraries, such as NVRTC and cuBLAS, number their errors in their own ways.
_ERROR = re.compile(r"\b(?:cu(?:da)?[A-Z]\w*|the launch) returned error (\d+)")
_NO_SUCH_ARCHITECTURE = re.compile(r"invalid value for --gpu-architecture|Unsupported gpu architecture")


@dataclass(frozen=True)
class Component:
    name: str
    library: str | None  # the name that programs load it by; None if the toolkit has no such file
    version_call: str
    locked: str | None


def parts_of(toolkit: Toolkit) -> list[str]:
    return [*toolkit.components, *(["cudnn"] if toolkit.cudnn else []), *(["nccl"] if toolkit.nccl else [])]


def components_of(toolkit: Toolkit, libraries: list[Library]) -> dict[str, Component]:
    """Those that have a library."""
    found = {}
    for name in [name for name in parts_of(toolkit) if CUDA_PARTS[name].library]:
        row = CUDA_PARTS[name]
        pattern = re.compile(rf"lib{row.library}\.so(\.\d+)+|{row.library}(64)?_[\d_.]+\.dll", re.IGNORECASE)
        files = [library.name for library in libraries if not library.exemption and pattern.fullmatch(library.name)]
        found[name] = Component(name, files[0] if files else None, row.version_call, _locked(toolkit, name))
    return found


def _locked(toolkit: Toolkit, name: str) -> str | None:
    return next((payload.version for payload in toolkit.payloads if CUDA_PARTS[name].is_package(payload.name)), None)


def wanted_files(toolkit: Toolkit, family: Family) -> dict[str, list[str]]:
    """By "COMPONENT FILE", the places under the prefix where a source may keep that file, as globs."""
    found = {}
    for name in parts_of(toolkit):
        row = CUDA_PARTS[name]
        if row.header:
            found[f"{name} {row.header}"] = [f"{folder}/{row.header}" for folder in _HEADERS]
        if row.program:
            program = row.program + (".exe" if family == "windows" else "")
            found[f"{name} {program}"] = [f"bin/{program}", f"{row.program}/{program}"]
        found |= {f"{name} {file}": [file] for file in row.files.get(family, [])}
    return found


def programs_among(places: dict[str, str | None]) -> dict[str, str]:
    """By component."""
    named = ((*key.split(" "), path) for key, path in places.items() if path)
    return {name: path for name, file, path in named if file.removesuffix(".exe") == CUDA_PARTS[name].program}


def judge_files(toolkit: Toolkit, places: dict[str, str | None], answers: dict[str, Ran]) -> list[Finding]:
    """`answers` has what each component's program said to --version."""
    findings, fix = [], damage_fix(toolkit)
    for name, file in (key.split(" ") for key, path in places.items() if path is None):
        problem = f"CUDA {toolkit.version} has no {file}, of its component {name}, in {toolkit.prefix}"
        findings.append(Finding(problem=problem, fix=fix))
    for name, path in programs_among(places).items():
        ran, locked = answers[name], _locked(toolkit, name)
        told = re.search(r"\bV(\d+\.\d+\.\d+)", ran["stdout"])
        if not succeeded(ran):
            findings.append(Finding(problem=f"`{path} --version` {ending(ran)}", details=said(ran), fix=fix, file=path))
        elif told and locked and version_key(told[1])[:2] != version_key(locked)[:2]:
            findings.append(Finding(problem=f"{path} is {told[1]}, but the lock has {locked}", fix=fix, file=path))
    return findings


def damage_fix(toolkit: Toolkit) -> str:
    return f"find the build step that changed {toolkit.prefix}, or relock so that its parts come from one release"


def judge_components(
    toolkit: Toolkit, components: list[Component], answers: dict[str, CudaAnswer[str]]
) -> list[Finding]:
    findings = []
    for component in components:
        if component.library is None:
            findings.append(absent(toolkit, component))
            continue
        answer = answers[component.name]
        if _NEEDS_A_DRIVER.fullmatch(answer["error"] or ""):
            continue
        fix = f"let programs find the toolkit's libraries (ldconfig, or PATH on Windows); else {damage_fix(toolkit)}"
        findings += judge_answer(answer, f"a program cannot use {component.library}, of CUDA {toolkit.version}", fix)
        version = answer["result"]
        if version and component.locked and version_key(version)[:2] != version_key(component.locked)[:2]:
            problem = f"{component.library} is {component.name} {version}, but the lock has {component.locked}"
            findings.append(Finding(problem=problem, fix=f"remove the copy that hides the one in {toolkit.prefix}"))
    return findings


def absent(toolkit: Toolkit, component: Component) -> Finding:
    problem = f"CUDA {toolkit.version} has no {component.name} library in {toolkit.prefix}"
    return Finding(problem=problem, fix=damage_fix(toolkit))


def judge_answer(answer: CudaAnswer[Any], problem: str, fix: str) -> list[Finding]:
    ran = answer["ran"]
    if answer["result"] is not None:
        return []
    if answer["error"]:
        return [explained(Finding(problem=problem, details=[("says", answer["error"])], fix=fix))]
    how = "made nothing" if succeeded(ran) else ending(ran)
    return [Finding(problem=f"{problem}: it {how}", details=said(ran), fix=fix)]


def explained(finding: Finding) -> Finding:
    """With the meaning of the CUDA error that it quotes, and the fix for that."""
    quoted = dict(finding.details).get("says", "")
    if (number := _ERROR.search(quoted)) and (row := ERRORS.get(number[1])):
        return finding.model_copy(update={"details": [*finding.details, ("means", row["means"])], "fix": row["fix"]})
    if _NO_SUCH_ARCHITECTURE.search(quoted):
        return finding.model_copy(update={"fix": "use a CUDA release that has code for this GPU"})
    return finding


def judge_unseen_gpu(why: str, smi: Ran | None) -> list[Finding]:
    """CUDA sees no GPU. That is the image's fault if nvidia-smi, which does not go through CUDA, sees one."""
    if not (smi and succeeded(smi) and smi["stdout"].strip()):
        return []
    problem = "nvidia-smi finds a GPU, but CUDA programs do not"
    fix = "install the driver's own library where programs find it first; give a container the `compute` capability"
    return [explained(Finding(problem=problem, details=[("says", why)], fix=fix))]


def judge_kernel(answer: CudaAnswer[list[int]], expected: list[int], gpu: str) -> list[Finding]:
    fix = "install a driver that supports both this GPU and this CUDA release"
    if answer["result"] is None or answer["result"] == expected:
        return judge_answer(answer, f"a kernel does not run on {gpu}", fix)
    details = [("needs", str(expected[:8])), ("finds", str(answer["result"][:8]))]
    return [Finding(problem=f"a kernel ran on {gpu}, and computed wrong values", details=details, fix=fix)]
