import logging
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support.cli import Scratch
from support.servers import Server

from cibake.base.progress import SILENT
from cibake.cli.output import TerminalProgress
from cibake.downloads import net
from cibake.downloads.store import Store
from cibake.host import tools

DEBUGGED = """
import os
from cibake.cli.main import cibake
from cibake.downloads import net
from cibake.host import tools
from cibake.project import Project

cibake.main(standalone_mode=False)
client = net.open_client(mirrors=Project.open().settings.mirrors.urls)
net.get(client, net.Location("http://127.0.0.1:1/a?X-Amz-Signature=s3cret"))
tools.capture(["true", "--password=" + os.environ["TEAM_TOKEN"]])
"""


@pytest.fixture
def logged(caplog):
    caplog.set_level(logging.DEBUG, "cibake")
    return lambda: [(each.levelname, each.getMessage()) for each in caplog.records if each.name.startswith("cibake.")]


@pytest.mark.parametrize("progress", [SILENT, TerminalProgress()])
def test_progress_is_logged(logged, progress):
    progress.stage("Lock")
    progress.detail("100% of https://me:secret@example.com/a?signature=secret")
    progress.warn("Old")
    assert logged() == [("INFO", "Lock"), ("INFO", "100% of https://example.com/a"), ("WARNING", "Old")]


def test_nothing_is_printed_until_logging_is_turned_on():
    code = (
        "import logging; from cibake.base.progress import SILENT as p; p.warn('a'); logging.basicConfig(); p.warn('b')"
    )
    said = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert said == "WARNING:cibake.base.progress:b\n"


def test_a_program_is_logged_without_its_secrets(logged):
    tools.capture(["echo", "a b", "--from=https://me:secret@example.com/t/secret/a?signature=secret"], input="secret")
    assert logged() == [("DEBUG", "Run echo 'a b' '--from=https://example.com/t/***/a'")]


def test_each_request_and_retry_is_logged_without_its_secrets(logged, monkeypatch, tmp_path):
    monkeypatch.setattr(net, "PAUSES", (0,))
    with Server(login=b"me:secret") as server, net.open_client() as client:
        server.files["/a?signature=secret"], server.faults = b"a", [503]
        location = net.Location.of(server.url.replace("//", "//me:secret@") + "/a?signature=secret")
        Store(Scratch(tmp_path, CIBAKE_CACHE=str(tmp_path)).project).pin(client, location, "a")
    assert [text for _, text in logged()] == [
        f"GET {server.url}/a",
        f"{server.url}/a answered 503 Service Unavailable",
        "Retry in 0.0 s: the last request",
        f"GET {server.url}/a",
    ]


def test_every_program_is_started_through_the_log():
    starts = re.compile(r"\b(subprocess\.(run|Popen|call|check_call|check_output)|create_subprocess_\w+)\(")
    package, unlogged = Path(tools.__file__).parents[1], []
    for path in package.rglob("*.py"):
        if path.relative_to(package).parts[0] not in ("guest", "loader"):  # those run inside an image
            functions = re.split(r"\n *(?:async )?def ", path.read_text())[1:]
            unlogged += [
                (path.name, text.split("(")[0]) for text in functions if starts.search(text) and "logged(" not in text
            ]
    assert unlogged == []


def test_debug_prints_each_request_and_program_without_secrets(scratch):
    scratch.env["TEAM_TOKEN"] = "s3cret-in-a-path"
    with Server(login=b"me:s3cret") as server:
        mirror = f"{server.url.replace('//', '//me:s3cret@')}/s3cret-in-a-path"
        scratch.write("cibake.toml", f'[mirrors.urls]\n"http://127.0.0.1:1" = "{mirror}"\n')
        server.files["/s3cret-in-a-path/a?X-Amz-Signature=s3cret"] = b"a"
        done = subprocess.run(
            [sys.executable, "-c", DEBUGGED, "schema", "spec", "--debug"],
            cwd=scratch.root,
            env=scratch.env,
            capture_output=True,
            text=True,
        )
    assert [line.partition("debug: ")[2] for line in done.stderr.splitlines()] == [
        f"GET {server.url}/***/a",
        "Run true --password=***",
    ]
    assert "debug" not in scratch.run("schema", "spec").stderr
