"""The registry on loopback from which Podman pulls a build's layers."""

import json
import os
import pwd
import subprocess
import sys

import pytest

from cibake.targets.container import serving

LAYER = "a" * 64
# In Podman's place. It opens every connection before it reads any, and prints the answers.
CLIENT = """
import encodings.idna, http.client, json, os, sys
uid, *paths, reference = sys.argv[1:]
address, _, name = reference.partition("/")
os.seteuid(int(uid))
links = [http.client.HTTPConnection(address, timeout=60) for _ in paths]
for link, path in zip(links, paths):
    link.request("GET", path)
answers = [link.getresponse() for link in links]
print(json.dumps([name, *([each.status, each.read().decode()] for each in answers)]))
"""


@pytest.fixture
def serve(tmp_path):
    (folder := tmp_path / "blobs").mkdir()
    for name, text in {"manifest.json": "{}", LAYER: "x" * (32 << 20), "../beside": "private"}.items():
        (folder / name).write_text(text)

    def run(*command):
        argv = [sys.executable, "-I", "-S", serving.__file__, folder, "cibake/x:1", *command]
        return subprocess.run(argv, capture_output=True, text=True)

    return run


def asked(serve, paths, uid=None):
    done = serve(sys.executable, "-c", CLIENT, str(uid or os.geteuid()), *(f"/v2/cibake/x/{path}" for path in paths))
    assert (done.returncode, done.stderr) == (0, "")
    name, *answers = json.loads(done.stdout)
    assert name == "cibake/x:1"
    return answers


def test_a_layer_that_is_not_read_yet_holds_up_no_other_file(serve):
    (status, layer), manifest = asked(serve, [f"blobs/sha256:{LAYER}", "manifests/1"])
    assert (status, len(layer), manifest) == (200, 32 << 20, [200, "{}"])


def test_it_has_no_signature_and_no_other_file(serve):
    paths = [f"manifests/sha256-{LAYER}.sig", f"blobs/sha256:{'b' * 64}", "blobs/sha256:../beside"]
    assert [status for status, _ in asked(serve, paths)] == [404] * 3


@pytest.mark.skipif(os.geteuid(), reason="only root can act as another user")
def test_another_user_of_the_machine_gets_nothing(serve):
    answers = asked(serve, ["manifests/1", f"blobs/sha256:{LAYER}"], pwd.getpwnam("nobody").pw_uid)
    assert [status for status, _ in answers] == [404] * 2


def test_it_ends_as_the_engine_does(serve):
    done = serve("sh", "-c", "echo no room >&2; exit 125")
    assert (done.returncode, done.stderr) == (125, "no room\n")
    done = serve("/no/podman")
    assert (done.returncode, done.stderr) == (1, "[Errno 2] No such file or directory: '/no/podman'\n")
