"""One run of Packer's docker builder, whose playbook saves what it has done as layers."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from cibake.base.errors import InputError, ToolError
from cibake.build.ansible import prepare_ansible, write_script
from cibake.build.builder import LAST_PART, Job
from cibake.build.packer import LAUNCHED, run_packer, write_template
from cibake.build.steps import steps_of
from cibake.guest.layers import INDEX, MOST_LAYERS
from cibake.plan.plan import Plan
from cibake.records.lock import APT
from cibake.targets.container.commands import GUEST, OPTIONS, container_name, mount
from cibake.targets.container.debs import ARCHIVES, archive_name
from cibake.targets.container.keeping import failed_container
from cibake.targets.container.stack import LAYER_LIMIT
from cibake.targets.container.target import Container

# Packer's `docker`. cibake starts the container once its image is ready, so that Ansible can start meanwhile. It also
# removes it, which takes seconds, beside the next work. Packer prints what `run` says, as the container's id.
_BEFORE_THE_ENGINE = f"""\
case $1 in
run) printf '%s\\0' "$@" >"${{0%/*}}/run" && echo {LAUNCHED}container; exit ;;
kill | rm) exit ;;
esac
"""
_PAYLOADS = "/run/cibake/payloads"
_SHARED = "/run/cibake/shared"
_LAYERS = "/run/cibake/layers"


@dataclass(frozen=True, kw_only=True)
class LayerJob(Job):
    depth: int = 0  # how many layers `start` has
    variables: Mapping[str, str] = field(default_factory=dict)  # a job's, so far
    inherited: Sequence[str] = ()  # the base's, each as NAME=VALUE
    settings_only: bool = False  # the host has placed the last part's payloads, and will add the manifest
    launch: Callable[[Sequence[str]], None] | None = None  # is given Packer's arguments for the engine
    after_task: Callable[[], None] = lambda: None


def runs_own_code(plan: Plan, parts: Collection[str]) -> bool:
    late = plan.spec.roles or any(download.kind == "installer" for download in plan.spec.downloads)
    return bool(steps_of(plan, parts) or (LAST_PART in parts and late))


def build_layers(target: Container, job: LayerJob) -> Path:
    """Returns a folder that holds one for each stage."""
    private = job.workspace.private

    def launch(_: str) -> None:
        assert job.launch
        job.launch(os.fsdecode((private / "bin/run").read_bytes()).split("\0")[:-1])
        (private / "shared/started").touch()

    write_stage(target, job)
    write_script(private / "bin/docker", target.engine.path, before=_BEFORE_THE_ENGINE)
    builder = partial(failed_container, target.engine, job.workspace, _PAYLOADS)
    run_packer(job, target.engine.env, builder=builder, launched=launch, after_task=job.after_task)
    if not (layers_of(job) / job.stage.name / INDEX).exists():
        raise ToolError("the playbook saved no layers", fix=f"the full log is {job.project.shown(job.log)}")
    return layers_of(job)


def layers_of(job: Job) -> Path:
    return job.workspace.folder / "layers"


def write_stage(target: Container, job: LayerJob) -> None:
    if ignored := {"author", "changes", "message"} & job.project.settings.packer_source.get(target.name, {}).keys():
        problem = f"Packer does not commit the image, so `{min(ignored)}` in [packer_source.container] would do nothing"
        raise InputError(problem, where="cibake.toml", fix="use the spec's `container` and `env` keys")
    host = {
        "ansible_connection": "cibake.guest.container",
        "ansible_remote_tmp": "/tmp",  # the default would leave ~/.ansible in the image
        "cibake_socket": str(job.workspace.private / "shared/socket"),
    }
    python, *arguments = job.bundle.command(GUEST)
    options = target.engine_type.arguments(*_run_options(job))
    extra: dict[str, Any] = target.origin(job.plan) | {"layers": _saving(target, job)}
    if "system" in job.stage.parts and (debs := job.plan.lock.group(APT)):
        archives = f"{_PAYLOADS}/{ARCHIVES}"
        extra |= {"apt_archives": archives, "debs": [f"{archives}/{archive_name(deb)}" for deb in debs]}
    if job.settings_only:
        extra |= {"tools": [], "downloads": [], "manifest": None}
    values = {
        "ansible": prepare_ansible(job, guest=GUEST, payloads=_PAYLOADS, host=host, extra=extra),
        "image": job.start,
        "run_command": [*options, f"--entrypoint={python}", job.start, *arguments, f"{_SHARED}/socket"],
    }
    write_template(job, values)


def _saving(target: Container, job: LayerJob) -> dict[str, Any]:
    """What the `capture` step is told after each stage."""
    plan, every = job.plan, [*target.stage_boundaries(job.plan), LAST_PART]
    stages = [part for part in job.stage.parts if part in every]
    has_room = job.depth + len(stages) * MOST_LAYERS + len(every) <= LAYER_LIMIT
    prefixes = [*(env.prefix for env in plan.environments), *(kit.prefix for kit in plan.toolkits if kit.on_conda)]
    return {
        part: {
            "folder": f"{_LAYERS}/{part}",
            "prefixes": prefixes if has_room else None,
            "dated": runs_own_code(plan, [part]),
            "last": part == LAST_PART,
            "manifest": part == LAST_PART and not job.settings_only,
            "listing": part in ("system", "early"),
            "discard": part == LAST_PART and job.settings_only and "system" in stages,
        }
        for part in stages
    }


def _run_options(job: LayerJob) -> list[str]:
    workspace, variables = job.workspace, {"LANG": "C.UTF-8"}
    if job.variables and job.stage.last and runs_own_code(job.plan, job.stage.parts):
        # The base's may hold a line break, which a file of variables cannot.
        variables = {name: value for name, value in job.variables.items() if f"{name}={value}" not in job.inherited}
    (workspace.private / "env").write_text("".join(f"{k}={v}\n" for k, v in variables.items()), encoding="utf-8")
    (workspace.private / "shared").mkdir()
    layers_of(job).mkdir(parents=True)
    return [
        *OPTIONS,
        f"--name={container_name(workspace)}",
        "--user=0",
        f"--network={'host' if runs_own_code(job.plan, job.stage.parts) else 'none'}",
        "--unsetenv=TERM",
        f"--env-file={workspace.private / 'env'}",
        "--tmpfs=/run:exec",
        mount(workspace, job.bundle.folder, GUEST),
        mount(workspace, job.payloads, _PAYLOADS),
        mount(workspace, layers_of(job), _LAYERS, mode="rw"),
        f"--volume={workspace.private / 'shared'}:{_SHARED}",
    ]
