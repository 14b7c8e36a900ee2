"""Explains a failed task, and saves the builder's logs before Packer removes it."""

import json
import os
import re
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO

from cibake.base import resources
from cibake.base.errors import ToolError
from cibake.base.resources import table_beside
from cibake.base.words import some
from cibake.build.builder import Job
from cibake.host.tools import logged
from cibake.project import Project

CONSOLE = "console.log"
_TIMEOUT = 300  # seconds
_NAMED = re.compile(r"""(?:\b[A-Za-z]:\\[^:"'<>|*?\n]*?|(?<![\w:/.])/[^\s"'*?]*)\.log\b""")
_SIGNED = re.compile(r"(X-Amz-(?:Signature|Security-Token|Credential)=)[^&\s]+")


def write_output(log: IO[str], event: Mapping[str, str]) -> None:
    """Ansible's own record of a failed task has its output on one line, as JSON."""
    if event.get("output"):
        log.write(f"\nAll that {_title(event)} printed:\n{event['output']}\n\n")


def _title(event: Mapping[str, str]) -> str:
    return f"the step {event['step']}" if event["step"] else f"the task '{event['task']}'"


def failed_task(job: Job, event: Mapping[str, str], fix: str) -> ToolError:
    """`event` comes from the playbooks' callback plugin. Only a place in the user's own files is given."""
    title, message = _title(event), event["message"]
    problem = message if message.startswith(f"{title} ") else f"{title} failed: {message}"
    if event["step"]:
        return ToolError(problem, where=job.plan.spec.where("run", event["step"]), fix=fix)
    file, _, line = event["place"].rpartition(":")
    path, root = Path(os.path.realpath(file)), job.project.root.resolve()
    if not file or any(path.is_relative_to(ours.resolve()) for ours in (resources.PLAYBOOKS, job.workspace.private)):
        return ToolError(problem, fix=fix)
    return ToolError(problem, where=f"{path.relative_to(root) if path.is_relative_to(root) else path}:{line}", fix=fix)


def read_logs(job: Job, env: Mapping[str, str], message: str, seconds: float) -> dict[str, str]:
    """Each log of the last so many seconds, by its path. There are none if the builder no longer answers."""
    private = job.workspace.private
    named = (re.sub(r"([\[%$])", r"[\1]", path) for path in _NAMED.findall(message))
    patterns = [*named, *table_beside(__file__, "logs.toml")[job.plan.spec.family]]
    (private / "wanted-logs.json").write_text(json.dumps({"patterns": patterns, "seconds": seconds}))
    run_playbook(job, env, "failure.yml")
    found = private / "logs.json"
    return dict(json.loads(found.read_bytes())) if found.exists() else {}


def run_playbook(job: Job, env: Mapping[str, str], name: str, *arguments: str) -> None:
    """On the failed builder, without Packer. Only the files that it writes tell whether it passed."""
    private = job.workspace.private
    command = [str(private / "bin/ansible-playbook"), str(private / "playbooks" / name), *arguments]
    command += ["--inventory", str(private / "inventory.json"), "--extra-vars", f"@{private / 'variables.yml'}"]
    with job.log.open("a", encoding="utf-8") as log, suppress(subprocess.TimeoutExpired):
        quiet = {**env, "ANSIBLE_CALLBACKS_ENABLED": "default"}  # nothing reads the events of this run
        subprocess.run(logged(command), env=quiet, stdin=subprocess.DEVNULL, stdout=log, stderr=log, timeout=_TIMEOUT)


def with_logs(error: ToolError, project: Project, folder: Path, logs: Mapping[str, str]) -> ToolError:
    """Write the logs into `folder`, each under its own path, and have the error say so."""
    names = []
    for path, text in logs.items():
        if text.strip():
            file = folder.joinpath(*(part for part in re.split(r"[\\/:]", path) if part.strip(".")))
            with suppress(OSError):  # a full disk must not hide the error
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(_SIGNED.sub(r"\1...", text), encoding="utf-8")
                names.append(file.name)
    if names:
        saved = f"the machine's own logs are in {project.shown(folder)}/ ({some(dict.fromkeys(names))})"
        error.fix = "; ".join(filter(None, [saved, error.fix]))
    return error
