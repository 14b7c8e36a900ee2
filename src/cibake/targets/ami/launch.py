"""One temporary instance, with its own key pair and security group."""

import base64
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from cibake.base.errors import ToolError
from cibake.base.progress import Progress
from cibake.build.logs import CONSOLE, with_logs
from cibake.host.aws import Session, aws_errors, error_code, polls
from cibake.host.workspace import Workspace
from cibake.project import Project
from cibake.settings import Aws
from cibake.spec.model import Spec
from cibake.targets.ami import network, tags
from cibake.targets.ami.images import NEW_LAG
from cibake.targets.ami.removal import Made, chosen_cloud, resource_name
from cibake.transport.remote import Remote, UnreachableError
from cibake.transport.ssh import Ssh, only_this_key
from cibake.transport.winrm import Winrm

PORTS = {"ssh": 22, "winrm": 5986}
_BOOT_TIME = {"linux": 600, "windows": 1800}  # seconds; Windows specialises itself first, and restarts


def transport_for(aws: Aws, spec: Spec) -> Literal["ssh", "winrm"]:
    return aws.windows_transport if spec.family == "windows" else "ssh"


class Launch:
    def __init__(self, session: Session, workspace: Workspace, name: str, spec: Spec, progress: Progress) -> None:
        self.session = session
        self.aws = session.settings
        self.name = resource_name(workspace)
        self.family = spec.family
        self.transport = transport_for(self.aws, spec)
        self.login = (spec.family == "linux" and self.aws.linux_login) or spec.system.login
        lifetime = timedelta(seconds=self.aws.instance_lifetime)
        self.deadline = datetime.now(UTC) + lifetime  # the instance ends itself, and `gc` takes its owner for dead
        self.tags = {"Name": f"cibake {name}"} | tags.temporary(self.aws, name, workspace.id, lifetime)
        self.key_file = workspace.private / "key"
        self.groups = list(self.aws.security_groups)
        self._workspace = workspace
        self._progress = progress
        self._console_read = False
        self._made = Made(cloud=chosen_cloud(session), region=self.aws.region)

    @property
    def _ec2(self) -> Any:
        return self.session.client("ec2")

    @cached_property
    def _key(self) -> rsa.RSAPrivateKey:
        """RSA, since EC2 takes no other kind for Windows."""
        return rsa.generate_private_key(public_exponent=65537, key_size=2048)

    @property
    def public_key(self) -> str:
        line = self._key.public_key().public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH)
        return f"{line.decode()} {self.name}"

    def note(self, **made: str) -> None:
        self._made = self._made.model_copy(update=made)
        self._made.save(self._workspace)

    def write_key(self) -> None:
        form = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        self.key_file.touch(mode=0o600)
        self.key_file.write_bytes(self._key.private_bytes(*form))

    def prepare(self) -> None:
        """Make the key pair and the security group."""
        network.refuse_open_groups(self.session)
        vpc = network.find_vpc(self.session)
        rule = None if self.groups else network.ingress_rule(self.session, vpc, PORTS[self.transport])
        self.write_key()
        self.note()
        with aws_errors("InvalidKeyPair.Duplicate"):  # the answer to a first try was lost
            marks = tags.specifications(self.tags, "key-pair")
            self._ec2.import_key_pair(KeyName=self.name, PublicKeyMaterial=self.public_key, TagSpecifications=marks)
        if rule:
            with aws_errors():
                group = self._ec2.create_security_group(
                    GroupName=self.name,
                    Description="Admits cibake to one temporary instance",
                    VpcId=vpc["VpcId"],
                    TagSpecifications=tags.specifications(self.tags, "security-group"),
                )["GroupId"]
            self.note(group=group)
            self.groups = [group]
            self._once_known("authorize_security_group_ingress", GroupId=group, IpPermissions=[rule])

    def _once_known(self, operation: str, **request: Any) -> Any:
        """Make a call that names a new group, key pair or instance, which EC2 may not know everywhere yet."""
        for _ in polls(NEW_LAG):
            try:
                with aws_errors("InvalidPermission.Duplicate"):  # the answer to a first try was lost
                    return getattr(self._ec2, operation)(**request)
                return None
            except ToolError as error:
                if not error_code(error).endswith(("Group.NotFound", "KeyPair.NotFound", "InstanceID.NotFound")):
                    raise
                unknown = error
        raise unknown

    def volume(self, image: dict[str, Any], at_least: int = 0) -> dict[str, Any]:
        return _root_volume(self.aws, image, at_least)

    def start(self, image: dict[str, Any], instance_type: str, user_data: str) -> str:
        """Launch an instance without Packer, and return its id."""
        request = launch_request(self.aws, image, instance_type, self.groups, self.tags)
        answer = self._once_known("run_instances", KeyName=self.name, UserData=user_data, **request)
        return str(answer["Instances"][0]["InstanceId"])

    def at_shutdown(self, behavior: Literal["stop", "terminate"]) -> None:
        """What EC2 does when the instance shuts itself down."""
        request = {"InstanceId": self._made.instance, "InstanceInitiatedShutdownBehavior": {"Value": behavior}}
        self._once_known("modify_instance_attribute", **request)

    def console(self) -> str:
        """What the instance has written to its serial console, or nothing if that cannot be read."""
        self._console_read = True
        for latest in (True, False) if self._made.instance else ():  # only Nitro instances give the latest
            try:
                with aws_errors("UnsupportedOperation"):
                    answer = self._ec2.get_console_output(InstanceId=self._made.instance, Latest=latest)
                    if text := answer.get("Output"):
                        return str(text)
            except ToolError as error:
                self._progress.warn(f"cannot save the console output: {error.problem}")
                break
        return ""

    @contextmanager
    def explaining(self, project: Project, folder: Path | None = None) -> Iterator[None]:
        """A failure within says if the deadline has passed, and brings the console output into `folder`."""
        try:
            yield
        except ToolError as error:
            if datetime.now(UTC) >= self.deadline:
                error.problem += f"\nThe instance ended itself at its deadline, {self.deadline:%H:%M} UTC"
                error.fix = "; ".join(filter(None, ["raise `instance_lifetime` under [aws]", error.fix]))
            if not self._console_read:
                with_logs(error, project, folder or project.home / "logs" / self.name, {CONSOLE: self.console()})
            raise

    def _alive(self, instance: str) -> dict[str, Any]:
        for _ in polls(NEW_LAG):
            if reservations := self._once_known("describe_instances", InstanceIds=[instance])["Reservations"]:
                break
        else:
            raise ToolError(f"EC2 launched {instance}, but does not list it", fix="run the command again")
        found = reservations[0]["Instances"][0]
        if (state := found["State"]["Name"]) not in ("pending", "running"):
            reason = found.get("StateReason", {}).get("Message") or "EC2 gave no reason"
            fix = "check that the KMS key may be used, and that nothing in the image or the account ends new instances"
            raise ToolError(f"{instance} is {state} before it could be reached: {reason}", fix=fix)
        return dict(found)

    def reach(self, instance: str) -> Remote:
        """Wait until the instance accepts this launch's key, and has finished setting itself up."""
        self.note(instance=instance)
        self._progress.detail(f"waiting for {instance} to answer by {'SSH' if self.transport == 'ssh' else 'WinRM'}")
        address, private = self._address(instance), self._workspace.private
        remote: Remote
        if self.transport == "winrm":
            password = self._password(instance)
            remote = Winrm(
                address, user=self.login, password=password, login=private / "winrm", check_certificate=False
            )
        else:
            windows, options = self.family == "windows", only_this_key(self.key_file, private / "known_hosts")
            remote = Ssh(address, windows=windows, user=self.login, sudo=self.login != "root", options=options)
        try:
            remote.wait(self.aws.boot_timeout or _BOOT_TIME[self.family], lambda: self._alive(instance))
        except UnreachableError as error:
            fix = "check `allow`, `subnet` and `private_ip` under [aws], and that the image still runs its user data"
            raise ToolError(f"{instance} never let cibake in: {error.problem}", fix=fix) from None
        if not remote.windows:
            remote.run("cloud-init", "status", "--wait", check=False)  # it exits with 2 for mere warnings
        return remote

    def _address(self, instance: str) -> str:
        for _ in polls(_BOOT_TIME[self.family], longest=5):
            if (found := self._alive(instance))["State"]["Name"] == "running":
                break
        if address := found.get("PrivateIpAddress" if self.aws.private_ip else "PublicIpAddress"):
            return str(address)
        raise ToolError(f"{instance} got no public address", fix="choose a public `subnet`, or set private_ip = true")

    def _password(self, instance: str) -> str:
        for _ in polls(self.aws.boot_timeout or _BOOT_TIME["windows"], longest=10):
            if encrypted := self._once_known("get_password_data", InstanceId=instance).get("PasswordData", "").strip():
                return self._key.decrypt(base64.b64decode(encrypted), padding.PKCS1v15()).decode()
            self._alive(instance)
        fix = "the image must be sysprepped, with EC2Launch set to make a random password"
        raise ToolError(f"{instance} never published its Administrator's password", fix=fix)


def launch_request(
    aws: Aws, image: dict[str, Any], instance_type: str, groups: list[str], marks: dict[str, str]
) -> dict[str, Any]:
    """The arguments of RunInstances, but for the key pair and the user data."""
    place: dict[str, Any] = {"SecurityGroupIds": groups}
    if aws.subnet:
        card = {"DeviceIndex": 0, "SubnetId": aws.subnet, "Groups": groups}
        place = {"NetworkInterfaces": [card | {"AssociatePublicIpAddress": not aws.private_ip}]}
    return {
        "ImageId": image["ImageId"],
        "InstanceType": instance_type,
        "MinCount": 1,
        "MaxCount": 1,
        "MetadataOptions": {"HttpEndpoint": "enabled", "HttpTokens": "required"},
        "BlockDeviceMappings": [{"DeviceName": image["RootDeviceName"], "Ebs": _root_volume(aws, image)}],
        "InstanceInitiatedShutdownBehavior": "terminate",
        "TagSpecifications": tags.specifications(marks, "instance", "volume"),
        **place,
        **({"IamInstanceProfile": {"Name": aws.instance_profile}} if aws.instance_profile else {}),
    }


def _root_volume(aws: Aws, image: dict[str, Any], at_least: int = 0) -> dict[str, Any]:
    """As RunInstances takes it."""
    key = aws.kms_keys.get(aws.region)
    disk = {"VolumeSize": max(at_least, root_size(image)), "VolumeType": aws.volume_type, "DeleteOnTermination": True}
    if aws.volume_throughput:  # gp3 gives a MiB/s for every four IOPS, of which 3,000 are free
        disk |= {"Throughput": aws.volume_throughput, "Iops": max(3000, 4 * aws.volume_throughput)}
    if aws.volume_initialization_rate:
        disk["VolumeInitializationRate"] = aws.volume_initialization_rate
    return disk | ({"Encrypted": True} if key or aws.encrypt else {}) | ({"KmsKeyId": key} if key else {})


def root_size(image: dict[str, Any]) -> int:
    disks = (item for item in image["BlockDeviceMappings"] if item["DeviceName"] == image["RootDeviceName"])
    return next((int(disk.get("Ebs", {}).get("VolumeSize", 0)) for disk in disks), 0)
