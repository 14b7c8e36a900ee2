import subprocess

import pytest

from cibake.targets.wine.endpoint import serving
from cibake.targets.wine.prefix import Prefix
from cibake.transport.ssh import make_key


@pytest.fixture
def sftp(tmp_path):
    (tmp_path / "drive_c/windows").mkdir(parents=True)
    make_key(tmp_path / "other")
    with serving(Prefix(tmp_path, "ci", {"TMPDIR": str(tmp_path)}), make_key(tmp_path / "own")) as endpoint:
        (tmp_path / "known").write_text(f"[127.0.0.1]:{endpoint.port} {endpoint.host_key}")

        def sftp(key, script):
            options = ["-F/dev/null", "-oIdentitiesOnly=yes", f"-oUserKnownHostsFile={tmp_path / 'known'}"]
            argv = ["sftp", *options, "-i", tmp_path / key, f"-P{endpoint.port}", "-b-", "ci@127.0.0.1"]
            return subprocess.run(argv, input=script, capture_output=True, text=True, cwd=tmp_path)

        yield sftp


def test_only_the_builds_own_key_is_let_in(sftp):
    assert sftp("own", "ls").returncode == 0
    assert "Permission denied (publickey)" in sftp("other", "ls").stderr


def test_uploads_land_on_drive_c_whatever_the_case(sftp, tmp_path):
    assert sftp("own", "put known /C:/WINDOWS/a\nput known /../../b").returncode == 0
    assert (tmp_path / "drive_c/windows/a").exists()
    assert (tmp_path / "drive_c/b").exists()
