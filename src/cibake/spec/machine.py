"""What makes a machine a runner: vendors' programs, the agent and services."""

import re
from dataclasses import dataclass, replace
from typing import Annotated, Literal, Self

from pydantic import Field, WithJsonSchema, field_validator, model_validator

from cibake.base.values import Invalid, Sha256, Url, matching, version_key
from cibake.platforms.agents import AGENTS
from cibake.platforms.programs import KnownRelease, VendorProgram
from cibake.platforms.systems import ARCHITECTURES, SYSTEMS
from cibake.platforms.tables import one_of
from cibake.platforms.targets import MACHINES, ON_MACHINES, TargetName
from cibake.platforms.tools import LATEST
from cibake.platforms.visual_studio import RELEASES, offered_toolsets
from cibake.spec.entries import Entry

_EXACT = r"\d+(\.\d+)+[\w.-]*"
Release = Annotated[
    str, matching(rf"{LATEST}|\d+|{_EXACT}", "a release", 'give an exact version, a prefix such as "2.33", or latest')
]


class Vendor(Entry):
    """A program from its vendor. `vendors.toml` turns the version into a URL."""

    version: Release = Field(description="An exact version, a prefix or `latest`.")
    url: Url | None = Field(default=None, description="In place of the vendor's URL for this version.")
    sha256: Sha256 | None = Field(
        default=None, description="Without a known one, `cibake lock` pins what it downloads."
    )
    targets: list[TargetName] | None = Field(
        default=ON_MACHINES, description="Only for these targets. Without it, for every kind of machine."
    )

    @model_validator(mode="after")
    def _names_one_file(self) -> Self:
        key = next((key for key in ("url", "sha256", "installer_url") if getattr(self, key, None)), None)
        if key and not re.fullmatch(_EXACT, self.version):
            problem = f"`{key}` is that of one release, but the version is {self.version}"
            raise Invalid(problem, f"give the exact version, or remove `{key}`", key)
        return self


class MachineEntry(Entry):
    """What only a whole machine can hold."""

    targets: list[TargetName] | None = Field(
        default=ON_MACHINES, description=f"Any of {' and '.join(MACHINES)}. Without it, all of them."
    )

    @model_validator(mode="after")
    def _stays_on_machines(self) -> Self:
        if not (self.targets and set(self.targets) <= set(MACHINES)):
            raise Invalid("only a whole machine can hold this", "remove `targets`", "targets")
        return self


class MachineVendor(MachineEntry, Vendor):
    pass


class VisualStudio(MachineVendor):
    """Visual Studio Build Tools, with the C++ workload."""

    toolset: str | list[str] = Field(description="One MSVC toolset, or several, in the order of preference.")
    sdk: Annotated[str, matching(r"10\.0\.\d{5}", "a Windows SDK", 'write it as in "10.0.26100"')] = Field(
        description='The Windows SDK, as in "10.0.26100".'
    )
    components: list[Annotated[str, matching(r"\w[\w.]*", "a component's id", "copy it from Microsoft's list")]] = (
        Field(default=[], description="Further components, by id.")
    )
    installer_url: Url | None = Field(
        default=None, description="The vs_installer.opc that goes with an exact version's bootstrapper."
    )

    @property
    def toolsets(self) -> list[str]:
        return [self.toolset] if isinstance(self.toolset, str) else list(dict.fromkeys(self.toolset))

    @field_validator("toolset", mode="before")
    @classmethod
    def _names_toolsets(cls, given: object) -> object:
        for each in given if isinstance(given, list) and given else [given]:
            if not (isinstance(each, str) and re.fullmatch(r"14\.\d\d", each)):
                raise Invalid(f"{each!r} is not an MSVC toolset", 'write it as in "14.44" or ["14.44", "14.29"]')
        return given

    @model_validator(mode="after")
    def _offers_its_toolsets(self) -> Self:
        numbers = version_key(self.version)[:2]
        if numbers and numbers[0] not in RELEASES:
            years = " and ".join(str(row.year) for row in RELEASES.values())
            fix = f"use version {' or '.join(map(str, RELEASES))}, or add the installer under `downloads`"
            raise Invalid(f"cibake installs the Build Tools of Visual Studio {years}", fix, "version")
        offered = offered_toolsets(self.version)
        if absent := next((each for each in self.toolsets if each not in offered), None):
            title = ".".join(map(str, numbers)) or self.version
            fix = f"choose from {', '.join(offered)}"
            raise Invalid(f"Visual Studio {title} has no toolset {absent}", fix, "toolset")
        return self


class Driver(MachineVendor):
    """NVIDIA's data-center driver."""

    modules: Literal["open", "proprietary"] = Field(
        default="open", description="Linux's kernel modules. GPUs older than Turing need the proprietary ones."
    )
    source: Literal["nvidia", "distribution"] = Field(
        default="nvidia", description="NVIDIA's installer, or on Linux the distribution's packages."
    )

    @property
    def packaged(self) -> bool:
        return self.source == "distribution"

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if self.packaged and (self.url or self.sha256):
            key = "url" if self.url else "sha256"
            raise Invalid(f"the distribution's driver has no `{key}`", f"remove `{key}`, or `source`", key)
        return self


class Docker(MachineEntry):
    """The distribution's Docker, for the job's account."""

    install: bool = Field(default=True, description="Whether to install it.")
    gpus: bool = Field(default=True, description="With a `driver`, also install NVIDIA's container toolkit.")


# The reader puts a file's text in its place, so that a recipe holds the script itself.
_FILE = {"type": "object", "properties": {"from": {"type": "string"}}, "additionalProperties": False}
_TEXT_OR_FILE = {"anyOf": [{"type": "string"}, _FILE]}


class Runner(Vendor):
    """The CI system's agent."""

    kind: Annotated[str, one_of(AGENTS)] = Field(description="Whose agent it is.")
    start: Annotated[str | None, WithJsonSchema(_TEXT_OR_FILE)] = Field(
        default=None, description="The start hook's script, in place of cibake's own: its text, or {from: FILE}."
    )


class Service(MachineEntry):
    """A service that a package or an installer has brought."""

    name: Annotated[str, matching(r"\w[\w.@$-]*", "a service's name", "give its short name, such as docker")] = Field(
        description="Its short name."
    )
    enabled: bool = Field(default=True, description="Whether it starts at boot.")


@dataclass(frozen=True)
class VendorItem:
    """One of a spec's vendor entries, with its row of the table."""

    name: str  # of its payload in the lock
    key: tuple[str, ...]  # in the spec
    entry: Vendor
    row: VendorProgram
    os: str
    arch: str

    @property
    def title(self) -> str:
        return self.row.title

    @property
    def known(self) -> dict[str, KnownRelease]:
        return self.row.known.get(self.arch, {})

    @property
    def floats(self) -> bool:
        """Whether its version is a prefix or `latest`, which `cibake lock` looks up in the maker's index."""
        version, index = self.entry.version, self.row.index
        if self.entry.url or self.entry.sha256 or getattr(self.entry, "installer_url", None):
            return False
        is_short = index is not None and re.fullmatch(r"[\d.]+", version) and len(version_key(version)) < index.exact
        return bool(is_short) or not re.fullmatch(_EXACT, version)

    def at(self, version: str) -> "VendorItem":
        """The same, at one exact release."""
        return replace(self, entry=self.entry.model_copy(update={"version": version}))

    @property
    def is_default(self) -> bool:
        """Whether it is what a spec gets by saying nothing."""
        return (self.entry.version, self.entry.url, self.entry.sha256) == (self.row.default, None, None)

    @property
    def url(self) -> str | None:
        """None where the maker's URL does not follow from the version."""
        version, label = self.entry.version, SYSTEMS[self.os].driver_label
        if given := self.entry.url or (self.known[version].url if version in self.known else None):
            return given
        if not self.row.url or ("{driver_label}" in self.row.url and not label):
            return None
        parts = version.split(".")
        three, fourth = ".".join(parts[:3]), "".join(parts[3:4]) or "1"
        spellings = {"version": version, "three": three, "fourth": fourth, "short": three if fourth == "1" else version}
        return self.row.url.format(**spellings, **dict(ARCHITECTURES[self.arch]), arch=self.arch, driver_label=label)

    @property
    def sha256(self) -> str | None:
        """The table's hash is of the maker's file, so it says nothing of another URL's."""
        release = None if self.entry.url else self.known.get(self.entry.version)
        return self.entry.sha256 or (release.sha256 if release else None)

    @property
    def packages(self) -> list[str]:
        """The system packages that it needs."""
        system = SYSTEMS[self.os]
        dotnet = system.dotnet_packages if self.row.needs_dotnet else []
        return [*self.row.packages.get(system.package_manager, []), *dotnet]
