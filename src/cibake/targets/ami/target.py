"""The `ami` target."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cibake.base.checked import damage_of, making_checked, record_of
from cibake.base.errors import InputError, RefusedError, ToolError
from cibake.base.progress import Progress
from cibake.build.builder import Job
from cibake.build.bundle import guest_bundle
from cibake.catalog.publisher import Pointer
from cibake.catalog.storage import Bucket, Storage
from cibake.host.aws import Session, aws_errors, in_each
from cibake.host.observations import Observation
from cibake.host.tools import require
from cibake.host.workspace import Workspace
from cibake.lock.bases import PinnedBase, read_installed
from cibake.plan.plan import Plan
from cibake.project import Project
from cibake.records.ledger import Artifact, Ledger
from cibake.spec.model import Spec
from cibake.targets.access import job_access
from cibake.targets.ami import bases, fast_launch, images, network, parameters, sharing, tags
from cibake.targets.ami.account.keys import examine_keys
from cibake.targets.ami.claims import Claims
from cibake.targets.ami.following import follow_move
from cibake.targets.ami.instance_types import verifier_type
from cibake.targets.ami.launch import Launch, root_size, transport_for
from cibake.targets.ami.removal import instances, remove_all
from cibake.targets.base import AccountTemplate, Target, refuse_other_drives, refuse_review_promotion
from cibake.targets.workspaces import open_workspace
from cibake.transport.access import Access

_SHAPE_AN_AMI = {"region", "volume_size", "volume_type", "volume_throughput", "encrypt", "linux_login", "tags"}


class Ami(Target):
    name = "ami"
    build_code = ("targets/ami/building.py", "targets/ami/user_data.py", "user-data/*-build.*", "user-data/windows*")

    def __init__(self, project: Project) -> None:
        super().__init__(project)
        if project.settings.aws is None:
            fix = "add an [aws] table with `region` and `bucket`; docs/aws.md explains it"
            raise InputError("the ami target needs AWS settings", where="cibake.toml", fix=fix)
        self.aws = project.settings.aws
        self.session = Session(self.aws)

    def pin_base(self, spec: Spec, pinned: str | None, progress: Progress) -> PinnedBase:
        if pinned and bases.lives_on_in_a_stage(self.session, spec, pinned):
            installed = None if spec.family == "windows" else self._known_packages(spec, pinned.partition("/")[2])
            if spec.family == "windows" or installed:
                progress.warn(
                    f"the locked base {pinned} has been withdrawn, and stays locked so that its saved stage is used; "
                    "a change to the system, the driver or CUDA needs `--upgrade base`"
                )
                return PinnedBase(image=pinned, installed=installed) if installed else PinnedBase(image=pinned)
        image = bases.choose(self.session, spec, pinned, progress)
        name = f"{self.aws.region}/{image['ImageId']}"
        if spec.family == "windows":
            return PinnedBase(image=name)
        # An AMI never changes, so reading it once serves every later lock.
        kept = self._packages_file(spec, image["ImageId"])
        with making_checked(kept, progress) as partial:
            if partial:
                partial.write_text(self._installed(spec, image, progress), encoding="utf-8")
                bases.share_packages(self.session, kept.name, partial.read_bytes())
        return PinnedBase(image=name, installed=kept.read_text(encoding="utf-8"))

    def _packages_file(self, spec: Spec, ami: str) -> Path:
        return self.project.cache / "bases" / f"{self.aws.region}-{ami}-{spec.os}.status"

    def _known_packages(self, spec: Spec, ami: str) -> str | None:
        """Of a base that can no longer be launched."""
        kept = self._packages_file(spec, ami)
        # An older cibake wrote no record, and this list cannot be made again.
        usable = kept.exists() and not (record_of(kept).exists() and damage_of(kept))
        return kept.read_text(encoding="utf-8") if usable else bases.shared_packages(self.session, kept.name)

    def _installed(self, spec: Spec, image: dict[str, Any], progress: Progress) -> str:
        from cibake.targets.ami.user_data import for_linux_build

        require("ssh", why="to reach the base")
        progress.detail(f"launching {image['ImageId']} for a moment, to read what it has installed")
        with open_workspace(self) as workspace:
            launch = Launch(self.session, workspace, spec.os, spec, progress)
            launch.prepare()
            instance_type = self.aws.instances(spec.arch).instance_type
            with launch.explaining(self.project):
                remote = launch.reach(launch.start(image, instance_type, for_linux_build(launch.deadline)))
            return read_installed(spec, image["ImageId"], "ami", lambda *command: remote.run(*command).stdout)

    def check(self, plan: Plan) -> None:
        if plan.windows:
            refuse_other_drives(plan.spec)
        transport = transport_for(self.aws, plan.spec)
        if transport == "ssh":
            require("ssh", why="to reach the instance")
        base = self._first_image(plan)
        if self.aws.volume_size and self.aws.volume_size < (least := root_size(base)):
            problem = f"volume_size is {self.aws.volume_size}, but {base['ImageId']} needs {least} GiB"
            raise InputError(problem, where="cibake.toml", fix="raise it, or remove it")
        network.find_vpc(self.session)
        network.refuse_open_groups(self.session)

    def _first_image(self, plan: Plan) -> dict[str, Any]:
        """The lock's base, or once that is withdrawn, a stage that was saved from it for this plan."""
        from cibake.build.stages import plan_stages

        try:
            return bases.locked(self.session, plan)
        except bases.WithdrawnError as error:
            for stage in plan_stages(self, plan)[:-1]:
                if (ami := self.find_stage(stage.key)) and (
                    image := images.describe(self.session, self.aws.region, ami)
                ):
                    return image
            error.problem += ", and no saved stage fits this spec"
            raise

    def check_account(self, plan: Plan, progress: Progress, *, verifying: bool) -> None:
        from cibake.targets.ami.account.examine import examine, needs_of

        progress.stage("Check the AWS account")
        needs = needs_of(self.aws, plan.recipe.name, plan.spec, verifying=verifying)
        found = examine(self.session, needs, lambda: self._first_image(plan), [self.aws.region])
        found.enforce(f"the AWS account is not ready for {plan.recipe.name}", progress)

    def examine_account(self, specs: Mapping[str, Spec]) -> list[Observation]:
        from cibake.targets.ami.account.examine import examine_for_specs

        return examine_for_specs(self.session, specs)

    def account_template(
        self, *, github: str | None, gitlab: str | None, branch: str | None, oidc: bool
    ) -> AccountTemplate:
        from cibake.targets.ami.stack.template import stack_template
        from cibake.targets.ami.stack.trust import choose_trust

        return stack_template(self.aws, choose_trust(self.project.root, github, gitlab, branch, oidc))

    def origin(self, plan: Plan) -> dict[str, Any]:
        return self.aws.model_dump(include=_SHAPE_AN_AMI) | {"key": self.aws.kms_keys.get(self.aws.region)}

    def stage_boundaries(self, plan: Plan) -> list[str]:
        # Saving an AMI and booting it again takes many minutes, which only the slowest installs repay.
        slow = bool(plan.visual_studio or plan.driver or plan.toolkits)
        if self.aws.stages is False:
            return []
        return [part for part, saved in {"cuda": slow or self.aws.stages, "early": plan.early_steps}.items() if saved]

    def find_stage(self, key: str) -> str | None:
        saved = images.owned(self.session, self.aws.region, {"Name": f"tag:{tags.STAGE}", "Values": [key]})
        ready = [(image["CreationDate"], image["ImageId"]) for image in saved if image["State"] == "available"]
        return next(filter(Claims(self.session).choose, (ami for _, ami in sorted(ready, reverse=True))), None)

    def build(self, job: Job) -> Artifact:
        from cibake.targets.ami.building import build_ami

        return self.artifact(build_ami(self.session, job))

    def render(self, job: Job) -> None:
        from cibake.targets.ami.building import render_ami

        render_ami(self.session, job)

    def clean_up(self, workspace: Workspace, *, keep_artifact: bool) -> None:
        remove_all(self.session, workspace, keep_image=keep_artifact)

    @contextmanager
    def boot(self, artifact: Artifact, plan: Plan, progress: Progress) -> Iterator[Access]:
        from cibake.targets.ami.user_data import for_launch

        ami = self.amis(artifact).get(self.aws.region)
        image = images.describe_soon(self.session, self.aws.region, ami) if ami else None
        if image is None:
            fix = f"set `region` under [aws] to {self._home(artifact)}, where it was built"
            raise RefusedError(f"{artifact.id} has no copy in {self.aws.region} to launch", fix=fix)
        instance_type = verifier_type(self.aws, plan.spec).name
        bundle = guest_bundle(self.project, plan, progress)
        with open_workspace(self) as workspace:
            launch = Launch(self.session, workspace, plan.recipe.name, plan.spec, progress)
            user_data = for_launch(launch, self.project, plan, progress, verifying=image)
            launch.prepare()
            progress.detail(f"launching {ami} on {instance_type}")
            unit = plan.agent.service if plan.agent else None
            with launch.explaining(self.project):
                remote = launch.reach(launch.start(image, instance_type, user_data))
                with job_access(remote, bundle, plan.user, unit, disposable=True) as access:
                    yield access

    def storage(self) -> Storage:
        return Bucket(self.session)

    def artifact(self, ami: str) -> Artifact:
        """An AMI in the build region. EC2 never changes one, so its id is its fingerprint."""
        return Artifact(id=ami, fingerprint=ami, copies={self.aws.region: ami})

    def amis(self, artifact: Artifact) -> dict[str, str]:
        """Its id in each region that has it."""
        return artifact.copies or {self.aws.region: artifact.id}

    def _home(self, artifact: Artifact) -> str:
        """Where it was built, which `region` may no longer say."""
        return next(region for region, ami in self.amis(artifact).items() if ami == artifact.id)

    def exists(self, artifact: Artifact) -> bool:
        return images.is_available(self.session, self._home(artifact), artifact.id)

    def fingerprint(self, artifact: Artifact) -> str | None:
        return artifact.id if self.exists(artifact) else None

    def missing(self, name: str, artifact: Artifact) -> list[str]:
        amis = self.amis(artifact)

        def lack(region: str) -> str | None:
            if region not in amis:
                return f"it has no copy in {region}"
            there = images.is_available(self.session, region, amis[region])
            return None if there else f"{amis[region]} no longer exists in {region}"

        return list(filter(None, in_each(self.aws.all_regions, lack).values()))

    def replicate(self, name: str, tag: str, artifact: Artifact, progress: Progress) -> Artifact:
        refuse_review_promotion(self.aws)
        if self.aws.share_with:
            in_each(self.aws.all_regions, lambda region: sharing.find_share(self.session, region))
        amis, home = self.amis(artifact), self._home(artifact)
        source = images.describe_soon(self.session, home, artifact.id)
        if source is None:
            raise ToolError(f"{artifact.id} no longer exists in {home}", fix=f"build it again: cibake image {name}")
        if not tags.is_ours(self.aws, source):  # adopted: it stays as it is, and only its copies are marked
            source["Tags"] = tags.as_list(tags.permanent(self.aws, name, "adopted") | {tags.RELEASE: tag})
        elif tags.RELEASE not in tags.of(source):
            mark = tags.as_list({tags.RELEASE: tag})
            with aws_errors():
                self.session.client("ec2", home).create_tags(Resources=[artifact.id], Tags=mark)
            source["Tags"] = [*source.get("Tags", []), *mark]

        def copy(region: str) -> str:
            if region in amis and images.is_available(self.session, region, amis[region]):
                return amis[region]
            return images.copy(self.session, source, home, region, progress, lost=amis.get(region))

        others = [region for region in self.aws.all_regions if region != home]
        if new := [region for region in others if region not in amis]:
            examine_keys(self.session, new).enforce(f"cannot copy {artifact.id}", progress)
            progress.stage(f"Copy {artifact.id} to {', '.join(new)}")
        copies = amis | in_each(others, copy)
        in_each(self.aws.all_regions, lambda region: sharing.allow_launches(self.session, region, copies[region]))
        return artifact.model_copy(update={"copies": copies})

    def publish(self, name: str, channel: str, artifact: Artifact) -> str:
        parameter, amis = parameters.parameter_name(self.aws, name, channel), self.amis(artifact)

        def write(region: str) -> None:
            if region not in amis:
                fix = f"copy it there: cibake promote {name}@{channel} --channel {channel}"
                raise ToolError(f"{artifact.id} has no copy in {region}", fix=fix)
            parameters.write(self.session, region, parameter, amis[region])

        in_each(self.aws.all_regions, write)
        return parameter

    def follow_move(self, name: str, channel: str, ledger: Callable[[], Ledger]) -> list[str]:
        return follow_move(self.session, name, channel, ledger)

    def pointers(self, name: str, channel: str, artifact: Artifact) -> list[Pointer]:
        parameter, amis = parameters.parameter_name(self.aws, name, channel), self.amis(artifact)
        found = in_each(self.aws.all_regions, lambda region: parameters.read(self.session, region, parameter))
        return [
            Pointer(place=region, holds=held["Value"] if held else None, wanted=amis.get(region))
            for region, held in found.items()
        ]

    def running(self, artifact: Artifact) -> dict[str, int] | None:
        amis = self.amis(artifact)

        def count(region: str) -> int:
            wanted = {"image-id": [amis[region]], "instance-state-name": ["pending", "running"]}
            found = instances(self.session, region, *({"Name": key, "Values": wanted[key]} for key in wanted))
            return sum(not fast_launch.made_it(instance) for instance in found)

        return in_each([region for region in self.aws.all_regions if region in amis], count)

    def discard(self, artifact: Artifact) -> None:
        amis = self.amis(artifact)
        in_each(amis, lambda region: fast_launch.turn_off(self.session, region, amis[region]))
        in_each(amis, lambda region: images.delete(self.session, region, amis[region]))


TARGET = Ami
