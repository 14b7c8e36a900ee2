"""Readies a failed builder for the user to enter."""

import json
from collections.abc import Callable, Mapping

from cibake.base.errors import ToolError
from cibake.base.words import some
from cibake.build.builder import Job
from cibake.build.logs import run_playbook
from cibake.build.steps import steps_of
from cibake.host.workspace import FailedBuilder


def offer_builder(job: Job, env: Mapping[str, str], seconds: float, describe: Callable[[], FailedBuilder]) -> None:
    """`seconds` reaches back to before the first task. `describe` raises if the builder no longer answers."""
    assert job.workspace.keep_builder
    try:
        _erase_secrets(job, env, seconds)
        job.workspace.keep_builder(describe())
    except ToolError as error:
        job.progress.warn(f"the builder is not kept: {error.problem}")
    except OSError as error:  # it must not hide why the build failed
        job.progress.warn(f"the builder is not kept: {error}")


def _erase_secrets(job: Job, env: Mapping[str, str], seconds: float) -> None:
    if not (names := sorted({name for step in steps_of(job.plan, job.stage.parts) for name in step.secrets})):
        return
    job.progress.detail("erasing the steps' secrets from the builder")
    run_playbook(job, env, "keep.yml", "--extra-vars", json.dumps({"erase_names": names, "erase_seconds": seconds}))
    if not (answer := job.workspace.private / "erased.json").exists():
        raise ToolError("the steps' secrets could not be erased from it; the build's log says why")
    if files := json.loads(answer.read_bytes())["files"]:
        job.progress.warn(f"in the kept builder, asterisks have replaced a secret in {some(files)}")
