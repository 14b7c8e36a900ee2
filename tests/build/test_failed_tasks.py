"""A failed step or task is named, with its exit code and its last lines, and the log has all that it printed."""

import io
import json
import os
import re
import subprocess
import sys

import pytest
from support.cli import Scratch
from support.images import discard_builds

from cibake.base import resources
from cibake.build import packer
from cibake.guest.serve import answer

LINES = [f"line {number}" for number in range(1, 201)]
LAST = "\n".join(["[the last 20 of 200 lines]", *LINES[-20:]])
LOUD = {
    "debian-12": "seq -f 'line %g' 200; exit 77",
    "windows-2022": "(for /l %i in (1,1,200) do @echo line %i)& exit 77",
}
SYSTEMS = [pytest.param("debian-12", marks=pytest.mark.slow), pytest.param("windows-2022", marks=pytest.mark.long)]


@pytest.fixture
def scratch(tmp_path):
    made = Scratch(tmp_path / "a, b")
    yield made
    discard_builds(made)


def failed_build(scratch, spec):
    scratch.write("images/x.yaml", json.dumps(spec, indent=1))
    scratch.run("lock", "x")
    error = scratch.json("build", "x", code=3)["error"]
    return error, (scratch.root / error["fix"].partition("the full log is ")[2]).read_text()


@pytest.mark.parametrize("system", SYSTEMS)
def test_a_step_that_follows_a_roles_handler(scratch, system):
    scratch.write("roles/mine/tasks/main.yml", "[{ansible.builtin.debug: {}, changed_when: true, notify: note}]")
    scratch.write("roles/mine/handlers/main.yml", "[{name: note, cibake.guest.run: {command: echo handled}}]")
    steps = [{"name": "loud", "command": LOUD[system]}, {"name": "later", "command": "echo later"}]
    error, log = failed_build(scratch, {"os": system, "roles": [{"role": "mine"}], "run": steps})
    assert error["problem"] == f"the step loud exited with 77\n{LAST}"
    file, line = error["where"].split(":")
    assert "loud" in (scratch.root / file).read_text().splitlines()[int(line)]  # its entry starts with a brace
    assert "\n".join(["All that the step loud printed:", *LINES]) in log
    assert log.index('"output": "handled"') < log.index("(item=loud)") and "(item=later)" not in log


@pytest.mark.long
@pytest.mark.parametrize(("system", "action"), [("debian-12", "shell"), ("windows-2022", "raw")])
def test_a_roles_task(scratch, system, action):
    scratch.write("roles/mine/tasks/main.yml", f"- debug:\n- name: Compile\n  {action}: {json.dumps(LOUD[system])}")
    error, log = failed_build(scratch, {"os": system, "roles": [{"role": "mine"}]})
    assert error["problem"].startswith(f"the task 'mine : Compile' failed: the command exited with 77\n{LAST}")
    assert error["where"] == "roles/mine/tasks/main.yml:2"
    assert "\n".join(["All that the task 'mine : Compile' printed:", *LINES]) in log


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "message"),
    [
        ({"raw": "echo out; echo err >&2; exit 4"}, "the command exited with 4\nout\nerr"),
        ({"raw": "exit {{ item }}", "loop": [0, 5]}, "the command exited with 5"),
        ({"raw": "echo hush; exit 4", "no_log": True}, "`no_log` hides the reason"),
        ({"raw": "true", "failed_when": True}, "its `failed_when` condition is true"),
        ({"cibake.guest.run": {"command": LOUD["debian-12"]}}, f"the command exited with 77\n{LAST}"),
        ({"block": [{"fail": {}}], "rescue": [{"debug": {}}]}, None),
    ],
    ids=["streams", "loop", "no_log", "failed_when", "an action", "rescued"],
)
def test_each_way_of_failing_has_a_reason(tmp_path, task, message):
    guest = [sys.executable, "-c", "from cibake.guest.serve import serve; serve()"]
    variables = {"cibake": {"guest": guest, "state": str(tmp_path)}}
    play = {"hosts": "localhost", "gather_facts": False, "vars": variables, "tasks": [task]}
    (tmp_path / "play.yml").write_text(json.dumps([play]))
    env = os.environ | {"ANSIBLE_COLLECTIONS_PATH": str(resources.PLAYBOOKS / "collections"), "LC_ALL": "C.UTF-8"}
    env |= {"ANSIBLE_CALLBACKS_ENABLED": "cibake.guest.events", "ANSIBLE_HOME": str(tmp_path)}
    argv = [sys.executable, "-m", "ansible.cli.playbook", "play.yml"]
    done = subprocess.run(argv, cwd=tmp_path, env=env, input="", capture_output=True, text=True)
    events = [json.loads(bytes.fromhex(found)) for found in re.findall(r"cibake-event (\w+)", done.stdout)]
    assert [event["message"] for event in events if event["event"] == "failed"] == ([message] if message else [])
    assert bool(done.returncode) == bool(message)


def test_the_guest_answers_with_the_last_lines_and_all_of_them(tmp_path):
    def run(command):
        return answer({"op": "steps.run", "args": {"state": str(tmp_path), "command": command}})

    assert run(LOUD["debian-12"]) == {"error": f"the command exited with 77\n{LAST}", "output": "\n".join(LINES)}
    assert run("kill -9 $$") == {"error": "the command was killed by signal 9"}
    assert len(run("printf %9999s x | tr ' ' x; false")["error"]) < 500


@pytest.mark.parametrize("text", ["cibake-event zz", "cibake-event 7b7d", "cibake-event "])
def test_what_a_step_prints_is_not_taken_for_an_event(text):
    packer._read(None, f"1,,ui,message,{text}", log := io.StringIO(), packer._Seen())
    assert log.getvalue() == f"{text}\n"
