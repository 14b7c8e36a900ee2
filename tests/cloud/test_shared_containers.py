"""Containers in a real registry on loopback, with the catalog in the test cloud's bucket."""

import pytest
from support import sharing
from support.cli import Scratch
from support.images import discard_builds
from support.registry import denying_unknown_repositories, registry
from support.shelf import Containers, own_image_store

from cibake import api
from cibake.api.releases import plan_gc
from cibake.base.errors import InputError, RefusedError, ToolError
from cibake.base.progress import SILENT
from cibake.catalog.channels import rollback
from cibake.catalog.gc import carry_out
from cibake.settings import REVIEW_VARIABLE, Retention
from cibake.targets.container.registry import Repository

LEAST = Retention(keep_builds=0, keep_rollbacks=0, keep_days=0)


@pytest.fixture
def shelf(cloud, tmp_path, tmp_path_factory):
    with registry(tmp_path) as (address, variables):
        for name, value in (variables | own_image_store(tmp_path_factory.mktemp("s") / "s")).items():
            cloud.patch.setenv(name, value)
        table = f'[registry]\nrepository = "{address}/ci"\nprune = true\n'
        made = Containers(cloud.project(tmp_path / "first", more=table))
        made.table, made.remote = table, Repository(f"{address}/ci/{made.name}")
        yield made


def served(shelf, tag):
    return sharing.served(shelf.remote.name, tag)


@pytest.mark.parametrize("count", [3, pytest.param(100, marks=pytest.mark.long)])
def test_a_local_catalog_moves_to_the_bucket_where_racing_promotions_lose_nothing(shelf, count):
    root, local = shelf.remote.name.rpartition("/")[0], Scratch(shelf.scratch.root)
    settings = (local.root / "cibake.toml").read_text()
    local.write("cibake.toml", "")
    tags = sharing.Pushed(local, root).verified(count)
    local.write("cibake.toml", settings)
    (moved,) = api.migrate(project=local.project)
    assert (moved.location[:5], moved.releases) == ("s3://", count)
    sharing.race(sharing.Pushed(shelf.scratch, root), tags)


def test_a_machine_without_the_images_rolls_back_by_digest(cloud, shelf, tmp_path):
    first, second = shelf.promoted(2)
    good, bad = (shelf.release(tag).artifact for tag in (first, second))
    assert served(shelf, "stable") == served(shelf, second) == bad.fingerprint
    discard_builds(shelf.scratch)
    shelf.remote.point(first, bad.copies[shelf.remote.name])  # even a tag that someone has moved does not mislead it

    later = cloud.project(tmp_path / "later", more=shelf.table)
    moved = later.json("rollback", shelf.name, "--to", first, "--target", "container")
    assert moved["alias"] == f"{shelf.remote.name}:stable"
    assert served(shelf, "stable") == good.fingerprint
    assert not (later.root / ".cibake").exists()
    shelf.promote(second, "canary")
    assert served(shelf, "canary") == bad.fingerprint

    elsewhere = Containers(cloud.project(tmp_path / "moved", more=shelf.table.replace("/ci", "/new")))
    pulled = elsewhere.catalog.target.replicate(shelf.name, first, good, SILENT)
    assert len(pulled.copies) == 2
    assert shelf.is_here(good)


def test_what_the_registry_lost_or_never_had_from_us_is_refused(shelf):
    (first, second), (third,) = shelf.promoted(2), shelf.verified(1)
    shelf.remote.delete(shelf.remote.digest(first))
    with pytest.raises(RefusedError, match=r"@sha256:\w+ no longer exists"):
        rollback(shelf.catalog)
    shelf.remote.point(third, shelf.remote.digest(second))
    with pytest.raises(RefusedError, match="already holds another image"):
        shelf.promote(third)
    assert served(shelf, "stable") == shelf.release(second).artifact.fingerprint


def test_pruning_spares_a_manifest_that_has_another_tag(shelf):
    old, pinned, current = shelf.promoted(3)
    shelf.remote.point("someones-pin", shelf.remote.digest(pinned))
    done = carry_out(plan_gc(shelf.scratch.project, LEAST, shelf.name, "container"))
    assert [item.id for item in done if item.state == "removed"] == [f"{shelf.name}:{old}"]
    assert set(shelf.remote.tags()) == {pinned, current, "stable", "someones-pin"}


def test_a_first_push_gets_past_a_denied_look_up_but_not_a_denied_push(cloud, shelf, tmp_path):
    with denying_unknown_repositories(shelf.remote.name.partition("/")[0], tmp_path) as front:
        hub = Containers(cloud.project(tmp_path / "hub", more=f'[registry]\nrepository = "{front.address}/ci"\n'))
        (tag,) = hub.verified(1)
        front.signed_in = False
        with pytest.raises(ToolError, match="cannot push") as raised:
            hub.promote(tag)
        assert "podman login" in raised.value.fix
        front.signed_in = True
        assert hub.promote(tag).channels["stable"] == tag


def test_the_review_catalog_neither_moves_nor_deletes_a_tag(cloud, shelf):
    pushed = sharing.Pushed(shelf.scratch, root := shelf.remote.name.rpartition("/")[0])
    artifact = pushed.release(pushed.build()).artifact
    cloud.patch.setenv(REVIEW_VARIABLE, "true")
    review = sharing.Pushed(Scratch(shelf.scratch.root), root)
    (tag,) = review.verified(1)
    with pytest.raises(RefusedError, match="a review build cannot be promoted"):
        review.promote(tag)
    review.alter(tag, artifact=artifact)
    assert [item.state for item in carry_out(plan_gc(review.scratch.project, LEAST, target="container"))] == ["removed"]
    assert shelf.remote.digest(artifact.copies[shelf.remote.name]) and not shelf.remote.digest("stable")


def test_a_registry_that_is_down_moves_nothing(cloud, shelf, tmp_path):
    with registry(tmp_path) as (stopped, _):
        pass
    (tag,) = shelf.verified(1)
    down = Containers(cloud.project(tmp_path / "down", more=f'[registry]\nrepository = "{stopped}/ci"\n'))
    with pytest.raises(ToolError, match="connection refused"):
        down.promote(tag)
    assert shelf.catalog.ledger().history == []


@pytest.mark.parametrize("repository", ["ci", "https://registry.test/ci", "registry.test/CI", "registry.test/ci:1"])
def test_a_repository_must_name_its_registry_and_no_tag(tmp_path, repository):
    scratch = Scratch(tmp_path)
    scratch.write("cibake.toml", f'[registry]\nrepository = "{repository}"\n')
    with pytest.raises(InputError, match="is not a registry and a path"):
        _ = scratch.project
