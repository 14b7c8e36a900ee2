"""Describes each change as `diff` would."""

import json
from typing import Any

from cibake.base.words import count, some
from cibake.bisect.changes import BAD, GOOD, Difference, Key, Part
from cibake.bisect.documents import words
from cibake.diff.contents import of_section
from cibake.diff.model import Change
from cibake.diff.packages import compare_packages
from cibake.platforms.tools import package_of
from cibake.records.recipe import Recipe


def describe(difference: Difference) -> dict[str, Change]:
    compared = compare_packages(*(of_section(end.lock).packages for end in difference.ends))
    packages = {Key("package", change.name, change.group or ""): change for change in compared}
    return {name: packages.get(key) or _change(difference, key) for name, key in difference.changes.items()}


def _change(difference: Difference, key: Key) -> Change:
    parts = difference.parts[key]
    if key.kind == "order":
        old, new = (", ".join(names) for names in difference.names[key.name])
        return Change(kind="setting", name=str(key), old=old, new=new, risk="medium")
    if key.kind == "system":
        locks = [end.lock for end in difference.ends]
        field = "os" if locks[GOOD].os != locks[BAD].os else "base_image"
        before, after = (getattr(lock, field) for lock in locks)
        return Change(kind="system", name=field.replace("_", " "), old=before, new=after, risk="high")
    if key.kind == "setting":
        before, after = _values(*(next(iter(part.values.values()), None) for part in parts))
        return Change(kind="setting", name=key.name, old=before, new=after, risk="medium")
    if parts[GOOD].hashes == parts[BAD].hashes:
        name = ".".join(words(next(path for path in (parts[BAD] or parts[GOOD]).values if path[0] == "spec")[1:3]))
        before, after = _values(*(part.settings for part in parts))
        return Change(kind="setting", name=name, old=before, new=after, risk="medium")
    group = (parts[BAD].payloads or parts[GOOD].payloads)[0].group
    name = "cuda" if key.kind == "toolkit" else key.name if key.kind == "package" else group.rpartition(":")[2]
    before, after = (version_of(part, end, name) for part, end in zip(parts, difference.ends, strict=True))
    if before == after:
        before, after = (f"{before} ({_only_in(*pair)})" for pair in (parts, parts[::-1]))
    return Change(kind="package", name=name, group=group, old=before, new=after, risk="medium")


def version_of(part: Part, end: Recipe, name: str) -> str | None:
    """That of a toolkit, a tool, a download or a vendor's program."""
    if not part.payloads:
        return None
    own = [each for each in part.payloads if each.name == package_of(name) or len(part.payloads) == 1]
    if own:
        return own[0].version or own[0].file
    return end.lock.versions.get(part.payloads[0].group) or count(len(part.payloads), "package")


def _only_in(part: Part, other: Part) -> str:
    own = [each for each in part.payloads if each.sha256 not in other.hashes]
    same_versions = {(each.name, each.version) for each in other.payloads}
    labels = [
        f"{each.name} {each.sha256[:12] if (each.name, each.version) in same_versions else each.version}"
        for each in own
    ]
    return (
        f"with {some(labels)}"
        if own
        else f"without {some(each.name for each in other.payloads if each.sha256 not in part.hashes)}"
    )


def _values(old: Any, new: Any) -> list[str | None]:
    """Of two entries, only the keys that differ. A step goes by its command."""
    if isinstance(old, dict) and isinstance(new, dict):
        keys = [key for key in old | new if old.get(key) != new.get(key)]
        old, new = ({key: entry.get(key) for key in keys} for entry in (old, new))
    values = [value["command"] if _is_command(value) else value for value in (old, new)]
    return [each if each is None or isinstance(each, str) else json.dumps(each, ensure_ascii=False) for each in values]


def _is_command(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() - {"name"} == {"command"}
