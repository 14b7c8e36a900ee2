"""Whichever shell a step runs in, it gets the image's tools and variables, with room for its own."""

import pytest

from cibake.base.words import count, some
from cibake.checks import environment
from cibake.checks.environment import answered, judge_shadows, judge_shells
from cibake.checks.jobs import judge_logout
from cibake.checks.library import Inventory
from cibake.checks.locales import judge_locales, judge_zones, locales_named, zones_named
from cibake.checks.trials import judge_activation
from cibake.checks.variables import Named
from cibake.gate.fixtures import Expect
from cibake.gate.guest import Guest
from cibake.guest.probes.environment import examine_shells
from cibake.guest.probes.facts import Job, Shell, Variables
from cibake.guest.probes.jobs import try_logout
from cibake.guest.probes.trials import examine_activation
from cibake.guest.probes.variables import examine_paths, find_locales, find_programs
from cibake.guest.probes.windows import find_shadows
from cibake.guest.steps.activation import RECORD
from cibake.plan.plan import Plan


@pytest.fixture(scope="module")
def shells(guest: Guest, plan: Plan, command_names: list[str]) -> list[Shell]:
    return guest.run(examine_shells, names=command_names, agent=plan.agent.folder if plan.agent else None)


def test_shells(guest: Guest, plan: Plan, shells: list[Shell], expect: Expect) -> None:
    names = some((shell["name"] for shell in answered(shells)), 8)
    findings = judge_shells(shells, [*plan.tools, *plan.vendor_tools])
    if answered(shells) == shells:  # or a start-up file's failure would be told twice
        findings += judge_logout(guest.run(try_logout), shell_jobs="shell" in plan.jobs)
    expect(findings, f"{names} find the same tools")


def test_dlls(guest: Guest, plan: Plan, shells: list[Shell], inventory: Inventory, expect: Expect) -> None:
    paths = {shell["name"]: shell["folders"] for shell in answered(shells)}
    installed = list(dict.fromkeys(str(library.path.parent) for library in inventory.libraries))
    toolkits = [folder for toolkit in plan.toolkits if toolkit.default for folder in toolkit.path]
    shadows = guest.run(find_shadows, paths=paths, installed=installed, toolkits=toolkits)
    expect(judge_shadows(shadows), f"nothing hides a compiler's or CUDA's DLLs from {some(paths, 8)}")


def test_prefixes(plan: Plan, job: Job, expect: Expect) -> None:
    cmake = plan.versions["cmake"]
    expect(environment.judge_prefixes(job, cmake), f"PATH leads CMake {cmake} to no library of MinGW's")


def test_variables(plan: Plan, job: Job, expect: Expect) -> None:
    got = [name for name in plan.env if job["values"][name] is not None]
    expect(environment.judge_variables(plan.env, job, windows=plan.windows), f"a job gets {some(got)}")


def test_paths(guest: Guest, plan: Plan, variables: Variables, expect: Expect) -> None:
    named = Named(variables, plan)
    facts = guest.run(examine_paths, named.paths, named.written)
    expect(named.judge(facts, guest.run(find_programs, named.programs, named.search)), named.describe())


def test_locale(guest: Guest, plan: Plan, variables: Variables, expect: Expect) -> None:
    locales, zones = locales_named(variables), zones_named(variables)
    manager, tzdata = plan.spec.system.package_manager, "tzdata" in plan.system_packages
    findings = judge_locales(locales, guest.run(find_locales, list(locales)), manager)
    findings += judge_zones(zones, guest.run(examine_paths, list(zones)), tzdata=tzdata, manager=manager)
    found = [*locales, *(zone for _, zone in zones.values())]
    expect(findings, f"the image has {some(found)}" if found else "no variable names a locale or a time zone")


def test_activation(guest: Guest, plan: Plan, expect: Expect) -> None:
    facts = guest.run(examine_activation, state=plan.state, overridden=plan.env)
    got = f"a job gets {some(facts['wanted'])}" if facts["wanted"] else "no conda package sets a variable"
    expect(judge_activation(facts, plan.join(plan.state, RECORD)), got)


def test_headroom(plan: Plan, job: Job, expect: Expect) -> None:
    path, whole = count(job["lengths"].get("PATH", 0), "character"), environment.environment_size(job)
    expect(environment.judge_headroom(job, windows=plan.windows), f"PATH takes {path}, and all variables {whole:,}")
