"""The engine's commands and options that builds and boots share."""

import subprocess
from contextlib import suppress
from pathlib import Path
from typing import IO

from filelock import FileLock, Timeout

from cibake.host.engine import Engine
from cibake.host.tools import logged
from cibake.host.workspace import MARK, Workspace

GUEST = "/run/cibake/guest"  # under a build's tmpfs, so that not even a mount point is left in the image
BUILD_LABEL = "dev.cibake.build"
# With --rm, Podman does not flush the container's files to disk, which takes seconds.
OPTIONS = ("--detach", "--rm", "--stop-timeout=0", "--http-proxy=false", "--security-opt=label=disable")
_LONGEST_WAIT = 300  # seconds
_RUN = '"$@" 9>&-; exit $?'  # the shell holds the lock, which Podman would hand on to the container
# Until it has the lock, the mark lets a clean-up end it.
_START = f'exec 9>>"$0" && flock -s 9 && unset {MARK} && exec setsid --fork --wait sh -c \'{_RUN}\' sh "$@"'


def container_name(workspace: Workspace) -> str:
    return f"cibake-{workspace.id}"


def mount(workspace: Workspace, source: Path, destination: str, mode: str = "ro") -> str:
    # Through a link, since a volume's source cannot hold a colon.
    link = workspace.private / Path(destination).name
    link.symlink_to(source)
    return f"--volume={link}:{destination}:{mode}"


def _lock(workspace: Workspace) -> Path:
    return workspace.folder / "podman.lock"


def uninterruptible(engine: Engine, workspace: Workspace) -> list[str]:
    """The command to use in place of the engine's, so that it runs to its end even if cibake is killed.

    Interrupted, `import` leaves its whole archive in /var/tmp, and `run` leaves a conmon that Podman knows nothing of.
    """
    return ["sh", "-c", _START, str(_lock(workspace)), str(engine.path)]


def run_to_end(engine: Engine, workspace: Workspace | None, *arguments: str, stdin: IO[bytes] | None = None) -> None:
    done = subprocess.run(
        logged([*(uninterruptible(engine, workspace) if workspace else [engine.path]), *engine.arguments(*arguments)]),
        # Podman copies each layer to TMPDIR on its way in, and /tmp may be kept in memory.
        env=engine.env | ({MARK: workspace.id, "TMPDIR": str(workspace.folder)} if workspace else {}),
        cwd=workspace.folder if workspace else None,
        stdin=stdin or subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,  # a write to a dead reader would kill it
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
    )
    if engine.has_failed(arguments, done):
        raise engine.error(arguments[0], done.stderr.strip())


def remove_container(engine: Engine, workspace: Workspace) -> None:
    run_to_end(engine, workspace, "rm", "--force", "--ignore", "--time=0", "--volumes", container_name(workspace))


def wait_for_commands(workspace: Workspace) -> None:
    if _lock(workspace).exists():
        with suppress(Timeout), FileLock(_lock(workspace), timeout=_LONGEST_WAIT):
            pass
