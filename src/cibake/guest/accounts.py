"""Starts programs as another account."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from cibake.guest.serve import GuestError


def popen_options(user: str) -> tuple[dict[str, Any], dict[str, str]]:
    """Popen's options for a Linux account, and its variables. `user` is read as an image's USER is: USER[:GROUP]."""
    assert sys.platform != "win32"
    import grp
    import pwd

    name, _, group = user.partition(":")
    try:
        entry = pwd.getpwuid(int(name or 0)) if name.isdigit() or not name else pwd.getpwnam(name)
        uid, gid, groups = entry.pw_uid, entry.pw_gid, os.getgrouplist(entry.pw_name, entry.pw_gid)
        variables = {"HOME": entry.pw_dir, "USER": entry.pw_name, "LOGNAME": entry.pw_name}
    except KeyError:
        if not name.isdigit():
            raise GuestError(f"the image has no account named {name}") from None
        uid, gid, groups, variables = int(name), 0, [], {"HOME": "/"}
    if group:
        try:
            gid, groups = int(group) if group.isdigit() else grp.getgrnam(group).gr_gid, []
        except KeyError:
            raise GuestError(f"the image has no group named {group}") from None
    return {"user": uid, "group": gid, "extra_groups": groups}, variables


def call_on_windows(user: str, op: str, arguments: dict[str, Any]) -> Any:
    """Has the guest's server answer one request from a scheduled task of that account."""
    here = Path(__file__).parent
    argv = [sys.executable, "-I", "-B", str(here / "as_task.py"), "relay", user, str(here.parents[1]), "disposable"]
    done = subprocess.run(argv, input=json.dumps({"op": op, "args": arguments}).encode() + b"\n", capture_output=True)
    try:
        answer = json.loads(done.stdout)
    except ValueError:
        raise GuestError(f"nothing could be run as {user}: {done.stderr.decode(errors='replace').strip()}") from None
    if "error" in answer:
        raise GuestError(answer["error"], answer.get("output", ""))
    return answer["result"]
