"""Builds one stage of a disk with Packer's qemu builder."""

import os
import shlex
from functools import partial
from pathlib import Path

from cibake.build.ansible import prepare_ansible, seal_run, write_inventory, write_script
from cibake.build.builder import Job
from cibake.build.packer import run_packer, write_template
from cibake.build.render import render
from cibake.build.steps import secret_variables
from cibake.downloads.apt.repositories import sources_list
from cibake.host.qemu import CPU_MODELS, MACHINE_TYPE, QEMU, choose_accelerator, known_accelerator
from cibake.host.tools import find
from cibake.host.workspace import FailedBuilder
from cibake.targets.vm import driver
from cibake.targets.vm.disk import base_disk, folder_disk, run_tool
from cibake.targets.vm.qemu import Machine

# By label. They are read-only disks of their own, so nothing is copied into the image and removed again.
_GUEST, _PAYLOADS = "cibake-guest", "cibake-payloads"
_MOUNTS = {label: f"/run/{label}" for label in (_GUEST, _PAYLOADS)}
_START = "start.qcow2"


def build_stage(job: Job, out: Path) -> None:
    """`out` becomes a qcow2 that needs no other file."""
    assert job.files is not None
    project, workspace = job.project, job.workspace
    start = Path(job.start) if job.start else base_disk(project, job.plan, job.files, job.progress, workspace)
    machine = _write_stage(job, start, choose_accelerator(project, start, workspace))
    if machine.accelerator == "tcg" and job.plan.vendor("driver") and not job.start:
        job.progress.warn(driver.SLOW)
    for label, folder in {_GUEST: job.bundle.folder, _PAYLOADS: job.payloads}.items():
        folder_disk(folder, label, workspace.folder / label, workspace)

    def connect(_: str) -> None:
        job.progress.detail(f"waiting for the VM to boot, with {machine.accelerator.upper()}")
        write_inventory(job, _MOUNTS[_GUEST], machine.reach(job.plan.spec.system.login).ansible_variables())

    with machine.explaining(job.log):
        console = partial(machine.console.read_text, "utf-8", "replace")
        run_packer(job, os.environ, builder=partial(_failed_vm, job, machine), launched=connect, console=console)
    run_tool(workspace, "qemu-img", "convert", "-O", "qcow2", workspace.folder / "output/disk.qcow2", out)


def _failed_vm(job: Job, machine: Machine) -> FailedBuilder:
    remote = machine.ssh(job.plan.spec.system.login, connect_timeout=120)
    remote.run("sync")  # on a new connection, as the user's will be
    if secret_variables(job.plan, job.stage.parts):  # a file that a step has deleted is still in the qcow2
        remote.run("fstrim", "/")
    qemu = int((job.workspace.private / "qemu.pid").read_text())
    return FailedBuilder(remote.shell(), _MOUNTS[_PAYLOADS], processes=[qemu])


def render_stage(job: Job) -> None:
    _write_stage(job, Path(job.start or "BASE"), known_accelerator(job.project)[0] or "tcg", port=22)
    for name in (_START, *_MOUNTS):  # links to the disks that only a build makes
        (job.workspace.private / name).unlink()


def _write_stage(job: Job, start: Path, accelerator: str, port: int | None = None) -> Machine:
    spec, workspace, private = job.plan.spec, job.workspace, job.workspace.private
    own_steps = bool(spec.roles or spec.run or any(download.kind == "installer" for download in spec.downloads))
    machine = Machine(workspace, job.project.settings.vm, accelerator, network=own_steps, port=port)
    machine.seed(machine.make_key(), render("vm/user-data.yml.j2", mounts=_MOUNTS))
    for label in _MOUNTS:
        machine.attach(workspace.folder / label)
    (private / _START).symlink_to(start)
    (private / "disks").symlink_to(workspace.folder)
    # Packer would drop what QEMU says. It also hands on its own streams as 3 to 5, which a kept VM would hold open.
    streams = f"exec 2>>{shlex.quote(str(machine.errors))} 3<&- 4>&- 5>&-\n"
    write_script(private / "bin/qemu", find(QEMU) or QEMU, before=streams)
    extra: dict[str, object] = {"login": spec.system.login, "leftover_paths": [], "power_off": True}
    extra["apt_sources"] = sources_list(job.project, spec)
    ansible = prepare_ansible(job, guest=_MOUNTS[_GUEST], payloads=_MOUNTS[_PAYLOADS], host={}, extra=extra)
    source = {
        "iso_url": private / _START,
        "output_directory": private / "disks/output",
        "disk_size": f"{machine.settings.disk_size}G",
        "qemu_binary": private / "bin/qemu",
        "accelerator": accelerator,
        "machine_type": MACHINE_TYPE,
        "cpu_model": CPU_MODELS[accelerator],
        "cpus": machine.cpus,
        "memory": machine.settings.memory,
        "shutdown_timeout": f"{machine.boot_timeout}s",
        "qemuargs": machine.options(),
    }
    write_template(job, {"source": source, "login": spec.system.login, "ansible": ansible, "seal": seal_run(ansible)})
    return machine
