"""Verifies a release on a fresh boot and records the report, or checks a running machine against a spec."""

import secrets
import tempfile
import time
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import cibake
from cibake.api.sharing import share
from cibake.base import resources
from cibake.base.claims import holding_claims
from cibake.base.errors import InputError, RefusedError
from cibake.base.files import source_digest
from cibake.base.model import digest
from cibake.base.progress import SILENT, Progress
from cibake.catalog.catalog import Catalog
from cibake.catalog.refs import Ref
from cibake.gate.run import boot_and_run
from cibake.plan.plan import Plan
from cibake.platforms.systems import ARCHITECTURES, Family
from cibake.project import Project
from cibake.records.finding import Finding
from cibake.records.ledger import Release, Verification
from cibake.records.lock import GUEST, Section
from cibake.records.recipe import Recipe, read_recipe
from cibake.records.report import Report, Result
from cibake.records.shipped import cpu_lock, load_locked_spec
from cibake.reports.outcome import Outcome
from cibake.rules.checks import NO_SPEC
from cibake.rules.promotion import objections, waivers_since
from cibake.spec.model import Spec
from cibake.targets.base import Target
from cibake.targets.registry import choose_target, find_release, open_catalog
from cibake.targets.running import Machine
from cibake.transport.access import Access

_REUSABLE_FOR = timedelta(days=1)  # some checks go by the date: the agent's age, and certificates


def verify(
    ref: str | None = None,
    *,
    on: str | None = None,
    target: str | None = None,
    project: Project | None = None,
    progress: Progress = SILENT,
) -> Outcome:
    """Boot a fresh copy of a release, check it and record the report. A failed check does not raise: read `passed`.

    With `on`, the URL of a running machine, that is checked instead, nothing is recorded, and `ref` is optional.
    """
    project = project or Project.open()
    if on is not None:
        report, reasons, recipe = verify_machine(project, None if ref is None else Ref.parse(ref), on, target, progress)
        note = waivers_since(project, report, recipe) if reasons and recipe else None
        return Outcome.of(report, reasons, recipe=recipe, note=note)
    if ref is None:
        raise InputError("there is nothing to verify", fix="name an image, or a machine with --on")
    return _verified(*find_release(project, ref, target), progress)


def image(
    name: str,
    *,
    target: str | None = None,
    twice: bool = False,
    offline: bool = False,
    fresh: bool = False,
    keep_on_failure: bool = False,
    project: Project | None = None,
    progress: Progress = SILENT,
) -> Outcome:
    """`build`, then `verify`. If nothing has changed since the newest release, that and its report are reused."""
    from cibake.api.building import build_image

    options = {"twice": twice, "offline": offline, "fresh": fresh, "only_if_changed": True, "verifying": True}
    options["keep_on_failure"] = keep_on_failure
    catalog, release = build_image(project or Project.open(), name, target, **options, progress=progress)
    if report := standing_report(catalog, release):
        progress.stage(f"Its verification of {report.started:%Y-%m-%d %H:%M} UTC is reused")
        share(catalog, release, progress)
        return Outcome.of(report, [], recipe=catalog.get(Recipe, release.recipe))
    return _verified(catalog, release, progress)


def _verified(catalog: Catalog[Target], release: Release, progress: Progress) -> Outcome:
    report, reasons = verify_release(catalog, release, progress)
    share(catalog, release, progress)
    recipe = catalog.get(Recipe, release.recipe)
    note = waivers_since(catalog.target.project, report, recipe) if reasons else None
    suspects = None
    if report.failures:
        from cibake.diff.suspects import find_suspects  # with it comes an HTTP client, which is slow to import

        suspects = find_suspects(catalog, report)
    return Outcome.of(report, reasons, suspects, recipe, note)


@holding_claims()
def verify_release(catalog: Catalog[Target], release: Release, progress: Progress = SILENT) -> tuple[Report, list[str]]:
    """The report, and the gate's objections to it."""
    target, ref = catalog.target, f"{catalog.name}:{release.tag}"
    recipe = catalog.get(Recipe, release.recipe)
    progress.stage(f"Boot a fresh copy of {ref}")
    fingerprint = target.fingerprint(release.artifact)
    if fingerprint is None:
        problem = f"cannot verify {ref}: {release.artifact.id} no longer exists"
        raise RefusedError(problem, fix=f"build it again: cibake image {catalog.name}")
    suites = _suites(target.project)
    identity = {"tag": release.tag, "artifact": release.artifact.id, "fingerprint": fingerprint}
    machine = target.boot(release.artifact, Plan(recipe), progress)
    report = _run(
        target.project, recipe, machine, progress, **identity, left_out=release.left_out, rehearsal=target.rehearsal
    )
    if fingerprint != release.artifact.fingerprint:
        report = report.model_copy(update={"results": [*report.results, _altered(catalog.name, release)]})
    return report, record_report(catalog, report, suites)


def standing_report(catalog: Catalog, release: Release) -> Report | None:
    """The release's latest report, if it passed lately, under today's checks, and would still pass the gate."""
    seen = release.verification
    if not (seen and seen.passed and datetime.now(UTC) - seen.at < _REUSABLE_FOR):
        return None
    if seen.suites != _suites(catalog.target.project):
        return None
    try:
        report = catalog.get(Report, seen.report)
    except InputError:  # it is missing or damaged, which verifying again fixes
        return None
    return None if objections(report, catalog.get(Recipe, release.recipe)) else report


def _suites(project: Project) -> str:
    folders = (Path(cibake.__file__).parent, resources.SUITES, project.root / "verify")
    return digest([source_digest(folder) for folder in folders])


def record_report(catalog: Catalog, report: Report, suites: str | None = None) -> list[str]:
    """Make this the latest report of its release, and return the gate's objections to it."""
    ref = Ref(catalog.name, report.tag)
    reasons = objections(report, catalog.get(Recipe, ref.find(catalog.ledger()).recipe))
    verification = Verification(report=catalog.put(report), at=report.started, passed=not reasons, suites=suites)
    catalog.change(
        lambda ledger: ledger.with_release(ref.find(ledger).model_copy(update={"verification": verification}))
    )
    return reasons


@holding_claims()
def verify_machine(
    project: Project, ref: Ref | None, url: str, target_name: str | None = None, progress: Progress = SILENT
) -> tuple[Report, list[str], Recipe | None]:
    """As `verify_release`, but records nothing. With no `ref` there is no recipe, and only some checks run."""
    machine = Machine.at(url)
    recipe, identity = _recipe_for(project, ref, target_name or machine.target) if ref else (None, {})
    progress.stage(f"Reach {url}")
    family = machine.family()
    if recipe and recipe.spec.family != family:
        problem = f"{url} cannot run {recipe.name}, which is {recipe.spec.os}"
        raise InputError(problem, fix=f"name an image for {family.title()}, or none")
    arch = (machine.arch(project) if family == "linux" else None) or (recipe.spec.arch if recipe else None)
    # A job's own machine needs no Python from the lock, and so gets a report that says what is wrong.
    if recipe and arch != recipe.spec.arch and machine.scheme != "local":
        problem = f"{url} is {arch}, and cannot run {recipe.name}, which is for {recipe.spec.arch}"
        raise InputError(problem, fix=f"name an image for {arch}, or none")
    if not recipe and arch and arch not in ARCHITECTURES:
        raise InputError(f"cibake has no checks for {arch}", fix=f"use a machine that is {' or '.join(ARCHITECTURES)}")
    used = recipe or _no_recipe(project, machine, family, arch, progress)
    with tempfile.TemporaryDirectory() as folder:
        # A job that checks its own machine has no project, and its checkout must stay as it is.
        if machine.scheme == "local" and not project.home.exists():
            project = replace(project, home=Path(folder))
        report = _run(project, used, machine.reach(project, Plan(used), progress), progress, artifact=url, **identity)
    return report, objections(report, used), recipe


def _recipe_for(project: Project, ref: Ref, target_name: str | None) -> tuple[Recipe, dict[str, Any]]:
    """An image that has no build is taken from its spec and lock."""
    catalog = open_catalog(project, ref.name, target_name)
    target, ledger = catalog.target, catalog.ledger()
    if ledger.releases or ref != Ref(ref.name):
        release = ref.find(ledger)
        return catalog.get(Recipe, release.recipe), {"left_out": release.left_out, "rehearsal": target.rehearsal}
    spec = load_locked_spec(project, ref.name, target.name)
    if spec.family not in target.families:
        fix = f"check it on a machine of the {choose_target(project, spec, None).name} kind"
        raise InputError(f"a machine of the {target.name} kind cannot run {ref.name}, which is {spec.os}", fix=fix)
    recipe = read_recipe(project, ref.name, spec, target.name)
    return recipe, {"left_out": target.left_out(spec) + Plan(recipe).left_out, "rehearsal": target.rehearsal}


def _no_recipe(project: Project, machine: Machine, family: Family, arch: str | None, progress: Progress) -> Recipe:
    """It asks for nothing, and takes the probes' Python from a shipped lock where that is of the same architecture."""
    shipped = next(iter(cpu_lock(family).targets.values()))
    spec = Spec.model_validate({"os": shipped.os, "arch": arch or shipped.arch, "auto_updates": True})
    lock = Section(os=spec.os, arch=spec.arch, asked={}, payloads=shipped.group(GUEST))
    if spec.arch != shipped.arch and machine.scheme != "local":
        from cibake.lock.resolve import resolve_for_checks

        lock = resolve_for_checks(project, spec, NO_SPEC, progress)
    return Recipe(name="this-machine", target=NO_SPEC, spec=spec, lock=lock)


def _run(
    project: Project, recipe: Recipe, machine: AbstractContextManager[Access], progress: Progress, **identity: Any
) -> Report:
    started, clock = datetime.now(UTC), time.monotonic()
    log = project.log_path(f"{recipe.name}-verify-{secrets.token_hex(6)}")
    outcome = boot_and_run(project, recipe, machine, log=log, progress=progress)
    return Report(
        name=recipe.name,
        target=recipe.target,
        started=started,
        seconds=round(time.monotonic() - clock, 1),
        complete=outcome.complete,
        results=outcome.results,
        inventory=outcome.inventory,
        **identity,
    )


def _altered(name: str, release: Release) -> Result:
    finding = Finding(
        problem=f"{release.artifact.id} has been altered since it was built",
        fix=f"put the change in the spec, and run: cibake image {name}",
    )
    return Result(suite="artifact", check="artifact.unaltered", status="failed", findings=[finding])
