"""Locks Debian packages. apt does the resolving; this asks the questions and reads the answers."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from fnmatch import fnmatchcase
from subprocess import CompletedProcess
from urllib.parse import unquote

from cibake.base.errors import InputError, ToolError
from cibake.base.progress import Progress
from cibake.downloads.apt import repositories
from cibake.downloads.apt.client import Apt, private_apt
from cibake.loader.packages import dpkg
from cibake.loader.packages.dpkg import Stanza
from cibake.lock.bases import PinnedBase
from cibake.lock.context import Context, wanted_companions
from cibake.lock.driver import driver_packages, kernel_of, newer_kernel
from cibake.project import Project
from cibake.records.lock import APT, BASE, Payload
from cibake.spec.entries import Package
from cibake.spec.model import Spec

_EXACT_NEED = re.compile(r"Depends: (\S+) \(= (\S+)\) but (?:\S+ is|it is not going) to be installed")
_BASE = ["?essential", "?priority(required)", "apt", "ca-certificates", "netbase"]


@dataclass(frozen=True)
class _Pick:
    url: str
    size: int
    sha256: str
    stanza: Stanza


class _Unsolvable(Exception):
    """Carries apt's own explanation."""


def installed(dpkg_status: str) -> dict[str, str]:
    """The version of each package that a dpkg status file lists as installed."""
    return {stanza["Package"]: stanza["Version"] for stanza in dpkg.installed_stanzas(dpkg_status)}


def resolve(context: Context, base: PinnedBase | None) -> tuple[dict[str, str], list[Payload]]:
    spec, before = context.spec, context.previous
    same_system = (before.os, before.arch) == (spec.os, spec.arch)
    base_packages = dict(sorted(installed(base.installed).items())) if base else {}
    return base_packages, resolve_apt(
        context.project,
        spec,
        previous=[item for item in before.payloads if item.kind == "apt" and same_system],
        upgrade=context.upgrade,
        dpkg_status=base.installed if base else None,
        progress=context.progress,
        base_needs=context.base_needs,
    )


def with_vendor_needs(spec: Spec, base_packages: Collection[str]) -> Spec:
    """The spec with the packages that its other keys need, so that they are locked too."""
    names = spec.needed_packages + ([f"linux-headers-{kernel_of(spec, base_packages)}"] if spec.driver else [])
    listed = {package.name for package in spec.system_packages}
    added = [Package(package=name) for name in dict.fromkeys(names) if name not in listed]
    return spec.with_system_packages([*spec.system_packages, *added])


def resolve_apt(
    project: Project,
    spec: Spec,
    *,
    previous: list[Payload],
    upgrade: bool | Collection[str],
    dpkg_status: str | None,
    progress: Progress,
    base_needs: Sequence[str] = (),
) -> list[Payload]:
    """The spec's apt packages on top of `dpkg_status`, or where that is None, on top of a base that is locked too."""
    asks = bool(spec.system_packages or spec.needed_packages or spec.driver)
    installs = asks or bool(wanted_companions(spec, [], []))
    if dpkg_status is not None and not installs:
        return []

    def kept(group: str) -> dict[str, str]:
        if upgrade is True:
            return {}
        return {p.name: p.version for p in previous if p.group == group and p.name not in (upgrade or ())}

    own = repositories.of_distribution(project, spec)
    every = own + (repositories.of_spec(project, spec) if asks else [])
    progress.detail(f"reading the package lists of {spec.os}")
    with private_apt(project, spec, every) as apt:
        base: list[_Pick] = []
        if dpkg_status is None:
            # From the distribution alone, so that every image of one OS shares its base.
            apt.use(own)
            base = _base(apt, spec, base_needs, kept(BASE))
            dpkg_status = dpkg.as_status([pick.stanza for pick in base])
            apt.use(every)
        present = list(installed(dpkg_status))
        if spec.driver:
            own_packages = _additions(apt, spec, dpkg_status, kept(APT)) if spec.system_packages else []
            present += [pick.stanza["Package"] for pick in own_packages]  # one of them may be a newer kernel
            moves = upgrade is not True and "driver" in (upgrade or ())
            more = newer_kernel(apt, spec, present, kept(APT), progress)
            more += driver_packages(apt, spec, installed(dpkg_status) | ({} if moves else kept(APT)))
            spec = spec.with_system_packages([*spec.system_packages, *more])
            present += [package.name for package in more]
        added = _additions(apt, with_vendor_needs(spec, present), dpkg_status, kept(APT)) if installs else []
        return _payloads(apt, BASE, base, base) + _payloads(apt, APT, added, base + added)


def _base(apt: Apt, spec: Spec, needs: Sequence[str], kept: dict[str, str]) -> list[_Pick]:
    try:
        return _solve(apt, [*_BASE, *spec.system.base_packages, *needs], kept)
    except _Unsolvable as error:
        fix = "the mirror may be partial or midway through an update: try again, or choose another in cibake.toml"
        raise ToolError(f"apt cannot put together a base for {spec.os}:\n  {error}", fix=fix) from None


def _additions(apt: Apt, spec: Spec, dpkg_status: str, kept: dict[str, str]) -> list[_Pick]:
    apt.set_status(dpkg_status)
    requests = _requests(apt, spec, installed(dpkg_status), kept)
    try:
        return _with_companions(apt, spec, installed(dpkg_status), requests, kept)
    except _Unsolvable as error:
        explanation = str(error)
    names = [request.partition("=")[0] for request in requests]
    culprit = next((name for name in names if name in _words(explanation)), None)
    if culprit is None:  # apt says what it would have to remove, but not for whose sake
        culprit = next((name for name in names if _install(apt, [name]).returncode != 0), None)
    raise InputError(
        f"{culprit or 'these apt packages'} cannot be installed with the rest on {spec.os}:\n  {explanation}",
        where=spec.where("packages", "apt", *filter(None, [culprit])),
        fix="remove one of the packages in conflict, or change its version",
    )


def _with_companions(
    apt: Apt, spec: Spec, base: Collection[str], requests: list[str], kept: dict[str, str]
) -> list[_Pick]:
    """Nobody asked for a companion, so one that apt lacks or cannot install is left out."""
    picks = _solve(apt, requests, kept)
    wanted = wanted_companions(spec, (pick.stanza["Package"] for pick in picks), base)
    if not (offered := list(apt.offers(wanted)) if wanted else []):
        return picks
    with suppress(_Unsolvable):
        return _solve(apt, [*requests, *offered], kept)
    for name in offered:
        with suppress(_Unsolvable):
            picks, requests = _solve(apt, [*requests, name], kept), [*requests, name]
    return picks


def _words(explanation: str) -> set[str]:
    return set(re.findall(r"[a-z0-9][a-z0-9+.-]+", explanation))


def _install(apt: Apt, requests: list[str]) -> CompletedProcess[str]:
    # Here alone: with it, an update passes over a repository whose Release file lists only SHA512, as NVIDIA's does.
    options = ["-oAcquire::ForceHash=SHA256", "--print-uris", "--no-remove", "--allow-downgrades"]
    return apt.run("apt-get", "install", "-q", "--yes", *options, *requests)


def _solve(apt: Apt, requests: list[str], kept: dict[str, str]) -> list[_Pick]:
    """Keeps the versions in `kept`, but for those that conflict."""
    # apt considers one version of each package, so it must be told when an older package needs an older library.
    needed: dict[str, str] = {}
    while True:
        apt.prefer(kept | needed)
        done = _install(apt, requests)
        if done.returncode == 0:
            return _picks(apt, done.stdout)
        reasons = re.search(r"^The following packages (have unmet|will be REMOVED).*\n( .*\n)*", done.stdout, re.M)
        explanation = (reasons[0] if reasons else "") + done.stderr
        exact = dict(_EXACT_NEED.findall(explanation))
        if blamed := _words(explanation) & kept.keys():
            kept = {name: version for name, version in kept.items() if name not in blamed}
        elif exact.keys() - needed.keys():
            needed = exact | needed
        elif kept:
            kept, needed = {}, {}
        else:
            raise _Unsolvable("\n  ".join(explanation.strip().splitlines()))


def _picks(apt: Apt, listing: str) -> list[_Pick]:
    files = {}
    for url, file, size, checksum in re.findall(r"^'(.+)' (\S+) (\d+) ?(\S*)$", listing, re.M):
        name, version, _ = map(unquote, file.split("_"))
        if not checksum.startswith("SHA256:"):
            raise ToolError(f"the repository gives no sha256 for {name}", fix="ask its owner to publish one")
        files[name] = (f"{name}={version}", url, int(size), checksum.removeprefix("SHA256:"))
    if not files:
        return []
    shown = dpkg.stanzas(apt.query("show", *(exact for exact, *_ in files.values())))
    by_name = {stanza["Package"]: stanza for stanza in shown}
    return [_Pick(url, size, sha256, by_name[name]) for name, (_, url, size, sha256) in sorted(files.items())]


def _payloads(apt: Apt, group: str, picks: list[_Pick], locked: list[_Pick]) -> list[Payload]:
    providers = {
        provided: pick.stanza["Package"] for pick in locked for provided, *_ in dpkg.relations(pick.stanza, "Provides")
    }
    providers |= {pick.stanza["Package"]: pick.stanza["Package"] for pick in locked}
    roots = {f"{_plain_url(repository.root.url)}/": repository.name for repository in apt.repositories}
    payloads = []
    for pick in picks:
        url = _plain_url(pick.url)
        root = max((root for root in roots if url.startswith(root)), key=len)
        folder, _, file = url.removeprefix(root).removeprefix("./").rpartition("/")
        needs = dpkg.relations(pick.stanza, "Pre-Depends", "Depends")
        met = (next((providers[name] for name in choices if name in providers), None) for choices in needs)
        payloads.append(
            Payload(
                group=group,
                kind="apt",
                source=roots[root],
                name=pick.stanza["Package"],
                version=pick.stanza["Version"],
                file=file,
                folder=folder.strip("./") or None,
                size=pick.size,
                sha256=pick.sha256,
                requires=sorted({name for name in met if name}),
            )
        )
    return payloads


def _requests(apt: Apt, spec: Spec, present: dict[str, str], kept: dict[str, str]) -> list[str]:
    """Arguments for `apt-get install`. `present` is what the base has, and `kept` what to prefer."""
    offers = apt.offers([package.name for package in spec.system_packages])
    found = []
    for package in spec.system_packages:
        name, _, pin = package.package.partition("=")
        origin = next((r.root.url for r in apt.repositories if r.name == package.source), None)
        versions = [version for version, url in offers.get(name, []) if _plain_url(url) == _plain_url(origin or url)]
        allowed = [version for version in versions if fnmatchcase(version, pin or "*")]
        if name in present and fnmatchcase(present[name], pin or "*") and (not origin or present[name] in allowed):
            found += [f"{name}={present[name]}"] if pin or origin else []
        elif not allowed:
            raise _unavailable(apt, spec, package, list(dict.fromkeys(versions)))
        elif pin or origin:
            found.append(f"{name}={kept[name] if kept.get(name) in allowed else allowed[0]}")
        else:
            found.append(name)
    return found


def _plain_url(url: str) -> str:
    """A URL in the one spelling by which apt's and ours compare equal."""
    return re.sub(r"^file:/+", "file:/", unquote(url)).rstrip("/")


def _unavailable(apt: Apt, spec: Spec, package: Package, versions: list[str]) -> InputError:
    name, _, pin = package.package.partition("=")
    where = spec.where("packages", "apt", name)
    origin = f"the source {package.source}" if package.source else spec.os
    if versions:
        fix = f"choose from {', '.join(versions)}, or leave the version out"
        return InputError(f"{origin} has no version {pin} of {name}", where=where, fix=fix)
    shown = apt.run("apt-cache", "showpkg", name).stdout
    if not package.source and shown.startswith(f"Package: {name}\n"):
        providers = {line.split()[0] for line in shown.partition("Reverse Provides:")[2].splitlines() if line.strip()}
        if providers:
            fix = f"name one that provides it: {', '.join(sorted(providers)[:12])}"
            return InputError(f"{name} is a virtual package in {origin}", where=where, fix=fix)
    close = get_close_matches(name, sorted(set(apt.query("pkgnames").split()) - {name}), n=3, cutoff=0.75)
    fix = f"did you mean {' or '.join(close)}?" if close else "check the name, or add its repository under `sources`"
    return InputError(f"{origin} has no package {name}", where=where, fix=fix)
