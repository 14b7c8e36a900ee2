"""Runs a command or a script in one of the image's shells."""

import hashlib
import os
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cibake.guest import accounts, shells
from cibake.guest.commands import WINDOWS, execute
from cibake.guest.receipts import Receipt
from cibake.guest.secrets import left_behind
from cibake.guest.serve import GuestError
from cibake.guest.steps.activation import recorded, under
from cibake.guest.steps.reboot import mark
from cibake.guest.steps.unpack import unpack

_REBOOTING = 1641
_CLOCK = 2  # seconds by which a file's time may lag


def run(
    state: str,
    command: str,
    once: str | None = None,
    creates: str | None = None,
    env: dict[str, str] | None = None,
    path: Sequence[str] = (),
    ok_codes: Sequence[int] = (0,),
    timeout: float = 3600,
    shell: str | None = None,
    file: str | None = None,
    user: str | None = None,
    reboot: bool = False,
    secrets: dict[str, str] | None = None,
    pwsh: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """The command is skipped if the path `creates` exists, or if it has already run under the name `once`.

    `file` names the script whose text `command` is. `pwsh` is a PowerShell to unpack for it.
    """
    receipt = Receipt(state, {"group": "run", "name": once, "sha256": hashlib.sha256(command.encode()).hexdigest()})
    if (creates and os.path.exists(creates)) or (once and receipt.is_current()):
        return {"changed": False}
    what, secrets = f"the step {once}" if once else "the command", secrets or {}
    if unset := [name for name, value in secrets.items() if not value]:
        raise GuestError(f"{what} has no value for its secret {unset[0]}; list it under a step's `secrets`")
    activation = recorded(state)
    env, path = under(env or {}, activation) | (env or {}) | secrets, [*path, *activation["path"]]
    if shell in ("powershell", "pwsh"):
        env = shells.POWERSHELL_VARIABLES | env
    with (
        _borrowing(pwsh) as borrowed,
        shells.starting(state, command, shell, file=file, search=[*borrowed, *path]) as (line, ended),
    ):
        began = time.time()
        options = {"what": what, "timeout": timeout, "ok_codes": ok_codes, "env": env, "path": path}
        code, output = _execute_as(user, {"command": line, "secrets": list(secrets.values()), **options})
        output = ended(what, output)
    if left := next(left_behind(secrets, began - _CLOCK, Path(state).anchor), None):
        fix = "have the step delete it, or, if the image may hold that value, give it under `env`"
        raise GuestError(f"{what} left the secret {left[0]} in {left[1]}; {fix}", output)
    if once:
        receipt.write({})
    if WINDOWS and code == _REBOOTING:
        mark()  # now, since the reboot has begun
    return {"changed": True, "code": code, "output": output, "reboot": reboot or code == _REBOOTING}


def _execute_as(user: str | None, arguments: dict[str, Any]) -> tuple[int, str]:
    if user and WINDOWS:
        code, output = accounts.call_on_windows(user, "commands:execute", arguments)
        return code, output
    if user:
        options, variables = accounts.popen_options(user)
        home = variables["HOME"] if os.path.isdir(variables["HOME"]) else "/"
        arguments = arguments | {"account": options, "env": variables | arguments["env"], "cwd": home}
    return execute(**arguments)


@contextmanager
def _borrowing(pwsh: dict[str, Any] | None) -> Iterator[list[str]]:
    """Yields its folder. With `keep`, it stays for a later step."""
    if pwsh and not os.path.isdir(pwsh["to"]):
        unpack({"file": pwsh["file"], "to": pwsh["to"]})
    yield [os.path.join(pwsh["to"], "powershell")] if pwsh else []
    if pwsh and not pwsh["keep"]:
        for pause in (0, 1, 2, 5, 10):  # a virus scanner may still hold a file
            time.sleep(pause)
            shutil.rmtree(pwsh["to"], ignore_errors=pause < 10)
            if not os.path.exists(pwsh["to"]):
                break
