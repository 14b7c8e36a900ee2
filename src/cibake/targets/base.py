"""A target is what each of the four steps needs of it, in one object."""

from abc import abstractmethod
from collections.abc import Mapping
from pathlib import PureWindowsPath
from typing import TYPE_CHECKING, Any, NamedTuple

from cibake.base.errors import InputError, RefusedError
from cibake.base.progress import Progress
from cibake.build.builder import Builder
from cibake.catalog.publisher import Publisher
from cibake.gate.booter import Booter
from cibake.host.observations import Observation
from cibake.host.workspace import Workspace
from cibake.lock.bases import BaseFinder
from cibake.plan.plan import Plan
from cibake.platforms.targets import TARGETS
from cibake.project import Project
from cibake.records.ledger import Artifact
from cibake.settings import REVIEW_VARIABLE, Aws
from cibake.spec.model import Spec

if TYPE_CHECKING:
    from cibake.build.chain import Chain


class Existing(NamedTuple):
    """An image to adopt, as the `find` of a target's `adopting` module gives it."""

    artifact: Artifact
    family: str
    arch: str
    label: str = ""  # words that may name its system


class AccountTemplate(NamedTuple):
    """What a cloud account needs, for the cloud's own tool to deploy."""

    text: str  # YAML
    document: dict[str, Any]  # the same, as JSON
    stack: str  # a name to deploy it under
    regions: list[str]  # where it has something to make


class Target(BaseFinder, Builder, Booter, Publisher):
    def __init__(self, project: Project) -> None:
        self.project = project
        self.abilities = TARGETS[self.name]
        self.families, self.rehearsal = self.abilities.families, self.abilities.rehearsal
        self.locks_when_building = self.abilities.locks_when_building

    def refuse_unsupported(self, spec: Spec) -> None:
        """Raise if the target makes no image of that system, although it is of one of its families."""

    def left_out(self, spec: Spec) -> list[str]:
        """What a production image of the whole `spec` has, and this target's does not."""
        return spec.left_out_of(self.name) + (spec.machine_differences() if self.rehearsal else [])

    def chain(self) -> "type[Chain]":
        """What takes a build through its stages."""
        from cibake.build.chain import Chain

        return Chain

    def check_account(self, plan: Plan, progress: Progress, *, verifying: bool) -> None:
        """Raise if the target's cloud account cannot build the plan, or with `verifying`, boot the image."""

    def examine_account(self, specs: Mapping[str, Spec]) -> list[Observation]:
        """Whether the target's cloud account, if it has one, can build, verify and promote these."""
        return []

    def account_template(
        self, *, github: str | None, gitlab: str | None, branch: str | None, oidc: bool
    ) -> AccountTemplate:
        """What the target's cloud account needs, with roles for that repository's jobs."""
        raise InputError(f"the {self.name} target has no cloud account", fix="choose another target")

    @abstractmethod
    def clean_up(self, workspace: Workspace, *, keep_artifact: bool) -> None:
        """Remove whatever a build or boot in that workspace has made. It may run in another process, much later."""

    # The names that these two had in 0.1.0.
    def cuts(self, plan: Plan) -> list[str]:
        return self.stage_boundaries(plan)

    def spread(self, name: str, tag: str, artifact: Artifact, progress: Progress) -> Artifact:
        return self.replicate(name, tag, artifact, progress)


def refuse_other_drives(spec: Spec) -> None:
    for key, path in spec.guest_paths():
        if key[0] != "path" and PureWindowsPath(path).drive.upper() != "C:":
            problem = f"{path} is not on C:, the only drive that an image holds"
            raise InputError(problem, where=spec.where(*key), fix="choose a place on C:")


def refuse_review_promotion(aws: Aws) -> None:
    if aws.role != "release":
        fix = f"unset {REVIEW_VARIABLE}, then build and promote with the release role"
        raise RefusedError("a review build cannot be promoted", fix=fix)
