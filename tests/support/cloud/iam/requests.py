"""What IAM is asked about a call: each action, resource and condition key, as the Service Authorization Reference has
them. The evaluator refuses a resource that its action does not take, and ignores such a key.
"""

import re
from typing import NamedTuple

from moto.ec2.models import ec2_backends
from moto.kms.models import kms_backends

from support.cloud.strict import ACCOUNT

_KINDS = {"i": "instance", "ami": "image", "snap": "snapshot", "sg": "security-group", "lt": "launch-template"}
_KINDS |= {"vol": "volume", "vpc": "vpc", "subnet": "subnet", "eni": "network-interface"}
_MAKES = {
    "RunInstances": ("instance", "volume", "network-interface"),
    "CreateImage": ("image", "snapshot"),
    "CopyImage": ("image", "snapshot"),
    "CreateSecurityGroup": ("security-group",),
    "ImportKeyPair": ("key-pair",),
}


class Ask(NamedTuple):
    action: str
    resource: str
    context: dict


def asks_of(call, services):
    """Call this before moto acts, with its lock held: a resource's tags are those that it has now."""
    params, place = call.params, f"{call.region}:{ACCOUNT}"
    match call.action.split(":"):
        case ["ec2", action]:
            return list(_ec2(action, call))
        case ["s3", _]:
            key = re.sub(r"[0-9a-f]{17,64}", "0", params["Path"].strip("/"))
            return [Ask(call.action, f"arn:aws:s3:::{key}", {})]
        case ["ssm", action] if action != "DescribeParameters":
            return [Ask(call.action, _parameter(name, call), {}) for name in params.get("Names") or [params["Name"]]]
        case ["kms", _]:
            return [Ask(call.action, arn, context) for arn, context in _key(params["KeyId"], call.region)]
        case ["servicequotas", _]:
            return [Ask(call.action, "*" if "Default" in call.action else f"arn:aws:servicequotas:{place}:ec2/L", {})]
        case ["iam", _]:  # always about the caller itself
            return [Ask(call.action, "SELF", {})]
        case ["ram", "AssociateResourceShare"]:
            share = services.shares[call.region]
            context = {"ram:ResourceShareName": share["name"]}
            context |= {"ram:Principal": params["principals"]} if "principals" in params else {}
            policies = [Ask("ssm:PutResourcePolicy", arn, {}) for arn in params.get("resourceArns", [])]
            return [Ask(call.action, params["resourceShareArn"], context), *policies]
    return [Ask(call.action, "*", {})]


def _parameter(name, call):
    owner = "" if name.startswith("/aws/") else ACCOUNT
    return name if name.startswith("arn:") else f"arn:aws:ssm:{call.region}:{owner}:parameter/{name.lstrip('/')}"


def _key(name, region):
    for key in kms_backends[ACCOUNT][region].keys.values():
        if name in (key.id, key.arn, *key.aliases):
            yield key.arn, {"kms:ResourceAliases": list(key.aliases)}


def _arn(kind, region, name="0"):
    return f"arn:aws:ec2:{region}:{'' if kind in ('image', 'snapshot') else ACCOUNT}:{kind}/{name}"


def _tags(params, at):
    keys = (name for name in params if re.fullmatch(rf"{at}Tag\.\d+\.Key", name))
    given = {params[name]: params.get(name.removesuffix("Key") + "Value", "") for name in keys}
    return {f"aws:RequestTag/{key}": value for key, value in given.items()} | {"aws:TagKeys": list(given)}


def _existing(action, region, identifier, context=None):
    """Nothing for what is gone: a policy that goes by tags denies that, and cibake allows for it."""
    backend, kind = ec2_backends[ACCOUNT][region], _KINDS[identifier.partition("-")[0]]
    gone = {
        "image": lambda: identifier not in backend.amis,
        "snapshot": lambda: identifier not in backend.snapshots,
        "instance": lambda: not backend.get_instance_by_id(identifier),
        "security-group": lambda: not backend.get_security_group_from_id(identifier),
    }
    if not gone.get(kind, bool)():
        name = identifier if kind in ("subnet", "security-group") else "0"  # a policy names no other by its id
        yield Ask(action, _arn(kind, region, name), _tagged(backend, identifier) | (context or {}))


def _tagged(backend, identifier):
    return {f"aws:ResourceTag/{key}": value for key, value in backend.tags.get(identifier, {}).items()}


def _ec2(name, call):
    action, params, region = call.action, call.params, call.region
    backend = ec2_backends[ACCOUNT][region]
    if name.startswith("Describe") and name != "DescribeImageAttribute":
        yield Ask(action, "*", {})
        return
    new = {value: key.removesuffix("ResourceType") for key, value in params.items() if key.endswith(".ResourceType")}
    key_name = re.sub(r"[0-9a-f]{8,}", "0", params.get("KeyName", ""))
    for kind in _MAKES.get(name, ()):
        arn, context = _arn(kind, region, key_name if kind == "key-pair" else "0"), _tags(params, new.get(kind, "-"))
        yield Ask(action, arn, context)
        if kind in new:
            yield Ask("ec2:CreateTags", arn, context | {"ec2:CreateAction": name})
    for key, value in params.items():
        if re.search(r"Id(\.\d+)?$", key) and re.fullmatch(rf"({'|'.join(_KINDS)})-[0-9a-f]+", value):
            where = params["SourceRegion"] if key == "SourceImageId" else region
            yield from _existing(action, where, value, _tags(params, ""))
        elif key.endswith("KmsKeyId"):  # EC2 uses the key as the caller
            for arn, context in _key(value, region):
                for use in ("CreateGrant", "GenerateDataKeyWithoutPlaintext", "ReEncryptTo"):
                    yield Ask(f"kms:{use}", arn, context | {"kms:ViaService": f"ec2.{region}.amazonaws.com"})
        elif key == "IamInstanceProfile.Name":
            passed = {"iam:PassedToService": "ec2.amazonaws.com"}
            yield Ask("iam:PassRole", f"arn:aws:iam::{ACCOUNT}:role/{value}", passed)
    if name != "ImportKeyPair" and (pair := backend.key_pairs.get(params.get("KeyName"))):
        yield Ask(action, _arn("key-pair", region, key_name), _tagged(backend, pair.id))
    if name == "RunInstances":  # EC2 chooses what is not named
        for kind, named in {"subnet": "SubnetId", "security-group": "GroupId"}.items():
            if not any(named in key for key in params):
                yield Ask(action, _arn(kind, region, "default"), {})
    if params.get("DeleteAssociatedSnapshots") and (image := backend.amis.get(params["ImageId"])):
        yield from _existing("ec2:DeleteSnapshot", region, image.ebs_snapshot.id)
    if name == "EnableFastLaunch":  # as AWS's EC2FastLaunchFullAccess has the launch that it checks
        yield from _existing("ec2:RunInstances", region, params["ImageId"])
        for kind in ("instance", "volume", "network-interface", "subnet", "security-group", "launch-template"):
            yield Ask("ec2:RunInstances", _arn(kind, region), {"aws:RequestTag/CreatedBy": "EC2 Fast Launch"})
