"""Debian packages with their data decompressed. dpkg spends half of its time on that, on one core, in every build."""

import lzma
import os
from collections.abc import Iterable
from pathlib import Path

from cibake.base.checked import making_checked
from cibake.base.files import link_or_copy
from cibake.base.progress import Progress
from cibake.records.lock import Payload

ARCHIVES = "archives"  # among a build's payloads
_MAGIC, _HEADER = 8, 60  # bytes, in an `ar` archive
_SIZE = slice(48, 58)


def decompressed(cache: Path, deb: Path, sha256: str, progress: Progress) -> Path:
    """`deb` itself, unless its data is whole and in xz. zstd is quick enough, and dpkg explains what is damaged."""
    with deb.open("rb") as source:
        source.seek(_MAGIC)
        while (head := source.read(_HEADER))[_SIZE].strip().isdigit() and not head.startswith(b"data.tar"):
            source.seek((int(head[_SIZE]) + 1) // 2 * 2, os.SEEK_CUR)
        if not head.startswith(b"data.tar.xz"):
            return deb
        start = source.tell() - _HEADER
        try:
            with making_checked(path := cache / "debs" / f"{sha256}.deb", progress) as partial:
                if partial:
                    with partial.open("wb") as out:
                        source.seek(0)
                        out.write(source.read(start + _HEADER))
                        with lzma.open(source) as data:
                            size = sum(map(out.write, iter(lambda: data.read(1 << 20), b"")))
                        out.seek(start)
                        out.write(b"data.tar".ljust(16) + head[16 : _SIZE.start] + str(size).ljust(10).encode())
        except (lzma.LZMAError, EOFError):
            return deb
    return path


def archive_name(deb: Payload) -> str:
    """As in apt's own cache, from which it takes a file without first computing four hashes of it."""
    return f"{deb.name}_{deb.version.replace(':', '%3a')}_{deb.file.rpartition('_')[2]}"


def fill_archives(payloads: Path, debs: Iterable[tuple[Payload, Path]]) -> None:
    (payloads / ARCHIVES / "partial").mkdir(parents=True)
    for deb, file in debs:
        link_or_copy(file, payloads / ARCHIVES / archive_name(deb))
