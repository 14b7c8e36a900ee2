"""Answers requests on standard input, a line of JSON each way.

A request is `{"op": "MODULE:FUNCTION", "args": {...}}`, for a module of this package. The function defaults to `run`.
The answer is `{"result": ...}` or `{"error": "..."}`, which has `output` too if a program has failed.
A request with `converse` in place of `op` hands both streams to that module for good.
A request's `slowdown` multiplies the time that each program of a probe may take.
"""

import importlib
import json
import os
import traceback
from typing import IO, Any

slowdown = 1
_LAST_LINES = 20
_WIDTH = 200  # characters that are kept of each end of a long line


class GuestError(Exception):
    """A step cannot be done, for a reason that the user can act on. `output` is all that its program printed."""

    def __init__(self, message: str, output: str = "") -> None:
        super().__init__(message)
        self.output = output


def last_lines(output: str) -> list[str]:
    lines = output.strip().splitlines()
    shown = [
        f"{line[:_WIDTH]} ... {line[-_WIDTH:]}" if len(line) > 3 * _WIDTH else line for line in lines[-_LAST_LINES:]
    ]
    return ([f"[the last {len(shown)} of {len(lines):,} lines]"] if len(shown) < len(lines) else []) + shown


def failure(problem: str, output: str) -> GuestError:
    """Its message ends with the program's last lines."""
    return GuestError("\n".join([problem, *last_lines(output)]), output)


def answer(request: dict[str, Any]) -> dict[str, Any]:
    global slowdown
    slowdown = request.get("slowdown", 1)
    try:
        if (step := request["op"].removeprefix("steps.")) != request["op"]:  # several steps may share a module
            return {"result": importlib.import_module("cibake.guest.steps").find(step)(**request["args"])}
        name, _, function = f"cibake.guest.{request['op']}".partition(":")
        module, package = importlib.import_module(name), importlib.import_module(name.rpartition(".")[0])
        if hasattr(package, "prepare"):  # the probes set up their process, which importing them must not do
            package.prepare()
        return {"result": getattr(module, function or "run")(**request["args"])}
    except (GuestError, OSError) as error:
        output = getattr(error, "output", "")
        return {"error": str(error) or repr(error)} | ({"output": output} if output else {})
    except Exception:
        return {"error": traceback.format_exc()}


def take_streams() -> tuple[IO[bytes], IO[bytes]]:
    """Moves them aside, so that no program started from here can read a request or garble an answer."""
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return requests, answers


def serve() -> None:
    requests, answers = take_streams()
    for line in requests:
        if name := (request := json.loads(line)).get("converse"):
            importlib.import_module(f"cibake.guest.{name}").converse(requests, answers, **request["args"])
            return
        answers.write(json.dumps(answer(request)).encode() + b"\n")
        answers.flush()
