"""What is unpacked from outside a prefix is what Wine would have made of it."""

import json
import subprocess
import zipfile
from concurrent.futures import Future
from pathlib import Path
from types import SimpleNamespace

import pytest

from cibake import api
from cibake.base.checked import damage_of, write_record
from cibake.base.progress import SILENT
from cibake.build.bundle import guest_bundle
from cibake.build.staging import Inputs
from cibake.build.variables import PARTS, playbook_variables
from cibake.plan.plan import Plan
from cibake.records.recipe import read_recipe
from cibake.spec.reader import load_spec
from cibake.targets.wine import unpacking
from cibake.targets.wine.fingerprint import fingerprint
from cibake.targets.wine.prefix import Prefix, blank_prefix, copy_prefix
from cibake.targets.wine.unpacking import Unpacking, late_variables, place, unpack_into

STATE = "C:\\ProgramData\\cibake"


def archive(folder, name, files, to="C:\\tools\\kit", **more):
    with zipfile.ZipFile(folder / f"{name}.zip", "w") as packed:
        for path, content in files.items():
            packed.writestr(path, content)
    identity = {"group": "tool", "name": name, "version": "1", "sha256": name}
    return identity | {"file": str(folder / f"{name}.zip"), "to": to} | more


def from_outside(drive, payloads, variable="tools"):
    drive.mkdir(exist_ok=True)
    started = []
    for payload in payloads:
        tree, files = Path(payload["file"]).with_suffix(""), Future()
        files.set_result(unpack_into(tree, payload, {}))
        started.append(Unpacking(variable, payload, tree, files))
    return place(started, drive, STATE)


def files_on(drive):
    return {str(path.relative_to(drive)): path.read_text() for path in drive.rglob("*") if path.is_file()}


def test_a_later_payload_overwrites_a_file_in_any_case_and_each_receipt_keeps_its_own_hash(tmp_path):
    first = archive(tmp_path, "first", {"Bin/a.dll": "one"})
    second = archive(tmp_path, "second", {"bin/A.DLL": "two", "bin/b.dll": ""}, "C:\\Tools\\Kit")
    placed = from_outside(tmp_path / "c", [first, second])
    assert (placed.files, placed.finished) == ([first["file"], second["file"]], {"tools"})
    assert files_on(tmp_path / "c/tools") == {"kit/Bin/a.dll": "two", "kit/Bin/b.dll": ""}
    one, two = (json.loads(text) for _, text in sorted(files_on(tmp_path / "c/ProgramData").items()))
    assert (one["to"], two["to"]) == (first["to"], second["to"])
    assert one["files"]["Bin/a.dll"] != two["files"]["bin/A.DLL"]


@pytest.mark.parametrize(
    ("files", "to"),
    [
        ({"../out": ""}, "C:\\odd"),
        ({"nul": ""}, "C:\\odd"),
        ({"a?": ""}, "C:\\odd"),
        ({"trimmed.": ""}, "C:\\odd"),
        ({"Lib/a": "", "lib/b": ""}, "C:\\odd"),
        ({"a": ""}, "C:\\PROGRA~1"),
        ({"a": ""}, "C:\\..\\odd"),
        ({"file/below": ""}, "C:\\tools\\kit"),
        ({}, "C:\\odd"),
    ],
)
def test_what_may_come_out_otherwise_is_left_to_the_roles_with_all_that_follows(tmp_path, files, to):
    first, last = archive(tmp_path, "first", {"file": "1"}), archive(tmp_path, "last", {"file": "3"})
    placed = from_outside(tmp_path / "c", [first, archive(tmp_path, "middle", files, to), last])
    assert (placed.files, placed.finished) == ([first["file"]], set())
    assert set(files_on(tmp_path / "c")) == {"tools/kit/file", "ProgramData/cibake/receipts/tool-first.json"}
    assert files_on(tmp_path / "c")["tools/kit/file"] == "1"


def test_an_environment_is_left_without_a_receipt_for_its_role_to_finish(tmp_path):
    environment = archive(tmp_path, "default", {"python.exe": ""}, packages=[])
    placed = from_outside(tmp_path / "c", [environment], "environments")
    assert (placed.files, placed.finished) == ([environment["file"]], set())
    assert list(files_on(tmp_path / "c")) == ["tools/kit/python.exe"]


def test_payloads_wait_for_the_end_of_the_playbook_only_if_no_task_can_meet_them(scratch):
    project = scratch.project
    plan = Plan(read_recipe(project, "windows-gpu", load_spec(project, "windows-gpu"), "wine"))
    shipped = playbook_variables(plan, Inputs(project, plan), PARTS)
    [toolkit], [environment] = shipped["toolkits"], shipped["environments"]

    def late(twice=False, **changes):
        return late_variables(SimpleNamespace(plan=plan, twice=twice), shipped | changes)

    assert late() == {"toolkits", "tools"}
    assert late(toolkits=[toolkit | {"environments": [environment | {"to": "C:\\cuda"}]}]) == {"tools"}
    assert late(twice=True) == late(run=[{}]) == late(files=[{}]) == late(downloads=[{}]) == set()
    for folder in ("C:\\TOOLS", toolkit["prefix"], f"{toolkit['prefix']}\\python"):
        assert late(environments=[environment | {"to": folder}]) == set()


@pytest.mark.long
def test_a_late_payload_comes_out_the_same_when_its_role_must_unpack_it(scratch, monkeypatch):
    scratch.write("images/x.yaml", json.dumps({"os": "windows-2022", "tools": {"ninja": "1.13"}}))
    scratch.run("lock", "x")
    late = Path(api.build("x", project=scratch.project).artifact)
    monkeypatch.setattr(unpacking, "unpack_into", lambda *_: None)
    by_role = Path(api.build("x", project=scratch.project).artifact)
    assert late != by_role and fingerprint(late) == fingerprint(by_role)
    for drive in (late / "drive_c", by_role / "drive_c"):
        [program] = drive.rglob("ninja.exe")
        assert program.stat().st_mtime <= (drive / "ProgramData/cibake/manifest.json").stat().st_mtime


@pytest.mark.slow
def test_wine_makes_the_same_files_modes_and_receipts(scratch, tmp_path):
    names = ["top/Bin/run.EXE", "top/old.com", "top/run.sh", "top\\back\\slash.py", "top/é ü.txt", "top/empty/"]
    payloads = [
        archive(tmp_path, "first", dict.fromkeys(names, "#!one"), rename=[["top/(.+)", "\\1"]], texts={"a/b": "é"}),
        archive(tmp_path, "second", {"bin/RUN.exe": "two"}, "C:\\Tools\\KIT"),
        archive(tmp_path, "system", {"more.dll": ""}, "C:\\Windows\\System32"),
    ]
    project, marks = scratch.project, {"TMPDIR": str(tmp_path)}
    plan = Plan(read_recipe(project, "windows-cpu", load_spec(project, "windows-cpu"), "wine"))
    serve = guest_bundle(project, plan, SILENT)
    inside, outside = (Prefix(tmp_path / name, "ci", marks) for name in ("inside", "outside"))
    copy_prefix(blank_prefix(project.cache, "ci", marks), inside.folder)
    with inside.running():
        copy_prefix(inside.folder, outside.folder)
        arguments = {"payloads": [each | {"file": f"Z:{each['file']}"} for each in payloads]}
        request = json.dumps({"op": "step", "args": {"name": "unpack", "state": STATE, "arguments": arguments}})
        argv = inside.command("wine", *serve.command(f"Z:{serve.folder}"))
        done = subprocess.run(argv, env=inside.env, input=f"{request}\n", capture_output=True, text=True)
    assert json.loads(done.stdout)["result"]["changed"]
    assert from_outside(outside.folder / "drive_c", payloads).finished == {"tools"}
    write_record(outside.folder / "drive_c", inside.folder / "drive_c")
    assert damage_of(outside.folder / "drive_c") is None
