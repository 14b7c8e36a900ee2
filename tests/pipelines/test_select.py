"""`cibake select`: which images a pipeline has work for."""

import json
import shutil
import subprocess
from datetime import UTC, datetime

import pytest
from support.shelf import Shelf

from cibake import api
from cibake.base import resources
from cibake.build.own_code import own_files_digest
from cibake.catalog.rolled_back import refuse_if_rolled_back, with_own_files
from cibake.records.ledger import Artifact, Move
from cibake.settings import read_settings

SPEC = "extends: linux-cpu\nfiles: [{from: motd, to: /etc/motd}]\n"


class Releases(Shelf):
    name = "app"

    def make(self):
        return Artifact(id="image", fingerprint="0")


def release(scratch, *channels, cibake="1", passes="passed"):
    """Of the project as it is now."""
    shelf = Releases(scratch)
    tag = shelf.verify(shelf.build(), passes)
    own = own_files_digest(scratch.project, shelf.recipe.spec)
    shelf.alter(tag, inputs=with_own_files(f"{shelf.release(tag).recipe}{own}{cibake}", own))
    for channel in channels:
        move(scratch, "promote", channel, tag)
    return tag


def move(scratch, action, channel, tag):
    made = Move(action=action, channel=channel, tag=tag, previous=None, at=datetime.now(UTC), by="ci")
    Releases(scratch).catalog.change(lambda ledger: ledger.model_copy(update={"history": [*ledger.history, made]}))


def add(scratch, name, text, lock="linux-cpu"):
    scratch.write(f"images/{name}.yaml", text)
    shutil.copy(resources.IMAGES / f"{lock}.lock", scratch.root / f"images/{name}.lock")


@pytest.fixture
def scratch(scratch):
    for name in ("linux-cpu", "windows-cpu"):
        shutil.copy(resources.IMAGES / f"{name}.yaml", scratch.root / "images")
    add(scratch, "app", SPEC)
    add(scratch, "windows-cpu", (resources.IMAGES / "windows-cpu.yaml").read_text(), "windows-cpu")
    scratch.write("images/motd", "good")
    return scratch


def selected(scratch, task, *names, **options):
    return [each.name for each in api.select(task, names, project=scratch.project, **options) if each.selected]


def why(scratch):
    (choice,) = (each for each in api.select("release", project=scratch.project) if each.name == "app")
    return None if choice.selected else choice.why


def git(scratch, *arguments):
    subprocess.run(["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *arguments], cwd=scratch, check=True)


def commit(folder):
    for arguments in (["init", "--quiet"], ["add", "."], ["commit", "--quiet", "--message=change"]):
        git(folder, *arguments)


def test_it_finds_matrices_and_leaves_out_a_parent_without_a_lock_and_for_a_release_rehearsals(scratch):
    scratch.write("images/pair.yaml", "extends: linux-cpu\nmatrix: {kind: {a: {}, b: {}}}\n")
    for name in ("pair-a", "pair-b"):
        shutil.copy(scratch.root / "images/app.lock", scratch.root / f"images/{name}.lock")
    assert selected(scratch, "upgrade") == selected(scratch, "review") == ["app", "pair-a", "pair-b", "windows-cpu"]
    assert selected(scratch, "release") == ["app", "pair-a", "pair-b"]
    assert selected(scratch, "release", "pair") == ["pair-a", "pair-b"]
    shutil.copy(scratch.root / "images/app.lock", scratch.root / "images/linux-cpu.lock")
    assert "linux-cpu" in selected(scratch, "release")


def test_a_release_is_due_until_stable_has_those_contents_whatever_cibake_built_them(scratch):
    assert why(scratch) is None
    tag = release(scratch, "canary", cibake="an earlier one")
    assert why(scratch) is None and selected(scratch, "check") == []
    move(scratch, "promote", "stable", tag)
    scratch.write("images/app.yaml", f"# A comment\n{SPEC}")
    assert why(scratch) == f"stable has it, as {tag}"
    scratch.write("images/motd", "edited")
    assert why(scratch) is None
    scratch.write("images/app.yaml", "not a spec")
    assert selected(scratch, "check") == ["app"]


@pytest.mark.parametrize("channel", ["stable", "canary"])
@pytest.mark.parametrize(("file", "bad"), [("motd", "bad"), ("app.yaml", SPEC + "env: {BAD: '1'}\n")])
def test_what_was_rolled_back_stays_off_until_it_is_changed_or_named(scratch, channel, file, bad):
    good, before = release(scratch, "canary", "stable"), (scratch.root / "images" / file).read_text()
    scratch.write(f"images/{file}", bad)
    tag = release(scratch, *dict.fromkeys(["canary", channel]))
    move(scratch, "rollback", channel, good)
    assert why(scratch) == f"it was rolled back from {channel}, as {tag}"
    assert selected(scratch, "release", "app") == ["app"]
    rebuilt, shelf = release(scratch, cibake="a newer one"), Releases(scratch)
    with pytest.raises(api.RefusedError, match="same contents"):
        refuse_if_rolled_back(shelf.catalog, shelf.catalog.ledger(), channel, shelf.release(rebuilt))
    scratch.write(f"images/{file}", before)
    assert why(scratch) == f"stable has it, as {good}"
    scratch.write("images/motd", "fixed")
    assert why(scratch) is None


def test_what_failed_verification_is_not_built_again_at_every_merge(scratch):
    tag = release(scratch, passes="failed")
    assert why(scratch) == f"it failed verification, as {tag}; name it to try again"


@pytest.mark.parametrize(
    ("file", "line", "changed"),
    [
        ("README.md", "text", []),
        ("images/app.yaml", "# A comment", []),
        ("images/motd", "more", ["app"]),
        ("images/linux-cpu.yaml", "env: {A: b}", ["app"]),
        ("images/windows-cpu.yaml", "env: {A: b}", ["windows-cpu"]),
        ("verify/test_own.py", "", ["app", "windows-cpu"]),
        ("cibake.toml", "[gc]", ["app", "windows-cpu"]),
    ],
)
def test_a_review_takes_the_images_that_a_change_reaches(scratch, file, line, changed):
    commit(scratch.root)
    path = scratch.root / file
    scratch.write(file, (path.read_text() if path.exists() else "") + line + "\n")
    assert selected(scratch, "review", since="HEAD") == changed


def test_a_project_in_a_folder_of_the_repository_is_compared_and_the_index_is_left_alone(scratch, tmp_path_factory):
    top = tmp_path_factory.mktemp("repository")
    project = api.Project.open(shutil.copytree(scratch.root, top / "ci images"))
    commit(top)
    for suffix in ("yaml", "lock"):
        shutil.copy(project.images / f"app.{suffix}", project.images / f"new.{suffix}")
    commit(top)
    index = (top / ".git/index").read_bytes()
    assert [each.name for each in api.select("review", since="HEAD^", project=project) if each.selected] == ["new"]
    assert (top / ".git/index").read_bytes() == index


def test_bad_input_is_an_error_and_never_an_empty_selection(scratch):
    commit(scratch.root)
    for since in ("", "absent", "--all", "HEAD^"):
        with pytest.raises(api.InputError, match="git cannot read"):
            selected(scratch, "review", since=since)
    with pytest.raises(api.InputError, match="no spec images/apq"):
        selected(scratch, "release", "apq")
    with pytest.raises(api.InputError, match="does not compare commits"):
        selected(scratch, "release", since="HEAD")
    (scratch.root / "images/app.lock").unlink()
    with pytest.raises(api.InputError, match="app has no lock"):
        selected(scratch, "release")
    shutil.rmtree(scratch.root / "images")
    with pytest.raises(api.InputError, match="there is no spec"):
        selected(scratch, "release")


def test_the_command_writes_what_github_and_gitlab_read(scratch):
    output, child = scratch.write("output", "earlier=1\n"), scratch.root / "child.yml"
    document = scratch.json("select", "release", "--github-output", output, "--gitlab-pipeline", child)
    assert document["selected"] == ["app"]
    assert output.read_text() == 'earlier=1\nimages=["app"]\n'
    included = {"local": ".gitlab/cibake/release.yml", "inputs": {"image": "app"}}
    assert json.loads(child.read_text())["include"] == [included]


def test_a_review_can_leave_the_registry_out(scratch, monkeypatch):
    path = scratch.write("cibake.toml", '[registry]\nrepository = "registry.example.com/ci"\n')
    assert read_settings(path).registry
    monkeypatch.setenv("CIBAKE_NO_REGISTRY", "true")
    assert read_settings(path).registry is None
