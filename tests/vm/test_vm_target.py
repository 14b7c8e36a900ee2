"""What the vm target decides and writes. No VM starts."""

import json
import os
import time
from datetime import timedelta

import pytest
from support.cli import Scratch
from support.disks import Disks

from cibake import api
from cibake.host import qemu
from cibake.host.workspace import Workspace
from cibake.records.recipe import Recipe
from cibake.spec.reader import load_spec
from cibake.targets.vm.qemu import Machine


@pytest.fixture
def scratch(tmp_path):
    return Scratch(tmp_path / "project", CIBAKE_CACHE=str(tmp_path / "cache"))


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        ("os: windows-2022\n", "x.yaml:1: the vm target cannot build windows-2022"),
        ("os: debian-12\narch: aarch64\n", "x.yaml:2: the vm target cannot build for aarch64"),
        ("os: almalinux-9\n", "x.yaml:1: the vm target cannot build almalinux-9"),
    ],
)
@pytest.mark.parametrize("command", ["lock", "build"])
def test_what_it_cannot_make_is_refused_before_anything_is_locked(scratch, spec, said, command):
    scratch.write("images/x.yaml", spec)
    assert said in scratch.run(command, "x", "--target=vm", code=2).stderr
    assert not (scratch.root / "images/x.lock").exists()


def test_what_goes_into_machines_goes_into_a_vm_unless_the_spec_says_otherwise(scratch):
    spec = {
        "os": "debian-12",
        "base": {"ami": "ami-0123456789abcdef0"},
        "runner": {"kind": "github", "version": "2.337.0"},
        "aws_cli": {"version": "2.33.10", "targets": ["ami"]},
        "services": [{"name": "both"}, {"name": "only-vm", "targets": ["vm"]}],
    }
    scratch.write("images/x.yaml", json.dumps(spec))
    whole = load_spec(scratch.project, "x")

    def held(spec):
        return [bool(spec.runner), bool(spec.aws_cli), [service.name for service in spec.services], bool(spec.base.ami)]

    vm = whole.for_target("vm")
    assert held(vm) == held(vm.for_target("vm")) == [True, False, ["both", "only-vm"], False]
    assert held(whole.for_target("ami")) == [True, True, ["both"], True]
    assert held(whole.for_target("container")) == [False, False, [], False]
    shelf = Disks(scratch)
    assert shelf.catalog.target.left_out(whole)[-1] == "the base ami-0123456789abcdef0"
    stored = shelf.recipe.model_copy(update={"spec": vm}).stored()
    assert held(Recipe.parse(stored, where="", fix="").spec.for_target("vm")) == held(vm)


def test_promotion_rollback_and_gc(scratch):
    shelf = Disks(scratch)
    unused, first, second = shelf.verified(3)
    for tag in (first, second):
        scratch.run("promote", f"linux-cpu:{tag}", "--target=vm")
    assert shelf.stable == second
    scratch.run("rollback", "linux-cpu", "--target=vm")
    assert shelf.stable == first
    assert scratch.json("show", "linux-cpu@stable", "--target=vm")["artifact"] == str(shelf.disk(first))
    disks = [shelf.disk(tag) for tag in (unused, first, second)]
    scratch.write("cibake.toml", "[gc]\nkeep_builds = 1\nkeep_days = 0\n")
    scratch.run("gc", "--delete")
    assert [disk.exists() for disk in disks] == [False, True, True]


def test_a_disk_that_changed_after_it_was_verified_is_not_promoted(scratch):
    shelf = Disks(scratch)
    (tag,) = shelf.verified(1)
    shelf.disk(tag).write_text("booted in place")
    assert "changed" in scratch.run("promote", "linux-cpu", "--target=vm", code=1).stderr


def test_gc_takes_unrecorded_disks_needless_stages_and_idle_bases(scratch, monkeypatch):
    shelf, long_ago = Disks(scratch), time.time() - 40 * 86400
    needed, needless = (scratch.write(f".cibake/disk-stages/{key}-{'0' * 12}.qcow2", "") for key in "ab")
    idle, recent = (scratch.write(f"../cache/disks/debian-12-{key * 16}.qcow2", "") for key in "ab")
    orphan, foreign = (scratch.write(f".cibake/disks/{name}.qcow2", "") for name in ("f" * 12, "mine"))
    shelf.alter(tag := shelf.build(), stages=[str(needed)])
    os.utime(idle, (long_ago, long_ago))
    monkeypatch.setattr("cibake.targets.local.ABANDONED_AFTER", timedelta(0))
    api.gc(delete=True, target="vm", project=scratch.project)
    files = [needed, needless, idle, recent, orphan, foreign, shelf.disk(tag)]
    assert [path for path in files if not path.exists()] == [needless, idle, orphan]


@pytest.mark.parametrize(
    ("steps", "settings", "restricted"),
    [
        ("", "", True),
        ("run: [{name: a, command: b}]", "", False),
        ("run: [{name: a, command: b}]", "network = false", True),
        ("", "network = true", False),
    ],
)
def test_a_builder_has_a_route_out_only_for_the_specs_own_steps(scratch, steps, settings, restricted):
    lock_as_vm(scratch, steps)
    scratch.write("cibake.toml", f"[vm]\naccelerator = 'tcg'\n{settings}\n")
    (stage,) = api.render("linux-cpu", scratch.root / "out", target="vm", project=scratch.project)
    template = (stage / "image.pkr.hcl").read_text()
    assert f"restrict={'on' if restricted else 'off'},ipv6=off,hostfwd=tcp:127.0.0.1:" in template
    assert 'accelerator = "tcg"' in template
    assert [path for path in stage.iterdir() if not path.exists()] == []


@pytest.mark.parametrize(("where", "quoted"), [(None, True), ("images/x.yaml:3", False)])
def test_the_console_is_logged_but_does_not_bury_a_failed_steps_last_lines(scratch, tmp_path, where, quoted):
    machine = Machine(Workspace("id", tmp_path, tmp_path), scratch.project.settings.vm, "tcg", port=22)
    machine.console.write_text("cloud-init finished\n")
    with pytest.raises(api.ToolError) as raised, machine.explaining(tmp_path / "log"):
        raise api.ToolError("it failed", where=where)
    assert ("cloud-init finished" in raised.value.problem) == quoted
    assert (tmp_path / "log").read_text() == "cloud-init finished\n"


def lock_as_vm(scratch, more):
    scratch.copy_shipped()
    spec = scratch.root / "images/linux-cpu.yaml"
    spec.write_text(f"{spec.read_text()}{more}\n")
    lock = json.loads(spec.with_suffix(".lock").read_bytes())
    spec.with_suffix(".lock").write_text(json.dumps(lock | {"targets": {"vm": lock["targets"]["container"]}}))


@pytest.mark.parametrize(("boots", "chosen"), [(True, "kvm"), (False, "tcg")])
def test_kvm_is_tried_once_and_only_if_it_opens(scratch, monkeypatch, tmp_path, boots, chosen):
    trials = []
    monkeypatch.setattr(qemu, "boots_with", lambda *arguments: trials.append(arguments) or boots)
    monkeypatch.setattr(qemu, "version", lambda: "7.2")
    monkeypatch.setattr(qemu, "KVM", tmp_path / "kvm")
    assert (qemu.choose_accelerator(scratch.project, None, None), trials) == ("tcg", [])
    (tmp_path / "kvm").touch()
    assert [qemu.choose_accelerator(scratch.project, None, None) for _ in range(2)] == [chosen, chosen]
    assert len(trials) == 1
    (record,) = scratch.project.cache.glob("qemu/*")
    record.write_bytes(b"\xffk")
    assert qemu.known_accelerator(scratch.project)[0] is None
    record.write_text(chosen)
    monkeypatch.setattr(qemu, "version", lambda: "10.0")
    assert qemu.known_accelerator(scratch.project)[0] is None
    assert qemu.choose_accelerator(scratch.project, None, None, bootable=False) == chosen
    assert qemu.known_accelerator(scratch.project)[0] == ("kvm" if boots else None), "the disk may be at fault"
    scratch.write("cibake.toml", "[vm]\naccelerator = 'kvm'\n")
    assert (qemu.choose_accelerator(scratch.project, None, None), len(trials)) == ("kvm", 2)
