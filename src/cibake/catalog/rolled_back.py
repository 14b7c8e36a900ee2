"""What a rollback took off a channel stays off it, so that the next merge's pipeline does not put it back."""

from cibake.base.errors import RefusedError
from cibake.base.words import printable
from cibake.catalog.catalog import Catalog
from cibake.records.ledger import Ledger, Move, Release
from cibake.records.recipe import Recipe


def refuse_if_rolled_back(catalog: Catalog, ledger: Ledger, channel: str, release: Release) -> None:
    if not (found := rolled_back_as(catalog, ledger, channel, release)):
        return
    tag, move = found
    what = "it" if tag == release.tag else f"it has the same contents as {tag}, which"
    why = f": {printable(move.reason)}" if move.reason else ""
    raise RefusedError(
        f"{catalog.name}:{release.tag} cannot be promoted: {what} was rolled back from {channel}"
        f" on {move.at:%Y-%m-%d} by {printable(move.by)}{why}",
        fix="change the spec or its lock, or if the image was not at fault, add --despite-rollback REASON",
    )


def rolled_back_as(catalog: Catalog, ledger: Ledger, channel: str, release: Release) -> tuple[str, Move] | None:
    """The release of the same contents that a rollback took off or passed over, unless they were chosen since."""

    def same(tag: str) -> bool:
        return tag == release.tag or same_contents(catalog, ledger.release(tag) or catalog.removed(tag), release)

    found, trail, moves = None, list[str](), ledger.moves(channel)
    for index, move in enumerate(moves):
        if move.action == "promote":
            trail.append(move.tag)
            if found and (move.tag in (found[0], release.tag) or (move.reason and same(move.tag))):
                found = None
            continue
        if move.tag in trail:
            left = [trail.pop() for _ in range(trail[::-1].index(move.tag))]
        else:  # to another channel's release, or forward again, which says nothing against the one that it leaves
            undoes = any(earlier.tag == move.tag for earlier in moves[:index])  # not by time: clocks differ
            left = [] if undoes else trail[-1:]
            trail.append(move.tag)
        if move.tag == release.tag:
            found = None
        elif tag := next(filter(same, left), None):
            found = tag, move
        elif found and same(move.tag):
            found = None
    return found


def same_contents(catalog: Catalog, old: Release | None, new: Release) -> bool:
    if old is None or not (old.inputs and new.inputs):  # adopted, or edited during its build
        return old is not None and old.artifact.fingerprint == new.artifact.fingerprint
    (old_all, _, old_own), (new_all, _, new_own) = old.inputs.partition("+"), new.inputs.partition("+")
    if old_all == new_all or old.recipe != new.recipe:
        return old_all == new_all
    # A newer cibake or another mirror changes the inputs too, which counts only if the team's own files may have.
    if old_own and new_own:
        return old_own == new_own
    spec = catalog.get(Recipe, new.recipe).spec
    return not (spec.roles or any(entry.source for entry in spec.files))


def with_own_files(inputs: str, own_files: str | None) -> str:
    """A release's `inputs`. The second digest has no key of its own, which an older cibake would refuse."""
    return f"{inputs}+{own_files}" if own_files else inputs
