"""The table of commands, and the help that is drawn from it. `--help` imports no command."""

import importlib

import click
from click.shell_completion import CompletionItem

# For each: the module that holds its `NAME_command`, a summary, and the arguments of an example.
GROUPS = {
    "Start": {
        "init": ("init", "Start a project.", "trainer --from environment.yml"),
        "doctor": ("reading", "Explain what this machine can build.", "--target container"),
        "aws": ("aws", "Print CloudFormation that prepares an AWS account.", "template > cibake-stack.yml"),
        "workarounds": ("reading", "Find per-job installs and patches in CI files.", ".github --image linux-cpu"),
        "adopt": ("images", "Record an existing image or AMI as a release.", "runner registry.example.com/runner:7"),
    },
    "Build and verify": {
        "image": ("images", "Build an image, then verify it.", "linux-cpu"),
        "lock": ("lock", "Resolve a spec and pin every payload by sha256.", "linux-cpu --upgrade cmake"),
        "build": ("images", "Build an image from its lock and record a new tag.", "linux-cpu --target vm"),
        "verify": ("images", "Boot an image and check it.", "linux-cpu@stable --junit report.xml"),
        "run": (
            "running",
            "Run a command in a fresh copy of an image, as a job would.",
            "linux-cpu -- make test",
        ),
        "shell": ("running", "Open a shell in a fresh copy of an image.", "linux-cpu --workspace ."),
    },
    "Release": {
        "promote": ("releases", "Point a channel at a verified release.", "linux-cpu:2026.12.25-1"),
        "rollback": ("releases", "Point a channel back at an earlier release.", "linux-cpu --reason 'breaks docs'"),
        "list": ("releases", "List releases, channels and history.", "linux-cpu"),
        "show": ("releases", "Describe one release.", "linux-cpu@stable --json"),
        "select": ("selecting", "List the images that a pipeline should work on.", "review --since origin/main"),
        "gc": ("releases", "Remove old builds, and what killed builds left.", "--keep-builds 2 --delete"),
        "migrate": ("migrate", "Move the local catalog to a registry or to S3.", "linux-cpu"),
    },
    "Investigate": {
        "diff": ("reading", "Compare two releases, locks or conda environments.", "linux-cpu@stable linux-cpu"),
        "bisect": (
            "bisect",
            "Find the change that breaks a job, and the pin that undoes it.",
            "app@stable app --workspace . -- pytest -x",
        ),
        "audit": ("audit", "Say whether binaries will load, and why not.", "dist/ --glibc 2.28"),
        "sbom": ("reading", "Print a release's CycloneDX bill of materials.", "linux-cpu@stable"),
        "render": ("images", "Write the Packer templates and playbooks that a build would run.", "linux-cpu --out out"),
        "schema": ("reading", "Print the JSON Schema of a spec or a report.", "spec"),
    },
}
COMMANDS = {name: row for rows in GROUPS.values() for name, row in rows.items()}


def example(name: str) -> str:
    return f"cibake {name} {COMMANDS[name][2]}".rstrip()


def _debug(context: click.Context, option: click.Parameter, wanted: bool) -> None:
    if wanted:
        from cibake.cli.debug import turn_on

        turn_on()


DEBUG = click.Option(
    ["--debug"],
    is_flag=True,
    envvar="CIBAKE_DEBUG",
    expose_value=False,
    callback=_debug,
    help="Log each program and request on stderr, without secrets.",
)


def _add_debug(command: click.Command) -> None:
    if DEBUG not in command.params:
        command.params.append(DEBUG)
    for inner in command.commands.values() if isinstance(command, click.Group) else ():
        _add_debug(inner)


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"cibake.cli.{COMMANDS[cmd_name][0]}")
        command: click.Command = getattr(module, f"{cmd_name}_command")
        command.epilog = f"\b\nExample:\n  {example(cmd_name)}"  # click does not wrap what follows \b
        _add_debug(command)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for title, rows in GROUPS.items():
            with formatter.section(title):
                for name, (_, summary, _) in rows.items():
                    formatter.write(f"  {name:{width}}  {summary}\n")
                    formatter.write(f"  {'':{width}}  {click.style(f'$ {example(name)}', dim=True)}\n")

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        names = [CompletionItem(name, help=row[1]) for name, row in COMMANDS.items() if name.startswith(incomplete)]
        return names + click.Command.shell_complete(self, ctx, incomplete)
