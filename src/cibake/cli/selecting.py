"""`cibake select`."""

import json
from pathlib import Path
from typing import Any

import click

from cibake import api
from cibake.catalog.channels import DEFAULT_CHANNEL
from cibake.cli.output import emit, json_option, table
from cibake.starter.pipelines import TASKS, child_pipeline

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command("select")
@click.argument("task", metavar="TASK", type=click.Choice(TASKS))
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--since", metavar="COMMIT", help="For review: the commit to compare with. Without it, all are selected.")
@click.option("--channel", default=DEFAULT_CHANNEL, show_default=True, help="For release and check.")
@click.option("--github-output", type=_FILE, metavar="FILE", help="Add the line images=[...] to FILE, for a matrix.")
@click.option("--gitlab-pipeline", type=_FILE, metavar="FILE", help="Write a child pipeline with each image's jobs.")
@json_option
def select_command(
    task: str, github_output: Path | None, gitlab_pipeline: Path | None, as_json: bool, **options: Any
) -> None:
    """List the images that a pipeline's TASK should work on, and why. A NAME is selected whatever its state.

    \b
    review   those that differ from a commit
    release  those that the channel lacks, and no rollback took off it
    check    those that are on the channel
    upgrade  all
    """
    choices = api.select(task, **options)
    selected = [choice.name for choice in choices if choice.selected]
    if github_output:
        with github_output.open("a", encoding="utf-8") as stream:
            stream.write(f"images={json.dumps(selected)}\n")
    if gitlab_pipeline:
        gitlab_pipeline.write_text(child_pipeline(task, selected), encoding="utf-8")
    rows = [(task if choice.selected else "skip", choice.name, choice.why) for choice in choices]
    document = {"selected": selected, "images": [choice.model_dump(mode="json") for choice in choices]}
    emit(as_json, document, table(rows) or "There is no image.")
