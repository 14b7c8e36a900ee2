"""Channels, stages and gc for the targets whose releases and stages are files or folders in the project's home."""

import secrets
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import ClassVar

from cibake.base.checked import damage_of, record_of, write_record
from cibake.base.claims import unless_claimed
from cibake.base.files import remove_tree
from cibake.catalog.collector import ABANDONED_AFTER, NEEDLESS_STAGE, Collector, Leftover, Survey, stages_of
from cibake.project import Project
from cibake.records.ledger import Artifact, Ledger
from cibake.targets.base import Target

_REMOVING = "going-"


def link_channel(project: Project, name: str, file: str, artifact: Artifact) -> str:
    """Point a symbolic link at the artifact in one step, and return its path."""
    alias = project.home / "channels" / name / file
    alias.parent.mkdir(parents=True, exist_ok=True)
    fresh = alias.with_name(f".{secrets.token_hex(4)}")
    fresh.symlink_to(artifact.id)
    fresh.replace(alias)
    return str(alias)


def save_stage(made: Path, stage: Path) -> str:
    """The record comes first, so that no build finds the stage without it."""
    write_record(stage, made)
    return str(made.rename(stage))


def newest_stage(saved: Iterable[Path]) -> str | None:
    newest = max(saved, key=lambda stage: stage.stat().st_mtime, default=None)
    return str(newest) if newest else None


def discard_damaged_stage(stage: Path) -> str | None:
    if damage := damage_of(stage):
        with suppress(FileNotFoundError):  # another build is removing it too
            remove_tree(_retire(stage))
    return damage


class LocalCollector(Collector[Target]):
    """A release is named after its workspace, and a stage's name starts with its key and a dash."""

    kind: ClassVar[str]
    releases: ClassVar[str]  # these two are folders of the project's home
    stages: ClassVar[str]
    suffix: ClassVar[str] = ""

    def survey(self, ledgers: Mapping[str, Ledger], unwanted: Sequence[Artifact], name: str | None) -> Survey:
        project = self.target.project
        # A copied project's catalog still names the original's files.
        in_use = {
            artifact.id: f"it lies outside {project.shown(project.home)}"
            for artifact in unwanted
            if self.target.exists(artifact) and not Path(artifact.id).resolve().is_relative_to(project.home.resolve())
        }
        # By name, since the project may have moved.
        removing = {artifact.id for artifact in unwanted} - set(in_use)
        needed, freed = ({Path(stage).name for stage in stages} for stages in stages_of(ledgers, removing))
        leftovers = [
            Leftover("stage", project.shown(path), NEEDLESS_STAGE, partial(_remove_unclaimed, project.cache, path))
            for path in _without_records(project.home.glob(f"{self.stages}/*"))
            if path.name in freed
            or path.name.startswith(_REMOVING)
            or (not name and path.name not in needed and _is_abandoned(path))
        ]
        if name or not ledgers:
            return Survey(in_use, leftovers)
        known = {Path(release.artifact.id).name for ledger in ledgers.values() for release in ledger.releases}
        leftovers += [
            Leftover(self.kind, project.shown(path), "no release records it", partial(remove_tree, path))
            for path in sorted(project.home.glob(f"{self.releases}/{'[0-9a-f]' * 12}{self.suffix}"))
            if path.name not in known
            and not (project.cache / "workspaces" / path.stem).exists()
            and _is_abandoned(path)
        ]
        return Survey(in_use, leftovers)


def _without_records(paths: Iterable[Path]) -> list[Path]:
    """A record goes with its stage, unless a killed build has left it alone."""
    found = set(paths)
    return sorted(found - set(map(record_of, found)))


def _retire(stage: Path) -> Path:
    """Renames it for removal, so that no build finds half a stage."""
    removing = stage.with_name(_REMOVING + stage.name)
    with suppress(FileNotFoundError):
        stage.rename(removing)
    record_of(stage).unlink(missing_ok=True)
    return removing


def _remove_unclaimed(cache: Path, path: Path) -> None:
    if not path.name.startswith(_REMOVING):
        unless_claimed(cache, path.name.partition("-")[0], partial(_retire, path))
        path = path.with_name(_REMOVING + path.name)
    remove_tree(path)


def _is_abandoned(path: Path) -> bool:
    return time.time() - path.stat().st_ctime > ABANDONED_AFTER.total_seconds()
