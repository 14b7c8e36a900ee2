"""Resolves conda packages, through rattler."""

import asyncio
import base64
import logging
import re
from collections.abc import Coroutine, Iterable, Sequence
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

from packaging.utils import canonicalize_name
from rattler import (
    BuildString,
    Channel,
    Client,
    Gateway,
    GenericVirtualPackage,
    MatchSpec,
    PackageName,
    RepoDataRecord,
    Subdir,
    Version,
    exceptions,
    solve,
)
from rattler.networking import AddHeadersMiddleware, RetryMiddleware

from cibake.base.checked import note_use
from cibake.base.claims import claim
from cibake.base.errors import InputError, ToolError
from cibake.base.words import loggable, redact
from cibake.downloads.net import LOGIN_FIX, NETWORK_FIX, Location
from cibake.downloads.registries import CONDA_FORGE
from cibake.lock.context import Context, Want, nearest
from cibake.platforms.tables import read_table
from cibake.records.lock import Payload
from cibake.spec.entries import package_name

_log = logging.getLogger(__name__)
T = TypeVar("T")
_LINES_SHOWN = 20
PYPI_NAMES: dict[str, str] = read_table("pypi_names")


def name_of(record: RepoDataRecord) -> str:
    return record.name.normalized


def pypi_name(name: str) -> str:
    """What PyPI calls the conda package of that name."""
    return PYPI_NAMES.get(name) or canonicalize_name(name)


class Conda:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._channels: dict[str, Location] = {}
        client = Client([RetryMiddleware(3), AddHeadersMiddleware(self._login_header)], timeout=300)
        self._cache = context.project.cache / "repodata"  # rattler checks each index by its size, time and hash
        context.project.cache.mkdir(parents=True, exist_ok=True)
        claim(self._cache)
        note_use(self._cache)
        self._gateway = Gateway(cache_dir=self._cache, client=client)

    def records(self, names: Iterable[str], source: str = CONDA_FORGE, subdir: str = "") -> list[RepoDataRecord]:
        """Every build of these packages for that platform, or for the image's."""
        specs = [MatchSpec(name) for name in names]
        platforms = [Subdir(subdir or self._context.spec.conda_subdir), Subdir("noarch")]
        query = self._gateway.query([self._channel(source)], platforms, specs, recursive=False)
        return [record for found in self._run(query) for record in found]

    def solve(
        self, wants: Sequence[Want], previous: Sequence[Payload], constraints: Sequence[str] = ()
    ) -> list[RepoDataRecord]:
        """A consistent set that keeps what it can of `previous`. `constraints` bind a package only if it is needed."""
        context = self._context
        sources = list(dict.fromkeys([CONDA_FORGE, *(want.source for want in wants if want.source)]))
        previous = [payload for payload in previous if payload.kind == "conda" and payload.source in sources]
        if context.upgrade is True or not previous:
            return self._solve(sources, wants, [], constraints)
        if moving := {payload.name for payload in previous if context.upgrades(payload.name)}:
            # Merely unlocking a package would let its locked neighbours hold it back.
            newest = [record for record in self._solve(sources, wants, [], constraints) if name_of(record) in moving]
            constraints = [*constraints, *(f"{name_of(record)} =={record.version}" for record in newest)]
        kept = []
        for source in sources:
            files = {item.file: item.name for item in previous if item.source == source and item.name not in moving}
            kept += [record for record in self.records(set(files.values()), source) if record.file_name in files]
        return self._solve(sources, wants, kept, constraints)

    def payloads(self, group: str, records: Sequence[RepoDataRecord]) -> list[Payload]:
        names = set(map(name_of, records))
        return [self._payload(group, record, names) for record in records]

    def _payload(self, group: str, record: RepoDataRecord, names: set[str]) -> Payload:
        source = self._source_of(record.url)
        folder = unquote(record.url).split("/")[-2]
        if record.sha256:
            sha256, size = record.sha256.hex(), record.size
        else:  # old channels list only an MD5
            location = self._channels[source] / f"{folder}/{record.file_name}"
            sha256, size = self._context.pin(location, record.file_name)
        return Payload(
            group=group,
            kind="conda",
            source=source,
            name=name_of(record),
            version=str(record.version),
            file=record.file_name,
            size=size,
            sha256=sha256,
            folder=folder,
            requires=sorted(names & set(map(package_name, record.depends))),
        )

    def _channel(self, source: str) -> Channel:
        if source not in self._channels:
            self._channels[source] = self._context.registry(source)
        return Channel(self._channels[source].url)

    def _source_of(self, url: str) -> str:
        holders = [source for source in self._channels if url.startswith(self._channel(source).base_url)]
        return max(holders, key=lambda source: len(self._channels[source].url), default=CONDA_FORGE)

    def _login_header(self, host: str, path: str) -> dict[str, str] | None:
        _log.debug("Request %s", loggable(f"conda://{host}{path}").removeprefix("conda://"))  # rattler asks for each
        for location in self._channels.values():
            root = urlsplit(location.url)
            if location.login and host == root.hostname and path.startswith(root.path.rstrip("/") + "/"):
                return {"Authorization": "Basic " + base64.b64encode(":".join(location.login).encode()).decode()}
        return None

    def _run(self, work: Coroutine[Any, Any, T]) -> T:
        try:
            return asyncio.run(work)
        except (exceptions.GatewayError, exceptions.FetchRepoDataError) as error:
            problem = f"cannot read a conda channel: {redact(' '.join(str(error).split()))}"
            refused = re.search(r"\b40[13] [A-Z]", problem)
            fix = NETWORK_FIX if "://" in problem else f"delete {self._cache}, which may be damaged, or {NETWORK_FIX}"
            raise ToolError(problem, fix=LOGIN_FIX if refused else fix) from None

    def _match_spec(self, want: Want) -> MatchSpec:
        try:
            spec = MatchSpec(want.text)
            return MatchSpec(f"{self._channel(want.source).base_url.rstrip('/')}::{want.text}") if want.source else spec
        except (exceptions.InvalidMatchSpecError, exceptions.PackageNameMatcherParseError):
            fix = 'write it as in zlib, zlib=1.3 or "zlib>=1.2,<2"'
            raise InputError(f"'{want.text}' is not a conda requirement", where=want.where, fix=fix) from None

    def _virtual_packages(self) -> list[GenericVirtualPackage]:
        spec = self._context.spec
        # Linux 4.18 is the oldest kernel that conda-forge's sysroots assume; no supported system has an older one.
        found = {"__win": "10"} if self._context.windows else {"__unix": "0", "__linux": "4.18"}
        if spec.system.glibc:
            found["__glibc"] = spec.system.glibc
        if spec.default_cuda:
            found["__cuda"] = spec.default_cuda.version
        rows = [*((name, version, "0") for name, version in found.items()), ("__archspec", "1", spec.arch)]
        return [GenericVirtualPackage(PackageName(row[0]), Version(row[1]), BuildString(row[2])) for row in rows]

    def _solve(
        self, sources: list[str], wants: Sequence[Want], kept: list[RepoDataRecord], constraints: Sequence[str]
    ) -> list[RepoDataRecord]:
        work = solve(
            [self._channel(source) for source in sources],
            [self._match_spec(want) for want in wants],
            gateway=self._gateway,
            platforms=[Subdir(self._context.spec.conda_subdir), "noarch"],
            locked_packages=kept,
            virtual_packages=self._virtual_packages(),
            constraints=constraints,
            channel_relations="disabled",
        )
        try:
            return self._run(work)
        except exceptions.SolverError as error:
            for want in wants:
                self.matching(want)
            lines = redact(str(error)).strip().splitlines()
            mentioned = [
                want for want in wants if re.search(rf"(?m)(^|[ :]){re.escape(package_name(want.text))} ", str(error))
            ]
            problem = "these conda packages cannot be installed together:\n  " + "\n  ".join(lines[:_LINES_SHOWN])
            raise InputError(
                problem, where=(mentioned or wants)[-1].where, fix="loosen or drop one of the pins"
            ) from None

    def matching(self, want: Want) -> list[RepoDataRecord]:
        """The builds that satisfy a requirement on its own. Having none is an error."""
        name, source, subdir = package_name(want.text), want.source or CONDA_FORGE, self._context.spec.conda_subdir
        spec = self._match_spec(Want(want.text, want.where))
        records = self.records([name], source)
        if not records:
            fix = "check its spelling, or name the `source` that has it"
            raise InputError(f"{source} has no package {name} for {subdir}", where=want.where, fix=fix)
        if found := [record for record in records if spec.matches(record)]:
            return found
        close = nearest(want.text.strip()[len(name) :], (str(record.version) for record in records))
        problem = f"{source} has no {want.text} for {subdir}"
        raise InputError(problem, where=want.where, fix=f"the nearest versions are {close}")
