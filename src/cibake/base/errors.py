"""Errors that a user can act on. Each kind carries the exit code that the command line gives it."""


class CibakeError(Exception):
    """What went wrong, where (`FILE:LINE`, if there is such a place) and what to do about it."""

    exit_code = 3

    def __init__(self, problem: str, *, fix: str | None = None, where: str | None = None) -> None:
        if not problem.strip() or problem.rstrip().endswith(":"):  # what was to be quoted has said nothing
            problem = f"{problem.strip()} no reason was given".lstrip()
        super().__init__(problem)
        self.problem = problem
        self.fix = fix
        self.where = where

    def __str__(self) -> str:
        text = f"{self.where}: {self.problem}" if self.where else self.problem
        return f"{text}\n  fix: {self.fix}" if self.fix else text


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
