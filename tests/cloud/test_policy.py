"""The roles' policy. Every test cloud also checks, as it ends, that the policy allows all that was called."""

import boto3
import pytest
from support.cloud.fleet import Fleet
from support.cloud.policy import allowed
from support.cloud.server import running_cloud

from cibake.api.releases import plan_gc
from cibake.catalog.channels import rollback
from cibake.settings import Retention


def test_an_action_that_the_policy_lacks_fails_a_test():
    with pytest.raises(AssertionError, match="ec2:DescribeAddresses"), running_cloud():
        boto3.Session().client("ec2", "us-east-1").describe_addresses()


def test_rollback_needs_only_its_statements_and_gc_uses_all_of_its_own(cloud, tmp_path):
    fleet = Fleet(cloud, tmp_path)
    fleet.promoted(2)
    cloud.gateway.calls.clear()
    rollback(fleet.catalog)
    assert {call.action for call in cloud.gateway.calls} <= allowed("Bucket", "Objects", "Channels", "Look")

    data = {"ImageId": f"resolve:ssm:{fleet.parameter}"}
    cloud.client("ec2").create_launch_template(LaunchTemplateName="pool", LaunchTemplateData=data)
    cloud.gateway.calls.clear()
    plan_gc(fleet.scratch.project, Retention(keep_builds=0, keep_days=0), target="ami")
    assert {call.action for call in cloud.gateway.calls} >= allowed("Collect")
