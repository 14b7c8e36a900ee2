"""An image's whole life under a real Docker engine."""

import json
import shutil

import pytest
from support.cli import Scratch
from support.docker import docker_engine
from support.images import layers_of
from support.registry import registry

from cibake.base.errors import InputError
from cibake.host.engines import chosen_engine

SPEC = {"os": "debian-12", "tools": {"ninja": "1.13", "python": "3.11"}, "packages": {"apt": ["make"]}}


@pytest.mark.parametrize(
    ("installed", "setting", "variable", "expected"),
    [
        ([], "", "", "podman"),
        (["docker"], "", "", "docker"),
        (["docker", "podman"], "", "", "podman"),
        (["docker", "podman"], 'engine = "docker"', "", "docker"),
        (["docker", "podman"], 'engine = "docker"', "Podman", "podman"),
    ],
)
def test_the_engine_is_podman_unless_docker_is_chosen_or_alone(
    tmp_path, monkeypatch, installed, setting, variable, expected
):
    scratch = Scratch(tmp_path)
    scratch.write("cibake.toml", f"[container]\n{setting}")
    monkeypatch.setattr("cibake.host.tools.find", lambda name: name in installed)
    monkeypatch.setenv("CIBAKE_ENGINE", variable)
    assert chosen_engine(scratch.project).name == expected
    monkeypatch.setenv("CIBAKE_ENGINE", "rkt")
    with pytest.raises(InputError, match="there is no engine 'rkt'"):
        chosen_engine(scratch.project)


@pytest.mark.slow
def test_docker_builds_the_layers_that_podman_does_and_takes_them_through_a_release(scratch, tmp_path):
    scratch.write("images/x.yaml", json.dumps(SPEC))
    scratch.run("lock", "x")
    by_podman = [digest for digest, _ in layers_of(scratch, scratch.json("build", "x"))]
    with docker_engine() as docker, docker.network(), registry(tmp_path) as (address, trusting):
        reaching = {name: docker.env[name] for name in ("PATH", "DOCKER_HOST")}
        project = Scratch(tmp_path / "docker", CIBAKE_ENGINE="docker", **reaching, **trusting)
        shutil.copytree(scratch.root / "images", project.root / "images", dirs_exist_ok=True)
        project.write("cibake.toml", f'[registry]\nrepository = "{address}/ci"\nprune = true\n')

        def image(name):
            return json.loads(docker.run("image", "inspect", name, check=True).stdout)[0]

        project.run("image", "x", "--fresh", "--offline")
        first = project.json("show", "x")
        assert image(first["artifact"])["RootFS"]["Layers"] == by_podman
        assert project.run("run", "x", "--", "sh", "-c", "id -un; ninja --version").stdout.startswith("ci\n1.13.")
        project.run("promote", "x")

        failing = SPEC | {"run": [{"name": "fails", "command": "exit 9"}]}
        project.write("images/x.yaml", json.dumps(failing))
        project.run("build", "x", "--offline", code=3)
        project.write("images/x.yaml", json.dumps(SPEC | {"env": {"NEWER": "1"}}))
        assert "system: unchanged, so reused" in project.run("image", "x", "--offline").stderr
        project.run("promote", "x")
        project.run("rollback", "x")
        docker.run("rmi", first["artifact"], check=True)
        project.run("verify", "x@stable")  # which pulls it
        docker.run("pull", f"{address}/ci/x:stable", check=True)
        assert image(f"{address}/ci/x:stable")["Id"] == image(first["artifact"])["Id"]

        second = project.json("show", "x")["artifact"]
        project.run("gc", "--delete", "--keep-builds=0", "--keep-days=0", "--keep-rollbacks=0")
        assert docker.run("image", "inspect", second).returncode == 1
        assert docker.run("ps", "--all", "--quiet").stdout == ""
        assert docker.run("images", "--quiet", "--filter=dangling=true").stdout == ""

        assert project.json("adopt", "old", f"{address}/ci/x:stable")["os"] == "debian-12"
        said = project.json("doctor", "--target", "container")["targets"]["container"]["observations"]
        assert ("docker", "a container starts") in [(each["subject"], each["text"]) for each in said]
