"""HTTP for locks and downloads: the user's proxies and certificates, retries, and errors without credentials."""

import logging
import os
import re
import ssl
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TypeVar
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

import httpx

from cibake import __version__
from cibake.base.errors import InputError, ToolError
from cibake.base.retry import attempts
from cibake.base.words import loggable, redact

PAUSES = (0.5, 1.0, 2.0, 4.0)  # seconds before each retry
DIRECT = "DIRECT"  # as apt says "no proxy"
NETWORK_FIX = "check the network, the proxy and the mirror settings, then run the command again"
LOGIN_FIX = "check the login: a source takes it from `username_env` and `password_env`"
_WORTH_RETRYING = {408, 425, 429, 500, 502, 503, 504}
_LONGEST_RETRY_AFTER = 30
_EPOCH = re.compile(r"[0-9]{10}")

T = TypeVar("T")
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Location:
    """A URL, and the login that its server takes."""

    url: str
    login: tuple[str, str] | None = field(default=None, repr=False)

    @classmethod
    def of(cls, url: str) -> "Location":
        """Moves a login out of the URL, so that no message can show it."""
        parts = urlsplit(url)
        if parts.username is None:
            return cls(url)
        bare = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        return cls(bare, (unquote(parts.username), unquote(parts.password or "")))

    def at(self, url: str) -> "Location":
        """Another URL. The login goes along only to the same server."""
        other = Location.of(url)
        return Location(other.url, other.login or (self.login if urlsplit(url)[:2] == urlsplit(self.url)[:2] else None))

    def __truediv__(self, path: str) -> "Location":
        return Location(f"{self.url.rstrip('/')}/{path}", self.login)

    def __str__(self) -> str:
        return redact(self.url.partition("?")[0])

    @property
    def is_file(self) -> bool:
        return self.url.lower().startswith("file:")


class GoneError(ToolError):
    """The server answers, and does not have the file."""


class RateLimitError(ToolError):
    """The server takes no more requests for a while."""


class TransientError(ToolError):
    """A failure that the next attempt may not meet."""

    retry_after = 0.0


def local_path(url: str, root: Path) -> Path:
    """The file that a file: URL names. A relative one starts from `root`."""
    rest = re.sub(r"^//localhost(?=/)|^//(?=/|\.\.?/|[A-Za-z]:)", "", url[len("file:") :], flags=re.IGNORECASE)
    if os.name != "nt" and re.match(r"//[^/]", rest):
        raise InputError(f"{url} names a host, not a local file", fix=f"write file:/{rest} for a full path")
    rest = re.sub(r"^/{2,}", "/", rest) if os.name != "nt" else rest
    # `#` and `?` are taken as part of the name, and so is a `%` where only that spelling exists.
    decoded = root / url2pathname(rest.replace("#", "%23").replace("?", "%3F"))
    return root / rest if not os.path.exists(decoded) and os.path.exists(root / rest) else decoded


def from_environment(*names: str) -> str | None:
    return next(filter(None, map(os.environ.get, names)), None)


def ca_bundle() -> str | None:
    """The certificates that the user has chosen to trust, if not the system's."""
    return from_environment("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "CURL_CA_BUNDLE")


def _swap_start(url: str, starts: Mapping[str, str]) -> str:
    """`url`, with the longest of these keys that it starts with replaced by that key's value."""
    for old in sorted(starts, key=len, reverse=True):
        if found := re.match(rf"{re.escape(old.rstrip('/'))}(?=[/?]|$)", url):
            return starts[old].rstrip("/") + url[found.end() :]
    return url


def _prepare(mirrors: Mapping[str, str], sent: httpx.Request) -> None:
    """Runs for each request, so a redirect is sent to its mirror too."""
    if (url := _swap_start(str(sent.url), mirrors)) != str(sent.url):
        mirror = Location.of(url)
        sent.url = httpx.URL(mirror.url)
        sent.headers["Host"] = sent.url.netloc.decode()
        sent.headers.pop("Authorization", None)  # that was for the maker
        if mirror.login:
            next(httpx.BasicAuth(*mirror.login).auth_flow(sent))
    sent.extensions["mirrors"] = mirrors
    _log.debug("%s %s", sent.method, loggable(str(sent.url)))


def _unmirrored(sent: httpx.Request) -> str:
    """The URL that a request stands for."""
    mirrors = sent.extensions.get("mirrors", {})
    return _swap_start(str(sent.url), {Location.of(mirror).url: start for start, mirror in mirrors.items()})


def _shown(location: Location, sent: httpx.Request) -> str:
    is_mirrored = _unmirrored(sent) != str(sent.url)
    return f"{location} (mirrored at {Location(str(sent.url))})" if is_mirrored else str(location)


def open_client(proxy: str | None = None, mirrors: Mapping[str, str] | None = None) -> httpx.Client:
    """`proxy` is a URL or `DIRECT`. Without it the usual variables decide. `mirrors` is as [mirrors.urls]."""
    try:
        trust = ssl.create_default_context(cafile=ca_bundle())
    except OSError as error:
        problem = f"cannot read the certificates in {ca_bundle() or 'the system store'}: {error.strerror or error}"
        raise InputError(problem, fix="point SSL_CERT_FILE at a PEM file, or unset it") from None
    try:
        return httpx.Client(
            verify=trust,
            proxy=None if proxy == DIRECT else proxy,
            trust_env=proxy is None,
            follow_redirects=True,
            timeout=httpx.Timeout(120, connect=20),
            headers={"User-Agent": f"cibake/{__version__}"},
            event_hooks={"request": [partial(_prepare, mirrors or {})]},
        )
    except (ValueError, ImportError, httpx.InvalidURL):
        fix = "set HTTPS_PROXY, HTTP_PROXY and ALL_PROXY as in http://HOST:PORT, or unset them"
        if proxy:
            fix = "write apt's Acquire::http::Proxy as in http://HOST:PORT"
        raise InputError("the proxy settings cannot be used", fix=fix) from None


def _refuse(location: Location, response: httpx.Response) -> None:
    status = response.status_code
    problem = f"{_shown(location, response.request)} answered {status} {response.reason_phrase}"
    # GitHub's headers, then GitLab's. Their limits last too long to wait for.
    for prefix in ("X-RateLimit", "RateLimit") if status in (403, 429) else ():
        if response.headers.get(f"{prefix}-Remaining") == "0":
            reset = response.headers.get(f"{prefix}-Reset", "")
            when = f"after {datetime.fromtimestamp(int(reset), UTC):%H:%M} UTC" if _EPOCH.fullmatch(reset) else "later"
            raise RateLimitError(f"{problem}: its rate limit is used up", fix=f"run the command again {when}")
    if status in (404, 410):
        raise GoneError(problem, fix=NETWORK_FIX)
    if status in (401, 403):
        raise ToolError(problem, fix=LOGIN_FIX)
    if status not in _WORTH_RETRYING:
        raise ToolError(problem, fix=NETWORK_FIX)
    error = TransientError(problem, fix=NETWORK_FIX)
    if (seconds := response.headers.get("Retry-After", "")).isdecimal():
        error.retry_after = min(int(seconds), _LONGEST_RETRY_AFTER)
    raise error


@contextmanager
def request(client: httpx.Client, location: Location, headers: dict[str, str]) -> Iterator[httpx.Response]:
    """One attempt at a GET, with the body still to be read. A refused range is the caller's to handle."""
    try:
        with client.stream("GET", location.url, headers=headers, auth=location.login) as response:
            if not response.is_success and not (response.status_code == 416 and "Range" in headers):
                _refuse(location, response)
            yield response
    except (httpx.InvalidURL, httpx.UnsupportedProtocol, UnicodeError):
        raise InputError(f"{location} is not a usable URL", fix="write it as in https://example.com/path") from None
    except httpx.HTTPError as error:
        problem = f"cannot download {_shown(location, error.request)}: {redact(str(error)) or type(error).__name__}"
        if "CERTIFICATE_VERIFY_FAILED" in problem:
            raise ToolError(problem, fix="point SSL_CERT_FILE at the certificates that this network needs") from None
        raise TransientError(problem, fix=NETWORK_FIX) from None


def retrying(attempt: Callable[[], T]) -> T:
    failure = TransientError("")
    for _ in attempts("the last request", (max(pause, failure.retry_after) for pause in PAUSES)):
        try:
            return attempt()
        except TransientError as error:
            _log.debug(loggable(error.problem))
            failure = error
    raise failure


def get(client: httpx.Client, location: Location, headers: dict[str, str] | None = None) -> httpx.Response:
    """A small document, read whole."""

    def attempt() -> httpx.Response:
        with request(client, location, headers or {}) as response:
            response.read()
            return response

    return retrying(attempt)


def redirected(client: httpx.Client, location: Location) -> Location:
    """Where a link leads today, without downloading what is there."""

    def attempt() -> Location:
        with request(client, location, {}) as response:
            return Location(_unmirrored(response.request))

    return retrying(attempt)
