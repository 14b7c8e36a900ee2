"""Which AMIs must stay, and what dead builds left in EC2."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import Any

from cibake.base.errors import InUseError, RefusedError
from cibake.catalog.collector import ABANDONED_AFTER, NEEDLESS_STAGE, Collector, Leftover, Survey, stages_of
from cibake.host.aws import Session, aws_errors, in_each
from cibake.records.ledger import Artifact, Ledger
from cibake.targets.ami import fast_launch, images, parameters, sharing, tags
from cibake.targets.ami.claims import Claims
from cibake.targets.ami.removal import delete_group, delete_key_pair, instances, terminate
from cibake.targets.ami.target import Ami

ALIVE = {"Name": "instance-state-name", "Values": ["pending", "running", "stopping", "stopped"]}
_THROUGH = "resolve:ssm:"


def uses(session: Session, region: str) -> dict[str, str]:
    """One use for each AMI that has any, whoever's it is. Raises if a reference cannot be followed."""
    found: dict[str, str] = {}
    for source in (_templates, _configurations, _instances, _parameters):
        for ami, use in source(session, region):
            found.setdefault(ami, f"{use} in {region}")
    return found


def _templates(session: Session, region: str) -> Iterator[tuple[str, str]]:
    resolved: dict[str, dict[str, Any] | None] = {}
    for template in session.every("ec2", region, "describe_launch_templates", "LaunchTemplates"):
        if fast_launch.made_it(template):
            continue
        # Every version, since a group or a fleet may be pinned to any of them.
        listing = "describe_launch_template_versions", "LaunchTemplateVersions"
        for version in session.every("ec2", region, *listing, LaunchTemplateId=template["LaunchTemplateId"]):
            user = f"template {template['LaunchTemplateName']} (version {version['VersionNumber']})"
            image = version["LaunchTemplateData"].get("ImageId", "")
            if not image.startswith(_THROUGH):
                yield image, f"{user} names it"
                continue
            name = image.removeprefix(_THROUGH)
            if name not in resolved:
                resolved[name] = parameters.read(session, region, name)
            if not (parameter := resolved[name]):
                problem = f"cannot tell which AMI {user} in {region} launches: there is no parameter {name}"
                raise RefusedError(problem, fix="restore the parameter, or delete that version of the template")
            yield parameter["Value"], f"{user} reaches it through parameter {name}"


def _configurations(session: Session, region: str) -> Iterator[tuple[str, str]]:
    for found in session.every("autoscaling", region, "describe_launch_configurations", "LaunchConfigurations"):
        yield found["ImageId"], f"launch configuration {found['LaunchConfigurationName']} names it"


def _instances(session: Session, region: str) -> Iterator[tuple[str, str]]:
    for instance in instances(session, region, ALIVE):
        if not fast_launch.made_it(instance):
            yield instance["ImageId"], f"instance {instance['InstanceId']} runs it"


def _parameters(session: Session, region: str) -> Iterator[tuple[str, str]]:
    """An autoscaler may read one itself, with no template in between."""
    request = {"ParameterFilters": [{"Key": "Type", "Values": ["String"]}], "MaxResults": 50}
    listed = session.every("ssm", region, "describe_parameters", "Parameters", **request)
    names = [parameter["Name"] for parameter in listed if parameter.get("DataType") == "aws:ec2:image"]
    for start in range(0, len(names), 10):
        with aws_errors():
            answer = session.client("ssm", region).get_parameters(Names=names[start : start + 10])
        for parameter in answer["Parameters"]:
            yield parameter["Value"], f"parameter {parameter['Name']} holds it"


Resource = dict[str, Any]


class AmiCollector(Collector[Ami]):
    def survey(self, ledgers: Mapping[str, Ledger], unwanted: Sequence[Artifact], name: str | None) -> Survey:
        target = self.target
        # A region that the settings no longer name may still hold copies, and run them.
        names = dict.fromkeys([*target.aws.all_regions, *(region for each in unwanted for region in target.amis(each))])
        former = sharing.former_principals(target.session)

        def survey_region(region: str) -> Survey:
            here = _Region(target.session, region, name)
            amis = {each.id: ami for each in unwanted if (ami := target.amis(each).get(region))}
            in_use = {artifact: why for artifact, ami in amis.items() if (why := here.reason_to_keep(ami))}
            needed, freed = stages_of(ledgers, {artifact.id for artifact in unwanted} - set(in_use))
            amis_left = [*here.stages(needed, freed), *here.unrecorded_images(ledgers)]
            return Survey(in_use, [*here.temporaries(), *here.permissions(former), *amis_left, *here.loose_snapshots()])

        surveys = in_each(names, survey_region).values()
        in_use = {artifact: why for survey in surveys for artifact, why in survey.in_use.items()}
        return Survey(in_use, [leftover for survey in surveys for leftover in survey.leftovers])

    def remove(self, artifact: Artifact) -> None:
        """The record may have changed since the survey, and any branch's job can write the review catalog's."""
        for region, ami in self.target.amis(artifact).items():
            image = images.describe(self.target.session, region, ami)
            if image and not tags.is_ours(self.target.aws, image):
                raise InUseError(f"{ami} in {region} does not carry this catalog's tag")
        self.target.discard(artifact)


def _copied_by_hand(image: Resource) -> bool:
    """Someone's own copy of one of our AMIs can carry all of its tags. Ours name the AMI that they came from."""
    origin = image.get("SourceImageId")
    return bool(origin) and not image.get("SourceInstanceId") and tags.of(image).get(tags.SOURCE) != origin


class _Region:
    def __init__(self, session: Session, region: str, name: str | None) -> None:
        self._session, self._region, self._name = session, region, name
        self._ec2 = session.client("ec2", region)
        self._ours = tags.ours(session.settings)
        self._images = {image["ImageId"]: image for image in images.owned(session, region)}
        self._now = datetime.now(UTC)

    @cached_property
    def _uses(self) -> dict[str, str]:
        return uses(self._session, self._region)

    def reason_to_keep(self, ami: str) -> str | None:
        where = f"{ami} in {self._region}"
        if use := self._uses.get(ami):
            return use
        if (image := self._images.get(ami)) is None:
            there = images.describe(self._session, self._region, ami)
            return f"{where} does not carry this catalog's tag" if there else None
        if image.get("DeregistrationProtection", "disabled") != "disabled":
            return f"{where} is protected from deregistration"
        if image["State"] == "available" and (why := sharing.reason_to_keep(self._session, self._region, image)):
            return f"{where} {why}"
        return None

    def _chosen(self, resource: Resource) -> bool:
        return self._name in (None, tags.of(resource).get(tags.IMAGE))

    def _expired(self, resource: Resource) -> bool:
        """Without a readable date it is not a build's: a runner can inherit the other tags from its AMI."""
        try:
            return self._chosen(resource) and datetime.fromisoformat(tags.of(resource)[tags.EXPIRES]) < self._now
        except (KeyError, TypeError, ValueError):
            return False

    def temporaries(self) -> Iterator[Leftover]:
        keys = self._ec2.describe_key_pairs(Filters=self._ours)["KeyPairs"]
        groups = self._session.every(
            "ec2", self._region, "describe_security_groups", "SecurityGroups", Filters=self._ours
        )
        kinds = [
            ("instance", "InstanceId", instances(self._session, self._region, ALIVE, *self._ours), terminate),
            ("key pair", "KeyName", keys, delete_key_pair),
            ("security group", "GroupId", groups, delete_group),
        ]
        for kind, key, resources, remove in kinds:
            for resource in filter(self._expired, resources):
                why = f"its build was to be over by {tags.of(resource)[tags.EXPIRES]}"
                yield Leftover(kind, resource[key], why, partial(remove, self._ec2, resource[key]), self._region)

    def permissions(self, former: list[str]) -> Iterator[Leftover]:
        for ami, image in self._images.items():
            if image["State"] == "available" and self._chosen(image) and not _copied_by_hand(image):
                for principal in sharing.allowed_among(self._session, self._region, ami, former):
                    remove = partial(sharing.revoke, self._session, self._region, ami, principal)
                    why = f"`share_with` no longer names {principal}"
                    yield Leftover("launch permission", ami, why, remove, self._region)

    def _is_abandoned(self, image: Resource) -> bool:
        return self._now - datetime.fromisoformat(image["CreationDate"]) >= ABANDONED_AFTER

    def stages(self, needed: set[str], freed: set[str]) -> Iterator[Leftover]:
        claims = Claims(self._session)
        for ami, image in self._images.items():
            if tags.STAGE not in tags.of(image) or ami in needed or _copied_by_hand(image):
                continue
            if ami in freed or (self._chosen(image) and self._is_abandoned(image)):
                why_kept = claims.reason_to_keep(ami) or self.reason_to_keep(ami)
                delete = partial(images.delete, self._session, self._region, ami)
                remove = None if why_kept else partial(claims.unless_chosen, ami, delete)
                yield Leftover("stage", ami, why_kept or NEEDLESS_STAGE, remove, self._region)

    def unrecorded_images(self, ledgers: Mapping[str, Ledger]) -> Iterator[Leftover]:
        artifacts = [release.artifact for ledger in ledgers.values() for release in ledger.releases]
        recorded = {ami for artifact in artifacts for ami in (artifact.id, *artifact.copies.values())}
        for ami, image in self._images.items():
            marks = tags.of(image)
            if ami in recorded or _copied_by_hand(image) or not self._chosen(image):
                continue
            if tags.STAGE in marks or not self._is_abandoned(image):
                continue
            if marks.get(tags.IMAGE) not in ledgers:
                why_kept: str | None = "the catalog knows nothing of its image, and may have been lost"
            elif marks.get(tags.SOURCE) in recorded and image["State"] in ("available", "pending"):
                why_kept = "a promotion that was cut short will use it"
            else:
                why_kept = self.reason_to_keep(ami)
            remove = None if why_kept else partial(images.delete, self._session, self._region, ami)
            yield Leftover("AMI", ami, why_kept or "no release records it", remove, self._region)

    def loose_snapshots(self) -> Iterator[Leftover]:
        every = partial(self._session.every, "ec2", self._region, MaxResults=1000)
        backing = {snapshot for image in self._images.values() for snapshot in images.snapshots_of(image)}
        loose = [
            snapshot["SnapshotId"]
            for snapshot in every("describe_snapshots", "Snapshots", OwnerIds=["self"], Filters=self._ours)
            if snapshot["SnapshotId"] not in backing
            and self._chosen(snapshot)
            and self._now - snapshot["StartTime"] > ABANDONED_AFTER
        ]
        if loose:  # someone may have registered an AMI of their own on one
            everyone = every("describe_images", "Images", Owners=["self"], IncludeDisabled=True)
            backing = {snapshot for image in everyone for snapshot in images.snapshots_of(image)}
        for snapshot in loose:
            if snapshot not in backing:
                remove = partial(self._delete_snapshot, snapshot)
                yield Leftover("snapshot", snapshot, "its AMI is gone", remove, self._region)

    def _delete_snapshot(self, snapshot: str) -> None:
        with aws_errors("InvalidSnapshot.NotFound"):
            self._ec2.delete_snapshot(SnapshotId=snapshot)


COLLECTOR = AmiCollector
