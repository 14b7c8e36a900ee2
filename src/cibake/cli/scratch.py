"""A command's temporary files, and which disk is full when there is no room for them."""

import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from cibake.base.errors import CibakeError, ToolError
from cibake.base.files import remove_tree, require_temp_space, temp_folder
from cibake.project import Project

_PREFIX = "cibake-scratch-"


@contextmanager
def scratch_folder() -> Iterator[None]:
    require_temp_space()
    usual = tempfile.gettempdir()
    folder = Path(usual, _PREFIX + secrets.token_hex(4))
    with FileLock(f"{folder}.lock"):
        try:
            folder.mkdir(mode=0o700)
            _sweep(folder)
            tempfile.tempdir = str(folder)
            yield
        finally:
            tempfile.tempdir = usual
            _remove(folder)


def _sweep(own: Path) -> None:
    for folder in set(own.parent.glob(_PREFIX + "[0-9a-f]" * 8)) - {own}:
        with suppress(OSError):  # a lock that is held is one
            if folder.lstat().st_uid == own.stat().st_uid:
                with FileLock(f"{folder}.lock", blocking=False):
                    _remove(folder)


def _remove(folder: Path) -> None:
    remove_tree(folder)
    with suppress(OSError):  # Windows cannot delete it while it is held
        os.unlink(f"{folder}.lock")


# Podman 4 hides the cause when it cannot write a layer to its scratch folder.
_FULL = re.compile(r"no space left on device|disk quota exceeded|storing layer \S+ to file", re.IGNORECASE)


def explain_full_disk(error: CibakeError) -> CibakeError:
    """Any other error comes back as it is."""
    if not (isinstance(error, ToolError) and _FULL.search(error.problem)):
        return error
    places: dict[str, Path] = {}
    with suppress(CibakeError, OSError):
        project = Project.open()
        places |= {"CIBAKE_CACHE": project.cache, "CIBAKE_HOME": project.home}
        places["TMPDIR"] = temp_folder()
    lines = ["free some space, as `cibake gc --delete` does, in one of these or in the store that holds the images"]
    for variable, path in places.items():
        with suppress(OSError):
            lines.append(f"{variable} is {path}, with {shutil.disk_usage(path).free / 1e6:,.0f} MB free")
    lines += [error.fix] if error.fix and "log" in error.fix else []
    error.fix = "\n       ".join(lines)
    return error
