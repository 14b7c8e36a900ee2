"""Writes the manual's reference pages from the commands, the models and the table of checks. `make docs` runs it."""

import inspect
import json
import re
import sys
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import click

from cibake.cli.commands import COMMANDS, DEBUG, GROUPS, example
from cibake.cli.main import cibake
from cibake.platforms.targets import TARGETS
from cibake.reports.schema import Schema, spec_schema
from cibake.rules.checks import Check, shipped_checks
from cibake.settings import Settings
from cibake.spec.model import Spec

NOTICE = "<!-- Written by `make docs`, from the code. Do not edit. -->"
TYPES = {"string": "text", "integer": "number", "boolean": "true or false", "array": "list", "object": "map"}
# Options that most commands share, and that the page's introduction tells once.
COMMON = [
    ("--json", "Print one JSON document on stdout."),
    ("--target TARGET", "container, wine, vm or ami. The default suits the spec."),
]
LONGEST_CHOICE = 15  # values; a longer list has a table of its own in a guide
# The values of a check's `each` that do not read well after "Each".
RUNS_FOR = {
    "image": "Every image",
    "linux": "Linux",
    "windows": "Windows",
    "cmake": "CMake",
    "cmake and ninja": "CMake with Ninja",
    "cmake on windows": "Windows, with CMake",
    "windows, or pwsh": "Windows, and any image that pins `pwsh`",
    "python 3 on windows": "Windows, with Python 3",
    "python with packages": "Each environment with packages, and the system's `python3-*`",
    "windows machine": "A Windows machine",
    "windows machine without updates": "A Windows machine, unless `auto_updates`",
    "tool": "Each of `tools`, and nvcc, `git` and `aws_cli`",
    "debuggers": "`windows.debuggers`",
    "account": "Linux, and Windows machines",
    "sudo": "Linux, with `user.sudo`",
    "conda activation": "`packages.conda`",
    "long paths": "`windows.long_paths`",
    "visual studio": "Visual Studio",
    "one of several toolsets": "Each of several MSVC toolsets",
    "agent": "The agent",
    "agent on a machine": "The agent, on a machine",
    "agent on linux": "The agent, on Linux",
    "driver on linux": "A driver, on Linux",
    "docker": "`docker`",
    "docker with a driver": "`docker` with a driver",
    "toolkit and generator": "Each toolkit; with Visual Studio, again with its generator",
    "entrypoint": "`container.entrypoint`",
}


def page(title: str, introduction: str, sections: Iterable[str]) -> str:
    return "\n\n".join([NOTICE, f"# {title}", inspect.cleandoc(introduction).strip(), *sections]) + "\n"


def table(heads: list[str], rows: Iterable[Iterable[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in [heads, *rows]]
    return "\n".join([lines[0], "|---" * len(heads) + "|", *lines[1:]])


def codes(names: Iterable[object]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def link(text: str, heading: str) -> str:
    return f"[{text}](#{re.sub(r'[^a-z0-9_-]', '', heading)})"


def command_parts(name: str, command: click.Command) -> Iterator[str]:
    context = click.Context(command)
    if isinstance(command, click.Group):
        for inner, each in command.commands.items():
            yield from command_parts(f"{name} {inner}", each)
        return
    usage = " ".join(["cibake", name, *command.collect_usage_pieces(context)])
    yield "\n".join(["```", usage, *([example(name)] if name in COMMANDS else []), "```"])
    for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
        yield f"```{paragraph[1:]}\n```" if paragraph.startswith("\b") else paragraph
    options = [each for each in command.params if isinstance(each, click.Option) and each is not DEBUG]
    records = [record for each in options if (record := each.get_help_record(context)) and record not in COMMON]
    if records:
        yield table(["Option", "Does"], [(f"`{flags}`", text.removesuffix("  [x>=0]")) for flags, text in records])


def commands_page() -> str:
    rows = [(title, ", ".join(link(f"`{name}`", name) for name in names)) for title, names in GROUPS.items()]
    sections = [table(["Group", "Commands"], rows)]
    for name in COMMANDS:
        command = cibake.get_command(click.Context(cibake), name)
        assert command
        sections += [f"## {name}", *command_parts(name, command)]
    introduction = """
        Each command has its usage, an example and its options. Besides those, all take `--debug`, all except `run`
        and `shell` take `--json`, and most take `--target`. [The command line](../commands.md) covers these three,
        with names, output, exit codes and variables.
    """
    return page("Commands", introduction, sections)


def models_in(schema: Schema) -> list[str]:
    return re.findall(r"#/\$defs/(\w+)", json.dumps(schema))


def type_of(schema: Schema, headings: dict[str, str]) -> str:
    if "$ref" in schema:
        return link("keys", headings[models_in(schema)[0]])
    if "anyOf" in schema:
        return " or ".join(type_of(each, headings) for each in schema["anyOf"] if each.get("type") != "null")
    if schema.get("items", {}).get("enum") == list(TARGETS):
        return "list"
    if choices := schema.get("enum") or ("const" in schema and [schema["const"]]):
        return codes(choices) if len(choices) <= LONGEST_CHOICE else "names"
    inner = schema.get("items") or schema.get("additionalProperties")
    limits = [f", {word} {schema[key]}" for key, word in (("minimum", "from"), ("maximum", "up to")) if schema.get(key)]
    items = type_of(inner, headings) if isinstance(inner, dict) else "text"
    return TYPES[schema["type"]] + ("" if items == "text" else f" of {items}") + "".join(limits)


def default_of(key: str, model: Schema) -> str:
    value: Any = model["properties"][key].get("default")
    if key in model.get("required", ()):
        return "Required"
    # The stored default of a machine's `targets` is not what it means: its description says that.
    return "" if value in (None, []) or isinstance(value, dict) or key == "targets" else f"`{json.dumps(value)}`"


def key_tables(schema: Schema, short_forms: dict[str, str]) -> Iterator[str]:
    """A table for the top level, then one for each model, under the first key that takes it."""
    models = schema["$defs"]
    headings: dict[str, str] = {}
    shown: dict[str, Schema] = {"": schema}

    def visit(model: Schema, prefix: str) -> None:
        for key, field in model["properties"].items():
            for name in models_in(field):
                twin = (at for at, each in shown.items() if each["properties"] == models[name]["properties"])
                headings[name] = next(twin, prefix + key)
                if headings[name] not in shown:
                    shown[prefix + key] = models[name]
                    visit(models[name], f"{prefix}{key}.")

    def meaning(field: Schema) -> str:
        """pydantic leaves out a description that repeats its model's."""
        return str(field.get("description") or models[models_in(field)[0]]["description"])

    visit(schema, "")
    for heading, model in shown.items():
        yield f"## {heading or 'The top level'}"
        notes = [model.get("description"), short_forms.get(model["title"])] if heading else []
        if any(notes):
            yield " ".join(filter(None, notes))
        rows = [
            (f"`{key}`", type_of(field, headings), default_of(key, model), meaning(field))
            for key, field in sorted(model["properties"].items(), key=lambda item: item[0] == "targets")
        ]
        yield table(["Key", "Takes", "Default", "Meaning"], rows)


def spec_page() -> str:
    schema, written = Spec.model_json_schema(), spec_schema()
    for key in ("extends", "matrix"):  # the reader takes these before the model sees the rest
        kind = "string" if key == "extends" else "object"
        schema["properties"][key] = {"type": kind, "description": written["properties"][key]["description"]}
    pairs = re.findall(r'Short for \{(\w+): [^$]*\$ref": "#/\$defs/(\w+)', json.dumps(written))
    short_forms = {model: f"A single value is short for `{{{key}: VALUE}}`." for key, model in pairs}
    introduction = """
        Every key of `images/NAME.yaml`. [Writing a spec](../spec.md) explains them with examples, and
        [Steps](../steps.md), [Jobs](../jobs.md) and [A complete runner](../runner.md) cover their own.
    """
    return page("Spec keys", introduction, key_tables(schema, short_forms))


def settings_page() -> str:
    introduction = """
        `cibake.toml`, in the project's folder, holds what belongs to your site and not to an image. It is optional,
        and an unknown key is an error. Some settings have [a variable](../commands.md#variables) that overrides them.
    """
    return page("Settings", introduction, key_tables(Settings.model_json_schema(), {}))


def excuses(check: Check) -> str:
    """When "not run" does not stop a promotion."""
    ability = check.optional_without
    unable = [name for name, row in TARGETS.items() if ability and not getattr(row, ability)]
    reasons = [
        check.optional and "always",
        unable and f"on {codes(unable)}",
        check.needs and f"without {check.needs}",
        check.optional_if and f"if {check.optional_if}",
    ]
    text = "; ".join(filter(None, reasons))
    return text[:1].upper() + text[1:]


def checks_page() -> str:
    sections = []
    for suite, checks in groupby(shipped_checks().items(), key=lambda item: item[0].partition(".")[0]):
        rows = [
            (
                f"`{name}`" + (" ¹" if check.without_spec else " ²" if check.adopted else ""),
                RUNS_FOR.get(check.each, f"Each {check.each}"),
                check.catches,
                excuses(check),
            )
            for name, check in checks
        ]
        sections += [f"## {suite}", table(["Check", "Runs for", "Catches", "Optional"], rows)]
    introduction = """
        Every check of `cibake verify`, in the order in which they run. [Verifying an image](../checks.md) explains
        how they judge.

        - A failure stops a promotion, unless the spec [waives it](../rules.md#waivers). So does "not run", except in
          the cases under Optional.
        - ¹ also runs on an adopted image, and on a running machine with no spec. ² also runs on an adopted image.
        - A *machine* is an AMI or a VM, and a *toolkit* is one of `cuda`.
    """
    return page("Checks", introduction, sections)


PAGES = {"commands": commands_page, "spec": spec_page, "settings": settings_page, "checks": checks_page}

if __name__ == "__main__":
    for stem, write in PAGES.items():
        Path(sys.argv[1], f"{stem}.md").write_text(write(), encoding="utf-8")
