"""What a build asks of a target, and what it hands it for each stage."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Protocol

if TYPE_CHECKING:  # commands that only move channels open a target too, and must start quickly
    from cibake.base.progress import Progress
    from cibake.build.bundle import Bundle
    from cibake.build.conda import Files
    from cibake.downloads.packer import Packer
    from cibake.host.workspace import Workspace
    from cibake.plan.plan import Plan
    from cibake.project import Project
    from cibake.records.ledger import Artifact
    from cibake.records.lock import Payload

LAST_PART = "finish"


@dataclass(frozen=True)
class Stage:
    parts: tuple[str, ...]
    key: str
    payloads: Sequence[Payload] = ()
    prefixes: Mapping[str, list[Payload]] = field(default_factory=dict)  # the conda packages to link, by prefix
    own_key: str = ""  # of the base and its last part alone, for a target that can tell that it reads nothing else

    @property
    def name(self) -> str:
        return self.parts[-1]

    @property
    def last(self) -> bool:
        """Whether it makes the image itself, rather than something to start from."""
        return self.name == LAST_PART


@dataclass(frozen=True)
class Job:
    project: Project
    plan: Plan
    workspace: Workspace
    packer: Packer
    bundle: Bundle
    files: Files | None  # None where the stage is only rendered
    log: Path
    progress: Progress
    stage: Stage
    start: str | None = None  # what the stage before made; the first starts from the base
    twice: bool = False  # then run the whole playbook again, and fail if that changes anything
    in_place: Collection[str] = ()  # the conda prefixes that `start` holds already, as `Inputs` names their files

    @property
    def payloads(self) -> Path:
        """The folder that the target must show to the guest."""
        return self.workspace.folder / "payloads"


class Builder(Protocol):
    name: ClassVar[str]
    build_code: ClassVar[tuple[str, ...]]  # patterns of the modules and templates that shape its images
    project: Project

    @abstractmethod
    def check(self, plan: Plan) -> None:
        """Raise if this machine cannot build the plan, before anything is downloaded."""

    @abstractmethod
    def origin(self, plan: Plan) -> object:
        """What shapes an image besides its plan, as a JSON value. Nothing built with another is reused."""

    @abstractmethod
    def stage_boundaries(self, plan: Plan) -> list[str]:
        """The parts of the playbook after which the image is worth saving as a stage."""

    def packer_runs(self, plan: Plan) -> list[str]:
        """Those of the boundaries at which a run of Packer must end."""
        return self.stage_boundaries(plan)

    @abstractmethod
    def find_stage(self, key: str) -> str | None:
        """The id of the newest stage that was saved under that key."""

    def preparing(self, plan: Plan) -> AbstractContextManager[None]:
        """Is entered before the payloads are gathered, so that the target can start on what needs none of them."""
        return nullcontext()

    def discard_if_damaged(self, stage: str) -> str | None:
        """Remove a stage that is not as it was saved, and say how it differs. Images and AMIs cannot be edited."""
        return None

    @abstractmethod
    def build(self, job: Job) -> Artifact:
        """Build one stage, and unless it is the last, save it under its key."""

    @abstractmethod
    def render(self, job: Job) -> None:
        """Write into the workspace what `build` would hand to Packer. It starts and asks nothing."""
