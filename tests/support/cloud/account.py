"""What moto lacks of an account: EC2's quotas, and a role's policy. Answers are checked against botocore's shapes."""

import json
from collections import defaultdict

from moto.ec2.exceptions import EC2ClientError
from moto.ec2.models.instance_types import INSTANCE_TYPES
from moto.ec2.models.instances import Instance
from moto.ec2.responses import EC2Response
from werkzeug.wrappers import Response

from support.cloud.gateway import denial, failure
from support.cloud.services import checked

STANDARD, GPU = "L-1216C47A", "L-DB2E81BA"
_DEFAULTS = {STANDARD: 5, GPU: 0}  # a new account's


def _cpu_options(instance):
    """moto leaves it out."""
    cpus = INSTANCE_TYPES.get(instance.instance_type, {}).get("VCpuInfo", {})
    return {"CoreCount": cpus.get("DefaultCores", 1), "ThreadsPerCore": cpus.get("DefaultThreadsPerCore", 1)}


class Account:
    def __init__(self, gateway, strict, patch):
        self.quotas = defaultdict(lambda: 512)  # vCPUs by code; None where the account has no value of its own
        self._allowed = None
        gateway.always += [self._authorize, self._quota, self._simulate]
        patch.setattr(Instance, "cpu_options", property(_cpu_options), raising=False)
        strict.wrap(patch, EC2Response, "run_instances", self._run_instances)

    def allow_only(self, actions):
        self._allowed = actions

    def _allows(self, action):
        return self._allowed is None or action in self._allowed

    def _authorize(self, call):
        return None if self._allows(call.action) else failure(call, *denial(call.service))

    def _quota(self, call):
        if call.service != "servicequotas":
            return None
        operation, code = call.action.partition(":")[2], call.params["QuotaCode"]
        value = {"GetServiceQuota": self.quotas, "GetAWSDefaultServiceQuota": _DEFAULTS}[operation][code]
        if value is None:
            return failure(call, "NoSuchResourceException")
        answer = {"Quota": {"ServiceCode": "ec2", "QuotaCode": code, "Value": float(value), "Unit": "None"}}
        return Response(json.dumps(checked("service-quotas", operation, answer)))

    def _simulate(self, call):
        if call.action != "iam:SimulatePrincipalPolicy":
            return None
        results = "".join(
            f"<member><EvalActionName>{action}</EvalActionName>"
            f"<EvalDecision>{'allowed' if self._allows(action) else 'implicitDeny'}</EvalDecision></member>"
            for name, action in call.params.items()
            if name.startswith("ActionNames.")
        )
        result = f"<EvaluationResults>{results}</EvaluationResults><IsTruncated>false</IsTruncated>"
        return Response(f"<Response><SimulatePrincipalPolicyResult>{result}</SimulatePrincipalPolicyResult></Response>")

    def _run_instances(self, request, proceed):
        """Only the new instance counts, and as on AWS, not in a dry run."""
        kind = request.params.get("InstanceType")
        if kind and not request.params.get("DryRun"):
            code = GPU if kind.startswith("g") else STANDARD
            limit = _DEFAULTS[code] if self.quotas[code] is None else self.quotas[code]
            if INSTANCE_TYPES[kind]["VCpuInfo"]["DefaultVCpus"] > limit:
                raise EC2ClientError("VcpuLimitExceeded", f"You have requested more than your limit of {limit} vCPUs")
        return proceed()
