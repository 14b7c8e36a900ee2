"""Finds the images that a run of a pipeline has work for."""

import hashlib
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from cibake.api import naming
from cibake.base import resources
from cibake.base.errors import InputError
from cibake.base.files import source_digest
from cibake.base.model import Model
from cibake.build.own_code import own_files_digest
from cibake.catalog.catalog import Catalog
from cibake.catalog.channels import DEFAULT_CHANNEL
from cibake.catalog.refs import check_channel
from cibake.catalog.rolled_back import rolled_back_as, same_contents, with_own_files
from cibake.host.tools import capture, require
from cibake.platforms.targets import abilities, default_target, default_targets
from cibake.project import Project, spec_names
from cibake.records.ledger import Artifact, Release
from cibake.records.lock_file import read_lock
from cibake.records.recipe import Recipe, read_recipe
from cibake.records.shipped import load_locked_spec
from cibake.spec.reader import matrix_images, spec_files, spec_of
from cibake.starter.pipelines import TASKS, TRIAL_CHANNEL
from cibake.targets.registry import all_catalogs, open_target

_FOR_EVERY_IMAGE = ("cibake.toml", "verify")


class Choice(Model):
    name: str
    selected: bool
    why: str


def select(
    task: str,
    names: Sequence[str] = (),
    *,
    since: str | None = None,
    channel: str = DEFAULT_CHANNEL,
    project: Project | None = None,
) -> list[Choice]:
    """Say of each image whether a pipeline's `task` has work for it, and why. It changes nothing.

    "review" selects what differs from the commit `since`, "release" what `channel` lacks and no rollback took off it,
    "check" what is on `channel`, and "upgrade" every image. `names` are selected whatever their state.
    """
    project = project or Project.open()
    if task not in TASKS:
        raise InputError(f"there is no task '{task}'", fix=f"choose from: {', '.join(TASKS)}")
    if since is not None and task != "review":
        raise InputError(f"{task} does not compare commits", fix="leave --since out")
    check_channel(channel)
    if names := naming.names(*([names] if isinstance(names, str) else names), project=project):
        for name in names:
            spec_of(project, name)
        return [Choice(name=name, selected=True, why="it was named") for name in names]
    if task == "check":
        return list(_on_channel(project, channel))
    if not (images := _images(project)):
        raise InputError("there is no spec", where=str(project.images), fix="run this in the project's folder")
    if task == "release":
        return [_unreleased(project, name, channel) for name in images]
    if since is not None:
        return _changed_since(project, images, since)
    return [Choice(name=name, selected=True, why="it is one of the project's images") for name in images]


def _images(project: Project) -> list[str]:
    """A spec that others extend is an image only if it is locked too."""
    specs = spec_names(project.images)
    parents = {path for spec in specs for path in spec_files(project, spec)[1:]}

    def is_locked(name: str) -> bool:
        path = project.lock_path(name)
        locked = read_lock(project, path, f"cibake lock {name}").targets if path.is_file() else {}
        return any(target in locked for target in default_targets(project))

    images = [name for spec in specs for name in matrix_images(project, spec) or [spec]]
    images = [name for name in images if spec_of(project, name) not in parents or is_locked(name)]
    shipped = (name for name in spec_names(resources.IMAGES) if name not in specs and is_locked(name))
    return sorted([*images, *shipped])


def _contents(project: Project, name: str) -> tuple[Recipe, str | None]:
    """All that makes a release the same as another, on any machine and under any cibake."""
    spec = load_locked_spec(project, name, None)
    recipe = read_recipe(project, name, spec, default_target(project, spec.family))
    return recipe, own_files_digest(project, recipe.spec)


def _unreleased(project: Project, name: str, channel: str) -> Choice:
    """By the catalog and not by git, so that a run which was cancelled or skipped loses no change."""

    def left(why: str) -> Choice:
        return Choice(name=name, selected=False, why=why)

    recipe, own_files = _contents(project, name)
    if abilities(recipe.target).rehearsal:
        return left("without [aws] it is only rehearsed, and no runner uses a rehearsal")
    catalog = Catalog(open_target(project, recipe.target), name)
    ledger = catalog.ledger()
    unbuilt = Release(
        tag="",
        os=recipe.spec.os,
        arch=recipe.spec.arch,
        built=datetime.now(UTC),
        artifact=Artifact(id="", fingerprint=""),
        recipe=hashlib.sha256(recipe.stored()).hexdigest(),
        tools={},
        inputs=with_own_files("unbuilt", own_files),
    )
    same = [release for release in ledger.releases if same_contents(catalog, release, unbuilt)]
    if (current := ledger.channels.get(channel)) in [release.tag for release in same]:
        return left(f"{channel} has it, as {current}")
    for each in (channel, TRIAL_CHANNEL):
        if found := rolled_back_as(catalog, ledger, each, unbuilt):
            return left(f"it was rolled back from {each}, as {found[0]}")
    if same and same[-1].verification and not same[-1].verification.passed:
        return left(f"it failed verification, as {same[-1].tag}; name it to try again")
    why = f"it differs from {current}, which is on {channel}" if current else f"{channel} has no release of it"
    return Choice(name=name, selected=True, why=why)


def _on_channel(project: Project, channel: str) -> Iterator[Choice]:
    """This reads no spec: runners use what is on the channel, whatever has become of that."""
    for target in sorted(target for target in default_targets(project) if not abilities(target).rehearsal):
        for catalog in all_catalogs(project, None, target):
            tag = catalog.ledger().channels.get(channel)
            yield Choice(name=catalog.name, selected=bool(tag), why=f"{channel} has {tag or 'no release of it'}")


def _changed_since(project: Project, images: list[str], commit: str) -> list[Choice]:
    with _checked_out(project.root, commit) as root:
        shared = [name for name in _FOR_EVERY_IMAGE if source_digest(root / name) != source_digest(project.root / name)]
        choices = []
        for name in images:
            now, then = _contents(project, name), None
            with suppress(InputError):  # it is new, or this change fixes it
                then = _contents(replace(project, root=root), name)
            changed = "it" if then is None or (now[0].stored(), now[1]) != (then[0].stored(), then[1]) else None
            what = changed or next(iter(shared), None)
            choices.append(Choice(name=name, selected=bool(what), why=f"{what or 'nothing'} has changed"))
        return choices


@contextmanager
def _checked_out(root: Path, commit: str) -> Iterator[Path]:
    """The project as it was then, in a temporary folder. The repository and its index stay as they are."""
    program = require("git", why="to compare with a commit")
    with tempfile.TemporaryDirectory() as folder:

        def git(*arguments: str, cwd: Path = root) -> str:
            done = capture([program, *arguments], cwd=cwd, env=os.environ | {"GIT_INDEX_FILE": f"{folder}/index"})
            if done.returncode:
                fix = "name a commit of the project's repository; a shallow clone must fetch it first"
                raise InputError(f"git cannot read '{commit}': {done.stderr.strip()}", fix=fix)
            return done.stdout.rstrip("\n")

        tree = git("rev-parse", "--verify", "--end-of-options", f"{commit}^{{tree}}" if commit else "")
        top = Path(git("rev-parse", "--show-toplevel"))
        git("read-tree", tree, cwd=top)
        git("checkout-index", "--all", f"--prefix={folder}/tree/", cwd=top)
        yield Path(folder, "tree", git("rev-parse", "--show-prefix"))
