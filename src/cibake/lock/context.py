"""What every resolver is given."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import httpx
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from cibake.base.progress import Progress
from cibake.base.values import version_key
from cibake.downloads.index import IndexFile, list_files
from cibake.downloads.net import Location, open_client
from cibake.downloads.registries import registry
from cibake.downloads.store import Store
from cibake.platforms.companions import companions_of
from cibake.project import Project
from cibake.records.lock import Section
from cibake.spec.model import Spec

Upgrade = bool | Collection[str]


@dataclass(frozen=True)
class Want:
    """One requirement, and the line of the spec that makes it."""

    text: str  # in its package manager's syntax
    where: str | None
    source: str | None = None

    @property
    def pip_name(self) -> str:
        return canonicalize_name(Requirement(self.text).name)


@dataclass(frozen=True)
class Context:
    project: Project
    spec: Spec  # narrowed to the target
    previous: Section
    upgrade: Upgrade
    client: httpx.Client
    progress: Progress
    base_needs: Sequence[str] = ()  # as `BaseFinder` gives them
    trial: bool = False  # the result is only shown, so nothing is downloaded just to check it
    _pages: dict[tuple[str, str], list[IndexFile]] = field(default_factory=dict)

    @property
    def windows(self) -> bool:
        return self.spec.family == "windows"

    def upgrades(self, *names: str) -> bool:
        """Whether the user asked to move the package that goes by one of these names."""
        if isinstance(self.upgrade, bool):
            return self.upgrade
        return not {*map(canonicalize_name, names)}.isdisjoint(map(canonicalize_name, self.upgrade))

    def registry(self, source: str) -> Location:
        return registry(self.project, self.spec, source)

    def pin(self, location: Location, file: str) -> tuple[str, int]:
        with self.progress.bar("Downloading", None, in_bytes=True) as advance:
            return Store(self.project, advance).pin(self.client, location, file)

    def index_files(self, source: str, package: str) -> list[IndexFile]:
        if (source, package) not in self._pages:
            self._pages[source, package] = list_files(self.client, self.registry(source), package)
        return self._pages[source, package]


@contextmanager
def open_context(
    project: Project,
    spec: Spec,
    previous: Section,
    progress: Progress,
    upgrade: Upgrade = False,
    *,
    trial: bool = False,
) -> Iterator[Context]:
    with open_client(mirrors=project.settings.mirrors.urls) as client:
        yield Context(project, spec, previous, upgrade, client, progress, trial=trial)


def wanted_companions(spec: Spec, picked: Iterable[str], base: Collection[str]) -> list[str]:
    """The system packages that go with the spec's, and with those that the package manager has `picked`."""
    names = [*picked, *(package.name for package in spec.system_packages)]
    names += [f"conda:{package.name}" for package in spec.packages.conda]
    return companions_of(spec.system.package_manager, names, base) if spec.companions else []


def nearest(wanted: str, versions: Iterable[str], count: int = 6) -> str:
    """The versions on either side of the first one that `wanted` mentions, as a list in words."""
    ordered = sorted(set(versions), key=lambda version: (version_key(version), version))
    key = version_key(wanted.lstrip("<>=!~ "))
    below = sum(version_key(version) < key for version in ordered) if key else len(ordered)
    start = max(0, min(below - count // 2, len(ordered) - count))
    return ", ".join(ordered[start : start + count])
