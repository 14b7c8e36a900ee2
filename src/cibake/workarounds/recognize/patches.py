"""Patches to temp folders, search paths and LD_PRELOAD."""

import re

from cibake.workarounds.model import LINUX, WINDOWS, Systems, Thing, reveal
from cibake.workarounds.scope import Scope

TEMP_VARIABLES = ("TMPDIR", "TMP", "TEMP")
CUDA_VARIABLES = ("CUDA_PATH", "CUDA_HOME")
_SEARCH_PATHS = ("PATH", "LD_LIBRARY_PATH")
_TEMP_FOLDER = re.compile(
    r"(?i)(/tmp|/var/tmp|[a-z]:[\\/]+(windows[\\/]+)?te?mp|(%(windir|systemroot)%|\$env:(windir|systemroot))[\\/]temp"
    r"|.*(appdata[\\/]local|localappdata%?)[\\/]temp|[$%]\{?(env:)?(tmpdir|te?mp)[%}]?)[\\/]?(?P<all>\*(\.\*)?)?"
)
_ON_TEMP = {
    **dict.fromkeys(("chmod", "chown", "setfacl", "icacls", "cacls", "takeown", "set-acl", "attrib"), "permissions"),
    **dict.fromkeys(("mkdir", "md", "new-item"), "creation"),
    **dict.fromkeys(("rm", "del", "rd", "rmdir", "remove-item"), "cleaning"),
    **dict.fromkeys(("mount", "umount"), "mount"),
    **dict.fromkeys(("add-mppreference", "set-mppreference"), "antivirus"),
}


def _system_of(path: str) -> Systems | None:
    return WINDOWS if re.match(r"(?i)[a-z]:[\\/]|/[a-z]/|%|\$env:", reveal(path)) else None


def _entries(name: str, value: str) -> list[str]:
    """A search path's folders, but for what it held before."""
    parts = value.split(";") if ";" in value else re.findall(r"(?:\b[A-Za-z]:(?=[\\/]))?[^:]+", value)
    earlier = rf"(?i)([$%!]\{{?(env:)?|\$\{{\{{\s*env\.){name}\s*[%!}}]*"
    return [part.strip() for part in parts if part.strip() and not re.fullmatch(earlier, reveal(part.strip()))]


def variable(scope: Scope, name: str, value: str, *, exported: bool) -> bool:
    """Whether the variable is one whose earlier value only the runner knows."""
    # Windows ignores the case of a name. Where the system is not known, a lower-case name is taken for a script's own.
    any_case = scope.systems == WINDOWS or (scope.systems != LINUX and not name.islower())
    key = name.upper() if exported and any_case else name
    if key in _SEARCH_PATHS:
        for folder in _entries(key, value):
            only = _system_of(folder) if key == "PATH" else LINUX
            scope.found(Thing("path", key, "variable", value=folder), only)
    elif key == "LD_PRELOAD":
        for library in _entries(key, value.replace(" ", ":")):
            scope.found(Thing("preload", key, "variable", value=library), LINUX)
    elif key in TEMP_VARIABLES and exported and value:  # unexported, these are a script's own scratch names
        scope.found(Thing("temp", key, "variable", value=value), _system_of(value))
    else:
        if key in CUDA_VARIABLES and value:
            scope.found(Thing("path", key, "variable", value=value), _system_of(value))
        return False
    return True


def export(scope: Scope, name: str, value: str) -> None:
    """Sets a variable that a pipeline or a Dockerfile gives to its scripts."""
    if not variable(scope, name, value, exported=True):
        scope.variables[name] = value


def is_environment_file(path: str) -> bool:
    return bool(re.search(r"(?i)GITHUB_(ENV|PATH)\W*$|BASH_ENV|\.bashrc$|profile$|/etc/environment$", reveal(path)))


def printed(scope: Scope, line: str, files: list[str]) -> dict[str, str]:
    """A printed line that sets a variable for the rest of the job. Returns the variables that later steps can use."""
    if old_style := re.fullmatch(r"::add-path::(.*)|##vso\[task\.prependpath\](.*)", line):
        line, files = old_style[1] or old_style[2] or "", ["GITHUB_PATH"]
    elif old_style := re.fullmatch(r"::set-env name=(\w+)::(.*)", line):
        line, files = f"{old_style[1]}={old_style[2]}", ["GITHUB_ENV"]
    if any("GITHUB_PATH" in reveal(file).upper() for file in files):
        variable(scope, "PATH", f"{line};", exported=True)
    elif any(map(is_environment_file, files)) and (found := re.fullmatch(r"(?:export )?(\w+)=(.*)", line)):
        value = found[2].strip("\"'")
        return {} if variable(scope, found[1], value, exported=True) else {found[1]: value}
    return {}


def command(scope: Scope, program: str, arguments: list[str]) -> None:
    """Only the temp folder itself counts: a job's own files in it are the job's business."""
    if action := _ON_TEMP.get(program):
        for word in arguments:
            if found := _TEMP_FOLDER.fullmatch(reveal(word)):
                if not found["all"] and action == "cleaning" and reveal(word) != word:
                    continue  # removing $TMP itself is how a script drops its own scratch folder
                only = _system_of(word) or (LINUX if program not in ("mkdir", "rm") else None)
                by = "size" if action == "mount" and re.search(r"size=|--bind", " ".join(arguments)) else action
                scope.found(Thing("temp", word, by), only)
