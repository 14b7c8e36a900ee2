"""Asks dnf one question. The system's Python runs this file, since only that one can import dnf.

It reads the question as JSON, and prints the answer. client.py has the keys of both.
"""

import difflib
import json
import sys
from fnmatch import fnmatchcase
from typing import Any

import dnf
import dnf.module.module_base
import rpm


class Refusal(Exception):
    def __init__(self, kind: str, **facts: Any) -> None:
        self.answer = {"refusal": kind, **facts}


def open_base(asked: dict[str, Any]) -> Any:
    conf = dnf.conf.Conf()
    conf.arch, conf.ignorearch = asked["arch"], True
    conf.substitutions.update(asked["variables"])
    conf.installroot, conf.cachedir = asked["root"], asked["cache"]
    conf.persistdir, conf.logdir = f"{asked['root']}/var/lib/dnf", asked["root"]
    conf.module_platform_id = asked["platform"]
    conf.install_weak_deps = conf.best = conf.protect_running_kernel = conf.clean_requirements_on_remove = False
    conf.installonlypkgs = []  # the build installs with `rpm --upgrade`
    if hasattr(conf, "optional_metadata_types"):
        conf.optional_metadata_types = ["filelists"]
    base = dnf.Base(conf)
    for name, options in asked["repositories"].items():
        repository = base.repos.add_new_repo(name, conf, **{"skip_if_unavailable": False} | options)
        if name in asked["refresh"]:
            repository._repo.expire()  # as `dnf --refresh` does; metadata_expire=0 goes by the clock, in whole seconds
        try:
            repository.load()
        except dnf.exceptions.RepoError as error:
            if not repository.skip_if_unavailable:
                raise Refusal("repository", name=name, said=str(error)) from None
            repository.disable()
    # Debian's rpm would look in the user's home. Not earlier, since dnf has rpm read its settings again.
    rpm.addMacro("_dbpath", "/var/lib/rpm")
    base.fill_sack(load_system_repo=asked["installed"])
    if asked["installed"] and not base.sack.query().installed():
        sys.exit("it does not see the base's packages")
    return base


def label(package: Any) -> str:
    return str(package.evr).removeprefix("0:")


def hide_others(base: Any, asked: dict[str, Any]) -> None:
    """Leaves the solver only the packages that it may choose."""
    available = base.sack.query().available()
    hidden = available.filter(arch__neq=[asked["arch"], "noarch"]).run()
    if only := asked["only"]:
        hidden += [each for each in available if only.get(each.name) != [label(each), each.reponame]]
    pinned = {request["name"] for request in asked["requests"] if request["pin"] or request["source"]}
    for name in asked["kept"].keys() - pinned:
        others = [each for each in available.filter(name=name) if label(each) != asked["kept"][name]]
        hidden += others if len(others) < len(available.filter(name=name)) else []
    base.sack.add_excludes(base.sack.query().filterm(pkg=hidden))


def matches(package: Any, pin: str) -> bool:
    spellings = (label(package), f"{package.version}-{package.release}", package.version)
    return any(fnmatchcase(spelling, pin) for spelling in spellings)


def candidates(base: Any, request: dict[str, Any], kept: dict[str, str]) -> list[Any]:
    """What would meet a request. None of them is needed if one is installed."""
    name, pin, source = request["name"], request["pin"], request["source"]
    every = base.sack.query()
    offered = every.filter(reponame=source) if source else every
    found = offered.filter(name=name).run() or offered.filter(provides=name).run()
    allowed = [each for each in found if matches(each, pin or "*")]
    if not allowed and not request["optional"]:
        versions = list(dict.fromkeys(map(label, sorted(found, reverse=True))))
        close = difflib.get_close_matches(name, {each.name for each in offered}, n=3, cutoff=0.75)
        raise Refusal("absent", name=name, versions=versions, close=close, streams=streams_with(base, name))
    if {(each.name, each.evr) for each in allowed} & {(each.name, each.evr) for each in every.installed()}:
        return []
    return [each for each in allowed if kept.get(each.name) == label(each)] or allowed


def streams_with(base: Any, name: str) -> list[str]:
    modules, _ = dnf.module.module_base.ModuleBase(base).get_modules("*")
    holding = (each for each in modules if any(file.rsplit("-", 2)[0] == name for file in each.getArtifacts()))
    return sorted({f"@{each.getName()}:{each.getStream()}" for each in holding})


def solve(base: Any, asked: dict[str, Any]) -> None:
    groups = [request["name"] for request in asked["requests"] if request["name"].startswith("@")]
    try:
        for stream in asked["streams"]:
            name = f"@{stream}"
            dnf.module.module_base.ModuleBase(base).enable([stream])
        hide_others(base, asked)
        for name in groups:
            base.install_specs([name])
    except dnf.exceptions.Error as error:
        raise Refusal("group", name=name, said=str(error)) from None
    for request in asked["requests"]:
        if request["name"] not in groups and (found := candidates(base, request, asked["kept"])):
            selector = dnf.selector.Selector(base.sack).set(pkg=base.sack.query().filterm(pkg=found))
            base.goal.install(select=selector, optional=request["optional"])
    try:
        base.resolve(allow_erasing=asked["erasing"])
    except dnf.exceptions.DepsolveError as error:
        raise Refusal("conflict", said=str(error)) from None


def describe(base: Any, package: Any, picked: Any) -> dict[str, Any]:
    algorithm, checksum = package.returnIdSum()
    return {
        "name": package.name,
        "version": label(package),
        "source": package.reponame,
        "location": package.location,
        "size": package.downloadsize,
        "sha256": checksum if algorithm == "sha256" else None,
        "requires": sorted({each.name for each in picked.filter(provides=package.requires)} - {package.name}),
        "obsoletes": [each.name for each in base.goal.obsoleted_by_package(package)] if package.obsoletes else [],
    }


def answer(asked: dict[str, Any]) -> dict[str, Any]:
    try:
        base = open_base(asked)
        solve(base, asked)
    except Refusal as refusal:
        return refusal.answer
    coming = sorted(base.transaction.install_set)
    picked = base.sack.query().filterm(pkg=coming)
    going = {each.name for each in base.transaction.remove_set} - {each.name for each in coming}
    return {"picks": [describe(base, each, picked) for each in coming], "removed": sorted(going)}


if __name__ == "__main__":
    json.dump(answer(json.load(sys.stdin)), sys.stdout)
