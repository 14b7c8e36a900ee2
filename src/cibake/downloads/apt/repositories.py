"""The apt repositories that a spec draws on, and where a locked .deb can be downloaded."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote

from cibake.base.errors import InputError, ToolError
from cibake.downloads.apt import defaults, host
from cibake.downloads.net import GoneError, Location, get, local_path, open_client
from cibake.downloads.registries import registry
from cibake.platforms.systems import ARCHITECTURES, DEFAULT_ARCHITECTURE
from cibake.project import Project
from cibake.records.lock import Payload, deb_architecture, path_in_source
from cibake.spec.model import Spec


class _Archive(NamedTuple):
    distribution: str
    pockets: tuple[str, ...]  # what follows the release's name in each of its suites
    components: tuple[str, ...]
    in_snapshot: bool  # Debian's snapshot archive keeps its old files
    ports: bool = False  # its other architectures have an archive of their own


# The distributions' own sources, by a payload's `source`.
MIRRORED = {
    "debian": _Archive("debian", ("", "-updates"), ("main",), in_snapshot=True),
    "debian-security": _Archive("debian", ("-security",), ("main",), in_snapshot=True),
    "ubuntu": _Archive("ubuntu", ("", "-updates", "-security"), ("main", "universe"), in_snapshot=False, ports=True),
}


@dataclass(frozen=True)
class Repository:
    name: str  # a payload's `source`
    root: Location
    suites: tuple[str, ...]
    components: tuple[str, ...]
    key: str | None = None  # None for the distribution's own, which its archive keyring signs

    def lines(self, options: str = "") -> str:
        """Its entries for a sources.list."""
        start = f"deb [{options}]" if options else "deb"
        # A suite that ends in a slash is a flat repository, which has no components.
        tails = [suite if suite.endswith("/") else " ".join([suite, *self.components]) for suite in self.suites]
        return "".join(f"{start} {self.root.url} {tail}\n" for tail in tails)


def mirror_setting(source: str, arch: str) -> str:
    """The key under [mirrors] for one of `MIRRORED`."""
    return source.replace("-", "_") + ("_ports" if MIRRORED[source].ports and arch != DEFAULT_ARCHITECTURE else "")


def mirror(project: Project, source: str, arch: str = DEFAULT_ARCHITECTURE) -> Location:
    """The root of one of `MIRRORED`: the setting, or what this machine's apt uses, or the distribution's own."""
    setting, architecture = mirror_setting(source, arch), ARCHITECTURES[arch].debian
    distribution, _, pocket = source.partition("-")
    url: str | None = getattr(project.settings.mirrors, setting) or host.mirror(
        distribution, security=bool(pocket), architecture=architecture if MIRRORED[source].ports else None
    )
    if not url and pocket and (main := mirror(project, distribution, arch)).url.endswith("/debian"):
        return main.at(f"{main.url}-security")
    if not url and not pocket:
        url = defaults.archive(distribution, architecture)
    if not url:
        package = "" if pocket else "install python-apt-common, which knows the distribution's own, or "
        raise InputError(
            f"no {source} mirror is known: this machine's apt sources name none",
            fix=f'{package}add {setting} = "URL" under [mirrors] in cibake.toml',
        )
    if url.startswith("file:"):
        return Location(local_path(url, project.root).as_uri())
    try:
        if url.startswith(("http://", "https://")) and url.split() == [url]:
            root = Location.of(url.rstrip("/"))
            return Location(root.url, root.login or host.login(root.url))
    except ValueError:
        pass
    problem = f"mirrors.{setting} is not an http, https or file URL"
    raise InputError(problem, where="cibake.toml", fix=f"write it as in https://example.com/{source}")


def own_source(project: Project, spec: Spec, name: str) -> Location:
    """The root of one of the spec's `sources`. Its login comes from the variables that it names, and nowhere else."""
    root = registry(project, spec, name)
    return Location(root.url.rstrip("/"), root.login)


def of_distribution(project: Project, spec: Spec) -> list[Repository]:
    suite, more = spec.system.suite, tuple(spec.packaged_driver.components if spec.packaged_driver else ())
    return [
        Repository(
            name, mirror(project, name, spec.arch), tuple(f"{suite}{p}" for p in row.pockets), row.components + more
        )
        for name, row in MIRRORED.items()
        if row.distribution == spec.system.distribution
    ]


def of_spec(project: Project, spec: Spec) -> list[Repository]:
    found = []
    for name, source in spec.sources.items():
        if source.kind != "apt":
            continue
        if name in MIRRORED:
            problem = f"`{name}` is the name of the distribution's own source"
            fix = "choose another name; a mirror goes under [mirrors] in cibake.toml"
            raise InputError(problem, where=spec.where("sources", name), fix=fix)
        root = own_source(project, spec, name)
        found.append(Repository(name, root, (str(source.suite),), tuple(source.components), source.key))
    return found


def snapshot_archive(project: Project) -> str:
    """The root URL of Debian's snapshot archive. Empty if the fallback is turned off."""
    return os.environ.get("CIBAKE_DEBIAN_SNAPSHOT", project.settings.mirrors.debian_snapshot).rstrip("/")


def urls(project: Project, spec: Spec, payload: Payload) -> Iterator[str]:
    """The places to try, in order, with any login in the URL. The snapshot archive is asked only in its turn."""
    path = quote(path_in_source(payload))
    if source := spec.sources.get(payload.source):
        root = own_source(project, spec, payload.source) if source.kind == "apt" else None
    else:
        root = mirror(project, payload.source, spec.arch) if payload.source in MIRRORED else None
    if root is None:
        problem = f"{payload.name} is locked from the apt source {payload.source}, which the spec does not have"
        raise InputError(problem, fix="add it under `sources`, or lock the image again")
    login = "".join(f"{quote(word, safe='')}{end}" for word, end in zip(root.login or (), ":@", strict=False))
    yield f"{root.url.replace('://', f'://{login}', 1)}/{path}"
    if not source and MIRRORED[payload.source].in_snapshot and (archive := snapshot_archive(project)):
        yield from _in_snapshot(archive, payload)


def _in_snapshot(archive: str, payload: Payload) -> Iterator[str]:
    """The archive names its files by SHA-1, and lists those of one package version, for every architecture."""
    listing = Location.of(archive) / f"mr/binary/{quote(payload.name)}/{quote(payload.version)}/binfiles"
    architecture = deb_architecture(payload)
    try:
        with open_client(host.proxy(listing.url)) as client:
            files = get(client, listing).json()["result"]
        hashes = [str(file["hash"]) for file in files if file["architecture"] == architecture]
    except GoneError:
        return
    except (ToolError, ValueError, KeyError, TypeError) as error:
        reason = error.problem if isinstance(error, ToolError) else f"{listing} gave no list of files"
        raise ToolError(
            f"the mirror did not serve {payload.file}, and the snapshot archive failed too: {reason}",
            fix="try again later, or run `cibake lock NAME` to move to the version that the mirror serves",
        ) from None
    yield from (f"{archive}/file/{sha1}" for sha1 in dict.fromkeys(hashes) if re.fullmatch(r"[0-9a-f]+", sha1))


def sources_list(project: Project, spec: Spec) -> str:
    """The image's /etc/apt/sources.list: its distribution's mirrors, without credentials."""
    return "".join(repository.lines() for repository in of_distribution(project, spec))
