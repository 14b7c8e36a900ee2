"""The installed parts of an image, as the library checks take them."""

from dataclasses import dataclass, field

from cibake.plan.plan import Plan, PythonEnvironment
from cibake.records import lock as groups

_SYSTEM_FOLDERS = ("/etc/", "/root/", "/var/spool/")


@dataclass(frozen=True)
class Installed:
    name: str
    group: str  # the lock's, which receipts name too
    roots: list[str] = field(default_factory=list)  # every library under these belongs to it
    path: list[str] = field(default_factory=list)  # what its users put on PATH
    environment: PythonEnvironment | None = None
    has_receipt: bool = False


@dataclass(frozen=True)
class PythonPackages:
    """The packages that the spec asks for under one Python."""

    names: list[str]
    python: str
    locked: list[groups.Payload]
    environment: PythonEnvironment | None = None  # None for the system's own Python


def python_packages_of(plan: Plan) -> dict[str, PythonPackages]:
    """By their payloads' names."""
    found, manager = {}, plan.spec.system.package_manager
    if names := [package.name for package in plan.spec.system_packages if package.name.startswith("python3-")]:
        python = plan.join("/usr/bin", plan.spec.system.python)
        found[f"{manager} packages"] = PythonPackages(names, python, plan.lock.group(manager))
    for env, asked in zip(plan.environments, plan.spec.all_environments.values(), strict=True):
        if env.python and (names := [package.name for package in (*asked.conda, *asked.pip)]):
            found[f"environment {env.name}"] = PythonPackages(names, env.python, env.payloads, env)
    return found


def payloads_of(plan: Plan) -> list[Installed]:
    found = []
    if manager := plan.spec.system.package_manager:
        found.append(Installed(f"{manager} packages", manager))
    if plan.lock.group(groups.VC_RUNTIME):
        found.append(Installed("VC runtime", groups.VC_RUNTIME, has_receipt=True))
    for tool in plan.build_tools:
        key = tool.key or tool.name
        found.append(Installed(key, groups.tool_group(key), [tool.prefix], has_receipt=True))
    for env in plan.environments:
        found.append(
            Installed(f"environment {env.name}", groups.environment_group(env.name), [env.prefix], env.path, env)
        )
    for cuda, toolkit in zip(plan.spec.cuda, plan.toolkits, strict=True):
        group, path = groups.cuda_group(cuda.version), [] if toolkit.default else toolkit.path
        found.append(Installed(f"CUDA {toolkit.version}", group, [toolkit.prefix], path, has_receipt=True))
    for fetched in plan.downloads:
        name, archive = fetched.download.name, fetched.download.kind == "archive"
        if fetched.to:
            found.append(Installed(f"download {name}", groups.download_group(name), [fetched.to], has_receipt=archive))
    if plan.spec.files:
        found.append(Installed("the spec's files", "files", [plan.join(file.to) for file in plan.spec.files]))
    return found


def installed_roots(plan: Plan) -> list[str]:
    return [root for payload in payloads_of(plan) for root in payload.roots]


def root_only(plan: Plan) -> list[str]:
    """The spec's own files and downloads that its modes, or the system's folders, may keep from jobs on purpose."""
    if plan.windows:
        return []
    placed = [(file.to, file.mode) for file in plan.spec.files]
    placed += [(each.to, each.download.mode) for each in plan.downloads if each.to]
    return [
        plan.join(to) for to, mode in placed if to.startswith(_SYSTEM_FOLDERS) or (mode and not _is_open(int(mode, 8)))
    ]


def _is_open(mode: int) -> bool:
    """Whether everyone may read and run the file as its owner may."""
    return mode >> 6 & 0o5 == mode & 0o5 != 0
