"""Records an image that was made elsewhere as a release."""

import re
from contextlib import ExitStack, suppress
from importlib import import_module
from typing import Any

from pydantic import ValidationError

from cibake.api.building import record_release
from cibake.api.sharing import share
from cibake.base.claims import holding_claims
from cibake.base.errors import InputError, ToolError
from cibake.base.problems import explain
from cibake.base.progress import SILENT, Progress
from cibake.catalog.catalog import Catalog
from cibake.catalog.describe import ReleaseInfo, release_info
from cibake.gate.guest import Guest
from cibake.guest.probes.survey import Survey, survey
from cibake.lock.resolve import resolve_for_checks
from cibake.plan.plan import Plan
from cibake.platforms.systems import ARCHITECTURES, SYSTEMS, architecture_named, is_release_of
from cibake.platforms.targets import TARGETS
from cibake.project import NAME, Project, find_spec, spec_names
from cibake.records.ledger import Ledger, Release
from cibake.records.lock import Section
from cibake.records.recipe import Adopted, Recipe
from cibake.records.shipped import load_locked_spec
from cibake.spec.model import Spec
from cibake.spec.reader import matrix_images
from cibake.targets.base import Existing, Target
from cibake.targets.registry import open_target

_KNOWN_BY = ["cmake", "ninja", "python", "gcc", "clang", "nvcc", "git", "node"]


@holding_claims()
def adopt(
    name: str,
    artifact: str,
    *,
    os: str | None = None,
    user: str | None = None,
    target: str | None = None,
    project: Project | None = None,
    progress: Progress = SILENT,
) -> ReleaseInfo:
    """Record an existing container image or AMI as a release of `name`, unchanged. It needs no spec.

    A copy is started once, to read what it holds. For an AMI, `os` says how to log in where its name does not, and
    `user` is the account that jobs run as.
    """
    project = project or Project.open()
    if not NAME.fullmatch(name):
        fix = "put the release's name first, in lower-case letters, digits and . _ -"
        raise InputError(f"'{name}' cannot name an image", fix=fix)
    chosen = open_target(project, _target_for(artifact, target))
    if user and not chosen.abilities.machine:
        raise InputError("--user is for AMIs: a container is checked as the user that it starts as", fix="leave it out")
    catalog = Catalog(chosen, name)
    ledger, waivers = catalog.ledger(), _waivers(project, name, chosen.name)
    finder = import_module(f"cibake.targets.{chosen.name}.adopting")
    found: Existing = finder.find(chosen, name, artifact, progress)
    with ExitStack() as unless_recorded:
        unless_recorded.callback(finder.let_go, chosen, found.artifact)
        keys = _first_guess(chosen, found, artifact, os, user) | {"waivers": waivers}
        spec = _spec(keys, chosen)
        lock = resolve_for_checks(project, spec, chosen.name, progress)
        first = Recipe(name=name, target=chosen.name, spec=spec, lock=lock, adopted=Adopted(source=artifact, os=""))
        progress.stage(f"Start a copy of {artifact}, to read what it holds")
        facts = _survey(chosen, found, Plan(first), progress)
        recipe = _as_found(first, artifact, keys, facts, chosen)
        if not (release := _adopted_last(catalog, ledger, found, recipe)):
            tools = facts["tools"] | ({"glibc": facts["glibc"]} if facts["glibc"] else {})
            release = record_release(catalog, Plan(recipe), found.artifact, tools=tools)
            unless_recorded.pop_all()
    progress.stage(f"{artifact} is {name}:{release.tag}")
    return release_info(catalog, share(catalog, release, progress), catalog.ledger().channels)


def _adopted_last(catalog: Catalog[Target], ledger: Ledger, found: Existing, recipe: Recipe) -> Release | None:
    """The newest release, if it is this very adoption."""
    if not ledger.releases or (last := ledger.releases[-1]).removing:
        return None
    same = last.artifact.fingerprint == found.artifact.fingerprint and last.recipe == catalog.put(recipe)
    return last if same and catalog.target.exists(last.artifact) else None


def _target_for(artifact: str, asked: str | None) -> str:
    able = [name for name, row in TARGETS.items() if row.adopts and re.fullmatch(row.adopts, artifact)]
    if not able or asked not in (None, *able):
        fix = "give a container image as REGISTRY/NAME:TAG, or an AMI's id"
        raise InputError(f"'{artifact}' cannot be adopted" + (f" for the {asked} target" if asked else ""), fix=fix)
    return asked or able[0]


def _waivers(project: Project, name: str, target: str) -> list[dict[str, Any]]:
    """All that is taken from the spec or matrix that has that name, since the rest describes the images to come."""
    stems = [stem for stem in spec_names(project.images) if name.startswith(f"{stem}-")]
    if not (find_spec(project.images, name) or any(name in matrix_images(project, stem) for stem in stems)):
        return []
    return [waiver.model_dump() for waiver in load_locked_spec(project, name, target).for_target(target).waivers]


def _first_guess(target: Target, found: Existing, source: str, os: str | None, user: str | None) -> dict[str, Any]:
    """Enough of a spec to start the image."""
    arch = architecture_named(found.arch)
    if found.family not in target.families or arch not in ARCHITECTURES:
        problem = f"{source} is for {found.family} on {found.arch}, which the {target.name} target cannot check"
        raise InputError(problem, fix=f"adopt an image for {' or '.join(ARCHITECTURES)}")
    systems = [name for name, row in SYSTEMS.items() if row.family == found.family]
    label = re.sub(r"[\W_]", "", found.label.lower())
    named = [name for name in systems if any(word in label for word in _words_for(name))]
    if os and os.lower() not in systems:
        raise InputError(f"{source} is {found.family}, so --os cannot be {os}", fix=f"choose from {', '.join(systems)}")
    logins = {SYSTEMS[name].login for name in named or systems}
    if not os and target.abilities.machine and len(logins) > 1:
        fix = f"add --os with the nearest of {', '.join(systems)}"
        raise InputError(f"the name of {source} does not say which system it is, and so how to log in", fix=fix)
    system = os.lower() if os else (named or systems)[0]
    usual = "SYSTEM" if found.family == "windows" else SYSTEMS[system].login
    keys = {"os": system, "arch": arch, "auto_updates": True, "user": user or usual}
    return keys | ({"windows": {"vc_runtime": False}} if found.family == "windows" else {})


def _words_for(system: str) -> list[str]:
    row = SYSTEMS[system]
    return [row.distribution, *filter(None, [row.suite, row.release_id])]


def _spec(keys: dict[str, Any], target: Target) -> Spec:
    try:
        return Spec.model_validate(keys).for_target(target.name)
    except ValidationError as error:
        _, problem, fix = explain(Spec, error)
        raise InputError(problem, fix=fix) from None


def _survey(target: Target, found: Existing, plan: Plan, progress: Progress) -> Survey:
    try:
        with target.boot(found.artifact, plan, progress) as access, Guest(access) as guest:
            return guest.run(survey, _KNOWN_BY)
    except ToolError as error:
        if target.abilities.machine:
            raise
        fix = "the checks need glibc and /bin/sleep, so an Alpine or distroless image cannot be adopted"
        fix += f"; otherwise {error.fix}" if error.fix else ""
        raise ToolError(f"cannot look into the image: {error.problem}", fix=fix) from None


def _as_found(first: Recipe, source: str, keys: dict[str, Any], facts: Survey, target: Target) -> Recipe:
    """A system that has no row is checked as one with the same package manager."""
    system = next((name for name in SYSTEMS if is_release_of(name, facts["system"])), None)
    guessed = first.spec.system
    alike = (name for name, row in SYSTEMS.items() if row.package_manager in facts["packages"])
    fits = guessed.family == "windows" or guessed.package_manager in facts["packages"]
    keys = keys | {"os": system or (first.spec.os if fits else next(alike, first.spec.os))}
    if target.abilities.machine and SYSTEMS[keys["os"]].login != guessed.login:
        keys["os"] = first.spec.os  # that login has worked
    names = {}
    # Each is tried alone: a spec cannot hold every name of an account or a folder.
    with suppress(InputError):
        _spec(keys | {"user": facts["user"] or keys["user"]}, target)
        keys["user"] = facts["user"] or keys["user"]
    for number, prefix in enumerate(facts["environments"], 1):
        with suppress(InputError):
            _spec(keys | {"environments": {"x": {"prefix": prefix}}}, target)
            names[prefix] = f"found-{number}"
    spec = _spec(keys | {"environments": {name: {"prefix": prefix} for prefix, name in names.items()}}, target)
    packages = facts["packages"].get(spec.system.package_manager, {})
    lock = Section(os=spec.os, arch=spec.arch, asked={}, base_packages=packages, payloads=first.lock.payloads)
    on_path = next(iter(facts["environments"].values())) if facts["on_path"] else []
    adopted = Adopted(source=source, os=system or facts["system"], packages=on_path)
    return Recipe(name=first.name, target=first.target, spec=spec, lock=lock, adopted=adopted)
