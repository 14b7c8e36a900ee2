"""Finds the faults in a spec's scripts and roles before anything is built, even in those that only an AMI runs."""

from cibake.base.files import source_digest
from cibake.base.model import digest
from cibake.base.progress import Progress
from cibake.project import Project
from cibake.records.lock import Section
from cibake.records.lock_file import read_lock
from cibake.spec.model import Spec


def is_role(project: Project, path: str) -> bool:
    return any((project.root / path).glob("*/main.y*ml"))


def own_files_digest(project: Project, spec: Spec) -> str | None:
    """Of the files and roles that a recipe names but does not hold. A role may use any other of the project."""
    paths = [entry.source for entry in spec.files if entry.source] + [role.role for role in spec.roles]
    paths += ["roles", "collections"] if spec.roles else []
    return digest([source_digest(project.root / path) for path in paths]) if paths else None


def check_own_code(
    project: Project, name: str, spec: Spec, section: Section, progress: Progress, *, offline: bool = False
) -> None:
    """`spec` is not narrowed to a target. One that has no script or role pays for no import."""
    if spec.run or spec.smoke or (spec.runner and spec.runner.start):
        from cibake.build.syntax import check_syntax

        check_syntax(project, spec, progress, offline=offline)
    for variable in [name for name, value in spec.env.items() if not value and spec.family == "windows"]:
        problem = f"jobs will get no {variable}, since Windows takes an empty variable for one that is not set"
        progress.warn(f"{spec.where('env', variable)}: {problem}; give it a value, or remove it")
    present = [index for index, role in enumerate(spec.roles) if is_role(project, role.role)]
    for index, role in enumerate(spec.roles):
        if index not in present:  # a build that needs it refuses to start
            progress.warn(f"{spec.where('roles', index)}: there is no role at {role.role}")
    if present:
        from cibake.build.roles import check_roles

        path = project.existing_lock(name)
        others = read_lock(project, path, f"cibake lock {name}").targets.values() if path else ()
        check_roles(project, spec, present, [section, *others], progress, offline)
