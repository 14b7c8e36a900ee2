"""Installs a conda environment that the host has assembled, then its pip packages."""

import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

from cibake.guest.commands import WINDOWS, execute, shell
from cibake.guest.receipts import Receipt, file_digest
from cibake.guest.steps import activation
from cibake.guest.steps.unpack import unpack

# With the first, .pyc files go by their sources' hashes. Before Python 3.11, they hold sets in the order of the second.
SAME_BYTECODE = {"SOURCE_DATE_EPOCH": "315532800", "PYTHONHASHSEED": "0"}
# venv would look for a python3.exe in the environment that it makes, so python3.exe passes for python.exe.
_AS_PYTHON = (
    'import sys; sys.executable.lower().endswith("python3.exe") and '
    'vars(sys).update(dict.fromkeys(["executable", "_base_executable"], sys.executable[:-5] + ".exe"))\n'
)


def run(state: str, environments: list[dict[str, Any]]) -> dict[str, Any]:
    changed = False
    for environment in environments:
        # conda-meta and RECORD list the files, so the receipt need not.
        receipt = Receipt(state, environment)
        if not receipt.is_current():
            if environment["file"]:  # without one, the host has put the packages in place
                unpack({"file": environment["file"], "to": environment["to"]})
            _run_link_scripts(environment)
            _compile_pip(environment)
            if environment["wheels"]:
                _install_wheels(environment)
            if environment.get("activate"):
                activation.record(state, environment["to"], environment["path"])
            if WINDOWS and environment.get("python"):
                _add_python3(state, environment)
            receipt.write({})
            changed = True
    return {"changed": changed}


def _add_python3(state: str, environment: dict[str, Any]) -> None:
    """A copy, since only a shell would start a batch file."""
    prefix, version = Path(environment["to"]), dict(environment["packages"])["python"]
    program, hook = "python3.exe", "Lib/site-packages/python3.pth"
    if version.startswith("3.") and not (prefix / program).exists():
        shutil.copyfile(environment["python"], prefix / program)
        (prefix / hook).write_text(_AS_PYTHON)
        receipt = Receipt(state, environment | {"name": "python3.exe", "version": version})
        receipt.write({name: file_digest(prefix / name) for name in (program, hook)})


def _run_link_scripts(environment: dict[str, Any]) -> None:
    prefix = environment["to"]
    for name, version in environment["packages"]:
        script = Path(prefix, f"Scripts/.{name}-post-link.bat" if WINDOWS else f"bin/.{name}-post-link.sh")
        if script.is_file():
            execute(
                shell(f'"{script}"') if WINDOWS else ["/bin/bash", str(script)],
                what=f"the post-link script of {name}",
                env={"PREFIX": prefix, "CONDA_PREFIX": prefix, "PKG_NAME": name, "PKG_VERSION": version},
                path=environment["path"],
            )


def pip_folders(prefix: Path) -> set[Path]:
    """conda's pip comes without bytecode, which a job cannot write, so each pip command would compile it anew."""
    found = prefix.glob("Lib/site-packages/pip" if WINDOWS else "lib/python3*/site-packages/pip")
    return {path.resolve() for path in found if not (path / "__pycache__").exists()}


def _compile_pip(environment: dict[str, Any]) -> None:
    for folder in pip_folders(Path(environment["to"])) if environment.get("python") else ():
        _run_python(environment, ["-B", "-m", "compileall", "-q", str(folder)], "compiling pip", environment["to"])


def _run_python(environment: dict[str, Any], arguments: list[str], what: str, cwd: str) -> None:
    """Isolated by hand, since `-I` would ignore the seed as well. Python takes an empty variable for an unset one."""
    env = {name: "" for name in os.environ if name.startswith("PYTHON")} | {"PIP_CONFIG_FILE": os.devnull}
    command = [environment["python"], "-s", *arguments]
    execute(command, what=what, env=env | SAME_BYTECODE, path=environment["path"], cwd=cwd)


def _install_wheels(environment: dict[str, Any]) -> None:
    # Asked for by name, not by path, so that `pip freeze` in a job prints versions rather than the build's folders.
    lines = [
        f"--find-links {Path(wheel['file']).parent.as_uri()}\n"
        f"{wheel['name']}=={wheel['version']} --hash=sha256:{wheel['sha256']}\n"
        for wheel in environment["wheels"]
    ]
    with tempfile.TemporaryDirectory() as scratch:
        requirements = Path(scratch, "requirements.txt")
        requirements.write_text("".join(lines), encoding="utf-8")
        pip = ["-m", "pip", "--isolated", "--disable-pip-version-check", "--no-cache-dir", "install"]
        pip += ["--no-index", "--no-deps", "--no-warn-script-location", "-r", str(requirements)]
        _run_python(environment, pip, f"pip, in the {environment['name']} environment,", scratch)
