"""What the stack's resources are called, so that cibake finds them without asking CloudFormation."""

import re

from cibake.settings import Aws

FAST_LAUNCH_GROUP = "cibake-fast-launch"  # the agent role's boot.ps1 looks for it
DEPLOY = "deploy what `cibake aws template` prints"


def stack(aws: Aws) -> str:
    name = re.sub(r"[^A-Za-z0-9]", "-", aws.prefix)
    return name if name[0].isalpha() else f"cibake-{name}"


def role(aws: Aws, kind: str) -> str:
    return f"{stack(aws)}-{kind}"


def share(aws: Aws) -> str:
    return f"{stack(aws)}-channels"


def launch_template(aws: Aws) -> str:
    return f"{stack(aws)}-fast-launch"
