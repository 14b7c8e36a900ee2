"""Divides the difference between two recipes into changes, and makes the recipe that has some of them.

Each payload and each value of a recipe belongs to one part: a package, a toolkit, a step, a variable. A change is a
part that differs between the ends.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any, Literal, NamedTuple

from cibake.base.values import version_key
from cibake.bisect.documents import NAMED_BY, Item, Path, document_of, interleaved, leaves, nested, words
from cibake.diff.contents import DEFAULT_GROUP
from cibake.platforms.compatibility import CUDA_PARTS
from cibake.platforms.systems import PACKAGE_MANAGERS
from cibake.platforms.tools import package_of
from cibake.records import lock as groups
from cibake.records.lock import Payload
from cibake.records.recipe import Recipe

GOOD, BAD = 0, 1


class Key(NamedTuple):
    kind: Literal["package", "group", "toolkit", "vendor", "system", "setting", "order", "shared"]
    name: str = ""
    group: str = ""

    def __str__(self) -> str:
        name = f"order of {self.name}" if self.kind == "order" else self.name or self.kind
        return f"{name} ({self.group})" if self.group else name


SYSTEM = Key("system")
_SHARED = Key("shared")  # it shapes no image, so every trial has it from either end
_VC_RUNTIME = Key("vendor", "windows.vc_redist")
_ONLY_CHECKED = ("description", "imports", "smoke", "waivers", "temp", "gpu", "companions")
# What these keys of a download, a toolkit or a vendor's entry decide shows in its payloads.
_LOCKED = {"version", "url", "sha256", "installer_url", "components", "redist", "targets"}
_ADD_ONS = [name for name, row in CUDA_PARTS.items() if row.own_version]


@dataclass
class Part:
    """What one end has of a part."""

    payloads: list[Payload] = field(default_factory=list)
    values: dict[Path, Any] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.payloads or self.values)

    @property
    def installed(self) -> list[Payload]:
        """What goes on top of the base replaces the base's copy."""
        ordered = sorted(self.payloads, key=lambda payload: payload.group != groups.BASE)
        return list({(payload.kind, payload.name): payload for payload in ordered}.values())

    @property
    def hashes(self) -> set[str]:
        return {payload.sha256 for payload in self.installed}

    @property
    def settings(self) -> dict[str, Any]:
        """The values that the payloads do not show."""
        found: dict[str, Any] = {}
        for path, value in self.values.items():
            if path[0] == "spec":
                found |= value if isinstance(value, dict) else {words(path)[-1]: value}
        return {key: value for key, value in found.items() if key not in {*_LOCKED, *_ADD_ONS}}


class Difference:
    def __init__(self, good: Recipe, bad: Recipe) -> None:
        self.ends = (good, bad)
        locks = (good.lock, bad.lock)
        self._same_system = all(
            getattr(good.lock, key) == getattr(bad.lock, key) for key in ("os", "base_image", "base_packages")
        )
        self._in_both = set.intersection(*({payload.group for payload in lock.payloads} for lock in locks))
        self._toolkits = _toolkits(good, bad)
        vendors = [item for end in self.ends for item in end.spec.vendors]
        self._vendors = {groups.vendor_group(item.name): Key("vendor", ".".join(item.key)) for item in vendors}
        self._vendors[groups.VC_RUNTIME] = _VC_RUNTIME
        self.parts: dict[Key, tuple[Part, Part]] = defaultdict(lambda: (Part(), Part()))
        self.names: dict[str, tuple[list[str], list[str]]] = {key: ([], []) for key in NAMED_BY}
        for side, end in enumerate(self.ends):
            self._divide(side, end)
        differing = [key for key in self.parts if self._differs(key)]
        differing += [Key("order", key) for key, names in self.names.items() if _is_reordered(*names)]
        self.changes = {str(key): key for key in differing}

    def owner(self, group: str, name: str = "") -> Key:
        """The part that holds a payload, or without a name, a whole group."""
        if group == groups.BASE or group in PACKAGE_MANAGERS:
            return Key("package", name, self.ends[GOOD].spec.system.package_manager) if self._same_system else SYSTEM
        if group in (groups.GUEST, groups.STEP_SHELL):
            return _SHARED
        has_own_version = group in self._toolkits and any(add_on in name for add_on in _ADD_ONS)
        if name and group in self._in_both and (has_own_version or group.startswith(("environment:", "tool:"))):
            return Key("package", name, group)
        return self._toolkits.get(group) or self._vendors.get(group) or Key("group", group)

    def recipe(self, chosen: Collection[str]) -> Recipe:
        """GOOD with these changes. Raises pydantic's ValidationError if their spec is not valid."""
        if len(chosen) in (0, len(self.changes)):
            return self.ends[BAD if chosen else GOOD]
        taken = {self.changes[change] for change in chosen}
        values = self.parts[_SHARED][BAD].values | self.parts[_SHARED][GOOD].values
        for key, sides in self.parts.items():
            values |= sides[key in taken].values
        orders: dict[Path, list[str]] = {
            ("spec", key): interleaved(*(reversed(names) if Key("order", key) in taken else names))
            for key, names in self.names.items()
        }
        document = nested(values, orders)
        document["lock"] |= {"asked": self.ends[GOOD].lock.asked, "payloads": self._payloads(taken)}
        return Recipe.model_validate(document)

    def _payloads(self, taken: set[Key]) -> list[Payload]:
        def base_of(key: Key) -> list[Payload]:
            return [payload for payload in self.parts[key][GOOD].payloads if payload.group == groups.BASE]

        # A base is slow to make, so its updates go on top of GOOD's. Only a new one can lack a package.
        keeps_base = self._same_system and not any(base_of(key) and not self.parts[key][BAD].payloads for key in taken)
        found = []
        for key, sides in list(self.parts.items()):
            if keeps_base and key in taken and key.group in PACKAGE_MANAGERS:
                base = base_of(key)
                on_top = [each for each in sides[BAD].installed if each.sha256 not in {old.sha256 for old in base}]
                found += [*base, *(each.model_copy(update={"group": key.group}) for each in on_top)]
            else:
                found += sides[key in taken].payloads
        have = {payload.group for payload in found}
        found += [payload for payload in self.parts[_SHARED][BAD].payloads if payload.group not in have]
        return sorted(found, key=lambda payload: (payload.group, payload.kind, payload.name))

    def _divide(self, side: int, end: Recipe) -> None:
        for payload in end.lock.payloads:
            self.parts[self.owner(payload.group, payload.name)][side].payloads.append(payload)
        document = document_of(end)
        del document["lock"]["payloads"], document["lock"]["asked"]
        for holder in (document["spec"], *document["spec"].get("environments", {}).values()):
            for key in _ONLY_CHECKED:
                holder.pop(key, None)
        for path, value in leaves(document):
            self.parts[self._owner_of_value(path)][side].values[path] = value
            if isinstance(path[-1], Item) and path[1] in self.names:
                self.names[str(path[1])][side].append(path[-1].name)

    def _owner_of_value(self, path: Path) -> Key:
        setting = Key("setting", ".".join(words(path[1:])))

        def within(group: str) -> Key:
            return setting if group in self._in_both else self.owner(group)

        match words(path):
            case ["spec", "os" | "arch" | "base" | "glibc" | "repositories", *_]:
                return SYSTEM
            case ["lock", "os" | "arch" | "base_image" | "base_packages", *_]:
                return SYSTEM
            case ["lock", "versions" | "components", group] if group in self._toolkits:
                return self.owner(group)
            case ["lock", "versions", name]:
                return Key("setting", name)
            case ["spec", "tools", "python"]:
                return self.owner(DEFAULT_GROUP, "python")
            case ["spec", "tools", tool]:
                return self.owner(groups.tool_group(tool), package_of(tool))
            case ["spec", "prefixes", tool]:
                return within(DEFAULT_GROUP if tool == "python" else groups.tool_group(tool))
            case ["spec", "packages", manager, name]:
                return self.owner(manager if manager in PACKAGE_MANAGERS else DEFAULT_GROUP, name)
            case ["spec", "environments", environment, "python" as name] | [
                "spec",
                "environments",
                environment,
                _,
                name,
            ]:
                return self.owner(groups.environment_group(environment), name)
            case ["spec", "environments", environment, *_]:
                return within(groups.environment_group(environment))
            case ["spec", "toolcache", tool, pin]:
                return self.owner(groups.environment_group(f"toolcache-{tool}-{pin}"))
            case ["spec", "cuda", pin]:
                return self.owner(groups.cuda_group(pin))
            case ["spec", "downloads", name]:
                return self.owner(groups.download_group(name))
            case ["spec", "windows", "vc_runtime"]:
                return _VC_RUNTIME
            case ["spec", key, *_] if key != "sources":
                return next(
                    (each for each in self._vendors.values() if setting.name.startswith(f"{each.name}.")), setting
                )
        return _SHARED

    def _differs(self, key: Key) -> bool:
        good, bad = self.parts[key]
        match key.kind:
            case "shared":
                return False
            case "system":
                return not self._same_system
            case "setting":
                return good.values != bad.values
        return good.hashes != bad.hashes or (key.kind != "package" and good.settings != bad.settings)


def _toolkits(good: Recipe, bad: Recipe) -> dict[str, Key]:
    """By group. A toolkit that takes another's place is one change with it."""
    old, new = (
        {version_key(end.lock.versions[group])[:2]: group for group in _cuda_groups(end)} for end in (good, bad)
    )
    pairs: list[tuple[str | None, str | None]] = [(old[minor], new[minor]) for minor in old if minor in new]
    gone, came = ([own[minor] for minor in sorted(own.keys() - other)] for own, other in ((old, new), (new, old)))
    pairs += zip_longest(gone, came)
    return {group: Key("toolkit", pair[GOOD] or group) for pair in pairs for group in pair if group}


def _cuda_groups(recipe: Recipe) -> list[str]:
    return [groups.cuda_group(toolkit.version) for toolkit in recipe.spec.cuda]


def _is_reordered(old: list[str], new: list[str]) -> bool:
    return [name for name in old if name in new] != [name for name in new if name in old]
