"""Who may change the folders on a Windows machine's PATH, which is SYSTEM's too."""

from collections.abc import Iterable
from pathlib import PureWindowsPath

from cibake.plan.payloads import installed_roots
from cibake.plan.plan import Plan

_TOOLS = "C:\\tools"
_LEFT_TO_WINDOWS = ("C:/Program Files", "C:/Program Files (x86)", "C:/Windows", "C:/Users")


def is_within(path: str, folders: Iterable[str]) -> bool:
    return any(map(PureWindowsPath(path).is_relative_to, folders))


def job_folders(plan: Plan) -> list[str]:
    """The trees that the spec gives to jobs."""
    return [*plan.spec.writable, plan.home, *([plan.agent.folder] if plan.agent else [])]


def late_path(plan: Plan) -> list[str]:
    """Jobs may change the agent's folder, so it must not hide a program of Windows."""
    agent = plan.agent if plan.windows and plan.machine else None
    return [agent.folder] if agent and agent.folder in plan.path else []


def protected_folders(plan: Plan) -> list[str]:
    """A whole prefix, since a program there loads more than what is on PATH."""
    if not (plan.windows and plan.machine):
        return []
    prefixes = [_TOOLS, *installed_roots(plan)]
    trees = [next((prefix for prefix in prefixes if is_within(folder, [prefix])), folder) for folder in plan.path]
    exempt = [*_LEFT_TO_WINDOWS, *job_folders(plan)]
    below_a_drive = [tree for tree in trees if PureWindowsPath(tree).name]
    return list(dict.fromkeys([plan.state, *(tree for tree in below_a_drive if not is_within(tree, exempt))]))
