"""Tells cibake, through Packer's output, which task runs, changes something or fails."""

import json
import re
from typing import Any

from ansible.plugins.callback import CallbackBase

from cibake.guest.serve import last_lines

DOCUMENTATION = """
name: events
type: aggregate
short_description: Reports tasks to cibake
description: Prints a line that cibake reads for each task that starts, changes something or fails.
"""
_STEPS = "run_steps : "
_SAYS_NOTHING = re.compile(r"(?i)(.*non-zero return code|.*: unknown error|one or more items failed)\.?")


def _name(task: Any) -> str:
    """Ansible names a role by the whole path that it was given."""
    return re.sub(r"^/.*?([^/]* : )", r"\1", task.get_name()).removeprefix("cibake.guest.")


def _reason(outcome: dict[str, Any]) -> list[str]:
    said = [str(outcome.get(key) or "").strip() for key in ("msg", "reason")]
    lines = [text for text in dict.fromkeys(said) if text and not _SAYS_NOTHING.fullmatch(text)]
    if "censored" in outcome:
        return ["`no_log` hides the reason"]
    if outcome.get("failed_when_result"):
        lines = ["its `failed_when` condition is true", *lines]
    if outcome.get("rc"):
        lines = [f"the command exited with {outcome['rc']}", *lines]
    return lines or ["it gave no reason"]


def _failure(result: Any) -> dict[str, str]:
    """`message` is for the error, and `output` is all that was printed, for the log."""
    name = _name(result.task)
    items = [item for item in result.result.get("results") or [] if isinstance(item, dict)]  # dnf has text there
    outcome = next((item for item in items if item.get("failed")), result.result)
    streams = [str(outcome.get(key) or "") for key in ("stdout", "module_stdout", "stderr", "module_stderr")]
    # A step of cibake's has put its last lines in its message.
    lines = [*_reason(outcome), *(line for text in streams for line in last_lines(text))]
    return {
        "task": name,
        "place": result.task.get_path(),
        "step": str(outcome.get("item", {}).get("name", "")) if name.startswith(_STEPS) else "",
        "message": "\n".join(lines),
        "output": "\n".join(text.rstrip() for text in (str(outcome.get("output") or ""), *streams) if text.strip()),
    }


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "cibake.guest.events"
    CALLBACK_NEEDS_ENABLED = True
    _failed: dict[str, str] | None = None

    def _send(self, event: str, **fields: str) -> None:
        # In hexadecimal, since Packer's escaping of commas and line breaks cannot be undone exactly.
        self._display.display(f"cibake-event {json.dumps({'event': event, **fields}).encode().hex()}")

    def v2_playbook_on_start(self, playbook: Any) -> None:
        self._send("start")

    def v2_runner_on_start(self, host: Any, task: Any) -> None:
        self._send("task", task=_name(task))

    def v2_runner_on_ok(self, result: Any) -> None:
        self._send("changed" if result.is_changed() else "unchanged", task=_name(result.task))

    def v2_runner_on_skipped(self, result: Any) -> None:
        self._send("skipped", task=_name(result.task))

    def v2_playbook_on_include(self, included_file: Any) -> None:
        self._send("skipped", task="")

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        self._send("unchanged", task=_name(result.task))
        if not ignore_errors:
            self._failed = _failure(result)

    def v2_runner_on_unreachable(self, result: Any) -> None:
        self.v2_runner_on_failed(result)

    def v2_playbook_on_stats(self, stats: Any) -> None:
        """Only now is it known that no `rescue` has dealt with the failure."""
        if self._failed and any([*stats.failures.values(), *stats.dark.values()]):
            self._send("failed", **self._failed)
