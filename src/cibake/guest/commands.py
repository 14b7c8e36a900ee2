"""Runs programs and shell scripts for the install steps."""

import os
import re
import subprocess
import tempfile
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cibake.guest.secrets import mask
from cibake.guest.serve import failure

WINDOWS = os.name == "nt"
# CREATE_NO_WINDOW: a hidden console, as GitHub's agent gives a step. With none, pwsh exits with 0 and runs nothing.
HIDDEN_CONSOLE = 0x08000000
CONSOLE = HIDDEN_CONSOLE if WINDOWS else 0
_STOP_ON_FAILURE = "if %errorlevel% neq 0 exit /b %errorlevel%"
_WRITE_UTF8 = ("chcp 65001 >nul", "cmd /d /c exit 0")  # without a console chcp fails, which must not fail the step


def shell(command: str) -> list[str] | str:
    # cmd's /s takes everything between the outer quotes as written.
    return f'cmd.exe /d /s /c "{command}"' if WINDOWS else ["/bin/sh", "-ec", command]


def execute(
    command: list[str] | str,
    *,
    what: str,
    timeout: float = 3600,
    ok_codes: Collection[int] = (0,),
    env: dict[str, str] | None = None,
    path: Collection[str] = (),
    cwd: str | None = None,
    account: dict[str, Any] | None = None,
    secrets: Collection[str] = (),
) -> tuple[int, str]:
    """Returns the exit code and the output. `env` and `path` go on top of this process's own."""
    variables = os.environ | {name.upper() if WINDOWS else name: value for name, value in (env or {}).items()}
    variables["PATH"] = os.pathsep.join([*path, os.environ.get("PATH", "")])
    process = subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=variables,
        cwd=cwd,
        creationflags=CONSOLE,
        **account or {},
    )
    assert process.stdout
    descriptor, chunks = os.dup(process.stdout.fileno()), list[bytes]()
    process.stdout.close()
    # A service that an installer starts may hold the pipe for good, so its end is not waited for.
    reader = threading.Thread(target=_drain, args=(descriptor, chunks), daemon=True)
    reader.start()
    try:
        code: int | None = process.wait(timeout)
    except subprocess.TimeoutExpired:
        process.kill()
        code = None
    reader.join(2)
    output = mask(b"".join(chunks).decode(errors="replace"), secrets).replace("\r\n", "\n").strip()
    if code is None:
        raise failure(f"{what} did not end within {timeout:g} seconds", output)
    # Windows' codes are 32 bits, which vendors write signed or unsigned.
    if code % 2**32 not in {ok % 2**32 for ok in ok_codes}:
        raise failure(
            f"{what} was killed by signal {-code}" if code < 0 and not WINDOWS else f"{what} exited with {code}", output
        )
    return code, output


def _drain(descriptor: int, chunks: list[bytes]) -> None:
    while chunk := os.read(descriptor, 65536):
        chunks.append(chunk)
    os.close(descriptor)


def statements(script: str) -> list[str]:
    """A statement goes on while a block is open, or a line ends in ^."""
    found: list[str] = []
    depth, continued = 0, False
    for line in filter(str.strip, re.split(r"\r?\n", script)):
        if depth or continued:
            found[-1] += f"\n{line}"
        elif re.match(r"(?i)\s*@?(rem\b|::)", line):
            continue
        else:
            found.append(line)
        depth += line.rstrip().endswith("(") - (depth > 0 and line.lstrip().startswith(")"))
        continued = line.endswith("^")
    return found


def to_ascii(script: str) -> tuple[str, dict[str, str]]:
    """Moves what is not ASCII into variables: cmd reads a file in the console's code page, but its line as Unicode."""
    names: dict[str, str] = {}

    def moved(found: re.Match[str]) -> str:
        return f"%{names.setdefault(found[1], f'CIBAKE_TEXT_{len(names)}')}%" if found[1] else found[0]

    plain = re.sub(r"%[%*\d]|%~\w*|%[^%\n]*%|([^\0-\x7f]+)", moved, script)
    return plain, {name: text for text, name in names.items()}


@contextmanager
def as_one_line(script: str) -> Iterator[tuple[str, Callable[[str, str], str]]]:
    """Makes cmd stop at the first failure, as `sh -e` does. Yields the command and a check that all lines ran."""
    script = script.strip()
    if not WINDOWS or "\n" not in script:
        yield script, lambda what, output: output
        return
    plain, variables = to_ascii(script)
    *first, last = statements(plain) or [""]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path, reached = Path(folder, "step.cmd"), Path(folder, "reached")
        lines = ["@echo off", *([] if script.isascii() else _WRITE_UTF8)]
        lines += [f"{statement}\n{_STOP_ON_FAILURE}" for statement in first]
        lines += [f'echo.> "%~dp0{reached.name}"', last, "exit /b %errorlevel%"]
        path.write_text("\n".join(lines) + "\n", encoding="utf-8", newline="\r\n")

        def check_ended(what: str, output: str) -> str:
            # A batch file that starts another without `call` never gets control back, and still exits with 0.
            if not reached.exists() and not re.search(r"(?i)\b(exit|goto)\b", script):
                fix = "put `call` before a line that starts a .bat file"
                raise failure(f"{what} ended before its last line; {fix}", output)
            return output

        yield "".join(f'set "{name}={text}"& ' for name, text in variables.items()) + f'"{path}"', check_ended
