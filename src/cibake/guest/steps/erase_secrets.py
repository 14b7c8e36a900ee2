"""Takes the steps' secrets out of the files of a builder that is to be kept."""

import time
from pathlib import Path
from typing import Any

from cibake.guest.secrets import erase, written


def run(state: str, secrets: dict[str, str], seconds: float) -> dict[str, Any]:
    """Only files that were written in the last so many seconds are searched."""
    files = erase(secrets.values(), written(Path(state).anchor, time.time() - seconds))
    return {"changed": bool(files), "files": files}
