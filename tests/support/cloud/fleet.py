"""Verified AMIs in the test cloud's catalog, without building any."""

import secrets

from cibake.targets.ami import tags
from support.cloud.server import REGIONS
from support.shelf import Shelf

HOME, AWAY = REGIONS[:2]


class Fleet(Shelf):
    target = "ami"

    def __init__(self, cloud, root, regions=(HOME, AWAY), **aws):
        self.cloud, self.regions = cloud, regions
        super().__init__(cloud.project(root, regions, **aws))
        self.aws = self.scratch.project.settings.aws
        self.parameter = f"/cibake/{self.name}/stable"

    def image(self, region=HOME, name=None, **attributes):
        """An AMI with this catalog's tags."""
        build = secrets.token_hex(6)
        return self.cloud.add_image(build, region, tags.permanent(self.aws, name or self.name, build), **attributes)

    def make(self):
        return self.catalog.target.artifact(self.image().id)

    def amis(self, tag):
        return self.release(tag).artifact.copies

    def images(self, region):
        return self.cloud.client("ec2", region).describe_images(Owners=["self"])["Images"]

    def launch(self, ami, region=HOME, count=1, marks=None, **request):
        request |= {"TagSpecifications": tags.specifications(marks, "instance")} if marks else {}
        answer = self.cloud.client("ec2", region).run_instances(ImageId=ami, MinCount=count, MaxCount=count, **request)
        return answer["Instances"][0]

    def point(self, name, ami, region=HOME, kind="aws:ec2:image"):
        ssm = self.cloud.client("ssm", region)
        ssm.put_parameter(Name=name, Value=ami, Type="String", DataType=kind, Overwrite=True)

    def held(self):
        """The channel's parameter in each region."""
        read = {region: self.cloud.client("ssm", region).get_parameter(Name=self.parameter) for region in self.regions}
        assert {answer["Parameter"]["DataType"] for answer in read.values()} == {"aws:ec2:image"}
        return {region: answer["Parameter"]["Value"] for region, answer in read.items()}

    @property
    def stable(self):
        """The channel's tag, once every region is seen to agree with the catalog."""
        ledger = self.catalog.ledger()
        assert self.held() == self.amis(ledger.channels["stable"])
        assert ledger.is_published("stable")
        return ledger.channels["stable"]


class WindowsFleet(Fleet):
    name, locked_for = "windows-cpu", "wine"
    marks = {tags.SYSPREP: "true"}

    def make(self):
        image = self.image(platform="windows")
        image.add_tags(self.marks)
        return self.catalog.target.artifact(image.id)
