"""What dead builds left on this machine, whatever their target: workspaces, half-made cache entries and logs."""

import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import timedelta
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from cibake.base.errors import ToolError
from cibake.base.files import remove_tree
from cibake.catalog.collector import ABANDONED_AFTER, CACHE_ENTRY, Leftover
from cibake.host.cache import FOLDERS
from cibake.project import Project
from cibake.targets.workspaces import KEPT, read_owner, sweep

_RESUMABLE = ("*/.*.partial", *(f".{name}.partial" for name in FOLDERS), "store/partial/*")  # each has a lock beside it
_SCRATCH = ("assembled/.linking-*", "bases/*/")


def dead_workspaces(project: Project, targets: Collection[str]) -> Iterator[Leftover]:
    for record in sorted(project.cache.glob("workspaces/*/owner.json")):
        if record.with_name(KEPT).exists():
            continue
        with suppress(Timeout, OSError):
            owner = read_owner(record)
            if not owner or (owner["home"] == str(project.home) and owner["target"] in targets):
                with FileLock(record.parent.with_suffix(".lock"), blocking=False):
                    why = f"its {owner['target']} build or boot has died" if owner else "its record is damaged"
                yield Leftover("workspace", record.parent.name, why, partial(_sweep, record.parent))


def _sweep(folder: Path) -> None:
    sweep(folder.parent)
    if folder.exists():
        raise ToolError(f"cannot clean up after {folder}", fix="see what is wrong with: cibake doctor")


def unfinished_cache_entries(project: Project) -> Iterator[Leftover]:
    for pattern in (*_RESUMABLE, *_SCRATCH):
        remove = _remove_unclaimed if pattern in _RESUMABLE else remove_tree
        for path in sorted(project.cache.glob(pattern)):
            if path.suffix != ".lock" and _is_older(path, ABANDONED_AFTER):
                yield Leftover(CACHE_ENTRY, str(path), "it was never finished", partial(remove, path))


def _remove_unclaimed(path: Path) -> None:
    """A build may have taken the entry up again since it was listed."""
    try:
        with FileLock(path.with_name(f"{path.name.removesuffix('.partial')}.lock"), blocking=False):
            if _is_older(path, ABANDONED_AFTER):
                remove_tree(path)
    except Timeout:
        raise ToolError(f"a build has taken {path} up again", fix="leave it") from None


def old_logs(project: Project, recorded: Collection[str], days: int) -> Iterator[Leftover]:
    """Those of verifications, failed builds and bisections. A release's own goes with it."""
    age = max(timedelta(days=min(days, timedelta.max.days)), ABANDONED_AFTER)
    for path in sorted([*project.home.glob("logs/*.log"), *project.home.glob("logs/bisect-*.json")]):
        if path.name not in recorded and _is_older(path, age):
            yield Leftover("log", project.shown(path), "no release records it", partial(path.unlink, missing_ok=True))


def _is_older(path: Path, age: timedelta) -> bool:
    try:
        return time.time() - path.lstat().st_mtime > age.total_seconds()
    except FileNotFoundError:
        return False
