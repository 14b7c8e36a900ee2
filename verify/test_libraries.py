"""Every installed library really loads, and the spec's packages import, and its `imports` work in any order."""

from contextlib import suppress

import pytest

from cibake.base.words import some
from cibake.checks import loading
from cibake.checks.audit import soften, with_cause
from cibake.checks.library import Inventory, Library, describe_presence, judge_presence
from cibake.checks.loading import import_orders, judge_imports
from cibake.checks.packages import asked_modules, judge_packages
from cibake.checks.runtimes import judge_private_runtimes, judge_vc_runtime, vc_runtime_users
from cibake.gate.fixtures import Expect
from cibake.gate.guest import Guest, ProbeError
from cibake.gate.libraries import find_victims, load_all, load_timeout
from cibake.guest.probes.facts import Load
from cibake.guest.probes.loads import import_modules, load_libraries
from cibake.guest.probes.modules import list_modules
from cibake.guest.probes.windows import find_private_runtimes
from cibake.plan.payloads import Installed, PythonPackages, installed_roots
from cibake.plan.plan import Plan, PythonEnvironment

LOAD_TIMEOUT = load_timeout()
IMPORT_TIMEOUT = 4 * LOAD_TIMEOUT
VC_CORE = ["vcruntime140.dll", "vcruntime140_1.dll", "msvcp140.dll"]


@pytest.fixture(scope="session")
def outcomes(guest: Guest, inventory: Inventory) -> dict[Library, Load]:
    return load_all(guest, inventory, LOAD_TIMEOUT)


def test_present(plan: Plan, inventory: Inventory, expect: Expect) -> None:
    expect(judge_presence(plan, inventory), describe_presence(inventory))


def test_load(
    subject: Installed,
    guest: Guest,
    plan: Plan,
    inventory: Inventory,
    outcomes: dict[Library, Load],
    request: pytest.FixtureRequest,
    expect: Expect,
) -> None:
    libraries = inventory.of(subject)
    lacking = loading.lacking(libraries, outcomes, inventory)
    victims = find_victims(guest, plan, inventory, [str(each.path) for broken in lacking.values() for each in broken])
    outcomes = loading.without_optional_parts(outcomes, lacking, victims)
    findings = [soften(each, plan) for each in loading.judge_loads(libraries, outcomes, inventory, plan)]
    with suppress(ProbeError):  # the audit's own check reports that
        findings = [with_cause(each, request.getfixturevalue("weighed")[0], windows=plan.windows) for each in findings]
    expect(findings, loading.describe_loads(libraries, outcomes, inventory) + victims.note())


def test_vc_runtime(guest: Guest, plan: Plan, inventory: Inventory, expect: Expect) -> None:
    users = vc_runtime_users(inventory)
    names = sorted({*users, *(VC_CORE if plan.spec.windows.vc_runtime else [])})
    [loads] = guest.run(load_libraries, batches=[{"paths": names, "bare": True}], timeout=LOAD_TIMEOUT)
    findings = judge_vc_runtime(dict(zip(names, loads, strict=True)), users)
    if plan.visual_studio:
        copies = guest.run(find_private_runtimes, roots=installed_roots(plan))
        findings += judge_private_runtimes(copies, max(plan.visual_studio.toolsets))
    unused = "the spec leaves it out, and no installed library needs it"
    expect(findings, f"{some(names)} load from System32" if names else unused)


def test_imports(subject: PythonEnvironment, guest: Guest, expect: Expect) -> None:
    modules, orders = subject.imports, import_orders(subject.imports)
    assert subject.python
    deadline = IMPORT_TIMEOUT * 4 * (len(modules) + 1)
    attempts = guest.run_within(deadline, import_modules, subject.python, subject.path, orders, IMPORT_TIMEOUT)
    how = "import alone, together and reversed" if len(modules) > 1 else "imports"
    expect(judge_imports(subject.name, attempts), f"{some(modules, 8)} {how}")


def test_packages(subject: PythonPackages, guest: Guest, plan: Plan, inventory: Inventory, expect: Expect) -> None:
    env = subject.environment
    packages = asked_modules(subject, guest.run(list_modules, env.prefix if env else None))
    modules = list(dict.fromkeys(module for package in packages for module in package.modules))
    deadline, orders = IMPORT_TIMEOUT * 2 * (len(modules) + 1), [[module] for module in modules]
    path = env.path if env else []
    attempts = guest.run_within(deadline, import_modules, subject.python, path, orders, IMPORT_TIMEOUT)
    expect(*judge_packages(subject, packages, dict(zip(modules, attempts, strict=True)), inventory, plan))
