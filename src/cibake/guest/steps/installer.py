"""Runs a vendor's installer, once."""

import glob
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath
from subprocess import list2cmdline
from typing import Any

from cibake.guest.commands import WINDOWS, execute
from cibake.guest.receipts import Receipt, file_digest
from cibake.guest.serve import GuestError, failure
from cibake.guest.steps import reboot
from cibake.guest.steps.unpack import unpack

# A fresh Windows is often still installing something of its own, and runs one installer at a time.
_BUSY = 1618
_PAUSES = (2, 10, 30, 60, 60, 120, 120, 180)
_MSI_LOG = ["/l*v", r"{folder}\msiexec.log"]


def run(state: str, payload: dict[str, Any]) -> dict[str, Any]:
    """`payload` has `file`, `args`, `ok_codes`, `reboot_codes`, `timeout`, and its identity in the lock. It may have:

    `to`        the folder that it makes, whose files go into the receipt
    `makes`     patterns of paths that must exist afterwards
    `inside`    the installer's path in `file`, if that is an archive
    `meanings`  what its other exit codes mean
    `log_args`  the arguments that make it write a log, into the folder `{folder}`
    """
    receipt = Receipt(state, payload)
    if receipt.is_current():
        return {"changed": False, "reboot": False}
    # Installers unpack beside themselves and must be executable, and the payloads' folder may be read-only.
    with _scratch() as scratch:
        program = Path(scratch, payload.get("inside") or Path(payload["file"]).name)
        if payload.get("inside"):
            unpack({"file": payload["file"], "to": scratch})
        else:
            shutil.copyfile(payload["file"], program)
        program.chmod(0o755)
        code, output = _install(program, payload, scratch)
        made = payload.get("to")
        for pattern in [*([glob.escape(made)] if made else []), *payload.get("makes", [])]:
            if not glob.glob(pattern):
                problem = f"the installer of {payload['name']} exited with {code}, but did not make {pattern}"
                raise failure(problem, output)
    receipt.write(_hashes(Path(made)) if made else {})
    needs_reboot = code in payload["reboot_codes"]
    if needs_reboot and WINDOWS:
        reboot.mark()  # now, since the installer may have begun the reboot itself
    return {"changed": True, "reboot": needs_reboot, "code": code, "output": output}


@contextmanager
def _scratch() -> Iterator[str]:
    """After a failure it stays, with the logs in it, for the build to copy."""
    folder = tempfile.mkdtemp(prefix="cibake-installer-", dir=None if WINDOWS else "/var/tmp")
    try:
        yield folder
    except (GuestError, OSError):
        for path in Path(folder).rglob("*"):
            if path.suffix.lower() != ".log":
                with suppress(OSError):
                    path.unlink()
        raise
    shutil.rmtree(folder, ignore_errors=True)


def _install(program: Path, payload: dict[str, Any], scratch: str) -> tuple[int, str]:
    what = f"the installer of {payload['name']}"
    accepted = [*payload["ok_codes"], *payload["reboot_codes"]]
    meanings = {int(code) % 2**32: text for code, text in payload.get("meanings", {}).items()}
    meanings = {_BUSY: "another installation is still running"} | meanings
    unlogged_msi = program.suffix.lower() == ".msi" and not any(re.match("(?i)[/-]l", word) for word in payload["args"])
    logging = payload.get("log_args", _MSI_LOG if unlogged_msi else [])
    arguments = [*payload["args"], *(word.format(folder=scratch) for word in logging)]
    for pause in (*_PAUSES, 0):
        code, output = execute(
            windows_command(program, arguments) if WINDOWS else [str(program), *arguments],
            what=what,
            timeout=payload["timeout"],
            ok_codes=[*accepted, *meanings],
            env=None if WINDOWS else {"TMPDIR": "/var/tmp"},  # /tmp may be a small tmpfs
            cwd=scratch,
        )
        if code % 2**32 in {ok % 2**32 for ok in accepted}:
            return code, output
        if code != _BUSY:
            break
        time.sleep(pause)
    raise failure(f"{what} exited with {code}: {meanings[code % 2**32]}", output)


def windows_command(program: PurePath, arguments: list[str]) -> str:
    """Each program splits its own command line, and msiexec, cmd and NSIS do not follow the usual rules."""
    words = [list2cmdline([argument]) for argument in arguments]
    kind = program.suffix.lower()
    if kind == ".msi":
        words = [_msi_property(argument) or word for argument, word in zip(arguments, words, strict=True)]
        return " ".join([f'msiexec.exe /i "{program}" /qn /norestart', *words])
    if kind in (".bat", ".cmd"):
        words = [f'"{word}"' if '"' not in word and re.search("[&|<>^]", word) else word for word in words]
        return 'cmd.exe /d /s /c "{}"'.format(" ".join([f'"{program}"', *words]))
    if arguments and arguments[-1].startswith("/D="):  # NSIS takes the rest of the line for its folder, quotes and all
        words[-1] = arguments[-1]
    return " ".join([f'"{program}"', *words])


def _msi_property(argument: str) -> str | None:
    """msiexec wants the quotes around the value alone, and a quote inside it doubled."""
    if not (found := re.fullmatch(r'(\w[\w.]*)=(?:"(.*)"|(.*))', argument)):
        return None
    value = found[3] if found[2] is None else found[2]
    return '{}="{}"'.format(found[1], value.replace('"', '""'))


def _hashes(folder: Path) -> dict[str, str]:
    files = (path for path in folder.rglob("*") if path.is_file() and not path.is_symlink())
    return {path.relative_to(folder).as_posix(): file_digest(path) for path in files}
