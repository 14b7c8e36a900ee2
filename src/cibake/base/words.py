"""Numbers, lists and foreign text as a sentence has them."""

import re
from collections.abc import Iterable

from cibake.loader.findings import printable as printable


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def some(names: Iterable[str], most: int = 4) -> str:
    """`a, b and c`, or `a, b, c, d and 3 more`."""
    listed = list(dict.fromkeys(names))
    if len(listed) > most:
        listed = [*listed[:most], f"{len(listed) - most} more"]
    return " and ".join(filter(None, [", ".join(listed[:-1]), *listed[-1:]]))


def so_far(done: float, total: float | None, in_bytes: bool) -> str:
    """As in `12 of 40`, or `1.5 of 383.0 MB`."""
    numbers = [f"{each / 1e6:,.1f}" if in_bytes else f"{each:,.0f}" for each in (done, *filter(None, [total]))]
    return " of ".join(numbers) + (" MB" if in_bytes else "") if done or total else ""


def defuse(text: str) -> str:
    """GitHub's runner obeys `::` at the start of any line that a step prints, and `##[` anywhere in one."""
    return re.sub(r"(?m)^([^\S\n]*):(?=:)", r"\1: ", text).replace("##[", "## [")


def redact(text: str) -> str:
    """`text` without the logins and conda tokens in its URLs."""
    return re.sub(r"(://[^/\s]+(?:/[^/\s]+)*?/t/)[^/\s]+", r"\1***", re.sub(r"://[^/\s]*@", "://", text))


def loggable(text: str) -> str:
    """As `redact`, and without the URLs' queries, which may hold a signature."""
    return re.sub(r"(://[^\s?]*)\?\S+", r"\1", redact(text))


_MARKUP = re.compile(
    r"[\\`*\[\]|~#$!]"
    r"|(?<![^\W_])_|_(?![^\W_])"  # an underscore at a word's edge
    r"|:(?=//|[\w+-]+:)"  # a link, or an emoji
    r"|(?<=www)\.",
    re.IGNORECASE,
)


def as_inline_text(line: str) -> str:
    """It starts no markup, link or mention, and stays in its table cell."""
    escaped = _MARKUP.sub(r"\\\g<0>", line).replace("&", "&amp;").replace("<", "&lt;")
    # A backslash would not stop a mention, a mail address or a reference to an issue.
    return re.sub(r"@|#(?=\w)", r"\g<0><!-- -->", escaped)
