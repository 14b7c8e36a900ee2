"""Reads GitLab CI files: local includes, `extends`, `!reference`, defaults and `parallel:matrix`."""

import itertools
import re
from dataclasses import replace
from pathlib import Path

from cibake.base.errors import InputError
from cibake.spec.syntax import MAX_VALUES
from cibake.workarounds.model import LINUX, WINDOWS, hide
from cibake.workarounds.readers.dialects import guess_language
from cibake.workarounds.readers.script import Item, Script, read_documents
from cibake.workarounds.readers.shell import read_script
from cibake.workarounds.recognize import patches
from cibake.workarounds.scope import Scope, shown, system_named

MAX_COMBINATIONS, _MAX_EXTENDS, _MAX_REFERENCES = 200, 11, 10  # GitLab's own limits
_MAX_EXPANSIONS = 5  # of a variable within a variable
SCRIPTS = ("before_script", "script", "after_script")
_INHERITED = ("before_script", "after_script", "image", "tags")
_NOT_JOBS = {"default", "include", "stages", "variables", "workflow", "spec", "services", "cache", *_INHERITED}
_INPUT = re.compile(r"\$\[\[\s*inputs\.([\w-]+).*?\]\]")


def _merged(parent: Item, child: Item) -> Item:
    if not (parent.map and child.map):
        return child
    return replace(child, value=parent.map | {key: _merged(parent[key], item) for key, item in child.map.items()})


class Pipeline:
    def __init__(self, scope: Scope, documents: list[Item]) -> None:
        self._scope = scope
        self._included = {scope.path}
        self._inputs: dict[str, str] = {}
        self._jobs: dict[str, Item] = {}  # with what they extend
        self._values = 0  # that the script being read has expanded to
        self._top = self._with_includes(documents)

    def _at(self, item: Item, text: str, scope: Scope | None = None) -> Scope:
        return replace(scope or self._scope, path=item.path, line=item.line, text=text)

    def _with_includes(self, documents: list[Item]) -> Item:
        declared = documents[0]["spec"]["inputs"].map
        self._inputs = {name: item["default"].text for name, item in declared.items() if item["default"]} | self._inputs
        merged = Item(None, self._scope.path, 1)
        for include in documents[-1]["include"].entries:
            self._inputs |= {name: item.text for name, item in include["inputs"].map.items()}
            for path in self._files(include):
                if path not in self._included and (inner := read_documents(path)):
                    self._included.add(path)
                    self._scope.scan.files[shown(path)] = None
                    merged = _merged(merged, self._with_includes(inner))
        return _merged(merged, documents[-1])

    def _files(self, include: Item) -> list[Path]:
        name, root = (include.text or include["local"].text).lstrip("/"), self._scope.root
        names = [name]
        if "*" in name and ".." not in name:
            pattern = re.sub(r"\*\*(?!/)", "**/*", name)
            names = [path.relative_to(root).as_posix() for path in sorted(root.glob(pattern))]
        found = [path for name in names if name and (path := self._scope.locate(name))]
        if not found:
            named = name or next((item.text for item in include.map.values() if item.text), "a file")
            self._at(include, "include").unresolved(f"it includes {named}, which is not in the repository")
        return found

    def _extended(self, name: str, chain: tuple[str, ...] = ()) -> Item:
        if name in self._jobs:
            return self._jobs[name]
        job, merged = self._top[name], Item(None, self._scope.path, 1)
        for parent in job["extends"].entries:
            if not self._top[parent.text]:
                self._at(parent, f"extends: {parent.text}").unresolved(f"{parent.text} is defined elsewhere")
            elif parent.text not in chain and len(chain) < _MAX_EXTENDS:
                merged = _merged(merged, self._extended(parent.text, (*chain, name)))
            else:
                reason = f"it goes in a circle, or more than {_MAX_EXTENDS} levels deep"
                self._at(parent, f"extends: {parent.text}").unresolved(reason)
        return self._jobs.setdefault(name, _merged(merged, job))

    def _flat(self, item: Item, depth: int = 0) -> list[Item]:
        self._values += 1
        if self._values > MAX_VALUES:
            problem = f"its values and references expand past {MAX_VALUES:,} values"
            raise InputError(problem, where=f"{shown(item.path)}:{item.line}", fix="repeat less, or split the file")
        if item.tag == "!reference" and item.entries:
            name, *keys = (key.text for key in item.entries)
            target = self._extended(name)
            for key in keys:
                target = target[key]
            if not target:
                self._at(item, "!reference").unresolved(f"{name} is defined elsewhere")
            if depth < _MAX_REFERENCES:
                return self._flat(target, depth + 1)
            self._at(item, "!reference").unresolved(f"it goes more than {_MAX_REFERENCES} levels deep")
            return [Item(None, item.path, item.line)]
        if isinstance(item.value, list):
            return [line for entry in item.value for line in self._flat(entry, depth)]
        return [item]

    def read(self) -> None:
        names = [name for name, item in self._top.map.items() if name not in _NOT_JOBS and item.map]
        jobs = [name for name in names if not name.startswith(".")]
        for name in jobs or names:  # a file of templates alone is for other files to extend
            self._read_job(self._extended(name))

    def _read_job(self, job: Item) -> None:
        inherit = job["inherit"]["default"]
        kept = _INHERITED if not inherit or inherit.plain() is True else [key.text for key in inherit.entries]
        defaults = {key: item for key in kept if (item := self._top["default"][key] or self._top[key])}
        job, self._values = replace(job, value=defaults | job.map), 0
        lines = [line for key in SCRIPTS for line in self._flat(job[key]) if isinstance(line.value, Script)]
        rows = [
            dict(zip(entry.map, values, strict=True))
            for entry in job["parallel"]["matrix"].entries
            for values in itertools.islice(
                itertools.product(*(v.entries for v in entry.map.values())), MAX_COMBINATIONS + 1
            )
        ]
        if len(rows) > MAX_COMBINATIONS:
            reason = f"only the first {MAX_COMBINATIONS} combinations of this matrix were read"
            self._at(job["parallel"], "parallel").unresolved(reason)
        for row in rows[:MAX_COMBINATIONS] or [{}]:
            self._read_variant(job, lines, self._top["variables"].map | job["variables"].map | row)

    def _read_variant(self, job: Item, lines: list[Item], variables: dict[str, Item]) -> None:
        texts = {name: (item["value"] or self._flat(item)[0]).text for name, item in variables.items() if item.entries}

        def expanded(text: str, without: tuple[str, ...] = ()) -> str:
            def value(found: re.Match[str]) -> str:
                name = found[1] or found[2]
                known = name in texts and name not in without and len(without) < _MAX_EXPANSIONS
                return expanded(texts[name], (*without, name)) if known else hide(found[0])

            return re.sub(r"\$(?:\{(\w+)\}|(\w+))", value, _INPUT.sub(self._input, text))

        language = guess_language("\n".join(line.text for line in lines))
        image = expanded((job["image"]["name"] or job["image"]).text)
        tags = system_named(expanded(" ".join(tag.text for tag in job["tags"].entries)))
        on_windows = language == "powershell" or re.search("servercore|nanoserver", image)
        scope = self._scope.child()
        scope.systems = tags or (WINDOWS if on_windows else system_named(image) or (LINUX if image else None))
        for name, text in texts.items():
            patches.export(self._at(variables[name], f"{name}: {text}", scope), name, expanded(text, (name,)))
        # Entries are read as one script, since an `if` may span several.
        for path, group in itertools.groupby(lines, key=lambda line: line.path):
            scripts = [line.value.substituted(_INPUT, self._input) for line in group if isinstance(line.value, Script)]
            whole = Script("\n".join(one.text for one in scripts), [line for one in scripts for line in one.lines])
            read_script(replace(scope, path=path), whole, "powershell" if scope.systems == WINDOWS else "sh")

    def _input(self, found: re.Match[str]) -> str:
        return self._inputs.get(found[1], hide(found[0]))
