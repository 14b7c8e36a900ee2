"""`--help` and its examples."""

import shlex

import click
import pytest
from click.testing import CliRunner

from cibake.cli.commands import COMMANDS, GROUPS, example
from cibake.cli.main import cibake


def parse(command, words, parent=None):
    """Raises if click would refuse the line. Nothing is run."""
    context = command.make_context(command.name, list(words), parent)
    if isinstance(command, click.Group):
        _, inner, rest = command.resolve_command(context, list(words))
        parse(inner, rest, context)


def every_command(group=cibake):
    for name in group.list_commands(None):
        yield (command := group.get_command(None, name))
        yield from every_command(command) if isinstance(command, click.Group) else ()


@pytest.mark.parametrize("name", COMMANDS)
def test_a_commands_example_parses_and_is_in_both_helps(name):
    parse(cibake, shlex.split(example(name).partition(" > ")[0])[1:])
    for words in ([], [name]):
        assert f" {example(name)}\n" in CliRunner().invoke(cibake, [*words, "--help"]).output


def test_a_wrong_example_would_be_noticed():
    with pytest.raises(click.NoSuchOption):
        parse(cibake, ["image", "linux-cpu", "--absent"])


def test_the_help_has_each_command_under_its_group():
    lines = CliRunner().invoke(cibake, ["--help"]).output.splitlines()
    shown = [line.split()[0] for line in lines[lines.index("Start:") :] if line[:3].strip()]
    assert shown == [word for title, names in GROUPS.items() for word in (f"{title}:".split()[0], *names)]


def test_every_command_takes_debug_once():
    for command in [cibake, *every_command(), *every_command()]:
        assert [option.name for option in command.params].count("debug") == 1
