"""A recipe as JSON, taken apart into single values and put together again."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from packaging.utils import canonicalize_name

from cibake.platforms.systems import PACKAGE_MANAGERS
from cibake.records.recipe import Recipe
from cibake.spec.entries import package_name


class Item(NamedTuple):
    """An entry of a list, by its name."""

    name: str


Path = tuple[str | Item, ...]
# The spec's lists whose entries are separate changes, and the key that names an entry.
NAMED_BY = {"run": "name", "downloads": "name", "services": "name", "roles": "role", "files": "to", "cuda": "version"}


def document_of(recipe: Recipe) -> dict[str, Any]:
    return dict(json.loads(recipe.stored()))


def words(path: Path) -> list[str]:
    return [part.name if isinstance(part, Item) else part for part in path]


def leaves(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(item, (*path, key))
    elif isinstance(value, list) and all(names := [_name(path, entry) for entry in value]):
        yield from (((*path, Item(name)), entry) for name, entry in zip(names, value, strict=True))
    else:
        yield path, value


def _name(path: Path, entry: Any) -> str:
    """Empty in a list that is one value, such as `path`."""
    match path:
        case ("spec", "files") if entry["to"].endswith(("/", "\\")):  # several may go into one folder
            return str(entry["to"] + entry.get("from", ""))
        case ("spec", str(key)) if key in NAMED_BY:
            return str(entry[NAMED_BY[key]])
        case ("spec", "toolcache", _):
            return str(entry)
        case ("spec", "packages", manager) if manager in PACKAGE_MANAGERS:
            return str(entry["package"].partition("=")[0])
        case ("spec", "packages", "conda") | ("spec", "environments", _, "conda"):
            return package_name(entry["package"])
        case ("spec", "packages", "pip") | ("spec", "environments", _, "pip"):
            return canonicalize_name(package_name(entry["package"]))
    return ""


def nested(values: Mapping[Path, Any], orders: Mapping[Path, Sequence[str]] | None = None) -> dict[str, Any]:
    """`orders` gives the names in some of the lists."""
    top: dict[Any, Any] = {}
    for path, value in values.items():
        holder = top
        for key in path[:-1]:
            holder = holder.setdefault(key, {})
        holder[path[-1]] = value

    def with_lists(value: Any, path: Path) -> Any:
        if not isinstance(value, dict):
            return value
        if not any(isinstance(key, Item) for key in value):
            return {key: with_lists(item, (*path, key)) for key, item in value.items()}
        names = (orders or {}).get(path) or words(tuple(value))
        return [value[Item(name)] for name in names if Item(name) in value]

    return dict(with_lists(top, ()))


def interleaved(first: Sequence[str], second: Sequence[str]) -> list[str]:
    """`first`, with each name that only `second` has after the one that precedes it there."""
    merged = list(first)
    for index, name in enumerate(second):
        if name not in merged:
            merged.insert(merged.index(second[index - 1]) + 1 if index else 0, name)
    return merged
