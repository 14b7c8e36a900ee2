"""Locks a conda environment's export, as an image's default environment."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from packaging.markers import Marker
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion
from rattler import RepoDataRecord

from cibake.base.errors import InputError
from cibake.base.progress import Progress
from cibake.base.retry import in_parallel
from cibake.base.words import some
from cibake.bisect.documents import document_of
from cibake.bisect.locks import validated
from cibake.bisect.needs import requirements_of
from cibake.diff.contents import DEFAULT_GROUP
from cibake.downloads.fetch import fetch
from cibake.downloads.registries import CONDA_FORGE, PYPI
from cibake.lock.conda import Conda, name_of, pypi_name
from cibake.lock.context import Context, Want, open_context
from cibake.lock.pypi import Wheels
from cibake.lock.resolve import GUEST_PYTHON, resolve_section
from cibake.lock.uv import Solution
from cibake.package_lists.conda import ANACONDAS_OWN
from cibake.package_lists.model import Listed, PackageList
from cibake.package_lists.spec_lines import source_entry
from cibake.platforms.systems import ARCHITECTURES, DEFAULT_ARCHITECTURE
from cibake.project import Project
from cibake.records.lock import Payload
from cibake.records.recipe import Recipe
from cibake.records.shipped import cpu_lock
from cibake.spec.model import Spec
from cibake.targets.registry import choose_target

NO_NAME = "bisect"  # of an image that has no spec
_BUILT_BY_CONDA = re.compile(r"@ file:///.*_\d{10,}/work\b")  # the folder in which the channel built it
_ABOUT_THE_EXPORT = re.compile(r'"?(prefix|log_history)"?:')
_EXPORT = "give the output of `conda list --explicit`, `conda env export` or `conda list`"


def platform_of(subdir: str, shown: str) -> tuple[str, str]:
    """Its family and architecture."""
    known = {each: (family, arch) for arch, row in ARCHITECTURES.items() for family, each in row.conda.items()}
    if subdir not in known:
        raise InputError(f"is for {subdir}, which cibake cannot run", where=shown, fix=f"export one of {some(known)}")
    return known[subdir]


def bare_recipe(
    project: Project, family: str, arch: str | None, target: str, progress: Progress, *, with_python: bool
) -> Recipe:
    """The shipped image's system with nothing on it, so that the two share their base."""
    shipped = next(iter(cpu_lock(family).targets.values()))
    keys = {"os": shipped.os, "arch": arch or DEFAULT_ARCHITECTURE}
    spec = Spec.model_validate(keys | {"tools": {"python": GUEST_PYTHON if with_python else None}})
    chosen, spec = choose_target(project, spec, target), spec.for_target(target)
    progress.stage(f"Lock an empty {spec.os} for the environments")
    with open_context(project, spec, shipped, progress) as context:
        section = resolve_section(context, chosen)
    return Recipe(name=NO_NAME, target=target, spec=spec, lock=section)


def with_export(
    project: Project, recipe: Recipe, listing: PackageList, shown: str, notes: list[str], progress: Progress
) -> Recipe:
    """A list of pip packages alone keeps the recipe's Python."""
    if listing.platform and platform_of(listing.platform, shown) != (recipe.spec.family, recipe.spec.arch):
        problem = f"is for {listing.platform}, but the other end or the image is for {recipe.spec.conda_subdir}"
        raise InputError(problem, where=shown, fix="give two for the same platform")
    if loose := next((each for each in listing.packages if not (_version(each) or each.url)), None):
        raise InputError(f"{loose.name} has no exact version", where=loose.where, fix=_EXPORT)
    notes += _left_out(listing)
    document = document_of(recipe)["spec"]
    sources = _sources(listing, document.setdefault("sources", {}))
    document |= {
        "imports": [],
        "env": document.get("env", {}) | {name: each[0] for name, each in listing.variables.items()},
    }
    progress.stage(f"Look up the packages of {shown}")
    with open_context(project, validated(document, shown), recipe.lock, progress) as context:
        conda = _conda_payloads(context, listing, sources, notes)
        payloads = conda + _wheels(context, listing, conda, shown, notes)
    # Any one entry makes the environment, and has it activated. The lock alone decides what is in it.
    document["packages"] = document.get("packages", {}) | {"conda": ["python"], "pip": []}
    document.get("tools", {}).pop("python", None)
    asked = {key: value for key, value in recipe.lock.asked.items() if not re.match(r"packages\.(conda|pip)\.", key)}
    payloads += [payload for payload in recipe.lock.payloads if payload.group != DEFAULT_GROUP]
    payloads.sort(key=lambda payload: (payload.group, payload.kind, payload.name))
    lock = recipe.lock.model_copy(update={"payloads": payloads, "asked": asked})
    return recipe.model_copy(update={"spec": validated(document, shown), "lock": lock})


def _left_out(listing: PackageList) -> list[str]:
    if hidden := next((each for each in listing.skipped if _BUILT_BY_CONDA.search(each.text)), None):
        problem = "conda installed this package, so `pip freeze` does not give its version"
        raise InputError(problem, where=hidden.where, fix=_EXPORT)
    lines = (each for each in listing.skipped if not _ABOUT_THE_EXPORT.match(each.text))
    return [f"{each.where} is left out: {each.reason}." for each in lines]


def _version(listed: Listed) -> str | None:
    """`conda env export --no-builds` writes numpy=2.1.3."""
    exact = re.fullmatch(r"=(\d[\w.!+]*)", listed.constraint) if listed.manager == "conda" else None
    return listed.version or (exact[1] if exact else None)


def _sources(listing: PackageList, sources: dict[str, Any]) -> dict[str, str]:
    """Each channel's name as a source. Those that the spec lacks are added to `sources`."""
    found = {}
    for channel in (*listing.channels, *(each.channel for each in listing.packages if each.manager == "conda")):
        if not channel or channel == "nodefaults":
            continue
        if channel.rstrip("/").rpartition("/")[2] == CONDA_FORGE or ANACONDAS_OWN.fullmatch(channel):
            found[channel] = CONDA_FORGE
            continue
        name, entry = source_entry("conda", channel)
        name = next((known for known, each in sources.items() if each["url"].rstrip("/") == entry["url"]), name)
        while sources.setdefault(name, entry)["url"].rstrip("/") != entry["url"]:
            name += "-2"
        found[channel] = name
    return found


def _conda_payloads(context: Context, listing: PackageList, sources: dict[str, str], notes: list[str]) -> list[Payload]:
    conda, before = Conda(context), [each for each in context.previous.group(DEFAULT_GROUP) if each.kind == "conda"]
    if not (packages := [each for each in listing.packages if each.manager == "conda"]):
        return before
    usual = [*(sources[channel] for channel in listing.channels if channel in sources), CONDA_FORGE]
    places = {each: [sources[each.channel]] if each.channel in sources else usual for each in packages}
    offered: dict[tuple[str, str, str], list[RepoDataRecord]] = {}
    for source in dict.fromkeys(source for each in places.values() for source in each):
        for record in conda.records({each.name for each in packages if source in places[each]}, source):
            offered.setdefault((source, name_of(record), str(record.version)), []).append(record)
    exact, wants, missing = {}, [], []
    for each in packages:
        builds = [
            (source, record)
            for source in places[each]
            for record in offered.get((source, each.name, _version(each) or ""), [])
        ]
        if same := [(source, record) for source, record in builds if str(record.build) == each.build]:
            exact[each] = max((record for _, record in same), key=lambda record: record.file_name.endswith(".conda"))
        if builds:
            source, text = (same or builds)[0][0], f"{each.name} =={_version(each)} {each.build if same else '*'}"
            wants.append(Want(text, each.where, None if source == CONDA_FORGE else source))
        else:
            missing.append(each)
    if missing:
        labels = some(f"{each.name} {_version(each)}" for each in missing)
        problem = f"{some(places[missing[0]])} has no {labels} for {context.spec.conda_subdir}"
        fix = "name its channel, as in CHANNEL::NAME, or delete its line from both files if the job does not need it"
        if any(ANACONDAS_OWN.fullmatch(each) for each in (missing[0].channel or "", *listing.channels)):
            fix = f"Anaconda's own channels are not used: export environments from conda-forge, or {fix}"
        raise InputError(problem, where=missing[0].where, fix=fix)
    if replaced := [each.name for each in packages if each.build and each not in exact]:
        notes.append(f"The exported build of {some(replaced)} is not on offer, so another of that version is used.")
    # Where all are exact, that is the environment, whether or not a solver would still choose it.
    records = list(exact.values()) if len(exact) == len(packages) else conda.solve(wants, before)
    python = next((record for record in records if name_of(record) == "python"), None)
    if python and "pip" not in map(name_of, records) and len(packages) < len(listing.packages):
        # It installs the wheels. An export leaves conda's out once pip has upgraded itself.
        solved = conda.solve([Want(f"python =={python.version}", None), Want("pip", None)], before)
        records += [record for record in solved if name_of(record) == "pip"]
    return conda.payloads(DEFAULT_GROUP, records)


def _wheels(
    context: Context, listing: PackageList, conda: list[Payload], shown: str, notes: list[str]
) -> list[Payload]:
    if not (packages := [each for each in listing.packages if each.manager == "pip"]):
        return []
    if not (python := next((payload.version for payload in conda if payload.name == "python"), None)):
        raise InputError("has pip packages, but there is no Python for them", where=shown, fix=_EXPORT)
    wheels = Wheels(context, python)
    markers = context.spec.architecture.markers(context.spec.family) | {"extra": ""}
    markers |= {"python_version": ".".join(python.split(".")[:2]), "python_full_version": python}
    packages = [each for each in packages if not each.marker or Marker(each.marker).evaluate(markers)]
    in_parallel(lambda each: context.index_files(PYPI, each.name), [each for each in packages if each.version])
    found = [payload for each in packages for payload in _wheel(wheels, each)]
    names = {pypi_name(each.name): each.name for each in (*conda, *found)}
    if lacking := [each.name for each in packages if each.name not in {payload.name for payload in found}]:
        notes.append(f"PyPI has no wheel of {some(lacking, 8)} as {shown} lists it, so the trials go without.")
    files = fetch(context.project, context.spec, found, context.progress)

    def with_needs(payload: Payload) -> Payload:
        stated = requirements_of(files[payload.sha256])
        needed = {canonicalize_name(each.name) for each in stated if not each.marker or each.marker.evaluate(markers)}
        return payload.model_copy(update={"requires": sorted(names[name] for name in needed if name in names)})

    return list(map(with_needs, found))


def _wheel(wheels: Wheels, listed: Listed) -> Iterator[Payload]:
    """Nothing for what was installed from a checkout or another index, as the project under test often is."""
    if not listed.version:
        return
    wants, solution = [Want(f"{listed.name}=={listed.version}", listed.where)], Solution({listed.name: listed.version})
    with suppress(InputError, InvalidVersion):
        if not any(file.tags for file in wheels.matching(wants[0])):
            solution = wheels.solve(wants, {})  # builds one from the sdist
        yield from wheels.payloads(DEFAULT_GROUP, wants, solution, [listed.name])
