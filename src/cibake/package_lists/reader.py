"""Tells a package list's kind by its content, since such files go by any name."""

import re
from pathlib import Path

from cibake.base.errors import InputError
from cibake.base.text import MIB, decode_text, read_bytes
from cibake.package_lists import pixi
from cibake.package_lists.conda import EnvironmentReader, read_listing
from cibake.package_lists.model import PackageList
from cibake.package_lists.pip import PipReader
from cibake.package_lists.pyproject import read_pyproject
from cibake.package_lists.toml_lines import Table

_ENVIRONMENT = re.compile(r"""(?m)^[ \t{]*["']?(dependencies|channels)["']?\s*:""")
_LISTING = re.compile(
    r"(?m)^[ \t]*(@EXPLICIT|#\s*platform: \w+-\w+|# packages in environment|(#\s*)?Name\s+Version\s+Build"
    r"|List of packages in environment|\w+://\S+\.conda(#\S*)?\s*$"
    r"|(\S+::)?[\w.+-]+=\d[\w.*+!]*(=\S+)?\s*(#.*)?$|[\w/-]+::\w)"
)
_MANIFEST = re.compile(r"(?m)^[ \t]*\[(workspace|project|build-system|dependency-groups|tool\.(pixi|poetry))[\].]")
_OTHER_TOOLS = re.compile(r"(?m)^(\[[\[\w.\"-]+\]+|package:|jobs:|metadata:)\s*$")
_FOR_CONDA = re.compile(r"(?m)^[ \t]*#.*\b(conda|mamba|micromamba) +(create|install|update)\b.* (--file|-f)\b")
_PIP_ALONE = re.compile(r"(?m)^[ \t]*(--?\w|[\w.-]+ *(\[[\w, .-]+\]|@)|[^#\n]*(;|://))|^[ \t]*#.*\b(pip|uv)\b")
_A_PROGRAM = re.compile(
    r"(?m)\A#!|^[ \t]*((fi|done|esac|then|EOF)[ \t]*$"
    r"|(FROM|RUN|import|export|echo|sudo|set|cd|@echo) +[^\s\d<>=!~;@#(\[])"
    r"|^[ \t]*(apt(-get)?|pip3?|conda|mamba|dnf|yum|choco|python3? -m pip) +(-\S+ +)*install\b"
)
_KINDS = "give a conda environment or list, a requirements file, pixi.toml, pixi.lock or pyproject.toml"


def read_package_list(
    path: Path, shown: str, *, conda: bool | None = None, environment: str | None = None, subdir: str | None = None
) -> PackageList:
    """`conda` says whose syntax a plain list of names is in. `environment` and `subdir` choose within a project."""
    data = read_bytes(path, shown, 32 * MIB if path.suffix == ".lock" else MIB)
    text = decode_text(data, shown)
    if re.search(r"(?m)^version: \d+$", text) and re.search(r"(?m)^environments:", text):
        return pixi.read_lock(text, shown, environment or "default", subdir)
    if _MANIFEST.search(text) or path.name == "pyproject.toml":
        top = Table.parse(text, shown)
        if top["tool"]["pixi"] or {"channels", "platforms"} & (top["workspace"] or top["project"]).values.keys():
            return pixi.read_manifest(top, environment or "default", subdir)
        return read_pyproject(top, environment.split(",") if environment else [])
    if environment:
        raise InputError("has no environments to choose from", where=shown, fix="leave --environment out")
    if _OTHER_TOOLS.search(text) or len(data) > MIB:
        fix = "export one, as with `conda env export --from-history`, `uv export` or `pip freeze`"
        raise InputError("is neither a conda environment or list nor a requirements file", where=shown, fix=fix)
    if _ENVIRONMENT.search(text) or path.suffix.lower() in (".yml", ".yaml"):
        return EnvironmentReader(path, shown, text).read()
    if _A_PROGRAM.search(text):
        raise InputError(
            "is a script, not a list of packages", where=shown, fix=f"{_KINDS}; `workarounds` reads scripts"
        )
    return _read_plain(path, shown, text, conda)


def _read_plain(path: Path, shown: str, text: str, conda: bool | None) -> PackageList:
    # One `name=1.0` among `name==1.0` lines is a typo in a requirements file.
    if conda or len(_LISTING.findall(text)) > len(re.findall(r"(?m)^[ \t]*(-\w|--\w|[\w.\[\],-]+\s*==)", text)):
        return read_listing(text, shown)
    sure = conda is False or _PIP_ALONE.search(text)
    if not sure and (_FOR_CONDA.search(text) or re.search("(?i)conda|mamba", path.name)):
        return read_listing(text, shown)
    found = PackageList("requirements")
    PipReader(found).read_file(path, shown)
    found.could_be_conda = not (sure or re.search(r"(?i)req|constraints|freeze|pip", f"{path.parent.name}/{path.name}"))
    unread = [each for each in found.skipped if each.reason == "it is not a pip requirement"]
    if len(unread) > max(len(found.packages), 2):
        raise InputError("is not a list of packages", where=unread[0].where, fix=_KINDS)
    return found
