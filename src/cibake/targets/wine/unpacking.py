"""Unpacks a stage's locked payloads from outside Wine, in which each file costs several calls to its server.

What fails here is left for the roles to do or explain. What no task needs is unpacked while the playbook runs.
"""

import json
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cibake.base.files import remove_tree
from cibake.build.builder import Job
from cibake.build.conda import assemble
from cibake.build.staging import Inputs
from cibake.build.variables import playbook_variables
from cibake.guest.receipts import Receipt
from cibake.host.tools import capture
from cibake.plan.access import is_within
from cibake.records.lock import Payload
from cibake.targets.wine.drive import is_plain, mark_programs, merge, on_drive
from cibake.targets.wine.fingerprint import remember

_MOST_WORKERS = 4  # more would only queue for the disk
# The tasks that these variables drive may use or overwrite any payload.
_NEED_ALL = ("early", "toolcache", "agent", "downloads", "files", "writable", "run")


@dataclass(frozen=True)
class Unpacking:
    """A payload on its way into a folder that stands for C:."""

    variable: str  # under `cibake`, which lists it for its role
    payload: dict[str, Any]
    tree: Path
    files: Future[dict[str, str] | None]
    late: bool = False  # whether it may be placed after the playbook has run


@dataclass
class Placed:
    files: list[str] = field(default_factory=list)  # as `Inputs` names them
    finished: set[str] = field(default_factory=set)  # the variables whose roles have nothing left to do

    def __add__(self, other: "Placed") -> "Placed":
        return Placed(self.files + other.files, self.finished | other.finished)


def _in_order(variables: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """No step of the user's comes before one of these in its stage. Downloads and files may follow an installer."""
    for name in ("vc_runtime", "toolkits", "environments", "tools"):
        payloads = variables.get(name, [])
        if name == "toolkits":
            payloads = [each for key in ("archives", "environments") for kit in payloads for each in kit[key]]
        yield from ((name, payload) for payload in payloads)


def late_variables(job: Job, variables: dict[str, Any]) -> set[str]:
    """Those whose payloads only need unpacking, into folders that nothing else in the stage reads or writes."""
    if job.twice or job.plan.spec.roles or job.plan.activates or any(map(variables.get, _NEED_ALL)):
        return set()
    payloads = list(_in_order(variables))
    late = {"toolkits", "tools"} - {name for name, payload in payloads if "packages" in payload}
    before = {payload["to"] for name, payload in payloads if name not in late}
    after = {payload["to"] for name, payload in payloads if name in late}
    shared = any(is_within(one, [other]) or is_within(other, [one]) for one in before for other in after)
    return set() if shared else late


@contextmanager
def unpacking(job: Job, scratch: Path) -> Iterator[list[Unpacking]]:
    """Starts on them all, and yields them in the playbook's order. `scratch` is on the prefix's file system."""
    inputs = Inputs(job.project, job.plan)
    variables = playbook_variables(job.plan, inputs, job.stage.parts)
    payloads, late = list(_in_order(variables)), late_variables(job, variables)
    sources = [inputs.sources[payload["file"]] for _, payload in payloads]
    scratch.mkdir(parents=True)
    cores = os.cpu_count() or 1
    pool = ThreadPoolExecutor(min(cores, _MOST_WORKERS))
    late_pool = ThreadPoolExecutor(min(cores - 1, _MOST_WORKERS) or 1)  # the playbook needs a core
    try:
        started = {}
        for number in sorted(range(len(payloads)), key=lambda number: -_effort(sources[number])):
            (variable, payload), tree = payloads[number], scratch / str(number)
            files = (late_pool if variable in late else pool).submit(_unpack, job, sources[number], payload, tree)
            started[number] = Unpacking(variable, payload, tree, files, variable in late)
        yield [started[number] for number in sorted(started)]
    finally:
        late_pool.shutdown(cancel_futures=True)
        pool.shutdown(cancel_futures=True)
        remove_tree(scratch)


def _effort(sources: list[Payload]) -> int:
    return sum((each.size or 0) * (3 if each.kind == "conda" else 1) for each in sources)  # linking takes long


def _unpack(job: Job, sources: list[Payload], payload: dict[str, Any], tree: Path) -> dict[str, str] | None:
    assert job.files is not None
    if sources[0].kind == "conda":
        archive = assemble(job.project.cache, sources, job.files, payload["to"], windows=True)
    else:
        archive = job.files[sources[0].sha256]
    return unpack_into(tree, payload | {"file": str(archive)}, job.workspace.env)


def unpack_into(tree: Path, payload: dict[str, Any], marks: Mapping[str, str]) -> dict[str, str] | None:
    """Its files' hashes, or None if it failed or may have come out otherwise in Wine."""
    if not is_plain([to := on_drive(payload["to"])]):
        return None
    command = [sys.executable, "-P", "-m", "cibake.targets.wine.unpacker"]
    done = capture(command, input=json.dumps(payload | {"to": str(tree / to)}), env={**os.environ, **marks})
    if done.returncode or not is_plain(files := json.loads(done.stdout)):
        return None
    mark_programs(tree / to, files)
    return dict(files)


def place(payloads: Sequence[Unpacking], drive: Path, state: str) -> Placed:
    """Stops at the first that cannot be placed, so that a later payload's file still overwrites an earlier one's."""
    placed, unfinished = Placed(), set()
    for number, each in enumerate(payloads):
        if (files := each.files.result()) is None or not merge(each.tree, drive):
            unfinished |= {later.variable for later in payloads[number:]}
            break
        remember(drive / on_drive(each.payload["to"]), files)
        placed.files.append(each.payload["file"])
        if "packages" in each.payload:  # an environment gets its receipt once its scripts and pip have run
            unfinished.add(each.variable)
        else:
            Receipt(str(drive / on_drive(state)), each.payload).write(files)
    placed.finished = {each.variable for each in payloads} - unfinished
    return placed
