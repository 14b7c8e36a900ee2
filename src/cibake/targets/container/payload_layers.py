"""Layers of the payloads that only need unpacking, made here from the store while Packer does the rest."""

import hashlib
import io
import json
import os
import stat
import tarfile
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import chain, takewhile
from pathlib import Path, PurePosixPath
from typing import IO, Any

from cibake.base.checked import walk
from cibake.base.files import remove_tree, sha256_of
from cibake.base.model import digest
from cibake.build import conda
from cibake.build.staging import Inputs
from cibake.build.variables import playbook_variables
from cibake.guest import layers, receipts
from cibake.guest.layers import FIXED_TIME, INDEX, Layers, group, header
from cibake.guest.receipts import Receipt
from cibake.guest.serve import GuestError
from cibake.guest.steps import environment, unpack
from cibake.guest.steps.unpack import Destination, Member, members
from cibake.plan.plan import Plan
from cibake.plan.tools import toolcache_root
from cibake.project import Project
from cibake.records.lock import Payload
from cibake.targets.container import bytecode

_CODE = (__file__, *(str(module.__file__) for module in (bytecode, conda, environment, layers, receipts, unpack)))
CUDA_READS = ("/usr/local/cuda", "/usr/local/lib", "/usr/lib", "/etc/ld.so.conf.d")  # by its link, and by ldconfig
_CLOCK = 2  # seconds by which a file's time may lag


@dataclass(frozen=True)
class Unpacking:
    part: str  # of the playbook, which does it if no layer can
    payload: dict[str, Any]  # as `unpack` takes it
    sources: list[Payload]  # one archive, or conda packages
    key: str


def unpackings(project: Project, plan: Plan) -> list[Unpacking]:
    """In the playbook's order, but for those that it must do itself, since other work meets them on the way."""
    inputs, spec = Inputs(project, plan), plan.spec
    given = playbook_variables(plan, inputs, ["cuda", "python", "finish"])
    kits, code = given["toolkits"], [sha256_of(Path(path)) for path in _CODE]
    # A later change of owner would copy each file into another layer.
    given_away = [plan.home, toolcache_root(spec), *spec.writable, *filter(None, [spec.container.workdir])]
    earlier = [*(kit.prefix for kit in plan.toolkits), *(env.prefix for env in plan.environments), *CUDA_READS]
    earlier += [plan.agent.folder] if plan.agent else []
    downloads = list(takewhile(lambda download: download["kind"] != "installer", given["downloads"]))
    # A step may build a source archive and then delete it, and a layer would keep it.
    in_steps = [each["to"] for each in downloads if any(each["to"] in step["command"] for step in given["run"])]
    toolkits = [each for kit in kits for each in (*kit["archives"], *_prefixes(kit["environments"]))]
    found = []
    for part, payloads, taken in (
        ("cuda", toolkits, [*given_away]),
        ("python", _prefixes(given["environments"]), [*given_away]),
        ("finish", [*given["tools"], *downloads], [*given_away, *earlier, *in_steps]),
    ):
        for payload in payloads:
            if payload.get("single") or meets(payload["to"], taken):
                taken.append(plan.join(payload["to"], payload.get("single", "")))
            else:
                key = digest([payload, plan.state, code])[:32]
                found.append(Unpacking(part, payload, inputs.sources[payload["file"]], key))
    return found


def _prefixes(environments: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    """Their conda packages. Their scripts, pip packages and receipts come later."""
    return [{key: each[key] for key in ("file", "to", "python") if key in each} for each in environments]


def meets(place: str, others: Sequence[str]) -> bool:
    one = PurePosixPath(place)
    return any(one.is_relative_to(other) or PurePosixPath(other).is_relative_to(one) for other in others)


def make_layers(
    unpacking: Unpacking,
    files: conda.Files,
    cache: Path,
    state: str,
    out: Path,
    complete: Callable[[Path], None] = lambda _: None,
) -> None:
    """If the payload is of a kind that no layer can stand for, the index lists no path.

    `complete` may add files to a folder of linked conda packages, while those that it has are packed.
    """
    payload, first = unpacking.payload, unpacking.sources[0]
    out.mkdir()
    try:
        if first.kind == "conda":
            began = time.time() - _CLOCK
            with conda.linked(cache, unpacking.sources, files, payload["to"], False, unpacking.key) as folder:
                contents = list(_members_of(folder, began))
                # A tool is replaced whole, and each layer counts against the engines' limit.
                owners = {} if "group" in payload else _owners(folder)
                groups = _groups(contents, owners)
                with ThreadPoolExecutor(1) as pool:
                    added = _added(folder, began, contents, adding := pool.submit(complete, folder))
                    try:
                        index = _pack(payload, chain(contents, added), owners, groups, state, out)
                    finally:  # its failure must not pass for the payload's, which would be cached
                        adding.result()
        else:
            index = _pack(payload, members(files[first.sha256]), {}, {}, state, out)
    except GuestError:  # the playbook will unpack it, or say what is wrong with it
        remove_tree(out)
        out.mkdir()
        index = {"paths": {}}
    (out / INDEX).write_text(json.dumps(index))


def make_files(files: Mapping[str, bytes], mtime: int, out: Path) -> None:
    out.mkdir()
    with Layers(out, {}, _folder) as written:
        for path, content in files.items():
            _add_bytes(written, header(path[1:], mtime=mtime), content)
    (out / INDEX).write_text(json.dumps({"newest": mtime}))


def _add_bytes(written: Layers, info: tarfile.TarInfo, content: bytes) -> None:
    info.size = len(content)
    written.add(info, io.BytesIO(content))


def _members_of(folder: Path, began: float) -> Iterator[Member]:
    start = len(str(folder)) + 1
    for entry in sorted(walk(folder), key=lambda entry: entry.path):
        name, status = entry.path[start:], entry.stat(follow_symlinks=False)
        if entry.is_symlink():
            yield Member(name, "symlink", link=os.readlink(entry))
        elif stat.S_ISDIR(status.st_mode):
            yield Member(name, "folder")
        else:  # a .pyc file goes by its source's time
            mtime = status.st_mtime if name.endswith(".py") and status.st_mtime < began else None
            opener = partial(io.FileIO, entry.path)
            yield Member(name, "file", status.st_mode, mtime, open=opener, size=status.st_size)


def _added(folder: Path, began: float, known: Iterable[Member], adding: Future[None]) -> Iterator[Member]:
    adding.result()
    names = {member.name for member in known}
    yield from (member for member in _members_of(folder, began) if member.name not in names)


def _owners(prefix: Path) -> dict[str, str]:
    records = (json.loads(path.read_bytes()) for path in sorted(prefix.glob("conda-meta/*.json")))
    return {name: record["name"] for record in records for name in record["files"]}


def _groups(contents: Iterable[Member], owners: Mapping[str, str]) -> dict[str, int]:
    sizes = Counter[str]()
    for member in contents:
        sizes[owners.get(member.name, "")] += member.size
    del sizes[""]
    return group(sizes)


def _pack(
    payload: dict[str, Any],
    contents: Iterable[Member],
    owners: Mapping[str, str],
    groups: Mapping[str, int],
    state: str,
    out: Path,
) -> dict[str, Any]:
    with Layers(out, groups, _folder) as written:
        tree = _Layered(payload, written, owners)
        tree.fill(contents)
        if "group" in payload:
            receipt = Receipt(state, payload)
            _add_bytes(written, header(str(receipt.path)[1:]), receipt.content(tree.files, tree.links))
        for name in sorted(tree.folders, reverse=True):
            if name not in written.written:
                written.add(_folder(name))
    return {"paths": {name: info.isdir() for name, (_, info) in written.written.items()}, "newest": written.newest}


def _folder(name: str) -> tarfile.TarInfo:
    return header(name, tarfile.DIRTYPE, 0o755)


class _Layered(Destination):
    def __init__(self, payload: dict[str, Any], written: Layers, owners: Mapping[str, str]) -> None:
        super().__init__(payload, Path(payload["to"]))
        self._layers, self._owners, self._start = written, owners, f"{payload['to'].strip('/')}/"
        self.folders = set[str]()
        self._others = set[str]()

    def _reserve(self, name: str, *, folder: bool) -> None:
        if name in self._others or (name in self.folders and not folder) or ".wh." in name:
            raise GuestError(f"{name} is written twice, or through a link, or would hide a file")
        if name and name not in self.folders:
            self._reserve(os.path.dirname(name), folder=True)
            (self.folders if folder else self._others).add(name)

    def add(self, member: Member) -> None:
        if (relative := self._relative(member.name)) is None:
            return
        name, owner = self._start + relative, self._owners.get(member.name, "")
        self._reserve(name, folder=member.kind == "folder")
        if member.kind == "symlink":
            info = header(name, tarfile.SYMTYPE, 0o777)
            info.linkname = member.link
            self._layers.add(info, owner=owner)
            self.links.append(relative)
        elif member.kind == "hardlink":
            if (original := self._relative(member.link)) is None or original not in self.files:
                raise GuestError(f"{member.link} is not a file that came before")
            self._layers.link(name, self._start + original)
            self.files[relative] = self.files[original]
        elif member.kind == "file":
            stream = member.open()
            assert stream
            with stream:
                content = _Hashing(stream)
                mtime = FIXED_TIME if member.mtime is None else member.mtime
                info = header(name, mode=self._mode(member, content.head), mtime=mtime)
                info.size = member.size
                self._layers.add(info, content, owner)  # type: ignore[arg-type]
            self.files[relative] = content.checksum.hexdigest()


class _Hashing:
    def __init__(self, stream: IO[bytes]) -> None:
        self.head = self._unread = stream.read(4)
        self._stream, self.checksum = stream, hashlib.sha256()

    def read(self, size: int) -> bytes:
        data, self._unread = self._unread + self._stream.read(size - len(self._unread)), b""
        if len(data) < size:
            raise GuestError("a file is shorter than its archive says")
        self.checksum.update(data)
        return data
