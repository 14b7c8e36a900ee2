"""The `container` target."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from cibake.base.progress import Progress
from cibake.build.builder import LAST_PART, Job
from cibake.build.bundle import guest_bundle
from cibake.catalog.publisher import Pointer
from cibake.host.engine import Engine
from cibake.host.engines import chosen_engine
from cibake.host.tools import require
from cibake.host.workspace import Workspace
from cibake.lock.bases import PinnedBase
from cibake.plan.plan import Plan
from cibake.platforms.systems import PACKAGE_MANAGERS
from cibake.records.ledger import Artifact
from cibake.records.lock import APT
from cibake.spec.model import Spec
from cibake.targets.base import Target
from cibake.targets.container.commands import (
    BUILD_LABEL,
    GUEST,
    OPTIONS,
    container_name,
    mount,
    remove_container,
    run_to_end,
    wait_for_commands,
)
from cibake.targets.container.local_tags import LocalTag
from cibake.targets.container.pull import pin_image, pin_stock_image
from cibake.targets.emulation import require_runnable
from cibake.targets.workspaces import open_workspace
from cibake.transport.access import Access, ImageConfig

if TYPE_CHECKING:
    from cibake.build.chain import Chain

STAGES = "localhost/cibake-stage"


class Container(Target):
    name = "container"
    build_code = (
        "targets/mmdebstrap.py",
        *(f"targets/container/{name}.py" for name in ("bootstrap*", "building", "chain", "commands", "config")),
        *(f"targets/container/{name}.py" for name in ("bytecode", "debs", "keys", "payload_layers", "stack")),
    )

    @cached_property
    def engine_type(self) -> type[Engine]:
        return chosen_engine(self.project)

    @cached_property
    def engine(self) -> Engine:
        return self.engine_type(self.project)

    @property
    def podman(self) -> Engine:
        """Its name in 0.1.0."""
        return self.engine

    def pin_base(self, spec: Spec, pinned: str | None, progress: Progress) -> PinnedBase | None:
        if spec.base.image:
            return pin_image(self.engine, spec, spec.base.image, pinned, progress)
        # Nothing on this machine knows such a system's mirrors and keys, but its stock image does.
        if spec.system.image and not getattr(self.project.settings.mirrors, spec.system.distribution):
            return pin_stock_image(self.engine, spec, pinned, progress)
        return None

    def check(self, plan: Plan) -> None:
        if not plan.lock.base_image:
            manager = PACKAGE_MANAGERS[plan.spec.system.package_manager]
            require(manager.bootstrap_program, why="to bootstrap the base image")
        self.engine.run("ps", "--quiet")
        require_runnable(self.engine, plan.spec.arch)

    def origin(self, plan: Plan) -> dict[str, str]:
        from cibake.downloads.apt.repositories import sources_list

        bootstrapped = plan.spec.system.package_manager == APT and not plan.lock.base_image
        return {"apt_sources": sources_list(self.project, plan.spec)} if bootstrapped else {}

    def stage_boundaries(self, plan: Plan) -> list[str]:
        from cibake.build.variables import PARTS, idle_parts

        return [part for part in PARTS if part not in (*idle_parts(plan), LAST_PART)]

    def packer_runs(self, plan: Plan) -> list[str]:
        """The host adds layers after the system and the early steps, and only a team's own code gets a network."""
        from cibake.targets.container.building import runs_own_code

        ends = ["system", "early", *(["cuda", "python"] if runs_own_code(plan, ["finish"]) else [])]
        stages = self.stage_boundaries(plan)
        return [part for part in stages if part in ends and (part != "cuda" or part == stages[-1])]

    def chain(self) -> "type[Chain]":
        from cibake.targets.container.chain import LayerChain

        return LayerChain

    def find_stage(self, key: str) -> str | None:
        """An image that Packer starts from. Its tag ends in its id, so another that is tagged as it does not count."""
        options = ["--no-trunc", "--format={{.ID}} {{.Repository}}:{{.Tag}}"]
        listed = self.engine.run("images", *options, f"--filter=reference={STAGES}:{key}-*").stdout
        named = (line.removeprefix("sha256:").split() for line in listed.splitlines())
        return next((image for image, name in named if name == stage_name(key, image)), None)

    def build(self, job: Job) -> Artifact:
        """It gives a folder with the layers of each of the job's stages, which the chain saves."""
        from cibake.targets.container.building import LayerJob, build_layers

        assert isinstance(job, LayerJob)
        return Artifact(id=str(build_layers(self, job)), fingerprint="")

    def render(self, job: Job) -> None:
        from cibake.targets.container.building import LayerJob, write_stage

        write_stage(self, replace(LayerJob(**vars(job)), start=job.start or job.plan.lock.base_image or "BASE"))

    def clean_up(self, workspace: Workspace, *, keep_artifact: bool) -> None:
        from cibake.targets.container import bootstrap

        wait_for_commands(workspace)
        remove_container(engine := self.engine, workspace)
        if not keep_artifact:
            bootstrap.remove_unfinished(self.project, engine)
            made = engine.run(
                "images", "--format={{.ID}} {{.Repository}}", f"--filter=label={BUILD_LABEL}={workspace.id}"
            )
            # Once a stage has its name, another build may be running on it.
            for image in {line.split()[0] for line in made.stdout.splitlines() if not line.endswith(STAGES)}:
                run_to_end(engine, workspace, "rmi", "--force", "--no-prune", image)

    @contextmanager
    def boot(self, artifact: Artifact, plan: Plan, progress: Progress) -> Iterator[Access]:
        require_runnable(self.engine, plan.spec.arch)
        bundle = guest_bundle(self.project, plan, progress)
        with open_workspace(self) as workspace:
            name = container_name(workspace)
            options = [f"--name={name}", "--pull=never", "--network=host", mount(workspace, bundle.folder, GUEST)]
            options += [self.engine.gpus] if plan.toolkits and self.engine.has_gpu() else []
            options += ["--entrypoint=/bin/sleep"]
            # The checks run as the spec's user, since root would pass any check of permissions.
            options += [f"--user={plan.user}"] if plan.image_user != plan.user else []
            run_to_end(self.engine, workspace, "run", *OPTIONS, *options, artifact.id, "infinity")
            # No variables are given: a job gets those of the image.
            enter, serve = [str(self.engine.path), "exec", "--interactive"], [name, *bundle.command(GUEST)]
            admin, image = [*enter, "--user=0", *serve], self._config(artifact.id)
            if plan.spec.container.workdir or "workdir" in plan.spec.container.keep:  # the job's user may be kept out
                enter.append(f"--workdir={plan.home}")
            yield Access(argv=[*enter, *serve], env=self.engine.env, admin=admin, image=image)

    def _config(self, image: str) -> ImageConfig:
        config = self.engine.inspect(image)["Config"]
        home = dict(entry.split("=", 1) for entry in config.get("Env") or []).get("HOME")
        entrypoint, workdir = config.get("Entrypoint") or [], config.get("WorkingDir") or "/"
        return ImageConfig(user=config.get("User", ""), entrypoint=entrypoint, home=home, workdir=workdir)

    def exists(self, artifact: Artifact) -> bool:
        return self.fingerprint(artifact) is not None

    def fingerprint(self, artifact: Artifact) -> str | None:
        return self.engine.image_id(artifact.id)

    def publish(self, name: str, channel: str, artifact: Artifact) -> str:
        with LocalTag(self, self.engine, name, channel).claimed() as alias:
            self.engine.run("tag", artifact.fingerprint, alias)
        return alias

    def pointers(self, name: str, channel: str, artifact: Artifact) -> list[Pointer]:
        alias = LocalTag(self, self.engine, name, channel).current()
        return [Pointer(place=alias, holds=self.engine.image_id(alias), wanted=artifact.fingerprint)]

    def alias_warnings(self, name: str, channel: str) -> list[str]:
        tag = LocalTag(self, self.engine, name, channel)
        if owner := tag.other_owner():
            return [f"{tag.usual} belongs to the project of {owner}, so this one's channel is {tag.current()}"]
        return []

    def discard(self, artifact: Artifact) -> None:
        self.engine.run("rmi", "--ignore", "--no-prune", artifact.id)


def stage_name(key: str, image: str) -> str:
    return f"{STAGES}:{key}-{image[:12]}"


TARGET = Container
