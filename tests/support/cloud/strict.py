"""Fixes the places where moto is laxer than AWS, and tells the guests what happens to instances and AMIs."""

import re
import time

from moto.core.responses import ActionResult
from moto.ec2.exceptions import EC2ClientError, InvalidAMIIdError
from moto.ec2.models import ec2_backends
from moto.ec2.models.instance_types import INSTANCE_TYPES
from moto.ec2.responses import EC2Response
from moto.kms.models import kms_backends
from moto.ssm.models import ssm_backends
from moto.ssm.responses import SimpleSystemManagerResponse

ACCOUNT = "123456789012"
_PAGED = {
    "describe_images": "Images",
    "describe_instances": "Reservations",
    "describe_snapshots": "Snapshots",
    "describe_security_groups": "SecurityGroups",
    "describe_launch_templates": "LaunchTemplates",
    "describe_launch_template_versions": "LaunchTemplateVersions",
}


class Guests:
    """What stands behind instances. Each hook gets moto's own objects, once moto has acted.

    Hooks hold up every other call, so slow work belongs in a thread. One may raise EC2ClientError.
    """

    def run(self, instance, request):
        """`request` is RunInstances' arguments, as boto3 names them."""

    def stop(self, instance): ...
    def start(self, instance): ...
    def reboot(self, instance): ...
    def terminate(self, instance): ...
    def create_image(self, instance, image): ...
    def copy_image(self, source, image): ...
    def deregister_image(self, image): ...


class Strict:
    def __init__(self, lock):
        self.guests = Guests()
        self.page_size = None  # items in a page of any EC2 listing
        self.lag = 0  # seconds for which reads miss a new AMI or a parameter's new value
        self.copy_time = 0  # seconds for which a copy is pending
        self._lock = lock
        self._tokens = {}
        self._later = []  # (time, function): what AWS does after it has answered
        self._writes = {}  # versions of each parameter that are promised, but not yet stored

    def install(self, patch):
        ec2 = ["run_instances", "create_image", "copy_image", "deregister_image", "describe_images"]
        for name in ec2:
            self.wrap(patch, EC2Response, name, getattr(self, f"_{name}"))
        self.wrap(patch, SimpleSystemManagerResponse, "put_parameter", self._put_parameter)
        for name in ("stop", "start", "reboot", "terminate"):
            self.wrap(patch, EC2Response, f"{name}_instances", self._telling(name))
        for name, key in _PAGED.items():
            self.wrap(patch, EC2Response, name, self._paging(key))

    @staticmethod
    def wrap(patch, responses, name, wrapper):
        """Have `wrapper(request, proceed)` answer one of moto's actions. `request.params` may be changed."""
        original = getattr(responses, name)
        patch.setattr(responses, name, lambda request: wrapper(request, lambda: original(request)))

    def catch_up(self):
        with self._lock:
            now = time.monotonic()
            due, self._later = [job for job in self._later if job[0] <= now], [j for j in self._later if j[0] > now]
            for _, act in due:
                act()

    def _after(self, seconds, act):
        self._later.append((time.monotonic() + seconds, act))

    def _once(self, request, act):
        """Honour ClientToken."""
        token = request.params.get("ClientToken")
        key = request.region, request._get_action(), token
        if not token:
            return act()
        if key not in self._tokens:
            self._tokens[key] = act()
        return self._tokens[key]

    def _run_instances(self, request, proceed):
        def launch():
            ami = request.params.get("ImageId", "")
            if ami.startswith("resolve:ssm:"):
                found = ssm_backends[ACCOUNT][request.region].get_parameter(ami.removeprefix("resolve:ssm:"))
                if found is None or found.data_type != "aws:ec2:image":
                    raise EC2ClientError("SsmInvalidParameter", f"{ami} is not an aws:ec2:image parameter")
                ami = request.params["ImageId"] = found.value
            if ami and not _is_available(request.region, ami):
                raise InvalidAMIIdError([ami])
            if ami:
                _check_processor(request.ec2_backend.amis[ami], request.params.get("InstanceType"))
            if (key := request.params.get("KeyName")) and key not in request.ec2_backend.key_pairs:
                raise EC2ClientError("InvalidKeyPair.NotFound", f"The key pair '{key}' does not exist")
            answer = proceed()
            for instance in answer.result.instances:
                self.guests.run(instance, request.params)
            return answer

        return self._once(request, launch)

    def _telling(self, hook):
        def wrapper(request, proceed):
            answer = proceed()
            for identifier in request.params.get("InstanceIds", []):
                getattr(self.guests, hook)(request.ec2_backend.get_instance(identifier))
            return answer

        return wrapper

    def _new_image(self, request, proceed):
        if not re.fullmatch(r"[\w ()\[\]./'@-]{3,128}", request.params["Name"], re.ASCII):
            raise EC2ClientError("InvalidAMIName.Malformed", "AMI names must be between 3 and 128 characters long")
        specifications = request.params.pop("TagSpecifications", [])  # moto fails on a snapshot's, or drops them
        answer = proceed()
        image = request.ec2_backend.amis[answer.result["ImageId"]]
        for specification in specifications:
            resource = {"image": image, "snapshot": image.ebs_snapshot}[specification["ResourceType"]]
            resource.add_tags({tag["Key"]: tag.get("Value", "") for tag in specification["Tags"]})
        image.visible_from = time.monotonic() + self.lag
        return answer, image

    def _create_image(self, request, proceed):
        if any(image.name == request.params["Name"] for image in request.ec2_backend.amis.values()):
            raise EC2ClientError("InvalidAMIName.Duplicate", f"AMI name {request.params['Name']} is already in use")
        answer, image = self._new_image(request, proceed)
        image.root_device_type = "ebs"  # as CreateImage always makes
        self.guests.create_image(image.instance, image)
        return answer

    def _copy_image(self, request, proceed):
        def copy():
            params = request.params
            if not _is_available(params["SourceRegion"], params["SourceImageId"]):
                raise InvalidAMIIdError([params["SourceImageId"]])
            if params.get("KmsKeyId") and not params.get("Encrypted"):
                raise EC2ClientError("InvalidParameterDependency", "KmsKeyId requires Encrypted")
            source = ec2_backends[ACCOUNT][params["SourceRegion"]].amis[params["SourceImageId"]]
            answer, image = self._new_image(request, proceed)
            image.platform = source.platform
            if params.get("CopyImageTags"):
                image.add_tags({tag["key"]: tag["value"] for tag in source.get_tags()})
            key = params.get("KmsKeyId", "")
            image.ebs_snapshot.encrypted, image.ebs_snapshot.kms_key_id = bool(params.get("Encrypted")), key
            # As on AWS, a key that cannot be used fails the copy only later.
            usable = not key.startswith("arn:") or key in [
                k.arn for k in kms_backends[ACCOUNT][request.region].keys.values()
            ]
            image.state = "pending"
            self._after(self.copy_time, lambda: setattr(image, "state", "available" if usable else "failed"))
            self.guests.copy_image(source, image)
            return answer

        return self._once(request, copy)

    def _describe_images(self, request, proceed):
        now = time.monotonic()
        images = [image for image in proceed().result["Images"] if getattr(image, "visible_from", 0) <= now]
        if asked := request.params.get("ImageIds"):
            if unknown := set(asked) - {image.id for image in images} - set(request.ec2_backend.deleted_amis):
                raise InvalidAMIIdError(sorted(unknown))
        elif not request.params.get("IncludeDisabled"):
            images = [image for image in images if image.state != "disabled"]
        return ActionResult({"Images": images})

    def _deregister_image(self, request, proceed):
        image = request.ec2_backend.amis.get(request.params["ImageId"])
        if getattr(image, "deregistration_protection", "disabled") != "disabled":
            raise EC2ClientError("InvalidRequest", f"{image.id} is protected from deregistration")
        proceed()
        self.guests.deregister_image(image)
        results = []
        if request.params.get("DeleteAssociatedSnapshots"):
            request.ec2_backend.delete_snapshot(image.ebs_snapshot.id)
            results = [{"SnapshotId": image.ebs_snapshot.id, "ReturnCode": "success"}]
        return ActionResult({"Return": True, "DeleteSnapshotResults": results})

    def _put_parameter(self, request, proceed):
        if request._get_param("DataType") != "aws:ec2:image":
            return proceed()
        # Answered at once and validated later: a bad AMI gets a version number, yet nothing is stored.
        name = request._get_param("Name")
        key, stored = (request.region, name), request.ssm_backend.get_parameter(name)
        version = (stored.version if stored else 0) + self._writes.get(key, 0) + 1
        if _is_available(request.region, request._get_param("Value")):
            if not self.lag and not self._writes.get(key):
                return proceed()
            self._writes[key] = self._writes.get(key, 0) + 1

            def store():
                self._writes[key] -= 1
                proceed()

            self._after(self.lag, store)
        return ActionResult({"Version": version, "Tier": "Standard"})

    def _paging(self, key):
        def wrapper(request, proceed):
            if not self.page_size:
                return proceed()
            start = int(request.params.pop("NextToken", 0))
            items, end = list(proceed().result[key]), start + self.page_size
            return ActionResult({key: items[start:end], "NextToken": str(end) if end < len(items) else None})

        return wrapper


def _check_processor(image, instance_type):
    runs = INSTANCE_TYPES.get(instance_type, {}).get("ProcessorInfo", {}).get("SupportedArchitectures")
    if runs and image.architecture and image.architecture not in runs:
        problem = f"The architecture '{','.join(runs)}' of the specified instance type does not match"
        raise EC2ClientError("InvalidParameterValue", f"{problem} the architecture '{image.architecture}' of the AMI")


def _is_available(region, ami):
    image = ec2_backends[ACCOUNT][region].amis.get(ami)
    return image is not None and image.state == "available"
