"""A container's build does several things at once, and that must change nothing in its layers."""

import io
import json
import marshal
import tarfile
import threading
from concurrent.futures import Future
from types import SimpleNamespace

import pytest
from support.cli import Scratch

from cibake.base.errors import ToolError
from cibake.base.files import sha256_of
from cibake.build.builder import Stage
from cibake.guest import capture
from cibake.plan.plan import Plan
from cibake.records.recipe import read_recipe
from cibake.spec.reader import load_spec
from cibake.targets.container import building, payload_layers
from cibake.targets.container.chain import _Build
from cibake.targets.container.layer_cache import Made
from cibake.targets.container.payload_layers import Unpacking, make_layers
from cibake.targets.container.target import Container


@pytest.fixture
def pack(tmp_path):
    """Makes the layer of an environment of one conda package, and returns it."""
    about = {"name": "a", "version": "1", "build": "0", "build_number": 0, "subdir": "linux-64", "depends": []}
    paths = {"paths_version": 1, "paths": [{"_path": "lib/a.py", "path_type": "hardlink"}]}
    files = {"info/index.json": json.dumps(about), "info/paths.json": json.dumps(paths), "lib/a.py": "source"}
    with tarfile.open(package := tmp_path / "a-1-0.tar.bz2", "w:bz2") as archive:
        for name, text in files.items():
            info = tarfile.TarInfo(name)
            info.size, info.mtime = len(text), 1_600_000_000
            archive.addfile(info, io.BytesIO(text.encode()))
    source = SimpleNamespace(kind="conda", name="a", sha256="0", source="channel", folder="linux-64", file=package.name)
    unpacking = Unpacking("python", {"file": "environment.tar", "to": "/opt/x"}, [source], "key")

    def packed(name, complete):
        make_layers(unpacking, {"0": package}, tmp_path, "/var/lib/cibake", tmp_path / name, complete)
        return tmp_path / name / "99.tar"

    return packed


def compile_it(folder):
    (folder / "lib/__pycache__").mkdir()
    (folder / "lib/__pycache__/a.pyc").write_text("bytecode")


def test_bytecode_is_in_the_same_layer_whether_it_is_compiled_before_the_rest_is_packed_or_after(pack, monkeypatch):
    add, compiled, packed = payload_layers._Layered.add, threading.Event(), threading.Event()

    def packing_late(self, member):
        assert compiled.wait(60)
        add(self, member)

    def packing_early(self, member):
        add(self, member)
        if member.name == "lib/a.py":
            packed.set()

    def compiling_early(folder):
        compile_it(folder)
        compiled.set()

    def compiling_late(folder):
        assert packed.wait(60)
        compile_it(folder)

    monkeypatch.setattr(payload_layers._Layered, "add", packing_late)
    early = pack("early", compiling_early)
    monkeypatch.setattr(payload_layers._Layered, "add", packing_early)
    late = pack("late", compiling_late)

    assert sha256_of(early) == sha256_of(late)
    with tarfile.open(late) as layer:
        files = [
            (each.name, layer.extractfile(each).read()) for each in layer if each.isfile() and "/lib/" in each.name
        ]
    assert files == [("opt/x/lib/a.py", b"source"), ("opt/x/lib/__pycache__/a.pyc", b"bytecode")]
    assert "opt/x/lib/__pycache__/a.pyc" in json.loads(late.with_name("index.json").read_bytes())["paths"]


@pytest.mark.parametrize("error", [ToolError("the engine failed"), OSError("no memory"), RuntimeError("no thread")])
def test_a_failure_to_compile_is_not_cached_as_a_payload_that_can_have_no_layer(pack, error):
    def fail(_):
        raise error

    with pytest.raises(type(error)):
        pack("out", fail)


@pytest.mark.parametrize(
    ("parts", "settings_only", "expected"),
    [
        (("system", "finish"), True, ["finish"]),
        (("system", "finish"), False, []),
        (("system",), True, []),
        (("python", "finish"), True, []),
    ],
)
def test_files_are_discarded_only_at_the_end_of_a_run_that_made_the_system_and_only_sets(
    tmp_path, parts, settings_only, expected
):
    (scratch := Scratch(tmp_path)).copy_shipped()
    plan = Plan(read_recipe(scratch.project, "linux-cpu", load_spec(scratch.project, "linux-cpu"), "container"))
    job = SimpleNamespace(plan=plan, stage=Stage(parts, "key"), depth=1, settings_only=settings_only)
    saving = building._saving(Container(scratch.project), job)
    assert list(saving) == list(parts)
    assert [part for part in saving if saving[part]["discard"]] == expected


@pytest.mark.parametrize(("discard", "left"), [(True, ["base", "link"]), (False, ["base", "link", "new"])])
def test_only_new_files_are_discarded_and_only_once_they_are_saved(tmp_path, monkeypatch, discard, left):
    (image := tmp_path / "image").mkdir()
    for name in ("base", "new"):
        (image / name).write_text(name)
    (image / "link").symlink_to("base")
    now = {str(path)[1:]: capture._status(path.lstat()) for path in (*image.parents[:-1], image, *image.iterdir())}
    base = f"{image}/base"[1:]
    now[base] = now[base]._replace(changed=0)
    (before := tmp_path / "before").write_bytes(marshal.dumps((1.0, {base: now[base][:4]})))
    monkeypatch.setattr(capture, "_BEFORE", before)
    monkeypatch.setattr(capture, "_scan", lambda: (now, set()))  # in place of this machine's files

    flags = {"dated": False, "last": True, "manifest": False, "listing": False, "discard": discard}
    capture.run(str(tmp_path / "state"), {"folder": str(tmp_path / "out"), "prefixes": None, **flags})
    assert sorted(path.name for path in image.iterdir()) == left
    with tarfile.open(tmp_path / "out/99.tar") as layer:
        assert layer.extractfile(f"{image}/new"[1:]).read() == b"new"


@pytest.mark.parametrize(("containerd", "expected"), [(False, ["ab", "abc", "abcd"]), (True, ["abcd"])])
def test_each_image_of_cuda_that_is_loaded_ahead_is_the_start_of_the_next(containerd, expected):
    def unpacked(layer, megabytes, part="cuda"):
        (made := Future()).set_result(Made([layer], {}))
        return Unpacking(part, {}, [SimpleNamespace(size=megabytes and megabytes << 20)], layer), made

    build, loads = _Build.__new__(_Build), []
    payloads = [unpacked("a", None), unpacked("b", 500), unpacked("c", 200), unpacked("d", 1)]
    build._host = SimpleNamespace(unpacked=[*payloads, unpacked("e", 500, "python")])
    build._target = SimpleNamespace(engine=SimpleNamespace(ids_are_manifests=containerd))
    build._loader, build._images = SimpleNamespace(base_layers=["base"]), SimpleNamespace(load=loads.append)
    build._load_cuda()
    assert ["".join(layers()) for layers in loads] == expected
