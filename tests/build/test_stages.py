"""Real builds that reuse stages."""

import hashlib
import json
import secrets
import subprocess
import tarfile
from pathlib import Path

import pytest
from support import roles
from support.bench import changed_tasks, roles_of
from support.guests import run_in

from cibake.host.podman import Podman

pytestmark = pytest.mark.slow
SPEC = {"tools": {"python": "3.11"}}


def container_files(scratch, release):
    """Each file's mode, owner and content."""
    podman, found = Podman(scratch.project), {}
    container = podman.run("create", "--network=none", release["artifact"]).stdout.strip()
    try:
        with (
            subprocess.Popen([podman.path, "export", container], env=podman.env, stdout=subprocess.PIPE) as export,
            tarfile.open(fileobj=export.stdout, mode="r|") as archive,
        ):
            for member in archive:
                content = hashlib.sha256(archive.extractfile(member).read()).digest() if member.isfile() else None
                found[member.name] = (member.mode, member.uid, member.gid, member.linkname, content)
    finally:
        podman.run("rm", container)
    return found


def prefix_files(release):
    drive = Path(release["artifact"], "drive_c")
    return {p.relative_to(drive): p.is_file() and hashlib.sha256(p.read_bytes()).digest() for p in drive.rglob("*")}


def differing(one, other):
    return sorted({str(name) for name, _ in one.items() ^ other.items()})


def two_builds(scratch, spec):
    """One of `spec`, and one after its Ninja pin has moved."""
    for ninja in ("1.11", "1.13"):
        scratch.write("images/x.yaml", json.dumps(spec | {"tools": spec["tools"] | {"ninja": ninja}}))
        scratch.run("lock", "x")
        done = scratch.run("build", "x", "--json")
        yield json.loads(done.stdout) | {"progress": done.stderr}


def test_a_container_from_reused_stages_has_the_files_of_a_clean_one(scratch):
    spec = SPEC | {"os": "debian-12", "packages": {"apt": ["make"], "pip": ["six"]}}
    spec["env"] = {"MARK": secrets.token_hex(8)}  # so that the first build has a stage to run, whatever is cached
    first, second = two_builds(scratch, spec)
    assert second["progress"].count("unchanged, so reused") == 3
    assert run_in(scratch, second, "ninja --version")[0].startswith("1.13.")

    clean = scratch.json("build", "x", "--fresh", "--offline")
    assert roles_of(changed_tasks(Path(clean["log"]).read_text())) >= roles.IN_A_FRESH_CONTAINER
    files = container_files(scratch, clean)
    assert {"usr/bin/make", "opt/python/lib/python3.11/site-packages/six.py"} <= files.keys()
    assert differing(files, container_files(scratch, second)) == []

    verified = scratch.json("image", "x")
    again = scratch.run("image", "x", "--json")
    assert verified["tag"] == clean["tag"]
    assert json.loads(again.stdout) == verified
    assert "Boot" not in again.stderr

    scratch.run("promote", "x")
    scratch.run("gc", "x", "--delete", "--keep-builds=0", "--keep-days=0")
    podman = Podman(scratch.project)
    assert all(podman.run("image", "exists", stage, check=False).returncode == 0 for stage in clean["stages"])
    assert podman.run("image", "exists", first["stages"][-1], check=False).returncode == 1


def test_a_reused_stage_gives_a_prefix_the_files_of_a_clean_one_and_an_altered_stage_is_not_reused(scratch):
    first, second = two_builds(scratch, SPEC | {"os": "windows-2022", "packages": {"pip": ["six"]}})
    assert first["stages"] == second["stages"] != []
    assert run_in(scratch, second, "ninja --version")[0].startswith("1.13.")

    (stage,) = map(Path, second["stages"])
    (stage / "drive_c/added.dll").write_text("")
    done = scratch.run("build", "x", "--offline", "--json")
    clean = json.loads(done.stdout)
    assert "'drive_c/added.dll' was added" in done.stderr
    assert "unchanged, so reused" not in done.stderr
    assert clean["stages"] != second["stages"]
    assert differing(prefix_files(clean), prefix_files(second)) == []
