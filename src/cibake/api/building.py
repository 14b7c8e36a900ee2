"""From a spec's name to a recorded release."""

import secrets
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from cibake.api.sharing import share
from cibake.base.claims import holding_claims
from cibake.base.errors import InputError
from cibake.base.files import require_temp_space
from cibake.base.model import digest
from cibake.base.progress import SILENT, Progress
from cibake.build.own_code import check_own_code, is_role, own_files_digest
from cibake.build.stages import plan_stages
from cibake.catalog.catalog import Catalog
from cibake.catalog.describe import ReleaseInfo, release_info
from cibake.catalog.rolled_back import with_own_files
from cibake.plan.plan import Plan
from cibake.project import Project
from cibake.records.ledger import Artifact, Ledger, Release
from cibake.records.lock_file import read_lock
from cibake.records.recipe import read_recipe
from cibake.records.shipped import load_locked_spec
from cibake.rules.enforcing import enforce
from cibake.spec.model import Spec
from cibake.targets.base import Target
from cibake.targets.kept import build_workspaces
from cibake.targets.registry import choose_target


def build(
    name: str,
    *,
    target: str | None = None,
    twice: bool = False,
    offline: bool = False,
    fresh: bool = False,
    keep_on_failure: bool = False,
    project: Project | None = None,
    progress: Progress = SILENT,
) -> ReleaseInfo:
    """Build the spec `name` from its lock, and record a new tag.

    `twice` fails if a second run of the playbook changes anything, `offline` downloads nothing, and `fresh` reuses
    no stage. If a task fails, `keep_on_failure` leaves the builder, and the error's `builder` says how to enter it.
    """
    options = {"twice": twice, "offline": offline, "fresh": fresh, "keep_on_failure": keep_on_failure}
    catalog, release = build_image(project or Project.open(), name, target, **options, progress=progress)
    return release_info(catalog, share(catalog, release, progress), catalog.ledger().channels)


def render(name: str, out: str | Path, *, target: str | None = None, project: Project | None = None) -> list[Path]:
    """Write the Packer templates, playbooks and variables that a build would run, and return each stage's folder.

    Nothing is downloaded or started, so what only a build can know, such as a port, has a placeholder.
    """
    from cibake.build.preview import write_preview

    project = project or Project.open()
    spec = load_locked_spec(project, name, target)
    chosen = choose_target(project, spec, target)
    check_own_files(project, spec.for_target(chosen.name))
    return write_preview(chosen, Plan(read_recipe(project, name, spec, chosen.name)), Path(out))


@holding_claims()
def build_image(
    project: Project,
    name: str,
    target_name: str | None = None,
    *,
    twice: bool = False,
    offline: bool = False,
    fresh: bool = False,
    only_if_changed: bool = False,
    verifying: bool = False,
    keep_on_failure: bool = False,
    progress: Progress = SILENT,
) -> tuple[Catalog[Target], Release]:
    """`fresh` reuses no stage. With `only_if_changed`, the newest release is returned if a build would repeat it.

    `verifying` says that a verification follows, so that what would stop that stops the build before it starts.
    """
    spec = load_locked_spec(project, name, target_name)
    target = choose_target(project, spec, target_name)
    check_own_files(project, spec.for_target(target.name))
    require_temp_space()
    if target.locks_when_building and not offline:
        _lock_if_missing(project, name, target.name, progress)
    plan = Plan(read_recipe(project, name, spec, target.name))
    enforce(project, spec, plan.lock, progress, target=target.name)
    target.check(plan)
    check_own_code(project, name, spec, plan.lock, progress, offline=offline)
    catalog = Catalog(target, name)
    ledger = catalog.ledger()  # a damaged catalog should stop the build now, not after it
    stages, left_out = plan_stages(target, plan), target.left_out(spec) + plan.left_out
    inputs = digest([stages[-1].key, plan.recipe.model_dump(mode="json"), left_out])
    inputs = with_own_files(inputs, own_files_digest(project, plan.spec))
    if only_if_changed and not (twice or fresh) and (release := _unchanged_release(target, ledger, inputs)):
        progress.stage(f"Nothing has changed since {name}:{release.tag}; --fresh builds it again")
        return catalog, release

    target.check_account(plan, progress, verifying=verifying)
    log = project.log_path(f"{name}-build-{secrets.token_hex(6)}")

    def record(artifact: Artifact, saved: list[str]) -> Release:
        # After an edit during the build, nobody can say which version of a file went in.
        steady = plan_stages(target, plan)[-1].key == stages[-1].key
        return record_release(catalog, plan, artifact, left_out, log, inputs if steady else None, saved)

    with build_workspaces(target, name, progress, keep_on_failure=keep_on_failure) as workspace:
        release = target.chain()(target, workspace, plan, log, progress, twice, offline, fresh).build(stages, record)
    progress.stage(f"Built {name}:{release.tag}")
    return catalog, release


def _unchanged_release(target: Target, ledger: Ledger, inputs: str) -> Release | None:
    """Only the newest release counts, since that is what a bare NAME will promote."""
    if not ledger.releases or (release := ledger.releases[-1]).inputs != inputs or release.removing:
        return None
    failed = release.verification and not release.verification.passed
    return None if failed or target.fingerprint(release.artifact) != release.artifact.fingerprint else release


def _lock_if_missing(project: Project, name: str, target: str, progress: Progress) -> None:
    path = project.existing_lock(name)
    if path is None or target not in read_lock(project, path, f"cibake lock {name} --target {target}").targets:
        from cibake.api.locking import lock_image

        shown = project.shown(project.lock_path(name))
        progress.warn(f"{name} has no lock for {target} yet: adding it to {shown}; commit that file")
        lock_image(project, name, target, progress=progress)


def check_own_files(project: Project, spec: Spec) -> None:
    for entry in spec.files:
        if entry.source and not (project.root / entry.source).exists():
            fix = "give its path relative to the spec"
            raise InputError(f"there is no file {entry.source}", where=spec.where("files", entry.to), fix=fix)
    for index, role in enumerate(spec.roles):
        if not is_role(project, role.role):
            problem = f"there is no role at {role.role}"
            fix = "give a folder that holds tasks/main.yml, relative to the spec or to the project's roles/"
            raise InputError(problem, where=spec.where("roles", index), fix=fix)


def record_release(
    catalog: Catalog,
    plan: Plan,
    artifact: Artifact,
    left_out: Sequence[str] = (),
    log: Path | None = None,
    inputs: str | None = None,
    stages: Sequence[str] = (),
    tools: dict[str, str] | None = None,
) -> Release:
    """Enter a build in the catalog, under the day's next tag."""
    recipe = catalog.put(plan.recipe)

    def add(ledger: Ledger) -> Ledger:
        now = datetime.now(UTC).replace(microsecond=0)
        release = Release(
            tag=ledger.next_tag(now),
            os=plan.recipe.adopted.os if plan.recipe.adopted else plan.spec.os,
            arch=plan.spec.arch,
            built=now,
            artifact=artifact,
            recipe=recipe,
            tools=plan.versions if tools is None else tools,
            left_out=list(left_out),
            log=str(log) if log else None,
            inputs=inputs,
            stages=list(stages),
        )
        return ledger.with_release(release)

    return catalog.change(add).releases[-1]
