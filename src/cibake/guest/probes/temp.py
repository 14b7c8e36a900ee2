"""Examines each temp folder that a job may get, and uses it as a job would."""

import os
import shutil
import stat
import sys
import tarfile
import urllib.request
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import cast

from cibake.guest.probes import plain_exe
from cibake.guest.probes.access import account, permissions
from cibake.guest.probes.facts import FailedStep, Ran, Temp, TempFolder
from cibake.guest.probes.process import execute, make_folder, temp_folders


def try_temp_folders(acl: bool = True) -> Temp:
    # One at a time: a child forked for one folder would hold another's new program open, and Linux then refuses
    # to run that with "Text file busy".
    folders = [_examine(path, acl) | {"path": path, "variables": names} for path, names in temp_folders().items()]
    return {"account": account(acl), "folders": folders}


def _examine(path: str, acl: bool) -> TempFolder:
    try:
        if not stat.S_ISDIR(os.stat(path).st_mode):
            return {"absent": "it is not a folder"}
    except FileNotFoundError:
        return {"absent": "it does not exist"}
    except OSError as error:
        return {"absent": f"it cannot be reached ({error.strerror})"}
    try:
        free = shutil.disk_usage(path).free
    except OSError:
        free = None
    facts = cast(TempFolder, permissions(path, acl)) | {"absent": None, "free": free, "failure": _use(path)}
    if sys.platform == "win32":
        from cibake.guest.probes import security

        return facts | {"long": security.long_name(path)}
    flags = os.statvfs(path).f_flag
    mount = [name for name, flag in (("ro", os.ST_RDONLY), ("noexec", os.ST_NOEXEC)) if flags & flag]
    return facts | {"writable": os.access(path, os.R_OK | os.W_OK | os.X_OK), "mount": mount}


def _use(parent: str) -> FailedStep | None:
    """The first step that fails, if any does."""
    try:
        folder = make_folder(parent)
    except OSError as error:
        return {"step": "make a folder", "error": _words(error), "ran": None}
    tree, moved = folder / "a tool", folder / "moved"
    name = "true.exe" if sys.platform == "win32" else "true"
    steps: dict[str, Callable[[], Ran | None]] = {
        "unpack a program": lambda: _unpack(tree, name),
        "run a program": lambda: _run(tree / "bin" / name),
        "open a file by its file:// URL": lambda: _open_by_url(tree / "bin" / name),
        "rename a folder": lambda: os.rename(tree, moved),
        "delete a folder": lambda: shutil.rmtree(folder),
    }
    try:
        for step, action in steps.items():
            try:
                ran = action()
            except OSError as error:
                return {"step": step, "error": _words(error), "ran": None}
            if ran and ran["code"] != 0:
                return {"step": step, "error": None, "ran": ran}
        return None
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _words(error: OSError) -> str:
    winerror = getattr(error, "winerror", None)
    return f"{error.strerror} (WinError {winerror})" if winerror else error.strerror or str(error)


def _unpack(tree: Path, name: str) -> None:
    program = plain_exe.program() if sys.platform == "win32" else Path("/bin/true").read_bytes()
    member, archive = tarfile.TarInfo(f"bin/{name}"), BytesIO()
    member.size, member.mode = len(program), 0o755
    with tarfile.open(fileobj=archive, mode="w") as writer:
        writer.addfile(member, BytesIO(program))
    archive.seek(0)
    with tarfile.open(fileobj=archive) as reader:
        reader.extraction_filter = lambda own, _: own  # Debian 12's Python has no `filter` argument
        reader.extractall(tree)


def _run(program: Path) -> Ran:
    argv = "kernel32.dll" if sys.platform == "win32" else [str(program)]
    return execute(argv, executable=str(program), timeout=60)


def _open_by_url(path: Path) -> None:
    # Only the handler for files: the usual opener would also load the certificate store.
    opener = urllib.request.OpenerDirector()
    opener.add_handler(urllib.request.FileHandler())
    with opener.open(path.absolute().as_uri()) as stream:
        if stream.read() != path.read_bytes():
            raise OSError(f"{path.absolute().as_uri()} leads to another file")
