"""A project that builds AMIs on the test cloud."""

import base64
import re

import pytest

from cibake.api.building import record_release
from cibake.api.locking import lock_image
from cibake.base.progress import SILENT
from cibake.build.bundle import guest_bundle
from cibake.catalog.catalog import Catalog
from cibake.downloads.fetch import fetch
from cibake.downloads.packer import find_packer
from cibake.plan.plan import Plan
from cibake.records.recipe import read_recipe
from cibake.spec.reader import load_spec
from cibake.targets.ami import tags
from cibake.targets.ami.target import Ami
from support.cloud.machines.ec2 import HERE
from support.cloud.server import REGIONS


def site(cloud, root, regions=REGIONS[:2], **aws):
    return cloud.project(root, regions, **{"allow": [f"{HERE}/32"], "boot_timeout": 900} | aws)


def lock_and_download(cloud, scratch, name):
    """`cibake lock`, in two halves, since nothing may have both the cloud and the package registries in reach."""
    project, spec = scratch.project, load_spec(scratch.project, name)
    base = Ami(project).pin_base(spec, None, SILENT)
    with cloud.outside(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(Ami, "pin_base", lambda *_: base)
        lock_image(project, name)
        plan = Plan(read_recipe(project, name, spec, "ami"))
        fetch(project, plan.spec, plan.lock.payloads)
        guest_bundle(project, plan, SILENT)
        find_packer(project)
    return plan


def temporary_resources(cloud):
    """The instances, key pairs and security groups that exist, in any region."""
    found = []
    for ec2 in (cloud.client("ec2", region) for region in REGIONS):
        instances = (one for group in ec2.describe_instances()["Reservations"] for one in group["Instances"])
        found += [instance["InstanceId"] for instance in instances if instance["State"]["Name"] != "terminated"]
        found += [key["KeyName"] for key in ec2.describe_key_pairs()["KeyPairs"]]
        groups = ec2.describe_security_groups()["SecurityGroups"]
        found += [group["GroupName"] for group in groups if group["GroupName"] != "default"]
    return found


def own_images(cloud):
    return cloud.client("ec2", REGIONS[0]).describe_images(Owners=["self"])["Images"]


def channel(cloud, name, regions=REGIONS[:2]):
    """For each region, the AMI of the build region that its parameter holds or holds a copy of."""
    held = {}
    for region in regions:
        ami = cloud.client("ssm", region).get_parameter(Name=f"/cibake/{name}/stable")["Parameter"]["Value"]
        (image,) = cloud.client("ec2", region).describe_images(ImageIds=[ami])["Images"]
        held[region] = tags.of(image).get(tags.SOURCE, ami)
    return held


def enter_copy(guests, scratch, plan, disk, name="x"):
    """Make an AMI of an altered disk, and enter it in the catalog of `name` as a build would. Returns its tag."""
    plan = Plan(plan.recipe.model_copy(update={"name": name}))
    image = guests.cloud.add_image(f"altered-{len(guests.disks)}", **({"platform": "windows"} if plan.windows else {}))
    guests.disks[image.id] = disk
    target = Ami(scratch.project)
    return record_release(Catalog(target, name), plan, target.artifact(image.id)).tag


def abandon(guests, request, user_data=None):
    """Repeat a launch, with nobody to remove the instance. Returns its machine, and a reader of its state."""
    cloud = guests.cloud
    ec2, name = cloud.client("ec2"), f"abandoned-{len(guests.launches)}"
    group = ec2.create_security_group(GroupName=name, Description=name)["GroupId"]
    ec2.authorize_security_group_ingress(GroupId=group, IpProtocol="tcp", FromPort=22, ToPort=22, CidrIp=f"{HERE}/32")
    (launched,) = ec2.run_instances(
        ImageId=request["ImageId"],
        UserData=user_data or base64.b64decode(str(request["UserData"])).decode(),
        SecurityGroupIds=[group],
        InstanceInitiatedShutdownBehavior="terminate",
        MinCount=1,
        MaxCount=1,
    )["Instances"]
    with cloud.gateway.lock:
        instance = cloud.ec2().get_instance(launched["InstanceId"])
        cloud.ec2().delete_security_group(group_id=group)
    return guests.machines[instance.id], lambda: instance.state


def secrets_in(text):
    return re.findall(r"X-Amz-Signature|PRIVATE KEY|AKIA\w{16}", text)
