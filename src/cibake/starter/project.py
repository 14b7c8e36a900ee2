"""Writes a project's files, and never over one that is there."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from cibake.base.errors import InputError
from cibake.build.render import render
from cibake.project import Project
from cibake.reports.schema import spec_schema
from cibake.spec.reader import matrix_images
from cibake.starter.pipelines import render_pipeline
from cibake.starter.specs import SCHEMA, shipped_lock

# Files that would hide one of ours, or clash with it.
_OTHER_NAMES = {"Makefile": ("makefile", "GNUmakefile")}


@dataclass
class Started:
    written: list[str] = field(default_factory=list)
    left_alone: dict[str, str] = field(default_factory=dict)  # each with a remark for the user
    unlocked: list[str] = field(default_factory=list)  # images


def usual_pipeline(root: Path) -> str:
    return "gitlab" if (root / ".gitlab-ci.yml").exists() and not (root / ".github").exists() else "github"


def start_project(project: Project, specs: dict[str, str], pipeline: str | None) -> Started:
    files = {f"images/{name}.yaml": text for name, text in specs.items()}
    files[f"images/{SCHEMA}"] = json.dumps(spec_schema(), indent=2) + "\n"
    files["Makefile"] = render("starter/Makefile.j2", example=next(iter(specs)))
    files["cibake.toml"] = render("starter/cibake.toml.j2")
    files[".gitignore"] = render("starter/gitignore.j2")
    if pipeline:
        aws, registry = project.settings.aws, project.settings.registry
        files |= render_pipeline(pipeline, aws=aws.region if aws else False, registry=registry)
    started = Started()
    for name, text in files.items():
        _place(project.root, name, text, started)
    for name in specs:
        if lock := shipped_lock(project, name):
            _place(project.root, f"images/{name}.lock", lock, started)
        else:
            started.unlocked += [image for image in _images_of(project, name) if not project.lock_path(image).exists()]
    return started


def _images_of(project: Project, name: str) -> list[str]:
    """A matrix that is there already has a lock for each of its images."""
    with suppress(InputError):  # the first command that needs the spec says what is wrong with it
        return matrix_images(project, name) or [name]
    return [name]


def _place(root: Path, name: str, text: str, started: Started) -> None:
    other_names = _OTHER_NAMES.get(name, (name.removesuffix(".yaml") + ".yml",) if name.endswith(".yaml") else ())
    if present := next((other for other in (name, *other_names) if os.path.lexists(root / other)), None):
        started.left_alone[present] = _remark(root / present, name, text)
        return
    path = root / name
    path.parent.mkdir(parents=True, exist_ok=True)
    stream = path.open("x", encoding="utf-8", newline="\n")
    try:
        with stream:
            stream.write(text)
    except BaseException:
        path.unlink()  # half a file would be left alone by the next run
        raise
    if text.startswith("#!"):
        mode = path.stat().st_mode
        path.chmod(mode | (mode & 0o444) >> 2)
    started.written.append(name)


def _remark(path: Path, name: str, text: str) -> str:
    theirs = path.read_bytes().replace(b"\r\n", b"\n") if path.is_file() else b""
    if theirs == text.encode():
        return "already as cibake writes it"
    if name == ".gitignore" and b".cibake" not in theirs:
        return "add the line .cibake/ to it"
    if name == "Makefile" and b"cibake" not in theirs:
        return "run `cibake image NAME` in place of `make image NAME`"
    if name == ".gitlab-ci.yml":
        return (
            "for the image jobs, run `cibake init --pipeline gitlab` in an empty folder and merge that file into yours"
        )
    return "differs from what cibake would write"
