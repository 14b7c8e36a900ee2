"""Turns a spec into its lock."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from importlib import import_module
from pathlib import Path

from filelock import FileLock
from packaging.utils import canonicalize_name

from cibake.base.errors import InputError
from cibake.base.model import Model, digest
from cibake.base.progress import Progress
from cibake.lock.bases import BaseFinder, PinnedBase
from cibake.lock.collections import resolve_collections
from cibake.lock.conda import Conda, name_of
from cibake.lock.context import Context, Upgrade, Want, open_context
from cibake.lock.cuda import METAPACKAGE, lock_toolkit
from cibake.lock.environment import resolve_environment
from cibake.lock.pypi import Wheels
from cibake.lock.tools import resolve_tool
from cibake.lock.vendor import resolve_download, resolve_vendors
from cibake.lock.visual_studio import offered_components
from cibake.platforms.targets import PRODUCTION, abilities
from cibake.project import Project
from cibake.records import lock as groups
from cibake.records.asked import asked
from cibake.records.lock import Lock, Payload, Section, short_commit
from cibake.records.lock_file import read_lock, relock_command, write_lock
from cibake.records.requirements import asked_collections
from cibake.records.shipped import cpu_lock, with_shipped_specs
from cibake.rules.enforcing import enforce
from cibake.spec.model import Spec
from cibake.spec.steps import borrows_pwsh

GUEST_PYTHON = "3.12"
_VC_RUNTIME = "vc14_runtime"
# The `resolve` of a package manager's module. It returns the versions that the base has, and what to install.
SystemResolver = Callable[[Context, PinnedBase | None], tuple[dict[str, str], list[Payload]]]


class Change(Model):
    """`old` is None for a payload that was added, and `new` for one that was removed."""

    group: str
    name: str
    old: str | None
    new: str | None


def changes(old: Section, new: Section) -> list[Change]:
    before, after = ({(item.group, item.name, item.kind): item for item in part.payloads} for part in (old, new))
    found = []
    if old.base_image != new.base_image:
        found.append(Change(group="base", name="image", old=old.base_image, new=new.base_image))
    for key in sorted(before.keys() | after.keys()):
        pair = (before.get(key), after.get(key))
        # The first of these that tells the two apart: a rebuild keeps its version, and a replaced file its name.
        labels = [[getattr(item, field, None) for item in pair] for field in ("version", "file", "sha256")]
        if all(commits := [short_commit(item) if item else None for item in pair]):
            labels.insert(1, commits)
        if label := next((label for label in labels if label[0] != label[1] and "" not in label), None):
            found.append(Change(group=key[0], name=key[1], old=label[0], new=label[1]))
    return found


@dataclass(frozen=True)
class Locked:
    path: Path
    target: str
    section: Section
    changes: list[Change]
    first: bool  # nothing was locked for this target before
    written: bool


def lock_target(
    project: Project,
    name: str,
    whole: Spec,
    target: BaseFinder,
    upgrade: Upgrade,
    progress: Progress,
    check: Callable[[Section], None] = lambda section: None,
) -> Locked:
    """Lock one target of an image. `upgrade` is True for every package, or names those that should move.

    `check` may refuse the new section before it is written.
    """
    enforce(project, whole, None, progress, target=target.name)
    spec = whole.for_target(target.name)

    def current() -> Lock:
        path = project.existing_lock(name)
        lock = read_lock(project, path, relock_command(project, name, whole, target.name)) if path else Lock()
        # A shipped lock is about to become the project's, with all its sections.
        return lock if path == project.lock_path(name) else with_shipped_specs(project, name, lock, lock.targets)

    old = current().targets.get(target.name)
    previous = old or Section(os=spec.os, arch=spec.arch, asked={}, payloads=[])
    progress.stage(f"Locking {name} for {target.name}")
    upgrade = [upgrade] if isinstance(upgrade, str) else upgrade
    with open_context(project, spec, previous, progress, upgrade) as context:
        section = resolve_section(context, target)
        machine = whole.for_target(PRODUCTION) if abilities(target.name).rehearsal else spec
        section = section.model_copy(update={"visual_studio_ids": offered_components(context, machine)})
    _check_upgraded_names(upgrade, previous, section)
    enforce(project, whole, section, progress, target=target.name)
    check(section)

    path = project.lock_path(name)
    # Another process may have locked another target meanwhile.
    with FileLock(project.cache / "relocking" / digest(str(path.resolve()))):
        lock = with_shipped_specs(project, name, current(), [target.name])
        written = write_lock(path, lock.model_copy(update={"targets": lock.targets | {target.name: section}}))
    return Locked(path, target.name, section, changes(previous, section), old is None, written)


def resolve_section(context: Context, target: BaseFinder) -> Section:
    spec, progress = context.spec, context.progress
    conda, wheels = Conda(context), Wheels(context, GUEST_PYTHON)
    payloads: list[Payload] = []
    versions = {groups.JOB_SETUP: "2"}
    for tool, pin in spec.build_tools.items():
        progress.detail(f"{tool} {pin}")
        payloads += resolve_tool(context, conda, wheels, tool, pin)
    components: dict[str, list[str]] = {}
    machine = abilities(target.name).machine
    for cuda in spec.cuda:
        progress.detail(f"CUDA {cuda.version}")
        toolkit, group = lock_toolkit(context, conda, wheels, cuda, machine=machine), groups.cuda_group(cuda.version)
        versions[group] = toolkit.version
        if set(toolkit.components) != set(cuda.components):
            components[group] = toolkit.components
        payloads += toolkit.payloads
    for name, env in spec.all_environments.items():
        progress.detail(f"the {name} environment")
        payloads += resolve_environment(context, conda, name, env)
    payloads += [resolve_download(context, download) for download in spec.downloads]
    payloads += resolve_vendors(context, machine=machine)
    payloads += resolve_collections(context)
    if any(borrows_pwsh(spec, step, machine=machine) for step in spec.run):
        progress.detail("PowerShell for the steps")
        records = conda.solve([Want("powershell=7", spec.where("run"))], context.previous.group(groups.STEP_SHELL))
        payloads += conda.payloads(groups.STEP_SHELL, records)
    progress.detail("cibake's own Python")
    payloads += _own_payloads(context, conda)

    base = _pin_base(context, target)
    base_packages: dict[str, str] = {}
    if manager := spec.system.package_manager:
        progress.detail(f"{manager} packages")
        resolver: SystemResolver = import_module(f"cibake.lock.{manager}").resolve
        base_packages, found = resolver(replace(context, base_needs=target.base_needs(spec)), base)
        payloads += found
    return Section(
        os=spec.os,
        arch=spec.arch,
        asked=asked(spec) | asked_collections(context.project, spec),
        base_image=base.image if base else None,
        base_packages=base_packages,
        versions=dict(sorted(versions.items())),
        components=components,
        payloads=_normalized(context, payloads),
    )


def resolve_for_checks(project: Project, spec: Spec, target: str, progress: Progress) -> Section:
    """Only what it takes to reach an image and check it. The shipped images' Python is kept where it fits."""
    shipped = cpu_lock(spec.family).targets.values()
    guest = [payload for each in shipped if each.arch == spec.arch for payload in each.group(groups.GUEST)]
    section = Section(os=spec.os, arch=spec.arch, asked={}, payloads=list({p.name: p for p in guest}.values()))
    with open_context(project, spec, section, progress) as context:
        payloads = section.payloads or _guest_python(context, Conda(context))
        payloads = payloads + resolve_vendors(context, machine=abilities(target).machine)
    return section.model_copy(update={"payloads": payloads})


def _guest_python(context: Context, conda: Conda) -> list[Payload]:
    wants = [Want(f"python={GUEST_PYTHON}", context.spec.where("os"))]
    return conda.payloads(groups.GUEST, conda.solve(wants, context.previous.group(groups.GUEST)))


def _own_payloads(context: Context, conda: Conda) -> list[Payload]:
    where, previous = context.spec.where("os"), context.previous
    payloads = _guest_python(context, conda)
    if context.windows and context.spec.windows.vc_runtime and not context.spec.windows.vc_redist:
        records = conda.solve([Want(_VC_RUNTIME, where)], previous.group(groups.VC_RUNTIME))
        payloads += conda.payloads(groups.VC_RUNTIME, [record for record in records if name_of(record) == _VC_RUNTIME])
    return payloads


def _pin_base(context: Context, target: BaseFinder) -> PinnedBase | None:
    before = context.previous
    now = asked(context.spec)
    keys = ("os", "arch", *(f"base.{key}" for key, _ in context.spec.base))
    same = all(before.asked.get(key) == now.get(key) for key in keys)
    keep = before.base_image if same and not context.upgrades("base") else None
    return target.pin_base(context.spec, keep, context.progress)


def _normalized(context: Context, payloads: list[Payload]) -> list[Payload]:
    """In a fixed order, and with the sizes that one mirror states and another does not."""
    sizes = {item.sha256: item.size for item in context.previous.payloads}
    hashes = {(item.source, item.folder, item.file): item.sha256 for item in context.previous.payloads if not item.url}
    normalized = []
    for payload in sorted(payloads, key=lambda item: (item.group, item.kind, item.name)):
        before = hashes.get((payload.source, payload.folder, payload.file), payload.sha256)
        if before != payload.sha256 and not context.upgrades(payload.name):
            problem = (
                f"{payload.source} now lists {payload.file} with sha256 {payload.sha256}; it was locked as {before}"
            )
            fix = f"find out why the file differs; to accept it, add --upgrade {payload.name}"
            raise InputError(problem, fix=fix)
        unknown = payload.size is None
        normalized.append(payload.model_copy(update={"size": sizes.get(payload.sha256)}) if unknown else payload)
    return normalized


def _check_upgraded_names(upgrade: Upgrade, old: Section, new: Section) -> None:
    known: set[str] = {canonicalize_name(payload.name) for payload in (*old.payloads, *new.payloads)}
    known |= {key.removeprefix("tools.") for key in new.asked if key.startswith("tools.")}
    known |= {"cuda", "cudnn", "nccl", METAPACKAGE} if new.versions.keys() - {groups.JOB_SETUP} else set()
    known |= {"base", *map(canonicalize_name, new.base_packages)} if new.base_image else set()
    known |= {"runner"} if "runner.kind" in new.asked else set()
    known |= {"visual-studio"} if new.visual_studio_ids else set()
    known |= {"driver"} if "driver.source" in new.asked else set()
    for name in () if isinstance(upgrade, bool) else upgrade:
        if canonicalize_name(name) not in known:
            close = get_close_matches(name, known, n=1)
            fix = f"did you mean {close[0]}?" if close else "name a package as the lock does"
            raise InputError(f"cannot upgrade {name}: the lock has no such package", fix=fix)
