"""Finds an existing AMI. cibake neither tags nor deletes it."""

from cibake.base.errors import InputError
from cibake.base.progress import Progress
from cibake.records.ledger import Artifact
from cibake.targets.ami import images, tags
from cibake.targets.ami.target import Ami
from cibake.targets.base import Existing


def find(target: Ami, name: str, ami: str, progress: Progress) -> Existing:
    region = target.aws.region
    image = images.describe_soon(target.session, region, ami)
    if image is None or image["State"] != "available":
        fix = "give the id of an AMI that this account may launch in `region`, under [aws]"
        raise InputError(f"{ami} is not available in {region}", fix=fix)
    if tags.is_ours(target.aws, image):
        owner = tags.of(image).get(tags.IMAGE)
        raise InputError(f"{ami} is this catalog's own, so gc may delete it", fix=f"see: cibake list {owner}")
    family = images.family_of(image)
    return Existing(target.artifact(ami), family, image["Architecture"], f"{image['Name']} {image.get('Description')}")


def let_go(target: Ami, artifact: Artifact) -> None:
    """`find` made nothing."""
