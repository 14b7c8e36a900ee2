"""The reports that `verify` and `image` print and write."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import click

from cibake.base.errors import CibakeError, InputError, RefusedError
from cibake.cli import terminal
from cibake.cli.output import Result, emit, json_option
from cibake.project import Project
from cibake.records.finding import Finding
from cibake.records.recipe import Recipe
from cibake.records.shipped import load_locked_spec
from cibake.reports import annotations, junit, markdown, text
from cibake.reports.contents import line_of
from cibake.reports.outcome import Outcome

Command = TypeVar("Command", bound=Callable[..., Any])
_FILE = click.Path(dir_okay=False, path_type=Path)
_COLORS = {"FAIL": "red", "FAILED": "red", "WARN": "yellow", "WAIVED": "magenta", "PASSED": "green"}
_LABEL = re.compile(rf"(?m)^({'|'.join(_COLORS)})(?=  )")


def report_options(command: Command) -> Command:
    """The fields of `Reports`."""
    options = [
        click.option("--junit", type=_FILE, help="Also write the results as JUnit XML."),
        click.option("--html", type=_FILE, help="Also write one self-contained web page."),
        click.option("--summary", type=_FILE, help="Also add a Markdown summary to the end of FILE."),
        click.option("--annotations", is_flag=True, help="Also print the findings as GitHub annotations, on stderr."),
        click.option("-v", "--verbose", is_flag=True, help="Also list each check that passed."),
        json_option,
    ]
    for option in reversed(options):
        command = option(command)
    return command


@dataclass(frozen=True)
class Reports:
    junit: Path | None = None
    html: Path | None = None
    summary: Path | None = None
    annotations: bool = False
    as_json: bool = False
    verbose: bool = False

    def __post_init__(self) -> None:
        """A file that cannot be written should stop the command before a build, not after it."""
        for option, path in (("--junit", self.junit), ("--html", self.html), ("--summary", self.summary)):
            if path is None:
                continue
            with suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
            place = path if os.path.exists(path) else path.parent
            if os.path.isdir(path) or not os.path.isdir(path.parent) or not os.access(place, os.W_OK):
                raise InputError(f"{option} cannot write '{path}'", fix="name a file in a folder that you may write")

    def give(self, project: Project, outcome: Outcome, recipe: Recipe | None) -> int:
        """Writes and prints them, and returns the exit code."""
        result = self.write(project, outcome, recipe)
        emit(self.as_json, result.document, result.text)
        return result.code

    def write(self, project: Project, outcome: Outcome, recipe: Recipe | None, *, several: bool = False) -> Result:
        """Of `several` images, each has files of its own: report.xml becomes report-NAME.xml."""

        def save(path: Path, content: str) -> None:
            own = path.with_stem(f"{path.stem}-{outcome.name}") if several else path
            own.write_text(content, encoding="utf-8")

        if self.annotations:
            terminal.end_group()
            for line in annotations.render(outcome, _locator(project, recipe)):
                click.echo(line, err=True)
        if self.junit:
            save(self.junit, junit.render(outcome))
        if self.html:
            from cibake.reports import page  # Jinja2 is slow to import

            save(self.html, page.render(outcome, recipe))
        if self.summary:
            with self.summary.open("a", encoding="utf-8") as stream:
                stream.write(markdown.render(outcome))
        code = 0 if outcome.passed else RefusedError.exit_code
        return Result(outcome.model_dump(mode="json"), _colored(text.render(outcome, passes=self.verbose)), code)


def _colored(report: str) -> str:
    return _LABEL.sub(lambda label: click.style(label[0], fg=_COLORS[label[0]], bold=True), report)


def _locator(project: Project, recipe: Recipe | None) -> annotations.Locate:
    """A release outlives its spec, so the spec's lines are given only where the project still has them."""
    try:
        spec = load_locked_spec(project, recipe.name, recipe.target) if recipe else None
    except CibakeError:
        spec = None

    def locate(finding: Finding) -> str | None:
        where = spec and recipe and (line_of(finding, spec, recipe) or spec.where())
        return where if where and not os.path.isabs(where) else None

    return locate
