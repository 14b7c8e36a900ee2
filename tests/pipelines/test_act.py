"""The workflows that `cibake init` writes, run by act on this machine, with a real registry that wants a login.

Each job installs cibake by the pipeline's own script, and starts with an empty project state. act cannot fetch actions,
so it copies the checkout itself, and an empty action stands in for upload-artifact.
"""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support.cli import Scratch
from support.conda_programs import conda_program
from support.registry import registry

from cibake.host.podman import Podman
from cibake.project import cache_folder

pytestmark = pytest.mark.long
REPOSITORY = Path(__file__).parents[2]
SPEC = "os: debian-12\nfiles: [{from: health, to: /etc/health}]\n"
TRIAL = """#!/bin/sh\nexec cibake shell "$1" --workspace . -c 'test -f README.md && ! grep obvious /etc/health'\n"""
NO_ACTION = "name: upload\ndescription: none\nruns: {using: composite, steps: [{run: 'true', shell: sh}]}\n"


def commit(folder):
    git = ["git", "-C", folder, "-c", "user.name=ci", "-c", "user.email=ci@example.com"]
    for arguments in (["init", "--quiet", "--initial-branch=trunk"], ["add", "."], ["commit", "--quiet", "-m", "Edit"]):
        subprocess.run([*git, *arguments], check=True)
    return subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()


def this_cibake(folder):
    """As a commit, with what is not committed yet."""
    for name in ("src", "images", "playbooks", "templates", "verify"):
        shutil.copytree(REPOSITORY / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "requirements.txt", "README.md", "LICENSE"):
        shutil.copy(REPOSITORY / name, folder)
    return f"git+{folder.as_uri()}@{commit(folder)}"


class Team:
    def __init__(self, folder, address, env):
        self.folder, self.repository = folder, f"{address}/ci"
        store = f'driver = "overlay"\ngraphroot = "{folder}/store"\nrunroot = "{folder}/run"'
        unmounted = '[storage.options.overlay]\nskip_mount_home = "true"'
        (folder / "storage.conf").write_text(f"[storage]\n{store}\n{unmounted}\n")
        env |= {"CONTAINERS_STORAGE_CONF": str(folder / "storage.conf"), "CIBAKE_CACHE": str(cache_folder())}
        self.project = project = Scratch(folder / "project", **env)
        # The jobs get neither this test's state nor its login.
        self.env = {name: value for name, value in project.env.items() if name != "CIBAKE_HOME"}
        self.env |= {"XDG_CACHE_HOME": str(folder / "cache"), "ACT_DISABLE_VERSION_CHECK": "1"}
        (folder / "auth.json").write_text(json.dumps({"auths": {address: {"auth": "Y2k6c2VjcmV0"}}}))
        project.env["REGISTRY_AUTH_FILE"] = str(folder / "auth.json")

        project.write("cibake.toml", f'[registry]\nrepository = "{self.repository}"\ncatalog = true\n')
        project.write("images/tiny.yaml", SPEC)
        project.write("images/health", "good")
        project.run("init", "tiny")
        project.run("lock", "tiny")
        project.write("ci/trial.sh", TRIAL)

        tools = Scratch(folder / "tools")
        upload = re.search(r"actions/upload-artifact@\w+", (project.root / ".github/workflows/images.yml").read_text())
        self.act = [
            *(conda_program(tools, "act"), "--platform=ubuntu-24.04=-self-hosted", "--defaultbranch=trunk"),
            *("--container-daemon-socket=-", "--no-cache-server", "--action-offline-mode"),
            f"--local-repository={upload[0]}={tools.write('upload/action.yml', NO_ACTION).parent}",
            f"--var=CIBAKE_SOURCE={this_cibake(folder / 'cibake')}",
            *(
                "--var=CIBAKE_REGISTRY_USER=ci",
                "--secret=CIBAKE_REGISTRY_PASSWORD=secret",
                "--secret=GITHUB_TOKEN=none",
            ),
        ]

    def run(self, event, workflow="images", *, branch="trunk", passes=True, **inputs):
        payload = {"ref": f"refs/heads/{branch}", "repository": {"default_branch": "trunk"}, "inputs": inputs}
        (self.folder / "event.json").write_text(json.dumps(payload))
        argv = [*self.act, event, f"--workflows=.github/workflows/{workflow}.yml", "--eventpath=../event.json"]
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        done = subprocess.run(argv, cwd=self.project.root, env=self.env, text=True, **streams)
        print(done.stdout)
        assert (done.returncode == 0) == passes
        return done.stdout

    def merge(self, file, text, **options):
        self.project.write(file, text)
        commit(self.project.root)
        return self.run("push", **options)

    def state(self):
        """The tags that were built, and those that the registry serves as canary and as stable."""
        (image,) = self.project.json("list", "tiny")["images"]
        tags = sorted(release["tag"] for release in image["releases"])
        digests = {self.digest(tag): tag for tag in tags}
        return tags, digests[self.digest("canary")], digests[self.digest("stable")]

    def digest(self, tag):
        argv = ["skopeo", "inspect", "--tls-verify=false", "--no-tags", "--format={{.Digest}}"]
        return subprocess.check_output([*argv, f"docker://{self.repository}/tiny:{tag}"], env=self.project.env)

    def forget_images(self):
        """The next job is on another machine. The store is this test's own."""
        podman = Podman(self.project.project)
        own = [f"--root={self.folder}/store", f"--runroot={self.folder}/run"]
        subprocess.run([podman.path, *own, "rmi", "--all", "--force"], env=podman.env | self.project.env, check=True)


@pytest.fixture
def team(tmp_path):
    with registry(tmp_path, login=True) as (address, env):
        yield (made := Team(tmp_path, address, env))
        made.forget_images()


def test_a_bad_release_a_rollback_and_an_unrelated_merge_that_leaves_it_in_place(team):
    team.merge("README.md", "Images")
    (good,), canary, stable = team.state()
    assert canary == stable == good

    # The team's own job stops one fault at canary.
    team.merge("images/health", "an obvious fault", passes=False)
    (_, stopped), canary, stable = team.state()
    assert (canary, stable) == (stopped, good)

    # Another gets through. On a branch, nothing runs.
    assert "Success - Main" not in team.merge("images/health", "a subtle fault", branch="topic")
    team.run("push")
    built = team.state()[0]
    assert team.state() == ([good, stopped, bad := built[-1]], bad, bad)

    team.forget_images()
    team.run("workflow_dispatch", "images-rollback", image="tiny", channel="stable", reason="breaks the docs")
    assert team.state() == (built, bad, good)

    said = team.merge("README.md", "Our images")
    assert f"it was rolled back from stable, as {bad}" in said
    assert "nothing has changed" in team.run("pull_request")
    assert team.state() == (built, bad, good)

    # The daily run verifies what the rollback put back, and its gc keeps that.
    assert good in team.run("schedule", "images-check")
    assert team.state() == (built, bad, good)
    history = team.project.json("list", "tiny")["images"][0]["history"]
    assert [(move["action"], move["tag"], move["reason"]) for move in history if move["channel"] == "stable"] == [
        ("promote", good, None),
        ("promote", bad, None),
        ("rollback", good, "breaks the docs"),
    ]
