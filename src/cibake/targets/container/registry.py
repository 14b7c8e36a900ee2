"""Reads and writes an OCI registry with skopeo, which shares Podman's and Docker's logins."""

import hashlib
import json
import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path
from typing import TypeVar

from cibake.base.errors import ToolError
from cibake.base.retry import attempts, backoff
from cibake.host.tools import logged, require

# Only the registry's own answer counts: a credential helper or a token service can be "not found" too.
_ABSENT = re.compile(
    r"(reading manifest|tags list)(?!.*(token|credential|reading manifest))"
    r".*(manifest unknown|name unknown|name not known|not found|404|does not exist)",
    re.IGNORECASE,
)
_DENIED = re.compile(r"unauthorized|denied|authentication required|forbidden", re.IGNORECASE)
# Distribution's file driver gives the last two while another client writes the same tag or blob.
_TRANSIENT = re.compile(r"\b(429|50[0234]|EOF)\b|too ?many ?requests|connection reset|unknown error|blob unknown")
_PATIENCE = 30  # seconds for a look-up
_RETRIES = 5
_MANIFEST = "manifest.json"
T = TypeVar("T")


class DeniedError(ToolError):
    pass


class UnansweredError(ToolError):
    pass


class _TransientError(ToolError):
    pass


def digest_of(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def _words(said: str) -> str:
    """Without references: a digest, a port or an image's name may well hold "404" or "denied"."""
    return re.sub(r"\S*[:/@]\S+", "", re.sub(r"(reading manifest) \S+", r"\1", said))


def registry_error(doing: str, repository: str, said: str) -> ToolError:
    host = repository.partition("/")[0]
    reason = found[-1].replace('\\"', '"') if (found := re.findall(r'msg="(.*)"', said)) else said.strip()
    problem, words = f"cannot {doing}: {reason}", _words(reason)
    fix = f"check that {host} can be reached, and `repository` under [registry]"
    if ("credential" in words and "helper" in words) or "docker-credential-" in reason:
        return ToolError(problem, fix="install the credential helper that your login names, or correct that name")
    if "immutable" in words:
        return ToolError(problem, fix="let that tag be overwritten; docs/registry.md says which tags must be mutable")
    if _DENIED.search(words):
        return DeniedError(problem, fix=f"sign in with the right to push: podman login {host}")
    if "HTTP response to HTTPS" in reason or "x509" in reason:
        return ToolError(problem, fix=f"trust {host}'s certificate, or mark it insecure in registries.conf")
    if "deadline exceeded" in words or "timeout" in words:
        return UnansweredError(problem, fix=fix)
    return (_TransientError if _TRANSIENT.search(words) else ToolError)(problem, fix=fix)


def retried(request: Callable[[], T]) -> T:
    for _ in attempts("the registry has failed a request", islice(backoff(0.25, 4, jitter=True), _RETRIES)):
        try:
            return request()
        except _TransientError as error:
            failure = error
    raise failure


class Repository:
    def __init__(self, name: str) -> None:
        self.name = name

    def _skopeo(self, doing: str, *arguments: str, reads: bool = True) -> bytes | None:
        """None if it reads what is not there."""
        program = require("skopeo", why="to read and move a registry's tags")
        # skopeo would wait for ever on a registry that takes the connection and never answers.
        options = [f"--command-timeout={_PATIENCE if reads else 10 * _PATIENCE}s"]
        # Podman reads this variable, and skopeo does not.
        options += [f"--registries-conf={path}"] if (path := os.environ.get("CONTAINERS_REGISTRIES_CONF")) else []
        # Whatever is copied is one that this catalog pushed: there is no signature to weigh.
        argv = logged([program, *options, "--insecure-policy", *arguments])
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True)
        if done.returncode == 0:
            return done.stdout
        error = registry_error(doing, self.name, done.stderr.decode(errors="replace"))
        if reads and type(error) is ToolError and _ABSENT.search(_words(error.problem)):
            return None
        raise error

    def _copy(self, doing: str, source: str, destination: str, *, reads: bool = False) -> bytes | None:
        options = ["--quiet", "--preserve-digests", "--multi-arch=index-only"]
        return self._skopeo(doing, "copy", *options, source, destination, reads=reads)

    def reference(self, tag_or_digest: str) -> str:
        return f"{self.name}{'@' if ':' in tag_or_digest else ':'}{tag_or_digest}"

    def _inspect(self, tag_or_digest: str, *options: str) -> bytes | None:
        reference = self.reference(tag_or_digest)
        return retried(lambda: self._skopeo(f"read {reference}", "inspect", "--raw", *options, f"docker://{reference}"))

    def manifest(self, tag_or_digest: str) -> bytes | None:
        return self._inspect(tag_or_digest)

    def configuration(self, digest: str) -> bytes | None:
        return self._inspect(digest, "--config")

    def digest(self, tag_or_digest: str) -> str | None:
        manifest = self.manifest(tag_or_digest)
        return None if manifest is None else digest_of(manifest)

    def digest_before_push(self, tag_or_digest: str) -> str | None:
        """Docker Hub and Quay deny a look-up in a repository that does not exist yet. A real denial stops the push."""
        try:
            return self.digest(tag_or_digest)
        except DeniedError:
            return None

    def image_id(self, digest: str) -> str | None:
        """What Podman calls the image: the hash of its configuration, which pushing does not change."""
        manifest = self.manifest(digest)
        return None if manifest is None else str(json.loads(manifest).get("config", {}).get("digest", "")[7:])

    def tags(self) -> list[str]:
        listed = retried(lambda: self._skopeo(f"list {self.name}", "list-tags", f"docker://{self.name}"))
        return list(json.loads(listed)["Tags"] or []) if listed else []

    def layers(self, tag_or_digest: str) -> list[bytes] | None:
        """Only for small ones."""
        reference = self.reference(tag_or_digest)
        with tempfile.TemporaryDirectory() as folder:
            copy = (f"read {reference}", f"docker://{reference}", f"dir:{folder}")
            if retried(lambda: self._copy(*copy, reads=True)) is None:
                return None
            listed = json.loads(Path(folder, _MANIFEST).read_bytes()).get("layers", [])
            return [Path(folder, layer["digest"].partition(":")[2]).read_bytes() for layer in listed]

    def upload(self, tag_or_digest: str, manifest: bytes, blobs: Iterable[bytes] = ()) -> None:
        """Layers that the repository has need not be among `blobs`."""
        retried(lambda: self.upload_once(tag_or_digest, manifest, blobs))

    def upload_once(self, tag_or_digest: str, manifest: bytes, blobs: Iterable[bytes]) -> None:
        reference = self.reference(tag_or_digest)
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, _MANIFEST).write_bytes(manifest)
            for blob in blobs:
                Path(folder, hashlib.sha256(blob).hexdigest()).write_bytes(blob)
            self._copy(f"write {reference}", f"dir:{folder}", f"docker://{reference}")

    def point(self, tag: str, digest: str) -> None:
        source, destination = (f"docker://{self.reference(each)}" for each in (digest, tag))
        retried(lambda: self._copy(f"move {self.reference(tag)}", source, destination))

    def delete(self, digest: str) -> None:
        """This takes every tag of that manifest with it."""
        reference = self.reference(digest)
        try:
            if self.digest(digest):
                self._skopeo(f"delete {reference}", "delete", f"docker://{reference}", reads=False)
        except ToolError as error:
            if self.digest(digest):  # or else another gc was quicker
                fix = "allow this login to delete there, or set `prune = false` under [registry]"
                raise ToolError(error.problem, fix=fix) from None
