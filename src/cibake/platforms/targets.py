"""The targets, and what each can do. Code outside a target asks for an ability, never for a name."""

from typing import Annotated

from cibake.base.model import Model
from cibake.platforms.systems import Family
from cibake.platforms.tables import one_of, read_rows
from cibake.project import Project


class Abilities(Model):
    families: tuple[Family, ...] = ()
    machine: bool = False  # its images are whole machines: they have a kernel, run services and reboot
    container: bool = False  # its images are containers, which an agent can start for each job
    rehearsal: bool = False  # its images only imitate a machine, and run no production jobs
    keeps_acls: bool = True
    runs_all_programs: bool = True
    loads_lazily: bool = False  # a fresh boot fetches each block of its disk when that is first read
    provides_gpu: bool = False  # it can always verify an image on a GPU
    base: str = "image"  # the key under a spec's `base` that it starts from; empty if it takes none
    settings: str | None = None  # the table that cibake.toml must have. Having it makes this target the default
    pushes: bool = False  # with a [registry] table, its `pushed` module takes the place of its `target` module
    adopts: str | None = None  # the pattern of what its `adopting` module can record as a release
    locks_when_building: bool = False  # a build adds this target's section if the lock has none


TARGETS = read_rows("targets", Abilities)
TargetName = Annotated[str, one_of(TARGETS)]
MACHINES = [name for name, target in TARGETS.items() if target.machine]
PRODUCTION = MACHINES[0]  # the target that a rehearsal stands in for
# The default `targets` of what goes into machines. Stored records fix its value, but left unsaid it means all of them.
ON_MACHINES = [PRODUCTION]


def abilities(target: str) -> Abilities:
    """A machine that is checked without a spec has no target, and gets the defaults."""
    return TARGETS.get(target) or Abilities()


def configured_targets(project: Project) -> list[str]:
    return [name for name, row in TARGETS.items() if not row.settings or getattr(project.settings, row.settings)]


def default_target(project: Project, family: str) -> str:
    suitable = [name for name in configured_targets(project) if family in TARGETS[name].families]
    return max(suitable, key=lambda name: bool(TARGETS[name].settings))


def default_targets(project: Project) -> list[str]:
    """Those of Linux and Windows, each once."""
    return list(dict.fromkeys(default_target(project, family) for family in ("linux", "windows")))
