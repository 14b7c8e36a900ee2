"""The program that builds and runs containers: what Podman and Docker have in common."""

import json
import os
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, ClassVar

from cibake.base.errors import ToolError
from cibake.host import tools
from cibake.project import Project

Word = str | os.PathLike[str]
Done = subprocess.CompletedProcess[str]


class Engine(ABC):
    name: ClassVar[str]
    title: ClassVar[str]
    gpus: ClassVar[str]  # the option of `run` that shows a container the machine's GPUs
    reads_folders: ClassVar[bool]  # whether it loads an image from a folder of layers, or needs one archive

    def __init__(self, project: Project) -> None:
        self.path = tools.require(self.name, why="to build and run containers")
        self.env = dict(os.environ)

    @classmethod
    def arguments(cls, *words: Word) -> list[Word]:
        """They are written for Podman."""
        return list(words)

    def has_failed(self, words: Iterable[Word], done: Done) -> bool:
        return done.returncode != 0

    def error(self, command: Word, said: str) -> ToolError:
        fix = f"`cibake doctor --target container` checks this machine's {self.title}"
        return ToolError(f"{self.name} {command} failed: {said}", fix=fix)

    def run(self, *args: Word, check: bool = True) -> Done:
        done = tools.capture([self.path, *self.arguments(*args)], env=self.env)
        if check and self.has_failed(args, done):
            raise self.error(args[0], tools.said(done))
        return done

    def inspect(self, image: str) -> dict[str, Any]:
        return dict(json.loads(self.run("image", "inspect", "--", image).stdout)[0])

    def inspect_all(self, kind: str) -> list[dict[str, Any]]:
        """Every `image` or `container`, but for any that goes meanwhile."""
        found = sorted(set(self.run(kind, "ls", "--all", "--quiet", "--no-trunc").stdout.split()))
        return list(json.loads(self.run(kind, "inspect", *found, check=False).stdout or "[]")) if found else []

    def image_id(self, image: str) -> str | None:
        """None if it is not here."""
        done = self.run("image", "inspect", "--format={{.Id}}", "--", image, check=False)
        if done.returncode == 0:
            return done.stdout.strip().removeprefix("sha256:")
        self.run("ps", "--quiet")  # raises if it is the engine that is out of order
        return None

    @property
    def ids_are_manifests(self) -> bool:
        """Whether it names an image by the digest of its manifest, and not by that of its configuration."""
        return False

    @abstractmethod
    def has_gpu(self) -> bool:
        """Whether this machine has one, and NVIDIA's container toolkit offers it to the engine."""

    @abstractmethod
    def as_root(self) -> list[str]:
        """What starts a program in a user namespace in which this user is root, unless it is root already."""

    @abstractmethod
    def run_in_folder(self, root: Path, options: Sequence[str], program: str) -> Done:
        """Runs a container whose root is that folder, for a trial that needs no image."""

    @abstractmethod
    def untag(self, name: str) -> None:
        """The image stays, even if that was its last name."""

    @abstractmethod
    def push(self, image: str, reference: str) -> tuple[Done, str]:
        """Also returns the digest that the registry knows it by, which is not its local one."""
