"""Which changes cannot be made without others, by what the changed packages ask of each other.

Both ends meet every requirement, and a package has only two versions here. So a requirement that the other end's
version does not meet ties two changes: the new package needs the new version, or the old one keeps the old.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import InvalidVersion, Version
from rattler import BuildString, MatchSpec, PackageRecord, exceptions

from cibake.base.progress import Progress
from cibake.base.values import version_key
from cibake.bisect.changes import BAD, GOOD, SYSTEM, Difference, Key
from cibake.diff.versions import is_older
from cibake.downloads.fetch import fetch
from cibake.host import tools
from cibake.loader.packages import dpkg
from cibake.lock.conda import Conda, pypi_name
from cibake.lock.context import open_context
from cibake.lock.pypi import wheel_metadata
from cibake.project import Project
from cibake.records.lock import APT, DNF, Payload, conda_build
from cibake.records.recipe import Recipe
from cibake.spec.entries import package_name

_GLIBC = "__glibc"  # conda's name for the system's
_DEB_RELATION = re.compile(r"([^\s(:]+)\S*\s*(?:\(\s*([<=>]+)\s*([^\s)]+)\s*\))?")
_DEB_ORDERS = {"<<": [-1], "<=": [-1, 0], "=": [0], ">=": [0, 1], ">>": [1], "": [-1, 0, 1]}


class Bound(NamedTuple):
    """Which versions of another package may be installed beside this one."""

    name: str
    allows: Callable[[Payload], bool]


def find_needs(project: Project, difference: Difference, progress: Progress) -> dict[str, set[str]]:
    """For each change, those that must be made with it. It also downloads what the changes install."""
    needs: dict[str, set[str]] = defaultdict(set)
    changed = set(difference.changes.values())
    for side, end in enumerate(difference.ends):
        payloads = [payload for key in changed for payload in difference.parts[key][side].payloads]
        files = fetch(project, end.spec, payloads, progress, name=end.name, target=end.target)
        holders = [
            (key, each) for key in changed if key.kind == "package" for each in difference.parts[key][side].installed
        ]
        conda = _conda_bounds(project, end, [payload for _, payload in holders], progress)
        ties = list(_through_unchanged(difference, side))
        for key, payload in holders:
            read = _READERS.get(payload.kind)
            bounds = read(payload, files[payload.sha256]) if read else conda.get(payload.file, [])
            ties += [(key, other) for other in _broken_by(difference, side, payload, list(bounds))]
        for holder, other in ties:
            if other in changed and other != holder:
                user, needed = (holder, other) if side == BAD else (other, holder)
                needs[str(user)].add(str(needed))
    return needs


def _found(difference: Difference, side: int, holder: Payload, name: str) -> Payload | None:
    if name == _GLIBC:
        glibc = difference.ends[side].spec.system.glibc
        return holder.model_copy(update={"name": name, "version": glibc}) if glibc else None
    named = [
        each for each in difference.parts[difference.owner(holder.group, name)][side].installed if each.name == name
    ]
    return max(named, key=lambda each: each.kind == holder.kind, default=None)


def _broken_by(difference: Difference, side: int, holder: Payload, bounds: list[Bound]) -> Iterator[Key]:
    """The parts whose state at the other end `holder` cannot work with."""
    for name in holder.requires:
        own, other = (_found(difference, end, holder, name) for end in (side, 1 - side))
        # An RPM's bounds are not read: a new one gets the new libraries, and those of one release stay together.
        assumed = holder.kind == DNF and (side == BAD or (own and own.version == holder.version))
        if other is None or assumed or (holder.kind == "conda" and other.kind != "conda"):
            yield difference.owner(holder.group, name)
    for name, allows in bounds:
        own, other = (_found(difference, end, holder, name) for end in (side, 1 - side))
        # One that its own end does not meet is for another platform, or has an alternative.
        if other and not allows(other) and (own is None or allows(own)):
            yield SYSTEM if name == _GLIBC else difference.owner(holder.group, name)


def _through_unchanged(difference: Difference, side: int) -> Iterator[tuple[Key, Key]]:
    """An unchanged wheel needs more under another Python, or when a changed package asks it for an extra."""
    changed = [key for key in difference.changes.values() if key.kind == "package"]
    for key, parts in list(difference.parts.items()):
        if key.kind == "package" and parts[GOOD].hashes == parts[BAD].hashes:
            own, other = ({name for each in parts[end].installed for name in each.requires} for end in (side, 1 - side))
            for name in own - other:
                needed = difference.owner(key.group, name)
                for user in changed if not difference.parts[needed][1 - side].payloads else ():
                    asks = any(key.name in each.requires for each in difference.parts[user][side].installed)
                    if user.group == key.group and (asks or user.name == "python"):
                        yield user, needed


def _conda_bounds(project: Project, end: Recipe, payloads: list[Payload], progress: Progress) -> dict[str, list[Bound]]:
    """By file. From the index, since a channel corrects its packages' requirements there."""
    wanted = [payload for payload in payloads if payload.kind == "conda"]
    found: dict[str, list[Bound]] = {}
    with open_context(project, end.spec, end.lock, progress) as context:
        conda = Conda(context)
        for source in {payload.source for payload in wanted}:
            files = {payload.file: payload.name for payload in wanted if payload.source == source}
            for record in conda.records(set(files.values()), source):
                for text in (*record.depends, *record.constrains) if record.file_name in files else ():
                    with suppress(exceptions.InvalidMatchSpecError):
                        bound = Bound(package_name(text), partial(_conda_matches, MatchSpec(text)))
                        found.setdefault(record.file_name, []).append(bound)
    return found


def _conda_matches(spec: MatchSpec, other: Payload) -> bool:
    if other.kind != "conda":
        return True
    build = BuildString(conda_build(other) or "0")
    return spec.matches(PackageRecord(other.name, other.version, build, 0, "noarch"))


def _wheel_bounds(payload: Payload, file: Path) -> Iterator[Bound]:
    yield Bound("python", partial(_fits_python, payload.file))
    with suppress(BadZipFile, ValueError):  # installing it will say what is wrong
        metadata = wheel_metadata(file)
        with suppress(InvalidSpecifier):
            yield Bound("python", partial(_within, SpecifierSet(metadata.get("Requires-Python", ""))))
        needed = {pypi_name(name): name for name in payload.requires}
        for requirement in requirements_of(file):
            if name := needed.get(canonicalize_name(requirement.name)):
                yield Bound(name, partial(_within, requirement.specifier))


def requirements_of(wheel: Path) -> Iterator[Requirement]:
    for text in wheel_metadata(wheel).get_all("Requires-Dist", []):
        with suppress(InvalidRequirement):
            yield Requirement(text)


def _within(specifier: SpecifierSet, other: Payload) -> bool:
    with suppress(InvalidVersion):
        return specifier.contains(Version(other.version), prereleases=True)
    return False


def _fits_python(wheel: str, python: Payload) -> bool:
    version = version_key(python.version)[:2]
    for tag in parse_wheel_filename(wheel)[3]:
        built_for = version_key(".".join([tag.interpreter[2:3], tag.interpreter[3:]]))
        if built_for == version or (built_for < version and (tag.abi == "abi3" or tag.interpreter.startswith("py"))):
            return True
    return False


def _deb_bounds(payload: Payload, file: Path) -> Iterator[Bound]:
    control = tools.capture([tools.require("dpkg-deb", why="to read Debian packages"), "--field", file]).stdout
    for stanza in dpkg.stanzas(control):
        for field, wanted in {"Pre-Depends": True, "Depends": True, "Breaks": False, "Conflicts": False}.items():
            for name, sign, version in _DEB_RELATION.findall(re.sub("[,|]", " ", stanza.get(field, ""))):
                if name in payload.requires or not wanted:
                    yield Bound(name, partial(_deb_allows, sign, version, wanted))


def _deb_allows(sign: str, version: str, wanted: bool, other: Payload) -> bool:
    order = is_older(APT, version, other.version) - is_older(APT, other.version, version)
    return (order in _DEB_ORDERS.get(sign, _DEB_ORDERS[""])) == wanted


_READERS: Mapping[str, Callable[[Payload, Path], Iterator[Bound]]] = {"pypi": _wheel_bounds, APT: _deb_bounds}
