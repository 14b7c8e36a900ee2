"""Compiles an environment's pip on its way into a layer. Only its own Python can, so that runs in a container."""

from pathlib import Path, PurePosixPath

from cibake.guest.steps.environment import SAME_BYTECODE, pip_folders
from cibake.host.engine import Engine
from cibake.host.workspace import Workspace
from cibake.targets.container.commands import OPTIONS, mount, run_to_end

# Under Docker, root is not the user who has to remove the files.
_COMPILE = """
import compileall, os, sys
folder, shown = sys.argv[1:]
os.setuid(os.stat(folder).st_uid)
sys.exit(0 if compileall.compile_dir(folder, ddir=shown, quiet=1) else "pip could not be compiled")
"""


def compile_pip(engine: Engine, workspace: Workspace, base: str, folder: Path, prefix: str, python: str) -> None:
    """`folder` holds what will be at `prefix`, where its Python is `python`."""
    place = f"/run/cibake/{folder.parent.name}"
    options = [option for option in OPTIONS if option != "--detach"]
    options += ["--pull=never", "--network=none", "--user=0", "--workdir=/", "--entrypoint=/usr/bin/env"]
    options += [mount(workspace, folder, place, "rw")]
    command = ["-i", *(f"{name}={value}" for name, value in SAME_BYTECODE.items())]
    command += [f"{place}/{PurePosixPath(python).relative_to(prefix)}", "-sBc", _COMPILE]
    for pip in (each.relative_to(folder.resolve()) for each in pip_folders(folder)):
        run_to_end(engine, workspace, "run", *options, base, *command, f"{place}/{pip}", f"{prefix}/{pip}")
