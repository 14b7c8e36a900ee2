"""Hands a task's arguments, as JSON, to the step of the same name in the guest bundle.

Outside a cibake build there is no bundle, so it copies the steps' code to the host and runs it with the host's Python.
Where the step asks for a reboot and the image is a whole machine, it also reboots it and waits for its return.
"""

import io
import json
import os
import shlex
import subprocess
import time
import zipfile
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleActionFail, AnsibleConnectionFailure, AnsibleError
from ansible.plugins.action import ActionBase

_REBOOT_TIMEOUT = 1800  # seconds; Windows may finish installing on its way up
_POLL = 3
_MAIN = """\
import sys

if sys.version_info < (3, 11):
    sys.exit("cibake.guest needs Python 3.11 or later on the host: point ansible_python_interpreter at one")
from cibake.guest.serve import serve

serve()
"""


class _NoAnswer(AnsibleActionFail):
    pass


class _StepFailed(AnsibleActionFail):
    def __init__(self, answer: dict[str, str]) -> None:
        super().__init__(answer["error"])
        self.as_result = {"failed": True, "msg": answer["error"], "output": answer.get("output", "")}


def _with_secrets(arguments: dict[str, Any]) -> dict[str, Any]:
    """A task has only their names, so Ansible has no value to log. The values go to the guest's standard input."""
    if isinstance(inner := arguments.get("arguments"), dict):
        return arguments | {"arguments": _with_secrets(inner)}
    values = {name: os.environ.get(f"CIBAKE_SECRET_{name}", "") for name in arguments.get("secrets") or ()}
    return arguments | ({"secrets": values} if "secrets" in arguments else {})


class ActionModule(ActionBase):
    _supports_check_mode = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result = super().run(tmp, task_vars)
        variables = task_vars or {}
        in_a_build = "cibake" in variables
        try:
            self._cibake = variables["cibake"] if in_a_build else self._upload_steps(variables)
            answer = self._call(self._task.action.rpartition(".")[2], _with_secrets(self._task.args))
        except _StepFailed as error:
            return result | error.as_result
        finally:
            if not in_a_build:
                self._remove_tmp_path(self._connection._shell.tmpdir)
        if answer.get("reboot") and self._cibake.get("machine"):
            self._reboot()
            answer |= {"changed": True, "rebooted": True}
        return result | answer

    def _upload_steps(self, variables: dict[str, Any]) -> dict[str, Any]:
        """Returns what a build's `cibake` variable would say about running a step."""
        if getattr(self._connection._shell, "_IS_WINDOWS", False):
            raise AnsibleActionFail("on Windows, the cibake.guest actions work only in a cibake build")
        if not ((spec := find_spec("cibake")) and spec.origin):
            raise AnsibleActionFail("cibake.guest needs the cibake package: install it where Ansible is installed")
        package, code = Path(spec.origin).parent, io.BytesIO()
        with zipfile.ZipFile(code, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            archive.writestr("__main__.py", _MAIN)
            archive.writestr("cibake/__init__.py", "")
            for path in [*package.glob("guest/**/*.py"), *package.glob("loader/**/*.py")]:
                archive.write(path, path.relative_to(package.parent))
        folder = self._make_tmp_path()
        remote = self._transfer_data(f"{folder.rstrip('/')}/steps.zip", code.getvalue())
        self._fixup_perms2([folder, remote])
        python = self._templar.template(variables.get("ansible_python_interpreter", "auto"))
        if python.startswith("auto"):
            python = variables.get("ansible_facts", {}).get("discovered_interpreter_python", "python3")
        return {"guest": [*shlex.split(python), "-I", "-B", remote], "state": "/var/lib/cibake"}

    def _call(self, step: str, arguments: dict[str, Any]) -> dict[str, Any]:
        request = {"op": "step", "args": {"name": step, "state": self._cibake["state"], "arguments": arguments}}
        windows = getattr(self._connection._shell, "_IS_WINDOWS", False)
        command = (subprocess.list2cmdline if windows else shlex.join)(self._cibake["guest"])
        reply = self._low_level_execute_command(command, in_data=json.dumps(request).encode() + b"\n")
        try:
            answer = json.loads(reply["stdout_lines"][-1])
        except (IndexError, ValueError):
            raise _NoAnswer(f"the guest did not answer (exit {reply['rc']}): {reply['stderr']}") from None
        if "error" in answer:
            raise _StepFailed(answer)
        return answer["result"]

    def _reboot(self) -> None:
        with suppress(_NoAnswer, AnsibleConnectionFailure):  # an installer may have taken it down already
            self._call("reboot", {"phase": "start"})
        deadline = time.monotonic() + _REBOOT_TIMEOUT
        while time.monotonic() < deadline:
            time.sleep(_POLL)
            with suppress(AnsibleError, OSError):
                self._connection.reset()
            with suppress(AnsibleError, OSError):
                if self._call("reboot", {"phase": "check"})["done"]:
                    return
        raise AnsibleActionFail(f"the machine did not come back within {_REBOOT_TIMEOUT // 60} minutes of its reboot")
