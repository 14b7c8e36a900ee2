"""Puts a local guest behind each instance, and a snapshot of one behind each AMI."""

import base64
import itertools
from contextlib import contextmanager
from ipaddress import ip_address, ip_network

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import padding
from moto.core.responses import ActionResult
from moto.ec2.exceptions import EC2ClientError
from moto.ec2.models.instances import Instance
from moto.ec2.responses import EC2Response

from cibake.base.files import remove_tree
from cibake.host.podman import Podman
from cibake.platforms.systems import ARCHITECTURES, SYSTEMS
from cibake.targets.wine.prefix import copy_prefix
from support.cli import Scratch
from support.cloud.machines.debian import DebianMachine
from support.cloud.machines.vm import VmMachine
from support.cloud.machines.windows import WindowsMachine
from support.cloud.strict import Guests

HERE = "127.0.0.1"  # the address from which the product connects


class LocalGuests(Guests):
    def __init__(self, cloud, folder):
        self.cloud, self.folder = cloud, folder
        self.podman = Podman(Scratch(folder / "project").project)
        self.disks = {}  # by AMI: a Podman image's name, a qcow2, or a Wine prefix's folder
        self.accelerator = "tcg"  # for the qcow2s
        self.machines = {}  # by instance
        self.launches = []  # each RunInstances request
        self.parameters = {}  # AWS's public ones
        self.at_launch = lambda machine: None
        self.snapshots = []
        self._numbers = itertools.count(2)

    def offer(self, system, disk, arch="x86_64"):
        """Publish a stock AMI for that OS, as its vendor does, and return its id."""
        windows = {"platform": "windows"} if system.startswith("windows") else {}
        facts = {"owner_id": "000000000001", "public": True, "architecture": ARCHITECTURES[arch].ec2}
        image = self.cloud.add_image(f"{system}-{len(self.disks)}", **facts, **windows)
        self.disks[image.id] = disk
        stock = SYSTEMS[system].ami.format(arch=ARCHITECTURES[arch])
        self.parameters[f"/aws/service/{stock}"] = image.id
        return image.id

    def run(self, instance, request):
        self.launches.append(request)
        instance.address = f"127.0.1.{next(self._numbers)}"
        for card in request.get("NetworkInterfaces", []):  # moto gives these groups to the interface alone
            instance.security_groups = list(map(instance.ec2_backend.get_security_group_from_id, card["Groups"]))
        disk, folder = self.disks.get(instance.image_id), self.folder / instance.id
        key = instance.ec2_backend.key_pairs[instance.key_name].public_key if instance.key_name else None
        user_data = base64.b64decode(str(request.get("UserData", "")))
        if len(user_data) > 16384:
            raise EC2ClientError("InvalidParameterValue", "User data is limited to 16384 bytes")
        if disk is None or not (ports := _admitted_ports(instance)) or (isinstance(disk, str) and 22 not in ports):
            return  # nothing answers at its address
        if isinstance(disk, str):
            machine = DebianMachine(self.podman, disk, folder, instance.address, lambda: self._powered_off(instance))
        elif disk.is_file():
            machine = VmMachine(disk, folder, instance.address, self.cloud.url, self.accelerator)
        else:
            copy_prefix(disk, folder / "prefix")
            machine = WindowsMachine(folder, instance.address, ports, lambda: self._powered_off(instance))
            machine.groups = [group.name for group in instance.security_groups]
        self.machines[instance.id] = machine
        self.at_launch(machine)
        machine.launch(key, user_data.decode())

    def _powered_off(self, instance):
        ends = instance.instance_initiated_shutdown_behavior == "terminate"
        (instance.terminate if ends else instance.stop)()

    def stop(self, instance):
        if machine := self.machines.get(instance.id):
            machine.stop()

    def terminate(self, instance):
        if machine := self.machines.get(instance.id):
            machine.destroy()

    def create_image(self, instance, image):
        self.disks[image.id] = self.machines[instance.id].snapshot(image.id)
        self.snapshots.append(self.disks[image.id])

    def copy_image(self, source, image):
        self.disks[image.id] = self.disks.get(source.id)

    def get_password_data(self, request, proceed):
        instance = request.ec2_backend.get_instance(request.params["InstanceId"])
        sealed = b""
        if password := getattr(self.machines.get(instance.id), "password", None):
            public = request.ec2_backend.key_pairs[instance.key_name].public_key
            sealed = serialization.load_ssh_public_key(public.encode()).encrypt(password.encode(), padding.PKCS1v15())
        return ActionResult({"InstanceId": instance.id, "PasswordData": base64.b64encode(sealed).decode()})

    def get_console_output(self, request, proceed):
        instance = request.ec2_backend.get_instance(request.params["InstanceId"])
        text = f"the console of {instance.id}\n" if instance.state != "terminated" else ""
        return ActionResult({"InstanceId": instance.id, "Output": base64.b64encode(text.encode()).decode()})

    def get_parameter(self, request, proceed):
        if not (name := request._get_param("Name")).startswith("/aws/service/"):
            return proceed()
        if name not in self.parameters:
            return '{"__type": "ParameterNotFound"}', {"status": 400}
        return ActionResult({"Parameter": {"Name": name, "Value": self.parameters[name]}})

    def close(self):
        for machine in self.machines.values():
            machine.destroy()
        for disk in self.snapshots:
            if isinstance(disk, str):
                self.podman.run("rmi", "--ignore", "--no-prune", disk)
        remove_tree(self.folder)


def _admitted_ports(instance):
    rules = (rule for group in instance.security_groups for rule in group.ingress_rules if rule.ip_range)
    admitting = (rule for rule in rules if ip_address(HERE) in ip_network(rule.ip_range.get("CidrIp", "::/128")))
    return {port for rule in admitting for port in (22, 5986) if int(rule.from_port) <= port <= int(rule.to_port)}


def _delete_security_group(request, proceed):
    for instance in request.ec2_backend.all_instances():
        if instance.state != "terminated" and request.params["GroupId"] in [g.id for g in instance.security_groups]:
            raise EC2ClientError("DependencyViolation", "resource has a dependent object")
    return proceed()


def _modify_instance_attribute(request, proceed):
    instance = request.ec2_backend.get_instance(request.params["InstanceId"])
    instance.instance_initiated_shutdown_behavior = request.params["InstanceInitiatedShutdownBehavior"]["Value"]
    return ActionResult({})


def _modify_image_attribute(request, proceed):
    if "ImdsSupport" not in request.params:
        return proceed()
    request.ec2_backend.amis[request.params["ImageId"]].imds_support = request.params["ImdsSupport"]["Value"]
    return ActionResult({})


@contextmanager
def local_guests(cloud, folder):
    from moto.ssm.responses import SimpleSystemManagerResponse

    guests = cloud.strict.guests = LocalGuests(cloud, folder)
    # In place of the addresses that moto invents, which are other people's.
    for name in ("public_ip", "private_ip", "public_ip_address", "private_ip_address"):
        cloud.patch.setattr(Instance, name, property(lambda self: getattr(self, "address", None)), raising=False)
    for name, wrapper in {
        "get_password_data": guests.get_password_data,
        "get_console_output": guests.get_console_output,
        "delete_security_group": _delete_security_group,
        "modify_instance_attribute": _modify_instance_attribute,
        "modify_image_attribute": _modify_image_attribute,
    }.items():
        cloud.strict.wrap(cloud.patch, EC2Response, name, wrapper)
    cloud.strict.wrap(cloud.patch, SimpleSystemManagerResponse, "get_parameter", guests.get_parameter)
    try:
        yield guests
    finally:
        guests.close()
