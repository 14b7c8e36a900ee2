"""The WinRM client, with real pywinrm and NTLM, against a WS-Man endpoint whose commands run in sh."""

import os
import subprocess
import time

import pytest
from support.cloud.machines.wsman import ENVELOPE_LIMIT, WinrmServer

from cibake.transport.remote import UnreachableError
from cibake.transport.winrm import Winrm

PASSWORD = 'pa"ss&wörd'


@pytest.fixture
def server(tmp_path):
    def start(line):
        pipe = subprocess.PIPE
        return subprocess.Popen(["sh", "-c", f"exec {line}"], stdin=pipe, stdout=pipe, stderr=pipe, cwd=tmp_path)

    with WinrmServer(start, ("Administrator", PASSWORD), tmp_path) as started:
        started.patience = 0.1
        yield started


@pytest.fixture
def connect(server, tmp_path):
    usual = {"user": "Administrator", "password": PASSWORD, "port": server.server_port, "check_certificate": False}
    return lambda **changes: Winrm("127.0.0.1", login=tmp_path / "login", **usual | changes)


def test_a_slow_command_gives_both_streams_and_its_code(connect, server):
    done = connect().run("sh", "-c", "sleep 0.4; echo out; echo err >&2; exit 7", check=False)
    assert (done.returncode, done.stdout, done.stderr) == (7, "out\n", "err\n")
    assert server.shells == {}


def test_input_longer_than_an_envelope_arrives_whole(connect, tmp_path):
    (tmp_path / "sent").write_bytes(data := os.urandom(3 * ENVELOPE_LIMIT))
    with (tmp_path / "sent").open("rb") as stream:
        connect().run("dd", "of=arrived", stdin=stream)
    assert (tmp_path / "arrived").read_bytes() == data


def test_answers_come_while_the_input_is_open_and_sigterm_closes_the_shell(connect, server):
    with subprocess.Popen(connect().argv("cat"), stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as client:
        for line in (b"one\n", b"two\n"):
            client.stdin.write(line)
            assert client.stdout.readline() == line
            time.sleep(0.3)
        client.terminate()
        client.wait()
    assert server.shells == {}


@pytest.mark.parametrize(
    ("changes", "reason"), [({"password": "wrong"}, "rejected"), ({"check_certificate": True}, "certificate")]
)
def test_a_refusal_is_never_taken_for_a_result(connect, changes, reason):
    with pytest.raises(UnreachableError, match=reason):
        connect(**changes).run("true", check=False)


def test_the_password_is_only_in_a_private_file(connect, tmp_path, caplog):
    caplog.set_level("DEBUG", "cibake")
    (remote := connect()).run("echo", "logged")
    assert "echo logged" in caplog.text and "wörd" not in caplog.text
    assert "wörd" not in repr([remote.argv("true"), remote.env, remote.ansible_variables()])
    assert (tmp_path / "login").stat().st_mode & 0o077 == 0
