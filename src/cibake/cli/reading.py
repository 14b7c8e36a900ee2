"""`diff`, `sbom`, `workarounds`, `schema` and `doctor`."""

import json
from pathlib import Path

import click

from cibake import api
from cibake.base.errors import InputError, RefusedError, ToolError
from cibake.cli.output import TerminalProgress, emit, emit_json, json_option, target_option
from cibake.cli.several import only_one
from cibake.diff.render import as_markdown, as_text
from cibake.reports.schema import SCHEMAS

_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red", "not checked": "cyan"}


@click.command("diff")
@click.argument("old", metavar="A")
@click.argument("new", metavar="B")
@target_option
@click.option("--markdown", is_flag=True, help="Print Markdown, for a pull request.")
@click.option("--offline", is_flag=True, help="Do not ask conda-forge what an export's packages need.")
@json_option
def diff_command(old: str, new: str, target: str | None, markdown: bool, offline: bool, as_json: bool) -> None:
    """Show what changed from A to B, the riskiest first.

    Each is a release (NAME, NAME:TAG or NAME@CHANNEL), a lock file, or a conda environment's export.
    """
    if markdown and as_json:
        raise InputError("--markdown and --json cannot both be printed", fix="choose one")
    diff = api.diff(only_one(old), only_one(new), target=target, offline=offline, progress=TerminalProgress())
    emit(as_json, diff.model_dump(mode="json"), as_markdown(diff) if markdown else as_text(diff))


@click.command("sbom")
@click.argument("ref")
@target_option
@json_option
def sbom_command(ref: str, target: str | None, as_json: bool) -> None:
    """Print a release's bill of materials as CycloneDX JSON. REF is NAME, NAME:TAG or NAME@CHANNEL."""
    emit_json(api.sbom(only_one(ref), target=target))


@click.command("workarounds")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--image", metavar="REF", help="Say which of the workarounds this image makes unnecessary.")
@click.option("--check", is_flag=True, help="Exit 1 if a job installs or patches what the image already has.")
@target_option
@json_option
def workarounds_command(
    paths: tuple[Path, ...], image: str | None, check: bool, target: str | None, as_json: bool
) -> int:
    """Find per-job installs and patches in CI files, and in the scripts that they call. Nothing is run.

    PATH is a folder, a GitHub Actions or GitLab CI file, a Dockerfile, or a sh, PowerShell, cmd or Python script.
    REF is NAME (its newest build, or else its spec and lock), NAME:TAG or NAME@CHANNEL.
    """
    if check and not image:
        raise InputError("--check needs an image", fix="add --image NAME")
    report = api.workarounds(paths, image=image and only_one(image), target=target)
    emit(as_json, as_json and report.document(), report.text())
    return RefusedError.exit_code if check and report.counts["covered"] else 0


@click.command("schema")
@click.argument("kind", type=click.Choice(list(SCHEMAS)))
@json_option
def schema_command(kind: str, as_json: bool) -> None:
    """Print the JSON Schema of a spec, for editors, or of what `verify --json` prints."""
    click.echo(json.dumps(api.schema(kind), indent=2))


@click.command("doctor")
@click.option("--target", metavar="TARGET", help="Look at this target alone.")
@click.option("--aws", is_flag=True, help="Also check the AWS account: credentials, bucket, permissions and quotas.")
@json_option
def doctor_command(target: str | None, aws: bool, as_json: bool) -> int:
    """Explain what this machine can build, and how to fix what it cannot.

    Exits with 0 if TARGET is usable, or without one, if any target is. Otherwise exits with 3.
    """
    found, lines = api.doctor(target=target, aws=aws), []
    width = len("not checked") if aws else 8
    targets = {
        f"{name}: {'' if each.usable else 'not '}usable": each.observations for name, each in found.targets.items()
    }
    for title, observations in ({"This machine": found.machine} | targets).items():
        lines += ["", click.style(title, bold=True)]
        for seen in observations:
            lines.append(
                f"  {click.style(f'{seen.state:{width}}', fg=_COLOURS[seen.state])} {seen.subject:9} {seen.text}"
            )
            lines += [f"  {'':{width}} {'fix':9} {seen.fix}"] if seen.fix else []
    emit(as_json, found.model_dump(), "\n".join(lines[1:]))
    return 0 if found.usable else ToolError.exit_code
