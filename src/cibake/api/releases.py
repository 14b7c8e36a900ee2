"""Moves channels, and describes and removes releases. None of this needs the image's spec."""

from collections.abc import Sequence
from pathlib import Path

from cibake.api.sharing import attach_documents
from cibake.base.errors import CibakeError, InputError
from cibake.base.progress import SILENT, Progress
from cibake.base.retry import in_parallel
from cibake.catalog import channels
from cibake.catalog.cache_limit import over_limit
from cibake.catalog.catalog import Catalog
from cibake.catalog.describe import ImageInfo, MoveInfo, ReleaseInfo, image_info, release_info
from cibake.catalog.gc import Item, as_items, carry_out, plan_target
from cibake.catalog.refs import Ref
from cibake.host.cache import size_limit
from cibake.platforms.targets import configured_targets
from cibake.project import Project
from cibake.records.ledger import Ledger, Release
from cibake.settings import Retention
from cibake.spec.reader import spec_of
from cibake.targets import orphans
from cibake.targets.kept import kept_builders, named_builder
from cibake.targets.registry import all_catalogs, find_release, open_catalog, open_collector, open_target


def promote(
    ref: str,
    *,
    channel: str = channels.DEFAULT_CHANNEL,
    acknowledge: Sequence[str] = (),
    despite_rollback: str | None = None,
    target: str | None = None,
    project: Project | None = None,
    progress: Progress = SILENT,
) -> MoveInfo:
    """Point `channel` at a release, or raise `RefusedError` unless that very build passed verification.

    `acknowledge` names the commands and libraries that jobs may lose, and takes globs. `despite_rollback` is the
    reason for promoting what a rollback took off that channel.
    """
    wanted = Ref.parse(ref)
    catalog = open_catalog(project or Project.open(), wanted.name, target)
    keys = [acknowledge] if isinstance(acknowledge, str) else acknowledge
    moved = channels.promote(catalog, wanted, channel, progress, acknowledge=keys, despite_rollback=despite_rollback)
    moved.warnings.extend(attach_documents(catalog, moved.release))
    return _move_info(catalog, moved)


def check_promotions(
    refs: Sequence[str], channel: str, acknowledge: Sequence[str], target: str | None, despite_rollback: str | None
) -> None:
    """Raises unless the gate would let every one of them through."""
    for wanted in map(Ref.parse, refs):
        try:
            catalog = open_catalog(Project.open(), wanted.name, target)
            channels.admit(catalog, wanted, channel, acknowledge, despite_rollback)
        except CibakeError as error:
            raise type(error)(f"{error.problem}\n  No channel was moved.", fix=error.fix, where=error.where) from None


def check_further_names(names: Sequence[str], target: str | None) -> None:
    """In `rollback NAME TAG`, with --to forgotten, NAME must not go one release back."""
    for name in names:
        if not open_catalog(Project.open(), Ref.parse(name).name, target).ledger().releases:
            fix = "correct the name; a tag follows --to, and a channel --channel"
            raise InputError(f"{name} has no releases, so no channel was moved", fix=fix)


def rollback(
    name: str,
    *,
    to: str | None = None,
    channel: str = channels.DEFAULT_CHANNEL,
    reason: str | None = None,
    target: str | None = None,
    project: Project | None = None,
) -> MoveInfo:
    """Point `channel` back at the release before its current one, or at `to`, which is any tag once promoted."""
    if (ref := Ref.parse(name)) != Ref(name):
        option = f"--to {ref.tag}" if ref.tag else f"--channel {ref.channel}"
        problem = f"rollback takes an image's name, not '{name}'"
        raise InputError(problem, fix=f"run: cibake rollback {ref.name} {option}")
    if to == "":  # a pipeline's unset variable must not turn into "one release back"
        raise InputError("--to is empty", fix="give a tag, or leave the option out")
    catalog = open_catalog(project or Project.open(), name, target)
    return _move_info(catalog, channels.rollback(catalog, to, channel, reason=reason))


def _move_info(catalog: Catalog, moved: channels.Moved) -> MoveInfo:
    move = {
        key: getattr(moved, key) for key in ("channel", "previous", "changed", "alias", "still_running", "warnings")
    }
    release = release_info(catalog, moved.release, moved.channels)
    return MoveInfo(**dict(release), **move, current=moved.channels[moved.channel])


def show(ref: str, *, target: str | None = None, project: Project | None = None) -> ReleaseInfo:
    """Describe a release. `ref` is NAME (its newest build), NAME:TAG or NAME@CHANNEL."""
    catalog, release = find_release(project or Project.open(), ref, target)
    return release_info(catalog, release, catalog.ledger().channels)


def list_images(
    name: str | None = None, *, target: str | None = None, project: Project | None = None
) -> list[ImageInfo]:
    """The releases, channels and history of one image, or of all, with an entry for each target."""
    project = project or Project.open()
    # A shared catalog takes several round trips for each image.
    found = in_parallel(lambda catalog: image_info(catalog, catalog.ledger()), all_catalogs(project, name, target))
    images = [image for image in found if image.releases or image.history]
    if name and not images:
        spec_of(project, name)  # a mistyped name is an error; a spec without builds is not
    return images


def gc(
    name: str | None = None,
    *,
    delete: bool = False,
    keep_builds: int | None = None,
    keep_rollbacks: int | None = None,
    keep_days: int | None = None,
    cache_limit: str | None = None,
    builder: str | None = None,
    target: str | None = None,
    project: Project | None = None,
    progress: Progress = SILENT,
) -> list[Item]:
    """List old builds of one image or of all, and what dead builds left; with `delete`, remove them.

    What is in use always stays. Without `name` and `target`, it also brings the cache within its limit, such as
    "20GB". That and the `keep` arguments override the [gc] table of cibake.toml. With `builder`, the id of one that
    `keep_on_failure` left, it takes that builder and nothing else.
    """
    project = project or Project.open()
    given = {"keep_builds": keep_builds, "keep_rollbacks": keep_rollbacks, "keep_days": keep_days}
    keep = {key: number for key, number in given.items() if number is not None}
    if negative := [key for key in keep if keep[key] < 0]:
        raise InputError(f"{negative[0]} is negative", fix="give 0 or more")
    if cache_limit is not None and (name or target):
        raise InputError("the cache belongs to no one image or target", fix="give --cache-limit without them")
    if builder is not None:
        if name or target or keep or cache_limit is not None:
            raise InputError("--builder takes that builder and nothing else", fix="give it alone, or with --delete")
        items = as_items([named_builder(project, builder)])
        return carry_out(items, progress) if delete else items
    try:
        items = plan_gc(project, project.settings.gc.model_copy(update=keep), name, target, cache_limit)
    except CibakeError as error:
        raise type(error)(f"{error.problem}\n  Nothing was deleted.", fix=error.fix, where=error.where) from None
    if name is not None and not items:
        spec_of(project, name)
    return carry_out(items, progress) if delete else items


def plan_gc(
    project: Project,
    retention: Retention,
    name: str | None = None,
    target: str | None = None,
    cache_limit: str | None = None,
) -> list[Item]:
    """What would be removed and what is spared, each with its reason. It changes nothing."""
    targets = [target] if target else configured_targets(project)
    items: list[Item] = []
    logs: set[str] = set()
    kept: list[tuple[Catalog, Release]] = []
    for each in targets:
        collector = open_collector(open_target(project, each))
        catalogs = [Catalog(collector.target, known) for known in collector.target.storage().names()]
        ledgers = {catalog.name: ledger for catalog in catalogs if (ledger := catalog.ledger()) != Ledger()}
        logs |= {Path(release.log).name for ledger in ledgers.values() for release in ledger.releases if release.log}
        chosen = [catalog for catalog in catalogs if catalog.name in ledgers and name in (None, catalog.name)]
        items += (planned := plan_target(collector, chosen, ledgers, retention, name))
        staying = {item.id for item in planned if item.state == "keep"}
        releases = ((catalog, release) for catalog in chosen for release in ledgers[catalog.name].releases)
        kept += [(catalog, release) for catalog, release in releases if f"{catalog.name}:{release.tag}" in staying]
    items = as_items(kept_builders(project, targets, name)) + items
    if name is None:
        items = as_items(orphans.dead_workspaces(project, targets)) + items
    if name is None and target is None:
        items += as_items(orphans.unfinished_cache_entries(project))
        items += as_items(orphans.old_logs(project, logs, retention.keep_days))
        going = {item.id for item in items if item.state == "remove"}
        items += as_items(over_limit(project, size_limit(retention, cache_limit), kept, going))
    return items
