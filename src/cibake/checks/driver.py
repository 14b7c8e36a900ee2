"""Whether the parts of NVIDIA's driver agree."""

import re

from cibake.base.values import version_key
from cibake.base.words import some
from cibake.checks.programs import judge_run, said, succeeded
from cibake.guest.probes.facts import Driver, DriverLibrary, KernelModules, Ran
from cibake.plan.plan import Plan
from cibake.platforms.compatibility import CUDA
from cibake.platforms.targets import abilities
from cibake.records.finding import Finding

_VERSION = re.compile(r"(?<![\w.])\d{3,}\.\d+(\.\d+)?")
_NO_LIBRARY = DriverLibrary(path="", version=None)


def running_version(facts: Driver) -> str | None:
    """The loaded module's."""
    told = facts["smi"]["stdout"] if facts["smi"] and succeeded(facts["smi"]) else ""
    found = _VERSION.search(facts["module"] or "") or _VERSION.search(told)
    return found[0] if found else None


def judge_driver(facts: Driver, plan: Plan) -> list[Finding]:
    running, pinned = running_version(facts), plan.driver.version if plan.driver else None
    nvml, cuda = (facts["libraries"].get(name, _NO_LIBRARY) for name in ("libnvidia-ml.so.1", "libcuda.so.1"))
    findings = []
    if running and pinned and version_key(running) != version_key(pinned):
        problem = f"the NVIDIA driver is {running}, but the lock has {pinned}"
        findings.append(Finding(problem=problem, fix="remove the package or the update that brings another driver"))
    if driver := running or pinned or nvml["version"]:
        findings += [_mismatch(library, driver) for library in (nvml, cuda) if _differs(library, driver)]
    # Where there is no GPU to use, a stub is a common way to let programs start.
    if (pinned or (running and facts["smi"])) and not plan.spec.gpu.builds_only:
        findings += [_stub(name, each) for name, each in facts["libraries"].items() if "/stubs/" in each["path"]]
    if not findings:
        # A container sees the module of whatever host verifies it, even when it is given no GPU.
        used = (plan.machine or facts["smi"] or cuda["path"]) and not plan.spec.gpu.builds_only
        findings += _too_old(cuda["version"] or (running if used else None), cuda["path"] or None, plan)
    if not findings and pinned:
        needs_gpu = abilities(plan.recipe.target).provides_gpu and not plan.spec.gpu.builds_only
        findings += _absent(facts["smi"], pinned, needs_gpu=needs_gpu)
    return findings


def _differs(library: DriverLibrary, driver: str) -> bool:
    if not library["version"]:
        return False
    own, wanted = version_key(library["version"]), version_key(driver)
    # A newer libcuda on an older driver is what the compat packages are for.
    return own < wanted if "compat" in library["path"] else own != wanted


def _mismatch(library: DriverLibrary, driver: str) -> Finding:
    path = library["path"]
    if "compat" in path:
        problem = f"the compat library {path} is older than driver {driver}, which refuses it (error 803)"
        fix = "remove the compat package, or take its folder off the library path"
    else:
        problem = f"the NVIDIA driver is {driver}, but programs load its library of {library['version']}: {path}"
        fix = "install the module and the libraries from one release, and keep updates away from both"
    return Finding(problem=problem, fix=fix, file=path)


def _stub(name: str, library: DriverLibrary) -> Finding:
    problem = f"programs load the toolkit's stub {library['path']} in place of the driver's {name}"
    fix = f"take the stubs' folder off the library path, or remove the link named {name}: a stub is only for linking"
    return Finding(problem=problem, fix=fix, file=library["path"])


def _too_old(version: str | None, path: str | None, plan: Plan) -> list[Finding]:
    findings = []
    for toolkit in plan.toolkits:
        major = CUDA.major(toolkit.version)
        if version and major and version_key(version) < version_key(least := major.driver[plan.spec.family]):
            problem = f"CUDA {toolkit.version} needs driver {least} or later, but programs get {path or version}"
            fix = "remove that stale library, or " if path else ""
            findings.append(Finding(problem=problem, fix=f"{fix}install driver {least} or later", file=path))
    return findings


def _absent(smi: Ran | None, pinned: str, *, needs_gpu: bool) -> list[Finding]:
    fix = "read the driver's part of the build's log; a kernel that was upgraded later needs the module built again"
    if smi is None:
        return [Finding(problem=f"driver {pinned} is pinned, but a job finds no nvidia-smi on PATH", fix=fix)]
    return judge_run("nvidia-smi", smi, fix) if needs_gpu else []


def judge_modules(facts: KernelModules, pinned: str) -> list[Finding]:
    release, loaded = facts["release"], facts["loaded"]
    own, fix = (
        facts["built"].get(release, {}),
        "build the image again, and let no step change the kernel or its modules",
    )
    if "nvidia" not in own:
        others = [kernel for kernel, modules in facts["built"].items() if "nvidia" in modules]
        problem = f"the kernel that boots, {release}, has no NVIDIA module"
        if others:
            fix = "list a kernel under `packages`, where the lock sees it, and let no step install or choose another"
        return [Finding(problem=problem + (f": it was built for {some(others)}" if others else ""), fix=fix)]
    findings = []
    if facts["version"] and version_key(facts["version"]) != version_key(pinned):
        problem = f"the NVIDIA module is {facts['version']}, but the lock has {pinned}"
        findings.append(Finding(problem=problem, fix=fix, file=own["nvidia"]))
    if "nvidia-uvm" not in own:
        findings.append(Finding(problem=f"the kernel {release} has no module nvidia-uvm, which CUDA needs", fix=fix))
    # The module says so itself, once the kernel has taken it and bound its symbols.
    found_no_gpu = not facts["gpu"] and any("No NVIDIA GPU found" in line for line in facts["logged"])
    if loaded and not succeeded(loaded) and not found_no_gpu:
        details = said(loaded, 4) + ([("the kernel says", "\n".join(facts["logged"][-6:]))] if facts["logged"] else [])
        problem = f"the kernel {release} cannot load NVIDIA's modules"
        findings.append(Finding(problem=problem, details=details, fix=fix, file=own["nvidia"]))
    return findings
