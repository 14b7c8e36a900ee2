"""Fast Launch and the sharing of parameters, which moto lacks, as botocore's shapes and AWS's documents have them."""

import json
from collections import defaultdict
from datetime import UTC, datetime
from functools import cache

import botocore.session
from botocore.validate import validate_parameters
from moto.core.responses import ActionResult
from moto.ec2.exceptions import EC2ClientError, InvalidAMIIdError
from moto.ec2.responses import EC2Response
from moto.ssm.models import ssm_backends
from werkzeug.wrappers import Response

from support.cloud.gateway import failure
from support.cloud.strict import ACCOUNT

_UNSUPPORTED = ("UserData", "DisableApiTermination", "InstanceMarketOptions", "InstanceInitiatedShutdownBehavior")


@cache
def _model(service):
    return botocore.session.get_session().get_service_model(service)


def checked(service, operation, answer):
    validate_parameters(answer, _model(service).operation_model(operation).output_shape)
    return answer


class Services:
    def __init__(self, gateway, strict, patch):
        self.fast = defaultdict(dict)  # by region and AMI: what DescribeFastLaunchImages says
        self.parallel_quota = 40
        self.settles_after = 1  # listings, after which `enabling` and `disabling` end
        self.shares = {}  # by region: `name`, `principals` and `resources`
        self._listed = defaultdict(int)
        for name in ("enable_fast_launch", "disable_fast_launch", "describe_fast_launch_images"):
            act = getattr(self, f"_{name}")
            patch.setattr(EC2Response, name, lambda request, act=act: act(request), raising=False)
        strict.wrap(patch, EC2Response, "deregister_image", self._deregister_image)
        gateway.always.append(self._ram)

    def _enter(self, entry, state, operation):
        entry |= {"State": state, "StateTransitionReason": "Client.UserInitiated"}
        entry["StateTransitionTime"] = datetime.now(UTC)
        self._listed[entry["ImageId"]] = 0
        return ActionResult(checked("ec2", operation, entry))

    def _enable_fast_launch(self, request):
        params, entries = request.params, self.fast[request.region]
        if (image := request.ec2_backend.amis.get(ami := params["ImageId"])) is None:
            raise InvalidAMIIdError([ami])
        template = request.ec2_backend.get_launch_template(params["LaunchTemplate"]["LaunchTemplateId"])
        data, parallel = template.get_version(params["LaunchTemplate"]["Version"]).data, params["MaxParallelLaunches"]
        others = sum(entry["MaxParallelLaunches"] for each, entry in entries.items() if each != ami)
        for wrong, said in [
            (image.platform != "windows", "the AMI is not Windows"),
            (parallel < 6, "MaxParallelLaunches must be 6 or greater"),
            (parallel + others > self.parallel_quota, "the quota of parallel instance launches is used up"),
            (any(map(data.get, _UNSUPPORTED)), "the launch template has what Fast Launch does not support"),
            (entries.get(ami, {}).get("State") == "disabling", "its snapshots must be removed first"),
        ]:
            if wrong:
                raise EC2ClientError("InvalidParameterValue", said)
        entries[ami] = {key: value for key, value in params.items() if key not in ("Action", "Version")}
        return self._enter(entries[ami], "enabling", "EnableFastLaunch")

    def _disable_fast_launch(self, request):
        entry = self.fast[request.region].get(request.params["ImageId"])
        if entry is None or entry["State"] == "disabling":
            raise EC2ClientError("InvalidRequest", "Fast Launch is not enabled")
        return self._enter(entry, "disabling", "DisableFastLaunch")

    def _describe_fast_launch_images(self, request):
        entries = self.fast[request.region]
        for ami, entry in list(entries.items()):
            self._listed[ami] += 1
            if self._listed[ami] >= self.settles_after and entry["State"] == "enabling":
                entry["State"] = "enabled"
            elif self._listed[ami] >= self.settles_after and entry["State"] == "disabling":
                del entries[ami]
        return ActionResult(checked("ec2", "DescribeFastLaunchImages", {"FastLaunchImages": list(entries.values())}))

    def _deregister_image(self, request, proceed):
        """Stricter than AWS is known to be, so that the order is checked."""
        if request.params["ImageId"] in self.fast[request.region]:
            raise EC2ClientError("InvalidRequest", "Fast Launch is still on")
        return proceed()

    def _ram(self, call):
        if call.service != "ram":
            return None
        operation, params, share = call.action.partition(":")[2], call.params, self.shares.get(call.region)
        arn = f"arn:aws:ram:{call.region}:{ACCOUNT}:resource-share/1"
        if operation == "GetResourceShares":
            found = [{"resourceShareArn": arn}] if share and share["name"] == params["name"] else []
            return Response(json.dumps(checked("ram", operation, {"resourceShares": found})))
        for resource in params.get("resourceArns", []):
            parameter = ssm_backends[ACCOUNT][call.region].get_parameter(resource.partition(":parameter")[2])
            if parameter is None or parameter.tier != "Advanced":
                return failure(call, "InvalidParameterException", message="only an advanced parameter can be shared")
            share["resources"].add(resource)
        asked = share["resources"] & {params.get("resourceArn"), *params.get("resourceArns", [])}
        found = [{"resourceShareArn": arn, "associatedEntity": each, "status": "ASSOCIATED"} for each in asked]
        return Response(json.dumps(checked("ram", operation, {"resourceShareAssociations": found})))
