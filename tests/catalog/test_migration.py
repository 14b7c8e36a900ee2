"""How a local ledger merges with a shared one. test_registry_catalog.py moves them for real."""

import pytest
from support.shelf import Prefixes

from cibake.base.errors import RefusedError
from cibake.catalog.migration import merged
from cibake.records.ledger import Ledger


@pytest.fixture
def shelf(scratch):
    return Prefixes(scratch)


def test_whichever_side_is_ahead_gives_the_same_history(shelf):
    shelf.promoted(1)
    early = shelf.catalog.ledger()
    shelf.promote(shelf.promoted(1)[0], "canary")
    late = shelf.catalog.ledger()
    assert merged(shelf.catalog, early, late) is late
    for theirs in (Ledger(), early):
        after = merged(shelf.catalog, late, theirs)
        assert (after.releases, after.history) == (late.releases, late.history)
        assert merged(shelf.catalog, late, after) is after


def test_other_tags_and_channels_are_joined_and_what_gc_took_stays_away(shelf):
    first, second, third = shelf.verified(3)
    shelf.promote(second)
    shelf.promote(third, "canary")
    whole = shelf.catalog.ledger()
    ours = Ledger(releases=whole.releases[:2], history=whole.history[:1])
    theirs = Ledger(
        releases=whole.releases[2:], history=whole.history[1:], removed={first: whole.releases[0].artifact.id}
    )
    after = merged(shelf.catalog, ours, theirs)
    assert after.channels == whole.channels
    assert ({release.tag for release in after.releases}, after.removed) == ({second, third}, theirs.removed)


def test_a_channel_that_both_have_moved_is_refused(shelf):
    shelf.promoted(2)
    ours = shelf.catalog.ledger()
    with pytest.raises(RefusedError, match="stable has been moved both here and there"):
        merged(shelf.catalog, ours, ours.model_copy(update={"history": ours.history[1:]}))


def test_it_needs_somewhere_to_move_to(scratch):
    assert "catalog = true" in scratch.run("migrate", code=2).stderr
