"""Has the launch agent run Sysprep, and waits until Windows says that it is generalized.

It runs in the administrator's session: Microsoft does not support Sysprep under the SYSTEM account.
"""

import os
import sys
import time
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import Any

from cibake.guest.commands import execute
from cibake.guest.serve import GuestError
from cibake.guest.steps.powershell import script_command

_GENERALIZED = "IMAGE_STATE_GENERALIZE_RESEAL_TO_OOBE"
_ERRORS = r"%SystemRoot%\System32\Sysprep\Panther\setuperr.log"
_FATAL = "WinMain:Hit failure"  # a run that succeeds logs errors too


def run(launcher: str, mark: str, timeout: float = 1800, generalize: bool = True) -> dict[str, Any]:
    """`launcher` is EC2Launch.exe, or version 1's SysprepInstance.ps1. The file `mark` is made on success.

    Without `generalize`, the agent is only reset, so that the next boot gets a new password and runs its user data.
    """
    if not generalize:
        for command in _commands(launcher, generalize=False):
            execute(command, what="EC2Launch's reset", timeout=timeout)
        Path(mark).touch()
        return {"changed": True}
    errors = Path(os.path.expandvars(_ERRORS))
    errors.unlink(missing_ok=True)
    # After a failure Sysprep may wait behind a dialog, and the launcher may exit with 0, so neither is relied on.
    launched: Future[None] = Future()
    Thread(target=_launch, args=(launcher, timeout, launched), daemon=True).start()
    deadline = time.monotonic() + timeout
    while True:
        ended, logged = launched.done(), ""
        with suppress(OSError):
            logged = errors.read_text(encoding="utf-8-sig", errors="replace").strip()
        if _FATAL in logged:
            raise GuestError(f"Sysprep failed:\n{logged[-1500:]}")
        if ended:
            launched.result()
        state = _image_state()
        if ended and state == _GENERALIZED:
            Path(mark).touch()
            return {"changed": True}
        if time.monotonic() > deadline:
            raise GuestError(f"Sysprep did not end within {timeout:g} seconds: ImageState is {state}")
        time.sleep(1)


def _commands(launcher: str, *, generalize: bool) -> list[list[str]]:
    if not launcher.endswith(".ps1"):
        return [[launcher, *(["sysprep", "--shutdown=false"] if generalize else ["reset"]), "--clean"]]
    schedule = script_command(str(Path(launcher).with_name("InitializeInstance.ps1")), "-Schedule")
    return [schedule, script_command(launcher, "-NoShutdown")] if generalize else [schedule]


def _launch(launcher: str, timeout: float, outcome: Future[None]) -> None:
    try:
        for command in _commands(launcher, generalize=True):
            execute(command, what="EC2Launch's Sysprep", timeout=timeout)
        outcome.set_result(None)
    except (GuestError, OSError) as error:
        outcome.set_exception(error)


def _image_state() -> str:
    if sys.platform == "win32":
        import winreg

        key = r"SOFTWARE\Microsoft\Windows\CurrentVersion\Setup\State"
        with suppress(OSError), winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, key) as opened:
            return str(winreg.QueryValueEx(opened, "ImageState")[0])
    return "not set"
