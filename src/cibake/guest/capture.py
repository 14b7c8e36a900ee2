"""Saves what has changed in a build's container as layers, in place of the engine's `commit`.

A commit gives one layer, dated with the build, and passes over each byte several times.
"""

import json
import marshal
import os
import re
import stat
import tarfile
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from cibake.guest.layers import FIXED_TIME, INDEX, WORTH_DIVIDING, Layers, group, header
from cibake.guest.probes import records
from cibake.guest.serve import GuestError
from cibake.guest.steps.activation import recorded

_BEFORE = Path("/run/cibake/before")  # on the build's tmpfs
# They hold times and inode numbers, so no layer does. The last part of the playbook removes a base's.
_LOGS = re.compile(r"var/log/(apt/.+|dpkg\.log|alternatives\.log)|var/cache/ldconfig/aux-cache")
_RECORD = re.compile(r"\.dist-info/RECORD$|/conda-meta/")
_DATABASE = re.compile(r"(var/lib|usr/lib/sysimage)/(dpkg|rpm)/")
_ATTRIBUTES = ("security.capability", "security.ima", "user.")
_KINDS = {
    stat.S_IFREG: tarfile.REGTYPE,
    stat.S_IFDIR: tarfile.DIRTYPE,
    stat.S_IFLNK: tarfile.SYMTYPE,
    stat.S_IFIFO: tarfile.FIFOTYPE,
    stat.S_IFCHR: tarfile.CHRTYPE,
    stat.S_IFBLK: tarfile.BLKTYPE,
}
_PLAIN_FOLDER = (stat.S_IFDIR | 0o755, 0, 0)


class _Status(NamedTuple):
    mode: int
    uid: int
    gid: int
    changed: int  # its ctime, which nothing can set back
    mtime: float
    size: int


def note_start() -> None:
    _keep(time.time(), _scan()[0])


def _keep(started: float, files: Mapping[str, tuple[Any, ...]]) -> None:
    _BEFORE.write_bytes(marshal.dumps((started, {name: status[:4] for name, status in files.items()})))


def _status(s: os.stat_result) -> _Status:
    return _Status(s.st_mode, s.st_uid, s.st_gid, s.st_ctime_ns, s.st_mtime, s.st_size)


def _scan() -> tuple[dict[str, _Status], set[str]]:
    """All that belongs to the image, and the mount points, which do not."""
    lines = Path("/proc/self/mountinfo").read_bytes().splitlines()
    points = (re.sub(rb"\\(\d{3})", lambda code: bytes([int(code[1], 8)]), line.split(b" ")[4]) for line in lines)
    mounts, found, waiting = {os.fsdecode(point[1:]) for point in points}, {}, ["/"]
    while waiting:
        with suppress(FileNotFoundError), os.scandir(waiting.pop()) as entries:  # a step may have left a daemon
            for entry in entries:
                with suppress(FileNotFoundError):
                    if (name := entry.path[1:]) in mounts:
                        continue
                    s = entry.stat(follow_symlinks=False)
                    if stat.S_IFMT(s.st_mode) in _KINDS:
                        found[name] = _status(s)
                    if stat.S_ISDIR(s.st_mode):
                        waiting.append(entry.path)
    return found, mounts


def run(state: str, layers: dict[str, Any]) -> dict[str, Any]:
    """`layers` has the `folder` to write them in, and:

    `prefixes`  the environments whose packages may get layers of their own; null makes one layer
    `dated`     true to keep the times of new files, since a team's own steps may go by them
    `last`      true if these complete the image
    `manifest`  true if they hold the manifest
    `listing`   true to list each path in the index, and whether it is a folder of root's with the usual mode
    `discard`   true to delete the container's new files afterwards; Podman would, but stores no layer meanwhile
    """
    out = Path(layers["folder"])
    if out.exists():  # the playbook is being run again, to see that nothing changes
        return {"changed": False}
    builder = out.parent.stat()
    out.mkdir()
    os.chown(out, builder.st_uid, builder.st_gid)  # under Docker, root is not the user who has to move them
    started, before = marshal.loads(_BEFORE.read_bytes())
    started = min(started, builder.st_mtime)  # the host made that folder before the engine made its own files
    now, mounts = _scan()
    changes = _Difference(before, now, started, layers)
    written = _write(out, changes, state, layers["prefixes"])
    index: dict[str, Any] = {"activation": recorded(state), "newest": written.newest}
    if layers["listing"]:
        index["newest"] = max(written.newest, int(changes.newest(now)))
        index["paths"] = {name: s[:3] == _PLAIN_FOLDER for name, s in now.items()} | dict.fromkeys(mounts, False)
    (partial := out / "partial").write_text(json.dumps(index))
    for path in out.iterdir():
        os.chown(path, builder.st_uid, builder.st_gid)
    partial.rename(out / INDEX)  # last, since the host may take the folder as soon as it is there
    if not layers["last"]:
        _keep(started, _as_saved(before, now, [info for _, info in written.written.values()]))
    if layers.get("discard"):
        for name in (name for name, s in now.items() if stat.S_ISREG(s.mode) and s.changed > started * 1e9):
            with suppress(OSError):
                os.unlink(f"/{name}")
    return {"changed": False}


def _as_saved(before: dict[str, Any], now: dict[str, _Status], written: list[tarfile.TarInfo]) -> dict[str, Any]:
    """The next stage must find what it would if it started from the layers."""
    files = (info for info in written if info.name in now and not info.isdir())
    redated = [info for info in files if int(now[info.name].mtime) != info.mtime]
    for info in redated:
        os.utime(f"/{info.name}", (info.mtime, info.mtime), follow_symlinks=False)
    for info in redated:  # afterwards, since hard links share their ctime
        now[info.name] = _status(os.lstat(f"/{info.name}"))
    saved = {name: status for name, status in now.items() if not _LOGS.fullmatch(name)}
    return saved | {name: status for name, status in before.items() if _LOGS.fullmatch(name) and name in now}


class _Difference:
    def __init__(self, before: dict[str, Any], now: dict[str, _Status], started: float, layers: dict[str, Any]) -> None:
        self.now, self._started, self._dated = now, started, layers["dated"]
        self.files, self.folders = list[str](), list[str]()
        for name in sorted(now):
            if stat.S_ISDIR(now[name].mode):
                # A file that came and went has changed its folder's ctime, but not the image.
                if before.get(name, ())[:3] != now[name][:3]:
                    self.folders.append(name)
            elif before.get(name) != now[name][:4] and not _LOGS.fullmatch(name):
                self.files.append(name)
        standing = {"", *(name for name in now if stat.S_ISDIR(now[name].mode))}
        self.gone = sorted(name for name in before.keys() - now.keys() if os.path.dirname(name) in standing)
        # The checks take a record to be no older than its files, and the manifest no older than any file.
        self._newest = self.newest(now if layers["manifest"] else self.files)
        self._compiled = {
            f"{folder.removesuffix('__pycache__')}{file.partition('.')[0]}.py"
            for folder, file in map(os.path.split, self.files)
            if folder.endswith("/__pycache__") and _goes_by_time(f"/{folder}/{file}")
        }

    def newest(self, names: Iterable[str]) -> float:
        """The latest time that does not come from this build's clock."""
        times = (self.now[name].mtime for name in names if not stat.S_ISDIR(self.now[name].mode))
        return max([FIXED_TIME, *(when for when in times if when < self._started)])

    def header(self, name: str, *, owned: bool = True) -> tarfile.TarInfo:
        status, path = self.now[name], f"/{name}"
        info = header(name, _KINDS[stat.S_IFMT(status.mode)], stat.S_IMODE(status.mode), status.mtime)
        if not (self._dated or name in self._compiled) and (info.isdir() or status.mtime >= self._started):
            info.mtime = FIXED_TIME if owned else int(self._newest)
        info.uid, info.gid = status.uid, status.gid
        if info.issym():
            info.linkname = os.readlink(path)
        elif info.ischr() or info.isblk():
            info.devmajor, info.devminor = os.major(device := os.lstat(path).st_rdev), os.minor(device)
        else:
            info.pax_headers = _attributes(path)
        return info


def _goes_by_time(path: str) -> bool:
    """Whether a .pyc file is valid only while its source keeps its time."""
    with suppress(OSError), open(path, "rb") as stream:
        return stream.read(8)[4:] == bytes(4)
    return False


def _attributes(path: str) -> dict[str, str]:
    with suppress(OSError):  # the file system has none
        names = sorted(name for name in os.listxattr(path) if name.startswith(_ATTRIBUTES))
        return {f"SCHILY.xattr.{name}": os.getxattr(path, name).decode(errors="surrogateescape") for name in names}
    return {}


def _owners(changes: _Difference, state: str, prefixes: list[str]) -> dict[str, str]:
    """The package of each changed file that has one."""
    real, changed = cache(os.path.realpath), set(changes.files)
    noted = [f"/{name}" for name in changes.files if _RECORD.search(name)]  # reading the others would take seconds
    touched = [prefix for prefix in prefixes if any(path.startswith(f"{real(prefix)}/") for path in noted)]
    system = records.system() if any(_DATABASE.match(name) for name in changes.files) else ()
    unpacked = (record for _, record in records.receipts(state))
    found = {}
    for record in chain(system, unpacked, *map(records.environment, touched)):
        for folder, file in map(os.path.split, record.files):
            if (name := f"{real(folder)}/{file}".lstrip("/")) in changed:
                found[name] = f"{record.kind} {record.name}"
    return found


def _write(out: Path, changes: _Difference, state: str, prefixes: list[str] | None) -> Layers:
    sizes, originals = Counter[str](), dict[tuple[int, int], str]()
    worth_dividing = prefixes is not None and sum(changes.now[name].size for name in changes.files) >= WORTH_DIVIDING
    owners = _owners(changes, state, prefixes or []) if worth_dividing else {}
    for name, owner in owners.items():
        sizes[owner] += changes.now[name].size
    with Layers(out, group(sizes), changes.header) as layers:
        for name in changes.files:
            with suppress(FileNotFoundError):
                info, owner = changes.header(name, owned=name in owners), owners.get(name, "")
                if not info.isfile():
                    layers.add(info, owner=owner)
                    continue
                with open(f"/{name}", "rb") as content:
                    status = os.fstat(content.fileno())
                    info.size = status.st_size
                    if status.st_nlink > 1 and (first := originals.get((status.st_dev, status.st_ino))):
                        layers.link(name, first)
                    else:
                        _add_file(layers, info, content, owner)
                        originals[status.st_dev, status.st_ino] = name
        for folder, file in map(os.path.split, changes.gone):
            layers.add(header(os.path.join(folder, f".wh.{file}")))
        for name in reversed(changes.folders):
            if name not in layers.written:
                layers.add(changes.header(name))
    return layers


def _add_file(layers: Layers, info: tarfile.TarInfo, content: Any, owner: str) -> None:
    try:
        layers.add(info, content, owner)
    except OSError as error:
        if error.errno is None:  # tarfile has met the file's end too early
            raise GuestError(f"/{info.name} shrank as it was saved; end the program that a step left running") from None
        raise
