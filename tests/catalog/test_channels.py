"""The catalog's rules, on prefixes that hold one file. test_registry_cycle.py has real images."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest
from support.shelf import Prefixes

from cibake.base.errors import InputError, RefusedError
from cibake.catalog.channels import promote, rollback
from cibake.catalog.refs import Ref
from cibake.records.ledger import Ledger
from cibake.targets.registry import open_catalog

NAME = Prefixes.name


@pytest.fixture
def shelf(scratch):
    return Prefixes(scratch)


def test_tags_count_up_within_a_day(shelf):
    tags = [shelf.build() for _ in range(11)]
    assert len(set(tags)) == 11
    ledger = shelf.catalog.ledger()
    assert Ref(NAME).find(ledger).tag == tags[-1]
    assert ledger.next_tag(datetime(2031, 2, 3)) == "2031.02.03-1"


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda shelf, tag: shelf.verify(tag, first="failed"), "failed"),
        (lambda shelf, tag: shelf.verify(tag, first="not run"), "did not run"),
        (lambda shelf, tag: shelf.verify(tag, complete=False), "did not run to its end"),
        (lambda shelf, tag: (shelf.folder(tag) / "drive_c/file").write_text("x"), "altered"),
        (lambda shelf, tag: (shelf.folder(tag) / "drive_c/new.dll").touch(), "altered"),
        (lambda shelf, tag: shutil.rmtree(shelf.folder(tag)), "no longer exists"),
    ],
)
def test_promotion_goes_by_the_latest_evidence(shelf, spoil, said):
    tag = shelf.verify(shelf.build())
    spoil(shelf, tag)
    with pytest.raises(RefusedError, match=said):
        promote(shelf.catalog, Ref(NAME, tag))
    assert shelf.catalog.ledger().history == []


def test_an_unverified_build_is_refused_though_an_older_one_passed(shelf):
    shelf.promoted(1)
    shelf.build()
    assert "has not been verified" in shelf.scratch.run("promote", NAME, code=1).stderr


def test_an_edited_report_is_not_evidence(shelf):
    shelf.verify(shelf.build(), first="failed")
    report = shelf.scratch.root / shelf.scratch.json("show", NAME)["report"]
    report.write_text(report.read_text().replace('"failed"', '"passed"'))
    with pytest.raises(InputError, match="not as it was written"):
        promote(shelf.catalog, Ref(NAME))


def test_two_rollbacks_go_two_releases_back(shelf):
    first, second, _ = shelf.promoted(3)
    assert [rollback(shelf.catalog).release.tag for _ in range(2)] == [second, first]
    assert shelf.stable == first
    with pytest.raises(RefusedError, match="no release before"):
        rollback(shelf.catalog)


def test_a_release_that_was_rolled_back_is_not_returned_to_unasked(shelf):
    first, bad = shelf.promoted(2)
    rollback(shelf.catalog)
    shelf.promoted(1)
    assert rollback(shelf.catalog).release.tag == first
    assert rollback(shelf.catalog, bad).release.tag == shelf.stable == bad
    assert rollback(shelf.catalog).release.tag == first


def test_promoting_twice_is_one_step_of_history(shelf):
    first, second = shelf.promoted(2)
    assert not promote(shelf.catalog, Ref(NAME, second)).changed
    assert rollback(shelf.catalog).release.tag == first


def test_rollback_needs_an_earlier_promotion_and_the_artifact(shelf):
    first, second = shelf.promoted(2)
    with pytest.raises(RefusedError, match="never been promoted"):
        rollback(shelf.catalog, shelf.verify(shelf.build()))
    shutil.rmtree(shelf.folder(first))
    with pytest.raises(RefusedError, match="no longer exists"):
        rollback(shelf.catalog)
    assert shelf.stable == second


def test_rollback_needs_neither_a_spec_nor_a_passing_report(shelf):
    first, _ = shelf.promoted(2)
    shelf.verify(first, first="failed")
    shelf.scratch.write(f"images/{NAME}.yaml", "os: [")
    assert shelf.scratch.json("rollback", NAME)["tag"] == shelf.stable == first


def test_a_rollback_that_was_cut_short_is_finished_and_not_repeated(shelf, monkeypatch):
    _, second, _ = shelf.promoted(3)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(shelf.catalog.target, "publish", lambda *_: 1 / 0)
        rollback(shelf.catalog)
    assert "did not finish" in shelf.scratch.run("list").stdout
    assert rollback(shelf.catalog).release.tag == shelf.stable == second


def test_concurrent_promotions_lose_no_history(shelf):
    tags = [shelf.verify(shelf.build()) for _ in range(12)]
    with ThreadPoolExecutor(12) as pool:
        list(pool.map(lambda tag: promote(open_catalog(shelf.scratch.project, NAME, None), Ref(NAME, tag)), tags))
    history = shelf.catalog.ledger().history
    assert sorted(move.tag for move in history) == sorted(tags)
    assert [move.previous for move in history[1:]] == [move.tag for move in history[:-1]]
    assert shelf.stable == history[-1].tag


def test_a_rollback_that_a_promotion_overtakes_still_goes_where_it_was_meant_to(shelf, monkeypatch):
    (good, _), (newer,) = shelf.promoted(2), shelf.verified(1)

    def overtaken(*_):
        monkeypatch.undo()
        shelf.promote(newer)
        return False

    monkeypatch.setattr("cibake.catalog.storage.Folder.swap", overtaken)
    assert (rollback(shelf.catalog).previous, shelf.stable) == (newer, good)


def test_a_rollback_interrupted_in_what_follows_it_goes_no_further_when_run_again(shelf, monkeypatch):
    _, good, _ = shelf.promoted(3)

    def interrupted(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(shelf.catalog.target, "follow_move", interrupted)
        rollback(shelf.catalog)
    assert rollback(shelf.catalog).release.tag == shelf.stable == good


@pytest.mark.parametrize("after", ["promotion", "rollback"])
def test_a_slow_writer_leaves_the_alias_to_a_later_one_unless_it_has_undone_a_rollback(shelf, monkeypatch, after):
    (good,), (slow, next_one, last) = shelf.promoted(1), shelf.verified(3)
    other, publish, written = Prefixes(shelf.scratch), shelf.catalog.target.publish, []

    def overtaken(*arguments):
        if not written:
            other.promote(next_one) if after == "promotion" else rollback(other.catalog, good)
        written.append(publish(*arguments))
        return written[-1]

    def attempts(*_):
        yield
        other.promote(last)  # during its pause
        yield

    def once(*arguments):
        monkeypatch.undo()
        monkeypatch.setattr(shelf.catalog.target, "publish", overtaken)
        return attempts(*arguments)

    monkeypatch.setattr("cibake.catalog.aliases.attempts", once)
    shelf.promote(slow)
    assert (shelf.stable, len(written)) == (last, 1 if after == "promotion" else 2)


def test_channels_move_apart(shelf):
    first, second = shelf.promoted(2)
    shelf.scratch.run("promote", f"{NAME}:{first}", "--channel", "canary")
    (image,) = shelf.scratch.json("list")["images"]
    assert image["channels"] == {"stable": second, "canary": first}
    assert shelf.scratch.json("show", f"{NAME}@canary")["tag"] == first


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["show", f"{NAME}:1999.01.01-1"], "the latest are"),
        (["show", f"{NAME}@beta"], "has no channel beta"),
        (["show", "linux-cpu"], "has not been built"),
        (["show", "../x"], "does not name a release"),
        (["promote", NAME, "--channel", "../x"], "cannot name a channel"),
        (["rollback", NAME, "--to", ""], "is empty"),
        (["list", "--target", "azure"], "no target 'azure'"),
    ],
)
def test_a_wrong_reference_is_bad_input(shelf, arguments, said):
    shelf.promoted(1)
    assert said in shelf.scratch.run(*arguments, code=2).stderr


@pytest.mark.parametrize(("text", "said"), [("{", "not valid JSON"), (json.dumps({"format": 99}), "upgrade cibake")])
def test_a_ledger_that_cannot_be_read_is_left_as_it_is(shelf, text, said):
    shelf.promoted(1)
    (path,) = shelf.scratch.project.home.rglob("ledger.json")
    path.write_text(text)
    with pytest.raises(InputError, match=said):
        shelf.catalog.change(lambda _: Ledger())
    assert path.read_text() == text
    path.unlink()


def test_what_jobs_would_lose_must_be_acknowledged(shelf):
    def verified_with(**versions):
        commands = {name: {"path": f"C:/{name}.exe", "version": version} for name, version in versions.items()}
        return shelf.verify(shelf.build(), inventory={"commands": commands, "libraries": {}})

    first, second = verified_with(cmake="3.31", ninja="1.13", git="2.1"), verified_with(cmake="4.0", git="2.2")
    shelf.promote(first)
    with pytest.raises(RefusedError, match=r"would lose these\n  the command ninja is gone\n  fix: .*ge ninja$"):
        shelf.promote(second, acknowledge=["cmake"])
    assert shelf.stable == first
    shelf.scratch.run("promote", NAME, "--acknowledge", "cmake", "--acknowledge", "n*")
    assert shelf.catalog.ledger().history[-1].acknowledged == ["cmake", "ninja"]
    assert rollback(shelf.catalog).release.tag == first
