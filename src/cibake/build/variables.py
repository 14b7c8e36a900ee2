"""Turns a plan into the `cibake` variable that the roles read."""

import json
import re
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import Any

from cibake.base.model import digest
from cibake.base.values import version_key
from cibake.build.installers import agent_variables, vendor_variables
from cibake.build.staging import Inputs
from cibake.build.steps import early_env, early_path, step_variables, steps_of
from cibake.plan.access import late_path, protected_folders
from cibake.plan.plan import LINUX_SYSTEM_PATH, Fetched, Plan, Tool, Toolkit
from cibake.plan.tools import toolcache_root
from cibake.platforms.compatibility import header_folder
from cibake.platforms.tools import TOOLS, tool_row
from cibake.records import lock as groups
from cibake.records.lock import INTEGRATION, Payload
from cibake.spec.keys import DEFAULT_ENVIRONMENT

ROLES = "collections/ansible_collections/cibake/guest/roles"  # under playbooks/

# Where NVIDIA's wheels keep what is installed from them, and where that goes under the prefix.
_CUDA_LAYOUT = [(r"nvidia/[^/]+/bin/x86_64/(.+)", r"bin/x64/\1"), (r"nvidia/[^/]+/(?!.*__init__\.py$)(.+)", r"\1")]
_CUDA_FROM_CONDA = [(r"targets/[^/]+/(.+)", r"\1"), (r"(?:Library/)?(bin/.+)", r"\1")]
_LICENSE = r"(?i)[^/]+\.dist-info/(?:licenses/)?(licen[sc]e[^/]*)"


def playbook_variables(plan: Plan, inputs: Inputs, parts: Iterable[str]) -> dict[str, Any]:
    """Those of other parts are left out, so a role that reads beyond its part fails rather than goes stale."""
    variables = {
        "windows": plan.windows,
        "machine": plan.machine,
        "state": plan.state,
        "hold": plan.join(plan.state, "hold"),
        "user": plan.spec.user.model_dump() | {"groups": plan.groups, "home": plan.home, "system": plan.is_system},
    }
    if not plan.spec.windows.sysprep:  # every stage is sealed
        variables["sysprep"] = False
    for part in parts:
        variables |= PARTS[part](plan, inputs)
    return variables


def _system(plan: Plan, inputs: Inputs) -> dict[str, Any]:
    return {
        "debs": [inputs.payload(payload)["file"] for payload in plan.lock.group(groups.APT)],
        **_rpms(plan, inputs),
        "vc_runtime": _vc_runtime(plan, inputs),
        **vendor_variables(plan, inputs),
        "auto_updates": plan.spec.auto_updates,
        "defender_exclusions": plan.defender_exclusions,
        "long_paths": plan.spec.windows.long_paths,
    }


def _rpms(plan: Plan, inputs: Inputs) -> dict[str, Any]:
    payloads = plan.lock.group(groups.DNF)
    rpms = {
        "files": [inputs.payload(payload)["file"] for payload in payloads],
        "replaced": [name for payload in payloads for name in payload.replaces],
        "streams": dict(stream.split(":") for stream in plan.spec.module_streams),
    }
    return {"rpms": rpms} if plan.spec.system.package_manager == groups.DNF else {}


def _cuda(plan: Plan, inputs: Inputs) -> dict[str, Any]:
    return {"toolkits": [_toolkit(plan, inputs, toolkit) for toolkit in plan.toolkits]}


def _early(plan: Plan, inputs: Inputs) -> dict[str, Any]:
    if not (steps := steps_of(plan, ["early"])):
        return {"early": {}}
    used = [fetched for fetched in plan.downloads if any(fetched.download.name in step.inputs for step in steps)]
    run: list[dict[str, Any]] = [
        step_variables(plan, inputs, step, early_env(plan))
        | {"watch": watched(plan, "step", step.name) | {"prefixes": []}}
        for step in steps
    ]
    downloads = [_download(plan, inputs, fetched) for fetched in used]
    home_folders = _home_folders(plan, [fetched.to for fetched in used])
    return {"early": {"downloads": downloads, "home_folders": home_folders, "path": early_path(plan), "run": run}}


def _python(plan: Plan, inputs: Inputs) -> dict[str, Any]:
    cached = [{"folder": c.folder, "prefix": c.prefix, "shown": c.row.shown} for c in plan.toolcache.values()]
    return {
        "environments": [
            _environment(inputs, env.name, env.payloads, env.prefix, env.path)
            | {"python": env.python, "activate": plan.activates and env.name == DEFAULT_ENVIRONMENT}
            for env in plan.environments
        ],
        "toolcache": {"root": toolcache_root(plan.spec), "entries": cached} if cached else None,
    }


def _finish(plan: Plan, inputs: Inputs) -> dict[str, Any]:
    spec = plan.spec
    places = [*(fetched.to for fetched in plan.downloads), *(entry.to for entry in spec.files)]
    return {
        "tools": [_tool(plan, inputs, tool) for tool in plan.build_tools],
        "agent": agent_variables(plan, inputs),
        "docker": spec.docker and {"gpus": spec.has_container_toolkit},
        "home_folders": _home_folders(plan, [*places, *spec.writable, spec.container.workdir]),
        "downloads": [_download(plan, inputs, fetched) for fetched in plan.downloads],
        "files": [inputs.user_file(entry) for entry in spec.files],
        "path": plan.path,
        "late_path": late_path(plan),
        "protected": protected_folders(plan),
        "sshd": _sshd(plan, inputs),
        "user_path": plan.user_path,
        "activates": plan.activates,
        "env": plan.env,
        "service_env": {} if plan.windows else {"PATH": ":".join([*plan.path, *LINUX_SYSTEM_PATH])} | plan.env,
        "image_user": plan.image_user,
        "git_configs": plan.git_configs,
        "services": [service.model_dump(include={"name", "enabled"}) for service in spec.services],
        "writable": [plan.join(path) for path in spec.writable],
        "run": [
            step_variables(plan, inputs, step, plan.env) | {"watch": watched(plan, "step", step.name)}
            for step in steps_of(plan, ["finish"])
        ],
        "container": spec.container.model_dump(),
        "manifest": {"path": plan.env["CIBAKE_MANIFEST"], "content": manifest(plan)},
    }


# In order, by their tags in the playbooks. What is slow to install and seldom changes comes first.
PARTS = {"system": _system, "cuda": _cuda, "early": _early, "python": _python, "finish": _finish}


def idle_parts(plan: Plan) -> list[str]:
    holds = {"cuda": plan.toolkits, "early": plan.early_steps, "python": plan.environments}
    return [part for part, work in holds.items() if not work]


def manifest(plan: Plan) -> str:
    """What a job can read about the image that it runs on."""
    fields = {"group", "kind", "name", "version", "sha256"}
    document = {
        "format": 1,
        "name": plan.recipe.name,
        "os": plan.spec.os,
        "arch": plan.spec.arch,
        "target": plan.recipe.target,
        "tools": {tool.name: {"version": tool.version, "path": tool.program} for tool in plan.tools},
        "cuda": [{"version": kit.version, "prefix": kit.prefix, "default": kit.default} for kit in plan.toolkits],
        "environments": {env.name: {"prefix": env.prefix, "python": env.python} for env in plan.environments},
        "packages": [p.model_dump(include=fields) for p in plan.lock.payloads if p.group not in groups.BUILD_ONLY],
    }
    return json.dumps(document, indent=1) + "\n"


def archive_layout(tool: str, package: str, *, wheel: bool) -> list[tuple[str, str]]:
    """Where an archive's files go under the prefix. A vendor's own archive has one top folder."""
    if wheel:
        headers = (r"nvidia/[^/]+/include/(?!.*__init__\.py$)(.+)", rf"{header_folder(package)}/\1")
        layout = [headers, *_CUDA_LAYOUT] if tool == "cuda" else TOOLS.get(package, TOOLS[tool]).layout
        return [*layout, (_LICENSE, rf"licenses/{package}/\1")]
    return [(r"[^/]+/(LICENSE[^/]*)", rf"licenses/{package}/\1"), (r"[^/]+/(.+)", r"\1")]


def _tool(plan: Plan, inputs: Inputs, tool: Tool) -> dict[str, Any]:
    payloads = plan.lock.group(group := groups.tool_group(tool.key or tool.name))
    if tool_row(tool.key or tool.name).layout:
        return _wheel(inputs, payloads[0], tool.name, tool.prefix)
    sha256 = digest([payload.sha256 for payload in payloads])
    identity: dict[str, Any] = {
        "group": group,
        "name": tool.name,
        "version": tool.version,
        "sha256": sha256,
        "links": tool.links,
    }
    identity["texts"] = tool_row(tool.key or tool.name).files.get(plan.spec.family, {})
    return inputs.conda_prefix(payloads, tool.prefix) | identity


def _wheel(inputs: Inputs, payload: Payload, tool: str, prefix: str) -> dict[str, Any]:
    return {**inputs.payload(payload), "to": prefix, "rename": archive_layout(tool, payload.name, wheel=True)}


def _environment(inputs: Inputs, name: str, payloads: list[Payload], prefix: str, path: list[str]) -> dict[str, Any]:
    conda = [payload for payload in payloads if payload.kind == "conda"]
    return {
        **inputs.conda_prefix(conda, prefix),
        "group": payloads[0].group,
        "name": name,
        "sha256": digest([payload.sha256 for payload in payloads]),
        "path": path,
        "packages": [(payload.name, payload.version) for payload in conda],
        "wheels": [inputs.payload(payload) for payload in payloads if payload.kind == "pypi"],
    }


def _toolkit(plan: Plan, inputs: Inputs, toolkit: Toolkit) -> dict[str, Any]:
    # A conda prefix's lib/ also holds its own libstdc++, which must stay out of the system's search.
    root = plan.join(toolkit.prefix, f"targets/{plan.spec.architecture.cuda}-linux" if toolkit.on_conda else "")
    archives = [_wheel(inputs, p, "cuda", root) for p in toolkit.payloads if p.kind == "pypi"]
    archives += [entry for p in toolkit.payloads for entry in _redist(plan, inputs, toolkit, p)]
    conda = [payload for payload in toolkit.payloads if payload.kind == "conda"]
    if not toolkit.on_conda:
        archives += [_conda_files(inputs, payload, root, _CUDA_FROM_CONDA) for payload in conda]
    return {
        "prefix": toolkit.prefix,
        "default": toolkit.default,
        "archives": archives,
        "environments": [_environment(inputs, "cuda", conda, toolkit.prefix, toolkit.path)] if toolkit.on_conda else [],
        "libraries": plan.join(root, "lib"),
    }


def _conda_files(inputs: Inputs, payload: Payload, to: str, rename: list[tuple[str, str]]) -> dict[str, Any]:
    """Some files of one conda package, outside any environment."""
    return inputs.payload(payload) | inputs.conda_prefix([payload], to) | {"sha256": payload.sha256, "rename": rename}


def _redist(plan: Plan, inputs: Inputs, toolkit: Toolkit, payload: Payload) -> list[dict[str, Any]]:
    """Lays one of NVIDIA's archives out as its installer would."""
    if payload.kind != "url":
        return []
    licence, rest = archive_layout("cuda", payload.name, wheel=False)
    beside = "bin/x64" if version_key(toolkit.version)[0] >= 13 else "bin"  # the toolkit's DLLs moved in CUDA 13
    rename = [
        licence,
        (r"[^/]+/lib/([^/]+\.lib)", r"lib/x64/\1"),
        (r"[^/]+/lib/(?:x64/)?([^/]+\.dll)", rf"{beside}/\1"),
    ]
    if payload.name == "cudnn":
        rename.append((r"[^/]+/bin/(?:x64/)?([^/]+\.dll)", rf"{beside}/\1"))
    rename += [(rf"[^/]+/({INTEGRATION}/.+)", r"extras/\1"), rest]
    entries = [{**inputs.payload(payload), "to": toolkit.prefix, "rename": rename}]
    if payload.name == INTEGRATION and plan.visual_studio:
        for index, folder in enumerate(plan.visual_studio.all_customizations):
            place = {"to": folder, "rename": [(r".+/MSBuildExtensions/(.+)", r"\1")]}
            entries.append({**inputs.payload(payload), "name": f"{INTEGRATION}-msbuild{index or ''}", **place})
    return entries


def _vc_runtime(plan: Plan, inputs: Inputs) -> list[dict[str, Any]]:
    """The DLLs that Microsoft's redistributable puts in System32, from conda-forge's package of them."""
    return [
        _conda_files(inputs, payload, "C:\\Windows\\System32", [(r"[^/]+\.dll", r"\g<0>")])
        for payload in plan.lock.group(groups.VC_RUNTIME)
        if payload.kind == "conda"
    ]


def _sshd(plan: Plan, inputs: Inputs) -> dict[str, Any] | None:
    if not (plan.spec.windows.sshd and (payload := plan.vendor("openssh"))):
        return None
    return {**inputs.payload(payload), "to": "C:\\Program Files\\OpenSSH", "rename": [(r"[^/]+/(.+)", r"\1")]}


def _download(plan: Plan, inputs: Inputs, fetched: Fetched) -> dict[str, Any]:
    download = fetched.download
    entry: dict[str, Any] = {"kind": download.kind, "to": fetched.to}
    entry |= inputs.archive(fetched.payload) if download.kind == "archive" else inputs.payload(fetched.payload)
    if download.kind == "installer":
        entry["watch"] = watched(plan, "installer", download.name)
        return entry | download.model_dump(include={"args", "ok_codes", "reboot_codes", "timeout"})
    if download.kind == "file":
        assert fetched.to
        name = re.split(r"[\\/]", fetched.to)[-1]
        return entry | {"to": plan.join(fetched.to.removesuffix(name)), "single": name, "mode": download.mode}
    return entry | {"rename": [(rf"(?:[^/]+/){{{download.strip}}}(.+)", r"\1")], "mode": download.mode}


def _home_folders(plan: Plan, places: Iterable[str | None]) -> list[str]:
    """The folders on the way to what the spec puts in the job's home. Were they root's, a job could not add to them."""
    if plan.windows:
        return []
    above = {folder for place in places if place for folder in PurePosixPath(place).parents}
    return sorted(str(folder) for folder in above if PurePosixPath(plan.home) in folder.parents)


def watched(plan: Plan, kind: str, name: str) -> dict[str, Any]:
    """What is compared before and after a role, an installer or a step of the user's."""
    named = [plan.env[variable] for variable in ("TMPDIR", "TEMP", "TMP", "RUNNER_TEMP") if variable in plan.env]
    return {
        "by": f"the {kind} `{name}`",
        "prefixes": [env.prefix for env in plan.environments],
        "user": plan.user,
        "home": plan.home,
        "temp": [*(["C:\\Windows\\Temp"] if plan.windows else ["/tmp", "/var/tmp"]), *named],
    }
