"""The layers that the host makes from payloads must give what unpacking them in the image would."""

import io
import json
import os
import stat
import subprocess
import tarfile
import time
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.cli import Scratch

from cibake.base.files import sha256_of
from cibake.base.progress import SILENT
from cibake.guest import capture
from cibake.guest.layers import FIXED_TIME, MOST_LAYERS, group, header
from cibake.guest.steps import unpack
from cibake.plan.plan import Plan
from cibake.records.lock import Payload
from cibake.records.recipe import read_recipe
from cibake.spec.reader import load_spec
from cibake.targets.container.debs import decompressed
from cibake.targets.container.keys import Reading
from cibake.targets.container.layer_cache import LayerCache, Made
from cibake.targets.container.payload_layers import Unpacking, make_layers, unpackings
from cibake.targets.container.stack import Stack

MB = 1 << 20


def tar_of(path, *members):
    """Each is a name, and its bytes, None for a folder, or the kind and target of a link."""
    with tarfile.open(path, "w:xz") as archive:
        for name, what in members:
            info = tarfile.TarInfo(name)
            info.mtime, info.mode, info.uid = 1_600_000_000, 0o600, 1234
            if isinstance(what, bytes):
                info.size = len(what)
            else:
                info.type, info.linkname = what or (tarfile.DIRTYPE, "")
            archive.addfile(info, io.BytesIO(what) if isinstance(what, bytes) else None)
    return path


def zip_of(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in {
            "top/bin/tool": b"#!/bin/sh",
            "top/é/" + "long" * 40: b"x" * (2 * MB + 1),
            "top/a": b"",
        }.items():
            archive.writestr(zipfile.ZipInfo(name, (2020, 6, 1, 12, 0, 0)), data)
    return path


def layered(archive, out, payload, state="/var/lib/cibake"):
    source = SimpleNamespace(kind="url", sha256="0")
    make_layers(Unpacking("finish", payload, [source], "key"), {"0": archive}, out.parent, state, out)
    return json.loads((out / "index.json").read_bytes())["paths"]


def described(archive, to, **more):
    return {"group": "g", "name": "n", "version": "1", "sha256": "0", "file": str(archive), "to": str(to), **more}


def listing(root):
    found = {}
    for path in root.rglob("*"):
        status = path.lstat()
        kept = [status.st_nlink, path.read_bytes()] if stat.S_ISREG(status.st_mode) else []
        dated = status.st_mtime if 1e9 < status.st_mtime < 1.7e9 else None
        found[str(path.relative_to(root))] = [status.st_mode, path.is_symlink() and os.readlink(path), dated, *kept]
    return found


LINKED = [
    ("top/empty/deep", None),
    ("top/lib/a.so.1", b"\x7fELF"),
    ("top/lib/a.so", (tarfile.SYMTYPE, "a.so.1")),
    ("top/b", (tarfile.LNKTYPE, "top/lib/a.so.1")),
    ("beside", b"left out"),
]


@pytest.mark.parametrize("make", [zip_of, lambda path: tar_of(path, *LINKED)], ids=["zip", "tar"])
@pytest.mark.parametrize("more", [{}, {"mode": "0640"}, {"texts": {"etc/t": "é"}, "links": {"bin/l": "../b"}}])
def test_a_layer_holds_the_files_and_the_receipt_that_unpacking_gives(tmp_path, make, more):
    archive, image, previous = make(tmp_path / "archive"), tmp_path / "image", os.umask(0o022)
    payload = described(archive, image / "opt/x", rename=[("top/(.+)", r"\1")], **more)
    try:
        unpack.run(str(image / "state"), [payload])
    finally:
        os.umask(previous)
    paths = layered(archive, tmp_path / "out", payload, str(image / "state"))
    (extracted := tmp_path / "extracted").mkdir()
    subprocess.run(["tar", "-xpf", tmp_path / "out/99.tar", "-C", extracted], check=True)
    assert listing(extracted / str(image)[1:]) == listing(image)
    assert paths == {str(p.relative_to(extracted)): p.is_dir() and not p.is_symlink() for p in extracted.rglob("*")}


def test_a_layer_is_the_same_in_any_time_zone_and_under_any_umask(tmp_path, monkeypatch):
    archive = zip_of(tmp_path / "archive")
    layered(archive, tmp_path / "here", described(archive, "/opt/x"))
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "NZST-12")
        time.tzset()
        previous = os.umask(0o077)
        layered(archive, tmp_path / "there", described(archive, "/opt/x"))
        os.umask(previous)
    time.tzset()
    assert sha256_of(tmp_path / "here/99.tar") == sha256_of(tmp_path / "there/99.tar")


@pytest.mark.parametrize(
    "members",
    [
        [("a", b"1"), ("a", b"2")],
        [("real", None), ("link", (tarfile.SYMTYPE, "real")), ("link/a", b"1")],
        [("../a", b"1")],
        [("a/.wh.b", b"1")],
        [("a", (tarfile.LNKTYPE, "absent"))],
        [],
    ],
    ids=["twice", "through a link", "outside", "whiteout", "broken hard link", "empty"],
)
def test_an_archive_that_no_layer_can_stand_for_is_left_to_the_playbook(tmp_path, members):
    archive = tar_of(tmp_path / "archive", *members)
    assert layered(archive, tmp_path / "out", described(archive, "/opt/x")) == {}
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["index.json"]


@pytest.mark.parametrize(
    ("system", "taken", "expected"),
    [
        ({"opt": True, "etc": False}, {"opt": True, "opt/x": True, "opt/x/b": False}, True),
        ({"opt": False}, {}, False),  # a link, or another owner or mode
        ({"opt": True, "opt/x": True}, {}, False),
        ({}, {"opt/x/a": False}, False),
        ({}, {"opt/x": False}, False),
    ],
)
def test_a_layer_fits_only_where_it_hides_nothing(system, taken, expected):
    def payload(name, to, paths, part="finish"):
        return Unpacking(part, {"to": to, "file": name}, [], "key"), Made([name], {"paths": paths, "newest": 0})

    stack = Stack(1)
    stack.add_stage(Made(["system"], {"paths": system, "newest": 0}))
    stack.add_payloads([payload("cuda", "/cuda", {"cuda": True} | taken, "cuda")])
    own = payload("own", "/opt/x", {"opt": True, "opt/x": True, "opt/x/a": False})
    stack.add_payloads([own, payload("next", "/srv", {"srv": True})])
    assert stack.layers == ["cuda", "system", *(["own", "next"] if expected else [])]
    assert {each.payload["file"] for each in stack.placed} == set(stack.layers) - {"system"}


def test_payloads_leave_room_for_the_stages_within_dockers_limit():
    stack = Stack(30)
    many = (
        (Unpacking("finish", {"to": f"/{n}", "file": n}, [], ""), Made([n], {"paths": {n: True}, "newest": 0}))
        for n in range(99)
    )
    stack.add_payloads(many)
    assert 30 + len(stack.layers) + 4 * MOST_LAYERS == 125


def with_downloads(tmp_path, downloads, more):
    """The project and plan of linux-cpu with these added, which are all one file."""
    scratch = Scratch(tmp_path)
    scratch.copy_shipped()
    recipe = read_recipe(scratch.project, "linux-cpu", load_spec(scratch.project, "linux-cpu"), "container")
    entries = [{"name": f"d{n}", "url": f"https://example.org/{n}.tar"} | each for n, each in enumerate(downloads)]
    scratch.write("images/x.yaml", json.dumps({"extends": "linux-cpu", "downloads": entries} | more))
    locked = [
        Payload(
            group=f"download:{e['name']}",
            kind="url",
            source="url",
            name=e["name"],
            version="1",
            file="a.tar",
            sha256="0" * 64,
        )
        for e in entries
    ]
    lock = recipe.lock.model_copy(update={"payloads": [*recipe.lock.payloads, *locked]})
    spec = load_spec(scratch.project, "x").for_target("container")
    return scratch.project, Plan(recipe.model_copy(update={"lock": lock, "spec": spec}))


@pytest.mark.parametrize(
    ("downloads", "more", "expected"),
    [
        ([{"to": "/srv/a"}, {"to": "/srv/b"}], {}, ["/srv/a", "/srv/b"]),
        ([{"to": "/opt/python/share"}, {"to": "/usr/local/cuda/extras"}, {"to": "/usr/local/lib/x"}], {}, []),
        ([{"to": "/srv/a"}, {"kind": "installer"}, {"to": "/srv/b"}], {}, ["/srv/a"]),
        ([{"to": "/srv/a/f", "kind": "file"}, {"to": "/srv/a"}, {"to": "/srv/b"}], {}, ["/srv/b"]),
        ([{"to": "/srv/a"}, {"to": "/work/b"}], {"writable": ["/work"]}, ["/srv/a"]),
        ([{"to": "/home/ci/a"}, {"to": "/srv/b"}], {}, ["/srv/b"]),
        ([{"to": "/srv/a"}], {"run": [{"name": "s", "command": "rm -r /srv/a"}]}, []),
    ],
)
def test_a_download_that_other_work_meets_is_left_to_the_playbook(tmp_path, downloads, more, expected):
    found = unpackings(*with_downloads(tmp_path, downloads, more))
    assert [each.payload["to"] for each in found] == ["/opt/python", "/opt/cmake", "/opt/ninja", *expected]


@pytest.mark.parametrize(("second", "expected"), [("/srv/b", True), ("/usr/local/lib/b", False)])
def test_a_file_with_a_layer_for_one_place_is_still_unpacked_into_another(tmp_path, second, expected):
    project, plan = with_downloads(tmp_path, [{"to": "/srv/a"}, {"to": second}], {})
    reading, placed = Reading(project, plan), unpackings(project, plan)
    assert reading.runs_no_script(placed)
    assert reading.only_sets(placed) == expected


def test_an_archive_from_the_future_does_not_date_the_manifest():
    stack = Stack(1)
    for name, newest in (("past", 1_600_000_000), ("future", 4_000_000_000)):
        made = Made([name], {"paths": {name: True}, "newest": newest})
        stack.add_payloads([(Unpacking("finish", {"to": f"/{name}"}, [], ""), made)])
    assert (stack.layers, stack.newest) == (["past", "future"], 1_600_000_000)


def test_hard_links_that_one_stage_saved_are_unchanged_for_the_next(tmp_path):
    def scan():
        return {str(path)[1:]: capture._status(path.lstat()) for path in tmp_path.iterdir()}

    (tmp_path / "0").touch()
    for number in range(1, 2000):  # so many that the clock moves on between the first and the last
        os.link(tmp_path / "0", tmp_path / str(number))
    assert capture._as_saved({}, scan(), [header(name) for name in scan()]) == scan()
    assert (tmp_path / "0").stat().st_mtime == FIXED_TIME


def test_one_changed_package_moves_no_other_to_another_layer():
    sizes = {f"large{n}": (20 + n) * MB for n in range(9)} | {f"small{n}": MB for n in range(200)}
    before, after = group(sizes), group(sizes | {"small7": 2 * MB, "large8": 90 * MB, "new": 10})
    assert {name: after[name] for name in before} == before
    assert len(set(before.values())) == MOST_LAYERS - 1
    assert list(before.values()).count(before["large8"]) == 1
    assert group({"a": MB, "b": MB}) == {}


def test_a_damaged_layer_is_made_again_and_a_stage_with_one_is_not_found(tmp_path):
    def make(out):
        out.mkdir()
        (out / "00.tar").write_text("layer")
        (out / "index.json").write_text("{}")

    def opened(name):
        return LayerCache(tmp_path, tmp_path / name, SimpleNamespace(warn=said.append))

    said = []
    made = opened("first").have("key", make)
    assert opened("second").find("key") == made
    (tmp_path / "layers/key/00.tar").write_text("lAyer")
    assert opened("third").have("key", make) == made
    assert (tmp_path / "third" / made.layers[0]).read_text() == "layer"
    (tmp_path / "layers/key/01.tar").write_text("added")
    assert opened("fourth").find("key") is None
    assert [each.rpartition(": ")[2] for each in said] == ["'00.tar' has changed", "'01.tar' was added"]


@pytest.mark.parametrize(
    ("damage", "stored", "taken"),
    [
        (lambda entry: (entry / "00.tar").write_text("never read"), True, True),
        (lambda entry: None, False, False),
        (lambda entry: (entry / "01.tar").unlink(), True, False),
        (lambda entry: (entry / "02.tar").touch(), True, False),
        (lambda entry: (entry / "index.json").write_text('{"paths": {}}'), True, False),
        (lambda entry: (entry / "index.json").unlink(), True, False),
        (lambda entry: entry.with_name(".key.json").write_text("[]"), True, False),
    ],
)
def test_layers_go_unchecked_only_if_the_engine_has_them_all(tmp_path, damage, stored, taken):
    def make(out):
        out.mkdir()
        for name, text in {"00.tar": "one", "01.tar": "two", "index.json": "{}"}.items():
            (out / name).write_text(text)

    made = LayerCache(tmp_path, tmp_path / "first", SILENT).have("key", make)
    damage(tmp_path / "layers/key")
    found = LayerCache(tmp_path, tmp_path / "second", SILENT).unread(["key"], lambda layers: stored)
    assert found == ([made] if taken else None)
    assert sorted(os.listdir(tmp_path / "second")) == (sorted(made.layers) if taken else [])


@pytest.mark.parametrize("compression", ["xz", "gzip"])
def test_a_decompressed_deb_holds_the_same_package(tmp_path, compression):
    (tmp_path / "root/DEBIAN").mkdir(parents=True)
    (tmp_path / "root/DEBIAN/control").write_text(
        "Package: a\nVersion: 1\nArchitecture: all\nMaintainer: a\nDescription: a\n"
    )
    (tmp_path / "root/file").write_bytes(os.urandom(3 * MB + 1))
    subprocess.run(
        ["dpkg-deb", f"-Z{compression}", "-z1", "-b", tmp_path / "root", deb := tmp_path / "a.deb"], check=True
    )
    plain = decompressed(tmp_path, deb, "0" * 64, SILENT)
    assert (plain == deb) == (compression != "xz")
    assert b"data.tar.xz" not in plain.read_bytes()
    for part in ("--fsys-tarfile", "--ctrl-tarfile"):
        assert subprocess.check_output(["dpkg-deb", part, plain]) == subprocess.check_output(["dpkg-deb", part, deb])
    deb.write_bytes(deb.read_bytes()[:MB])
    assert decompressed(tmp_path, deb, "1" * 64, SILENT) == deb
    assert [path.name for path in Path(tmp_path, "debs").glob("[!.]*")] == [plain.name] * (compression == "xz")
