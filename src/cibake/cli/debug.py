"""`--debug`: prints cibake's log of programs, requests and retries."""

import logging
import os
import re

from cibake.base.words import loggable, printable
from cibake.cli import terminal
from cibake.guest.secrets import mask

_SECRET_NAME = re.compile(r"(?i)token|secret|passw|credential|(^|_)(key|pat|auth)(_|$)")
_NAMES_A_PLACE = re.compile(r"(?i)_(file|path|dir|sock|ur[il])$")
_SHORTEST = 8  # a shorter value turns up in other text by chance


class _Printer(logging.Handler):
    """No secret is logged knowingly. This also hides one that a user has put in an argument or a URL's path."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno == logging.DEBUG:  # the rest is progress, which is printed already
            secrets = [
                value
                for name, value in os.environ.items()
                if _SECRET_NAME.search(name) and not _NAMES_A_PLACE.search(name) and len(value) >= _SHORTEST
            ]
            line = printable(mask(loggable(record.getMessage()), secrets))
            terminal.note(f"  debug: {line}", dim=True)


_PRINTER = _Printer()


def turn_on() -> None:
    """For cibake's logger alone: those of botocore, httpx and asyncssh would print headers and signatures."""
    logger = logging.getLogger("cibake")
    logger.setLevel(logging.DEBUG)
    logger.addHandler(_PRINTER)
