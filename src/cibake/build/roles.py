"""Checks that Ansible can load a spec's roles, whichever target they are for."""

import json
import os
import re
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from cibake.base.errors import CibakeError, InputError, ToolError
from cibake.base.progress import Progress
from cibake.build.ansible import ansible_settings, link_folders
from cibake.downloads.fetch import fetch
from cibake.downloads.galaxy import download_collections, install_collections
from cibake.host.tools import capture, said
from cibake.project import Project
from cibake.records.lock import COLLECTIONS, Payload, Section
from cibake.records.requirements import REQUIREMENTS, asked_collections, read_requirements
from cibake.spec.model import Spec

_FOR_WINDOWS = re.compile(r"\w+\.windows|chocolatey\.\w+")
Problem = dict[str, Any]  # as role_loader.py writes it


def check_roles(
    project: Project, spec: Spec, indexes: list[int], sections: Iterable[Section], progress: Progress, offline: bool
) -> None:
    """Collections are taken from the first of the lock's `sections` that pins today's requirements."""
    roles = [(i, {"path": str(project.root / spec.roles[i].role), "vars": spec.roles[i].vars}) for i in indexes]
    asked = asked_collections(project, spec).items()
    locked = next((each.group(COLLECTIONS) for each in sections if asked <= each.asked.items()), []) if asked else []
    problems = _load(project, spec, roles, locked, offline)
    if asked and not locked and any(problem["collection"] for problem in problems):
        try:
            if offline:
                raise ToolError("the lock pins no collection, and nothing may be downloaded")
            listed = read_requirements(project)
            found = download_collections(project, listed) if listed else []
        except ToolError as failure:
            progress.warn(f"the roles' use of the collections in {REQUIREMENTS} is not checked: {failure.problem}")
            problems = [problem for problem in problems if not problem["collection"]]
        else:
            problems = _load(project, spec, roles, found, offline)
    for problem in problems:
        error = _explain(project, spec, problem)
        # Public roles have files for other systems, which need what this project may never install.
        ours = spec.family == "windows" and _FOR_WINDOWS.fullmatch(problem["collection"] or "")
        if problem["certain"] or ours or not (problem["collection"] or problem["lacks"]):
            raise error
        progress.warn(f"{error.where}: {error.problem}; the build fails if it gets there")


def _load(project: Project, spec: Spec, roles: object, collections: list[Payload], offline: bool) -> list[Problem]:
    with tempfile.TemporaryDirectory() as folder:
        private = Path(folder)
        link_folders(project, spec, private)
        (private / "ansible.cfg").touch()
        if collections:
            files = fetch(project, spec, collections, offline=offline).values()
            install_collections(project, files, private / "collections")
        env = {name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")}
        env |= ansible_settings(project, spec, private)
        argv = [sys.executable, "-P", "-W", "ignore", "-m", "cibake.build.role_loader"]
        done = capture(argv, cwd=private, env=env, input=json.dumps(roles))
    if done.returncode:
        reason = said(done).rpartition("\n")[2]
        raise ToolError(
            f"Ansible could not load the roles: {reason}", fix="try them with `ansible-playbook --syntax-check`"
        )
    problems: list[Problem] = json.loads(done.stdout)
    return problems


def _explain(project: Project, spec: Spec, problem: Problem) -> CibakeError:
    where, text, fix = spec.where("roles", problem["role"]), problem["message"], "correct that line"
    if problem["file"] and problem["line"]:
        where = f"{project.shown(Path(problem['file']))}:{problem['line']}"
    if collection := problem["collection"]:
        text = f"{problem['module'] or 'that role'} is in the collection {collection}, which is not installed"
        fix = f"list {collection} in {REQUIREMENTS}, or correct the name"
    elif problem["module"]:
        text, fix = f"Ansible has no module or action named {problem['module']}", "correct its name"
    return InputError(f"the role {Path(spec.roles[problem['role']].role).name}: {text}", where=where, fix=fix)
