"""Two projects with one image name, and one image store."""

import shutil

import pytest
from support.cli import Scratch
from support.shelf import Containers, own_image_store

from cibake import api

USUAL = f"localhost/cibake/{Containers.name}:stable"
pytestmark = pytest.mark.slow


@pytest.fixture
def project(tmp_path, tmp_path_factory, monkeypatch):
    for name, value in own_image_store(tmp_path_factory.mktemp("s") / "s").items():
        monkeypatch.setenv(name, value)
    return lambda name: Containers(Scratch(tmp_path / name, CIBAKE_CACHE=str(tmp_path / "cache")))


def promoted(shelf):
    moved = shelf.promote(shelf.verified(1)[0])
    assert shelf.catalog.target.engine.image_id(moved.alias) == moved.release.artifact.fingerprint
    return moved


def disagreements(shelf):
    return api.list(project=shelf.scratch.project)[0].disagreements


def test_the_first_keeps_the_tag_for_as_long_as_it_exists(project):
    first, second = project("first"), project("second")
    assert promoted(first).alias == USUAL
    moved = promoted(second)
    assert moved.alias != USUAL
    assert any(str(first.scratch.root) in warning and moved.alias in warning for warning in moved.warnings)
    assert disagreements(first) == disagreements(second) == []
    shutil.rmtree(first.scratch.root)
    assert promoted(second).alias == moved.alias
    assert promoted(project("third")).alias == USUAL


def test_list_shows_a_tag_that_something_else_has_moved_and_its_fix_works(project):
    shelf = project("only")
    promoted(shelf)
    shelf.catalog.target.engine.run("tag", shelf.make().id, USUAL)
    listed = shelf.scratch.run("list").stdout
    assert f"stable disagrees in {USUAL}" in listed
    shelf.scratch.run(*listed.rpartition("fix: cibake ")[2].split())
    assert disagreements(shelf) == []
