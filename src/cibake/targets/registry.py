"""Finds a target by name, or the one that a spec gets by default."""

import importlib
from typing import Any

from cibake.base.errors import InputError
from cibake.catalog.catalog import Catalog
from cibake.catalog.collector import Collector
from cibake.catalog.refs import Ref
from cibake.platforms.targets import TARGETS, configured_targets, default_target, default_targets
from cibake.project import Project
from cibake.records.ledger import Release
from cibake.spec.model import Spec
from cibake.targets.base import Target


def open_target(project: Project, name: str) -> Target:
    if name not in TARGETS:
        raise InputError(f"there is no target '{name}'", fix=f"choose from: {', '.join(TARGETS)}")
    module = "pushed" if TARGETS[name].pushes and project.settings.registry else "target"
    target: Target = importlib.import_module(f"cibake.targets.{name}.{module}").TARGET(project)
    return target


def open_collector(target: Target) -> Collector[Any]:
    collector: Collector[Any] = importlib.import_module(f"cibake.targets.{target.name}.garbage").COLLECTOR(target)
    return collector


def choose_target(project: Project, spec: Spec, name: str | None) -> Target:
    default = default_target(project, spec.family)
    target = open_target(project, default if name is None else name)
    if spec.family not in target.families:
        problem = f"the {target.name} target cannot build {spec.os}"
        raise InputError(problem, where=spec.where("os"), fix=f"use --target {default}")
    target.refuse_unsupported(spec)
    return target


def open_catalog(project: Project, name: str, target: str | None) -> Catalog[Target]:
    """The image's record on that target, or on its default one. It needs no spec: a rollback must not wait on one."""
    if target:
        return Catalog(open_target(project, target), name)
    catalogs = [Catalog(open_target(project, default), name) for default in default_targets(project)]
    if len(catalogs) == 1:
        return catalogs[0]
    return max(catalogs, key=lambda catalog: [release.built for release in catalog.ledger().releases[-1:]])


def all_catalogs(project: Project, name: str | None, target: str | None) -> list[Catalog[Target]]:
    targets = [open_target(project, chosen) for chosen in ([target] if target else configured_targets(project))]
    found = [Catalog(each, known) for each in targets for known in each.storage().names() if name in (None, known)]
    return sorted(found, key=lambda catalog: catalog.name)


def find_release(project: Project, ref: str, target: str | None) -> tuple[Catalog[Target], Release]:
    wanted = Ref.parse(ref)
    catalog = open_catalog(project, wanted.name, target)
    return catalog, wanted.find(catalog.ledger())
