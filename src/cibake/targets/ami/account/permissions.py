"""Whether the role may do what a build does: by EC2's dry runs, and for the rest by IAM's policy simulator."""

from datetime import timedelta
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from cibake.base.errors import ToolError
from cibake.base.words import some
from cibake.host.aws import ALLOW, Session, aws_errors, bars_launching, is_denial
from cibake.targets.ami import tags
from cibake.targets.ami.account.asking import Findings
from cibake.targets.ami.launch import launch_request
from cibake.targets.ami.stack.policy import statements

# The policy's statements that no dry run can try, since their instance, group or AMI does not exist yet.
SIMULATED = ("Channels", "Save", "ChangeWhatIsOurs")
_NOT_ALWAYS = {"ec2:DescribeRegions", "ec2:DescribeVolumes"}  # Packer calls these only with some settings


def try_requests(found: Findings, session: Session, vpc: str, instance_type: str, image: dict[str, Any] | None) -> None:
    """`image` is the AMI that the launch is tried with."""
    aws, name = session.settings, "cibake-doctor"
    marks = {"Name": "cibake doctor"} | tags.temporary(aws, "doctor", "doctor", timedelta(hours=1))
    key = Ed25519PrivateKey.generate().public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH)
    trials: dict[str, dict[str, Any]] = {
        "import_key_pair": {
            "KeyName": name,
            "PublicKeyMaterial": key,
            "TagSpecifications": tags.specifications(marks, "key-pair"),
        },
        **{f"describe_{kind}": {} for kind in ("instances", "key_pairs", "regions", "security_groups", "volumes")},
    }
    if not aws.security_groups:
        group = {"GroupName": name, "Description": name, "VpcId": vpc}
        trials["create_security_group"] = group | {"TagSpecifications": tags.specifications(marks, "security-group")}
    if image:
        trials["run_instances"] = launch_request(aws, image, instance_type, aws.security_groups, marks)
    else:
        found.add("policy", "not checked", "ec2:RunInstances: there is no base AMI to try it with")
    ec2, allowed = session.client("ec2"), []
    for operation, request in trials.items():
        action = f"ec2:{ec2.meta.method_to_api_mapping[operation]}"
        try:
            with aws_errors("DryRunOperation"):
                getattr(ec2, operation)(DryRun=True, **request)
            allowed.append(action)
        except ToolError as error:
            # Without a group of its own the trial uses the VPC's default one, which a build does not.
            if is_denial(error) and (
                aws.security_groups or operation != "run_instances" or ":security-group/" not in error.problem
            ):
                found.add("policy", "warning" if action in _NOT_ALWAYS else "problem", error.problem, ALLOW)
            elif bars_launching(error):
                found.add("instances", "problem", error.problem, error.fix)
            elif aws.instance_profile and "instance profile" in error.problem.lower():
                found.add("policy", "problem", error.problem, "correct `instance_profile` under [aws]")
            else:
                found.add("policy", "not checked", f"a dry run gave no answer: {error.problem}")
    if allowed:
        found.add("policy", "ok", f"dry runs pass: {', '.join(sorted(allowed))}")


def simulate(found: Findings, session: Session, caller: str) -> None:
    """A denial is only a warning: the simulator does not know the resources and conditions of the real requests."""
    aws = session.settings
    _, partition, _, _, account, who = caller.split(":", 5)
    work = "saving, copying, promoting and removing" if aws.role == "release" else "saving and removing"
    with found.optional("policy", f"the permissions for {work}"):
        if who.startswith("assumed-role/"):  # a session's ARN lacks its role's path
            caller = session.client("iam").get_role(RoleName=who.split("/")[1])["Role"]["Arn"]
        policy = statements(aws.as_written, aws.role, account, partition)
        denied = {
            result["EvalActionName"]
            for sid in policy.keys() & SIMULATED
            for region in (aws.all_regions if sid == "Channels" else [aws.region])
            for result in session.every(
                *("iam", None, "simulate_principal_policy", "EvaluationResults"),
                PolicySourceArn=caller,
                **_example(policy[sid], region),
            )
            if result["EvalDecision"] != "allowed"
        }
        if denied:
            found.add("policy", "warning", f"IAM's simulator denies {some(sorted(denied), 20)}", ALLOW)
        else:
            found.add("policy", "ok", f"IAM's simulator allows {work}")


def _example(statement: dict[str, Any], region: str) -> dict[str, Any]:
    """Requests that the statement allows, as the simulator takes them."""
    resource = statement["Resource"] if isinstance(statement["Resource"], str) else statement["Resource"][0]
    context = statement.get("Condition", {}).get("StringEquals", {}) | {"aws:RequestedRegion": region}
    return {
        "ActionNames": statement["Action"],
        "ResourceArns": [resource.replace(":*:", f":{region}:").replace("/*", "/example")],
        "ContextEntries": [
            {"ContextKeyName": key, "ContextKeyValues": [value], "ContextKeyType": "string"}
            for key, value in context.items()
        ],
    }
