"""Runs Packer, following its machine-readable output."""

import json
import logging
import os
import re
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO, Any

from cibake.base.errors import InputError, RefusedError, ToolError
from cibake.build.ansible import ansible_environment
from cibake.build.builder import Job
from cibake.build.keeping import offer_builder
from cibake.build.logs import CONSOLE, failed_task, read_logs, with_logs, write_output
from cibake.build.render import render, source_arguments
from cibake.build.steps import secret_variables
from cibake.guest.secrets import mask
from cibake.host.tools import logged
from cibake.host.workspace import FailedBuilder

_log = logging.getLogger(__name__)
_TEMPLATE = "image.pkr.hcl"
_TIME_TO_UNDO = 20  # seconds that Packer gets, on an interrupt, to undo what it has started
EVENT = "cibake-event "  # leads the lines of the playbooks' callback plugin
LAUNCHED = "cibake-launched "  # leads the line on which a template names its machine, before it waits for `go`
_WAITS = "cibake-waits "  # leads the line on which a template names the file that it waits for


@dataclass
class _Seen:
    launched: Callable[[str], None] | None = None
    pauses: dict[str, Callable[[], None]] = field(default_factory=dict)  # what is done while Packer waits
    after_task: Callable[[], None] = lambda: None
    artifact: str | None = None
    errors: list[str] = field(default_factory=list)
    failed: dict[str, str] | None = None  # the task that failed
    runs: int = 0
    announcement: threading.Timer | None = None
    announced: str = ""
    changed_again: list[str] = field(default_factory=list)


def write_template(job: Job, values: Mapping[str, Any]) -> None:
    """Render the target's template into the workspace, with the team's own arguments at the top of its source block."""
    target = job.plan.recipe.target
    own = source_arguments(job.project, target)
    text = render(f"packer/{target}.pkr.hcl.j2", packer=job.packer, **values)
    source = re.search(r"(?ms)^source [^\n]*\n(.*?)^}", text)
    assert source
    for name in re.findall(r"(?m)^  (\w+) =", own):
        if re.search(rf"(?m)^  {name} +[={{]", source[1]):
            problem = f"cibake sets `{name}` itself, so [packer_source.{target}] cannot"
            raise InputError(problem, where="cibake.toml", fix="remove it; `cibake render` shows what cibake sets")
    text = text[: source.start(1)] + own + text[source.start(1) :]
    (job.workspace.private / _TEMPLATE).write_text(text, encoding="utf-8")


def run_packer(
    job: Job,
    env: Mapping[str, str],
    *,
    builder: Callable[[], FailedBuilder],
    launched: Callable[[str], None] | None = None,
    sealing: Callable[[], None] = lambda: None,
    console: Callable[[], str] = str,
    after_task: Callable[[], None] = lambda: None,
) -> str | None:
    """Build the template that `write_template` wrote, and return its artifact's id if it makes one.

    A template that has `common.hand_over` waits there while `launched` is given the machine's id, and one that
    has `common.before_sealing` while `sealing` runs. After a failure, the machine's logs and `console` are saved,
    and if the user wants to keep the machine, `builder` is asked how to reach it.
    """
    private = job.workspace.private
    path = private / _TEMPLATE
    environment = {name: value for name, value in env.items() if not name.startswith("ANSIBLE_")}
    environment |= job.workspace.env | ansible_environment(job)
    environment |= {
        "CHECKPOINT_DISABLE": "1",
        "PACKER_CACHE_DIR": str(private / "packer"),
        "PACKER_TMP_DIR": str(private),
        "PATH": f"{private / 'bin'}{os.pathsep}{env.get('PATH', os.defpath)}",
    }
    if job.packer.bundles_plugins:  # a plugin that the user has installed would take the place of the pinned one
        environment |= {"PACKER_CONFIG_DIR": str(private), "PACKER_PLUGIN_PATH": str(private / "plugins")}
    started, logs = time.monotonic(), dict[str, str]()
    # With this, Packer leaves the machine whatever goes wrong. Unless it is kept, it goes with the workspace.
    build = ["build", *(["-on-error=run-cleanup-provisioner"] if job.workspace.keep_builder else [])]

    def save_logs() -> None:
        with suppress(OSError):
            logs[CONSOLE] = console()
        if seen.failed:
            job.progress.detail("copying the builder's logs")
            logs.update(read_logs(job, environment, seen.failed["message"], time.monotonic() - started + 60))

    seen = _Seen(launched, {"sealing": sealing, "failed": save_logs}, after_task)
    with job.log.open("a", encoding="utf-8", errors="replace") as log, job.progress.bar("Building", None):
        log.write(f"{path.read_text(encoding='utf-8')}\n")
        for verb in [build] if job.packer.bundles_plugins else [["init"], build]:
            command = [str(job.packer.path), "-machine-readable", *verb, str(path)]
            if _follow(job, command, environment, log, seen) != 0:
                if seen.failed and job.workspace.keep_builder:
                    offer_builder(job, environment, time.monotonic() - started + 60, builder)
                secrets = secret_variables(job.plan, job.stage.parts).values()
                masked = {name: mask(text, secrets) for name, text in logs.items()}
                raise with_logs(_failure(job, seen), job.project, job.log.with_suffix(""), masked)
    if seen.changed_again:
        problem = f"a second run of the playbook changed: {'; '.join(dict.fromkeys(seen.changed_again))}"
        raise RefusedError(problem, fix="make those tasks safe to repeat, with `creates` or `changed_when`")
    return seen.artifact


def _follow(job: Job, command: list[str], env: dict[str, str], log: IO[str], seen: _Seen) -> int:
    # Packer ignores a SIGINT to itself and commits the image, so it gets a session of its own, and SIGTERM.
    process = subprocess.Popen(
        logged(command),
        cwd=job.workspace.private,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        start_new_session=True,
    )
    assert process.stdout
    try:
        for line in process.stdout:
            _read(job, line.rstrip("\n"), log, seen)
            log.flush()
        return process.wait()
    finally:
        if process.poll() is None:
            process.terminate()
            (job.workspace.private / "stop").touch()  # Packer would otherwise wait for a script that waits for cibake
            with suppress(subprocess.TimeoutExpired, KeyboardInterrupt):
                process.communicate(timeout=_TIME_TO_UNDO)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        process.stdout.close()


def _read(job: Job, line: str, log: IO[str], seen: _Seen) -> None:
    fields = [text.replace("%!(PACKER_COMMA)", ",") for text in line.split(",")]
    match fields:
        case [_, _, "artifact", _, "id", artifact]:
            seen.artifact = artifact
        case [_, _, "ui", _, text] if found := re.search(rf"{EVENT}(7b226576656e7422[0-9a-f]+7d)$", text):
            event = json.loads(bytes.fromhex(found[1]))  # it starts with {"event", unlike what a step may print
            write_output(log, event)
            _event(job, event, seen)
        case [_, _, "ui", _, text] if LAUNCHED in text and seen.launched:
            seen.launched(text.partition(LAUNCHED)[2].strip())
            seen.launched = None  # Packer may repeat the line
            (job.workspace.private / "go").touch()
        case [_, _, "ui", _, text] if (pause := text.partition(_WAITS)[2].strip()) in seen.pauses:
            seen.pauses[pause]()
            (job.workspace.private / pause).touch()
        case [_, _, "ui", level, text]:
            # Packer writes a line break as \n and leaves backslashes alone, so C:\ninja must be told from one.
            text = text if ":\\" in text else text.replace("\\n", "\n")
            log.write(f"{text}\n")
            if (level == "error" and "Warning:" not in text) or "[ERROR]" in text:
                seen.errors.append(text.strip())
        case [stamp, *_] if not stamp.isdigit():
            log.write(f"{line}\n")
            seen.errors.append(line)


def _event(job: Job, event: dict[str, str], seen: _Seen) -> None:
    kind = event["event"]
    if kind in ("changed", "unchanged"):
        _log.debug("Ansible ran: %s", event["task"])
    if seen.announcement:
        seen.announcement.cancel()
        seen.announcement.join()
    if kind == "unchanged":
        seen.after_task()
    if kind == "start" and seen.runs == (2 if job.twice else 1):
        seen.runs = 3  # what follows the playbook, sealing, is neither repeated nor announced task by task
        job.progress.stage("Seal the machine, and save it")
    elif kind == "start":
        seen.runs += 1
        if seen.runs == 2:
            job.progress.stage("Run the playbook again, to see that nothing changes")
    elif kind == "failed":
        seen.failed = event
    elif kind == "changed" and seen.runs == 2:
        seen.changed_again.append(event["task"])
    elif kind == "changed" and seen.runs == 1:
        _announce(job, seen, event["task"])
    elif kind == "task" and seen.runs == 1:
        # Ansible starts a task before it knows that it will skip it, so a task is named once it takes a while.
        seen.announcement = threading.Timer(0.7, _announce, (job, seen, event["task"]))
        seen.announcement.daemon = True
        seen.announcement.start()


def _announce(job: Job, seen: _Seen, task: str) -> None:
    if task != seen.announced:
        seen.announced = task
        job.progress.detail(task.partition(" : ")[2] or task)


def _failure(job: Job, seen: _Seen) -> ToolError:
    fix = f"the full log is {job.project.shown(job.log)}"
    if seen.failed:
        return failed_task(job, seen.failed, fix)
    return ToolError(f"Packer failed: {seen.errors[0] if seen.errors else 'it gave no reason'}", fix=fix)
