"""What a spec's keys must say to agree with its system and with each other."""

import re

from cibake.base.model import Model
from cibake.base.values import Invalid, version_key
from cibake.platforms.docker import DOCKER, TOOLKIT
from cibake.platforms.jobs import JOBS
from cibake.platforms.systems import ARCHITECTURES, PACKAGE_MANAGERS, SYSTEMS
from cibake.platforms.tools import LATEST, tool_row
from cibake.spec.keys import SpecKeys
from cibake.spec.steps import check_steps

_ON_PATH = ("prefixes", "environments", "cuda", "path")  # the keys whose places a search path may list


def check_consistency(spec: SpecKeys) -> None:
    _fits_its_system(spec)
    _has_the_packages(spec)
    _has_usable_paths(spec)
    _agrees_with_itself(spec)
    _names_its_sources(spec)
    check_steps(spec)


def _fits_its_system(spec: SpecKeys) -> None:
    manager = spec.system.package_manager
    if spec.family not in spec.architecture.conda:
        offered = " or ".join(name for name, row in ARCHITECTURES.items() if spec.family in row.conda)
        problem = f"cibake cannot build {spec.os} for {spec.arch}, only for {offered}"
        raise Invalid(problem, f"remove `arch`, or choose a {' or '.join(spec.architecture.conda)} `os`", "arch")
    for other in PACKAGE_MANAGERS:
        if other != manager and getattr(spec.packages, other):
            fix = f"use {manager or 'conda, pip or downloads'}; `{other}: null` under `packages` drops a parent's list"
            raise Invalid(f"{spec.os} has no {other}", fix, "packages", other)
    if spec.repositories and manager != "dnf":
        fix = "remove it; another repository goes under `sources`"
        raise Invalid(f"`repositories` is for dnf, which {spec.os} lacks", fix, "repositories")
    if spec.family == "windows" and (spec.glibc.version or spec.glibc.floor):
        raise Invalid(f"{spec.os} has no glibc", "remove `glibc`", "glibc")
    if spec.family == "linux" and spec.windows.model_dump(exclude_defaults=True):
        raise Invalid(f"`windows` means nothing on {spec.os}", "remove it", "windows")
    if spec.family == "windows" and spec.container.model_dump(exclude_defaults=True):
        raise Invalid("container images are Linux only", "remove `container`", "container")
    if spec.container.keep and not spec.base.image:
        raise Invalid("there is no `base.image` to keep anything of", "add one, or remove `keep`", "container", "keep")
    if spec.family == "linux" and spec.visual_studio:
        raise Invalid(f"{spec.os} has no Visual Studio", "remove `visual_studio`", "visual_studio")
    if spec.family == "windows" and (kit := next((toolkit for toolkit in spec.cuda if toolkit.nccl), None)):
        raise Invalid("NVIDIA ships no NCCL for Windows", "remove `nccl`", "cuda", kit.version, "nccl")
    if spec.family == "linux" and spec.git:
        raise Invalid(f"{spec.os} takes git from {manager}", f"list it under packages.{manager}", "git")
    if spec.family == "linux" and spec.user.name == "SYSTEM":
        raise Invalid("SYSTEM is an account of Windows", "use root", "user")
    if spec.family == "linux" and spec.runner and not (spec.runner.start or "#!").startswith("#!"):
        fix = "begin it with #!/bin/sh; to name a file, write {from: FILE}"
        raise Invalid("the start script names no interpreter", fix, "runner", "start")
    if spec.family == "windows" and (job := next((name for name in spec.jobs if JOBS[name].container), None)):
        raise Invalid(f"{job} needs a container image, and those are Linux only", "write jobs: [shell]", "jobs", job)
    if spec.family == "windows" and len(spec.user.name) > 20:
        raise Invalid("Windows takes account names of up to 20 characters", "shorten it", "user")
    if spec.glibc.version not in (None, spec.system.glibc):
        others = [name for name, system in SYSTEMS.items() if system.glibc == spec.glibc.version]
        fix = f'pin "{spec.system.glibc}"' + (f", or use os: {others[0]}" if others else "")
        problem = f"{spec.os} has glibc {spec.system.glibc}, not {spec.glibc.version}"
        raise Invalid(problem, fix, "glibc", "version")
    if spec.family == "linux" and (group := next((g for g in spec.user.groups if re.search(r"[\s,:]", g)), None)):
        raise Invalid(f"'{group}' cannot name a group on Linux", "give one name to an entry", "user", "groups")
    if spec.family == "windows":
        spellings: dict[str, str] = {}
        for name in spec.env:
            if (first := spellings.setdefault(name.upper(), name)) != name:
                raise Invalid(f"{first} and {name} are one variable on Windows", "keep one", "env", name)


def _has_the_packages(spec: SpecKeys) -> None:
    """Those of the system that `docker` and `driver` ask for."""
    if spec.docker and spec.docker.install and spec.os not in DOCKER.packages:
        fix = "install it under `packages` or `downloads`, and add its group to `user.groups`"
        raise Invalid(f"{spec.os} has no Docker among its own packages", fix, "docker")
    if spec.has_container_toolkit and not (
        spec.system.package_manager in DOCKER.toolkit_sources or TOOLKIT in spec.sources
    ):
        fix = f"add a repository of signed packages under `sources`, named {TOOLKIT}; or write docker: {{gpus: false}}"
        raise Invalid(f"cibake knows no source of NVIDIA's container toolkit for {spec.os}", fix, "docker")
    if not (spec.driver and spec.driver.packaged):
        return
    if not (row := spec.packaged_driver):
        raise Invalid(f"cibake knows no packages of the driver on {spec.os}", "remove `source`", "driver", "source")
    if spec.driver.modules not in row.modules:
        fix = f"set `driver.modules` to {' or '.join(row.modules)}"
        raise Invalid(f"{spec.os} has no package of the {spec.driver.modules} modules", fix, "driver", "modules")
    if spec.driver.version == LATEST and "{branch}" in row.modules[spec.driver.modules]:
        raise Invalid(f"{spec.os} has packages for each branch", 'name one, such as "580"', "driver", "version")


def _has_usable_paths(spec: SpecKeys) -> None:
    """A path is taken as written. This refuses those that the image's system cannot hold as text."""
    windows = spec.family == "windows"
    full, example = (r"[A-Za-z]:[\\/].+", r"C:\tools") if windows else ("/.+", "/opt/tools")
    for key, path in spec.guest_paths():
        if not re.fullmatch(full, path):
            raise Invalid(f"'{path}' is not a full {spec.family} path", f"write it as in {example}", *key)
        # Defender's exclusions may have wildcards.
        if windows and key[0] != "windows" and (found := re.search(r'[<>:"|?*]', path[2:])):
            raise Invalid(f"Windows takes no {found[0]} in a path: {path}", "remove it", *key)
        # conda pastes its prefix into scripts and source files as it is, and ld.so.conf has no quotes either.
        pasted = key[0] in ("environments", "cuda") or (key[0] == "prefixes" and not tool_row(str(key[1])).layout)
        if not windows and pasted and (found := re.search(r"[^\w /.+@-]", path)):
            problem = f"conda and CUDA cannot be installed under a path with {found[0]} in it: {path}"
            raise Invalid(problem, "use letters, digits, spaces and . _ + @ -", *key)
    searched = [(key, path) for key, path in spec.guest_paths() if key[0] in _ON_PATH]
    for index, download in enumerate(spec.downloads):
        searched += [(("downloads", index, "path"), f"{download.to or ''}/{folder}") for folder in download.path]
    for key, path in searched:
        if found := re.search(r";|%\w+%" if windows else ":", path):
            fix = "write each folder out, in an entry of its own"
            raise Invalid(f"PATH would not keep the {found[0]} in {path} as text", fix, *key)


def _agrees_with_itself(spec: SpecKeys) -> None:
    if spec.tools.python is None and (spec.packages.pip or spec.imports):
        key = ("packages", "pip") if spec.packages.pip else ("imports",)
        raise Invalid("pip packages and imports need a Python", 'add tools: {python: "3.12"}', *key)
    if "default" in spec.environments:
        fix = "describe it with tools.python and packages, or choose another name"
        raise Invalid("`default` is the environment of tools.python", fix, "environments", "default")
    if name := next((name for name in spec.toolcache.entries() if name in spec.environments), None):
        raise Invalid(f"{name} is the name of an entry of `toolcache`", "choose another", "environments", name)
    if name := next((name for name in spec.prefixes.model_extra or {} if name not in spec.build_tools), None):
        raise Invalid(f"`tools` has no {name} to place", "add it there, or correct the name", "prefixes", name)
    if name := next((name for name in spec.env if name.upper() == "PATH"), None):
        raise Invalid("PATH is put together by cibake", "list your folders under `path`", "env", name)
    if sum(toolkit.default for toolkit in spec.cuda) > 1:
        raise Invalid("several CUDA toolkits are the default", "keep `default: true` on one", "cuda")
    if len({version_key(toolkit.version)[:2] for toolkit in spec.cuda}) < len(spec.cuda):
        raise Invalid("two CUDA toolkits share a minor version", "keep one of them", "cuda")
    files = {download.name for download in spec.downloads if download.kind == "file"}
    for index, step in enumerate(spec.run):
        if missing := sorted(set(step.inputs) - files):
            fix = "add it to `downloads`, with kind: file"
            raise Invalid(f"no download of a file is named {missing[0]}", fix, "run", index, "inputs")


def _names_its_sources(spec: SpecKeys) -> None:
    holders: list[tuple[tuple[str, ...], Model]] = [(("packages",), spec.packages)]
    holders += [(("environments", name), holder) for name, holder in spec.environments.items()]
    for at, holder in holders:
        for manager in (*PACKAGE_MANAGERS, "conda", "pip"):
            kind = "pypi" if manager == "pip" else manager
            for index, package in enumerate(getattr(holder, manager, [])):
                source = spec.sources.get(package.source)
                if package.source and (source is None or source.kind != kind):
                    problem = f"no {kind} source is named {package.source}"
                    raise Invalid(problem, "add it under `sources`", *at, manager, index)
