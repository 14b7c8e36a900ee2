"""npm's @cloud-copilot/iam-simulate, which knows each action's resource types and condition keys. It works offline."""

import atexit
import hashlib
import json
import shutil
import subprocess
import sys
import threading
from functools import cache
from pathlib import Path

from filelock import FileLock

_FILES = [Path(__file__).with_name(name) for name in ("package.json", "package-lock.json", "evaluate.mjs")]
_turn = threading.Lock()


@cache
def install():
    """The first call of a test run may fetch it, so make that one where there is a network."""
    version = hashlib.sha256(b"".join(path.read_bytes() for path in _FILES)).hexdigest()[:12]
    folder = Path(sys.prefix, f"iam-simulate-{version}")
    with FileLock(f"{folder}.lock"):
        if not (folder / "installed").exists():
            folder.mkdir(exist_ok=True)
            for path in _FILES:
                shutil.copy(path, folder)
            subprocess.run(["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund"], cwd=folder, check=True)
            (folder / "installed").touch()
    return folder


@cache
def _node():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    process = subprocess.Popen(["node", install() / "evaluate.mjs"], text=True, start_new_session=True, **pipes)
    atexit.register(process.communicate)
    return process


@cache
def _decide(simulation):
    with _turn:
        print(simulation, file=_node().stdin, flush=True)
        answer = json.loads(_node().stdout.readline())
    assert "errors" not in answer, f"{answer['errors']} for {json.loads(simulation)['request']}"
    return answer["decision"] == "Allowed"


def allows(principal, action, resource, context, *, owner, statements=(), resource_policy=None):
    """`statements` are the principal's own, and `owner` is the resource's account."""
    policies = [{"name": "own", "policy": {"Version": "2012-10-17", "Statement": list(statements)}}]
    simulation = {"identityPolicies": policies if statements else []}
    if resource_policy:
        simulation["resourcePolicy"] = resource_policy
    # A key that no policy names cannot matter, and without those most requests repeat.
    named = json.dumps(simulation).lower()
    simulation["request"] = {
        "principal": principal,
        "action": action,
        "resource": {"resource": resource, "accountId": owner},
        "contextVariables": {key: value for key, value in context.items() if f'"{key.lower()}"' in named},
    }
    # A public parameter's ARN has no account, which the evaluator does not take. So both sides get one that nobody has.
    return _decide(json.dumps(simulation).replace("::parameter/aws/", ":000000000000:parameter/aws/"))
