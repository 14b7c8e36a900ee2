"""The release role's policy, as far as actions go."""

from functools import cache

from cibake.settings import Aws
from cibake.targets.ami.stack.policy import statements
from support.cloud.strict import ACCOUNT

_ALL = {"kms_keys": {"us-east-1": "alias/a"}, "instance_profile": "a", "fast_launch": True, "share_with": ["1" * 12]}
# The policy that 0.1.0 documented, which teams still have. Its kms:DescribeKey was for EC2 alone.
_RELEASED = """
autoscaling:DescribeLaunchConfigurations ec2:AuthorizeSecurityGroupIngress ec2:CopyImage ec2:CreateImage
ec2:CreateSecurityGroup ec2:CreateTags ec2:DeleteKeyPair ec2:DeleteSecurityGroup ec2:DeleteSnapshot ec2:DeleteTags
ec2:DeregisterImage ec2:DescribeImageAttribute ec2:DescribeImages ec2:DescribeInstanceTypeOfferings
ec2:DescribeInstances ec2:DescribeKeyPairs ec2:DescribeLaunchTemplateVersions ec2:DescribeLaunchTemplates
ec2:DescribeRegions ec2:DescribeSecurityGroups ec2:DescribeSnapshots ec2:DescribeSubnets ec2:DescribeVolumes
ec2:DescribeVpcs ec2:GetPasswordData ec2:ImportKeyPair ec2:ModifyImageAttribute ec2:RunInstances ec2:StopInstances
ec2:TerminateInstances iam:PassRole s3:AbortMultipartUpload s3:GetObject s3:ListBucket s3:PutObject
ssm:DescribeParameters ssm:GetParameter ssm:GetParameters ssm:PutParameter
"""


@cache
def allowed(*sids):
    """The actions of those statements, or of all, with every setting in use."""
    policy = statements(Aws(region="us-east-1", bucket="any", **_ALL), "release", ACCOUNT)
    return frozenset(action for sid in sids or policy for action in policy[sid]["Action"])


def released():
    return {*_RELEASED.split(), "sts:GetCallerIdentity"}  # which needs no permission
