"""`migrate`."""

import click

from cibake import api
from cibake.cli.output import TerminalProgress, emit, json_option
from cibake.cli.several import named_or_all


@click.command("migrate")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@json_option
def migrate_command(names: tuple[str, ...], as_json: bool) -> None:
    """Move this machine's catalog of containers to the registry or to S3, whichever cibake.toml names.

    It merges with what is there, or refuses if the two contradict each other. It is safe to interrupt and to repeat.
    """
    progress = TerminalProgress()
    moved = [image for name in named_or_all(names) for image in api.migrate(name, progress=progress)]
    for image in moved:
        for warning in image.warnings:
            progress.warn(f"{image.name}: {warning}")
    lines = [f"{image.name} is now in {image.location}\n  The local copy is kept as {image.backup}" for image in moved]
    text = "\n".join(lines) or "This machine has nothing left to move."
    emit(as_json, {"images": [image.model_dump(mode="json") for image in moved]}, text)
