"""Reads GitHub Actions workflows and composite actions, once for each combination of a job's matrix."""

import itertools
import math
import os
from dataclasses import dataclass, field, replace
from typing import Any

from cibake.workarounds.model import ANY, LINUX, WINDOWS
from cibake.workarounds.readers.dialects import guess_language
from cibake.workarounds.readers.expressions import Closed, as_text, expand, expand_value, may_hold
from cibake.workarounds.readers.script import Item, Script, read_documents
from cibake.workarounds.readers.shell import read_script
from cibake.workarounds.recognize import actions, patches
from cibake.workarounds.scope import Scope, narrowed, program_name, shown, system_named

MAX_COMBINATIONS = 256  # GitHub's own limit
_BEFORE_EXCLUDING = 20 * MAX_COMBINATIONS
_RUNNER_OS = {"linux": "Linux", "windows": "Windows", "macos": "macOS"}
_LANGUAGES = {"pwsh": "powershell", "powershell": "powershell", "cmd": "cmd", "python": "python", "python3": "python"}


def _axes(matrix: Any) -> dict[str, list[Any]]:
    given = matrix.items() if isinstance(matrix, dict) else ()
    return {key: v if isinstance(v, list) else [v] for key, v in given if key not in ("include", "exclude")}


def combinations(matrix: Any) -> list[dict[str, Any]]:
    """What `exclude` and `include` make of the axes. An axis that is not known leaves its key unknown."""
    if not isinstance(matrix, dict):
        return [{}] if matrix else [Closed()]
    axes = _axes(matrix)

    def rules(key: str) -> list[dict[str, Any]]:
        return [rule for rule in matrix[key] if isinstance(rule, dict)] if isinstance(matrix.get(key), list) else []

    product = itertools.islice(itertools.product(*axes.values()), _BEFORE_EXCLUDING) if axes else ()
    rows = [Closed(zip(axes, values, strict=True)) for values in product]
    rows = [row for row in rows if not any(all(row.get(k) == v for k, v in rule.items()) for rule in rules("exclude"))]
    added = []
    for rule in rules("include"):
        fitting = [row for row in rows if all(row[key] == value for key, value in rule.items() if key in axes)]
        for row in fitting:
            row.update(rule)
        if not fitting:
            added.append(Closed(rule))
    return [*rows, *added] or [{}]


@dataclass
class _Job:
    scope: Scope
    inputs: dict[str, Any]
    inputs_are_given: bool  # rather than defaults, which a caller may change
    matrix: dict[str, Any] = field(default_factory=dict)
    defaults: dict[str, Item] = field(default_factory=dict)
    seen: set[object] = field(default_factory=set)

    def contexts(self, system: str | None = None) -> dict[str, Any]:
        systems = {system} if system else self.scope.systems or ANY
        runner = {"os": _RUNNER_OS[next(iter(systems))]} if len(systems) == 1 else {}
        return {"matrix": self.matrix, "env": self.scope.variables, "inputs": self.inputs, "runner": runner}

    def value(self, item: Item) -> Any:
        return expand_value(item.plain(), self.contexts())

    def where_true(self, condition: Item) -> "_Job | None":
        """A copy for the systems on which `if:` may hold."""
        inputs = {} if self.inputs_are_given else {"inputs": None}
        allowed = frozenset(name for name in ANY if may_hold(condition.text, self.contexts(name) | inputs))
        scope = replace(self.scope.child(), systems=narrowed(self.scope.systems, allowed))
        return None if scope.systems == frozenset() else replace(self, scope=scope)

    def set_variables(self, env: Item) -> None:
        for name, item in env.map.items():
            patches.export(self.scope.at(item.line, f"{name}: {item.text}"), name, as_text(self.value(item)))


def _inputs(declared: Item, given: dict[str, Any] | None) -> dict[str, Any]:
    defaults = {name: expand_value(item["default"].plain(), {}) for name, item in declared.map.items()}
    if given is None:
        return {name: value for name, value in defaults.items() if value != ""}
    return Closed(defaults | given)


def read_workflow(scope: Scope, workflow: Item, given: dict[str, Any] | None = None) -> None:
    triggers = workflow["on"]
    inputs = _inputs(triggers["workflow_call"]["inputs"] or triggers["workflow_dispatch"]["inputs"], given)
    for definition in workflow["jobs"].map.values():
        template = _Job(scope, inputs, given is not None)
        template.defaults = workflow["defaults"]["run"].map | definition["defaults"]["run"].map
        rows = combinations(matrix := template.value(definition["strategy"]["matrix"]))
        if len(rows) > MAX_COMBINATIONS or math.prod(map(len, _axes(matrix).values())) > _BEFORE_EXCLUDING:
            reason = f"only the first {min(len(rows), MAX_COMBINATIONS)} combinations of this matrix were read"
            scope.at(definition["strategy"].line, "strategy").unresolved(reason)
        for row in rows[:MAX_COMBINATIONS]:
            if job := replace(template, matrix=row).where_true(definition["if"]):
                _read_job(job, workflow, definition)


def _read_job(job: _Job, workflow: Item, definition: Item) -> None:
    if definition["uses"]:
        _read_local(job, definition, [""])
        return
    labels = as_text(job.value(definition["runs-on"]))
    job.scope.systems = system_named(labels) or (LINUX if job.value(definition["container"]) else None)
    if runner := job.contexts()["runner"]:
        job.scope.variables["RUNNER_OS"] = runner["os"]
    for env in (workflow["env"], definition["container"]["env"], definition["env"]):
        job.set_variables(env)
    _read_steps(job, definition["steps"])


def read_action(scope: Scope, action: Item, given: dict[str, Any] | None = None) -> None:
    _read_steps(_Job(scope, _inputs(action["inputs"], given), given is not None), action["runs"]["steps"])


def _read_steps(job: _Job, steps: Item) -> None:
    for definition in steps.entries:
        if not (step := job.where_true(definition["if"])):
            continue
        step.set_variables(definition["env"])
        uses = definition["uses"]
        if isinstance(definition["run"].value, Script):
            job.scope.variables |= _run(step, definition, definition["run"].value)
        elif uses.text.startswith(("./", ".\\")):
            _read_local(step, definition, ["/action.yml", "/action.yaml"])
        elif uses:
            given = {name: as_text(step.value(item)) for name, item in definition["with"].map.items()}
            for name in actions.recognize(step.scope.at(uses.line, f"uses: {uses.text}"), uses.text, given):
                if isinstance(script := definition["with"][name].value, Script):
                    _run(step, definition["with"], script)


def _run(step: _Job, definition: Item, script: Script) -> dict[str, str]:
    scope, settings = step.scope, step.defaults | definition.map
    script = expand(script, step.contexts())
    shell, folder = (
        as_text(step.value(settings[key])) if key in settings else "" for key in ("shell", "working-directory")
    )
    if shell.strip():
        language = _LANGUAGES.get(program_name(shell.split()[0]), "sh")
    else:
        language = {WINDOWS: "powershell", None: guess_language(script.text)}.get(scope.systems, "sh")
    if language in ("cmd", "powershell") and scope.systems is None and not shell.startswith("pwsh"):
        scope.systems = WINDOWS
    scope.folder = scope.locate(folder or ".", os.path.isdir) or scope.folder
    exports: dict[str, str] = {}
    # Most combinations of a matrix give a step the same text.
    key = (script.lines[0], script.text, language, scope.systems, scope.folder, *scope.variables.items())
    if key not in step.seen or "GITHUB_ENV" in script.text:
        step.seen.add(key)
        read_script(scope, script, language, exports)
    return exports


def _read_local(job: _Job, definition: Item, endings: list[str]) -> None:
    uses, scope = definition["uses"], job.scope
    scope.at(uses.line, f"uses: {uses.text}")
    path = next(filter(None, (scope.locate(uses.text.rstrip("/") + ending) for ending in endings)), None)
    if path is None:
        scope.unresolved(f"it calls {uses.text.partition('@')[0]}, which is not in the repository")
    elif path not in (*scope.callers, scope.path):
        scope.scan.files[shown(path)] = None
        given = job.value(definition["with"])
        for document in read_documents(path):
            read = read_workflow if document["jobs"] else read_action
            read(scope.entering(path), document, given if isinstance(given, dict) else {})
