"""Brings a lock's payloads into the store."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import quote
from zipfile import BadZipFile

import httpx

from cibake.base.errors import CibakeError, InputError, ToolError
from cibake.base.progress import SILENT, Progress
from cibake.base.retry import in_parallel
from cibake.downloads.apt import host, repositories
from cibake.downloads.conda_archive import inspect_packages
from cibake.downloads.dnf import repositories as dnf_repositories
from cibake.downloads.galaxy import restore_collections
from cibake.downloads.git import Address, built_wheel
from cibake.downloads.index import list_files
from cibake.downloads.net import GoneError, Location, open_client
from cibake.downloads.registries import registry
from cibake.downloads.store import MismatchError, Store
from cibake.downloads.wheels import wheel_from_sdist
from cibake.loader.archives import ArchiveLimitError, open_zip
from cibake.project import Project
from cibake.records.lock import COLLECTIONS, GIT, Payload, download_group, vendor_group
from cibake.records.lock_file import relock_command
from cibake.spec.entries import Download
from cibake.spec.machine import Vendor
from cibake.spec.model import Spec

_WORTH_A_LINE = 5_000_000  # bytes


def fetch(
    project: Project,
    spec: Spec | None,
    payloads: Iterable[Payload],
    progress: Progress = SILENT,
    *,
    name: str | None = None,
    target: str | None = None,
    offline: bool = False,
) -> dict[str, Path]:
    """Each payload's file in the store, by sha256. `name` and `target` are for the command that relocks the image."""
    store = Store(project)
    # The largest start first, so that the small ones fill the time that they take.
    wanted = sorted({payload.sha256: payload for payload in payloads}.values(), key=lambda item: -(item.size or 0))
    found = in_parallel(lambda payload: store.find(payload.sha256, payload.file), wanted)
    paths = {payload.sha256: path for payload, path in zip(wanted, found, strict=True) if path}
    missing = [payload for payload in wanted if payload.sha256 not in paths]
    relock = f"cibake lock {name or 'NAME'}"
    relock = relock_command(project, name, spec, target) if name and spec and target else relock
    if collections := [payload for payload in missing if payload.group == COLLECTIONS]:
        paths |= restore_collections(project, collections, relock, offline=offline)
    if missing := [payload for payload in missing if payload.sha256 not in paths]:
        if offline:
            _refuse_remote(store, missing)
        _announce(missing, progress)
        sizes = [payload.size or 0 for payload in missing]
        total = sum(sizes) if all(sizes) else None
        with ExitStack() as clients, progress.bar("Downloading", total, in_bytes=True) as advance:
            store = Store(project, advance)
            through = cache(lambda proxy: clients.enter_context(open_client(proxy, project.settings.mirrors.urls)))
            downloader = _Downloader(project, spec, relock, store, progress, through(None), through)
            try:
                fetched = in_parallel(downloader.get, missing)
            finally:
                store.stop.set()
        paths |= {payload.sha256: path for payload, path in zip(missing, fetched, strict=True)}
    for payload in filter(_is_perishable, wanted):
        store.mark_perishable(payload.sha256)
    inspect_packages(project.cache, ((item.sha256, paths[item.sha256]) for item in wanted if item.kind == "conda"))
    for wheel in (paths[item.sha256] for item in wanted if item.file.endswith(".whl")):
        _refuse_bomb(wheel)
    return paths


def _is_perishable(payload: Payload) -> bool:
    """conda channels and PyPI keep their files. Distributions drop replaced packages, and vendors change theirs."""
    return payload.kind not in ("conda", "pypi") or bool(payload.url or payload.sdist)


def _refuse_bomb(wheel: Path) -> None:
    """pip unpacks without limits. What is no zip at all is left for it to explain."""
    try:
        with suppress(BadZipFile):
            open_zip(wheel).close()
    except ArchiveLimitError as error:
        raise InputError(f"{wheel.name} cannot be unpacked: {error}", fix="lock another version") from None


def _refuse_remote(store: Store, missing: list[Payload]) -> None:
    if remote := [store.path(item.sha256, item.file) for item in missing if not Location(item.url or "").is_file]:
        others = f" and {len(remote) - 1} more" if len(remote) > 1 else ""
        problem = f"the download store lacks {remote[0].name}{others}, and the network may not be used"
        problem += "".join(f"\n  {path} is damaged: its hash does not match." for path in remote if path.exists())
        raise ToolError(problem, fix="run it once with the network, or point CIBAKE_CACHE at a cache that has them")


def _announce(missing: list[Payload], progress: Progress) -> None:
    total = sum(payload.size or 0 for payload in missing)
    files = f"{len(missing)} files" if len(missing) > 1 else missing[0].file
    progress.detail(f"downloading {files}" + (f" ({total / 1e6:,.0f} MB)" if total >= 1e6 else ""))


@dataclass(frozen=True)
class _Downloader:
    project: Project
    spec: Spec | None
    relock: str
    store: Store
    progress: Progress
    client: httpx.Client
    through: Callable[[str], httpx.Client]  # the client for one of apt's proxies

    def _rebuild(self, payload: Payload) -> Path:
        self.progress.detail(f"building {payload.file} from {payload.sdist.file if payload.sdist else 'its commit'}")
        fix = f"find out why; to lock what it gives now, run `{self.relock} --upgrade {payload.name}`"
        sdist = payload.sdist and payload.model_copy(update={**dict(payload.sdist), "size": None, "sdist": None})
        source = sdist and (self.store.find(sdist.sha256, sdist.file) or self.get(sdist))
        try:
            with ExitStack() as stack:
                if source:
                    built = stack.enter_context(wheel_from_sdist(self.project, source, payload.built_with))
                else:
                    address = Address.parse(payload.url or "")
                    built, _ = stack.enter_context(built_wheel(self.project, address, payload.built_with))
                location = Location(built.path.as_uri())
                return self.store.download(self.client, location, payload.sha256, payload.file, None)
        except MismatchError:
            origin = sdist.file if sdist else payload.url
            problem = f"{origin} no longer builds the {payload.file} that was locked, with sha256 {payload.sha256}"
            raise InputError(problem, fix=fix) from None
        except InputError as error:
            raise ToolError(f"cannot build {payload.file} again: {error.problem}", fix=fix) from None

    def get(self, payload: Payload) -> Path:
        if payload.sdist or (payload.source == GIT and payload.url):
            return self._rebuild(payload)
        failures: list[CibakeError] = []
        for location in self._locations(payload):
            proxy = host.proxy(location.url) if payload.kind == "apt" and not location.is_file else None
            client = self.through(proxy) if proxy else self.client
            try:
                path = self.store.download(client, location, payload.sha256, payload.file, payload.size)
            except (ToolError, MismatchError) as error:
                if self.store.stop.is_set():
                    raise
                failures.append(error)
                continue
            if (size := path.stat().st_size) >= _WORTH_A_LINE:
                self.progress.detail(f"fetched {payload.file} ({size / 1e6:,.0f} MB)")
            return path
        raise self._explain(payload, failures)

    def _locations(self, payload: Payload) -> Iterator[Location]:
        if payload.url:
            yield Location(payload.url)
        elif payload.kind == "conda":
            yield registry(self.project, self.spec, payload.source) / f"{payload.folder}/{quote(payload.file)}"
        elif payload.kind == "pypi":
            files = list_files(self.client, registry(self.project, self.spec, payload.source), payload.name)
            yield from (file.location for file in files if file.name == payload.file)
        elif payload.kind == "dnf" and self.spec:
            yield from dnf_repositories.locations(self.project, self.spec, payload)
        elif payload.kind == "apt" and self.spec:
            try:
                yield from map(Location.of, repositories.urls(self.project, self.spec, payload))
            except ToolError as error:  # the snapshot archive failed
                fix = f"try again later, or run `{self.relock}` to lock a version that the mirror serves"
                raise ToolError(error.problem, fix=fix) from None

    def _entry(self, payload: Payload) -> tuple[tuple[str, ...], Download | Vendor, str | None] | None:
        """For a file by URL: its key in the spec, its entry, and the hash that `cibake lock` takes as given."""
        for download in self.spec.downloads if self.spec else ():
            if payload.group == download_group(download.name):
                return ("downloads", download.name), download, download.sha256
        for item in self.spec.vendors if self.spec else ():
            if (payload.group, payload.name) == (vendor_group(item.name), item.name):
                return item.key, item.entry, item.sha256
        return None

    def _where(self, payload: Payload, key: str) -> str | None:
        found = self._entry(payload)
        return self.spec.where(*found[0], key) if self.spec and found else None

    def _accepting(self, payload: Payload) -> str:
        """What to do about a file with another hash. `--upgrade` moves only a hash that the lock itself took."""
        if not self.spec:
            return "the mirror is damaged or the file was replaced: try another mirror"
        keys, entry, given = self._entry(payload) or ((), None, None)
        if entry and entry.sha256:
            step = f"correct `sha256` and run `{self.relock}`"
        elif given:
            step = f"give `{'.'.join(keys)}` a `sha256` in place of the one that cibake knows, and run `{self.relock}`"
        else:
            step = f"run `{self.relock} --upgrade {payload.name}`"
        return f"find out why the file differs; to accept it, {step}"

    def _explain(self, payload: Payload, failures: list[CibakeError]) -> CibakeError:
        relock = self.relock
        if mismatch := next((error for error in failures if isinstance(error, MismatchError)), None):
            return InputError(mismatch.problem, where=self._where(payload, "sha256"), fix=self._accepting(payload))
        # Only the mirror's own word shows that a file has left it.
        if failures and not isinstance(failures[0], GoneError):
            return ToolError(failures[0].problem, fix=failures[0].fix)
        details = "".join(f"\n  {error.problem}" for error in failures)
        if payload.kind == "url":
            where = self._where(payload, "url")
            fix = f"restore the file, or correct `url` and run `{relock}`"
            return ToolError(f"{payload.file} is no longer where it was locked{details}", where=where, fix=fix)
        fix = f"run `{relock}` to lock a version that it serves" if self.spec else "check the mirror settings"
        return ToolError(f"{payload.source} no longer serves {payload.file}{details}", fix=fix)
