"""A channel's SSM parameter in one region."""

from typing import Any

from cibake.base.errors import ToolError
from cibake.host.aws import Session, aws_errors, polls
from cibake.settings import Aws

_TIMEOUT = 60


def parameter_name(aws: Aws, image: str, channel: str) -> str:
    return f"/{aws.prefix}/{image}/{channel}"


def read(session: Session, region: str, name: str) -> dict[str, Any] | None:
    """`name` may be an ARN, and may end in a version or a label."""
    with aws_errors("ParameterNotFound", "ParameterVersionNotFound"):
        found: dict[str, Any] = session.client("ssm", region).get_parameter(Name=name)["Parameter"]
        return found
    return None


def write(session: Session, region: str, name: str, ami: str) -> None:
    """Return once this write, or a later one, reads back.

    It writes even if the value seems right already, since that read could be a stale one.
    """
    version = _put(session, region, name, ami)
    # SSM checks the AMI after it has answered, and drops a write that fails the check without a word.
    for _ in polls(_TIMEOUT):
        if (found := read(session, region, name)) and found["Version"] >= version:
            return
    problem = f"SSM accepted {ami} for {name} in {region}, but has not stored it after {_TIMEOUT} s"
    raise ToolError(problem, fix="check that the AMI is available there, and that you may call ec2:DescribeImages")


def _put(session: Session, region: str, name: str, ami: str) -> int:
    request = {"Name": name, "Value": ami, "Type": "String", "DataType": "aws:ec2:image", "Overwrite": True}
    # Only an advanced parameter can be shared. The other choice makes a standard one, and leaves an advanced one so.
    request["Tier"] = "Advanced" if session.settings.share_with else "Intelligent-Tiering"
    for _ in polls(_TIMEOUT):
        with aws_errors("TooManyUpdates"):
            return int(session.client("ssm", region).put_parameter(**request)["Version"])
    raise ToolError(f"other writers keep changing {name} in {region}", fix="run the command again")
