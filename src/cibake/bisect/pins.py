"""What to write in the spec to undo a cause."""

import shlex
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from packaging.requirements import Requirement

from cibake.base.words import printable, redact
from cibake.bisect.changes import GOOD, Difference, Key, Part
from cibake.bisect.documents import Item, Path, nested, words
from cibake.bisect.labels import version_of
from cibake.bisect.search import Cause
from cibake.diff.contents import DEFAULT_GROUP
from cibake.diff.model import Change
from cibake.package_lists.spec_lines import as_yaml
from cibake.platforms.compatibility import CUDA_PARTS
from cibake.platforms.systems import PACKAGE_MANAGERS
from cibake.platforms.tools import package_of
from cibake.records.lock import GIT, Payload, conda_build, cuda_group

Users = Callable[[Collection[str]], set[str]]
_LONGEST_COMMAND = 60


def in_order(unit: Collection[str], changes: Mapping[str, Change], users: Users) -> list[str]:
    """First the one whose pin takes the others along: one that both ends have, and that most of them need."""

    def weight(name: str) -> tuple[bool, bool, bool, int, str]:
        change = changes[name]
        return change.old is None, change.new is None, change.name != "python", -len(users([name]) & {*unit}), name

    return sorted(unit, key=weight)


class Pins:
    def __init__(self, difference: Difference, changes: Mapping[str, Change], users: Users, command: list[str]) -> None:
        self._difference, self._changes, self._users = difference, changes, users
        line = printable(redact(shlex.join(command)))
        self._command = line if len(line) <= _LONGEST_COMMAND else f"{line[:_LONGEST_COMMAND]}..."
        self._values: dict[Path, Any] = {}
        self._comments: list[str] = []  # only a package has a key for its reason
        self.advice: list[str] = []

    def text(self) -> str | None:
        if not self._values:
            return None
        document = nested(self._values)
        if len(document.get("cuda", ())) == 1 == len(self._difference.ends[GOOD].spec.cuda):
            (document["cuda"],) = document["cuda"]  # a list's entry would be added to an inherited toolkit
        return "".join(f"# {reason}\n" for reason in dict.fromkeys(self._comments)) + as_yaml(document, compact=False)

    def undo(self, cause: Cause) -> None:
        firsts = [in_order(unit, self._changes, self._users)[0] for unit in cause.units]
        (culprit,) = cause.undone.intersection(firsts)
        together = " together with ".join(_label(self._changes[each]) for each in sorted(firsts, key=culprit.__ne__))
        sources = list(self._sources(culprit, set()))
        asked = [each for each in sorted(cause.held_back) if self._would_stay(each)]
        for name in dict.fromkeys([*sources, *asked]):
            label, verb = _label(self._changes[name]), "brings" if self._changes[culprit].old is None else "needs"
            reason = f"{together} breaks" if name == culprit else f"{label} {verb} {together}, which breaks"
            self._undo(name, f"{reason} {self._command}")

    def _sources(self, name: str, seen: set[str]) -> Iterator[str]:
        """A spec cannot forbid a package, so a new one is kept out by holding back whatever brought it."""
        if self._changes[name].old is not None or not (users := self._users([name])):
            yield name
            return
        seen.add(name)
        for user in sorted(users - seen):
            yield from self._sources(user, seen)

    def _would_stay(self, name: str) -> bool:
        """A resolver takes back what needs the culprit, unless the spec asks for it anew. apt and dnf never do."""
        key = self._difference.changes[name]
        good, bad = self._difference.parts[key]
        if key.kind != "package" or (key.group in PACKAGE_MANAGERS and good.payloads and bad.payloads):
            return True
        return bool(bad.values and _requirements(good) != _requirements(bad))

    def _undo(self, name: str, reason: str) -> None:
        key, change = self._difference.changes[name], self._changes[name]
        good, bad = self._difference.parts[key]
        if key.kind == "order":
            self.advice.append(f"Put `{key.name}` back in the order {change.old}.")
        elif not (good.payloads if key.kind == "package" else good):
            where = next((".".join(words(path[1:])) for path in bad.values if path[0] == "spec"), None)
            self.advice.append(
                f"Remove {where} from the spec." if where else f"Keep {change.name} out of {change.group}."
            )
        elif script := next(
            (each["script"] for each in good.values.values() if isinstance(each, dict) and "script" in each), None
        ):
            self.advice.append(f"Restore the earlier {script}, and the step that runs it.")
        elif values := self._package(key, reason) if key.kind == "package" else self._earlier(key, change):
            self._values |= values
            self._comments += (
                [] if any(isinstance(each, dict) and "reason" in each for each in values.values()) else [reason]
            )
        else:
            self.advice.append(f"A spec cannot pin {name}: keep the earlier lock, and upgrade only other packages.")

    def _earlier(self, key: Key, change: Change) -> dict[Path, Any]:
        """GOOD's lines, with the exact version where they may have only a prefix."""
        end, part = self._difference.ends[GOOD], self._difference.parts[key][GOOD]
        values = {path[1:]: value for path, value in part.values.items() if path[0] == "spec"}
        if key.kind == "system" and end.lock.base_image:
            values |= {path: end.lock.base_image for path in values if path[0] == "base"}
        for path in values:
            if key.kind == "toolkit":
                values[path] = values[path] | {"version": end.lock.versions[cuda_group(values[path]["version"])]}
            elif key.kind == "vendor" and path[-1] == "version":
                values[path] = version_of(part, end, change.name)
            elif path[0] == "downloads" and part.payloads:
                values[path] = values[path] | {"sha256": part.payloads[0].sha256}
        return values

    def _package(self, key: Key, reason: str) -> dict[Path, Any]:
        spec, (good, bad) = self._difference.ends[GOOD].spec, self._difference.parts[key]
        old = min(good.installed, key=lambda payload: payload.sha256 in bad.hashes)
        new = next((payload for payload in bad.installed if payload.kind == old.kind), None)
        rebuilt = new is not None and new.version == old.version
        kind, _, owner = key.group.partition(":")
        if kind == "tool":
            return {("tools", owner): old.version} if key.name == package_of(owner) and not rebuilt else {}
        if kind == "cuda":
            add_on = next(name for name, row in CUDA_PARTS.items() if row.own_version and name in key.name)
            return {("cuda", Item(owner)): {"version": owner, add_on: old.version}}
        if owner in spec.toolcache.entries():
            return {}
        default = key.group == DEFAULT_GROUP or kind in PACKAGE_MANAGERS
        if key.name == "python" and old.kind == "conda" and not rebuilt:
            return {("tools", "python") if default else ("environments", owner, "python"): old.version}
        if rebuilt and old.kind == "pypi" and old.source != GIT:  # a requirement cannot choose among wheels
            return {}
        entry = {"package": _requirement(old, _requirements(bad) or _requirements(good), rebuilt)}
        entry |= {"source": old.source} if old.source in spec.sources else {}
        holder = ("packages",) if default else ("environments", owner)
        return {(*holder, "pip" if old.kind == "pypi" else old.kind, Item(key.name)): entry | {"reason": reason}}


def _requirements(part: Part) -> list[str]:
    return [value["package"] if isinstance(value, dict) else value for value in part.values.values()]


def _requirement(old: Payload, written: list[str], rebuilt: bool) -> str:
    if old.kind == "conda":
        return f"{old.name}={old.version}={conda_build(old)}" if rebuilt else f"{old.name}=={old.version}"
    if old.kind != "pypi":
        return f"{old.name}={old.version}"
    extras = sorted({extra for text in written if "[" in text for extra in Requirement(text).extras})
    name = f"{old.name}[{','.join(extras)}]" if extras else old.name
    return f"{name} @ {old.url}" if old.source == GIT else f"{name}=={old.version}"


def _label(change: Change) -> str:
    if change.kind == "setting":
        return f"the {'loss' if change.new is None else 'change'} of {change.name}"
    return printable(f"the loss of {change.name}" if change.new is None else f"{change.name} {change.new}")
