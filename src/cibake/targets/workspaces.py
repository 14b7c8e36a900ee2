"""The scratch space of one build or boot, and the clean-up that follows it however it ends.

The owner holds a lock for as long as it lives. A watcher process waits for that lock, and cleans up if the owner was
killed before it could. If the watcher died too, the next workspace to open does it. All three spare a workspace whose
builder is kept.
"""

import json
import secrets
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from cibake.base.errors import CibakeError
from cibake.base.files import remove_tree, write_atomically
from cibake.catalog.catalog import Catalog
from cibake.host.tools import logged
from cibake.host.workspace import Workspace, end_processes
from cibake.project import Project
from cibake.targets.base import Target
from cibake.targets.registry import open_target

KEPT = "kept.json"  # in the folder of a workspace whose builder is kept
_WATCH = """
import fcntl, os, sys
with open(sys.argv[1] + ".lock") as lock:
    fcntl.flock(lock, fcntl.LOCK_EX)
if os.path.exists(sys.argv[1]):
    from pathlib import Path
    from cibake.targets.workspaces import sweep
    sweep(Path(sys.argv[1]).parent)
"""


@contextmanager
def open_workspace(target: Target) -> Iterator[Workspace]:
    """All that is made in it is removed afterwards, but for an artifact that it keeps."""
    project = target.project
    root = project.cache / "workspaces"
    root.mkdir(parents=True, exist_ok=True)
    sweep(root)
    name = secrets.token_hex(6)
    private = _short_temp() / f"cibake-{name}"
    workspace = Workspace(name, root / name, private)
    with FileLock(root / f"{name}.lock"):
        owner = {"target": target.name, "root": str(project.root), "home": str(project.home), "private": str(private)}
        try:
            write_atomically(workspace.folder / "owner.json", json.dumps(owner).encode())
        except BaseException:
            _forget(workspace)
            raise
        watcher = subprocess.Popen(
            logged([sys.executable, "-P", "-c", _WATCH, str(workspace.folder)]),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            private.mkdir(mode=0o700)
            yield workspace
        finally:
            with _uninterrupted():
                try:
                    if not (workspace.folder / KEPT).exists():
                        _clean(workspace, target)
                finally:
                    watcher.kill()
                    watcher.wait()


def read_owner(record: Path) -> dict[str, str] | None:
    """None if the record is damaged."""
    with suppress(ValueError, TypeError, KeyError):
        owner = json.loads(record.read_bytes())
        if all(isinstance(owner[key], str) for key in ("target", "root", "home", "private")):
            return dict(owner)
    return None


def sweep(root: Path) -> None:
    """Clean up after every workspace whose owner has died."""
    for record in root.glob("*/owner.json"):
        lock = record.parent.with_suffix(".lock")
        # What cannot be cleaned now stays on record for the next sweep, and must not stop an unrelated build.
        with suppress(Timeout, OSError, CibakeError), FileLock(lock, blocking=False):
            if not record.exists():  # it has just ended
                lock.unlink()
            elif not record.with_name(KEPT).exists():
                clean_up_after(record.parent)


def clean_up_after(folder: Path) -> None:
    """The caller holds the workspace's lock."""
    if (owner := read_owner(folder / "owner.json")) is None:  # what else it made has no owner now, so gc finds that
        end_processes(workspace := Workspace(folder.name, folder, _short_temp() / f"cibake-{folder.name}"))
        remove_tree(workspace.private)
        _forget(workspace)
        return
    settings = Project.open(Path(owner["root"])).settings
    project = Project(Path(owner["root"]), Path(owner["home"]), folder.parents[1], settings)
    _clean(Workspace(folder.name, folder, Path(owner["private"])), open_target(project, owner["target"]))


def _clean(workspace: Workspace, target: Target) -> None:
    end_processes(workspace)
    try:
        target.clean_up(workspace, keep_artifact=_is_kept(workspace, target))
    finally:
        remove_tree(workspace.private)
    _forget(workspace)


def _is_kept(workspace: Workspace, target: Target) -> bool:
    if not (workspace.folder / "recording").exists():
        return (workspace.folder / "keep").exists()
    try:
        name, artifact = json.loads((workspace.folder / "recording").read_bytes())
        return any(release.artifact.id == artifact for release in Catalog(target, name).ledger().releases)
    except (CibakeError, ValueError, TypeError):  # it may be recorded, and the rest of the clean-up must not wait
        return True


def _forget(workspace: Workspace) -> None:
    # These before the rest, so that no later sweep finds the owner's record without the word to keep the artifact.
    remove_tree(workspace.folder / "payloads")
    remove_tree(workspace.folder / "owner.json")
    remove_tree(workspace.folder)
    workspace.folder.with_suffix(".lock").unlink(missing_ok=True)


def _short_temp() -> Path:
    """A socket's path holds about 100 bytes, and ssh and Packer split options at spaces."""
    usual = tempfile.gettempdir()
    plain = len(usual) <= 32 and all(char.isascii() and (char.isalnum() or char in "/._-") for char in usual)
    return Path(usual if plain else "/tmp")


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """A Ctrl-C must not cut the clean-up short, so it takes effect afterwards."""
    main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if main else ()
    came: list[int] = []
    before = {number: signal.signal(number, lambda number, _: came.append(number)) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    for each in came:
        signal.raise_signal(each)
