"""Turns GOOD and BAD into two recipes for one target."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cibake.base.errors import InputError
from cibake.base.progress import Progress
from cibake.bisect.exports import NO_NAME, bare_recipe, platform_of, with_export
from cibake.bisect.locks import recipe_for_lock
from cibake.diff.sides import Side, read_side
from cibake.package_lists.model import PackageList
from cibake.platforms.targets import TARGETS
from cibake.project import Project
from cibake.records.ledger import Artifact
from cibake.records.lock import Section
from cibake.records.lock_file import read_lock
from cibake.records.recipe import Recipe, read_recipe
from cibake.records.shipped import load_locked_spec
from cibake.spec.reader import load_spec, spec_of
from cibake.targets.base import Target
from cibake.targets.registry import choose_target, open_target


@dataclass(frozen=True)
class Ends:
    target: Target
    labels: tuple[str, str]
    recipes: tuple[Recipe, Recipe]
    artifacts: list[Artifact | None]  # where an end is a release
    notes: list[str]


def read_ends(project: Project, good: str, bad: str, target: str | None, image: str | None, progress: Progress) -> Ends:
    if target:
        open_target(project, target)
    sides = [read_side(project, text, target) for text in (good, bad)]
    if adopted := next((side for side in sides if side.recipe and side.recipe.adopted), None):
        problem = f"{adopted.label} was adopted, so there is no lock to build trials from"
        raise InputError(problem, fix="bisect the output of `conda list --explicit` in each image")
    listings = {
        index: each for index, side in enumerate(sides) if "" in side.targets and (each := side.targets[""].listing)
    }
    if image and not listings and all(side.recipe for side in sides):
        raise InputError("releases have their own specs, so --image would do nothing", fix="leave it out")
    notes: list[str] = []
    if len(listings) == len(sides):
        recipes = [_for_exports(project, sides, list(listings.values()), target, image, progress)] * 2
    else:
        built = [side for index, side in enumerate(sides) if index not in listings]
        recipes = _recipes(project, built, _shared_target(built, target), image, notes) * (1 + len(listings))
    for index, listing in listings.items():
        # Where the second leaves a build open, it gets the first one's.
        around = recipes[index].model_copy(update={"lock": recipes[0].lock})
        recipes[index] = with_export(project, around, listing, sides[index].label, notes, progress)
    first, second = recipes
    if (first.spec.family, first.spec.arch) != (second.spec.family, second.spec.arch):
        kinds = [f"{side.label} is for {each.spec.conda_subdir}" for side, each in zip(sides, recipes, strict=True)]
        raise InputError(", but ".join(kinds), fix="give two for the same platform")
    chosen, _ = (choose_target(project, recipe.spec, recipe.target) for recipe in recipes)
    notes = list(dict.fromkeys(notes))
    for note in notes:
        progress.warn(note)
    return Ends(chosen, (sides[0].label, sides[1].label), (first, second), [side.artifact for side in sides], notes)


def _shared_target(sides: list[Side], asked: str | None) -> str:
    shared = [name for name in TARGETS if all(name in side.targets for side in sides)]
    if not shared:
        raise InputError(
            f"{sides[0].label} and {sides[-1].label} have no target in common", fix="choose one with --target"
        )
    if asked or (asked := next((name for name in shared if not TARGETS[name].settings), None)):
        return asked
    problem = f"each trial would build an image in your cloud account, since the only target here is {shared[0]}"
    raise InputError(problem, fix=f"add --target {shared[0]} to do that, or bisect the locks of another target")


def _local_target(family: str) -> str:
    return next(name for name, row in TARGETS.items() if family in row.families and not row.settings)


def _for_exports(
    project: Project,
    sides: list[Side],
    listings: list[PackageList],
    target: str | None,
    image: str | None,
    progress: Progress,
) -> Recipe:
    """The image around the two environments."""
    if image:
        target = target or _local_target(load_spec(project, image).family)
        return read_recipe(project, image, load_locked_spec(project, image, target), target)
    stated = [
        platform_of(each.platform, side.label) for side, each in zip(sides, listings, strict=True) if each.platform
    ]
    family, arch = stated[0] if stated else (TARGETS[target].families[0] if target else "linux", None)
    has_conda = all(any(package.manager == "conda" for package in each.packages) for each in listings)
    return bare_recipe(project, family, arch, target or _local_target(family), progress, with_python=not has_conda)


def _recipes(project: Project, sides: list[Side], target: str, image: str | None, notes: list[str]) -> list[Recipe]:
    """A lock holds no spec. It gets the project's, or else that of the release at the other end."""
    if all(side.recipe for side in sides):
        return [side.recipe for side in sides if side.recipe]
    release = next((side for side in sides if side.recipe), None)
    locks = {side.label: section for side in sides if not side.recipe and (section := side.targets[target].section)}
    if name := image or _image_of(project, locks, target):
        spec = load_locked_spec(project, name, target).for_target(target)
    elif release and release.recipe:
        name, spec = release.recipe.name, release.recipe.spec
    else:
        name, spec = NO_NAME, None
        notes.append("No spec goes with the lock, so the trials have no steps, files or variables. --image names one.")
    return [side.recipe or recipe_for_lock(name, target, spec, locks[side.label], side.label) for side in sides]


def _image_of(project: Project, locks: dict[str, Section], target: str) -> str | None:
    """The image that one of these files is named for, or whose lock asks for the same."""
    stems = (Path(label).name.partition(".lock")[0] for label in reversed(locks))
    if named := next((stem for stem in stems if _has_spec(project, stem)), None):
        return named
    for path in sorted(project.images.glob("*.lock")):
        with suppress(InputError):
            own = read_lock(project, path, "").targets.get(target)
            if own and any(own.asked == lock.asked for lock in locks.values()) and _has_spec(project, path.stem):
                return path.stem
    return None


def _has_spec(project: Project, name: str) -> bool:
    try:
        return bool(spec_of(project, name))
    except InputError:
        return False
