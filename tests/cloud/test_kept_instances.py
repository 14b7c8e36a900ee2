"""--keep-on-failure leaves an instance, says what that costs, and prints commands that work."""

import json
import os
import re

import pytest
from support import pwsh
from support.cloud.machines.debian import stock_image
from support.cloud.machines.ec2 import local_guests
from support.cloud.machines.windows import stock_prefix
from support.cloud.server import REGIONS, running_cloud
from support.cloud.site import lock_and_download, own_images, site, temporary_resources
from support.kept import ERASED, FILES, LINUX_STEP, WINDOWS_FILES, WINDOWS_STEP, kept_builder
from support.vendor import Vendors

from cibake.project import cache_folder
from cibake.targets.ami import tags

pytestmark = pytest.mark.long
# All that the new shell has. The script must find the test cloud by itself.
SIGNED_IN = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_EC2_METADATA_DISABLED", "CHECKPOINT_DISABLE")


def keep_and_remove(folder, stock, spec, check, **settings):
    with running_cloud() as cloud, local_guests(cloud, folder / "guests") as guests:
        guests.offer(spec["os"], stock)
        scratch = site(cloud, folder / "project", REGIONS[:1], **settings)
        scratch.write("images/x.yaml", json.dumps(spec))
        lock_and_download(cloud, scratch, "x")
        with kept_builder(scratch, "build", "x", **{name: os.environ[name] for name in SIGNED_IN}) as kept:
            items = scratch.json("gc", "--target=ami", "--delete")["items"]
            assert [(item["kind"], item["state"]) for item in items] == [("builder", "keep")]
            instance, _key_pair, _group = temporary_resources(cloud)
            said = re.search(rf"{instance} in \S+ costs money .* terminates itself at (\S+) (\S+) UTC", kept.said)
            (found,) = cloud.client("ec2").describe_instances(InstanceIds=[instance])["Reservations"][0]["Instances"]
            assert tags.of(found)[tags.EXPIRES].startswith(f"{said[1]}T{said[2]}")
            check(kept)
        assert temporary_resources(cloud) == own_images(cloud) == []


def test_linux(tmp_path):
    def check(kept):
        kept.check_linux()
        assert kept.inside("systemctl is-active cibake-deadline.timer") == "active\n"

    spec = {"os": "debian-12", "files": FILES, "run": [LINUX_STEP]}
    keep_and_remove(tmp_path, stock_image(tmp_path / "stock"), spec, check)


@pytest.mark.parametrize("transport", ["ssh", "winrm"])
def test_windows(tmp_path, transport):
    def check(kept):
        # On one line, since Wine's cmd takes no more from a pipe.
        seen = kept.inside(f"type C:\\work & type C:\\npmrc & dir /s /b {kept.payloads} & exit")
        assert "half done" in seen and ERASED in seen and "files.tar" in seen

    pwsh.find_pwsh()
    stock = stock_prefix(cache_folder(), tmp_path / "stock")
    with Vendors() as vendors:
        spec = {"os": "windows-2022", "files": WINDOWS_FILES, "run": [WINDOWS_STEP]} | vendors.fragment("windows")
        keep_and_remove(tmp_path, stock, spec, check, windows_transport=transport)
