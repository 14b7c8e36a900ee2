"""An image's libraries: what each is for, what it needs, and whether the locked ones are still there."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath, PurePosixPath, PureWindowsPath

from packaging.utils import canonicalize_name

from cibake.base.resources import table_beside
from cibake.base.words import count, some
from cibake.guest.probes.facts import Libraries, Package
from cibake.loader import tables
from cibake.loader.python import EXTENSION_TAG
from cibake.plan.payloads import Installed
from cibake.plan.plan import Plan
from cibake.platforms.systems import ARCHITECTURES, DEFAULT_ARCHITECTURE
from cibake.records.finding import Finding

_EXTENSION = re.compile(r"\.pyd$|\.(abi3|cpython-[\w-]+)\.so$", re.IGNORECASE)
_LIBRARY_FOLDER = re.compile("|".join(["lib", "lib64", r".*[._]libs", *tables.triplets()]))
_PATTERNS = table_beside(__file__, "libraries.toml")
_REMOVED_FIX = "find the role or `run` step that removes it, or take the package out of the spec"


def is_driver(name: str) -> bool:
    """Whether a library comes with a machine's driver, and so is in no image."""
    return tables.listed("linux", "drivers", name) or tables.listed("windows", "drivers", name.lower())


def is_for_a_desktop(name: str) -> bool:
    return re.match(_PATTERNS["desktop_libraries"], name) is not None


@dataclass(frozen=True, eq=False)
class Library:
    path: PurePath
    payload: Installed
    owner: str | None  # its package's name and version
    kind: str
    machine: str | None
    foreign: bool  # it is built for another processor than the image's
    soname: str | None
    needed: list[str]
    public: bool  # it lies where its consumer looks for libraries by name
    processor: str = ARCHITECTURES[DEFAULT_ARCHITECTURE].processor  # the image's

    @property
    def windows(self) -> bool:
        return isinstance(self.path, PureWindowsPath)

    @property
    def name(self) -> str:
        """What others need it by."""
        return self.path.name.lower() if self.windows else self.soname or self.path.name

    @property
    def python(self) -> str | None:
        return self.payload.environment.python if self.payload.environment else None

    @property
    def extension(self) -> bool:
        return bool(self.python and _EXTENSION.search(self.path.name))

    @property
    def package(self) -> str | None:
        """What Python imports before it comes to this file."""
        below = self.path.as_posix().partition("/site-packages/")[2]
        top, inside, _ = below.partition("/")
        return top.removesuffix(".libs") if inside and top.removesuffix(".libs").isidentifier() else None

    @property
    def plug_in(self) -> bool:
        """Whether programs open it, rather than link to it. Such a file may take symbols from its host."""
        named = bool(self.soname) and self.path.name.startswith("lib")
        return not self.extension and not (named and (self.public or _LIBRARY_FOLDER.fullmatch(self.path.parent.name)))

    @property
    def needs_a_desktop(self) -> bool:
        return re.search(_PATTERNS["needs_a_desktop"], self.path.as_posix()) is not None

    @cached_property
    def exemption(self) -> str | None:
        """Why it is not loaded, as a plural."""
        path = self.path.as_posix().lower()
        for reason, pattern in _PATTERNS["never_loaded"].items():
            if re.search(pattern, path):
                return str(reason)
        if self.kind == "linker script":
            return "linker scripts"
        if self.kind == "data":
            return "files with no code for this system"
        others = (mark for name, mark in _PATTERNS["processor_marks"].items() if name != self.processor)
        if self.foreign and any(re.search(mark, path) for mark in others):
            return "files for another processor"
        env, tag = self.payload.environment, EXTENSION_TAG.search(self.path.name)
        if env and env.version and tag and tag[1] != env.version.split(".")[1]:
            return "extensions for another Python"
        return None


class Inventory:
    """What libraries the image holds."""

    def __init__(
        self,
        facts: Libraries,
        payloads: list[Installed],
        *,
        windows: bool,
        arch: str = DEFAULT_ARCHITECTURE,
        rehearsal: bool = False,
    ) -> None:
        self.facts = facts
        self.payloads = payloads
        self.windows = windows
        self.rehearsal = rehearsal
        self.unsearched = set(facts["unsearched"])
        self.libraries: list[Library] = []
        kind, processor = PureWindowsPath if windows else PurePosixPath, ARCHITECTURES[arch].processor
        for payload in payloads:
            searched = {kind(folder) for folder in [*facts["searched"], *payload.path]}
            searched |= {kind(root, "lib") for root in payload.roots if payload.environment}
            for found in facts["payloads"][payload.group]["libraries"]:
                path = kind(found["path"])
                foreign = found["machine"] not in (None, processor)
                header = found["kind"], found["machine"], foreign, found["soname"], found["needed"]
                self.libraries.append(
                    Library(path, payload, found["owner"], *header, path.parent in searched, processor)
                )
        self._by_name: dict[str, list[Library]] = {}
        for library in self.libraries:
            if not library.exemption:
                self._by_name.setdefault(library.name, []).append(library)

    def of(self, payload: Installed) -> list[Library]:
        return [library for library in self.libraries if library.payload.group == payload.group]

    def named(self, name: str) -> list[Library]:
        return self._by_name.get(name, [])

    def wine_lacks(self, name: str) -> bool:
        """Whether a DLL that was not found is one of Windows' own, which only a rehearsal may be without."""
        return self.rehearsal and name.lower() in tables.names("windows", "system")

    def companions(self, library: Library) -> list[Library]:
        """All that it needs from its own payload, however indirectly. Its own package's copies come first."""
        found = [library]
        for each in found:
            for name in each.needed:
                copies = [other for other in self.named(name) if other.payload is library.payload]
                copies.sort(key=lambda other: other.owner != library.owner)
                found += [other for other in copies[:1] if other not in found]
        return found[1:]

    def absent(self, library: Library) -> list[str]:
        """The DLLs that it needs, however indirectly, and that are neither in a searched folder nor in its payload."""
        chain = [library, *self.companions(library)]
        needed = dict.fromkeys(name for each in chain for name in each.needed if name in self.unsearched)
        provided = {each.name for each in chain}
        return [name for name in needed if name not in provided and not name.startswith(("api-ms-", "ext-ms-"))]


def judge_presence(plan: Plan, inventory: Inventory) -> list[Finding]:
    findings = []
    for payload in inventory.payloads:
        found = inventory.facts["payloads"][payload.group]
        findings += _unrecorded(plan, payload, found["packages"])
        by_cause: dict[tuple[str, bool], list[str]] = {}
        for file in found["missing"]:
            by_cause.setdefault((file["owner"], file["denied"]), []).append(file["path"])
        findings += [_gone(plan, payload, owner, denied, paths) for (owner, denied), paths in by_cause.items()]
    return findings


def _unrecorded(plan: Plan, payload: Installed, packages: list[Package]) -> list[Finding]:
    """Without its record, nothing would miss a package's files."""
    if payload.has_receipt and not packages:
        problem = f"{payload.name} has no readable receipt in {plan.join(plan.state, 'receipts')}"
        return [Finding(problem=problem, fix="build again, and let no step remove that folder or close it to jobs")]
    installed = {canonicalize_name(package["name"]) for package in packages}
    locked = payload.environment.payloads if payload.environment else []
    absent = [f"{each.name} {each.version}" for each in locked if canonicalize_name(each.name) not in installed]
    if not absent:
        return []
    return [
        Finding(problem=f"{payload.name} lacks {some(absent)}, which the lock has", fix=_REMOVED_FIX, packages=absent)
    ]


def _gone(plan: Plan, payload: Installed, owner: str, denied: bool, paths: list[str]) -> Finding:
    details = [("from", f"{owner}, in {payload.name}")]
    if len(paths) > 1:
        details.append(("also", some(path.replace("\\", "/").rpartition("/")[2] for path in paths[1:])))
    return Finding(
        problem=f"{paths[0]} is " + (f"out of {plan.user}'s reach" if denied else "locked, but gone from the image"),
        details=details,
        fix="let every user enter the folders above it" if denied else _REMOVED_FIX,
        file=paths[0],
        packages=[owner],
    )


def describe_presence(inventory: Inventory) -> str:
    owned = [library for library in inventory.libraries if library.owner]
    packages = {library.owner for library in owned}
    return f"{count(len(owned), 'library', 'libraries')} of {count(len(packages), 'package')} are in place"
