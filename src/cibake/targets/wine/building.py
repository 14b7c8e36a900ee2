"""Builds one stage in a Wine prefix, which Packer and Ansible reach over SSH as they would Windows."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from cibake.base.errors import InputError, ToolError
from cibake.base.files import remove_tree
from cibake.base.words import count
from cibake.build.ansible import prepare_ansible
from cibake.build.builder import Job
from cibake.build.packer import run_packer, write_template
from cibake.guest.probes.facts import Skipped
from cibake.targets.wine.drive import on_drive
from cibake.targets.wine.endpoint import serving
from cibake.targets.wine.keeping import failed_prefix
from cibake.targets.wine.prefix import Prefix, blank_prefix, copy_prefix
from cibake.targets.wine.skips import noticing_custom_actions
from cibake.targets.wine.unpacking import Placed, place, unpacking
from cibake.transport.ssh import make_key

_GUEST = "cibake-guest"
_PAYLOADS = "P:\\"


def build_stage(job: Job, prefix: Prefix) -> None:
    drive, state = prefix.folder / "drive_c", job.plan.state
    with unpacking(job, prefix.folder / "unpacking") as payloads:
        if payloads:
            job.progress.detail(f"unpacking {count(len(payloads), 'payload')}")
        start = job.start or blank_prefix(job.project.cache, prefix.user, prefix.marks, job.progress)
        copy_prefix(Path(start), prefix.folder)
        first = place([each for each in payloads if not each.late], drive, state)
        late = [each for each in payloads if each.late]
        expected = Placed([each.payload["file"] for each in late], {each.variable for each in late})
        _provision(job, prefix, first + expected)
        placed = place(late, drive, state)
    if placed != expected:  # their roles get a turn after all
        for path in list(job.workspace.private.iterdir()):
            remove_tree(path)
        _provision(job, prefix, first + placed)
    if late and job.stage.last:  # verification reads every file that is newer than the manifest
        with suppress(FileNotFoundError):
            os.utime(drive / on_drive(state) / "manifest.json")


def _provision(job: Job, prefix: Prefix, placed: Placed) -> None:
    private, drive, guest = job.workspace.private, prefix.folder / "dosdevices/p:", prefix.folder / "drive_c" / _GUEST
    job = replace(job, in_place=placed.files)
    drive.symlink_to(job.payloads)
    shutil.copytree(job.bundle.folder, guest)
    prefix = replace(prefix, python=job.bundle.python(f"C:\\{_GUEST}"))
    with (
        noticing_custom_actions(prefix.folder),
        prefix.running(),
        _refusing_skips(job) as skipped,
        serving(prefix, make_key(private / "key"), skipped) as endpoint,
    ):
        (private / "known_hosts").write_text(f"[127.0.0.1]:{endpoint.port} {endpoint.host_key}")
        write_stage(job, endpoint.port, () if job.twice else placed.finished)
        env = {"PATH": prefix.env["PATH"], "HOME": str(private)}
        run_packer(job, env, builder=lambda: failed_prefix(job, prefix, _PAYLOADS))
    drive.unlink()
    remove_tree(guest)


@contextmanager
def _refusing_skips(job: Job) -> Iterator[list[Skipped]]:
    """Even where a task ignores its errors."""
    skipped: list[Skipped] = []
    task = None
    try:
        yield skipped
    except ToolError as error:
        if all(each.query for each in skipped):
            raise
        task = re.match(r"the task '.*?'(?= failed: )|the step \S+", error.problem)
    for reason, query in dict.fromkeys(skipped):
        if not query:
            fix = "give the entry that needs it `targets: [ami]` in the spec; a rehearsal then names it as left out"
            raise InputError(f"{task[0]} failed: {reason}" if task else reason, fix=fix)
        job.progress.warn(f"{reason}, so a step that asked it got no answer")


def write_stage(job: Job, port: int, finished: Iterable[str] = ()) -> None:
    """The `finished` variables are emptied, since a task takes a second even to find that it has nothing to do."""
    private = job.workspace.private
    host = {
        "ansible_host": "127.0.0.1",
        "ansible_port": port,
        "ansible_user": job.plan.user,
        "ansible_shell_type": "cmd",
        "ansible_ssh_private_key_file": str(private / "key"),
        "ansible_ssh_args": f"-F /dev/null -o IdentitiesOnly=yes -o UserKnownHostsFile={private}/known_hosts",
    }
    emptied: dict[str, list[object]] = {name: [] for name in finished}
    ansible = prepare_ansible(job, guest=f"C:\\{_GUEST}", payloads=_PAYLOADS, host=host, extra=emptied)
    write_template(job, {"ansible": ansible, "port": port, "user": job.plan.user, "key": private / "key"})
