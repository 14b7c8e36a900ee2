import os
import subprocess
import sys
from contextlib import nullcontext

import pytest
from support.servers import Server, sha256
from support.waiting import wait_for

from cibake.base.errors import InputError, ToolError
from cibake.base.progress import Progress
from cibake.downloads import net
from cibake.downloads.fetch import fetch
from cibake.project import Project
from cibake.records.lock import Payload

DATA = os.urandom(400_000)
SHA = sha256(DATA)
IN_A_PROCESS = """
import sys
from cibake.downloads.fetch import fetch
from cibake.project import Project
from cibake.records.lock import Payload
fetch(Project.open(), None, [Payload.model_validate_json(sys.argv[1])])
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("CIBAKE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(net, "PAUSES", (0, 0))
    return Project.open(tmp_path)


@pytest.fixture
def server():
    with Server() as server:
        server.files["/a.zip"] = DATA
        yield server


class Counting(Progress):
    def bar(self, title, total, *, in_bytes=False):
        self.total, self.amounts = total, []
        return nullcontext(self.amounts.append)


def payload(url):
    fields = {"group": "download:a", "kind": "url", "source": "url", "name": "a", "version": "1", "file": "a.zip"}
    return Payload(**fields, sha256=SHA, size=len(DATA), url=url)


def get(project, server, **options):
    return fetch(project, None, [payload(f"{server.url}/a.zip")], **options)[SHA]


def start(project, server):
    argv = [sys.executable, "-c", IN_A_PROCESS, payload(f"{server.url}/a.zip").model_dump_json()]
    return subprocess.Popen(argv, cwd=project.root, umask=0o077)


@pytest.mark.parametrize("ranges", [True, False])
def test_errors_are_retried_and_a_dropped_download_is_resumed(project, server, ranges):
    server.faults, server.ranges = [503, "drop"], ranges
    assert get(project, server, progress=(progress := Counting())).read_bytes() == DATA
    assert [span for _, span in server.requests] == [None, None, "bytes=200000-"]
    assert progress.total == sum(progress.amounts) == len(DATA) and len(progress.amounts) > 2


def test_a_server_that_keeps_failing_is_a_tool_error(project, server):
    server.faults = [503] * 10
    with pytest.raises(ToolError, match="503"):
        get(project, server)


def test_a_wrong_hash_leaves_nothing_in_the_store(project, server):
    server.files["/a.zip"] = DATA[::-1]
    with pytest.raises(InputError, match=f"{SHA}.*{sha256(DATA[::-1])}"):
        get(project, server)
    assert not [path for path in project.cache.rglob("*") if path.is_file() and path.stat().st_size > 1000]


def test_a_file_corrupted_in_the_store_is_fetched_again(project, server):
    get(project, server).write_bytes(DATA[::-1])
    with pytest.raises(ToolError, match=r"lacks a\.zip"):
        get(project, server, offline=True)
    assert get(project, server).read_bytes() == DATA


def test_a_damaged_partial_download_is_started_afresh(project, server):
    (project.cache / "store/partial").mkdir(parents=True)
    (project.cache / "store/partial" / SHA).write_bytes(b"rubbish")
    assert get(project, server).read_bytes() == DATA


def test_a_killed_download_is_resumed_once_by_two_processes_and_is_world_readable(project, server):
    server.faults = ["stall"]
    partial = project.cache / "store/partial" / SHA
    with start(project, server) as victim:
        wait_for(lambda: partial.exists() and partial.stat().st_size, "the download to start", by=victim)
        victim.kill()
    have = partial.stat().st_size
    assert [process.wait() for process in [start(project, server), start(project, server)]] == [0, 0]
    assert [span for _, span in server.requests] == [None, f"bytes={have}-"]
    path = get(project, server, offline=True)
    assert (path.name, path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == ("a.zip", 0o644, 0o755)


@pytest.mark.parametrize("name", ["a b.zip", "a%20b.zip"])
@pytest.mark.parametrize("form", ["file://{}/", "file:{}/", "file://localhost{}/", "file:", "file://./"])
def test_file_urls_work_in_each_spelling(project, form, name):
    (project.root / "a b.zip").write_bytes(DATA)
    assert fetch(project, None, [payload(form.format(project.root) + name)])[SHA].read_bytes() == DATA
