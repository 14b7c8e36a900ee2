"""Where a catalog's documents are kept."""

import hashlib
import os
from abc import ABC, abstractmethod
from pathlib import Path

from cibake.base.files import write_atomically
from cibake.host.aws import Session, aws_errors


class Storage(ABC):
    @abstractmethod
    def location(self, key: str) -> str:
        """Where a person finds that document."""

    @abstractmethod
    def read(self, key: str) -> tuple[bytes, str] | None:
        """A document and its version, or None if there is none."""

    @abstractmethod
    def swap(self, key: str, data: bytes, version: str | None) -> bool:
        """Write the document only if it is still at `version`; None means that it must not exist."""

    @abstractmethod
    def names(self) -> list[str]:
        """The first part of every key."""

    def put(self, key: str, data: bytes) -> None:
        """Write a document that never changes, so that it does not matter which of two writers wins."""
        self.swap(key, data, None)

    def get(self, key: str) -> bytes | None:
        """A document that `put` wrote."""
        found = self.read(key)
        return found[0] if found else None

    def prepare(self) -> None:  # noqa: B027
        """Create what is needed before a first write."""


class Folder(Storage):
    def __init__(self, root: Path) -> None:
        self._root = root

    def location(self, key: str) -> str:
        return os.path.join(self._root, key)  # `list` asks once for each release, and pathlib is slow

    def read(self, key: str) -> tuple[bytes, str] | None:
        try:
            data = (self._root / key).read_bytes()
        except FileNotFoundError:
            return None
        return data, hashlib.sha256(data).hexdigest()

    def swap(self, key: str, data: bytes, version: str | None) -> bool:
        from filelock import FileLock

        self._root.mkdir(parents=True, exist_ok=True)
        with FileLock(self._root / ".lock"):
            found = self.read(key)
            if (found[1] if found else None) != version:
                return False
            write_atomically(self._root / key, data)
            return True

    def names(self) -> list[str]:
        return sorted(path.name for path in self._root.glob("*") if path.is_dir())


def local_storage(home: Path) -> Folder:
    return Folder(home / "catalog")


class Bucket(Storage):
    """A catalog in S3, which any number of machines can share."""

    def __init__(self, session: Session, folder: str = "catalog") -> None:
        self._session = session
        self._bucket = session.settings.bucket
        self._root = f"{session.settings.prefix}/{folder}/"
        self._seen: dict[str, tuple[bytes, str]] = {}

    def location(self, key: str) -> str:
        return f"s3://{self._bucket}/{self._root}{key}"

    def read(self, key: str) -> tuple[bytes, str] | None:
        # One move reads its ledger several times, and a long-lived ledger is a megabyte or two.
        seen = self._seen.get(key)
        condition = {"IfNoneMatch": seen[1]} if seen else {}
        with aws_errors("304"):
            s3 = self._session.client("s3")
            try:
                answer = s3.get_object(Bucket=self._bucket, Key=self._root + key, **condition)
            except s3.exceptions.NoSuchKey:
                return None
            seen = self._seen[key] = answer["Body"].read(), answer["ETag"]
        return seen

    def swap(self, key: str, data: bytes, version: str | None) -> bool:
        condition = {"IfMatch": version} if version else {"IfNoneMatch": "*"}
        request = {"Bucket": self._bucket, "Key": self._root + key, "ContentType": "application/json"}
        with aws_errors("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey"):
            self._seen[key] = data, self._session.client("s3").put_object(Body=data, **request, **condition)["ETag"]
            return True
        # If the answer to a write is lost, botocore sends it again, and it then fails against itself.
        found = self.read(key)
        return found is not None and found[0] == data

    def names(self) -> list[str]:
        request = {"Bucket": self._bucket, "Prefix": self._root, "Delimiter": "/"}
        folders = self._session.every("s3", None, "list_objects_v2", "CommonPrefixes", **request)
        return sorted(folder["Prefix"].removeprefix(self._root).rstrip("/") for folder in folders)
