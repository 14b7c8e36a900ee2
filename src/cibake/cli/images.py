"""`build`, `image`, `verify`, `adopt` and `render`."""

from pathlib import Path
from typing import Any, TextIO

import click

from cibake import api
from cibake.cli.output import Result, TerminalProgress, describe_release, emit, json_option, target_option
from cibake.cli.reports import Reports, report_options
from cibake.cli.several import for_each, is_several, names_argument, only_one

twice_option = click.option("--twice", is_flag=True, help="Run the playbook again, and fail if that changes anything.")
offline_option = click.option("--offline", is_flag=True, help="Download nothing: use only what the cache holds.")
fresh_option = click.option("--fresh", is_flag=True, help="Build every stage again, even if nothing has changed.")
keep_option = click.option("--keep-on-failure", is_flag=True, help="If a task fails, leave the builder to be entered.")


@click.command("build")
@names_argument
@target_option
@twice_option
@offline_option
@fresh_option
@keep_option
@json_option
def build_command(names: tuple[str, ...], as_json: bool, **options: Any) -> int:
    """Build images/NAME.yaml from its lock, and record a new tag."""
    progress = TerminalProgress()
    return for_each(names, as_json, lambda name: describe_release(api.build(name, **options, progress=progress)))


@click.command("image")
@names_argument
@target_option
@twice_option
@offline_option
@fresh_option
@keep_option
@click.option(
    "--ref-file",
    type=click.File("w", lazy=False),
    metavar="FILE",
    help="Write NAME:TAG there, a line for each image that has passed.",
)
@report_options
def image_command(names: tuple[str, ...], ref_file: TextIO | None, **options: Any) -> int:
    """Build images/NAME.yaml from its lock, then verify a fresh boot of it.

    If nothing has changed since the newest release, that release and its report are reused.
    """
    building = {key: options.pop(key) for key in ("target", "twice", "offline", "fresh", "keep_on_failure")}
    project, reports, several = api.Project.open(), Reports(**options), is_several(names)

    def image(name: str) -> Result:
        outcome = api.image(name, **building, progress=TerminalProgress())
        if ref_file and outcome.passed:
            click.echo(f"{name}:{outcome.tag}", ref_file)
        return reports.write(project, outcome, outcome.recipe, several=several)

    return for_each(names, reports.as_json, image)


@click.command("verify")
@click.argument("refs", metavar="[REF]...", nargs=-1)
@target_option
@click.option(
    "--on",
    metavar="URL",
    help="Check a running machine, and record nothing: podman://, docker://, wine://, ssh://, winrm:// or local://.",
)
@report_options
def verify_command(refs: tuple[str, ...], target: str | None, on: str | None, **options: Any) -> int:
    """Boot a release and check it. REF is NAME (its newest build), NAME:TAG or NAME@CHANNEL.

    With --on and no REF, the checks that need no spec run.
    """
    project, reports, several = api.Project.open(), Reports(**options), is_several(refs)
    if on is not None or not refs:
        outcome = api.verify(only_one(*refs) if refs else None, on=on, target=target, progress=TerminalProgress())
        return reports.give(project, outcome, outcome.recipe)

    def verify(ref: str) -> Result:
        outcome = api.verify(ref, target=target, progress=TerminalProgress())
        return reports.write(project, outcome, outcome.recipe, several=several)

    return for_each(refs, reports.as_json, verify)


@click.command("adopt")
@click.argument("name")
@click.argument("artifact")
@click.option("--os", metavar="OS", help="For an AMI whose name does not say it: the nearest system that cibake knows.")
@click.option("--user", metavar="NAME", help="For an AMI: the jobs' account. The default is the login, or SYSTEM.")
@target_option
@json_option
def adopt_command(name: str, artifact: str, as_json: bool, **options: Any) -> None:
    """Record an existing container image or AMI as a release of NAME, unchanged. It needs no spec.

    It can then be verified, promoted, compared and rolled back to.
    """
    release = api.adopt(name, artifact, **options, progress=TerminalProgress())
    document, text, _ = describe_release(release)
    emit(as_json, document, f"{text}\nNext: cibake verify {name}:{release.tag} --target {release.target}")


@click.command("render")
@names_argument
@click.option("--out", required=True, metavar="DIR", type=click.Path(path_type=Path), help="The folder to write.")
@target_option
@json_option
def render_command(names: tuple[str, ...], out: Path, target: str | None, as_json: bool) -> int:
    """Write the Packer templates, playbooks and variables that a build would run. Nothing is downloaded or started."""

    def render(name: str) -> Result:
        folder = out / name if is_several(names) else out
        stages = [str(stage) for stage in api.render(name, folder, target=target)]
        text = "\n".join([f"Wrote {folder / 'playbooks'}, and a folder for each stage:", *stages])
        return Result({"name": name, "out": str(folder), "stages": stages}, text)

    return for_each(names, as_json, render)
