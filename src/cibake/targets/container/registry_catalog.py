"""A catalog in a registry. Each document is an image of one file, which any registry takes.

A ledger's versions are the tags STEM.1, STEM.2 and so on, and writers agree on each by `consensus`. The tag STEM
names a recent one, so that readers need neither start at the first nor list tags.
"""

import gzip
import hashlib
import io
import json
import re
import secrets
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from cibake.base.errors import InputError, ToolError
from cibake.catalog.consensus import choose
from cibake.catalog.storage import Storage
from cibake.targets.container.manifests import CONFIG, LAYER, MANIFEST, OCI, descriptor, encoded
from cibake.targets.container.registry import DeniedError, Repository, digest_of, retried

REPOSITORY = "cibake-catalog"
_NAMES = "names.json"
_VERSION = f"{OCI}version"
_RESTORE = "restore it from a backup, and let nothing but cibake write to that repository"


class _Image(NamedTuple):
    manifest: bytes
    blobs: list[bytes]


def _image(key: str, data: bytes, annotations: dict[str, str]) -> _Image:
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w") as layer:
        info = tarfile.TarInfo(key.rpartition("/")[2])
        info.size = len(data)
        layer.addfile(info, io.BytesIO(data))
    rootfs = {"type": "layers", "diff_ids": [digest_of(archive.getvalue())]}
    config = json.dumps({"architecture": "unknown", "os": "unknown", "config": {}, "rootfs": rootfs}).encode()
    packed = gzip.compress(archive.getvalue(), mtime=0)
    parts = {"config": descriptor(CONFIG, config), "layers": [descriptor(LAYER, packed)]}
    return _Image(encoded(MANIFEST, parts | {"annotations": {f"{OCI}title": key} | annotations}), [config, packed])


def _unique() -> dict[str, str]:
    return {"dev.cibake.writer": secrets.token_hex(16)}


def _stem(key: str) -> str:
    """A tag has at most 128 characters, and no slash."""
    readable = re.sub(r"\W+", "-", key.removesuffix(".json"), flags=re.ASCII)[:60]
    return f"{readable}-{hashlib.sha256(key.encode()).hexdigest()[:16]}"


class _Tags:
    """One writer's view of the repository. A value is a manifest's digest."""

    def __init__(self, repository: Repository, proposal: _Image) -> None:
        self._repository, self._own = repository, {digest_of(proposal.manifest): proposal}

    def read(self, tag: str) -> str | None:
        return self._repository.digest(tag)

    def write(self, tag: str, value: str) -> None:
        if value in self._own:
            self._repository.upload(tag, *self._own[value])
        else:
            self._repository.point(tag, value)

    def mark(self, tag: str) -> str:
        def attempt() -> str:  # each with a value of its own, since one that has failed may still arrive
            image = _image("mark", b"", _unique())
            self._repository.upload_once(tag, *image)
            self._own[digest := digest_of(image.manifest)] = image
            return digest

        return retried(attempt)


class RegistryCatalog(Storage):
    def __init__(self, root: str) -> None:
        self._repository = Repository(f"{root}/{REPOSITORY}")
        self._latest: dict[str, tuple[int, bytes]] = {}
        self._documents: dict[str, bytes] = {}

    def location(self, key: str) -> str:
        return self._repository.reference(_stem(key))

    def prepare(self) -> None:
        text = b"This repository holds the history of cibake's releases. Exempt it from any clean-up policy.\n"
        self._repository.upload("README", *_image("README", text, {}))

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """A denial is never taken for an empty catalog, although that is how some registries report one."""
        try:
            yield
        except DeniedError as error:
            fix = f"{error.fix}. If {self._repository.name} does not exist yet, `cibake migrate` creates it"
            raise ToolError(error.problem, fix=fix) from None

    def _file(self, tag_or_digest: str) -> bytes | None:
        if (layers := self._repository.layers(tag_or_digest)) is None:
            return None
        with suppress(IndexError, tarfile.TarError, EOFError), tarfile.open(fileobj=io.BytesIO(layers[0])) as layer:
            if file := layer.extractfile(layer.getmembers()[0]):
                return file.read()
        raise self._foreign(tag_or_digest)

    def _foreign(self, tag_or_digest: str) -> InputError:
        return InputError("cibake did not write this", where=self._repository.reference(tag_or_digest), fix=_RESTORE)

    def _recent(self, stem: str) -> tuple[int, str]:
        if (manifest := self._repository.manifest(stem)) is None:
            return 0, ""
        try:
            return int(json.loads(manifest)["annotations"][_VERSION]), digest_of(manifest)
        except (KeyError, TypeError, ValueError):
            raise self._foreign(stem) from None

    def _last(self, stem: str, number: int, digest: str) -> tuple[int, str]:
        """In steps that double, since a registry with immutable tags keeps STEM at the first version for ever."""
        step = 1
        while step:
            if found := self._repository.digest(f"{stem}.{number + step}"):
                number, digest, step = number + step, found, 2 * step
            else:
                step //= 2
        return number, digest

    def read(self, key: str) -> tuple[bytes, str] | None:
        stem, (known, data) = _stem(key), self._latest.get(key, (0, b""))
        with self._reading():
            number, digest = self._last(stem, *((known, "") if known else self._recent(stem)))
            if number > known:
                if (found := self._file(digest)) is None:
                    raise InputError("it is gone", where=self._repository.reference(digest), fix=_RESTORE)
                self._latest[key] = number, (data := found)
        return (data, str(number)) if number else None

    def swap(self, key: str, data: bytes, version: str | None) -> bool:
        if version is None and key != _NAMES:
            self._add_name(key.partition("/")[0])
        stem, number = _stem(key), int(version or 0) + 1
        image = _image(key, data, {_VERSION: str(number)} | _unique())
        tags, mine = _Tags(self._repository, image), digest_of(image.manifest)
        if choose(tags, f"{stem}.{number}", mine) != mine:
            return False
        self._latest[key] = number, data
        with suppress(ToolError):  # the version stands without it
            tags.write(stem, mine)
        return True

    def put(self, key: str, data: bytes) -> None:
        self._repository.upload(_stem(key), *_image(key, data, {}))
        self._documents[key] = data

    def get(self, key: str) -> bytes | None:
        with self._reading():
            if key not in self._documents and (data := self._file(_stem(key))) is not None:
                self._documents[key] = data
        return self._documents.get(key)

    def names(self) -> list[str]:
        found = self.read(_NAMES)
        return list(json.loads(found[0])) if found else []

    def _add_name(self, name: str) -> None:
        """Each failure is another image's success, so this ends."""
        while True:
            data, version = self.read(_NAMES) or (b"[]", None)
            known = json.loads(data)
            if name in known or self.swap(_NAMES, json.dumps(sorted([*known, name])).encode(), version):
                return
