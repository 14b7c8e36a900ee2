"""What an upgrade would change, and what each of the spec's pins holds back, found by trying without it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from functools import partial
from typing import Any

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version
from rattler import MatchSpec
from rattler import Version as CondaVersion

from cibake.base.errors import InputError, ToolError
from cibake.base.model import Model, Stored
from cibake.base.progress import Progress
from cibake.base.values import version_key
from cibake.downloads.git import Address, newest_commit
from cibake.downloads.registries import CONDA_FORGE, PYPI
from cibake.lock.bases import BaseFinder
from cibake.lock.conda import Conda
from cibake.lock.context import Context, Want, open_context
from cibake.lock.cuda import METAPACKAGE
from cibake.lock.environment import resolve_environment
from cibake.lock.indexes import newest_release
from cibake.lock.pypi import Wheels
from cibake.lock.resolve import GUEST_PYTHON, Change, changes, resolve_section
from cibake.lock.visual_studio import find_channel
from cibake.platforms.compatibility import CUDA_PARTS
from cibake.platforms.tools import LATEST, package_of
from cibake.project import Project
from cibake.records import lock as groups
from cibake.records.lock import Payload, Section
from cibake.records.lock_file import read_section
from cibake.rules.waivers import today
from cibake.spec.entries import Environment, Package
from cibake.spec.machine import VendorItem
from cibake.spec.model import Spec

Verdict = dict[str, Any]  # the fields of a Pin that say what it holds back


class Pin(Model):
    group: str
    name: str
    pin: str  # as the spec writes it
    where: str | None
    reason: str | None = None
    review: date | None = None
    due: bool = False
    holds_back: bool = False
    newer: str | None = None  # what the package would be without it
    if_lifted: list[Change] = []  # beyond what an upgrade changes anyway
    note: str | None = None


class Outdated(Stored):
    name: str
    target: str
    newer: list[Change]
    pins: list[Pin]  # those that are due come first


def review_lock(project: Project, name: str, whole: Spec, target: BaseFinder, progress: Progress) -> Outdated:
    locked = read_section(project, name, whole, target.name)
    # All but files by URL, which locking would download.
    moving = {payload.name for payload in locked.payloads if payload.kind != "url" or not payload.url}
    moving |= {"cuda", "cudnn", "nccl", "base"}
    progress.stage(f"Check for updates to the lock of {name} for {target.name}")
    with open_context(project, whole.for_target(target.name), locked, progress, moving, trial=True) as context:
        newest = resolve_section(context, target)
        pins = _review_pins(context, target, newest)
        newer, held = _review_vendors(context)
    return Outdated(name=name, target=target.name, newer=changes(locked, newest) + newer, pins=pins + held)


def _review_vendors(context: Context) -> tuple[list[Change], list[Pin]]:
    """From their makers' indexes alone. A file from another URL is not the maker's to judge."""

    def newest(item: VendorItem, pin: str) -> str:
        if item.name == "visual_studio":
            return find_channel(context, item, pin).version
        return newest_release(context, item, pin).version

    newer, pins = [], []
    for item in context.spec.vendors:
        old, pin = context.previous.find(groups.vendor_group(item.name), item.name), item.entry.version
        if not (old and item.row.index) or item.entry.url:
            continue
        allowed = newest(item, pin) if item.floats else old.version
        if allowed != old.version:
            newer.append(Change(group=old.group, name=item.name, old=old.version, new=allowed))
        if pin == LATEST:
            continue
        try:
            latest = newest(item, LATEST)
            verdict: Verdict = (
                {"holds_back": True, "newer": latest} if version_key(latest) > version_key(allowed) else {}
            )
        except (InputError, ToolError) as error:
            verdict = {"note": error.problem}
        where = context.spec.where(*item.key, "version")
        pins.append(Pin(group=old.group, name=item.name, pin=f"{item.key[-1]} {pin}", where=where, **verdict))
    return newer, pins


def _review_pins(context: Context, target: BaseFinder, newest: Section) -> list[Pin]:
    """`newest` is what an upgrade gives with every pin in place."""
    reviewer = _Reviewer(replace(context, upgrade=True), target, newest)
    pins = [*reviewer.tools(), *reviewer.toolkits(), *reviewer.system_packages()]
    for name, env in context.spec.all_environments.items():
        pins += reviewer.environment(name, env)
    return sorted(pins, key=lambda pin: not pin.due)


def _pin(group: str, package: Package, where: str | None, verdict: Verdict) -> Pin:
    due = package.review is not None and package.review <= today()
    facts = {"name": package.name, "pin": package.package, "reason": package.reason, "review": package.review}
    return Pin.model_validate({"group": group, "where": where, "due": due} | facts | verdict)


def _with_lifted(packages: Sequence[Package], package: Package, text: str) -> list[Package]:
    return [other.model_copy(update={"package": text}) if other is package else other for other in packages]


def _unbounded(text: str) -> str:
    """A pip requirement with its extras and its marker, but for any version."""
    requirement = Requirement(text)
    requirement.specifier = SpecifierSet()
    return str(requirement)


class _Reviewer:
    def __init__(self, context: Context, target: BaseFinder, newest: Section) -> None:
        self._context, self._target, self._newest = context, target, newest
        self._spec = context.spec
        self._conda = Conda(context)

    def _releases(self, name: str) -> list[str]:
        files = Wheels(self._context, GUEST_PYTHON).matching(Want(name, None))
        return [str(file.version) for file in files if not (file.yanked or file.version.is_prerelease)]

    def _by_version(self, group: str, name: str, pin: str, where: str | None, have: str, served: list[str]) -> Pin:
        """For what nothing else depends on, so that only its own versions matter."""
        newer = max(
            (version for version in served if version_key(version) > version_key(have)), key=version_key, default=None
        )
        return Pin(group=group, name=name, pin=f"{name} {pin}", where=where, holds_back=bool(newer), newer=newer)

    def tools(self) -> Iterator[Pin]:
        for name, pin in self._spec.build_tools.items():
            if payload := self._newest.find(groups.tool_group(name), package_of(name)):
                where, served = self._spec.where("tools", name), self._served(payload, name)
                yield self._by_version(payload.group, name, pin, where, payload.version, served)

    def _served(self, payload: Payload, on_pypi: str) -> list[str]:
        if payload.kind == "conda":
            return [str(record.version) for record in self._conda.records([payload.name])]
        return self._releases(on_pypi)

    def toolkits(self) -> Iterator[Pin]:
        for cuda in self._spec.cuda:
            group, where = groups.cuda_group(cuda.version), partial(self._spec.where, "cuda", cuda.version)
            served = self._releases(METAPACKAGE)
            yield self._by_version(group, "cuda", cuda.version, where("version"), self._newest.versions[group], served)
            for name, pin in cuda.add_ons.items():
                row = CUDA_PARTS[name]
                if payload := next((each for each in self._newest.group(group) if row.is_package(each.name)), None):
                    served = self._served(payload, f"{row.wheel}-cu{version_key(cuda.version)[0]}")
                    yield self._by_version(group, name, pin, where(name), payload.version, served)

    def _lifted(self, name: str, pinned: list[Payload], resolve: Callable[[], list[Payload]]) -> Verdict:
        self._context.progress.detail(f"trying without the pin of {name}")
        try:
            free = resolve()
        except InputError as error:
            return {"note": f"the spec does not resolve without it: {' '.join(error.problem.split())}"}
        moved = changes(*(self._newest.model_copy(update={"payloads": side}) for side in (pinned, free)))
        if own := next((change for change in moved if change.name == name and change.new), None):
            return {"holds_back": True, "newer": own.new, "if_lifted": moved}
        return {"note": f"the rest of the spec keeps {name} where it is"}

    def system_packages(self) -> Iterator[Pin]:
        manager, packages = self._spec.system.package_manager, self._spec.system_packages
        pinned = [payload for payload in self._newest.payloads if payload.kind == manager]

        def without(package: Package) -> list[Payload]:
            spec = self._spec.with_system_packages(_with_lifted(packages, package, package.name))
            context = replace(self._context, spec=spec, previous=self._newest, upgrade=[item.name for item in pinned])
            return [payload for payload in resolve_section(context, self._target).payloads if payload.kind == manager]

        for package in packages:
            bound = package.package != package.name
            if bound or package.review:
                verdict = self._lifted(package.name, pinned, partial(without, package)) if bound else {}
                yield _pin(manager, package, self._spec.where("packages", manager, package.name), verdict)

    def environment(self, name: str, env: Environment) -> Iterator[Pin]:
        group, where = groups.environment_group(name), partial(self._spec.where_in_environment, name)
        # Git packages stay at the commits just found, so that no trial builds them again.
        registered = [payload.name for payload in self._newest.group(group) if not payload.url]
        context = replace(self._context, previous=self._newest, upgrade=registered)

        def without(package: str, **lifted: object) -> Verdict:
            resolve = partial(resolve_environment, context, self._conda, name, env.model_copy(update=lifted))
            return self._lifted(package, self._newest.group(group), resolve)

        if env.python:
            python = Package(package=f"python={env.python}")
            verdict = without("python", python="3") if self._conda_excludes(group, python) else {}
            yield _pin(group, python, where("python"), verdict)
        for package in env.conda:
            bound = package.package.lower() != package.name
            if bound or package.review:
                excludes = bound and self._conda_excludes(group, package)
                verdict = (
                    without(package.name, conda=_with_lifted(env.conda, package, package.name)) if excludes else {}
                )
                yield _pin(group, package, where("conda", package.name), verdict)
        for entry in env.pip:
            requirement, verdict = Requirement(entry.package), {}
            if requirement.url:
                verdict = self._behind(self._newest.find(group, entry.name))
            elif self._pip_excludes(group, entry):
                verdict = without(entry.name, pip=_with_lifted(env.pip, entry, _unbounded(entry.package)))
            if requirement.url or requirement.specifier or entry.review:
                yield _pin(group, entry, where("pip", entry.name), verdict)

    # A pin that rules out nothing as new as what is chosen needs no trial, and most are of that kind.
    def _conda_excludes(self, group: str, package: Package) -> bool:
        chosen, spec = self._newest.find(group, package.name), MatchSpec(package.package)
        records = self._conda.records([package.name], package.source or CONDA_FORGE)
        floor = CondaVersion(chosen.version if chosen else "0")
        return any(record.version >= floor and not spec.matches(record) for record in records)

    def _pip_excludes(self, group: str, package: Package) -> bool:
        chosen, specifier = self._newest.find(group, package.name), Requirement(package.package).specifier
        if not (specifier and chosen):
            return False
        if chosen.kind == "conda":
            return True
        files = self._context.index_files(package.source or PYPI, package.name)
        newer = (file.version for file in files if file.version > Version(chosen.version))
        return any(not specifier.contains(version, prereleases=True) for version in newer)

    def _behind(self, payload: Payload | None) -> Verdict:
        if not (payload and payload.url):
            return {}
        address = Address.parse(payload.url)
        newest = newest_commit(address, self._context.project.root)
        return {"holds_back": True, "newer": newest} if newest and newest != address.ref else {}
