"""Runs one of `scripts/`, for the settings that Windows documents only as cmdlets."""

import base64
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cibake.guest.commands import execute
from cibake.guest.serve import failure

SCRIPTS = Path(__file__).with_name("scripts")
_PROGRAM = r"%SystemRoot%\System32\WindowsPowerShell\v1.0\powershell.exe"  # other folders lead PATH
_ANSWER = "cibake-answer "


def run(script: str, request: dict[str, Any]) -> dict[str, Any]:
    return run_file(SCRIPTS / f"{script}.ps1", request)


def script_command(script: str, *arguments: str) -> list[str]:
    options = ["-NoProfile", "-NonInteractive", "-ExecutionPolicy", "Bypass"]
    return [os.path.expandvars(_PROGRAM), *options, "-File", script, *arguments]


def run_file(script: Path, request: Mapping[str, object]) -> dict[str, Any]:
    # Encoded, since PowerShell has rules of its own for quotes on a command line.
    encoded = base64.b64encode(json.dumps(request).encode()).decode()
    _, output = execute(script_command(str(script), "-Base64", encoded), what=script.name, timeout=600)
    # An exit code of 0 alone proves nothing: Wine's PowerShell gives one without running the script.
    answers = [line.removeprefix(_ANSWER) for line in output.splitlines() if line.startswith(_ANSWER)]
    if not answers:
        raise failure(f"PowerShell ended without running {script.name} to its end", output)
    answer: dict[str, Any] = json.loads(answers[-1])
    return answer
