"""Gathers all that the guest installs in one folder, each file at `SHA256/NAME`."""

import io
import tarfile
from collections.abc import Collection
from pathlib import Path, PurePosixPath, PureWindowsPath

from cibake.base.checked import checked_sha256
from cibake.base.files import link_or_copy, sha256_of, tree_digest
from cibake.base.model import digest
from cibake.build.conda import Files, assemble
from cibake.build.seven_zip import is_7z, repack
from cibake.plan.plan import Plan
from cibake.project import Project
from cibake.records.lock import Payload
from cibake.spec.entries import File


class Inputs:
    """Says what the guest would install, by digests, without fetching or packing anything."""

    def __init__(self, project: Project, plan: Plan, place: str = "") -> None:
        """`place` is where the guest sees its payloads."""
        self._place = place
        self._project = project
        self._plan = plan
        self.payloads: list[Payload] = []  # all that it has been asked for
        self.prefixes: dict[str, list[Payload]] = {}
        self.sources: dict[str, list[Payload]] = {}  # of each `file`: one locked file, or conda packages to link

    def payload(self, payload: Payload) -> dict[str, str]:
        """A locked file: its place in the guest, and its identity."""
        self.payloads.append(payload)
        self.sources[(locked := self._locked(payload))["file"]] = [payload]
        return {"group": payload.group, "name": payload.name, "version": payload.version} | locked

    def archive(self, payload: Payload) -> dict[str, str]:
        """As `payload`, in a format that the guest can unpack."""
        return self.payload(payload)

    def conda_prefix(self, packages: list[Payload], prefix: str) -> dict[str, str]:
        self.payloads += packages
        self.prefixes[prefix] = packages
        self.sources[(assembled := self._assembled(packages, prefix))["file"]] = packages
        return assembled | {"to": prefix}

    def user_file(self, entry: File) -> dict[str, object]:
        """One of the spec's `files`, packed so that it is installed and accounted for as any payload is."""
        to = (PureWindowsPath if self._plan.windows else PurePosixPath)(entry.to)
        source = self._project.root / entry.source if entry.source else None
        if source and source.is_file() and entry.to.endswith(("/", "\\")):
            to /= source.name
        folder = to if source and source.is_dir() else to.parent
        packed = self._packed(source or entry.content or "", to.name)
        return {**packed, "group": "files", "name": str(to), "to": str(folder), "mode": entry.mode, "keep_modes": True}

    def _locked(self, payload: Payload) -> dict[str, str]:
        return {"file": self._plan.join(self._place, payload.sha256, payload.file), "sha256": payload.sha256}

    def _assembled(self, packages: list[Payload], prefix: str) -> dict[str, str]:
        return {"file": digest([prefix, [package.sha256 for package in packages]])}

    def _packed(self, source: Path | str, name: str) -> dict[str, str]:
        return {"file": tree_digest(source) if isinstance(source, Path) else digest(source)}


class Staging(Inputs):
    def __init__(
        self, project: Project, plan: Plan, files: Files, folder: Path, place: str, in_place: Collection[str] = ()
    ) -> None:
        super().__init__(project, plan, place)
        self._in_place = in_place
        self._files = files
        self._folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(0o755)

    def archive(self, payload: Payload) -> dict[str, str]:
        source = self._files[payload.sha256]
        if not is_7z(source):
            return self.payload(payload)
        repack(source, packed := self._folder / "packing.tar", payload.file)
        staged = self._add(packed, sha256_of(packed), f"{payload.file}.tar")
        packed.unlink()
        return Inputs(self._project, self._plan).payload(payload) | {"file": staged["file"]}

    def _add(self, source: Path, sha256: str, name: str) -> dict[str, str]:
        staged = self._folder / sha256 / name
        if not staged.exists():
            staged.parent.mkdir(exist_ok=True)
            link_or_copy(source, staged)
        return {"file": self._plan.join(self._place, sha256, name), "sha256": sha256}

    def _locked(self, payload: Payload) -> dict[str, str]:
        return self._add(self._files[payload.sha256], payload.sha256, payload.file)

    def _assembled(self, packages: list[Payload], prefix: str) -> dict[str, str]:
        if super()._assembled(packages, prefix)["file"] in self._in_place:
            return {"file": ""}
        archive = assemble(self._project.cache, packages, self._files, prefix, self._plan.windows)
        return self._add(archive, checked_sha256(archive), "environment.tar")

    def _packed(self, source: Path | str, name: str) -> dict[str, str]:
        packed = self._folder / "packing.tar"
        with tarfile.open(packed, "w", dereference=True) as archive:
            if isinstance(source, Path):
                archive.add(source, "." if source.is_dir() else name, filter=_impersonal)
            else:
                data = source.encode()
                info = tarfile.TarInfo(name)
                info.size = len(data)
                archive.addfile(info, io.BytesIO(data))
        staged = self._add(packed, sha256_of(packed), "files.tar")
        packed.unlink()
        return staged


def _impersonal(info: tarfile.TarInfo) -> tarfile.TarInfo:
    """As git keeps a file: its content, and whether it runs."""
    info.mode = 0o755 if info.mode & 0o100 else 0o644
    info.uid = info.gid = info.mtime = 0
    info.uname = info.gname = ""
    return info
