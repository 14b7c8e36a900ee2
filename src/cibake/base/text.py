"""Reads a text file as people save it: UTF-8, UTF-16 or UTF-32, with or without a BOM, with any line ending."""

import json
import re
from pathlib import Path

from cibake.base.errors import InputError

MIB = 1024 * 1024
_CONFLICT = re.compile(r"(?ms)^<{7}(?: [^\n]*)?$(?:(?!^<{7}).)*?^={7}$")


def decode(data: bytes, errors: str = "strict") -> str:
    """As `json.loads` decodes bytes, which suits any text that starts with a BOM or an ASCII character."""
    return data.decode(json.detect_encoding(data), errors)


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def decode_text(data: bytes, shown: str, errors: str = "strict") -> str:
    try:
        text = decode(data, errors)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError("is not UTF-8 or UTF-16 text", where=f"{shown}:{line}", fix="save it as UTF-8") from None
    # A file that was converted twice has two BOMs, or CR CR LF. cmd's `copy` ends one with Ctrl-Z.
    text = text.lstrip("\ufeff").removesuffix("\x1a").replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        where = f"{shown}:{line_at(text, text.index(chr(0)))}"
        fix = "write that line again, and save the file as UTF-8: Windows PowerShell's >> appends UTF-16"
        raise InputError("holds a NUL character", where=where, fix=fix)
    if "<<<<<<<" in text and (conflict := _CONFLICT.search(text)):
        where = f"{shown}:{line_at(text, conflict.start())}"
        raise InputError("holds a merge conflict", where=where, fix="keep one side of it, and remove the markers")
    return text


def read_bytes(path: Path, shown: str, most: int = MIB) -> bytes:
    try:
        with path.open("rb") as stream:
            data = stream.read(most + 1)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror or error}", where=shown, fix="check the path") from None
    if len(data) > most:
        raise InputError(f"is larger than {most // MIB} MiB", where=shown, fix="check that this is the file you meant")
    return data


def read_text(path: Path, shown: str, errors: str = "strict") -> str:
    return decode_text(read_bytes(path, shown), shown, errors)
