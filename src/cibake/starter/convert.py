"""Turns a package list into a spec's keys, and accounts for every line that it cannot take as written."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from packaging.markers import Marker, UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from cibake.downloads.registries import default_pip_index
from cibake.package_lists.conda import ANACONDAS_OWN, selects
from cibake.package_lists.model import Listed, PackageList, Skipped, without_secrets
from cibake.package_lists.spec_lines import objection, source_entry
from cibake.package_lists.versions import USUAL, pin_for, satisfies
from cibake.platforms.systems import ARCHITECTURES, DEFAULT_ARCHITECTURE, SYSTEMS

_CONDA_FORGE = re.compile(r"(.*/)?conda-forge/?")
_LOGIN = "its login was dropped: name the variables that hold it with `username_env` and `password_env`"
SECRET = re.compile(r"(?i)token|secret|passw|credential|access_key|(^|_)(key|pwd|pass|auth)$")


@dataclass(frozen=True)
class Converted:
    keys: dict[str, Any]
    carried: int
    not_carried: list[Skipped]
    notes: list[Skipped]  # what was carried, but should be reviewed


def usual_os(found: PackageList) -> str:
    return "windows-2022" if (found.platform or "").startswith("win") else "debian-12"


def convert(found: PackageList, os: str, python: str | None = None) -> Converted:
    return _Converter(found, os, python).convert()


def _place(skipped: Skipped) -> tuple[str, int]:
    file, _, line = skipped.where.rpartition(":")
    return file, int(line)


class _Converter:
    def __init__(self, found: PackageList, os: str, python: str | None) -> None:
        self._found, self._os, self._family = found, os, SYSTEMS[os].family
        self._arch = found.arch if found.arch and self._family == "linux" else DEFAULT_ARCHITECTURE
        self._skipped, self._notes = list(found.skipped), list[Skipped]()
        self._sources: dict[str, dict[str, str]] = {}
        self._python = python or self._pinned_python()

    def _skip(self, listed: Listed, reason: str) -> None:
        self._skipped.append(Skipped(listed.where, listed.requirement, reason))

    def _pinned_python(self) -> str:
        usual = USUAL["python"]
        for listed in self._found.packages:
            chosen = not listed.selector or selects(listed.selector, self._family, usual[0])
            if (listed.manager, listed.name) == ("conda", "python") and chosen:
                return pin_for(listed.constraint, "conda", usual) or usual[0]
        return usual[0]

    def convert(self) -> Converted:
        packages = self._distinct([listed for listed in self._found.packages if self._applies(listed)])
        self._constrain(packages)
        lists: dict[str, list[object]] = {"conda": [], "pip": []}
        for listed in packages.values():
            entry = self._conda(listed, packages) if listed.manager == "conda" else self._pip(listed)
            if entry is not None:
                lists[listed.manager].append(entry)
        self._other_places()
        if self._found.could_be_conda and self._found.packages:
            reason = (
                "the list could be pip's or conda's, and was taken for pip's: say which with --as pip or --as conda"
            )
            self._notes.append(Skipped(self._found.packages[0].where, self._found.packages[0].requirement, reason))
        keys = {
            "os": self._os,
            "arch": self._arch if self._arch != DEFAULT_ARCHITECTURE else None,
            "tools": {"python": self._python},
            "sources": self._sources,
            "packages": {manager: entries for manager, entries in lists.items() if entries},
            "env": self._variables(),
        }
        carried = sum(map(len, lists.values()))
        left, notes = (
            sorted(set(items), key=lambda item: (_place(item), item.reason)) for items in (self._skipped, self._notes)
        )
        return Converted({key: value for key, value in keys.items() if value}, carried, left, notes)

    def _applies(self, listed: Listed) -> bool:
        holds = selects(listed.selector, self._family, self._python) if listed.selector else True
        if holds and listed.marker:
            holds = self._evaluate_marker(listed.marker)
        condition = f"[{listed.selector}]" if listed.selector else f"`{listed.marker}`"
        if holds is None:
            self._skip(listed, f"cibake cannot tell whether {condition} holds")
        elif not holds:
            self._skip(listed, f"{condition} does not hold on {self._os} with Python {self._python}")
        return bool(holds)

    def _evaluate_marker(self, marker: str) -> bool | None:
        if re.search("platform_(release|version)", marker):
            return None
        full = ".".join([*self._python.split("."), "99", "99"][:3])
        values = ARCHITECTURES[self._arch].markers(self._family)
        values |= {"python_version": full.rpartition(".")[0], "python_full_version": full, "extra": ""}
        values |= {"implementation_version": full, "implementation_name": "cpython"}
        try:
            return Marker(marker).evaluate(values | {"platform_python_implementation": "CPython"})
        except (UndefinedComparison, UndefinedEnvironmentName):
            return None

    def _distinct(self, packages: list[Listed]) -> dict[tuple[str, str], Listed]:
        """A spec names a package once."""
        distinct: dict[tuple[str, str], Listed] = {}
        for listed in packages:
            key = (listed.manager, str(canonicalize_name(listed.name)))
            distinct[key] = self._joined(distinct[key], listed) if key in distinct else listed
        return distinct

    def _joined(self, first: Listed, second: Listed) -> Listed:
        if first.manager == "pip" and not (first.url or second.url):
            both, other = Requirement(first.requirement), Requirement(second.requirement)
            both.specifier, both.extras = both.specifier & other.specifier, both.extras | other.extras
            return replace(first, requirement=str(both), hashed=first.hashed or second.hashed)
        if first.name == second.name and not first.constraint:
            return replace(second, channel=second.channel or first.channel)
        if second.requirement not in (first.name, first.requirement):
            self._skip(second, f"{first.name} is listed at {first.where} already")
        return first

    def _constrain(self, packages: dict[tuple[str, str], Listed]) -> None:
        for bound in filter(self._applies, self._found.constraints):
            if (key := ("pip", bound.name)) in packages:
                packages[key] = self._joined(packages[key], bound)
            else:
                self._skip(bound, "it constrains a package that is not listed; add it as a pin if it is pulled in")

    def _entry(self, listed: Listed, place: str | None) -> object:
        entry: object = listed.requirement
        sources = {}
        if place:
            name, source = self._source(listed.manager, place)
            entry, sources = {"package": listed.requirement, "source": name}, {name: source}
        keys = {"os": self._os, "tools": {"python": self._python}, "packages": {listed.manager: [entry]}}
        if problem := objection(keys | {"sources": sources}):
            self._skip(listed, f"a spec cannot say this: {problem}")
            return None
        self._sources |= sources
        return entry

    def _source(self, manager: str, place: str) -> tuple[str, dict[str, str]]:
        name, source = source_entry(manager, without_secrets(place))
        while self._sources.get(name, source) != source:
            name += "-2"
        return name, source

    def _conda(self, listed: Listed, packages: dict[tuple[str, str], Listed]) -> object:
        over = packages.get(("pip", canonicalize_name(listed.name)))
        if over and over.url:
            self._skip(listed, f"pip's copy from {over.where} would overwrite it; list what else it brought in")
            return None
        listed = self._without_foreign_build(listed)
        if listed.name == "python":
            if not any(satisfies(pin, listed.constraint, "conda") for pin in (self._python, f"{self._python}.99")):
                self._skip(listed, f"the spec has Python {self._python}")
                return None
            if not re.fullmatch(r"=*\s*[\d.*]+", listed.constraint) and not listed.version:
                self._notes.append(Skipped(listed.where, listed.requirement, f"the spec has Python {self._python}"))
            if not listed.build:
                return None
        usual = not listed.channel or _CONDA_FORGE.fullmatch(listed.channel) or ANACONDAS_OWN.fullmatch(listed.channel)
        return self._entry(listed, None if usual else listed.channel)

    def _without_foreign_build(self, listed: Listed) -> Listed:
        """A build's name means something on its own channel and platform alone."""
        found = self._found
        from_defaults = bool(listed.channel and ANACONDAS_OWN.fullmatch(listed.channel))
        if from_defaults:
            self._skip(listed, "Anaconda's own channels are not used: it comes from conda-forge")
        if not (listed.build and listed.version) or "*" in listed.build:
            return listed
        if found.platform not in (None, ARCHITECTURES[self._arch].conda[self._family]) and listed.subdir != "noarch":
            self._skip(listed, f"its build is for {found.platform}, so only its version is kept")
        elif not listed.channel and self._is_from_defaults:
            self._skip(listed, "its build is Anaconda's, so only its version is kept")
        elif not from_defaults:
            return listed
        return replace(listed, requirement=f"{listed.name}=={listed.version}", build=None)

    @cached_property
    def _is_from_defaults(self) -> bool:
        if channels := self._found.channels:
            return bool(ANACONDAS_OWN.fullmatch(next(iter(channels))))
        return any((listed.name, listed.build) == ("_libgcc_mutex", "main") for listed in self._found.packages)

    def _pip(self, listed: Listed) -> object:
        if listed.url and not listed.url.startswith("git+"):
            self._skip(listed, "a spec takes pip packages from an index or from git alone")
            return None
        if listed.hashed:
            self._skip(listed, "its hashes are dropped: the lock pins the one file that the image installs")
        if listed.name_guessed:
            reason = "its name is taken from the URL; correct it if the project calls itself otherwise"
            self._notes.append(Skipped(listed.where, listed.requirement, reason))
        index = listed.channel or self._found.main_index
        return self._entry(listed, index if index and not listed.url and self._is_index(index) else None)

    def _is_index(self, url: str) -> bool:
        plain = re.fullmatch(r"https?://[\w.:-]+(/[^\s$]*)?", without_secrets(url))
        return plain is not None and urlsplit(plain[0]).hostname != urlsplit(default_pip_index()).hostname

    def _other_places(self) -> None:
        """conda and pip search every listed place for every package; a spec says which package comes from where."""
        places = [("conda", *item) for item in self._found.channels.items()]
        places += [("pip", *item) for item in self._found.indexes.items()]
        for manager, place, where in places:
            shown = without_secrets(place)
            if shown != place:
                self._skipped.append(Skipped(where, shown, _LOGIN))
            if ANACONDAS_OWN.fullmatch(place):
                self._skipped.append(Skipped(where, shown, "Anaconda's own channels are not used: conda-forge is"))
            elif manager == "pip" and not self._is_index(place):
                self._skipped.append(Skipped(where, shown, "your own pip settings choose the usual index"))
            elif not (_CONDA_FORGE.fullmatch(shown) or place in ("nodefaults", self._found.main_index)):
                self._offer(manager, shown, where)

    def _offer(self, manager: str, place: str, where: str) -> None:
        if not re.fullmatch(r"https?://[\w.:-]+(/[^\s$]*)?|\w[\w./-]*", place) or place == "local":
            self._skipped.append(Skipped(where, place, "it is neither a channel's name nor an http URL"))
            return
        name, source = self._source(manager, place)
        self._sources[name] = source
        reason = f"it is in `sources`, but serves only the packages to which you add `source: {name}`"
        self._skipped.append(Skipped(where, place, reason))

    def _variables(self) -> dict[str, str]:
        kept = {}
        for name, (value, where) in self._found.variables.items():
            problem = objection({"os": self._os, "env": {name: value}})
            if SECRET.search(name) or without_secrets(value) != value:
                problem = "it may be a secret, which belongs in the job and not in an image"
            if problem:
                self._skipped.append(Skipped(where, name, problem))
            else:
                kept[name] = value
        return kept
