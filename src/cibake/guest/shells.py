"""Says how to start a step's text in each shell."""

import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from cibake.guest import commands
from cibake.guest.serve import GuestError, failure, last_lines

# The command, and a function of the step's name and output that fails it or returns what it printed.
Start = tuple[list[str] | str, Callable[[str, str], str]]

_OPTIONS = {"sh": ["-e"], "bash": ["--noprofile", "--norc", "-eo", "pipefail"]}
_BEGUN, _THROWN = "\x02\x06\x02\x06", "\x03\x15\x03\x15"  # no text, so that masking a secret cannot touch them
# An exit code alone proves nothing: pwsh gives 0 for a script that it never ran, and `ok_codes` may allow 1.
_AROUND = f"""\
param($CibakeScript)
[Console]::Out.Write('{_BEGUN}')
$ErrorActionPreference = 'Stop'
$ProgressPreference = 'SilentlyContinue'
try {{ [Console]::OutputEncoding = New-Object Text.UTF8Encoding $false }} catch {{ }}
$global:LASTEXITCODE = 0
try {{
    & $CibakeScript | Out-Default
}} catch {{
    [Console]::Out.WriteLine("{_THROWN} line $($_.InvocationInfo.ScriptLineNumber): $_")
    exit 0
}}
exit $LASTEXITCODE
"""
POWERSHELL_VARIABLES = {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}


@contextmanager
def starting(state: str, text: str, shell: str | None, *, file: str | None, search: list[str]) -> Iterator[Start]:
    """`file` is the name of the script that `text` came from. `search` goes ahead of PATH, to find the shell."""
    if not file and shell in (None, "cmd" if commands.WINDOWS else "sh"):
        with commands.as_one_line(text) as (line, ended):
            yield commands.shell(line), ended
        return
    # Not among the temp files, which steps like to delete, and which another account may not read.
    folder = Path(state, f"step-{secrets.token_hex(4)}")
    folder.mkdir(parents=True)
    try:
        yield _from_file(folder / (file or "step"), text, shell, search)
    except GuestError as error:
        raise GuestError(str(error).replace(_BEGUN, ""), error.output.replace(_BEGUN, "")) from None
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _from_file(path: Path, text: str, shell: str | None, search: list[str]) -> Start:
    if shell in ("powershell", "pwsh"):
        script, around = path.with_suffix(".ps1"), path.with_name("cibake-around.ps1")
        for each, content in ((script, text), (around, _AROUND)):
            each.write_text(content, encoding="utf-8-sig")  # without the mark, Windows PowerShell reads it as ANSI
        options = ["-NoLogo", "-NoProfile", "-NonInteractive", "-ExecutionPolicy", "Bypass"]
        return [_find(shell, search), *options, "-File", str(around), "-CibakeScript", str(script)], _after_powershell
    if shell == "cmd":
        path = path if path.suffix.lower() == ".bat" else path.with_suffix(".cmd")
        path.write_text(text, encoding="utf-8", newline="\r\n")
        return commands.shell(("" if text.isascii() else "chcp 65001 >nul& ") + f'"{path}"'), _as_printed
    path.write_text(text, encoding="utf-8", newline="\n")
    path.chmod(0o755)
    if shell is None and not commands.WINDOWS:
        program, *argument = re.split(r"[ \t]+", text[2:].partition("\n")[0].strip(), maxsplit=1)
        return [_find(program, search), *argument, str(path)], _as_printed
    if shell not in _OPTIONS:
        raise GuestError(f"cibake cannot run a step in the shell {shell}")
    return [_find(shell, search), *_OPTIONS[shell], path.as_posix()], _as_printed


def _find(program: str, search: list[str]) -> str:
    if found := shutil.which(program, path=os.pathsep.join([*search, os.environ.get("PATH", "")])):
        return found
    raise GuestError(f"the step's shell, {program}, is not installed when the step runs")


def _as_printed(what: str, output: str) -> str:
    return output


def _after_powershell(what: str, output: str) -> str:
    if _BEGUN not in output:
        raise failure(f"PowerShell ended without running {what}", output)
    printed, thrown, error = output.replace(_BEGUN, "", 1).partition(_THROWN)
    if thrown:
        raise GuestError("\n".join([f"{what} failed at{error[:1000]}", *last_lines(printed)]), printed + error.lstrip())
    return printed.strip()
