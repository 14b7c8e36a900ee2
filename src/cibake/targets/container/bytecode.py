"""Compiles an environment's pip on its way into a layer. Only its own Python can, so that runs in a container."""

from pathlib import Path, PurePosixPath

from cibake.guest.layers import FIXED_TIME
from cibake.guest.steps.environment import pip_folders
from cibake.host.engine import Engine
from cibake.host.workspace import Workspace
from cibake.targets.container.commands import OPTIONS, mount, run_to_end

# Under Docker, root is not the user who has to remove the files.
_COMPILE = """
import compileall, os, sys
folder, shown = sys.argv[1:]
compiled, owner = compileall.compile_dir(folder, ddir=shown, quiet=1), os.stat(folder)
for root, _, names in os.walk(folder):
    for name in [".", *names] if root.endswith("__pycache__") else []:
        os.chown(os.path.join(root, name), owner.st_uid, owner.st_gid)
sys.exit(0 if compiled else "pip could not be compiled")
"""


def compile_pip(engine: Engine, workspace: Workspace, base: str, folder: Path, prefix: str, python: str) -> None:
    """`folder` holds what will be at `prefix`, where its Python is `python`."""
    place = f"/run/cibake/{folder.parent.name}"
    options = [option for option in OPTIONS if option != "--detach"]
    options += ["--pull=never", "--network=none", "--user=0", f"--env=SOURCE_DATE_EPOCH={FIXED_TIME}"]
    options += [
        mount(workspace, folder, place, "rw"),
        f"--entrypoint={place}/{PurePosixPath(python).relative_to(prefix)}",
    ]
    for pip in (each.relative_to(folder.resolve()) for each in pip_folders(folder)):
        run_to_end(engine, workspace, "run", *options, base, "-IBc", _COMPILE, f"{place}/{pip}", f"{prefix}/{pip}")
