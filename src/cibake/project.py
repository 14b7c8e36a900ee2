"""Where a project keeps its specs, state and downloads."""

import os
import re
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Self

from cibake.base import resources
from cibake.base.errors import InputError
from cibake.settings import Settings, read_settings

NAME = re.compile(r"[a-z0-9]+(?:[._-][a-z0-9]+)*")
SPEC_SUFFIXES = (".yaml", ".yml")


def cache_folder() -> Path:
    if chosen := os.environ.get("CIBAKE_CACHE"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "cibake"


def find_spec(folder: Path, name: str) -> Path | None:
    found = [path for suffix in SPEC_SUFFIXES if (path := folder / f"{name}{suffix}").is_file()]
    if len(found) > 1:
        raise InputError(f"both {found[0].name} and {found[1].name} exist", where=str(folder), fix="keep one")
    return found[0] if found else None


def spec_names(folder: Path) -> list[str]:
    return sorted({path.stem for suffix in SPEC_SUFFIXES for path in folder.glob(f"*{suffix}")})


@dataclass(frozen=True)
class Project:
    root: Path
    home: Path  # state: the catalog, logs and Wine prefixes
    cache: Path  # downloads, shared between projects
    settings: Settings

    @classmethod
    def open(cls, root: Path | str | None = None) -> Self:
        root = Path(root or Path.cwd()).absolute()
        home = Path(os.environ.get("CIBAKE_HOME") or root / ".cibake").expanduser().absolute()
        return cls(root, home, cache_folder(), read_settings(root / "cibake.toml"))

    @property
    def images(self) -> Path:
        return self.root / "images"

    @property
    def own_folders(self) -> list[Path]:
        """What cibake writes, and so leaves out of a job's workspace."""
        return [self.home.resolve(), self.cache.resolve()]

    def spec_path(self, name: str) -> Path:
        """The project's spec of that name, or else the shipped one."""
        if not NAME.fullmatch(name):
            raise InputError(
                f"'{name}' cannot name an image",
                fix="give the spec's name without folder or ending, in lower-case letters, digits and . _ -",
            )
        if found := find_spec(self.images, name) or find_spec(resources.IMAGES, name):
            return found
        known = sorted({*spec_names(self.images), *spec_names(resources.IMAGES)})
        close = get_close_matches(name, known, n=1)
        hint = f"did you mean {close[0]}?" if close else f"write it, or choose from {', '.join(known)}"
        raise InputError(f"there is no spec images/{name}.yaml", fix=hint)

    def lock_path(self, name: str) -> Path:
        """Where `cibake lock` writes."""
        return self.images / f"{name}.lock"

    def existing_lock(self, name: str) -> Path | None:
        """The project's lock, or the shipped one where the spec is the shipped one too."""
        if not NAME.fullmatch(name):
            return None
        folders = [self.images] if find_spec(self.images, name) else [self.images, resources.IMAGES]
        return next((path for folder in folders if (path := folder / f"{name}.lock").is_file()), None)

    def log_path(self, stem: str) -> Path:
        (self.home / "logs").mkdir(parents=True, exist_ok=True)
        return self.home / "logs" / f"{stem}.log"

    def shown(self, path: Path) -> str:
        """A path as a message gives it."""
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)
