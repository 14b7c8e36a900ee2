"""The `wine` target."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from cibake.base.files import remove_tree
from cibake.base.progress import Progress
from cibake.build.builder import Job
from cibake.build.bundle import guest_bundle
from cibake.host.tools import require
from cibake.host.workspace import Workspace
from cibake.plan.plan import Plan
from cibake.records.ledger import Artifact
from cibake.spec.model import Spec
from cibake.targets.base import Target, refuse_other_drives
from cibake.targets.local import discard_damaged_stage, link_channel, newest_stage, save_stage
from cibake.targets.wine.fingerprint import fingerprint
from cibake.targets.wine.prefix import Prefix, blank_entry, blank_prefix, wine_version
from cibake.targets.wine.roles import ignored_conditions, refuse_unsupported_steps
from cibake.targets.wine.scratch import scratch_copy
from cibake.targets.wine.skips import noticing_custom_actions, skips_of
from cibake.targets.workspaces import open_workspace
from cibake.transport.access import Access
from cibake.transport.ssh import make_key

STAGES = "stages"  # under the project's home
LACKS = {"acl": "Wine does not keep ACLs"}


class Wine(Target):
    name = "wine"
    build_code = tuple(f"targets/wine/{name}.py" for name in ("building", "drive", "prefix", "skips", "unpack*"))

    def check(self, plan: Plan) -> None:
        refuse_unsupported_steps(self.project, plan.spec)
        refuse_other_drives(plan.spec)
        for program in ("wine", "wineserver"):
            require(program, why="to rehearse Windows")
        require("ssh", why="for Ansible to reach the prefix")

    def left_out(self, spec: Spec) -> list[str]:
        return super().left_out(spec) + ignored_conditions(spec.for_target(self.name))

    def _folder(self, workspace: Workspace) -> Path:
        return self.project.home / "prefixes" / workspace.id

    def origin(self, plan: Plan) -> str:
        return wine_version()

    def stage_boundaries(self, plan: Plan) -> list[str]:
        """Only after what runs slowly inside Wine. To unpack the rest again costs no more than to copy a stage."""
        wheels = any(payload.kind == "pypi" for env in plan.environments for payload in env.payloads)
        return [part for part, slow in {"early": plan.early_steps, "python": wheels}.items() if slow]

    @contextmanager
    def preparing(self, plan: Plan) -> Iterator[None]:
        """Makes the blank prefix meanwhile. The stage that needs it waits for it, or meets its error."""
        if blank_entry(self.project.cache, plan.user).exists():
            yield
            return
        with open_workspace(self) as workspace, ThreadPoolExecutor(1) as pool:
            pool.submit(blank_prefix, self.project.cache, plan.user, workspace.env)
            yield

    def find_stage(self, key: str) -> str | None:
        return newest_stage(each for each in self.project.home.glob(f"{STAGES}/{key}-*") if (each / "drive_c").is_dir())

    def discard_if_damaged(self, stage: str) -> str | None:
        return discard_damaged_stage(Path(stage))

    def build(self, job: Job) -> Artifact:
        from cibake.targets.wine.building import build_stage

        prefix = Prefix(self._folder(job.workspace), job.plan.user, job.workspace.env)
        build_stage(job, prefix)
        if job.stage.last:
            return Artifact(id=str(prefix.folder), fingerprint=fingerprint(prefix.folder))
        saved = self.project.home / STAGES / f"{job.stage.key}-{job.workspace.id}"
        return Artifact(id=save_stage(prefix.folder, saved), fingerprint=job.stage.key)

    def render(self, job: Job) -> None:
        from cibake.targets.wine.building import write_stage

        make_key(job.workspace.private / "key")
        write_stage(job, 22)

    def clean_up(self, workspace: Workspace, *, keep_artifact: bool) -> None:
        if not keep_artifact:
            remove_tree(self._folder(workspace))

    @contextmanager
    def boot(self, artifact: Artifact, plan: Plan, progress: Progress) -> Iterator[Access]:
        bundle = guest_bundle(self.project, plan, progress)
        with (
            open_workspace(self) as workspace,
            scratch_copy(Path(artifact.id), self._folder(workspace), plan.user, workspace.env) as (prefix, files),
        ):
            (files / "dosdevices" / "p:").symlink_to(bundle.folder.parent)
            with noticing_custom_actions(files), prefix.running(save=False):
                serve = prefix.command("wine", *bundle.command(f"P:\\{bundle.folder.name}"))
                yield Access(argv=serve, env=prefix.env, lacks=LACKS, skips=skips_of(files))

    def exists(self, artifact: Artifact) -> bool:
        return Path(artifact.id, "drive_c").is_dir()

    def fingerprint(self, artifact: Artifact) -> str | None:
        return fingerprint(Path(artifact.id)) if self.exists(artifact) else None

    def publish(self, name: str, channel: str, artifact: Artifact) -> str:
        return link_channel(self.project, name, channel, artifact)

    def discard(self, artifact: Artifact) -> None:
        remove_tree(Path(artifact.id))


TARGET = Wine
