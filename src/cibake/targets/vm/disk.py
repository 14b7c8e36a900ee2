"""Makes the base: a root from the lock's packages, and then a bootable disk of it. It mounts no disk."""

import os
import struct
from collections.abc import Mapping, Sequence
from pathlib import Path

from cibake.base.checked import making_checked
from cibake.base.errors import InputError, ToolError
from cibake.base.model import digest
from cibake.base.progress import Progress
from cibake.build.render import render
from cibake.host import tools
from cibake.host.workspace import MARK, Workspace
from cibake.plan.plan import LINUX_SYSTEM_PATH, Plan
from cibake.project import Project
from cibake.records.lock import BASE, Payload
from cibake.targets.mmdebstrap import bootstrap
from cibake.targets.vm.driver import compiler_errors, module_payloads

BASES = "disks"  # in the cache
_REVISION = 1  # raise it when the same packages and script would make another disk
_SECTOR = 512
_START = 2048  # the partition's first sector. GRUB's core lies before it
# Named one by one, since a newer e2fsprogs turns on features that an older system's GRUB and fsck refuse.
_FEATURES = (
    "none,has_journal,ext_attr,resize_inode,dir_index,filetype,extent,64bit,flex_bg,sparse_super,large_file,"
    "huge_file,dir_nlink,extra_isize,metadata_csum"
)


def root_payloads(plan: Plan) -> list[Payload]:
    """The packages that are installed on this machine, before the disk first boots."""
    if not (payloads := plan.lock.group(BASE)):
        raise InputError("the lock has no base packages", fix=f"run `cibake lock {plan.recipe.name} --target vm`")
    return list({payload.name: payload for payload in (*payloads, *module_payloads(plan))}.values())


def base_disk(
    project: Project, plan: Plan, files: Mapping[str, Path], progress: Progress, workspace: Workspace
) -> Path:
    """The qcow2 that a build starts from, made now unless the cache has it."""
    payloads, size = root_payloads(plan), project.settings.vm.disk_size
    key = digest([_REVISION, sorted(payload.sha256 for payload in payloads), _script(plan), size])
    disk = project.cache / BASES / f"{plan.spec.os}-{key[:16]}.qcow2"
    with making_checked(disk, progress) as partial:
        if partial:
            compiling = ", and compiling the driver's modules" if plan.spec.driver_package else ""
            progress.detail(f"making a {plan.spec.os} disk from {len(payloads)} packages{compiling}")
            log = disk.with_suffix(".log")
            make_disk(make_root(plan, payloads, files, workspace, log), size, partial, workspace)
            remove_root(workspace)
            log.unlink()
    return disk


def make_root(
    plan: Plan, payloads: Sequence[Payload], files: Mapping[str, Path], workspace: Workspace, log: Path
) -> Path:
    """A folder that holds the whole system. `run_as_root(workspace, "chroot", root, ...)` can add to it."""
    root = _scratch(workspace) / "root"
    # A package may compile here, so this machine's CC, MAKEFLAGS and the like must stay out.
    env = {"PATH": os.environ.get("PATH", ""), MARK: workspace.id}
    try:
        with log.open("a") as stream:
            bootstrap(plan, payloads, files, root, log=stream, as_root=_as_root(), env=env)
    except ToolError as error:
        error.problem += compiler_errors(root)
        raise
    run_as_root(workspace, "chroot", root, "sh", "-ec", _script(plan))
    return root


def make_disk(root: Path, size: int, out: Path, workspace: Workspace) -> None:
    """A qcow2 of `size` GiB, with one partition, that boots from a BIOS."""
    raw, sectors = root.with_name("disk.raw"), size * 2**30 // _SECTOR - _START
    grub = root / "boot/grub/i386-pc"
    # Bootable, of type Linux, and with the marks that stand for "see the sector numbers" in place of cylinders.
    partition = struct.pack("<B3sB3sII", 0x80, b"\xfe\xff\xff", 0x83, b"\xfe\xff\xff", _START, sectors)
    code = (grub / "boot.img").read_bytes()[:440]
    with raw.open("wb") as stream:
        stream.truncate(size * 2**30)
    options = ["-q", "-L", "root", "-O", _FEATURES, "-E", f"offset={_START * _SECTOR}", "-d", str(root)]
    run_as_root(workspace, "mkfs.ext4", *options, raw, f"{sectors // 2}k")
    with raw.open("r+b") as stream:
        stream.write(code.ljust(446, b"\0") + partition.ljust(64, b"\0") + b"\x55\xaa")
        stream.write((grub / "core.img").read_bytes())
    run_tool(workspace, "qemu-img", "convert", "-f", "raw", "-O", "qcow2", raw, out)


def folder_disk(folder: Path, label: str, out: Path, workspace: Workspace) -> None:
    """A file system that holds the folder's content, for a VM to mount."""
    sizes = [path.lstat().st_size for path in folder.rglob("*")]
    kibibytes = sum(size // 1024 + 8 for size in sizes) * 11 // 10 + 16384
    options = ["-q", "-L", label, "-O", _FEATURES.replace("has_journal,", ""), "-N", str(len(sizes) + 64)]
    run_tool(workspace, "mkfs.ext4", *options, "-d", folder, out, f"{kibibytes}k")


def remove_root(workspace: Workspace) -> None:
    if _scratch(workspace).exists():  # some of its files belong to subordinate ids
        run_as_root(workspace, "rm", "-rf", _scratch(workspace))


def run_tool(workspace: Workspace, program: str, *arguments: str | Path, under: Sequence[str] = ()) -> None:
    env = {MARK: workspace.id, "PATH": ":".join(LINUX_SYSTEM_PATH), "LC_ALL": "C"}
    done = tools.capture([*under, tools.require(program, why="to make a VM's disk"), *arguments], env=env)
    if done.returncode != 0:
        fix = "check the free space and `disk_size` under [vm], and run `cibake doctor --target vm`"
        raise ToolError(f"{program} failed: {tools.said(done)}", fix=fix)


def run_as_root(workspace: Workspace, program: str, *arguments: str | Path) -> None:
    run_tool(workspace, program, *arguments, under=_as_root())


def _as_root() -> list[str]:
    return tools.as_root(why="to make a disk without root")


def _scratch(workspace: Workspace) -> Path:
    return workspace.folder / "base"


def _script(plan: Plan) -> str:
    return render("vm/configure-root.sh.j2", system=plan.spec.system)
