"""Moves an image's record from this machine's catalog into a shared one. Every step can be repeated."""

from collections.abc import Callable, Iterator
from pathlib import Path

from cibake.base.errors import RefusedError
from cibake.base.model import Model
from cibake.base.progress import Progress
from cibake.catalog import aliases
from cibake.catalog.catalog import Catalog
from cibake.catalog.channels import copy_out
from cibake.records.ledger import Ledger, Release


class Migrated(Model):
    name: str
    target: str
    location: str  # of its ledger now
    releases: int
    moves: int
    backup: str  # the local ledger, which cibake no longer reads
    warnings: list[str]


def merged(local: Catalog, ours: Ledger, theirs: Ledger) -> Ledger:
    """The shared ledger with what only the local one has. Raises if a tag or a channel means something else there."""
    if clashes := list(_clashes(ours, theirs)):
        lead = f"{local.name} has another history in the shared catalog, so it cannot be moved there"
        folder = Path(local.ledger_location).parent
        fix = f"to go on with the shared one, move {folder} away; to keep both, choose another `repository` or `prefix`"
        raise RefusedError("\n  ".join([lead, *clashes[:10]]), fix=fix)
    releases = {release.tag: release for release in ours.releases if release.tag not in theirs.removed}
    releases |= {release.tag: _joined(releases.get(release.tag), release) for release in theirs.releases}
    done = {channel: theirs.moves(channel) for channel in ours.channels}
    joined = {
        "releases": sorted(releases.values(), key=lambda release: release.built),
        "history": [*theirs.history, *(move for move in ours.history if move not in done[move.channel])],
        "removed": {tag: each for tag, each in ours.removed.items() if tag not in releases} | theirs.removed,
    }
    return theirs if (after := theirs.model_copy(update=joined)) == theirs else after


def _clashes(ours: Ledger, theirs: Ledger) -> Iterator[str]:
    here, there = ({each.tag: each.artifact.id for each in side.releases} | side.removed for side in (ours, theirs))
    for tag in sorted(here.keys() & there.keys()):
        if here[tag] != there[tag]:
            yield f"{tag} is another build there"
    for channel in ours.channels:
        if any(a != b for a, b in zip(ours.moves(channel), theirs.moves(channel), strict=False)):
            yield f"{channel} has been moved both here and there"


def _joined(ours: Release | None, theirs: Release) -> Release:
    if ours is None:
        return theirs
    latest = max(filter(None, [theirs.verification, ours.verification]), key=lambda seen: seen.at, default=None)
    artifact = theirs.artifact.model_copy(update={"copies": ours.artifact.copies | theirs.artifact.copies})
    return theirs.model_copy(update={"verification": latest, "artifact": artifact})


def migrate(local: Catalog, shared: Catalog, progress: Progress, attach: Callable[[Release], list[str]]) -> Migrated:
    """Documents go before the ledger that names them, and the local ledger is retired last."""
    ours, target, warnings = local.ledger(), shared.target, []
    progress.stage(f"Copy the history of {local.name} to {shared.ledger_location}")
    warnings += [f"{lost} is missing, so it was not copied" for lost in local.copy_documents(ours, shared)]
    ledger = shared.change(lambda theirs: merged(local, ours, theirs))
    promoted, absent = {move.tag for move in ours.history}, set()
    for release in ledger.releases:
        # Another machine can roll back only to what it can pull.
        if release.tag in promoted and not release.removing and target.missing(shared.name, release.artifact):
            if target.exists(release.artifact):
                warnings += attach(copy_out(shared, release, progress))
            else:
                absent.add(release.tag)
                warnings.append(f"{release.tag} no longer exists, so no channel can go to it")
    for channel in ours.channels:
        if not ledger.is_published(channel) and ledger.channels[channel] not in absent:
            aliases.note(shared, channel, aliases.align(shared, channel))
    return Migrated(
        name=local.name,
        target=target.name,
        location=shared.ledger_location,
        releases=len(ours.releases),
        moves=len(ours.history),
        backup=local.retire(ours),
        warnings=warnings,
    )
