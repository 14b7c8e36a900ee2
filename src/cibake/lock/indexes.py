"""Reads the makers' lists of releases, to turn a prefix or `latest` into one release."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import httpx

from cibake.base.errors import InputError, ToolError
from cibake.base.values import version_key, within
from cibake.downloads.net import Location, RateLimitError, from_environment, get
from cibake.lock.context import Context, nearest
from cibake.platforms.tools import LATEST
from cibake.spec.machine import VendorItem

LOOK_UP_FAILED = "cannot look up"
_GITHUB = "https://api.github.com"
_MOST_PAGES = 10


@dataclass(frozen=True)
class Listed:
    """A release, with as much as its index says of it."""

    version: str
    url: str | None = None
    sha256: str | None = None
    size: int | None = None
    released: date | None = None
    superseded: date | None = None


def allows(pin: str, version: str) -> bool:
    return pin == LATEST or within(version, pin)


def newest_release(context: Context, item: VendorItem, pin: str) -> Listed:
    """The newest that `pin` allows and that has a file for the item's system."""
    assert item.row.index
    context.progress.detail(f"looking up {item.title} {pin}")
    seen: list[Listed] = []
    with reading_index(context, item):
        for page in _READERS[item.row.index.kind](context, item, Location(item.row.index.url), pin):
            seen += page
            if allowed := [each for each in page if allows(pin, each.version) or _is_branch(item, pin)]:
                best = max(allowed, key=lambda each: version_key(each.version))
                later = (each.released for each in seen if version_key(each.version) > version_key(best.version))
                return replace(best, superseded=min(filter(None, later), default=None))
    versions = nearest(pin, [each.version for each in seen])
    fix = f"the nearest versions are {versions}" if versions else "give an exact version, with its `url`"
    problem = f"{Location(item.row.index.url)} lists no release of {item.title} {pin} for {item.os} on {item.arch}"
    raise InputError(problem, where=context.spec.where(*item.key, "version"), fix=fix)


@contextmanager
def reading_index(context: Context, item: VendorItem) -> Iterator[None]:
    """Says which pin an index was asked about, and how to do without it."""
    assert item.row.index
    lead, where = f"{LOOK_UP_FAILED} {item.title} {item.entry.version}", context.spec.where(*item.key, "version")
    fix = "check the network and the proxy, name a mirror under [mirrors.urls] in cibake.toml, or pin an exact version"
    try:
        yield
    except RateLimitError as error:
        token = "set GITHUB_TOKEN to a token of github.com, which needs no permissions, or "
        fix = (token if item.row.index.kind == "github" and not _github_login() else "") + str(error.fix)
        raise ToolError(f"{lead}: {error.problem}", where=where, fix=fix) from None
    except ToolError as error:
        if "CERTIFICATE" in error.problem:
            fix = str(error.fix)
        elif "answered 401" in error.problem and item.row.index.kind == "github" and _github_login():
            fix = "correct GITHUB_TOKEN or GH_TOKEN, or unset them"
        raise ToolError(f"{lead}: {error.problem}", where=where, fix=fix) from None
    except (ValueError, LookupError, TypeError, AttributeError):
        problem = f"{lead}: the answer from {Location(item.row.index.url)} is not its list of releases"
        raise ToolError(problem, where=where, fix=fix) from None


def _pages(client: httpx.Client, index: Location, headers: dict[str, str]) -> Iterator[list[dict[str, Any]]]:
    """The newest come first. Pages go by number, since a mirror may drop the header that links them."""
    for number in range(1, _MOST_PAGES + 1):
        page = get(client, index.at(f"{index.url}?per_page=100&page={number}"), headers).json()
        if not isinstance(page, list):
            raise TypeError
        yield page
        if len(page) < 100:
            return


def _github_login() -> dict[str, str]:
    """In a job of GitHub Enterprise Server, the token is another server's."""
    token = from_environment("GITHUB_TOKEN", "GH_TOKEN") if os.getenv("GITHUB_API_URL", _GITHUB) == _GITHUB else None
    return {"Authorization": f"Bearer {token.strip()}"} if token else {}


def _version_of(tag: str) -> str | None:
    """Git for Windows tags 2.55.0.5 as v2.55.0.windows.5, and 2.56.0 as v2.56.0.windows.1."""
    found = re.fullmatch(r"v(\d+\.\d+\.\d+)(?:\.windows(?:\.1|(\.\d+)))?", tag)
    return found[1] + (found[2] or "") if found else None


def _github(context: Context, item: VendorItem, index: Location, pin: str) -> Iterator[list[Listed]]:
    def listed(release: dict[str, Any]) -> Iterator[Listed]:
        if release["draft"] or release["prerelease"] or not (version := _version_of(release["tag_name"])):
            return
        file = str(item.at(version).url).rpartition("/")[2]
        for asset in release["assets"]:
            if asset["name"] == file:
                stated = re.fullmatch(r"sha256:([0-9a-f]{64})", asset.get("digest") or "")  # since June 2025
                sha256, day = stated[1] if stated else None, date.fromisoformat(release["published_at"][:10])
                yield Listed(version, sha256=sha256, size=int(asset["size"]), released=day)

    for page in _pages(context.client, index, {"Accept": "application/vnd.github+json"} | _github_login()):
        yield [each for release in page for each in listed(release)]


def _gitlab(context: Context, item: VendorItem, index: Location, pin: str) -> Iterator[list[Listed]]:
    for page in _pages(context.client, index, {}):
        yield [
            Listed(version, released=date.fromisoformat(release["released_at"][:10]))
            for release in page
            if not release.get("upcoming_release") and (version := _version_of(release["tag_name"]))
        ]


def _changelog(context: Context, item: VendorItem, index: Location, pin: str) -> Iterator[list[Listed]]:
    """reStructuredText, with a heading for each release."""
    if not (versions := re.findall(r"(?m)^(\d+\.\d+\.\d+)\r?\n=+\r?$", get(context.client, index).text)):
        raise ValueError
    yield [Listed(version) for version in versions]


def _is_branch(item: VendorItem, pin: str) -> bool:
    """A driver's branch holds other numbers on Windows: 582.70 is of branch 580."""
    return item.row.index is not None and item.row.index.kind == "nvidia_windows" and pin.isdecimal()


def _branches(context: Context, index: Location) -> dict[str, list[dict[str, Any]]]:
    return {name: branch["driver_info"] for name, branch in get(context.client, index).json().items()}


def _nvidia(context: Context, item: VendorItem, index: Location, pin: str) -> Iterator[list[Listed]]:
    yield [
        Listed(release["release_version"], url=url)
        for releases in _branches(context, index).values()
        for release in releases
        if (url := (release.get("runfile_url") or {}).get(item.arch))
    ]


def _nvidia_windows(context: Context, item: VendorItem, index: Location, pin: str) -> Iterator[list[Listed]]:
    """The index has only Linux's versions. A release's notes give the one for Windows in their title, if it has one."""
    branches = _branches(context, index)
    if pin != LATEST and pin not in branches:
        where, fix = context.spec.where(*item.key, "version"), f"the nearest branches are {nearest(pin, branches)}"
        raise InputError(f"{index} lists no driver branch {pin}", where=where, fix=fix)
    releases = [release for name in branches if pin in (LATEST, name) for release in branches[name]]
    for release in sorted(releases, key=lambda each: version_key(each["release_version"]), reverse=True):
        if (notes := release.get("release_notes") or "").startswith("https://docs.nvidia.com/"):
            title = rf"{re.escape(release['release_version'])}\s*\(Linux\)\s*/\s*(\d+\.\d+)\s*\(Windows\)"
            if found := re.search(title, get(context.client, Location(notes)).text):
                yield [Listed(found[1])]


_READERS: dict[str, Callable[[Context, VendorItem, Location, str], Iterator[list[Listed]]]] = {
    "github": _github,
    "gitlab": _gitlab,
    "changelog": _changelog,
    "nvidia": _nvidia,
    "nvidia_windows": _nvidia_windows,
}
