"""Looks this machine over, and says what it can build."""

import os
import pwd
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from itertools import filterfalse
from math import inf
from pathlib import Path

from cibake.base import resources
from cibake.base.checked import damage_of
from cibake.base.claims import is_claimed
from cibake.base.errors import CibakeError, InputError
from cibake.base.model import Model
from cibake.base.sizes import show_size
from cibake.base.words import redact
from cibake.downloads import packer
from cibake.downloads.apt import repositories
from cibake.downloads.registries import CONDA_FORGE, PYPI, location_of, registry
from cibake.host import cache, needs, qemu, tools
from cibake.host.docker import Docker
from cibake.host.engine import Done, Engine
from cibake.host.engines import chosen_engine
from cibake.host.observations import Observation as Observation
from cibake.host.podman import Podman
from cibake.platforms.repositories import DNF_REPOSITORIES
from cibake.platforms.systems import ARCHITECTURES
from cibake.platforms.targets import PRODUCTION, configured_targets
from cibake.project import Project, spec_names
from cibake.spec.model import Spec
from cibake.spec.reader import load_spec, matrix_images
from cibake.targets.emulation import is_native, require_runnable
from cibake.targets.registry import open_target

_OLDEST_WINE = 8
_ROOM = 10 * 10**9  # a GPU image, its payloads, and the copy that is verified
_SUBORDINATE_IDS = 65535  # enough to reach `nobody`, which owns files in every Debian image


Look = Callable[[Project], Iterator[Observation]]


class TargetDiagnosis(Model):
    usable: bool
    observations: list[Observation]


class Diagnosis(Model):
    usable: bool  # whether any of the targets is
    machine: list[Observation]
    targets: dict[str, TargetDiagnosis]


def diagnose(project: Project, target: str | None, *, aws: bool = False) -> Diagnosis:
    if aws and target not in (None, PRODUCTION):
        raise InputError(f"--aws is for the {PRODUCTION} target, not {target}", fix="leave --target out")
    target = PRODUCTION if aws else target
    names = configured_targets(project) if target is None else [open_target(project, target).name]
    machine, targets = of_machine(project), {}
    for name in names:
        found = of_target(project, name) + (of_account(project, name) if aws else [])
        targets[name] = TargetDiagnosis(usable=all(s.state != "problem" for s in machine + found), observations=found)
    return Diagnosis(usable=any(each.usable for each in targets.values()), machine=machine, targets=targets)


def of_machine(project: Project) -> list[Observation]:
    """What matters to every target."""
    return _gather(project, {"packer": _packer, "cache": _cache, "disk": _disk, "mirrors": _mirrors})


def of_target(project: Project, target: str) -> list[Observation]:
    """The target's packages, then a trial of each program among them that has one."""
    wanted = needs.table().get(target, [])
    if on_docker := any(need.podman for need in wanted) and chosen_engine(project) is Docker:
        wanted = [need for need in wanted if not need.podman]
    if missing := [need for need in wanted if not (need.met or need.optional)]:
        fix = f"make setup TARGET={target}, or: apt-get install {' '.join(need.package for need in missing)}"
        text = "missing: " + "; ".join(f"{need.package}, which {need.why}" for need in missing)
        return [Observation(subject="packages", state="problem", text=text, fix=fix)]
    trials: dict[str, Look] = {"podman": _podman, "wine": _wine, "mmdebstrap": _distributions, "qemu-system-x86": _qemu}
    looks = {need.package: trials[need.package] for need in wanted if need.package in trials}
    return _gather(project, ({"docker": _docker} if on_docker else {}) | looks)


def of_account(project: Project, target: str) -> list[Observation]:
    """Judged by what the project's specs need, or if it has none, the shipped ones."""
    specs, unread = dict[str, Spec](), []
    for name in spec_names(project.images) or spec_names(resources.IMAGES):
        try:
            specs |= {
                each: load_spec(project, each).for_target(target) for each in matrix_images(project, name) or [name]
            }
        except InputError as error:
            text = f"what {name} needs: {error.problem}"
            unread.append(Observation(subject="specs", state="not checked", text=text, fix=error.fix))
    return [*open_target(project, target).examine_account(specs), *unread]


def _gather(project: Project, looks: dict[str, Look]) -> list[Observation]:
    found: list[Observation] = []
    for subject, look in looks.items():
        try:
            found.extend(look(project))
        except CibakeError as error:
            text = f"{error.where}: {error.problem}" if error.where else error.problem
            found.append(Observation(subject=subject, state="problem", text=text, fix=error.fix))
        except (OSError, subprocess.TimeoutExpired) as error:
            found.append(Observation(subject=subject, state="problem", text=str(error)))
    return found


def _packer(project: Project) -> Iterator[Observation]:
    if project.settings.packer:
        found = packer.find_packer(project)
        yield Observation(subject="packer", text=f"{found.version}, at {found.path}")
        return
    packer.check_platform()
    if not os.path.lexists(entry := packer.pinned_entry(project)):
        yield Observation(subject="packer", text=f"the first build fetches {packer.PINNED.version}")
    elif damage := damage_of(entry):
        yield _damaged("packer", entry, damage)
    else:
        yield Observation(subject="packer", text=f"{packer.PINNED.version}, at {packer.pinned_path(project)}")


def _damaged(subject: str, entry: Path, damage: str) -> Observation:
    fix = "the next command that needs it makes it again, which may need the network"
    return Observation(subject=subject, state="warning", text=f"{entry} cannot be used: {damage}", fix=fix)


def _cache(project: Project) -> Iterator[Observation]:
    found = list(cache.entries(project.cache))
    for entry in found:
        # One that a command has claimed may be changing, and that command has checked it.
        if entry.path != packer.pinned_entry(project) and not is_claimed(entry.path) and (damage := entry.damage()):
            yield _damaged("cache", entry.path, damage)
    size, limit = cache.total_size(found), cache.size_limit(project.settings.gc)
    text = f"it holds {show_size(size)}, and " + (f"its limit is {show_size(limit)}" if limit < inf else "has no limit")
    if size > limit:
        fix = "run `cibake gc --delete`, or raise `cache_limit` under [gc]"
        yield Observation(subject="cache", state="warning", text=text, fix=fix)
    else:
        yield Observation(subject="cache", text=text)


def _disk(project: Project) -> Iterator[Observation]:
    for folder, variable in ((project.cache, "CIBAKE_CACHE"), (project.home, "CIBAKE_HOME")):
        existing = next(path for path in (folder, *folder.parents) if os.path.exists(path))
        if existing.is_dir() and os.access(existing, os.W_OK | os.X_OK):
            yield _room(folder, existing, f"free some space, or point {variable} at a larger disk")
        else:
            fix = f"point {variable} at a folder that this user may write"
            yield Observation(subject="disk", state="problem", text=f"{folder} cannot be written", fix=fix)


def _room(folder: Path, existing: Path, fix: str) -> Observation:
    free = shutil.disk_usage(existing).free
    text = f"{free / 1e9:,.1f} GB free for {folder}"
    if free >= _ROOM:
        return Observation(subject="disk", text=text)
    return Observation(
        subject="disk", state="warning", text=f"{text}; a GPU image may need {_ROOM // 10**9} GB", fix=fix
    )


def _mirrors(project: Project) -> Iterator[Observation]:
    for source in (PYPI, CONDA_FORGE):
        yield Observation(subject="mirror", text=f"{source}: {registry(project, None, source)}")


def _distributions(project: Project) -> Iterator[Observation]:
    """An RPM system is looked at only where the project has a mirror of one."""
    settings = sorted({row.mirror for rows in DNF_REPOSITORIES.values() for row in rows.values()})
    mirrors = {name: url for name in settings if (url := getattr(project.settings.mirrors, name))}
    for need in needs.missing(["lock-dnf", "container-dnf"] if mirrors else []):
        text = f"{need.package} is missing, which {need.why}"
        yield Observation(subject="packages", state="warning", text=text, fix=f"apt-get install {need.package}")
    for name, url in mirrors.items():
        yield Observation(subject="mirror", text=f"{name}: {location_of(project, url, f'mirrors.{name}')}")
    yield from _debian(project)


def _debian(project: Project) -> Iterator[Observation]:
    for need in (need for need in needs.missing(["lock-linux"]) if not need.optional):
        text = f"{need.package} is missing, so Debian images cannot be locked here"
        yield Observation(subject="packages", state="warning", text=text, fix=f"apt-get install {need.package}")
    failures = []
    for source in repositories.MIRRORED:
        try:
            yield Observation(subject="mirror", text=f"{source}: {repositories.mirror(project, source)}")
        except CibakeError as error:
            failures.append(error)
            if source != "ubuntu" and len(failures) == 1:
                yield Observation(subject="mirror", state="warning", text=error.problem, fix=error.fix)
    if len(failures) == len(repositories.MIRRORED):
        raise failures[0]
    snapshot = redact(repositories.snapshot_archive(project)) or "off"
    yield Observation(subject="mirror", text=f"debian-snapshot: {snapshot}")


def _wine(project: Project) -> Iterator[Observation]:
    wine = tools.require("wine", why="to run Windows programs")
    done = tools.capture([wine, "--version"], env={"WINEDEBUG": "-all"}, timeout=60)
    found = re.search(r"wine-((\d+)[\d.]*)", done.stdout)
    if found is None:
        text = f"`wine --version` failed: {tools.said(done)}"
        yield Observation(subject="wine", state="problem", text=text, fix="apt-get install --reinstall wine wine64")
    elif int(found[2]) < _OLDEST_WINE:
        text = f"{found[1]} is older than {_OLDEST_WINE}, and may not run current Windows programs"
        yield Observation(subject="wine", state="warning", text=text, fix=f"install Wine {_OLDEST_WINE} or newer")
    else:
        yield Observation(subject="wine", text=f"{found[1]}, at {wine}")


def _qemu(project: Project) -> Iterator[Observation]:
    if os.geteuid() != 0:
        yield _subordinate_ids()
    yield Observation(subject="qemu", text=qemu.version())
    accelerator, why = qemu.known_accelerator(project)
    if accelerator == "tcg":
        text = f"VMs are emulated, which is many times slower than KVM: {why}"
        fix = "build as a member of the `kvm` group, on a machine whose KVM works"
        yield Observation(subject="qemu", state="warning", text=text, fix=fix)
    else:
        yield Observation(subject="qemu", text=f"VMs use KVM: {why}" if accelerator else why)


def _podman(project: Project) -> Iterator[Observation]:
    podman = Podman(project)
    if podman.rootless:
        ids = _subordinate_ids()
        yield ids
        if ids.state == "problem":
            return
    layout = (
        "--format={{.Version.Version}}\t{{.Host.OCIRuntime.Name}}\t{{.Store.GraphDriverName}}\t{{.Store.GraphRoot}}"
    )
    version, runtime, driver, store = podman.run("info", layout).stdout.strip().split("\t")
    mode = "rootless" if podman.rootless else "as root"
    yield Observation(subject="podman", text=f"{version}, {mode}, with {runtime} and {driver}")
    if driver == "vfs":
        text = "the vfs driver copies every layer whole, which is slow and fills the disk"
        fix = 'set driver = "overlay" in storage.conf; Podman then starts with an empty store'
        yield Observation(subject="podman", state="warning", text=text, fix=fix)
    for override in podman.overrides:
        yield Observation(subject="podman", text=f"cibake sets {override.key}: {override.reason}")
    yield _room(Path(store), Path(store), "free some space, or move Podman's graphroot")
    yield from _trial(podman)


def _docker(project: Project) -> Iterator[Observation]:
    docker = Docker(project)
    version, driver = docker.run("info", "--format={{.ServerVersion}}\t{{.Driver}}").stdout.strip().split("\t")
    yield Observation(subject="docker", text=f"{version}, with {driver}")
    if os.geteuid():  # for the base
        yield _subordinate_ids()
    with tempfile.TemporaryDirectory(prefix="cibake-doctor-") as root:
        done = docker.run_in_folder(Path(root), ["--network=none", *_borrowed_programs()], "/bin/true")
    yield from _started(docker, done, "use a daemon on this machine, since a build mounts its files")


def _started(engine: Engine, done: Done, fix: str) -> Iterator[Observation]:
    if done.returncode != 0:
        text = f"a container does not start: {tools.said(done)}"
        yield Observation(subject=engine.name, state="problem", text=text, fix=fix)
        return
    yield Observation(subject=engine.name, text="a container starts")
    yield from _emulators(engine)


def _borrowed_programs() -> list[str]:
    """With this machine's programs, a container needs no image."""
    mounts = [f"--volume={path}:{path}:ro" for path in ("/usr", "/bin", "/lib", "/lib64") if os.path.exists(path)]
    return ["--security-opt=label=disable", *mounts]


def _subordinate_ids() -> Observation:
    uid = os.geteuid()
    user = next((entry.pw_name for entry in pwd.getpwall() if entry.pw_uid == uid), os.environ.get("USER", str(uid)))
    if not tools.find("newuidmap"):
        text = "newuidmap is missing, so user ids cannot be mapped without root"
        return Observation(subject="subuids", state="problem", text=text, fix=tools.install_hint("newuidmap"))
    tables = {path: _ranges(path) for path in (Path("/etc/subuid"), Path("/etc/subgid"))}
    for path, ranges in tables.items():
        if sum(count for owner, _, count in ranges if owner in (user, str(uid))) < _SUBORDINATE_IDS:
            first = max([100_000, *(start + count for table in tables.values() for _, start, count in table)])
            span = f"{first}-{first + _SUBORDINATE_IDS}"
            fix = f"sudo usermod --add-subuids {span} --add-subgids {span} {user} && podman system migrate"
            return Observation(subject="subuids", state="problem", text=f"{path} gives {user} too few ids", fix=fix)
    return Observation(subject="subuids", text=f"{user} has enough")


def _ranges(path: Path) -> list[tuple[str, int, int]]:
    rows = re.findall(r"^([^:\n]+):(\d+):(\d+)$", path.read_text() if path.exists() else "", re.MULTILINE)
    return [(owner, int(start), int(count)) for owner, start, count in rows]


def _emulators(engine: Engine) -> Iterator[Observation]:
    """Having none is in order: a build that needs one says how to get it."""
    for arch in filterfalse(is_native, ARCHITECTURES):
        try:
            require_runnable(engine, arch)
            yield Observation(subject=engine.name, text=f"{arch} images run, under emulation")
        except CibakeError:
            yield Observation(subject=engine.name, text=f"{arch} images would need qemu-user-static, in binfmt_misc")


def _trial(podman: Podman) -> Iterator[Observation]:
    with tempfile.TemporaryDirectory(prefix="cibake-doctor-") as root:
        container = ["--rm", *_borrowed_programs(), "--rootfs", root, "/bin/true"]
        done = podman.run("run", "--network=none", *container, check=False)
        fix = "run `make setup TARGET=container`, and check the settings in containers.conf"
        yield from _started(podman, done, fix)
        if done.returncode != 0:
            return
        plain = [podman.path, "run", "--network=none", *container]
        if podman.exports and tools.capture(plain).returncode != 0:
            exports = " ".join(f"{name}={shlex.quote(value)}" for name, value in podman.exports.items())
            text = "a plain `podman run` fails, since it lacks cibake's settings"
            yield Observation(subject="podman", state="warning", text=text, fix=f"export {exports}")
        if (done := podman.run("run", *container, check=False)).returncode != 0:
            text = f"Podman's default network fails, which builds do not use: {tools.said(done)[:200]}"
            yield Observation(subject="podman", state="warning", text=text, fix="give `podman run` --network=host")
