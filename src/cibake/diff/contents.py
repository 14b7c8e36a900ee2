"""One side of a comparison, in the same shape whether it comes from a release, a lock or an export."""

import re
from dataclasses import dataclass, field

from packaging.utils import canonicalize_name

from cibake.downloads.registries import CONDA_FORGE
from cibake.package_lists.model import Listed, PackageList
from cibake.platforms.systems import SYSTEMS
from cibake.records import lock as groups
from cibake.records.asked import asked_for
from cibake.records.lock import Section, conda_build, short_commit
from cibake.records.recipe import Adopted
from cibake.records.report import Report
from cibake.spec.keys import DEFAULT_ENVIRONMENT
from cibake.spec.model import Spec

DEFAULT_GROUP = groups.environment_group(DEFAULT_ENVIRONMENT)


@dataclass(frozen=True)
class Package:
    """A field is None where this side does not record it."""

    group: str
    kind: str  # as a payload's
    name: str
    version: str
    build: str | None = None  # what tells two of one version apart: conda's build string, or git's commit
    source: str | None = None
    file: str | None = None
    sha256: str | None = None
    url: str | None = None
    requires: tuple[str, ...] = field(default=(), hash=False)  # it may be long
    asked: bool = False  # the spec names it

    @property
    def label(self) -> str:
        return f"{self.name} {self.version}".strip()


@dataclass(frozen=True)
class Contents:
    packages: list[Package]
    system: dict[str, str | None] = field(default_factory=dict)
    spec: Spec | None = None
    report: Report | None = None
    listing: PackageList | None = None  # where it is an export
    section: Section | None = None  # where it is not

    def only(self, group: str) -> "Contents":
        return Contents([package for package in self.packages if package.group == group], listing=self.listing)


def of_section(section: Section, spec: Spec | None = None, report: Report | None = None) -> Contents:
    manager = SYSTEMS[section.os].package_manager
    packages = [Package(manager, manager, name, version) for name, version in section.base_packages.items()]
    is_asked_for = asked_for(section)
    # What is installed on top of the base replaces the base's copy.
    for payload in sorted(section.payloads, key=lambda payload: payload.group != groups.BASE):
        package = Package(
            **payload.model_dump(include={"kind", "name", "version", "source", "file", "sha256", "url"}),
            group=payload.kind if payload.group == groups.BASE else payload.group,
            build=conda_build(payload) or short_commit(payload),
            requires=tuple(payload.requires),
            asked=is_asked_for(payload),
        )
        packages.append(package)
    system = {"os": section.os, "arch": section.arch, "base image": section.base_image}
    return Contents(
        list({(p.group, p.kind, p.name): p for p in packages}.values()), system, spec, report, section=section
    )


def of_adopted(contents: Contents, adopted: Adopted) -> Contents:
    """Its spec was made up to start it by, so that is not compared."""
    found = [
        Package(DEFAULT_GROUP, kind, canonicalize_name(name) if kind == "pypi" else name, version)
        for kind, name, version in adopted.packages
    ]
    return Contents([*contents.packages, *found], contents.system | {"os": adopted.os}, report=contents.report)


def of_listing(listing: PackageList) -> Contents:
    return Contents(list(map(_listed, listing.packages)), listing=listing)


def _listed(listed: Listed) -> Package:
    # A channel reached through a mirror is the same channel.
    channel = listed.channel and listed.channel.rstrip("/")
    return Package(
        DEFAULT_GROUP,
        "conda" if listed.manager == "conda" else "pypi",
        listed.name,
        listed.version or re.sub(r"^=(?=\d)", "", listed.constraint),  # a hand-written file has no exact versions
        build=listed.build,
        source=CONDA_FORGE if channel and channel.endswith(f"/{CONDA_FORGE}") else channel,
    )
