"""A temporary instance's VPC, and who may reach the instance."""

import logging
from ipaddress import ip_address
from typing import Any

from cibake.base.errors import InputError, ToolError
from cibake.base.words import loggable
from cibake.host.aws import Session, aws_errors
from cibake.settings import is_too_wide


def find_vpc(session: Session) -> dict[str, Any]:
    aws, ec2 = session.settings, session.client("ec2")
    if aws.subnet:
        with aws_errors("InvalidSubnetID.NotFound", "InvalidSubnetID.Malformed"):
            (subnet,) = ec2.describe_subnets(SubnetIds=[aws.subnet])["Subnets"]
            return dict(ec2.describe_vpcs(VpcIds=[subnet["VpcId"]])["Vpcs"][0])
        raise InputError(f"there is no {aws.subnet} in {aws.region}", where="cibake.toml", fix="correct `subnet`")
    with aws_errors():
        found = ec2.describe_vpcs(Filters=[{"Name": "is-default", "Values": ["true"]}])["Vpcs"]
    if not found:
        raise InputError(f"{aws.region} has no default VPC", where="cibake.toml", fix="name a `subnet` under [aws]")
    return dict(found[0])


def refuse_open_groups(session: Session) -> None:
    """On any port: a stock Windows also listens for remote desktops."""
    wanted = session.settings.security_groups
    if not wanted:
        return
    with aws_errors():
        groups = session.client("ec2").describe_security_groups(GroupIds=wanted)["SecurityGroups"]
    for group, rule in [(item, rule) for item in groups for rule in item["IpPermissions"]]:
        blocks = [item["CidrIp"] for item in rule["IpRanges"]] + [item["CidrIpv6"] for item in rule["Ipv6Ranges"]]
        if wide := next(filter(is_too_wide, blocks), None):
            fix = "narrow that rule, or remove `security_groups` so that each build gets a group of its own"
            raise InputError(f"{group['GroupId']} is open to {wide}", where="cibake.toml", fix=fix)


def ingress_rule(session: Session, vpc: dict[str, Any], port: int) -> dict[str, Any]:
    """A temporary group's one rule."""
    aws = session.settings
    blocks = aws.allow or [vpc["CidrBlock"] if aws.private_ip else _own_address(aws.address_service)]
    return {
        "IpProtocol": "tcp",
        "FromPort": port,
        "ToPort": port,
        "IpRanges": [{"CidrIp": block} for block in blocks if ":" not in block],
        "Ipv6Ranges": [{"CidrIpv6": block} for block in blocks if ":" in block],
    }


def _own_address(service: str) -> str:
    import httpx

    logging.getLogger(__name__).debug("GET %s", loggable(service))
    try:
        # Past any proxy, as SSH and WinRM will go.
        address = ip_address(httpx.get(service, timeout=15, trust_env=False).raise_for_status().text.strip())
    except (httpx.HTTPError, httpx.InvalidURL, ValueError):
        fix = 'list the addresses that builds are run from under [aws], as in allow = ["203.0.113.0/24"]'
        raise ToolError(f"{service} did not tell this machine its address", fix=fix) from None
    return f"{address}/{address.max_prefixlen}"
