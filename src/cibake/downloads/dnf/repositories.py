"""The dnf repositories that a spec draws on, and where a locked RPM can be downloaded."""

import configparser
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from string import Template
from urllib.parse import quote

from cibake.base.errors import InputError
from cibake.downloads.net import Location, get, open_client
from cibake.downloads.registries import location_of, registry
from cibake.platforms.repositories import DNF_REPOSITORIES
from cibake.project import Project
from cibake.records.lock import Payload, path_in_source
from cibake.spec.model import Spec

_ADDRESSES = ("metalink", "mirrorlist", "baseurl")  # in dnf's order of preference
_CARRIED = ("exclude", "excludepkgs", "includepkgs", "module_hotfixes", "priority", "skip_if_unavailable")
_MIRRORS_TRIED = 5


@dataclass(frozen=True)
class Repository:
    option: str  # which of `_ADDRESSES` the location is
    location: Location
    enabled: bool = True
    keys: tuple[str, ...] = ()  # the URLs that a .repo file gives
    options: Mapping[str, str] = field(default_factory=dict)
    from_image: bool = False  # only a .repo file says where it is, so the lock has to


def variables(spec: Spec) -> dict[str, str]:
    return {"releasever": spec.os.partition("-")[2], "basearch": spec.architecture.rpm, "arch": spec.architecture.rpm}


def _configured(project: Project, spec: Spec, name: str) -> Repository | None:
    """A repository whose place the spec's `sources` or the project's [mirrors] give."""
    known = DNF_REPOSITORIES[spec.os].get(name)
    if name in spec.sources and spec.sources[name].kind == "dnf":
        root = registry(project, spec, name)
    elif known and (mirror := getattr(project.settings.mirrors, known.mirror)):
        root = location_of(project, mirror, f"mirrors.{known.mirror}")
        root = root / known.path if known.path else root
    else:
        return None
    # A file's URL has its dollars and braces quoted.
    written = root.url.replace("%24", "$").replace("%7B", "{").replace("%7D", "}")
    url = Template(written).safe_substitute(variables(spec))
    return Repository("mirrorlist" if url.endswith(".list") else "baseurl", Location(url, root.login))


def _in_files(root: Path, values: Mapping[str, str]) -> Iterator[tuple[str, Repository]]:
    """Those of the .repo files under `root` that can be reached from outside the image."""
    files = sorted(root.glob("etc/yum/vars/*")) + sorted(root.glob("etc/dnf/vars/*"))
    values = {**values, **{file.name: file.read_text(errors="replace").strip() for file in files}}
    for file in sorted(root.glob("etc/yum.repos.d/*.repo")):
        parser = configparser.ConfigParser(interpolation=None, strict=False)
        try:
            parser.read_string(Template(file.read_text(errors="replace")).safe_substitute(values), file.name)
        except configparser.Error as error:
            problem = f"the base's /etc/yum.repos.d/{file.name} cannot be read: {error.message}"
            raise InputError(problem, fix="correct it in the base, or choose another base") from None
        for name in parser.sections():
            entry = parser[name]
            option = next((each for each in _ADDRESSES if entry.get(each, "").startswith("http")), None)
            if option:
                enabled = entry.get("enabled", "1").lower() in ("1", "true", "yes", "on")
                location = Location.of(entry[option].replace(",", " ").split()[0])
                keys = tuple(entry.get("gpgkey", "").replace(",", " ").split())
                options = {key: entry[key] for key in _CARRIED if key in entry}
                yield name, Repository(option, location, enabled, keys, options, from_image=True)


def find(project: Project, spec: Spec, root: Path, values: Mapping[str, str]) -> dict[str, Repository]:
    """Every repository, enabled or not: those of the image at `root`, then the project's mirrors and the spec's own."""
    found = dict(_in_files(root, values))
    for name, known in DNF_REPOSITORIES[spec.os].items():
        if mirrored := _configured(project, spec, name):
            defined = found.get(name, replace(mirrored, enabled=known.enabled))
            found[name] = replace(defined, option=mirrored.option, location=mirrored.location, from_image=False)
    for name, source in spec.sources.items():
        if source.kind == "dnf" and (own := _configured(project, spec, name)):
            # Or a module would hide the source's packages of the same names.
            found[name] = replace(own, options={"module_hotfixes": "1"})
    return found


def locked_address(repository: Repository) -> str | None:
    """A payload's `repository`. It never holds a login."""
    return f"{repository.option}={repository.location.url}" if repository.from_image else None


def locations(project: Project, spec: Spec, payload: Payload) -> Iterator[Location]:
    """The places to try, in order."""
    if repository := _configured(project, spec, payload.source):
        option, location = repository.option, repository.location
    elif payload.repository:
        option, _, url = payload.repository.partition("=")
        location = Location(url)
    else:
        known = DNF_REPOSITORIES[spec.os].get(payload.source)
        fix = f'add {known.mirror} = "URL" under [mirrors] in cibake.toml' if known else "add it under `sources`"
        problem = f"{payload.name} is locked from the repository {payload.source}, whose place is not known"
        raise InputError(problem, fix=f"{fix}, or lock the image again")
    path = quote(path_in_source(payload))
    for mirror in [location.url] if option == "baseurl" else _listed(location)[:_MIRRORS_TRIED]:
        # AlmaLinux's lists leave $basearch to the client.
        yield location.at(Template(mirror).safe_substitute(variables(spec))) / path


@cache
def _listed(listing: Location) -> list[str]:
    """The mirrors in a mirror list or a metalink."""
    with open_client() as client:
        text = get(client, listing).text
    pattern = r">(https?://[^<]+)/repodata/repomd\.xml<" if "<metalink" in text else r"(?m)^(https?://\S+)"
    return re.findall(pattern, text)
