"""`cibake doctor --aws`."""

import pytest
from support.cloud.account import GPU, STANDARD
from support.cloud.gateway import failure
from support.cloud.policy import allowed, released
from support.cloud.server import BUCKET, REGIONS
from werkzeug.wrappers import Response

from cibake import api
from cibake.host.aws import Session
from cibake.targets.ami import bases
from cibake.targets.ami.account.capacity import quota_of
from cibake.targets.ami.account.permissions import SIMULATED


@pytest.fixture
def project(cloud, tmp_path):
    base = cloud.add_image("base").id

    def make(gpu=True, **aws):
        scratch = cloud.project(tmp_path, REGIONS[:2], **aws)
        scratch.write("images/x.yaml", f"os: debian-12\nbase: {{ami: {base}}}\n" + 'cuda: {version: "13.0.2"}\n' * gpu)
        return scratch

    return make


def found(scratch, state):
    """The text and the fix of what is in that state."""
    seen = api.doctor(aws=True, project=scratch.project).targets["ami"].observations
    assert all(each.fix for each in seen if each.state in ("problem", "warning"))
    return [f"{each.subject}: {each.text} -> {each.fix}" for each in seen if each.state == state]


def subnet(cloud, zone="us-east-1a"):
    vpc = cloud.client("ec2").create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
    return cloud.client("ec2").create_subnet(VpcId=vpc, CidrBlock="10.0.0.0/24", AvailabilityZone=zone)["Subnet"]


def test_a_ready_account_is_all_ok_and_is_not_changed(cloud, project):
    scratch = project(kms_keys={region: cloud.add_key(region) for region in REGIONS[:2]})
    seen = scratch.json("doctor", "--aws")["targets"]["ami"]["observations"]
    assert [each for each in seen if each["state"] != "ok"] == []
    assert {each["subject"] for each in seen} == {"login", "bucket", "subnet", "instances", "quota", "policy", "keys"}
    ec2 = cloud.client("ec2")
    assert not ec2.describe_instances()["Reservations"] and not ec2.describe_key_pairs()["KeyPairs"]
    assert [group["GroupName"] for group in ec2.describe_security_groups()["SecurityGroups"]] == ["default"]
    assert "Contents" not in cloud.client("s3").list_objects_v2(Bucket=BUCKET)
    cloud.gateway.calls.clear()
    scratch.run("doctor", "--target", "ami")
    assert cloud.gateway.calls == []


def test_a_new_account_is_told_to_ask_for_gpus_and_to_build_one_image_at_a_time(cloud, project):
    cloud.account.quotas |= {STANDARD: None, GPU: None}
    said = project().run("doctor", "--aws", code=3).stdout
    assert f"({GPU}) is 0 vCPUs, but g4dn.xlarge takes 4 to verify x" in said
    assert f"--quota-code {GPU} --desired-value 8" in said and "room for only one m6i.xlarge" in said
    assert found(project(gpu=False), "problem") == []
    cloud.client("ec2").run_instances(
        ImageId=cloud.add_image("a").id, InstanceType="m6i.xlarge", MinCount=1, MaxCount=1
    )
    assert "room for no m6i.xlarge" in found(project(gpu=False), "warning")[0]


def test_what_the_released_policy_may_not_ask_is_not_checked(cloud, project):
    cloud.account.allow_only(released())
    cloud.account.quotas[GPU] = 0
    scratch = project(kms_keys=dict.fromkeys(REGIONS[:2], "alias/absent"), subnet=subnet(cloud)["SubnetId"])
    assert found(scratch, "problem") == []
    assert not [line for line in found(scratch, "ok") if line.startswith(("quota", "keys")) or "simulator" in line]
    unchecked = found(scratch, "not checked")
    assert {line.partition(":")[0] for line in unchecked} == {"instances", "quota", "keys", "policy", "subnet"}
    assert all("`Doctor` statements" in line for line in unchecked)


def test_each_missing_permission_is_named(cloud, project):
    scratch = project()
    needed = allowed("Bucket", "Objects", "Channels", "Look", "Launch", "Save", "TagWhatIsNew", "ChangeWhatIsOurs")
    untried = {"s3:AbortMultipartUpload", "ec2:DescribeInstanceTypeOfferings"}
    simulated = allowed(*SIMULATED)
    cloud.account.allow_only(allowed() - simulated)
    (warning,) = found(scratch, "warning")
    assert all(action in warning for action in simulated)
    for action in sorted(needed - untried - simulated):
        cloud.account.allow_only(allowed() - {action})
        state = "warning" if action in ("ec2:DescribeRegions", "ec2:DescribeVolumes") else "problem"
        assert action in "".join(found(scratch, state))


def test_each_wrong_setting_is_a_problem(cloud, project):
    group = cloud.client("ec2").create_security_group(GroupName="a", Description="a")["GroupId"]
    for settings, said in [
        ({"bucket": "absent"}, "there is no bucket absent"),
        ({"profile": "absent"}, "profile (absent)"),
        ({"subnet": "subnet-0123456789abcdef0"}, "there is no subnet-"),
        ({"subnet": subnet(cloud)["SubnetId"], "security_groups": [group]}, "but instances are launched in"),
        ({"subnet": subnet(cloud, "us-east-1e")["SubnetId"]}, "us-east-1e does not offer m6i.xlarge"),
        ({"instance_type": "m6i.huge"}, "us-east-1 does not offer m6i.huge"),
        ({"instance_type": "m7g.xlarge"}, "does not run x86_64"),
        ({"instance_profile": "absent"}, "correct `instance_profile`"),
        ({"kms_keys": {REGIONS[1]: "alias/absent"}}, f"no key alias/absent in {REGIONS[1]}"),
    ]:
        assert said in "".join(found(project(**settings), "problem"))


@pytest.mark.parametrize(
    ("code", "message", "advice"),
    [
        ("InvalidParameterCombination", "The specified instance type is not eligible for Free Tier.", "paid plan"),
        ("PendingVerification", "Your request is being validated.", "wait for AWS's mail"),
        ("InvalidParameterCombination", "Something else.", None),
    ],
)
def test_an_account_that_may_not_launch_is_a_problem(cloud, project, code, message, advice):
    cloud.gateway.before.append(
        lambda call: failure(call, code, message=message) if call.matches("ec2:RunInstances", dry=True) else None
    )
    assert [advice in problem for problem in found(project(), "problem")] == [True] * bool(advice)


def test_a_subnet_without_a_way_out_gets_a_warning(cloud, project):
    ec2, made = cloud.client("ec2"), subnet(cloud)
    assert "no route to an internet gateway" in found(project(subnet=made["SubnetId"]), "warning")[0]
    (table,) = ec2.describe_route_tables(Filters=[{"Name": "vpc-id", "Values": [made["VpcId"]]}])["RouteTables"]
    gateway = ec2.create_internet_gateway()["InternetGateway"]["InternetGatewayId"]
    ec2.create_route(RouteTableId=table["RouteTableId"], DestinationCidrBlock="0.0.0.0/0", GatewayId=gateway)
    assert found(project(subnet=made["SubnetId"]), "warning") == []
    assert "reaches S3" in found(project(subnet=made["SubnetId"], private_ip=True), "warning")[0]


@pytest.mark.parametrize(("bucket", "kept"), [(BUCKET, "listing"), ("absent", None)])
def test_a_wrong_bucket_does_not_stop_a_lock(project, bucket, kept):
    session = Session(project(bucket=bucket).project.settings.aws)
    bases.share_packages(session, "base", b"listing")
    assert bases.shared_packages(session, "base") == kept


def test_credentials(cloud, project):
    cloud.patch.setenv("AWS_SESSION_TOKEN", "token")
    assert "cannot renew them" in found(project(), "warning")[0]
    cloud.gateway.fail("sts:*", "ExpiredToken", 403)
    (problem,) = found(project(), "problem")
    assert "did not accept the credentials" in problem and "aws sso login" in problem


def test_a_role_is_simulated_by_its_own_arn(cloud, project):
    role = cloud.client("iam").create_role(RoleName="builds", Path="/ci/", AssumeRolePolicyDocument="{}")["Role"]["Arn"]
    caller = "<Arn>arn:aws:sts::123456789012:assumed-role/builds/job</Arn>"
    answer = f"<Response><GetCallerIdentityResult>{caller}</GetCallerIdentityResult></Response>"
    cloud.gateway.before.append(lambda call: Response(answer) if call.service == "sts" else None)
    assert found(project(), "not checked") == []
    assert {c.params["PolicySourceArn"] for c in cloud.gateway.calls if c.matches("iam:Simulate*")} == {role}


@pytest.mark.parametrize(
    ("kind", "code"), [("inf2.xlarge", "L-1945791B"), ("i4i.large", STANDARD), ("gr6.4xlarge", GPU)]
)
def test_a_type_counts_against_its_familys_quota(kind, code):
    assert quota_of(kind) == code
