"""The step that installs Debian packages, with the real apt and dpkg in a root of their own."""

import subprocess

import pytest

from cibake.guest.layers import FIXED_TIME
from cibake.guest.serve import GuestError
from cibake.guest.steps import debs


@pytest.fixture
def package(tmp_path, monkeypatch):
    root = tmp_path / "root"
    for folder in ("etc/apt/apt.conf.d", "var/cache/apt", "var/lib/apt", "var/lib/dpkg", "var/log/apt"):
        (root / folder).mkdir(parents=True)
    (status := root / "var/lib/dpkg/status").touch()
    options = [f"--root={root}", "--log=/dev/null", "--force-not-root", "--force-script-chrootless"]
    settings = [f'Dir "{root}";', f'Dir::State::status "{status}";', *(f'DPkg::Options:: "{o}";' for o in options)]
    (tmp_path / "apt.conf").write_text("\n".join(settings))
    monkeypatch.setenv("APT_CONFIG", str(tmp_path / "apt.conf"))
    monkeypatch.delenv("SOURCE_DATE_EPOCH", raising=False)

    def made(name, postinst="", depends=""):
        (folder := tmp_path / name / "DEBIAN").mkdir(parents=True)
        fields = f"Package: {name}\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: none\n"
        (folder / "control").write_text(fields + (f"Depends: {depends}\n" if depends else ""))
        (folder / "postinst").write_text(f"#!/bin/sh\n{postinst}\n")
        for path in (folder, folder / "postinst"):
            path.chmod(0o755)
        subprocess.run(["dpkg-deb", "--build", folder.parent], check=True, capture_output=True)
        return f"{folder.parent}.deb"

    return made


@pytest.mark.parametrize(("fixed_date", "date"), [(True, FIXED_TIME), (False, "")])
def test_packages_are_installed_once_and_in_the_order_of_their_needs(package, fixed_date, date):
    files = [package("app", 'echo "date [$SOURCE_DATE_EPOCH]"', depends="lib"), package("lib")]
    done = debs.run(files, fixed_date=fixed_date)
    assert done["changed"] and done["output"].index("Setting up lib") < done["output"].index(f"date [{date}]")
    assert not debs.run(files)["changed"]


def test_a_failure_has_apts_reason(package):
    with pytest.raises(GuestError, match=r"(?s)^apt-get install exited with 100\n.*Depends: absent"):
        debs.run([package("app", depends="absent")])
    with pytest.raises(GuestError, match=r"(?s)^apt-get install exited with 100\n.*no licence"):
        debs.run([package("tool", "echo no licence >&2; exit 1")])
