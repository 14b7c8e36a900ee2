"""Runs the pipelines' own scripts in a real shell and a real git repository.

`cibake`, `gh` and `curl` only record their arguments. cibake's are then parsed by its real command line.
test_act.py runs GitHub's workflows whole.
"""

import base64
import json
import os
import re
import subprocess
from contextlib import chdir

import pytest
from ruamel.yaml import YAML
from support.cli import Scratch
from support.pipelines import SITES, gitlab_jobs, included, read_gitlab

from cibake.cli.main import cibake
from cibake.starter.pipelines import KINDS, TASKS, child_pipeline, render_pipeline

RELEASE = "linux:2026.12.25-7"
RECORDER = f"""\
#!/bin/sh
printf '%s\\0' "${{0##*/}}" "$@" >> "$CALLS"
printf '\\1' >> "$CALLS"
case "${{0##*/}} $1" in
  "cibake ${{FAILS:-}}") exit 1 ;;
  "cibake image") [ "$3" != --ref-file ] || echo {RELEASE} > "$4" ;;
  "cibake shell") find . -maxdepth 1 -type f -exec sh -c 'echo linux:another > "$1"' sh {{}} \\; ;;  # as a job may
  "cibake lock") echo "${{NEW_LOCK:-old}}" > images/linux.lock ;;
  "cibake diff") echo "cmake moved" ;;
  "gh pr") [ "$2" != "${{FAILS:-}}" ] && {{ [ "$2" != list ] || echo "${{OPEN_REQUEST:-}}"; }} ;;
  "curl "*)
    request='[{{"iid": 12, "source_project_id": 1, "target_project_id": 1}}]'
    if [ -n "${{OPEN_REQUEST:-}}" ]; then echo "$request"; else echo '[]'; fi ;;
esac
"""
HOSTILE = "x\"; touch owned; echo '$(touch owned)' `touch owned` --to=other *"
GITHUB_JOBS = {"upgrade": ["relock", "propose"]}

pytestmark = pytest.mark.parametrize("kind", KINDS)


class Pipeline:
    def __init__(self, folder, kind, site="registry"):
        self.kind, self.folder, self.root = kind, folder, folder / "project"
        self.scratch = scratch = Scratch(self.root)
        self.files = render_pipeline(kind, **SITES[site])
        for path, text in self.files.items():
            scratch.write(path, text)
        scratch.write("images/linux.lock", "old\n")
        (folder / "job").mkdir()
        scratch.write("../installer", f"echo {folder / 'bin'}\n")
        for name in ("cibake", "gh", "curl"):
            scratch.write(f"../bin/{name}", RECORDER).chmod(0o755)

    def jobs(self, task, **inputs):
        """The variables and the scripts of each job that a task has for the image `linux`."""
        inputs = {name.replace("_", "-"): value for name, value in inputs.items()}
        return list((self._github if self.kind == "github" else self._gitlab)(task, inputs))

    def _github(self, task, inputs):
        workflows = [YAML(typ="safe").load(text) for path, text in self.files.items() if "workflows/" in path]
        jobs = {name: job for workflow in workflows for name, job in workflow["jobs"].items()}
        known = {f"inputs.{name}": value for name, value in ({"image": "linux"} | inputs).items()}
        known["matrix.image"] = "linux"
        for job in (jobs[name] for name in GITHUB_JOBS.get(task, [task])):
            env = {
                name: re.sub(r"\$\{\{ (.*) \}\}", lambda m: known.get(m[1], ""), v) for name, v in job["env"].items()
            }
            yield env, [step["run"] for step in job["steps"] if "run" in step]

    def _gitlab(self, task, inputs):
        given = inputs | ({"task": task} if task in ("release", "check", "upgrade", "rollback") else {})
        jobs = [gitlab_jobs(read_gitlab(self.root, ".gitlab-ci.yml", given))[f"cibake-{task}"]]
        if task in TASKS:
            self.scratch.write("images.yml", child_pipeline(task, ["linux"]))
            child = gitlab_jobs(included(self.root, jobs[0]["trigger"]["include"]))
            jobs = gitlab_jobs(included(self.root, child["images"]["trigger"]["include"])).values()
        for job in jobs:
            env = {name: v["value"] if isinstance(v, dict) else v for name, v in job["variables"].items()}
            yield env, ["\n".join([*job["before_script"], *job["script"]])]

    def run(self, jobs, **variables):
        """Whether the jobs passed."""
        env = {
            "PATH": f"{self.folder / 'bin'}:{os.environ['PATH']}",
            **dict.fromkeys(["HOME", "TMPDIR"], str(self.folder)),
            "CALLS": str(self.folder / "calls"),
            **dict.fromkeys(["CI_PROJECT_DIR", "RUNNER_TEMP"], str(self.folder / "job")),
            **{f"GITHUB_{name}": str(self.folder / name) for name in ("ENV", "OUTPUT", "PATH", "STEP_SUMMARY")},
        }
        for own, scripts in jobs:
            for script in scripts:
                argv = ["bash", "-ec", script.replace("ci/install-cibake.sh", "../installer")]
                if subprocess.run(argv, cwd=self.root, env=env | own | variables, stdin=subprocess.DEVNULL).returncode:
                    return False
        return True

    def calls(self, program):
        calls = [call.split("\0")[:-1] for call in (self.folder / "calls").read_text().split("\1")[:-1]]
        return [arguments for name, *arguments in calls if name == program]

    def commands(self):
        def parsed(name, arguments):
            with chdir(self.root), cibake.get_command(None, name).make_context(name, arguments) as context:
                return {"command": name, **context.params}

        return [parsed(name, arguments) for name, *arguments in self.calls("cibake")]

    def git(self, *arguments):
        return subprocess.run(["git", *arguments], cwd=self.root, check=True, capture_output=True, text=True).stdout

    def upgrade(self, **variables):
        jobs = self.jobs("upgrade")
        self.git("init", "--bare", "../remote.git")
        self.git("init")
        self.git("remote", "add", "origin", "../remote.git")
        self.git("add", ".")
        self.git("-c", "user.name=t", "-c", "user.email=t@example.invalid", "commit", "-m", "Start")
        if self.kind == "gitlab":
            variables |= {"CI_PROJECT_URL": "../remote", "CI_API_V4_URL": "api", "CI_PROJECT_ID": "1"}
            return self.run(jobs, CI_DEFAULT_BRANCH="main", CIBAKE_UPGRADE_TOKEN="secret", **variables)
        assert self.run(jobs[:1], **variables)
        self.git("checkout", "images")  # the next job starts from a checkout of its own
        return self.run(jobs[1:], **variables)


@pytest.fixture
def pipeline(tmp_path, kind):
    return Pipeline(tmp_path, kind)


def test_the_tag_that_was_verified_goes_to_canary_through_the_teams_job_and_to_stable(pipeline):
    assert pipeline.run(pipeline.jobs("release", acknowledge=HOSTILE, despite_rollback=HOSTILE))
    _, canary, trial, stable = commands = pipeline.commands()
    assert [each["command"] for each in commands] == ["image", "promote", "shell", "promote"]
    assert canary["refs"] == stable["refs"] == (trial["ref"],) == (RELEASE,)
    assert (canary["channel"], stable["channel"], stable["acknowledge"]) == ("canary", "stable", (HOSTILE,))
    assert canary["despite_rollback"] == stable["despite_rollback"] == HOSTILE
    assert not (pipeline.root / "owned").exists()


@pytest.mark.parametrize(("fails", "channels"), [("image", []), ("shell", ["canary"]), ("", ["canary", "stable"])])
def test_a_release_goes_no_further_than_it_passes_and_overrides_nothing_unasked(pipeline, fails, channels):
    assert pipeline.run(pipeline.jobs("release"), FAILS=fails) == (not fails)
    moves = [each for each in pipeline.commands() if each["command"] == "promote"]
    assert [(each["channel"], each["despite_rollback"]) for each in moves] == [(name, None) for name in channels]
    assert all(each["acknowledge"] == () for each in moves[1:])


def test_a_review_promotes_nothing_and_a_schedule_checks_the_channel_and_collects(pipeline):
    assert pipeline.run([*pipeline.jobs("review"), *pipeline.jobs("check"), *pipeline.jobs("gc")])
    image, verify, gc = pipeline.commands()
    assert (image["command"], verify["refs"], gc["delete"]) == ("image", ("linux@stable",), True)


@pytest.mark.parametrize(("site", "variable"), [("aws", "CIBAKE_AWS_REVIEW"), ("registry", "CIBAKE_NO_REGISTRY")])
def test_only_reviews_and_relocks_are_kept_from_the_catalog(tmp_path, kind, site, variable):
    pipeline = Pipeline(tmp_path, kind, site)
    kept = [task for task in (*TASKS, "gc", "rollback") if pipeline.jobs(task)[0][0].get(variable) == "true"]
    assert kept == ["review", "upgrade"]


@pytest.mark.parametrize(("image", "tag", "channel"), [("linux", "", "stable"), (f"--{HOSTILE}", HOSTILE, HOSTILE)])
def test_rollback_takes_its_inputs_as_text(pipeline, image, tag, channel):
    assert pipeline.run(pipeline.jobs("rollback", image=image, tag=tag, channel=channel, reason=tag))
    (given,) = pipeline.commands()
    assert (given["names"], given["channel"]) == ((image,), channel)
    assert given["to"] == given["reason"] == (tag or None)
    assert not (pipeline.root / "owned").exists()


def test_a_job_logs_in_to_the_registry(pipeline):
    jobs = pipeline.jobs("rollback", channel="stable")
    assert pipeline.run(jobs, CIBAKE_REGISTRY_USER="ci", CIBAKE_REGISTRY_PASSWORD=HOSTILE * 3)
    (file,) = pipeline.folder.glob("job*/login/config.json")
    login = json.loads(file.read_text())["auths"]["registry.example.com"]["auth"]
    assert (base64.b64decode(login).decode(), file.stat().st_mode & 0o77) == (f"ci:{HOSTILE * 3}", 0)


@pytest.mark.parametrize("site", SITES)
def test_no_input_becomes_part_of_a_script_and_only_aws_asks_for_a_token(tmp_path, kind, site):
    pipeline = Pipeline(tmp_path, kind, site)
    inputs = dict.fromkeys(["image", "tag", "channel", "reason", "acknowledge", "despite_rollback"], "${{ input }}")
    for task in (*TASKS, "gc", "rollback"):
        assert "${{" not in "".join(script for _, scripts in pipeline.jobs(task, **inputs) for script in scripts)
    assert ("id-token" in "".join(pipeline.files.values()).replace("_", "-")) == ("aws" in site)


@pytest.mark.parametrize("open_request", ["", "12"])
def test_an_upgrade_pushes_the_lock_and_proposes_it_with_its_diff(pipeline, kind, open_request):
    assert pipeline.upgrade(NEW_LOCK="new", OPEN_REQUEST=open_request)
    assert [each["command"] for each in pipeline.commands()] == ["lock", "diff"]
    assert pipeline.git("--git-dir=../remote.git", "show", "cibake/upgrade-linux:images/linux.lock") == "new\n"
    request = pipeline.calls("gh" if kind == "github" else "curl")[-1]
    assert any(word.endswith("12") for word in request) == bool(open_request)
    (body,) = (word.rpartition("@")[2] for word in request if word.endswith(".md"))
    assert (pipeline.root / body).read_text() == "cmake moved\n"
    assert "secret" not in " ".join(request)


def test_an_upgrade_that_github_may_not_propose_names_the_setting(pipeline, kind, capfd):
    assert pipeline.upgrade(NEW_LOCK="new", FAILS="create") == (kind == "gitlab")
    assert ("allow GitHub Actions to create pull requests" in capfd.readouterr().out) == (kind == "github")


def test_an_upgrade_that_moves_nothing_proposes_nothing(pipeline):
    assert pipeline.upgrade()
    assert pipeline.git("--git-dir=../remote.git", "branch") == ""
    assert not pipeline.calls("gh") + pipeline.calls("curl")


@pytest.mark.parametrize(
    "source",
    [
        "",
        "cibake",
        "--index-url=x",
        "./absent",
        *(f"git+https://example.com/x{end}" for end in ("", "@main", "@abc123")),
    ],
)
def test_cibake_is_never_installed_by_a_name_that_can_move(pipeline, source):
    env = {"PATH": "/nowhere", "CIBAKE_SOURCE": source}
    ran = subprocess.run(["/bin/sh", "ci/install-cibake.sh"], cwd=pipeline.root, env=env, capture_output=True)
    assert ran.returncode == 2
    assert b"CIBAKE_SOURCE must say where" in ran.stderr
