"""Writes what Ansible reads in a build: its inventory, variables and settings."""

import json
import os
import shlex
import sys
from pathlib import Path
from typing import Any

from cibake.base import resources
from cibake.build.builder import Job
from cibake.build.render import render, unsafe_yaml
from cibake.build.staging import Inputs, Staging
from cibake.build.steps import secret_variables
from cibake.build.variables import PARTS, ROLES, idle_parts, playbook_variables, watched
from cibake.downloads.galaxy import install_collections
from cibake.project import Project
from cibake.records.lock import COLLECTIONS
from cibake.records.lock_file import relock_command
from cibake.records.requirements import REQUIREMENTS, uses_collections
from cibake.spec.model import Spec
from cibake.transport.ssh import make_key

_USUAL_COLLECTIONS = "~/.ansible/collections:/usr/share/ansible/collections"
# Ansible forks for each task, and at Python's usual threshold spends a tenth of its time searching for garbage.
_PLAYBOOK = "import gc; gc.set_threshold(100_000); from ansible.cli.playbook import main; main()"


def write_script(path: Path, *command: str, before: str = "") -> None:
    """A program that runs `command` with its own arguments added, after the shell lines `before`."""
    path.parent.mkdir(exist_ok=True)
    path.write_text(f'#!/bin/sh\n{before}exec {shlex.join(command)} "$@"\n')
    path.chmod(0o755)


def write_inventory(job: Job, guest: str, host: dict[str, Any]) -> None:
    host = {"ansible_python_interpreter": job.bundle.python(guest)} | host
    (job.workspace.private / "inventory.json").write_text(json.dumps({"all": {"hosts": {"image": host}}}))


def _write_proxy_key(path: Path) -> None:
    """For Packer's SSH proxy, which nothing uses. Left to itself, Packer takes half a second to make RSA keys."""
    path.with_suffix(".pub").write_text(make_key(path))
    make_key(path)  # replaces the private half of that one, so nobody can log in


def _role_folders(project: Project, spec: Spec, private: Path) -> dict[Path, Path]:
    """Links to the folders that hold the project's roles. Ansible would expand a `{{` in their own paths."""
    root = project.root
    folders = dict.fromkeys([root / "roles", *((root / role.role).parent for role in spec.roles)])
    return {private / f"roles-{number}": folder for number, folder in enumerate(folders)}


def _without_commas(role: Path, spare: Path) -> Path:
    """Ansible takes a role's name with a comma for an old form of requirement, so such a role gets a link."""
    if "," not in str(role):
        return role
    spare.mkdir()
    (link := spare / role.name.replace(",", "_")).symlink_to(role)
    return link


def link_folders(project: Project, spec: Spec, private: Path, *, roles: bool = True) -> None:
    # Through a link, so that no path in the template depends on where cibake is installed.
    (private / "playbooks").symlink_to(resources.PLAYBOOKS)
    for link, folder in _role_folders(project, spec, private).items():
        if roles and folder.is_dir():
            link.symlink_to(folder)


def _install_locked_collections(job: Job) -> None:
    project, plan = job.project, job.plan
    if job.files is None:
        return
    if files := [job.files[payload.sha256] for payload in plan.lock.group(COLLECTIONS)]:
        install_collections(project, files, job.workspace.private / "collections")
    elif uses_collections(project, plan.spec) and REQUIREMENTS not in plan.lock.asked:
        relock = relock_command(project, plan.recipe.name, plan.spec, plan.recipe.target)
        job.progress.warn(f"the lock does not pin {REQUIREMENTS}, so it is not installed; run `{relock}` to pin it")


def prepare_ansible(
    job: Job, *, guest: str, payloads: str, host: dict[str, Any], extra: dict[str, Any] | None = None
) -> dict[str, Any]:
    """Stage the payloads, and return the values for the template's Ansible provisioner.

    `guest` and `payloads` are where the guest sees the bundle and `job.payloads`. `host` holds the connection's
    variables, and `extra` adds to the `cibake` variable.
    """
    private, plan = job.workspace.private, job.plan
    staging = Inputs(job.project, plan, payloads)
    if job.files is not None:
        staging = Staging(job.project, plan, job.files, job.payloads, payloads, job.in_place)
    variables = playbook_variables(plan, staging, PARTS if job.twice else job.stage.parts)
    variables |= {
        "guest": job.bundle.command(guest),
        "user_roles": str(private / "roles.yml") if plan.spec.roles else None,
    } | (extra or {})
    roles = [
        {
            "path": str(_without_commas(job.project.root / role.role, private / f"role-{number}")),
            "vars": role.vars,
            "watch": watched(plan, "role", Path(role.role).name),
        }
        for number, role in enumerate(plan.spec.roles)
    ]
    (private / "roles.yml").write_text(render("ansible/roles.yml.j2", roles=roles), encoding="utf-8")
    (private / "variables.yml").write_text(f"cibake: {unsafe_yaml(variables)}\n", encoding="utf-8")
    if job.stage.last:
        _install_locked_collections(job)
    write_inventory(job, guest, host)
    (private / "ansible.cfg").write_text(render("ansible/ansible.cfg.j2", private=private))
    link_folders(job.project, plan.spec, private, roles=job.stage.last)
    write_script(private / "bin" / "ansible-playbook", sys.executable, "-P", "-c", _PLAYBOOK)
    _write_proxy_key(private / "proxy")
    arguments = ["--extra-vars", f"@{private / 'variables.yml'}"]
    # Ansible takes a thirtieth of a second to skip each task.
    busy = [part for part in job.stage.parts if part not in idle_parts(plan)]
    return {
        "command": private / "bin" / "ansible-playbook",
        "playbook": private / "playbooks" / f"{plan.spec.family}.yml",
        "inventory": private / "inventory.json",
        "proxy_key": private / "proxy",
        "runs": [[*arguments, "--tags", ",".join(busy)], *([arguments] if job.twice else [])],
    }


def seal_run(ansible: dict[str, Any]) -> dict[str, Any]:
    """The values for the provisioner that seals a machine, from those that `prepare_ansible` returned."""
    return ansible | {"playbook": ansible["playbook"].with_name("seal.yml"), "runs": ansible["runs"][-1:]}


def ansible_environment(job: Job) -> dict[str, str]:
    settings = ansible_settings(job.project, job.plan.spec, job.workspace.private)
    return settings | secret_variables(job.plan, job.stage.parts)


def ansible_settings(project: Project, spec: Spec, private: Path) -> dict[str, str]:
    """Of the user's own Ansible settings, only where to find roles and collections carries over."""
    root = project.root
    installed = os.environ.get("ANSIBLE_COLLECTIONS_PATH", _USUAL_COLLECTIONS)
    collections = [private / "playbooks/collections", private / "collections", root / "collections", installed]
    # Ours come last, so that a bare name such as `cuda` means ours only where the user has no role of that name.
    projects, *others = _role_folders(project, spec, private)
    roles = [projects, os.environ.get("ANSIBLE_ROLES_PATH", "~/.ansible/roles"), *others]
    roles += [private / "playbooks" / ROLES, private / "playbooks/role_aliases"]
    return {
        "ANSIBLE_CONFIG": str(private / "ansible.cfg"),
        "ANSIBLE_HOME": str(private / "ansible"),
        "ANSIBLE_COLLECTIONS_PATH": ":".join(map(str, collections)),
        "ANSIBLE_ROLES_PATH": ":".join(map(str, roles)),
        "LC_ALL": "C.UTF-8",
    }
