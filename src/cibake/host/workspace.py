"""The scratch space of one build or boot."""

import json
import os
import signal
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from cibake.base.files import write_atomically
from cibake.base.retry import attempts

MARK = "CIBAKE_WORKSPACE"


@dataclass(frozen=True)
class FailedBuilder:
    """How to reach the machine on which a task has failed, once the build is over."""

    shell: Sequence[str]  # the command that opens a shell there
    payloads: str  # where it has them
    piped_shell: Sequence[str] = ()  # if that command is another without a terminal
    env: Mapping[str, str | None] = field(default_factory=dict)  # what leads to its engine or account; None unsets
    processes: Collection[int] = ()  # those that it cannot do without
    deadline: datetime | None = None
    cost: str = ""  # a sentence, if it costs money


@dataclass(frozen=True)
class Workspace:
    id: str
    folder: Path  # in the cache, so that payloads can be linked rather than copied
    private: Path  # for keys and sockets: only this user reads it, and its path is short and plain
    keep_builder: Callable[[FailedBuilder], None] | None = None  # only if the user has asked for that

    @property
    def env(self) -> dict[str, str]:
        """Every process started for this workspace gets these, and is found by them at clean-up."""
        return {MARK: self.id, "TMPDIR": str(self.private)}

    def keep_artifact(self) -> None:
        """What was built must outlive the workspace."""
        (self.folder / "keep").touch()

    @contextmanager
    def recording(self, name: str, artifact: str) -> Iterator[None]:
        """If the block is cut short, the artifact stays only if that image's catalog has come to hold it."""
        write_atomically(self.folder / "recording", json.dumps([name, artifact]).encode())
        yield
        (self.folder / "recording").rename(self.folder / "keep")


def end_processes(workspace: Workspace, but: Collection[int] = ()) -> None:
    mark = f"{MARK}={workspace.id}".encode()
    for _ in attempts(f"processes of {workspace.id} are still running", [0.05] * 100):
        found = False
        for environ in Path("/proc").glob("[0-9]*/environ"):
            with suppress(OSError):
                if mark in environ.read_bytes().split(b"\0") and int(environ.parent.name) not in but:
                    os.kill(int(environ.parent.name), signal.SIGKILL)
                    found = True
        if not found:
            return
