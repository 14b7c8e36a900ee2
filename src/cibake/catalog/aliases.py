"""Brings a channel's alias into line with the history, which is the truth.

Neither SSM nor a registry has compare-and-swap, so a slow writer can overwrite a newer one. Every writer therefore
writes, reads back and rereads the catalog, until all three agree: whoever writes last puts things right.
"""

from itertools import islice

from cibake.base.errors import ToolError
from cibake.base.retry import attempts, backoff
from cibake.catalog.catalog import Catalog
from cibake.catalog.publisher import Pointer
from cibake.catalog.refs import Ref
from cibake.records.ledger import Alias, Ledger

_RETRIES = 60


def pointers(catalog: Catalog, ledger: Ledger, channel: str) -> list[Pointer]:
    return catalog.target.pointers(catalog.name, channel, Ref(catalog.name, channel=channel).find(ledger).artifact)


def align(catalog: Catalog, channel: str) -> Alias:
    pauses = islice(backoff(0.1, 1, jitter=True), _RETRIES)
    written, seen = None, 0
    for _ in attempts(f"another writer has changed {catalog.name}@{channel}", pauses):
        moves = (ledger := catalog.ledger()).moves(channel)
        # A move that is newer than our last write has a writer who comes after us. A rollback is left to no one.
        if written and len(moves) > seen and all(move.action == "promote" for move in moves[written.moves :]):
            return written
        name = catalog.target.publish(catalog.name, channel, Ref(catalog.name, channel=channel).find(ledger).artifact)
        agreed = all(pointer.agrees for pointer in pointers(catalog, ledger, channel))
        written, seen = Alias(name=name, moves=len(moves)), len(catalog.ledger().moves(channel))
        if agreed and seen == written.moves:
            return written
    problem = f"something else keeps changing {catalog.name}@{channel}"
    raise ToolError(problem, fix="stop whatever else writes to its alias, such as Terraform")


def note(catalog: Catalog, channel: str, alias: Alias) -> Ledger:
    """Record that the alias has caught up. A later move is its own writer's to note."""

    def edit(ledger: Ledger) -> Ledger:
        if len(ledger.moves(channel)) != alias.moves or ledger.aliases.get(channel) == alias:
            return ledger
        return ledger.model_copy(update={"aliases": ledger.aliases | {channel: alias}})

    return catalog.change(edit)
