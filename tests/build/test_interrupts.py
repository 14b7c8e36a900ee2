"""However a build ends, it leaves no tag, container, image, process or key."""

import json
import re
import signal
from contextlib import suppress
from pathlib import Path

import pytest
from support.waiting import wait_for

from cibake.host.podman import Podman

pytestmark = pytest.mark.slow
WAIT = {"debian-12": "sleep 1500", "windows-2022": "ping -n 1500 127.0.0.1"}


def leftovers(scratch):
    (log,) = (scratch.project.home / "logs").glob("*-build-*.log")
    # That of the last stage: an earlier one is built too, unless the cache has it.
    private, workspace = re.findall(r'"(/\S+/cibake-([0-9a-f]{12}))/', log.read_text())[-1]
    found = [*Path(private).parent.glob(f"cibake-{workspace}"), *scratch.project.cache.glob(f"workspaces/{workspace}*")]
    found += scratch.project.home.glob("prefixes/*")
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if workspace.encode() in (process / "environ").read_bytes() + (process / "cmdline").read_bytes():
                found.append((process / "cmdline").read_text())
    podman = Podman(scratch.project)
    found += podman.run("ps", "--all", "--quiet", f"--filter=name={workspace}").stdout.split()
    found += podman.run("images", "--quiet", f"--filter=label=dev.cibake.build={workspace}").stdout.split()
    return found + scratch.json("list")["images"]


def lock(scratch, system, command):
    scratch.write("images/x.yaml", f"os: {system}\nrun: [{{name: step, command: {json.dumps(command)}}}]")
    scratch.run("lock", "x")


@pytest.mark.parametrize("system", WAIT)
def test_a_failed_step_is_named_and_leaves_nothing(scratch, system):
    failure = "sh -c 'exit 7'" if system.startswith("debian") else "cmd /c exit 7"
    lock(scratch, system, f"echo it broke\n{failure}\necho it went on")
    error = scratch.json("build", "x", code=3)["error"]
    assert error["problem"].endswith("the step step exited with 7\nit broke")
    assert "it broke" in (scratch.root / error["fix"].split()[-1]).read_text()
    assert leftovers(scratch) == []


@pytest.mark.parametrize(
    ("system", "number"),
    [
        ("debian-12", signal.SIGINT),
        ("debian-12", signal.SIGKILL),
        ("windows-2022", signal.SIGTERM),
        ("windows-2022", signal.SIGKILL),
    ],
)
def test_an_interrupted_build_leaves_nothing(scratch, system, number):
    lock(scratch, system, WAIT[system])
    with scratch.start("build", "x") as build:
        assert any("Run the spec's steps" in line for line in build.stderr)
        assert leftovers(scratch)
        build.send_signal(number)
        assert build.wait() == (-number if number == signal.SIGKILL else 130)
    if number == signal.SIGKILL:
        wait_for(lambda: not leftovers(scratch), "the watcher to clean up")
    assert leftovers(scratch) == []


def test_a_container_that_cannot_start_ends_the_playbook_that_waits_for_it(scratch):
    scratch.write("cibake.toml", "[packer_source.container]\ncap_add = ['NO_SUCH_THING']")
    lock(scratch, "debian-12", "true")
    assert "NO_SUCH_THING" in scratch.json("build", "x", code=3)["error"]["problem"]
    assert leftovers(scratch) == []


def test_a_role_that_is_not_safe_to_repeat_is_named(scratch):
    scratch.write("roles/r/tasks/main.yml", "- name: Always changes\n  ansible.builtin.command: 'true'\n")
    scratch.write("images/x.yaml", "os: debian-12\nroles: [r]")
    scratch.run("lock", "x")
    assert "Always changes" in scratch.json("build", "x", "--twice", code=1)["error"]["problem"]
    assert leftovers(scratch) == []
