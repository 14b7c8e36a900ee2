"""Looks the account over, for `cibake doctor --aws` and before a build."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from cibake.base.errors import CibakeError, InputError
from cibake.base.progress import SILENT
from cibake.host.aws import SIGN_IN, Session, aws_errors
from cibake.platforms.systems import ARCHITECTURES, DEFAULT_ARCHITECTURE
from cibake.settings import Aws
from cibake.spec.model import Spec
from cibake.targets.ami import bases, fast_launch, network, sharing
from cibake.targets.ami.account import permissions
from cibake.targets.ami.account.asking import Findings, Impatient
from cibake.targets.ami.account.capacity import Need, examine_type
from cibake.targets.ami.account.keys import examine_keys
from cibake.targets.ami.instance_types import builder_type, verifier_type

_NO_ETAG = '"00000000000000000000000000000000"'


def needs_of(aws: Aws, name: str, spec: Spec, *, verifying: bool = True) -> list[Need]:
    """The builder's instance type, then the verifier's."""
    arch = spec.architecture.ec2
    return [
        Need(*builder_type(aws, spec), arch, f"to build {name}"),
        Need(*verifier_type(aws, spec), arch, f"to verify {name}", required=verifying),
    ]


def examine_for_specs(session: Session, specs: Mapping[str, Spec]) -> Findings:
    """For `cibake doctor`: all that these specs need, and a GPU even if none of them does."""
    aws = session.settings
    needs = [need for name, spec in specs.items() for need in needs_of(aws, name, spec)]
    arch = ARCHITECTURES[DEFAULT_ARCHITECTURE].ec2
    needs += [
        Need(aws.instance_type, "`instance_type` under [aws]", arch, "to build", required=not specs),
        Need(aws.gpu_instance_type, "`gpu_instance_type` under [aws]", arch, "to verify a GPU image", required=False),
    ]

    def any_base() -> dict[str, Any] | None:
        for spec in specs.values():
            with suppress(InputError):  # `lock` says what is wrong with a spec's base
                return bases.choose(session, spec, None, SILENT)
        return None

    found = examine(session, needs, any_base, aws.all_regions)
    if not any(seen.subject == "login" and seen.state == "problem" for seen in found):
        _stack(found, session)
    return found


def _stack(found: Findings, session: Session) -> None:
    """What promotions need of the stack in each region."""
    aws = session.settings
    parts = {
        "the resource share for `share_with`": aws.share_with and sharing.find_share,
        "the launch template for `fast_launch`": aws.fast_launch and fast_launch.launch_template,
    }
    for region in aws.all_regions:
        for part, find in parts.items():
            if find:
                with found.required("stack"):
                    find(session, region)
                    found.add("stack", "ok", f"{region} has {part}")


def examine(
    session: Session, needs: Sequence[Need], base: Callable[[], dict[str, Any] | None], regions: Sequence[str]
) -> Findings:
    """`base` finds an AMI to try a launch with. The keys of `regions` are examined."""
    found = Findings()
    try:
        asking = Impatient(session)
        caller = _credentials(found, asking)
    except CibakeError as error:
        found.add("login", "problem", error.problem, error.fix)
        found.add("account", "not checked", "all else needs credentials")
        return found
    with found.required("bucket"):
        _bucket(found, session)
    vpc, zone, image = None, None, None
    with found.required("subnet"):
        vpc = network.find_vpc(session)["VpcId"]
        network.refuse_open_groups(session)
        zone = _subnet(found, session, vpc)
    distinct: dict[tuple[str, str], Need] = {}
    for need in sorted(needs, key=lambda need: not need.required):
        distinct.setdefault((need.instance_type, need.arch), need)
    for need in distinct.values():
        examine_type(found, asking, need, zone)
    with found.required("base"):
        image = base()
    if vpc:
        fitting = (need for need in needs if image and need.arch == image["Architecture"])
        permissions.try_requests(found, session, vpc, next(fitting, needs[0]).instance_type, image)
    else:
        found.add("policy", "not checked", "dry runs need a subnet")
    if caller:
        permissions.simulate(found, asking, caller)
    else:
        found.add("policy", "not checked", "IAM's simulator needs to know who is signed in")
    found += examine_keys(session, regions)
    return found


def _credentials(found: Findings, session: Session) -> str | None:
    """The caller's ARN. Raises if there are no credentials, or AWS refuses them."""
    try:
        with aws_errors():
            caller = str(session.client("sts").get_caller_identity()["Arn"])
    except CibakeError as error:
        if isinstance(error, InputError) or error.fix == SIGN_IN:
            raise
        found.add("login", "not checked", error.problem, error.fix)
        return None
    found.add("login", "ok", caller)
    credentials = session.boto.get_credentials()
    if credentials.token and credentials.method in ("env", "shared-credentials-file", "config-file"):
        fix = "give their session more time than the longest build takes, or use a profile that assumes the role"
        found.add("login", "warning", "these credentials are temporary, and cibake cannot renew them", fix)
    return caller


def _bucket(found: Findings, session: Session) -> None:
    aws, s3 = session.settings, session.client("s3")
    listed = s3.list_objects_v2(Bucket=aws.bucket, Prefix=f"{aws.prefix}/", MaxKeys=1)
    key = f"{aws.prefix}/catalog/permission-check"
    with aws_errors("404", "NoSuchKey"):
        s3.head_object(Bucket=aws.bucket, Key=key)
    # S3 checks the permission before the condition, which no object meets.
    with aws_errors("NoSuchKey", "PreconditionFailed"):
        s3.put_object(Bucket=aws.bucket, Key=key, Body=b"", IfMatch=_NO_ETAG)
    found.add("bucket", "ok", f"s3://{aws.bucket}/{aws.prefix}/ can be listed, read and written")
    if (region := listed["ResponseMetadata"]["HTTPHeaders"].get("x-amz-bucket-region", aws.region)) != aws.region:
        text = f"{aws.bucket} is in {region}, so each build pays to fetch its payloads from there"
        found.add("bucket", "warning", text, f"use a bucket in {aws.region}")


def _subnet(found: Findings, session: Session, vpc: str) -> str | None:
    """Returns its zone. Without `subnet`, EC2 chooses one."""
    aws, ec2 = session.settings, session.client("ec2")
    for group in (
        ec2.describe_security_groups(GroupIds=aws.security_groups)["SecurityGroups"] if aws.security_groups else []
    ):
        if group["VpcId"] != vpc:
            problem = f"{group['GroupId']} is in {group['VpcId']}, but instances are launched in {vpc}"
            raise InputError(problem, fix="correct `security_groups` or `subnet` under [aws]")
    if not aws.subnet:
        if not ec2.describe_subnets(Filters=[{"Name": "vpc-id", "Values": [vpc]}])["Subnets"]:
            raise InputError(f"the default VPC, {vpc}, has no subnet", fix="name a `subnet` under [aws]")
        found.add("subnet", "ok", f"any of the default VPC, {vpc}")
        return None
    (subnet,) = ec2.describe_subnets(SubnetIds=[aws.subnet])["Subnets"]
    if not (free := subnet["AvailableIpAddressCount"]):
        raise InputError(f"{aws.subnet} has no free address", fix="name another `subnet` under [aws]")
    found.add("subnet", "ok", f"{aws.subnet}, in {subnet['AvailabilityZone']}, has {free} free addresses")
    with found.optional("subnet", f"the routes of {aws.subnet}"):
        _routes(found, session, vpc)
    return str(subnet["AvailabilityZone"])


def _routes(found: Findings, session: Session, vpc: str) -> None:
    """Only warnings, since a firewall or a peering can stand where a gateway usually does."""
    aws, in_vpc = session.settings, [{"Name": "vpc-id", "Values": [vpc]}]
    tables = session.every("ec2", None, "describe_route_tables", "RouteTables", Filters=in_vpc)
    uses = {
        use.get("SubnetId", "main" if use.get("Main") else None): table
        for table in tables
        for use in table["Associations"]
    }
    routes = [
        route
        for route in uses.get(aws.subnet, uses.get("main", {})).get("Routes", [])
        if route.get("State") != "blackhole"
    ]
    outward = [route for route in routes if route.get("GatewayId") != "local"]
    public = [route for route in outward if route.get("GatewayId", "").startswith("igw-")]
    if not aws.private_ip and not public:
        text = f"{aws.subnet} has no route to an internet gateway, so a public address there does not answer"
        found.add(
            "subnet", "warning", text, "name a public `subnet`, or build from inside the VPC with private_ip = true"
        )
    elif aws.private_ip and outward == public:
        text = f"{aws.subnet} has no route by which an instance without a public address reaches S3"
        found.add("subnet", "warning", text, "add a NAT gateway, or a gateway endpoint for S3")
