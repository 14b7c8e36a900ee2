"""Errors that a user can act on. Each kind carries the exit code that the command line gives it."""

from typing import NamedTuple


class KeptBuilder(NamedTuple):
    """What `keep_on_failure` has left."""

    id: str
    enter: str  # these two are lines for a shell
    remove: str
    payloads: str  # where the builder has them
    expires: str  # in ISO 8601: from then on, `gc` removes it
    note: str  # what it costs, and when it goes

    def __str__(self) -> str:
        kept = f"The builder {self.id} is kept as the task left it, with the payloads in {self.payloads}"
        return f"{kept}\n  enter:  {self.enter}\n  remove: {self.remove}\n{self.note}"


class CibakeError(Exception):
    """What went wrong, where (`FILE:LINE`, if there is such a place) and what to do about it."""

    exit_code = 3
    builder: KeptBuilder | None = None

    def __init__(self, problem: str, *, fix: str | None = None, where: str | None = None) -> None:
        if not problem.strip() or problem.rstrip().endswith(":"):  # what was to be quoted has said nothing
            problem = f"{problem.strip()} no reason was given".lstrip()
        super().__init__(problem)
        self.problem = problem
        self.fix = fix
        self.where = where

    def __str__(self) -> str:
        text = f"{self.where}: {self.problem}" if self.where else self.problem
        text = f"{text}\n  fix: {self.fix}" if self.fix else text
        return f"{text}\n{self.builder}" if self.builder else text


class RefusedError(CibakeError):
    """An image or a gate said no."""

    exit_code = 1


class InputError(CibakeError):
    """A spec, lock, setting or argument is wrong."""

    exit_code = 2


class ToolError(CibakeError):
    """A tool, the network or the cloud failed."""

    exit_code = 3


class InUseError(Exception):
    """Something has come to need what `gc` planned to remove."""
