"""A prefix in which a task has failed."""

from dataclasses import replace

from cibake.build.builder import Job
from cibake.build.steps import secret_variables
from cibake.guest.secrets import erase
from cibake.host.workspace import FailedBuilder
from cibake.targets.wine.prefix import Prefix

# From a pipe, Wine's cmd runs the first line of each read and drops the rest. It reads a file line by line.
_FROM_A_FILE = 'file=$(mktemp) && cat >"$file" && exec <"$file" && rm "$file" && exec "$@"'


def failed_prefix(job: Job, prefix: Prefix, payloads: str) -> FailedBuilder:
    """It is stopped, so that its registry is in its files. The shell starts it again."""
    for option in ("-k", "-w"):
        prefix.run("wineserver", option, check=False)
    secrets = secret_variables(job.plan, job.stage.parts).values()
    if erase(secrets, [str(hive) for hive in prefix.folder.glob("*.reg")]):
        job.progress.warn("in the kept builder, asterisks have replaced a secret in the registry")
    # The workspace's private folder may not outlast a restart of this machine, as the prefix does.
    lasting = replace(prefix, marks={**prefix.marks, "TMPDIR": str(job.workspace.folder)})
    variables = (f"{name}={value}" for name, value in lasting.env.items())
    shell = ["env", "-i", "-C", str(prefix.folder / "drive_c"), *variables, *lasting.command("wine", "cmd")]
    return FailedBuilder(shell, payloads, ["sh", "-c", _FROM_A_FILE, "sh", *shell])
