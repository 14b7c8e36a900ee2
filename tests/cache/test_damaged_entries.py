"""Nothing that is kept for reuse is used once it has been damaged."""

import json
import os
import re
import shutil
from contextlib import nullcontext
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.local_guest import recipe_of
from support.servers import sha256

import cibake
from cibake import api
from cibake.base.checked import checked_sha256, making_checked, record_of, updating_checked
from cibake.base.errors import ToolError
from cibake.base.progress import Progress
from cibake.build import bundle
from cibake.build.builder import Stage
from cibake.build.chain import Chain
from cibake.doctor import of_machine
from cibake.downloads import packer
from cibake.downloads.fetch import fetch
from cibake.host.cache import FOLDERS
from cibake.host.podman import _keep
from cibake.plan.plan import Plan
from cibake.records.lock import Payload
from cibake.targets.registry import open_target
from cibake.targets.workspaces import open_workspace


class Warnings(Progress):
    def __init__(self):
        self.said = []

    def warn(self, text):
        self.said.append(text)


def fill(folder):
    (folder / "bin").mkdir(parents=True)
    (folder / "bin/packer").write_text("content")
    (folder / "bin/packer").chmod(0o755)
    (folder / "large").write_bytes(bytes(2**18))
    (folder / "link").symlink_to("bin")


def make(entry, progress=None):
    with making_checked(entry, progress or Progress()) as partial:
        if partial:
            fill(partial)
    return bool(partial)


def overwrite_unseen(path):
    """With its size and time as they were."""
    before = path.stat()
    path.write_bytes(b"x" * before.st_size)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


DAMAGE = {
    "truncated": (lambda entry: os.truncate(entry / "bin/packer", 3), "'bin/packer' has changed"),
    "overwritten": (lambda entry: overwrite_unseen(entry / "large"), "'large' has changed"),
    "mode": (lambda entry: (entry / "bin/packer").chmod(0o644), "'bin/packer' has changed"),
    "removed": (lambda entry: (entry / "large").unlink(), "'large' is missing"),
    "file added": (lambda entry: (entry / "bin/more").touch(), "'bin/more' was added"),
    "folder added": (lambda entry: (entry / "more").mkdir(), "'more' was added"),
    "pipe added": (lambda entry: os.mkfifo(entry / "more"), "'more' was added"),
    "relinked": (lambda entry: [(entry / "link").unlink(), (entry / "link").symlink_to("/")], "'link' has changed"),
    "now a file": (lambda entry: [shutil.rmtree(entry), entry.touch()], "its content has changed"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_entry_is_made_again_with_a_warning(tmp_path, kind):
    entry, warnings, (damage, said) = tmp_path / "entry", Warnings(), DAMAGE[kind]
    assert [make(entry, warnings), make(entry, warnings)] == [True, False]
    damage(entry)
    assert [make(entry, warnings), make(entry, warnings)] == [True, False]
    assert warnings.said == [f"{entry} is damaged, and is made again: {said}"]
    assert sorted(path.name for path in entry.iterdir()) == ["bin", "large", "link"]


@pytest.mark.parametrize(
    "record",
    [None, b"", b"{}", b"[]", b"null", b"7", b'{"bin": 1}', b'{".": []}', b'{"\\u0000": ""}', b"\xff", b"[" * 9999],
    ids=lambda record: repr(record)[:16],
)
def test_an_entry_with_a_damaged_record_is_made_again(tmp_path, record):
    make(entry := tmp_path / "entry")
    record_of(entry).unlink()
    if record is not None:
        record_of(entry).write_bytes(record)
    assert [make(entry), make(entry)] == [True, False]


@pytest.mark.parametrize("record", [b"", b"[]", b'{"code": 1}', b"\xff"])
def test_the_guest_bundle_is_made_again_if_its_records_are_damaged(scratch, tmp_path, monkeypatch, record):
    scratch.env["CIBAKE_CACHE"] = str(tmp_path / "cache")
    monkeypatch.setattr(bundle, "linked", lambda *_: nullcontext())
    monkeypatch.setattr(bundle, "_trim_for_linux", lambda _, out: (out / "bin").mkdir(parents=True))
    made = bundle.guest_bundle(scratch.project, plan := Plan(recipe_of()), warnings := Warnings())
    for path in made.folder.parent.glob(".*.json"):
        path.write_bytes(record)
    assert bundle.guest_bundle(scratch.project, plan, warnings) == made
    assert len(warnings.said) == 2 and (made.folder / "code/__main__.py").exists()


def test_an_entry_that_is_one_file_is_checked_too(tmp_path):
    entry, made = tmp_path / "entry", []
    for damaged in (False, False, True):
        if damaged:
            overwrite_unseen(entry)
        with making_checked(entry) as partial:
            made.append(bool(partial and partial.write_bytes(b"content")))
    assert (made, checked_sha256(entry)) == ([True, False, True], sha256(b"content"))


def test_a_copy_of_the_cache_is_as_good(tmp_path):
    make(tmp_path / "one/entry")
    shutil.copytree(tmp_path / "one", tmp_path / "two", symlinks=True, copy_function=shutil.copy)
    assert not make(tmp_path / "two/entry")


@pytest.mark.parametrize(("ending", "kept"), [(ToolError("no such package"), True), (KeyboardInterrupt(), False)])
def test_an_index_outlives_an_error_but_not_an_interrupted_update(tmp_path, ending, kept):
    def update():
        with updating_checked(tmp_path / "index"):
            (tmp_path / "index/list").touch()
            raise ending

    with pytest.raises(type(ending)):
        update()
    with updating_checked(tmp_path / "index"):
        assert (tmp_path / "index/list").exists() == kept


def observed(project, subject):
    return [(each.state, each.text) for each in of_machine(project) if each.subject == subject]


def test_a_truncated_packer_is_named_by_doctor_and_by_an_offline_build(scratch):
    project = scratch.project
    make(entry := packer.pinned_entry(project))
    assert observed(project, "packer") == [("ok", f"1.9.5, at {packer.find_packer(project, offline=True).path}")]
    os.truncate(packer.pinned_path(project), 3)
    assert observed(project, "packer") == [("warning", f"{entry} cannot be used: 'bin/packer' has changed")]
    with pytest.raises(ToolError, match=f"(?s)network may not be used.*replace {entry}: 'bin/packer' has changed"):
        packer.find_packer(project, offline=True)


def test_doctor_names_damaged_entries_and_an_offline_fetch_names_a_damaged_download(scratch):
    project, hashed = scratch.project, sha256(b"content")
    stored = scratch.write(f"../cache/store/{hashed}/a.zip", "content").resolve()
    named = {"group": "download:a", "kind": "url", "source": "url", "name": "a", "version": "1", "file": "a.zip"}
    payload = Payload(**named, sha256=hashed, url="http://127.0.0.1/a.zip")
    assert fetch(project, None, [payload], offline=True) == {hashed: stored}
    added, unrecorded = (project.cache / "guest" / (key * 20) for key in "ab")
    make(added)
    make(unrecorded)
    assert [state for state, _ in observed(project, "cache")] == ["ok"]

    stored.write_text("cont")
    (added / "more").touch()
    record_of(unrecorded).write_text("[]")
    assert [text for state, text in observed(project, "cache") if state == "warning"] == [
        f"{stored.parent} cannot be used: 'a.zip' has changed",
        f"{added} cannot be used: 'more' was added",
        f"{unrecorded} cannot be used: its record .{unrecorded.name}.json is missing or damaged",
    ]
    with pytest.raises(ToolError, match=f"{stored} is damaged"):
        fetch(project, None, [payload], offline=True)


def test_podmans_settings_are_written_again_if_they_were_damaged(tmp_path):
    _keep(tmp_path, b"[engine]").write_bytes(b"[eng")
    assert _keep(tmp_path, b"[engine]").read_bytes() == b"[engine]"


@pytest.mark.parametrize("record", ["", "[]", "{}", json.dumps(dict.fromkeys(["target", "root", "home", "private"]))])
def test_a_dead_workspace_with_a_damaged_record_stops_nothing(scratch, record):
    owner = scratch.write("../cache/workspaces/dead/owner.json", record)
    assert [(item.id, item.why) for item in api.gc(project=scratch.project)] == [("dead", "its record is damaged")]
    with open_workspace(open_target(scratch.project, "wine")):
        assert not owner.parent.exists()


def build_a_prefix(_, prefix):
    fill(prefix.folder / "drive_c")


@pytest.mark.parametrize(
    ("name", "builder", "damage"),
    [
        ("wine", build_a_prefix, lambda stage: (stage / "drive_c/added.dll").touch()),
        ("vm", lambda _, disk: disk.write_text("disk"), lambda stage: [stage.chmod(0o644), overwrite_unseen(stage)]),
    ],
)
def test_a_build_goes_back_to_the_last_stage_that_is_intact(scratch, monkeypatch, name, builder, damage):
    target, warnings = open_target(scratch.project, name), Warnings()
    monkeypatch.setattr(f"cibake.targets.{name}.building.build_stage", builder)
    stages, plan = [Stage((part,), part) for part in ("cuda", "python", "finish")], SimpleNamespace(user="ci")
    space = SimpleNamespace(id="0" * 12, env={})
    saved = [target.build(SimpleNamespace(stage=stage, plan=plan, workspace=space)).id for stage in stages[:2]]
    chain = Chain(target, None, plan, None, warnings, twice=False, offline=True, fresh=False)
    assert (chain._reusable(stages), warnings.said) == ((2, saved), [])

    damage(Path(saved[1]))
    assert chain._reusable(stages) == (1, saved[:1])
    (said,) = warnings.said
    assert said.startswith(f"the stage {saved[1]} is not as it was saved")

    monkeypatch.setattr("cibake.targets.local.ABANDONED_AFTER", timedelta(0))
    (item,) = api.gc(target=name, delete=True, project=scratch.project)
    assert (scratch.root / item.id, list(Path(saved[0]).parent.iterdir())) == (Path(saved[0]), [])


def test_every_folder_of_the_cache_is_in_the_table_and_in_the_docs():
    package = Path(cibake.__file__).parent
    used = {name for file in package.rglob("*.py") for name in re.findall(r'cache / "(\w+)"', file.read_text())}
    assert {"tools", "guest"} <= used <= set(FOLDERS)
    docs = (Path(__file__).parents[2] / "docs/cache.md").read_text()
    assert [name for name in FOLDERS if f"`{name}`" not in docs] == []
