"""Who the job's user is, and what that user cannot read, run or write."""

import os
import stat
import sys
from collections.abc import Iterator
from pathlib import Path

from cibake.guest.commands import WINDOWS
from cibake.guest.probes import records
from cibake.guest.probes.facts import Account, Denial, Denials, Permissions
from cibake.guest.probes.process import make_folder
from cibake.loader.tables import triplets

_MOST_DENIALS = 2000
_LIBRARIES = ("/lib/", "/lib64/", "/usr/lib64/", *(f"/usr/lib/{name}/" for name in ("gcc", *triplets())))
_PUBLIC = ("/bin/", "/usr/bin/", "/usr/include/", *_LIBRARIES)


def find_denials(roots: list[str], writable: list[str], listed: list[str], acl: bool) -> Denials:
    """`roots` must be readable throughout. Each of `listed` must be listable, as must every folder above it."""
    denied: dict[str, Denial] = {}
    seen = 0

    def deny(action: str, path: str, wanted: str) -> None:
        if len(denied) < _MOST_DENIALS and path not in denied:
            exists = os.path.lexists(path) if WINDOWS else os.path.exists(path)
            denied[path] = {
                **permissions(path, acl),
                "action": action,
                "path": path,
                "wanted": wanted,
                "exists": exists,
            }

    for folder in listed:
        if barrier := next((each for each in _down_to(folder) if _closed(each, listing=True)), None):
            deny("list", barrier, folder)
    for root in [*roots, *writable]:
        # Windows lets every account pass through a folder that it may not open.
        if not WINDOWS and (barrier := _barrier_above(root)):
            deny("enter", barrier, root)
        elif root in roots:
            for path, action in _walk(root, acl):
                seen += 1
                if action:
                    deny(action, path, root)
        elif not can_write(root):
            deny("write in", root, root)
    for record in records.system():
        for path in (each for each in record.files if each not in record.private):
            if path.startswith(_PUBLIC) and record.files[path] and (action := _refused_in_system(path)):
                barrier = _barrier_above(path)
                deny("enter" if barrier else action, barrier or path, path)
    return {"account": account(acl), "denied": list(denied.values()), "files": seen}


def _down_to(path: str) -> list[str]:
    return [*map(str, reversed(Path(path).parents)), path]


def _barrier_above(path: str) -> str | None:
    return next(filter(_closed, _down_to(path)[:-1]), None)


def _closed(folder: str, listing: bool = False) -> bool:
    try:
        if listing:
            os.scandir(folder).close()
        os.stat(os.path.join(folder, "."))
    except OSError as error:
        return isinstance(error, PermissionError)
    return False


def _walk(path: str, acl: bool, folder: bool | None = None) -> Iterator[tuple[str, str | None]]:
    if not (os.path.isdir(path) if folder is None else folder):
        yield path, _refused(path, acl)
    elif (entries := _entries(path)) is None:
        yield path, "open"
    else:
        for inner, is_folder in entries:
            yield from _walk(inner, acl, is_folder)


def _entries(folder: str) -> list[tuple[str, bool]] | None:
    """Each with whether it is a folder; None if it is closed. Windows needs no right to enter one."""
    if not WINDOWS and _closed(folder):
        return None
    try:
        found = os.scandir(folder)
    except PermissionError:
        return None
    with found:
        return sorted((entry.path, entry.is_dir()) for entry in found if not entry.is_symlink())


def _refused(path: str, acl: bool) -> str | None:
    if sys.platform == "win32":
        from cibake.guest.probes import security

        if security.is_denied(path, security.READ):
            return "read"
        runs = acl and path.lower().endswith((".exe", ".dll", ".pyd"))
        return "run" if runs and security.is_denied(path, security.EXECUTE) else None
    if not os.path.isfile(path):
        return None
    if not os.access(path, os.R_OK):
        return "read"
    if os.access(path, os.X_OK):
        return None
    return "run" if _is_meant_to_run(path) else None


def _is_meant_to_run(path: str) -> bool:
    """Packages mark data as executable by mistake, and leave programs unmarked in folders that nothing uses."""
    marked = os.stat(path).st_mode & 0o111
    searched = os.environ.get("PATH", os.defpath).split(os.pathsep)  # os.get_exec_path is slow, for every file
    if not (marked or os.path.dirname(path) in searched) or ".so" in os.path.basename(path):
        return False
    with open(path, "rb") as stream:
        return stream.read(4).startswith((b"\x7fELF", b"#!") if marked else b"\x7fELF")


def _refused_in_system(path: str) -> str | None:
    """Some packages keep a program from ordinary users on purpose: those are setuid, or not in a folder of commands."""
    try:
        mode = os.stat(path).st_mode
    except OSError as error:
        return "read" if isinstance(error, PermissionError) else None
    meant = path.startswith(("/bin/", "/usr/bin/", "/usr/include/", "/usr/lib/gcc/")) or ".so" in path
    return _refused(path, False) if meant and not mode & (stat.S_ISUID | stat.S_ISGID) else None


def can_write(folder: str) -> bool:
    if not WINDOWS:
        return os.path.isdir(folder) and os.access(folder, os.W_OK | os.X_OK)
    try:
        make_folder(folder).rmdir()
    except OSError:
        return False
    return True


def permissions(path: str, acl: bool) -> Permissions:
    if sys.platform == "win32":
        from cibake.guest.probes import security

        return security.descriptor(path) if acl else {}
    try:
        status = os.stat(path)
    except OSError:
        return {}
    return {"mode": stat.S_IMODE(status.st_mode), "uid": status.st_uid, "owner": user_name(status.st_uid)}


def account(acl: bool) -> Account:
    """With `acl`, a Windows account comes with the SIDs of its token."""
    if sys.platform == "win32":
        from cibake.guest.probes import security

        name = os.environ.get("USERNAME", "the job's user")
        # Windows gives SYSTEM the name of the machine's own account.
        name = "SYSTEM" if name.upper() == f"{os.environ.get('COMPUTERNAME')}$".upper() else name
        return Account(name=name) | (security.token() if acl else {})
    import grp

    groups = [group.gr_name for group in grp.getgrall() if group.gr_gid in (os.getegid(), *os.getgroups())]
    return {"name": user_name(os.geteuid()), "uid": os.geteuid(), "groups": groups}


def user_name(uid: int) -> str:
    import pwd

    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return f"uid {uid}"
