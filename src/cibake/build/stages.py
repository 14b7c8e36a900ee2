"""Divides a build into stages, and names each by all that goes into it.

The playbooks have five parts. A part reads nothing but its own variables, so its key is a digest of these, of the
code that it runs and of the key before it. A stage is one run of Packer over one or more parts, and has the key
of its last.
"""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from cibake.base import resources
from cibake.base.files import source_digest
from cibake.base.model import digest
from cibake.build.builder import LAST_PART, Builder, Stage
from cibake.build.render import source_arguments
from cibake.build.staging import Inputs
from cibake.build.variables import PARTS, playbook_variables
from cibake.guest import steps
from cibake.plan.plan import Plan
from cibake.project import Project
from cibake.records.lock import BASE, COLLECTIONS, GUEST


def plan_stages(target: Builder, plan: Plan) -> list[Stage]:
    """It needs no download."""
    project, boundaries = target.project, target.stage_boundaries(plan)
    start = [payload.sha256 for payload in (*plan.lock.group(BASE), *plan.lock.group(GUEST))]
    origin = [target.name, target.origin(plan), source_arguments(project, target.name), shared_code(target)]
    key = base = digest([origin, plan.spec.os, plan.spec.arch, plan.lock.base_image, start])
    stages: list[Stage] = []
    parts: list[str] = []
    inputs = Inputs(project, plan)
    for part in PARTS:
        parts.append(part)
        roles = _own_roles(project, plan) if part == LAST_PART else []
        own = [playbook_variables(plan, inputs, [part]), code_of_part(plan, part), roles]
        key = digest([key, *own])
        if part in boundaries or part == LAST_PART:
            stages.append(Stage(tuple(parts), key[:32], inputs.payloads, inputs.prefixes, digest([base, own])[:32]))
            parts, inputs = [], Inputs(project, plan)
    return stages


def _own_roles(project: Project, plan: Plan) -> list[object]:
    """A role may use any other role or collection of the project."""
    if not plan.spec.roles:
        return []
    folders = [*(role.role for role in plan.spec.roles), "roles", "collections"]
    return [
        [role.model_dump(mode="json") for role in plan.spec.roles],
        [source_digest(project.root / folder) for folder in folders],
        [payload.sha256 for payload in plan.lock.group(COLLECTIONS)],
    ]


_PACKAGE = Path(steps.__file__).parents[2]
_COLLECTION = "collections/ansible_collections/cibake/guest"
# What turns payloads into an image on every target. What variables.py and its like derive is in the key itself.
_SHARED = ("build/ansible.py", "build/conda.py", "build/staging.py", "ansible/*", "packer/common.hcl.j2")
_NAMED = re.compile(r"cibake\.guest\.(\w+)")
_IMPORTED = re.compile(r"(?m)^ *from cibake\.([\w.]+) import ([\w, ]*)")


def _digests(paths: Iterable[Path]) -> list[str]:
    return sorted(source_digest(path) for path in set(paths))


def shared_code(target: Builder) -> list[str]:
    """What every stage on that target runs."""
    patterns = (*_SHARED, f"packer/{target.name}.*", *target.build_code)
    paths = [path for root in (_PACKAGE, resources.TEMPLATES) for pattern in patterns for path in root.glob(pattern)]
    server = _with_imports(_PACKAGE / f"guest/{name}.py" for name in ("serve", "listen", "step"))
    return _digests([*paths, *server, resources.PLAYBOOKS / _COLLECTION / "plugins"])


def code_of_part(plan: Plan, part: str) -> list[object]:
    """The part's tasks, the roles that these name, and the install steps that those name."""
    playbooks = resources.PLAYBOOKS
    if part == LAST_PART and plan.spec.roles:  # a user's role may call any of ours
        every = _with_imports([*_PACKAGE.glob("guest/steps/*.py"), _PACKAGE / "guest/watch.py"])
        return [_digests([playbooks, _PACKAGE / "guest/steps", *every])]
    names = [f"{plan.spec.family}.yml", *(["seal.yml"] if plan.machine else [])]
    plays = [play for name in names for play in _plays((playbooks / name).read_text("utf-8"))]
    tasks = [task for play in plays for task in play["tasks"] if task["tags"] in (part, "always")]
    roles: set[Path] = set()
    modules: set[Path] = set()
    waiting = set(_NAMED.findall(str(tasks)))
    while waiting:
        name = waiting.pop()
        if (module := _PACKAGE / f"guest/{steps.module_of(name).replace('.', '/')}.py").is_file():
            modules.add(module)
        if (role := playbooks / _COLLECTION / "roles" / name).is_dir() and role not in roles:
            roles.add(role)
            waiting.update(
                each for path in role.glob("[th]*/*.yml") for each in _NAMED.findall(path.read_text("utf-8"))
            )
    scripts = [_PACKAGE / "guest/steps/scripts"] if plan.windows else []
    return [tasks, _digests([*roles, *_with_imports(modules), *scripts])]


@cache
def _plays(text: str) -> list[dict[str, Any]]:
    return list(YAML(typ="safe").load(text))


def _with_imports(modules: Iterable[Path]) -> set[Path]:
    found: set[Path] = set()
    waiting = set(modules)
    while waiting:
        found.add(module := waiting.pop())
        for source, names in _IMPORTED.findall(module.read_text("utf-8")):
            place = _PACKAGE.joinpath(*source.split("."))
            for each in (place, *(place / name.strip() for name in names.split(",") if name.strip())):
                waiting |= {path for path in (each.with_suffix(".py"), each / "__init__.py") if path.is_file()} - found
    return found
