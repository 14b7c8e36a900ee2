"""The `vm` target."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cibake.base.errors import InputError
from cibake.base.files import sha256_of
from cibake.base.progress import Progress
from cibake.base.resources import table_beside
from cibake.build.builder import Job
from cibake.build.bundle import guest_bundle
from cibake.host.qemu import QEMU, choose_accelerator
from cibake.host.tools import require
from cibake.host.workspace import Workspace
from cibake.plan.plan import Plan
from cibake.records.ledger import Artifact
from cibake.spec.model import Spec
from cibake.targets.access import job_access
from cibake.targets.base import Target
from cibake.targets.local import discard_damaged_stage, link_channel, newest_stage, save_stage
from cibake.targets.workspaces import open_workspace
from cibake.transport.access import Access

DISKS, STAGES, SUFFIX = "disks", "disk-stages", ".qcow2"  # the folders are in the project's home
_PACKAGES = table_beside(__file__, "packages.toml")
_TCG_SLOWDOWN = 10


class Vm(Target):
    name = "vm"
    build_code = (
        "targets/mmdebstrap.py",
        "targets/vm/building.py",
        "targets/vm/disk.py",
        "targets/vm/driver.py",
        "vm/*",
    )

    def refuse_unsupported(self, spec: Spec) -> None:
        fix = "use --target container, or --target ami"
        if spec.system.distribution not in _PACKAGES["distributions"]:
            problem = f"the vm target cannot build {spec.os}: it makes disks only of Debian and Ubuntu"
            raise InputError(problem, where=spec.where("os"), fix=fix)
        if spec.arch != (only := _PACKAGES["architecture"]):
            problem = f"the vm target cannot build for {spec.arch}: it makes disks only for {only}"
            raise InputError(problem, where=spec.where("arch"), fix=fix)

    def base_needs(self, spec: Spec) -> list[str]:
        shared = (name for names in _PACKAGES["every"].values() for name in names)
        return [*_PACKAGES["distributions"][spec.system.distribution], *shared]

    def left_out(self, spec: Spec) -> list[str]:
        return super().left_out(spec) + ([f"the base {spec.base.ami}"] if spec.base.ami else [])

    def check(self, plan: Plan) -> None:
        for program in (QEMU, "qemu-img", "mmdebstrap", "mkfs.ext4", "ssh"):
            require(program, why="to build a VM")

    def origin(self, plan: Plan) -> object:
        from cibake.downloads.apt.repositories import sources_list

        return [self.project.settings.vm.disk_size, sources_list(self.project, plan.spec)]

    def stage_boundaries(self, plan: Plan) -> list[str]:
        # Each stage costs a boot, which only the slowest installs repay.
        holds = {"cuda": plan.vendor("driver") or plan.toolkits, "early": plan.early_steps}
        return [part for part, slow in holds.items() if slow]

    def find_stage(self, key: str) -> str | None:
        return newest_stage(self.project.home.glob(f"{STAGES}/{key}-*{SUFFIX}"))

    def discard_if_damaged(self, stage: str) -> str | None:
        return discard_damaged_stage(Path(stage))

    def _disk(self, workspace: Workspace) -> Path:
        return self.project.home / DISKS / f"{workspace.id}{SUFFIX}"

    def build(self, job: Job) -> Artifact:
        from cibake.targets.vm.building import build_stage

        disk = self._disk(job.workspace)
        disk.parent.mkdir(parents=True, exist_ok=True)
        build_stage(job, disk)
        disk.chmod(disk.stat().st_mode & ~0o222)  # a hypervisor that booted this very file would change it
        if job.stage.last:
            return Artifact(id=str(disk), fingerprint=sha256_of(disk))
        saved = self.project.home / STAGES / f"{job.stage.key}-{disk.name}"
        return Artifact(id=save_stage(disk, saved), fingerprint=job.stage.key)

    def render(self, job: Job) -> None:
        from cibake.targets.vm.building import render_stage

        render_stage(job)

    def clean_up(self, workspace: Workspace, *, keep_artifact: bool) -> None:
        from cibake.targets.vm.disk import remove_root

        remove_root(workspace)
        if not keep_artifact:
            self._disk(workspace).unlink(missing_ok=True)

    @contextmanager
    def boot(self, artifact: Artifact, plan: Plan, progress: Progress) -> Iterator[Access]:
        from cibake.build.render import render
        from cibake.targets.vm.disk import run_tool
        from cibake.targets.vm.qemu import Machine

        disk, login = Path(artifact.id), plan.spec.system.login
        bundle = guest_bundle(self.project, plan, progress)
        given = {"place": "/var/lib/cibake-build", "state": plan.state, "login": login, "saved": disk.stat().st_mtime}
        with open_workspace(self) as workspace:
            copy = workspace.folder / disk.name
            run_tool(workspace, "qemu-img", "create", "-f", "qcow2", "-F", "qcow2", "-b", disk, copy)
            accelerator = choose_accelerator(self.project, disk, workspace, bootable=False)
            machine = Machine(workspace, self.project.settings.vm, accelerator)
            machine.seed(machine.make_key(), render("user-data/linux-verify.yml.j2", given=given))
            progress.detail(f"waiting for the VM to boot, with {machine.accelerator.upper()}")
            with machine.explaining(), machine.running(copy):
                unit = plan.agent.service if plan.agent else None
                with job_access(machine.reach(login), bundle, plan.user, unit, disposable=True) as access:
                    yield access.model_copy(update={"slowdown": _TCG_SLOWDOWN if machine.accelerator == "tcg" else 1})

    def exists(self, artifact: Artifact) -> bool:
        return Path(artifact.id).is_file()

    def fingerprint(self, artifact: Artifact) -> str | None:
        return sha256_of(Path(artifact.id)) if self.exists(artifact) else None

    def publish(self, name: str, channel: str, artifact: Artifact) -> str:
        return link_channel(self.project, name, channel + SUFFIX, artifact)

    def discard(self, artifact: Artifact) -> None:
        Path(artifact.id).unlink(missing_ok=True)


TARGET = Vm
