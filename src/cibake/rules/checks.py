"""Which checks apply to an image, and to what in it. The suites and the promotion gate both read this."""

from collections.abc import Callable
from functools import cache

from cibake.base.model import Model
from cibake.base.resources import table_beside
from cibake.plan.payloads import payloads_of, python_packages_of
from cibake.plan.plan import Plan, Toolkit
from cibake.platforms.targets import abilities
from cibake.records.report import Report
from cibake.spec.machine import Service

Subjects = dict[str | None, object]  # by the name that a result gives them

NO_SPEC = "machine"  # the target of the recipe that stands in where a running machine is checked without a spec


def has_spec(plan: Plan) -> bool:
    return plan.recipe.target != NO_SPEC and not plan.recipe.adopted


def _once(applies: bool) -> Subjects:
    return {None: None} if applies else {}


def _toolkits(plan: Plan, wanted: Callable[[Toolkit], object]) -> Subjects:
    return {f"CUDA {toolkit.version}": toolkit for toolkit in plan.toolkits if wanted(toolkit)}


def _pins(plan: Plan, *names: str) -> bool:
    return {tool.name for tool in plan.build_tools}.issuperset(names)


def _generators(plan: Plan) -> Subjects:
    """None stands for the generator that suits the image: Ninja, where it has that."""
    found: Subjects = {}
    for name, toolkit in _toolkits(plan, lambda toolkit: toolkit.nvcc).items():
        found[name] = (toolkit, None)
        if plan.visual_studio:
            found[f"{name} with {plan.visual_studio.generator}"] = (toolkit, plan.visual_studio)
    return found


def _sshd(plan: Plan) -> list[Service]:
    return [Service(name="sshd")] if plan.machine and plan.spec.windows.sshd else []


def _toolsets(plan: Plan) -> Subjects:
    studio = plan.visual_studio
    return {f"MSVC {each}": studio.using(each) for each in studio.toolsets} if studio and studio.toolsets[1:] else {}


_EACH: dict[str, Callable[[Plan], Subjects]] = {
    "image": lambda plan: _once(True),
    "linux": lambda plan: _once(not plan.windows),
    "windows": lambda plan: _once(plan.windows),
    "cmake": lambda plan: _once(_pins(plan, "cmake")),
    "cmake and ninja": lambda plan: _once(_pins(plan, "cmake", "ninja")),
    "cmake on windows": lambda plan: _once(plan.windows and _pins(plan, "cmake")),
    "windows, or pwsh": lambda plan: _once(plan.windows or _pins(plan, "pwsh")),
    "python 3 on windows": lambda plan: _once(
        plan.windows and any(tool.name == "python" and tool.version.startswith("3.") for tool in plan.tools)
    ),
    "windows machine": lambda plan: _once(plan.windows and plan.machine),
    "windows machine without updates": lambda plan: _once(plan.windows and plan.machine and not plan.spec.auto_updates),
    "debuggers": lambda plan: _once(bool(plan.vendor("debuggers"))),
    "account": lambda plan: _once(not plan.windows or (plan.machine and not plan.is_system)),
    "sudo": lambda plan: _once(plan.sudo),
    "conda activation": lambda plan: _once(plan.activates),
    "long paths": lambda plan: _once(plan.windows and plan.spec.windows.long_paths),
    "visual studio": lambda plan: _once(bool(plan.visual_studio)),
    "one of several toolsets": _toolsets,
    "agent": lambda plan: _once(bool(plan.agent)),
    "agent on a machine": lambda plan: _once(bool(plan.agent) and plan.machine),
    "agent on linux": lambda plan: _once(bool(plan.agent) and not plan.windows),
    "driver on linux": lambda plan: _once(bool(plan.driver) and not plan.windows),
    "docker": lambda plan: _once(bool(plan.spec.docker)),
    "docker with a driver": lambda plan: _once(plan.spec.has_container_toolkit),
    "service": lambda plan: {service.name: service for service in (*_sshd(plan), *plan.spec.services)},
    "tool": lambda plan: {tool.name: tool for tool in (*plan.tools, *plan.vendor_tools)},
    "version in the tool cache": lambda plan: {f"{each.tool} {each.version}": each for each in plan.toolcache.values()},
    "toolkit and generator": _generators,
    "payload": lambda plan: {payload.name: payload for payload in payloads_of(plan)},
    "environment with imports": lambda plan: {
        f"environment {env.name}": env for env in plan.environments if env.imports
    },
    "python with packages": lambda plan: dict[str | None, object](python_packages_of(plan).items()),
    "toolkit": lambda plan: _toolkits(plan, lambda toolkit: True),
    "toolkit with nvcc": lambda plan: _toolkits(plan, lambda toolkit: toolkit.nvcc),
    "toolkit with nvrtc": lambda plan: _toolkits(plan, lambda toolkit: "nvrtc" in toolkit.components),
    "entrypoint": lambda plan: _once(bool(plan.spec.container.entrypoint)),
    "kind of job": lambda plan: dict(plan.jobs.items()),
    "smoke job": lambda plan: {job.name: job for job in plan.spec.smoke},
}

_CONDITIONS: dict[str, Callable[[Plan], bool]] = {
    "a C++ compiler": lambda plan: plan.has_compiler,
    # On Windows nvcc takes only Visual Studio's cl.exe.
    "CMake and a host compiler for nvcc": lambda plan: (
        _pins(plan, "cmake") and bool(plan.visual_studio if plan.windows else plan.has_compiler)
    ),
    "Git's installer": lambda plan: bool(plan.git_bash),
    "pwsh is not pinned": lambda plan: not _pins(plan, "pwsh"),
    "the image only builds": lambda plan: plan.spec.gpu.builds_only,
}


class Check(Model):
    catches: str
    each: str
    needs: str | None = None
    optional_without: str | None = None
    optional: bool = False
    optional_if: str | None = None
    without_spec: bool = False
    adopted: bool = False
    fresh_boot: bool = False
    since: int = 1

    def is_required(self, plan: Plan) -> bool:
        optional = self.optional_if and _CONDITIONS[self.optional_if](plan)
        unable = self.optional_without and not getattr(abilities(plan.recipe.target), self.optional_without)
        return not (self.optional or unable or optional or self.obstacle(plan))

    def subjects(self, plan: Plan) -> Subjects:
        applies = self.without_spec or has_spec(plan) or (self.adopted and plan.recipe.adopted)
        return _EACH[self.each](plan) if applies else {}

    def obstacle(self, plan: Plan) -> str | None:
        """Why it cannot run on an image of this plan."""
        if self.needs and not _CONDITIONS[self.needs](plan):
            return f"needs {self.needs}, which this image is built without"
        return None


@cache
def shipped_checks() -> dict[str, Check]:
    table = table_beside(__file__, "checks.toml")
    return {f"{suite}.{name}": Check(**row) for suite, rows in table.items() for name, row in rows.items()}


def version_of(report: Report) -> int:
    """The version of the table that a report was made with. Each version has a check that applies to every image.

    It is not stored, since an earlier cibake would refuse a report with a key that it does not know.
    """
    checks = shipped_checks()
    return max((checks[result.check].since for result in report.results if result.check in checks), default=1)


def required_checks(plan: Plan, *, fresh_boot: bool = True, version: int | None = None) -> list[tuple[str, str | None]]:
    """Each check and subject that must pass before an image of this plan is promoted, today or as of `version`."""
    return [
        (name, subject)
        for name, check in shipped_checks().items()
        if check.since <= (version or check.since) and check.is_required(plan) and (fresh_boot or not check.fresh_boot)
        for subject in check.subjects(plan)
    ]
