"""Builders that outlive a failed build: how one is kept, the scripts that enter and remove it, and when gc takes it."""

import json
import re
import shlex
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from filelock import FileLock

from cibake.base.errors import CibakeError, InputError, KeptBuilder
from cibake.base.files import write_atomically
from cibake.base.progress import Progress
from cibake.base.words import some
from cibake.catalog.collector import ABANDONED_AFTER, Leftover
from cibake.host.workspace import FailedBuilder, Workspace, end_processes
from cibake.project import Project
from cibake.targets.base import Target
from cibake.targets.workspaces import KEPT, clean_up_after, open_workspace, read_owner

_KIND = "builder"
_WHEN = "%Y-%m-%d %H:%M UTC"


@contextmanager
def build_workspaces(
    target: Target, image: str, progress: Progress, *, keep_on_failure: bool
) -> Iterator[Callable[[], AbstractContextManager[Workspace]]]:
    """Yields what opens each workspace of one build. An error that ends the build may get a `builder`."""
    if not keep_on_failure:
        yield partial(open_workspace, target)
        return
    failed: list[tuple[Workspace, FailedBuilder]] = []
    # A failed workspace stays open to the end of the build, so that an interrupt until then still removes it.
    with ExitStack() as until_the_end:

        @contextmanager
        def workspace() -> Iterator[Workspace]:
            with ExitStack() as own:
                space = own.enter_context(open_workspace(target))

                def keep(builder: FailedBuilder) -> None:
                    until_the_end.enter_context(own.pop_all())
                    failed.append((space, builder))

                yield replace(space, keep_builder=keep)

        try:
            yield workspace
        except CibakeError as error:
            try:
                error.builder = _keep(target.project, image, *failed[0]) if failed else None
            except OSError as hindrance:  # a full disk must not hide the error
                progress.warn(f"the builder is not kept: {hindrance}")
            raise


def _keep(project: Project, image: str, workspace: Workspace, builder: FailedBuilder) -> KeptBuilder:
    end_processes(workspace, but=builder.processes)
    enter, remove = workspace.folder / "enter", workspace.folder / "remove"
    shell, piped = shlex.join(builder.shell), shlex.join(builder.piped_shell)
    _write_script(enter, builder.env, *([f"[ -t 0 ] || exec {piped}"] if piped else []), f"exec {shell}")
    gc = [sys.executable, "-P", "-m", "cibake", "gc", "--builder", workspace.id, "--delete"]
    _write_script(remove, {**builder.env, "CIBAKE_CACHE": str(project.cache)}, "cd /", f"exec {shlex.join(gc)}")
    expires = (builder.deadline or datetime.now(UTC) + ABANDONED_AFTER).replace(microsecond=0)
    write_atomically(workspace.folder / KEPT, json.dumps({"image": image, "expires": expires.isoformat()}).encode())
    note = f"{builder.cost}\nAfter {expires:{_WHEN}}, `cibake gc --delete` removes it too.".lstrip()
    lines = shlex.quote(str(enter)), shlex.quote(str(remove))
    return KeptBuilder(workspace.id, *lines, builder.payloads, expires.isoformat(), note)


def _write_script(path: Path, env: Mapping[str, str | None], *lines: str) -> None:
    """It does the same in any shell and folder, whatever has been set there."""
    usage = """[ $# = 0 ] || { echo "${0##*/} takes no arguments" >&2; exit 2; }"""
    settings = [f"unset {name}" if text is None else f"export {name}={shlex.quote(text)}" for name, text in env.items()]
    path.touch(mode=0o700)
    path.write_text("\n".join(["#!/bin/sh", usage, *settings, *lines, ""]), encoding="utf-8", errors="surrogateescape")


def kept_builders(project: Project, targets: Collection[str], name: str | None) -> Iterator[Leftover]:
    """The project's, of that image or of all. Each is spared until it expires."""
    for folder in _folders(project):
        try:
            owner = read_owner(folder / "owner.json")
            if owner and (owner["home"] != str(project.home) or owner["target"] not in targets):
                continue
            record = json.loads((folder / KEPT).read_bytes())
            image, expires = record["image"], datetime.fromisoformat(record["expires"]).astimezone(UTC)
        except FileNotFoundError:  # it is being removed
            continue
        except (ValueError, TypeError, KeyError):
            if name is None:
                yield Leftover(_KIND, folder.name, "its record is damaged", partial(_remove, folder))
            continue
        if name not in (None, image):
            continue
        if expires <= datetime.now(UTC):
            why = f"it was kept from a failed build of {image} until {expires:{_WHEN}}"
            yield Leftover(_KIND, folder.name, why, partial(_remove, folder))
        else:
            why = f"it is kept from a failed build of {image} until {expires:{_WHEN}}; to enter it: "
            yield Leftover(_KIND, folder.name, why + shlex.quote(str(folder / "enter")), None)


def named_builder(project: Project, identifier: str) -> Leftover:
    """Of any project that shares the cache."""
    known = {folder.name: folder for folder in _folders(project)}
    if folder := known.get(re.sub("^cibake-", "", identifier.strip())):  # as its container or key pair is named
        return Leftover(_KIND, folder.name, "--builder names it", partial(_remove, folder))
    fix = f"choose from {some(known)}" if known else "nothing needs removing: this cache has none"
    raise InputError(f"there is no kept builder '{identifier}'", fix=fix)


def _folders(project: Project) -> list[Path]:
    return sorted(record.parent for record in project.cache.glob(f"workspaces/*/{KEPT}"))


def _remove(folder: Path) -> None:
    """If that fails, the builder stays on record, with its scripts."""
    with FileLock(lock := folder.with_suffix(".lock")):
        if (folder / "owner.json").exists():
            clean_up_after(folder)
        lock.unlink(missing_ok=True)
