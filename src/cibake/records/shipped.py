"""A lock keeps the shipped specs that it was made from, so that upgrading cibake changes no image until a relock.

Locks of cibake 0.1.0 kept none, so its specs are in `first_shipped/`, which never changes. A lock leaves those out.
"""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from cibake.base import resources
from cibake.base.errors import InputError
from cibake.base.text import read_text
from cibake.platforms.systems import SYSTEMS
from cibake.platforms.targets import default_target
from cibake.project import Project, find_spec
from cibake.records.lock import Lock
from cibake.records.lock_file import read_lock, relock_command
from cibake.spec.model import Spec
from cibake.spec.reader import load_spec, read_spec, spec_files, spec_of


def _lines(paths: Iterable[Path]) -> dict[str, list[str]]:
    return {path.stem: read_text(path, str(path)).split("\n") for path in paths}


def _first_shipped() -> dict[str, list[str]]:
    return _lines(Path(__file__).with_name("first_shipped").glob("*.yaml"))


def cpu_lock(family: str) -> Lock:
    """The shipped linux-cpu's or windows-cpu's, which lends its system and its Python to an image without a lock."""
    path = resources.IMAGES / f"{family}-cpu.lock"
    return Lock.parse(path.read_bytes(), where=str(path), fix="install cibake again")


def with_shipped_specs(project: Project, name: str, lock: Lock, targets: Iterable[str]) -> Lock:
    """`lock`, saying that these targets' sections were made from today's shipped specs."""
    if project.images == resources.IMAGES:  # in cibake's own checkout, they are the project's own
        return lock
    first = _first_shipped()
    used = _lines(path for path in spec_files(project, name) if path.parent == resources.IMAGES)
    changed = {spec: lines for spec, lines in used.items() if lines != first.get(spec)}
    return lock.model_copy(update={"shipped": lock.shipped | dict.fromkeys(targets, changed)})


def load_locked_spec(project: Project, name: str, target: str | None) -> Spec:
    """The spec over the shipped ones as they were when `target`, or the default target, was locked."""
    lock, path = Lock(), project.existing_lock(name)
    if path and path.parent != resources.IMAGES:  # a shipped lock goes with today's specs
        with suppress(InputError):  # `read_section` reports it
            lock = read_lock(project, path, "")
    for locked, section in lock.targets.items():
        system = SYSTEMS.get(section.os)
        if system and locked == (target or default_target(project, system.family)):
            spec = _as_locked(project, name, lock, locked)
            if target or locked == default_target(project, spec.family):
                return spec
    return load_spec(project, name)


def _as_locked(project: Project, name: str, lock: Lock, target: str) -> Spec:
    kept = _first_shipped() | lock.shipped.get(target, {})
    texts = {resources.IMAGES / f"{spec}.yaml": "\n".join(lines) for spec, lines in kept.items()}
    shipped = resources.IMAGES / f"{name}.yaml"
    path = find_spec(project.images, name) or (shipped if shipped in texts else spec_of(project, name))
    try:
        return read_spec(project, path, texts, name)
    except InputError as error:
        try:
            relock = relock_command(project, name, load_spec(project, name), target)
        except InputError:
            raise error from None
        fix = f"run `{relock}`: the spec is valid over today's shipped specs, and the lock has earlier ones"
        raise InputError(error.problem, where=error.where, fix=fix) from None
