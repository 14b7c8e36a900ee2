"""A real build and verification under the review role, of a Windows image without Sysprep. The guest is Wine."""

import json

import pytest
from support import pwsh
from support.cloud.machines.ec2 import local_guests
from support.cloud.machines.windows import stock_prefix
from support.cloud.server import BUCKET, running_cloud
from support.cloud.site import lock_and_download, own_images, site, temporary_resources
from support.vendor import Vendors
from support.waiting import wait_for

from cibake.project import cache_folder
from cibake.settings import REVIEW_VARIABLE
from cibake.targets.ami import tags
from cibake.targets.ami.stack.names import FAST_LAUNCH_GROUP


@pytest.mark.long
def test_the_review_role_builds_and_verifies_an_image_without_sysprep(tmp_path, monkeypatch):
    pwsh.find_pwsh()
    monkeypatch.setenv(REVIEW_VARIABLE, "true")
    stock = stock_prefix(cache_folder(), tmp_path / "stock")
    with Vendors() as vendors, running_cloud() as cloud, local_guests(cloud, tmp_path / "guests") as guests:
        cloud.judge.role = "review"
        spec = {"os": "windows-2022", "jobs": ["shell"]} | vendors.fragment("windows", "github")
        spec["windows"]["sysprep"], spec["runner"]["start"] = False, "New-Item C:\\hook-ran\n"
        guests.offer("windows-2022", stock)
        scratch = site(cloud, tmp_path / "project", volume_throughput=1000, volume_initialization_rate=300)
        scratch.write("images/x.yaml", json.dumps(spec))
        lock_and_download(cloud, scratch, "x")
        said = scratch.run("image", "x").stderr

        assert cloud.judge.denied == [] and "simulator denies" not in said and temporary_resources(cloud) == []
        builder, _ = guests.machines.values()
        assert [line for line in builder.log if line.startswith(("ec2launch r", "ec2launch sy"))] == [
            "ec2launch reset --clean"
        ]
        (image,) = own_images(cloud)
        assert (tags.of(image)[tags.CATALOG], tags.of(image)[tags.SYSPREP]) == (f"{BUCKET}/cibake-review", "false")
        built, booted = (launch["BlockDeviceMappings"][0]["Ebs"] for launch in guests.launches)
        assert (built["Throughput"], built["Iops"], booted["VolumeInitializationRate"]) == (1000, 4000, 300)

        for group, fires in ((FAST_LAUNCH_GROUP, False), ("runners", True)):
            machine = boot_in(guests, image["ImageId"], group)
            wait_for(lambda log=machine.log: any(line.startswith("boot.ps1 exited") for line in log), "the boot task")
            assert machine.path("C:/hook-ran").exists() == fires


def boot_in(guests, ami, name):
    ec2 = guests.cloud.client("ec2")
    group = ec2.create_security_group(GroupName=name, Description=name)["GroupId"]
    # The test cloud starts no guest that nothing can reach.
    ec2.authorize_security_group_ingress(GroupId=group, IpProtocol="tcp", FromPort=22, ToPort=22, CidrIp="127.0.0.1/32")
    (instance,) = ec2.run_instances(ImageId=ami, SecurityGroupIds=[group], MinCount=1, MaxCount=1)["Instances"]
    return guests.machines[instance["InstanceId"]]
