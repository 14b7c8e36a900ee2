"""The moments at which benchmarks/faults.py can break a real build, each met here without one."""

import os
import signal
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.cli import Scratch
from support.shelf import Containers, Prefixes, own_image_store

from cibake.api import verifying as verify
from cibake.api.building import build_image, record_release
from cibake.api.releases import plan_gc
from cibake.base.claims import claiming
from cibake.base.errors import ToolError
from cibake.base.files import write_atomically
from cibake.build import chain
from cibake.catalog.gc import carry_out
from cibake.cli.scratch import explain_full_disk, scratch_folder
from cibake.host.workspace import Workspace, end_processes
from cibake.plan.plan import Plan
from cibake.records.ledger import Artifact
from cibake.settings import Retention
from cibake.targets.container.commands import uninterruptible, wait_for_commands
from cibake.targets.container.target import stage_name
from cibake.targets.workspaces import open_workspace


@pytest.fixture
def shelf(tmp_path):
    return Prefixes(Scratch(tmp_path / "project", CIBAKE_CACHE=str(tmp_path / "cache")))


def stages_after_gc(shelf):
    items = carry_out(plan_gc(shelf.scratch.project, Retention(keep_builds=0, keep_days=0)))
    return [item.state for item in items if item.kind == "stage"]


def test_an_interrupt_during_clean_up_takes_effect_after_it(shelf, monkeypatch):
    target = shelf.catalog.target
    monkeypatch.setattr(target, "clean_up", lambda *_, **__: signal.raise_signal(signal.SIGTERM))
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), open_workspace(target):
            pass
    finally:
        signal.signal(signal.SIGTERM, before)
    assert list(target.project.cache.glob("workspaces/*")) == []


@pytest.mark.parametrize("recorded", [False, True])
def test_an_artifact_outlives_an_interrupted_recording_only_if_it_was_recorded(shelf, recorded):
    with pytest.raises(KeyboardInterrupt), open_workspace(shelf.catalog.target) as space:
        folder = shelf.scratch.write(f".cibake/prefixes/{space.id}/file", "").parent
        artifact = Artifact(id=str(folder), fingerprint="f")
        with space.recording(shelf.name, artifact.id):
            if recorded:
                record_release(shelf.catalog, Plan(shelf.recipe), artifact)
            raise KeyboardInterrupt
    assert folder.exists() == recorded


def test_a_file_that_was_edited_during_a_build_and_put_back_is_built_again(shelf, monkeypatch):
    scratch = shelf.scratch
    scratch.copy_shipped()
    spec = scratch.root / "images/windows-cpu.yaml"
    spec.write_text(spec.read_text() + "files: [{from: ../note, to: 'C:/note'}]\n")

    def image(edit):
        def build(_, stages, record):
            scratch.write("note", edit)
            return record(shelf.make(), [])

        scratch.write("note", "original")
        monkeypatch.setattr(chain.Chain, "build", build)
        return build_image(scratch.project, shelf.name, only_if_changed=True)[1].tag

    assert image("edited") != image("original") == image("original")


def test_a_report_that_is_gone_does_not_stand(shelf):
    tag = shelf.verify(shelf.build())
    seen = shelf.release(tag).verification.model_copy(update={"suites": verify._suites(shelf.scratch.project)})
    shelf.alter(tag, verification=seen)
    assert verify.standing_report(shelf.catalog, shelf.release(tag))
    os.unlink(shelf.catalog.location(seen.report))
    assert verify.standing_report(shelf.catalog, shelf.release(tag)) is None


def test_gc_spares_a_stage_that_a_build_has_claimed_and_never_leaves_half_of_one(shelf, monkeypatch):
    stage = shelf.scratch.write(".cibake/stages/key-build/drive_c/file", "").parents[1]
    monkeypatch.setattr("cibake.targets.local.ABANDONED_AFTER", timedelta(0))
    with claiming(shelf.scratch.project.cache, ["key"]):
        assert stages_after_gc(shelf) == ["keep"]
    assert shelf.catalog.target.find_stage("key") == str(stage)
    with monkeypatch.context() as patch:
        patch.setattr("cibake.targets.local.remove_tree", lambda _: None)  # as if it were killed here
        stages_after_gc(shelf)
    assert shelf.catalog.target.find_stage("key") is None
    monkeypatch.undo()
    assert stages_after_gc(shelf) == ["removed"]
    assert list(stage.parent.iterdir()) == []


def test_a_container_stage_is_known_by_its_id_and_gc_finds_a_replaced_one(tmp_path, tmp_path_factory, monkeypatch):
    for name, value in own_image_store(tmp_path_factory.mktemp("s") / "s").items():
        monkeypatch.setenv(name, value)
    shelf = Containers(Scratch(tmp_path, CIBAKE_CACHE=str(tmp_path / "cache")))
    target = shelf.catalog.target
    for made in (first := shelf.make(), shelf.make()):
        target.podman.run("tag", made.id, stage_name("key", made.fingerprint))
        target.engine.untag(made.id)
    assert target.find_stage("key") in (first.fingerprint, made.fingerprint)
    other, name = shelf.make(), f"localhost/cibake-stage:key-{made.fingerprint[:12]}"
    target.podman.run("tag", other.id, name)  # as `podman commit` would
    assert target.find_stage("key") == first.fingerprint
    target.podman.run("tag", made.fingerprint, name)
    target.discard(other)
    shelf.build()
    monkeypatch.setattr("cibake.targets.container.garbage.ABANDONED_AFTER", timedelta(0))
    with claiming(target.project.cache, ["key"]):
        assert stages_after_gc(shelf) == ["keep", "keep"]
    assert stages_after_gc(shelf) == ["removed", "removed"]
    assert target.podman.run("images", "--all", "--quiet").stdout == ""


def test_podman_finishes_although_its_caller_and_its_workspace_are_killed(tmp_path):
    workspace = Workspace(f"test-{os.getpid()}", tmp_path, tmp_path)
    script = "echo started; sleep 1; touch finished"
    argv = [*uninterruptible(SimpleNamespace(path="sh"), workspace), "-c", script]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(argv, cwd=tmp_path, env=os.environ | workspace.env, process_group=0, **streams) as caller:
        assert caller.stdout.readline() == b"started\n"
        os.killpg(caller.pid, signal.SIGKILL)
    end_processes(workspace)
    wait_for_commands(workspace)
    assert (tmp_path / "finished").exists()


def test_a_write_removes_what_a_killed_one_left_and_harms_no_live_one(tmp_path):
    (tmp_path / ".a[1].0123abcd.partial").touch()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: write_atomically(tmp_path / "a[1]", bytes([number]) * 100), range(40)))
    assert [(path.name, len(path.read_bytes())) for path in tmp_path.iterdir()] == [("a[1]", 100)]


def test_a_killed_commands_temporary_files_go_and_a_live_ones_stay(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (tmp_path / "cibake-scratch-0123abcd/cibake-apt-x").mkdir(parents=True)
    with scratch_folder():
        live = Path(tempfile.mkdtemp())
        tempfile.tempdir = str(tmp_path)
        with scratch_folder():
            pass
        assert live.exists()
    assert list(tmp_path.iterdir()) == []


def test_a_full_disk_is_told_with_the_free_space_of_each_place(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CIBAKE_CACHE", str(tmp_path))
    fix = explain_full_disk(ToolError("write x: no space left on device", fix="the full log is y")).fix
    assert f"CIBAKE_CACHE is {tmp_path}, with " in fix
    assert fix.endswith("the full log is y")
    assert explain_full_disk(other := ToolError("it broke")) is other
