"""--keep-on-failure: the commands that it prints work, and the builder stays until one of them, or gc, removes it."""

import base64
import json
import os
import signal
from datetime import UTC, datetime, timedelta

import pytest
from support.cli import Scratch
from support.disks import NO_ROUTE_OUT
from support.docker import docker_engine
from support.kept import ERASED, FILES, LINUX_STEP, SECRET, WINDOWS_FILES, WINDOWS_STEP, Kept, kept_builder
from support.waiting import wait_for

from cibake import api
from cibake.base.progress import SILENT
from cibake.cli.output import error_document
from cibake.guest.secrets import erase
from cibake.host.podman import Podman
from cibake.host.workspace import FailedBuilder
from cibake.targets.kept import build_workspaces
from cibake.targets.registry import open_target
from cibake.targets.workspaces import open_workspace

LINUX = {"os": "debian-12", "files": FILES, "run": [LINUX_STEP]}


def lock(scratch, spec, *options):
    scratch.write("images/x.yaml", json.dumps(spec))
    scratch.run("lock", "x", *options)


@pytest.fixture
def own(tmp_path):
    """With a cache of its own, at a path that needs quoting."""
    return Scratch(tmp_path / "project", CIBAKE_CACHE=str(tmp_path / "the user's $cache"))


def fail(scratch, ending=None, **builder):
    """As a build does whose machine is a folder, and whose shell is this machine's."""
    with (
        pytest.raises(type(ending := ending or api.ToolError("it broke"))) as raised,
        build_workspaces(open_target(scratch.project, "wine"), "x", SILENT, keep_on_failure=True) as workspace,
    ):
        with workspace(), workspace() as space:
            scratch.write(f".cibake/prefixes/{space.id}/work", "")
            space.keep_builder(FailedBuilder(["sh"], "P:", **builder))
        raise ending
    return raised.value


def builders(scratch, *name, **options):
    return [item for item in api.gc(*name, project=scratch.project, **options) if item.kind in ("builder", "workspace")]


def test_a_builder_outlives_the_next_build_and_gc_until_its_script_removes_it(own):
    error = fail(own, env={"CHOSEN": "a 'b'", "UNCHOSEN": None})
    kept = Kept(str(error), {"UNCHOSEN": "by the new shell"})
    assert error_document(error)["error"]["builder"]["enter"] == kept.enter
    with open_workspace(open_target(own.project, "wine")):
        pass
    (item,) = builders(own, delete=True, keep_days=0, target="wine")
    assert (item.id, item.state) == (kept.id, "keep") and item.why.endswith(kept.enter)
    assert kept.inside('echo "$CHOSEN$UNCHOSEN"') == "a 'b'\n"
    assert kept.paste(f"{kept.remove} --help").returncode == 2
    assert list(own.project.home.glob("prefixes/*/work"))
    assert "Removed 1" in kept.paste(kept.remove).stdout
    assert kept.leftovers() == list(own.project.home.glob("prefixes/*")) == []
    with pytest.raises(api.InputError, match="no kept builder"):
        builders(own, builder=kept.id)


def test_gc_takes_a_builder_that_has_expired_and_only_from_its_own_project(own, tmp_path):
    fresh, expired = fail(own).builder, fail(own, deadline=datetime.now(UTC)).builder
    assert timedelta(hours=23) < datetime.fromisoformat(fresh.expires) - datetime.now(UTC) <= timedelta(days=1)
    assert builders(Scratch(tmp_path / "other", CIBAKE_CACHE=own.env["CIBAKE_CACHE"]), target="wine") == []
    assert builders(own, "linux-cpu", target="wine") == builders(own, target="vm") == []
    states = {item.id: item.state for item in builders(own, "x", target="wine", delete=True)}
    assert states == {fresh.id: "keep", expired.id: "removed"}
    with pytest.raises(api.InputError, match="nothing else"):
        builders(own, "x", builder=fresh.id)
    assert [item.state for item in builders(own, builder=fresh.id)] == ["remove"]
    (own.project.cache / "workspaces" / fresh.id / "kept.json").write_text("{")
    assert [item.why for item in builders(own, target="wine", delete=True)] == ["its record is damaged"]
    assert list(own.project.cache.glob("workspaces/*")) == []


def test_an_interrupt_keeps_nothing_even_after_the_task_has_failed(own):
    fail(own, KeyboardInterrupt())
    assert [*own.project.cache.glob("workspaces/*"), *own.project.home.glob("prefixes/*")] == []


def test_a_failure_before_there_is_a_builder_keeps_nothing(own):
    target = open_target(own.project, "wine")
    with (
        pytest.raises(api.ToolError) as raised,
        build_workspaces(target, "x", SILENT, keep_on_failure=True) as workspace,
        workspace(),
    ):
        raise api.ToolError("a download failed")
    assert "builder" not in error_document(raised.value)["error"]
    assert list(own.project.cache.glob("workspaces/*")) == []


def test_a_secret_is_erased_however_it_is_written_and_nothing_else_is(tmp_path):
    key, basic = "-----BEGIN KEY-----\nc2VjcmV0IGtleQ\n", base64.b64encode(f"user:{SECRET}".encode())
    held = {"plain": f"a {SECRET} b {SECRET}".encode(), "wide": SECRET.encode("utf-16-le"), "basic": basic}
    held["key"] = key.replace("\n", "\r\n").encode()
    others = {"empty": b"", "library": b"-----BEGIN KEY-----\0 short"}
    for name, data in (held | others).items():
        (tmp_path / name).write_bytes(data)
    assert list(map(os.path.basename, erase([SECRET, key, "short"], map(str, tmp_path.iterdir())))) == sorted(held)
    assert (tmp_path / "plain").read_text() == "a {0} b {0}".format("*" * len(SECRET))
    assert {name: (tmp_path / name).read_bytes() for name in others} == others


@pytest.mark.slow
def test_a_container(scratch):
    lock(scratch, LINUX)
    with kept_builder(scratch, "image", "x") as kept:
        with open_workspace(open_target(scratch.project, "container")):
            pass
        assert [item.state for item in builders(scratch, "x", target="container", delete=True)] == ["keep"]
        kept.check_linux()
    assert Podman(scratch.project).run("ps", "--all", "--quiet", f"--filter=name={kept.id}").stdout == ""


@pytest.mark.long
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_container_is_not_kept(scratch, number):
    lock(scratch, {"os": "debian-12", "run": [{"name": "waits", "command": "sleep 1500"}]})
    with scratch.start("build", "x", "--keep-on-failure") as build:
        assert any("Run the spec's steps" in line for line in build.stderr)
        owners = scratch.project.cache.glob("workspaces/*/owner.json")
        folders = [path.parent for path in owners if path.exists() and str(scratch.project.home) in path.read_text()]
        build.send_signal(number)
    wait_for(lambda: not any(folder.exists() for folder in folders), "the workspaces to go")
    running = Podman(scratch.project).run("ps", "--all", "--format={{.Names}}").stdout
    assert folders and not any(folder.name in running for folder in folders)


@pytest.mark.long
def test_a_container_under_docker(scratch):
    lock(scratch, LINUX)
    with docker_engine() as docker:
        scratch.env |= {"CIBAKE_ENGINE": "docker"} | {name: docker.env[name] for name in ("PATH", "DOCKER_HOST")}
        with kept_builder(scratch, "build", "x") as kept:
            kept.check_linux()
        assert docker.run("ps", "--all", "--quiet", check=True).stdout == ""


@pytest.mark.long
def test_a_wine_prefix(scratch):
    lock(scratch, {"os": "windows-2022", "files": WINDOWS_FILES, "run": [WINDOWS_STEP]})
    with kept_builder(scratch, "build", "x") as kept:
        lines = ["type C:\\work", "type C:\\npmrc", "reg query HKCU\\Software\\Tool", f"dir /s /b {kept.payloads}"]
        seen = kept.inside(*lines)
        assert "half done" in seen and ERASED in seen and "files.tar" in seen
        assert f"REG_SZ    {'*' * len(SECRET)}" in seen
        assert "half" in kept.on_a_terminal("type C:\\work")
    assert list(scratch.project.home.glob("prefixes/*")) == []


@pytest.mark.long
@pytest.mark.timeout(3600)
def test_a_vm(scratch):
    scratch.write("cibake.toml", NO_ROUTE_OUT)
    deleted = f'echo "$TOKEN" >/opt/deleted; sync; rm /opt/deleted; {LINUX_STEP["command"]}'
    lock(scratch, LINUX | {"run": [LINUX_STEP | {"command": deleted}]}, "--target=vm")
    with kept_builder(scratch, "build", "x", "--target=vm") as kept:
        kept.check_linux()
        assert [str(each).partition("\0")[0][-18:] for each in kept.leftovers() if "\0" in str(each)] == [
            "qemu-system-x86_64"
        ]
