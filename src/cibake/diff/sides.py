"""Reads what `cibake diff` is given: a release, a lock file or a conda environment's export."""

import os
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from cibake.base.errors import InputError
from cibake.base.text import MIB, decode_text, read_bytes
from cibake.catalog.catalog import Catalog
from cibake.catalog.refs import Ref
from cibake.diff.contents import Contents, of_adopted, of_listing, of_section
from cibake.package_lists.reader import read_package_list
from cibake.project import Project
from cibake.records.ledger import Artifact, Release
from cibake.records.lock import Lock
from cibake.records.recipe import Recipe
from cibake.records.report import Report
from cibake.targets.registry import open_catalog

_LOOKS_LIKE_A_FILE = re.compile(r"[/\\]|\.(lock|ya?ml|txt|json)$")
_LARGEST = 32 * MIB
_KINDS = "give a release, a lock file, or the output of `conda env export` or `conda list`"


@dataclass(frozen=True)
class Side:
    label: str
    targets: dict[str, Contents]  # an export belongs to no target, so its key is ""
    recipe: Recipe | None = None  # these two are a release's
    artifact: Artifact | None = None


def release_contents(catalog: Catalog, release: Release) -> Contents:
    recipe = catalog.get(Recipe, release.recipe)
    report = catalog.get(Report, release.verification.report) if release.verification else None
    contents = of_section(recipe.lock, recipe.spec, report)
    return of_adopted(contents, recipe.adopted) if recipe.adopted else contents


def read_side(project: Project, text: str, target: str | None) -> Side:
    if os.path.exists(text) and not os.path.isdir(text):
        return _read_file(Path(text), text, target)
    if _LOOKS_LIKE_A_FILE.search(text):
        raise InputError(f"there is no file {text}", fix=_KINDS)
    ref = Ref.parse(text)
    catalog = open_catalog(project, ref.name, target)
    release = ref.find(catalog.ledger())
    contents = {catalog.target.name: release_contents(catalog, release)}
    return Side(f"{ref.name}:{release.tag}", contents, catalog.get(Recipe, release.recipe), release.artifact)


def _read_file(path: Path, shown: str, target: str | None) -> Side:
    # Read once: it may be a pipe, as in <(git show HEAD:images/NAME.lock).
    data = read_bytes(path, shown, _LARGEST)
    text = decode_text(data, shown)
    if text.lstrip().startswith("{") and '"dependencies"' not in text:
        lock = Lock.parse(data, where=shown, fix=_KINDS)
        chosen = {name: of_section(section) for name, section in lock.targets.items() if target in (None, name)}
        if not chosen:
            fix = f"choose from {', '.join(lock.targets)}" if lock.targets else _KINDS
            raise InputError(f"nothing is locked for {target or 'any target'}", where=shown, fix=fix)
        return Side(shown, chosen)
    if path.is_file():
        listing = read_package_list(path, shown)
    else:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "list").write_bytes(data)
            listing = read_package_list(Path(folder, "list"), shown)
    if not listing.packages:
        raise InputError("lists no packages", where=shown, fix=_KINDS)
    return Side(shown, {"": of_listing(listing)})
