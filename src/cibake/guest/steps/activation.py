"""Runs conda's activation scripts once, and keeps what they set, so that jobs get it without a shell."""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, TypedDict

from cibake.guest.commands import WINDOWS, execute, shell
from cibake.guest.serve import failure

RECORD = "activation.json"  # in the state folder
_DUMP = "import json, os, sys; open(sys.argv[1], 'w').write(json.dumps(dict(os.environ)))"
_HOME = "USERPROFILE" if WINDOWS else "HOME"
# What only deactivation reads; what the shell keeps; and rust's caches, which it puts where a job cannot write.
_LEFT_OUT = re.compile(r"_.*|.*CONDA_BACKUP.*|.*\W.*|PATH|(OLD)?PWD|SHLVL|CARGO_(HOME|CONFIG)|RUSTUP_HOME", re.I)


class Activation(TypedDict):
    variables: dict[str, str]
    path: list[str]  # the folders that it adds


def record(state: str, prefix: str, path: list[str]) -> None:
    """`path` is what conda itself puts on PATH before it runs the scripts."""
    etc = Path(prefix, "etc/conda")
    declared: dict[str, str] = {}
    for file in sorted(etc.glob("env_vars.d/*.json")):
        declared |= {name: str(value) for name, value in json.loads(file.read_bytes()).items()}
    scripts = sorted(etc.glob("activate.d/*.bat" if WINDOWS else "activate.d/*.sh"))
    with tempfile.TemporaryDirectory() as home:
        before, after = _around(scripts, home, declared | {"CONDA_PREFIX": prefix, _HOME: home}, path)
    changed = declared | {name: value for name, value in after.items() if before.get(name) != value}
    folders = after.get("PATH", "").split(os.pathsep)
    known = {"", *before["PATH"].split(os.pathsep)}
    # The build's home is not the job's, and a container's variables hold one line each.
    found = Activation(
        variables={k: v for k, v in changed.items() if v and not (_LEFT_OUT.fullmatch(k) or home in v or "\n" in v)},
        path=[folder for folder in dict.fromkeys(folders) if folder not in known and os.path.isdir(folder)],
    )
    Path(state).mkdir(parents=True, exist_ok=True)
    Path(state, RECORD).write_text(json.dumps(found, indent=1, sort_keys=True), encoding="utf-8")


def _around(scripts: list[Path], scratch: str, env: dict[str, str], path: list[str]) -> list[dict[str, str]]:
    """One shell's variables before and after the scripts. As under conda, a script's status counts for nothing."""
    dumps = [Path(scratch, name) for name in ("before", "after")]
    join = subprocess.list2cmdline if WINDOWS else shlex.join
    first, last = (join([sys.executable, "-I", "-B", "-c", _DUMP, str(dump)]) for dump in dumps)
    if WINDOWS:
        command = shell("&".join([first, *(f'call "{script}"' for script in scripts), last]))
    else:
        command = ["/bin/bash", "-c", "\n".join([first, *(join([".", str(script)]) for script in scripts), last])]
    what = f"activating {env['CONDA_PREFIX']}"
    _, output = execute(command, what=what, env=env, path=path, cwd=scratch, timeout=600)
    if not dumps[1].exists():
        raise failure(f"{what} ended the shell; move the package whose script exits to `environments`", output)
    return [json.loads(dump.read_bytes()) for dump in dumps]


def recorded(state: str) -> Activation:
    path = Path(state, RECORD)
    return json.loads(path.read_bytes()) if path.exists() else Activation(variables={}, path=[])


def under(variables: dict[str, str], activation: Activation, *, windows: bool = WINDOWS) -> dict[str, str]:
    """The activation's variables, but for those that are given."""
    taken = {name.upper() if windows else name for name in variables}
    return {name: value for name, value in activation["variables"].items() if name not in taken}


def run(state: str, path: list[str], env: dict[str, str], service_env: dict[str, str]) -> dict[str, Any]:
    """The roles' inputs of these names, with the activation added."""
    activation = recorded(state)
    added, folders = under(env, activation), list(dict.fromkeys([*path, *activation["path"]]))
    if service_env:
        search = dict.fromkeys([*folders, *service_env["PATH"].split(":")])
        service_env = added | service_env | {"PATH": ":".join(search)}
    return {"changed": False, "path": folders, "env": added | env, "service_env": service_env}
