"""Deploys what `cibake aws template` prints, by moto's CloudFormation."""

import json
import warnings

from moto.iam.models import iam_backends
from moto.kms.models import kms_backends

from cibake import api
from support.cloud.strict import ACCOUNT


def deploy(cloud, scratch, **parameters):
    """Returns the outputs of all regions. The bucket exists already."""
    template, outputs = api.aws_template(github="acme/images", branch="main", project=scratch.project), {}
    # moto only logs a type that it does not know, and then cannot refer to it.
    given = {"CreateBucket": "false", "CreateOidcProvider": "false"} | parameters
    for region in template.regions:
        stacks = cloud.client("cloudformation", region)
        with warnings.catch_warnings(action="ignore"):
            stacks.create_stack(
                StackName=template.stack,
                TemplateBody=json.dumps(template.document),
                Parameters=[{"ParameterKey": key, "ParameterValue": value} for key, value in given.items()],
                Capabilities=["CAPABILITY_NAMED_IAM"],
            )
        (stack,) = stacks.describe_stacks(StackName=template.stack)["Stacks"]
        outputs |= {each["OutputKey"]: each["OutputValue"] for each in stack.get("Outputs", [])}
        resources = template.document["Resources"]
        if share := resources.get("ChannelShare", {}).get("Properties"):
            cloud.services.shares[region] = {
                "name": share["Name"],
                "principals": share["Principals"],
                "resources": set(),
            }
        # moto's CloudFormation leaves policies as dicts, on which its own KMS and IAM then fail.
        for key in kms_backends[ACCOUNT][region].keys.values():
            key.policy = _text(key.policy)
    for role in iam_backends[ACCOUNT]["aws"].roles.values():
        role.policies = {name: _text(policy) for name, policy in role.policies.items()}
    return outputs


def _text(policy):
    return policy if isinstance(policy, str) else json.dumps(policy)
