"""Gives a lock a spec. The lock says what its own spec asked for, and another spec supplies the rest."""

import re
from typing import Any

from pydantic import ValidationError

from cibake.base.errors import InputError
from cibake.base.problems import explain
from cibake.bisect.documents import document_of
from cibake.records.asked import asked
from cibake.records.lock import Section, download_group
from cibake.records.recipe import Recipe
from cibake.records.requirements import REQUIREMENTS
from cibake.spec.model import Spec

_PACKAGE = re.compile(r"(?:packages|environments\.(.+?))\.(conda|pip|apt|dnf)\..+")
_REPLACED = ("tools", "toolcache", "packages", "cuda", "base", "repositories")


def recipe_for_lock(name: str, target: str, spec: Spec | None, section: Section, shown: str) -> Recipe:
    """`spec` is narrowed to the target."""
    recipe = Recipe(name=name, target=target, spec=spec or Spec(os=section.os, arch=section.arch), lock=section)
    if asked(recipe.spec) == {key: value for key, value in section.asked.items() if key != REQUIREMENTS}:
        return recipe
    return recipe.model_copy(update={"spec": validated(_as_asked(document_of(recipe)["spec"], section), shown)})


def validated(document: dict[str, Any], shown: str) -> Spec:
    try:
        return Spec.model_validate(document)
    except ValidationError as error:
        fix = "name a spec that suits it with --image, or bisect two releases"
        raise InputError(f"no image can be made of it: {explain(Spec, error)[1]}", where=shown, fix=fix) from None


def _as_asked(given: dict[str, Any], section: Section) -> dict[str, Any]:
    spec = {key: value for key, value in given.items() if key not in _REPLACED}
    spec |= {"os": section.os, "arch": section.arch, "environments": {}}
    for key, value in section.asked.items():
        top, _, rest = key.partition(".")
        if top in ("tools", "base"):
            spec.setdefault(top, {})[rest] = value
        elif top == "toolcache":
            spec.setdefault(top, {})[rest] = value.split(", ")
        elif top == "repositories":
            spec[top] = value.split(", ")
        elif key == "cuda":
            spec[key] = [_toolkit(pin, given.get("cuda", []), section) for pin in value.split(", ")]
        elif found := _PACKAGE.fullmatch(key):
            holder = spec["environments"].setdefault(found[1], {}) if found[1] else spec.setdefault("packages", {})
            package, _, source = value.partition(" from ")
            holder.setdefault(found[2], []).append({"package": package, "source": source or None})
        elif top == "environments":
            spec["environments"].setdefault(rest.removesuffix(".python"), {})["python"] = value
    for name, environment in spec["environments"].items():
        environment["prefix"] = given.get("environments", {}).get(name, {}).get("prefix")
    spec["prefixes"] = {
        tool: place for tool, place in spec.get("prefixes", {}).items() if tool in spec.get("tools", {})
    }
    spec["downloads"] = [each for each in spec.get("downloads", []) if section.group(download_group(each["name"]))]
    spec["glibc"] = {"floor": spec.get("glibc", {}).get("floor")}
    spec["imports"] = []
    return spec


def _toolkit(pin: str, given: list[dict[str, Any]], section: Section) -> dict[str, Any]:
    same = [
        toolkit for toolkit in given if toolkit["version"] == pin or (len(given) == 1 and section.asked["cuda"] == pin)
    ]
    toolkit = {key: value for each in same for key, value in each.items() if key in ("prefix", "default")}
    toolkit |= {key: section.asked.get(f"cuda.{pin}.{key}") for key in ("cudnn", "nccl", "redist")}
    return toolkit | {"version": pin, "components": section.asked[f"cuda.{pin}.components"].split(", ")}
