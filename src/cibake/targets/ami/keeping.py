"""An instance on which a task has failed."""

import os

from cibake.build.builder import Job
from cibake.host.workspace import FailedBuilder
from cibake.settings import REVIEW_VARIABLE
from cibake.targets.ami.launch import Launch
from cibake.targets.ami.removal import CHOOSE_A_CLOUD
from cibake.transport.remote import Remote

_ENDS = {
    "terminate": "It terminates itself at {}.",
    "stop": "It stops itself at {}, and its volume then costs money until you remove it.",
    None: "Sealing may have removed its deadline of {}, so it may run until you remove it.",
}


def failed_instance(
    job: Job, launch: Launch, instance: str, remote: Remote, payloads: str, at_deadline: str | None
) -> FailedBuilder:
    """`at_deadline` is what EC2 does when it shuts itself down, or None if it may never."""
    remote.run("echo", "ready", timeout=120)  # on a new connection, as the user's will be
    (job.workspace.private / "fetch.json").unlink()  # its URLs are signed
    ends = _ENDS[at_deadline].format(f"{launch.deadline:%Y-%m-%d %H:%M} UTC")
    cost = f"The instance {instance} in {launch.aws.region} costs money while it runs. {ends}"
    env = {name: os.environ.get(name) for name in (*CHOOSE_A_CLOUD, REVIEW_VARIABLE)}
    return FailedBuilder(remote.shell(), payloads, env=env, deadline=launch.deadline, cost=cost)
