"""Reads conda's files: environment.yml, and what `conda list` prints plainly, with --export or with --explicit."""

import ast
import operator
import re
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from packaging.utils import canonicalize_name

from cibake.package_lists.model import Listed, PackageList, without_secrets
from cibake.package_lists.pip import PipReader
from cibake.spec.tree import Node, read_tree

ANACONDAS_OWN = re.compile(r"defaults|anaconda|main|(.*/)?pkgs/(main|r|free|msys2)")  # channels
_SUBDIR = r"noarch|(?:linux|win|osx)-\w+"
_PACKAGE_URL = re.compile(rf"(.+)/({_SUBDIR})/([^/]+)-([^-/]+)-([^-/]+?)\.(?:conda|tar\.bz2)(?:#\S*)?")
_SPEC = re.compile(r"(?:(\S+)::)?([A-Za-z0-9_][\w.+-]*)((?:\s*[<>=!~\[].*|\s+[\d*].*)?)")
_PLATFORMS = {
    "linux": {"linux", "linux64", "unix", "x86_64", "x86"},
    "windows": {"win", "win64", "x86_64", "x86"},
    "others": {"osx", "osx64", "arm64", "aarch64", "ppc64le", "s390x", "win32", "linux32"},
}
_SIGNS = {
    "win-64": "ucrt|vc14_runtime|vs2015_runtime",
    "linux-aarch64": "ld_impl_linux-aarch64",
    "linux-64": "ld_impl_linux-64|libgcc-ng|_libgcc_mutex",
    "osx-64": "libcxx|appnope",
}
_COMPARISONS: dict[type[ast.cmpop], Any] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}


def selects(selector: str, family: str, python: str) -> bool | None:
    """Whether `# [selector]` holds on x86-64 Linux or Windows with that Python. None if it cannot be told."""

    def value(node: ast.expr) -> Any:
        match node:
            case ast.Name("py"):
                return int("".join(python.split(".")[:2]))
            case ast.Name(name) if any(name in names for names in _PLATFORMS.values()):
                return name in _PLATFORMS[family]
            case ast.Constant(int(number)):
                return number
            case ast.UnaryOp(ast.Not(), operand):
                return not value(operand)
            case ast.BoolOp(joint, operands):
                return (all if isinstance(joint, ast.And) else any)(map(value, operands))
            case ast.Compare(left, [comparison], [right]) if type(comparison) in _COMPARISONS:
                return _COMPARISONS[type(comparison)](value(left), value(right))
        raise ValueError(selector)

    try:
        return bool(value(ast.parse(selector.strip(), mode="eval").body))
    except (SyntaxError, ValueError, RecursionError):
        return None


def parse_match_spec(text: str, where: str) -> Listed | None:
    """One of `numpy`, `numpy>=2`, `numpy=2.1.3=py312_0`, `nvidia::cuda-nvcc 12.4.*`, or a package's URL."""
    from rattler import MatchSpec, exceptions

    text = without_secrets(" ".join(text.split()))
    if found := _PACKAGE_URL.fullmatch(unquote(text)):
        channel, subdir, name, version, build = found.groups()
        return Listed("conda", name.lower(), f"{name}={version}={build}", where, version, build, channel, subdir)
    if not (found := _SPEC.fullmatch(text)):
        return None
    name = found[2].lower()
    try:
        spec = MatchSpec(name + found[3])
    except (exceptions.InvalidMatchSpecError, exceptions.PackageNameMatcherParseError):
        return None
    exact = re.fullmatch(r"==([^,|*]+)", spec.version or "")
    channel = re.sub(rf"/({_SUBDIR})$", "", found[1]) if found[1] else None
    return Listed("conda", name, name + found[3], where, exact[1] if exact else None, spec.build, channel)


def add_conda(into: PackageList, text: str, where: str, **known: Any) -> None:
    listed = parse_match_spec(text, where)
    if listed is None:
        into.skip(where, text, "it is not a conda requirement")
    elif listed.build in ("pypi_0", "dev_0") and listed.version:  # what pip installed
        name = canonicalize_name(listed.name)
        into.packages.append(Listed("pip", name, f"{name}=={listed.version}", where, listed.version))
    else:
        into.packages.append(replace(listed, **known))


def _platform_of(found: PackageList, text: str) -> str | None:
    """An export does not say where it was made, but its prefix or its runtime packages do."""
    exact = (each.name for each in found.packages if each.manager == "conda" and each.version and not each.selector)
    names = " ".join(exact)
    if re.search(r"""(?m)^(prefix:|# packages in environment at) *["']?[A-Za-z]:[\\/]""", text):
        return "win-64"
    return next((subdir for subdir, signs in _SIGNS.items() if re.search(rf"(^| )({signs})( |$)", names)), None)


def read_listing(text: str, shown: str) -> PackageList:
    found = PackageList("explicit" if re.search(r"(?m)^[ \t]*@EXPLICIT", text) else "export")
    if platform := re.search(rf"(?m)^[ \t]*#\s*platform:\s*({_SUBDIR})", text):
        found.platform = platform[1]
    for number, line in enumerate(text.split("\n"), 1):
        where, line = f"{shown}:{number}", re.sub(r"(^|\s)#.*", "", line).strip()
        if re.fullmatch(r"|@EXPLICIT|[─-]+|Name\s+Version\s.*|List of packages in .*", line):
            continue
        if row := re.fullmatch(r"(\S+)\s+(\d[\w.!+]*)\s+(\w[\w.+]*)(?:\s+(\S+))?", line):
            add_conda(found, "=".join(row.groups()[:3]), where, channel=row[4] and without_secrets(row[4]))
        else:
            add_conda(found, line, where)
    subdirs = (package.subdir for package in found.packages if package.subdir not in (None, "noarch"))
    found.platform = found.platform or next(subdirs, None) or _platform_of(found, text)
    return found


class EnvironmentReader:
    def __init__(self, path: Path, shown: str, text: str) -> None:
        self._path, self._shown, self._lines = path, shown, text.split("\n")
        self._found = PackageList("environment")
        self._pip = PipReader(self._found)

    def _line(self, node: Node) -> str:
        return self._lines[int(node.where.rpartition(":")[2]) - 1]

    def _selector(self, node: Node) -> str | None:
        found = re.search(r"\s#\s*\[([^\[\]]+)\]\s*$", self._line(node))
        return found[1] if found else None

    def _entries(self, node: Node) -> list[Node]:
        if node.value is not None and not isinstance(node.value, list):
            self._found.skip(node.where, self._line(node), "it should be a list")
        return [entry for entry in node.value if entry.value is not None] if isinstance(node.value, list) else []

    def read(self) -> PackageList:
        tree = read_tree(self._path, self._shown)
        for key, node in tree.value.items() if isinstance(tree.value, dict) else ():
            if key == "name":
                self._found.name = node.label()
            elif key == "channels":
                self._found.channels = {str(entry.label()): entry.where for entry in self._entries(node)}
            elif key == "dependencies":
                for entry in self._entries(node):
                    self._dependency(entry, self._selector(entry))
            elif key == "variables" and isinstance(node.value, dict):
                self._found.variables = {name: (item.label() or "", item.where) for name, item in node.value.items()}
            elif node.value is not None:
                self._found.skip(node.where, self._line(node), f"a spec has no use for `{key}`")
        self._found.platform = _platform_of(self._found, "\n".join(self._lines))
        return self._found

    def _dependency(self, entry: Node, selector: str | None) -> None:
        if isinstance(entry.value, str):
            add_conda(self._found, entry.value, entry.where, selector=selector)
            return
        for key, node in entry.value.items() if isinstance(entry.value, dict) else [("", entry)]:
            if chosen := re.fullmatch(r"sel\((.+)\)", key):
                self._dependency(node, chosen[1])
            elif key == "pip":
                for item in self._entries(node):
                    self._pip_entry(item, self._selector(item) or selector)
            else:
                self._found.skip(node.where, self._line(node), "it is not a conda requirement")

    def _pip_entry(self, item: Node, selector: str | None) -> None:
        packages, before = self._found.packages, len(self._found.packages)
        text = item.value if isinstance(item.value, str) else self._line(item).strip().removeprefix("- ")
        self._pip.read_line(text, self._path, self._shown, item.where)
        packages[before:] = [replace(listed, selector=selector) for listed in packages[before:]]
