"""Keeps a step's secrets out of its output, and finds or erases any that it has left in a file."""

import base64
import json
import mmap
import os
import re
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from urllib.parse import quote, quote_plus

_SHORTEST = 8  # anything shorter turns up in files by chance
_NOT_SAVED = ("/proc", "/sys", "/dev", "/run")
_CHUNK = 1 << 22
_LINK = 0x400  # FILE_ATTRIBUTE_REPARSE_POINT


def _spellings(value: str) -> set[str]:
    """As it is, line by line, and as URLs, JSON, `set -x` and base64 write it."""
    data = value.encode(errors="replace")
    found = {value, quote(data, safe=""), quote_plus(data), json.dumps(value)[1:-1], value.replace("'", "'\\''")}
    parts = {line.strip() for line in value.splitlines()}
    for lead in range(3):  # inside a longer text, as in Basic authentication, it may start at any byte of a group
        encoded = base64.b64encode(bytes(lead) + data).decode()
        parts.add(encoded[(lead * 4 + 2) // 3 : (lead + len(data)) * 4 // 3])
    return found | {base64.b64encode(data).decode()} | {part for part in parts if len(part) >= _SHORTEST}


def mask(output: str, secrets: Iterable[str]) -> str:
    """A console may have wrapped a secret, or written it as UTF-16 or in its own code page."""
    for text in sorted({text for value in secrets for text in _spellings(value)}, key=len, reverse=True):
        pieces = re.findall(r"[^\0-\x7f]+|\S", "".join(text.split()))
        pattern = r"[\s\0]*".join(re.escape(piece) if piece.isascii() else r"(?:[^\0-\x7f]|\?)+" for piece in pieces)
        output = re.sub(pattern, "***", output) if pattern else output
    return output


def left_behind(secrets: Mapping[str, str], since: float, root: str) -> Iterator[tuple[str, str]]:
    """Each secret's name, with a file under `root` that holds it and was written after the time `since`."""
    wanted = {
        text.encode(encoding, errors="replace"): name
        for name, value in secrets.items()
        if len(value.strip()) >= _SHORTEST
        for text in (value.strip(), quote(value.strip(), safe="", errors="replace"))
        for encoding in ("utf-8", "utf-16-le")
    }
    for path in written(root, since) if wanted else ():
        with suppress(OSError), open(path, "rb") as stream:
            found, overlap, data = set[str](), max(map(len, wanted)), b""
            while chunk := stream.read(_CHUNK):
                data = data[-overlap:] + chunk
                found |= {name for text, name in wanted.items() if text in data}
            yield from ((name, path) for name in sorted(found))


def erase(secrets: Iterable[str], files: Iterable[str]) -> list[str]:
    """Writes asterisks over them, in place, so that the disk keeps no old copy. Returns the files that held one."""
    texts = set[str]()
    for value in (value.strip() for value in secrets if len(value.strip()) >= _SHORTEST):
        # One line of several, such as a key's first, may be in any program.
        texts |= _spellings(value) - set(map(str.strip, value.splitlines())) | {value, value.replace("\n", "\r\n")}
    wanted = {text.encode(encoding, errors="replace") for text in texts for encoding in ("utf-8", "utf-16-le")}
    changed = []
    for path in files if wanted else ():
        if places := _places(wanted, path):
            with open(path, "r+b") as stream:
                for start, length in places:
                    stream.seek(start)
                    stream.write(b"*" * length)
                stream.flush()
                os.fsync(stream.fileno())
            changed.append(path)
    return sorted(changed)


def _places(wanted: Iterable[bytes], path: str) -> list[tuple[int, int]]:
    places = []
    with suppress(OSError), open(path, "rb") as stream:
        if os.path.getsize(path):
            with mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
                for text in wanted:
                    start = -1
                    while (start := data.find(text, start + 1)) >= 0:
                        places.append((start, len(text)))
    return places


def written(root: str, since: float) -> Iterator[str]:
    """The files under `root` that were written after that time."""
    waiting = [root]
    while waiting:
        with suppress(OSError), os.scandir(waiting.pop()) as entries:
            for entry in entries:
                with suppress(OSError):
                    status = entry.stat(follow_symlinks=False)
                    if getattr(status, "st_file_attributes", 0) & _LINK or entry.path in _NOT_SAVED:
                        continue
                    if stat.S_ISDIR(status.st_mode):
                        waiting.append(entry.path)
                    elif stat.S_ISREG(status.st_mode) and max(status.st_mtime, status.st_ctime) >= since:
                        yield entry.path
