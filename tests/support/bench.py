"""Locks a spec for a machine and runs the playbooks on a guest of the test cloud's, without AWS or Packer."""

import json
import os
import re
import shlex
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from cibake.base.progress import SILENT
from cibake.build.ansible import ansible_environment, prepare_ansible
from cibake.build.builder import Job, Stage
from cibake.build.bundle import guest_bundle
from cibake.build.variables import PARTS
from cibake.downloads.fetch import fetch
from cibake.gate.guest import Guest
from cibake.host.workspace import Workspace
from cibake.lock.bases import PinnedBase
from cibake.lock.context import open_context
from cibake.lock.resolve import resolve_section
from cibake.plan.plan import Plan
from cibake.records.lock import GUEST, Section
from cibake.records.recipe import Recipe
from cibake.spec.reader import load_spec
from cibake.transport.access import Access
from support.servers import Server

SIGNATURE = "X-Amz-Signature=0123secret"


def plan_machine(scratch, spec, *, dpkg_status="", previous=None, upgrade=False):
    scratch.write("images/machine.yaml", json.dumps(spec))
    project = scratch.project
    narrowed = load_spec(project, "machine").for_target("ami")
    base = PinnedBase(image="base", installed=dpkg_status)
    target = SimpleNamespace(name="ami", pin_base=lambda *_: base, base_needs=lambda _: [])
    previous = previous or Section(os=narrowed.os, arch=narrowed.arch, asked={}, payloads=[])
    with open_context(project, narrowed, previous, SILENT, upgrade) as context:
        section = resolve_section(context, target)
    return Plan(Recipe(name="machine", target="ami", spec=narrowed, lock=section))


def installed(*names):
    """Entries for a dpkg status file."""
    return "".join(f"\nPackage: {n}\nStatus: install ok installed\nArchitecture: amd64\nVersion: 99\n" for n in names)


class Bench:
    """Make it where there is a network; use it anywhere."""

    def __init__(self, scratch, plan, private):
        project, self.plan, self.private = scratch.project, plan, private
        files = fetch(project, plan.spec, [payload for payload in plan.lock.payloads if payload.group != GUEST])
        workspace = Workspace("bench", scratch.root / "workspace", private)
        bundle, whole = guest_bundle(project, plan, SILENT), Stage(tuple(PARTS), "")
        self.job = Job(project, plan, workspace, None, bundle, files, None, SILENT, whole)
        self.place = plan.join("C:/build" if plan.windows else "/var/lib/build")
        self.guest = plan.join(self.place, "guest")
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", private / "key"], check=True)
        self.public_key = (private / "key.pub").read_text().strip()
        self.output = ""
        self._ssh = ["-F/dev/null", f"-i{private}/key", "-oBatchMode=yes", "-oIdentitiesOnly=yes"]
        self._ssh += ["-oStrictHostKeyChecking=no", "-oUserKnownHostsFile=/dev/null", "-oConnectTimeout=15"]

    def ssh(self, login, address, command):
        argv = ["ssh", *self._ssh, f"{login}@{address}", command]
        return subprocess.run(argv, input="", capture_output=True, text=True)

    def probed(self, login, address):
        """The gate's connection, as the login."""
        command = " ".join(self.job.bundle.command(self.guest))
        return Guest(Access(argv=["ssh", *self._ssh, f"{login}@{address}", command], env=dict(os.environ)))

    @contextmanager
    def connected(self, login, address, **extra):
        """Serves the payloads by signed URLs, and writes Ansible's files."""
        shell = {"ansible_shell_type": "cmd"} if self.plan.windows else {"ansible_become": True}
        options = shlex.join([*self._ssh, "-oControlMaster=auto", "-oControlPersist=20s"])
        host = {"ansible_host": address, "ansible_user": login, "ansible_ssh_args": options, **shell}
        extra |= {"fetch": str(self.private / "fetch.json"), "leftover_paths": [self.place], "login": login}
        payloads = self.plan.join(self.place, "payloads")
        self._ansible = prepare_ansible(self.job, guest=self.guest, payloads=payloads, host=host, extra=extra)
        with Server() as bucket:
            listed = []
            for path in self.job.payloads.glob("*/*"):
                sha256 = path.parent.name
                bucket.files[key := f"/{sha256}?{SIGNATURE}"] = path.read_bytes()
                file = self.plan.join(payloads, sha256, path.name)
                listed.append({"file": file, "sha256": sha256, "url": bucket.url + key})
            (self.private / "fetch.json").write_text(json.dumps(listed))
            yield

    def play(self, name=None):
        """Runs the system's playbook, or the one named. Returns the tasks that changed something."""
        ansible = self._ansible
        playbook = ansible["playbook"].with_name(name) if name else ansible["playbook"]
        argv = [ansible["command"], "-vv", "-i", ansible["inventory"], *ansible["runs"][0], playbook]
        env = os.environ | ansible_environment(self.job)
        with tempfile.TemporaryFile("w+") as log:  # not a pipe, which ssh's shared connection would hold open
            code = subprocess.call(argv, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
            log.seek(0)
            output = log.read()
        self.output += output
        assert code == 0, re.sub(r"cibake-event \w+\n", "", output)[-5000:]
        return changed_tasks(output)


@contextmanager
def bench_for(scratch, plan):
    with tempfile.TemporaryDirectory(dir="/tmp") as private:  # short, for ssh's sockets
        yield Bench(scratch, plan, Path(private))


def changed_tasks(log):
    tasks = (part.partition("] *") for part in log.split("TASK [")[1:])
    return [name.removeprefix("cibake.guest.") for name, _, output in tasks if "changed: [image]" in output]


def roles_of(tasks):
    return {task.partition(" : ")[0] for task in tasks}
