import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
from ruamel.yaml import YAML
from support.cli import Scratch

from cibake.base import resources
from cibake.platforms.targets import default_target
from cibake.project import spec_names
from cibake.records.recipe import read_recipe
from cibake.settings import read_settings
from cibake.spec.reader import load_spec


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    scratch = Scratch(tmp_path_factory.mktemp("started"))
    (scratch.root / "images").rmdir()
    scratch.run("init")
    return scratch


def contents(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", spec_names(resources.IMAGES))
def test_each_spec_comes_with_a_lock_that_a_build_accepts_and_a_schema_that_accepts_it(started, name):
    project = started.project
    spec = load_spec(project, name)
    assert project.existing_lock(name) == project.images / f"{name}.lock"
    assert read_recipe(project, name, spec, default_target(project, spec.family)).lock.payloads
    text = (project.images / f"{name}.yaml").read_text()
    schema = project.images / re.match(r"# yaml-language-server: \$schema=(.+)", text)[1]
    jsonschema.validate(YAML(typ="safe").load(text), json.loads(schema.read_text()))


def test_the_commented_settings_are_real_ones(started, tmp_path):
    assert started.project.settings.aws is None
    (tmp_path / "cibake.toml").write_text(re.sub(r"(?m)^# ", "", (started.root / "cibake.toml").read_text()))
    assert read_settings(tmp_path / "cibake.toml").aws.region == "us-east-1"


def make(root, goals, **env):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "MFLAGS"))}
    env = inherited | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"} | env
    return subprocess.run(["make", *goals.split()], cwd=root, env=env, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("goals", "command"),
    [
        ("image windows-gpu", "image windows-gpu"),
        ("image images TARGET=wine", "image images --target wine"),
        ("verify a CHANNEL=beta", "verify a@beta"),
        ("promote a TAG=1 CHANNEL=beta", "promote a:1 --channel beta"),
        ("rollback a TAG=1", "rollback a --to 1"),
        ("verify a b CHANNEL=beta", "verify a@beta b@beta"),
        ("lock a b", "lock a b"),
    ],
)
def test_make_calls_the_installed_command(started, goals, command):
    done = make(started.root, f"--dry-run {goals}", TAG="from-the-shell")
    assert shlex.split(done.stdout.splitlines()[0]) == ["cibake", *command.split()]


@pytest.mark.parametrize(
    ("goals", "problem"),
    [("image", "name one image"), ("image a TAG=1", "takes no TAG"), ("image a CIBAKE=absent", "install cibake")],
)
def test_make_refuses(started, goals, problem):
    done = make(started.root, goals)
    assert done.returncode != 0
    assert problem in done.stderr


def test_each_image_of_a_matrix_needs_its_own_lock(scratch):
    scratch.write("images/app.yaml", "os: debian-12\nmatrix: {kind: {a: {}, b: {}}}\n")
    scratch.write("images/app-a.lock", "")
    assert scratch.json("init", "app")["unlocked"] == ["app-b"]


def test_the_pipeline_follows_the_settings(scratch):
    scratch.write("cibake.toml", '[registry]\nrepository = "registry.example.com:5000/ci"\ncatalog = true\n')
    scratch.run("init", "app")
    assert "'registry.example.com:5000'" in (scratch.root / "ci/registry-login.sh").read_text()
    assert "self-hosted" not in (scratch.root / ".github/workflows/images-rollback.yml").read_text()


def test_a_second_run_changes_nothing(started):
    before = contents(started.root)
    document = started.json("init")
    assert document["written"] == []
    assert len(document["left_alone"]) == len(before)
    assert contents(started.root) == before


def test_a_teams_own_files_are_left_alone_and_get_no_lock_that_does_not_fit(scratch):
    for name in ("GNUmakefile", ".gitignore", ".gitlab-ci.yml"):
        scratch.write(name, "theirs\n")
    scratch.write("images/linux-cpu.yml", "os: debian-13\n")
    (scratch.root / "images/windows-cpu.lock").symlink_to("nowhere")
    before = contents(scratch.root)
    document = scratch.json("init", "linux-gpu", "windows-cpu")
    assert before.items() <= contents(scratch.root).items()
    assert not (scratch.root / "images/nowhere").exists()
    assert set(document["left_alone"]) == {
        *(str(path.relative_to(scratch.root)) for path in before),
        "images/windows-cpu.lock",
    }
    assert ".cibake/" in document["left_alone"][".gitignore"]
    assert document["unlocked"] == ["linux-cpu", "linux-gpu"]
    assert not (scratch.root / ".github").exists()


def test_a_name_of_the_teams_own_gets_a_small_spec(scratch):
    done = scratch.run("init", "builder", "--os", "debian-13", "--python", "3.10", "--pipeline", "none")
    assert "cibake lock builder" in done.stdout
    spec = load_spec(scratch.project, "builder")
    assert (spec.os, spec.tools.python) == ("debian-13", "3.10")


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ("../up", "cannot name an image"),
        ("a --python new", "is not a version"),
        ("linux-cpu --os debian-13", "for a new spec"),
        ("--from absent.txt", "cannot be read"),
        ("--from pyproject.toml", "lists no packages"),
        ("--from empty.yml", "lists no packages"),
        ("mine --from list.txt", "exists already"),
    ],
)
def test_bad_input_writes_nothing(scratch, arguments, problem):
    for name, text in {
        "pyproject.toml": "[project]",
        "empty.yml": "",
        "list.txt": "six",
        "images/mine.yaml": "",
    }.items():
        scratch.write(name, text)
    before = contents(scratch.root)
    assert problem in scratch.run("init", *arguments.split(), code=2).stderr
    assert contents(scratch.root) == before


@pytest.mark.parametrize("pipeline", ["github", "gitlab"])
def test_the_projects_own_pipeline_passes_the_check_for_workarounds(scratch, pipeline):
    scratch.run("init", "linux-cpu", "--pipeline", pipeline)
    document = scratch.json("workarounds", ".", "--image", "linux-cpu", "--check")
    assert "ci/install-cibake.sh" in document["files"]
    assert {find["verdict"] for find in document["finds"]} <= {"kept"}
