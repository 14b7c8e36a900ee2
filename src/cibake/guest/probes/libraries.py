"""Reads the installed libraries, without loading them."""

import glob
import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress

from cibake.guest.commands import WINDOWS
from cibake.guest.probes import records
from cibake.guest.probes.facts import (
    Header,
    Libraries,
    LibraryFile,
    MissingFile,
    Owned,
    OwningPackage,
    Package,
    Payload,
    PayloadFiles,
)
from cibake.guest.probes.records import Record
from cibake.guest.probes.search import LIBRARY, LIBRARY_PATH, names_in, searched_folders
from cibake.loader import audit
from cibake.loader.formats import elf, pe
from cibake.loader.formats.elf_symbols import Symbols
from cibake.loader.formats.raw import Data, MalformedError, read_with
from cibake.loader.scan import may_be_binary

_DAMAGED = Header(kind="damaged", machine=None, soname=None, needed=[])
_MACH_O = (b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe", b"\xca\xfe\xba\xbe")  # macOS, in packages made for all systems


def list_libraries(state: str, payloads: list[Payload]) -> Libraries:
    """Each payload's libraries, with their owners and what their headers say."""
    receipts = list(records.receipts(state))
    seen: set[str] = set()
    found = {payload["group"]: _listed(_records(payload, receipts), seen) for payload in payloads}
    # Second, since a root may hold other payloads' files, as /usr/local does. The deepest root has the first claim.
    for root, group in sorted(((root, each["group"]) for each in payloads for root in each["roots"]), reverse=True):
        unlisted = (path for path in _walk(root) if os.path.normcase(path) not in seen and not os.path.islink(path))
        found[group]["libraries"] += filter(None, (_library(path, None, seen) for path in unlisted))
    searched = searched_folders()
    needed = {name for each in found.values() for library in each["libraries"] for name in library["needed"]}
    present = {os.path.normcase(name) for folder in searched for name in names_in(folder)}
    return {"payloads": found, "searched": searched, "unsearched": sorted(needed - present)}


def _records(payload: Payload, receipts: list[tuple[str, Record]]) -> list[Record]:
    owners = [record for group, record in receipts if group == payload["group"]]
    if payload["prefix"]:
        owners += records.environment(payload["prefix"])
    if payload["group"] in ("apt", "dnf"):
        owners += records.system()
    return owners


def find_owners(state: str, payloads: list[Payload], paths: list[str], folders: list[str]) -> Owned:
    """The packages that may hold these files. `folders` join PATH when an environment is activated."""
    receipts = list(records.receipts(state))
    names = {os.path.normcase(os.path.basename(path)) for path in paths}
    packages = []
    intact: list[str] = []
    for payload in payloads:
        for record in _records(payload, receipts):
            if any(os.path.normcase(os.path.basename(path)) in names for path in record.files):
                binaries = sorted(map(_real, filter(_is_binary, record.files)))
                about = Package(kind=record.kind, name=record.name, version=record.version)
                packages.append(OwningPackage(**about, group=payload["group"], binaries=binaries))
                intact += _as_shipped(record, paths)
    searched = [*folders, *os.get_exec_path()]
    commands = {os.path.normcase(_real(os.path.join(folder, name))) for folder in searched for name in names_in(folder)}
    owned = (path for package in packages for path in package["binaries"])
    return Owned(
        packages=packages,
        commands=[path for path in dict.fromkeys([*owned, *paths]) if os.path.normcase(path) in commands],
        data=[path for path in intact if os.path.normcase(path) not in commands and not LIBRARY.search(path)],
    )


def _as_shipped(record: Record, paths: list[str]) -> Iterator[str]:
    names = set(map(os.path.basename, paths))
    for file, digest in record.files.items():
        with suppress(OSError):
            if digest and os.path.basename(file) in names and _real(file) in paths and records.matches(file, digest):
                yield _real(file)


def _real(path: str) -> str:
    return os.path.normpath(path) if WINDOWS else os.path.realpath(path)


def _is_binary(path: str) -> bool:
    if may_be_binary(path) and os.path.isfile(path) and not os.path.islink(path):
        with suppress(OSError), open(path, "rb") as file:
            return file.read(4).startswith(b"MZ" if WINDOWS else elf.MAGIC)
    return False


def _listed(owners: list[Record], seen: set[str]) -> PayloadFiles:
    libraries, missing = [], []
    for record in owners:
        for path in map(os.path.normpath, filter(LIBRARY.search, record.files)):
            try:
                mode = os.lstat(path).st_mode
            except OSError as error:
                missing.append(MissingFile(path=path, owner=record.label, denied=isinstance(error, PermissionError)))
            else:
                if not (stat.S_ISLNK(mode) or stat.S_ISDIR(mode)):  # what a link leads to is listed under its own name
                    libraries.append(_library(path, record.label, seen))
    packages = [Package(kind=record.kind, name=record.name, version=record.version) for record in owners]
    return {"packages": packages, "libraries": list(filter(None, libraries)), "missing": missing}


def _walk(root: str) -> Iterator[str]:
    if LIBRARY.search(root) and os.path.isfile(root):
        yield root
    for folder, _, names in os.walk(root):
        yield from (os.path.join(folder, name) for name in sorted(names) if LIBRARY.search(name))


def _library(path: str, owner: str | None, seen: set[str]) -> LibraryFile | None:
    path = path if WINDOWS else os.path.realpath(path)
    if os.path.normcase(path) in seen:
        return None
    seen.add(os.path.normcase(path))
    with suppress(OSError, MalformedError):  # the real loader will say what is wrong with it
        return {"path": path, "owner": owner, **read_with(path, _header)}
    return {"path": path, "owner": owner, **_DAMAGED}


def _header(data: Data) -> Header:
    if WINDOWS:
        dll = pe.read_pe(data)
        needed = [each.library.lower() for each in dll.imports if not each.delayed]
        return Header(kind="library" if dll.loadable else "data", machine=dll.machine, soname=None, needed=needed)
    if data[:4] in _MACH_O:
        return _DAMAGED | {"kind": "data"}
    if data[:4] != elf.MAGIC:
        return _DAMAGED | {"kind": "linker script"} if re.search(rb"\b(GROUP|INPUT) *\(", data[:2000]) else _DAMAGED
    shared = elf.read_elf(data)
    kind = "library" if shared.loadable and not (shared.program and not shared.soname) else "data"
    return Header(kind=kind, machine=shared.machine, soname=shared.soname, needed=shared.needed)


def find_exporters(paths: list[str], symbols: list[str]) -> dict[str, list[str]]:
    """The shared objects that define each symbol."""
    found: dict[str, list[str]] = {symbol: [] for symbol in symbols}
    for path in paths:
        with suppress(OSError, MalformedError):
            exports = read_with(path, lambda data: Symbols(elf.read_elf(data), data).exports())
            for symbol in found.keys() & exports.indexes.keys():
                found[symbol].append(path)
    return found


def audit_installed(state: str, roots: list[str], requires: dict[str, list[str]]) -> dict[str, object]:
    """The static audit of what the spec installed, with the job's own search path, for `Result.from_json`."""
    unpacked = [
        audit.Package(
            record.name, record.version, [os.path.normpath(path) for path in record.files if may_be_binary(path)]
        )
        for group, record in records.receipts(state)
        if not group.startswith("vendor:")  # an agent holds programs for other systems
    ]
    # A payload may lie outside every root, as the VC runtime does in System32.
    inside = tuple(os.path.normcase(os.path.join(root, "")) for root in roots)
    outside = [path for package in unpacked for path in package.files if not os.path.normcase(path).startswith(inside)]
    if not roots and WINDOWS:  # there is no spec to say what matters
        own = os.path.normcase(os.environ["SYSTEMROOT"])
        folders = [folder for folder in os.get_exec_path() if folder and not os.path.normcase(folder).startswith(own)]
        roots = [path for folder in folders for path in glob.glob(os.path.join(glob.escape(folder), "*.exe"))]
    paths = list(filter(os.path.exists, [*roots, *outside]))
    if not paths:
        return audit.Result([], [], 0).to_json()
    search = os.environ.get(LIBRARY_PATH, "").split(os.pathsep)
    root = os.environ["SYSTEMROOT"][:3] if WINDOWS else "/"
    options = audit.Options(root, list(filter(None, search)), packages=unpacked, requires=requires)
    return audit.audit(paths, options).to_json()
