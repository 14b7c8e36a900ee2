"""How long-running work tells its caller where it is."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from cibake.base.words import loggable

_log = logging.getLogger(__name__)
Advance = Callable[[int], object]  # takes how much more is done; any thread may call it


class Progress:
    """Logs each event, and prints nothing. A subclass that calls `super()` keeps the log."""

    def stage(self, name: str) -> None:
        """A new stage has begun."""
        _log.info(loggable(name))

    def detail(self, text: str) -> None:
        """A step within the current stage."""
        _log.info(loggable(text))

    def warn(self, text: str) -> None:
        """Something that the user should know, but that does not stop the work."""
        _log.warning(loggable(text))

    def status(self, text: str) -> None:
        """A step that matters only while it runs, since its result is given later."""
        self.detail(text)

    def bar(self, title: str, total: int | None, *, in_bytes: bool = False) -> AbstractContextManager[Advance]:
        """Work that can be counted, for as long as the block lasts. `total` is None if it is not known."""
        return nullcontext(lambda amount: None)


SILENT = Progress()
