"""The rules between the layers that pyproject.toml's import contracts cannot state."""

import ast
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
from support.shelf import Prefixes

import cibake
from cibake.platforms.agents import AGENTS
from cibake.platforms.systems import ARCHITECTURES
from cibake.platforms.targets import TARGETS

PACKAGE = Path(cibake.__file__).parent


@cache
def modules():
    """Each module's nodes, by its path in the package."""
    return {
        path.relative_to(PACKAGE).as_posix(): list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        for path in sorted(PACKAGE.rglob("*.py"))
    }


def nodes(folder=""):
    found = [(path, node) for path, nodes in modules().items() if path.startswith(folder) for node in nodes]
    assert found, f"there is no {folder}"
    return found


def imports(folder=""):
    """Each file with the full name of each thing that it imports, wherever in the file it does."""
    for path, node in nodes(folder):
        if isinstance(node, ast.Import):
            yield from ((path, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path}:{node.lineno} has a relative import, which these rules cannot follow"
            yield from ((path, f"{node.module}.{alias.name}") for alias in node.names)


def uses(folder=""):
    """Each file with each name that it uses, as in `print` or `sys.exit`."""
    return [(path, ast.unparse(node)) for path, node in nodes(folder) if isinstance(node, ast.Name | ast.Attribute)]


def is_in(name, *packages):
    return any(name == package or name.startswith(f"{package}.") for package in packages)


@pytest.mark.parametrize(
    ("folder", "allowed"), [("loader/", ["cibake.loader"]), ("guest/", ["cibake.guest", "cibake.loader"])]
)
def test_code_that_runs_in_the_guest_needs_only_the_standard_library(folder, allowed):
    assert [each for each in imports(folder) if not is_in(each[1], *allowed, *sys.stdlib_module_names)] == []


def test_only_the_command_line_prints_or_exits():
    """A module that runs as a process of its own has its own streams, as has all of the guest."""
    programs = set(filter(has_main, modules()))
    speaking = ("print", "exit", "SystemExit", "sys.exit", "os._exit", "sys.stdout", "sys.stderr")
    speakers = {path for path, name in [*uses(), *imports()] if is_in(name, *speaking)}
    assert {path for path in speakers - programs if not path.startswith(("cli/", "guest/"))} == set()


def has_main(path):
    return any(
        isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'" for node in modules()[path]
    )


# Where a name from a table is the same word for another thing.
OTHER_MEANINGS = {
    "build/conda.py": {"linux-64", "win-64"},  # whose conventions to link packages by, on any processor
    "build/variables.py": {"container"},  # the spec's key
    "diff/exports.py": {"linux-64", "win-64"},  # a guess at where a user's export was made
    "doctor.py": {"wine"},  # the program
    "downloads/packer.py": {"linux-64", "x86_64"},  # the build machine's
    "downloads/pwsh.py": {"linux-64", "x86_64"},  # likewise
    "host/cache.py": {"wine"},  # a folder
    "host/tools.py": {"wine"},  # the Debian package
    "downloads/skopeo.py": {"linux-64"},  # where its one pinned file is
    "loader/audit.py": {"wine"},  # a note on Wine's own DLLs
    "lock/indexes.py": {"github", "gitlab"},  # the services that list a maker's releases
    # Selectors in a user's file, and a guess at where it was made.
    "package_lists/conda.py": {"x86_64", "aarch64", "arm64", "linux-64", "linux-aarch64", "win-64"},
    "package_lists/pixi.py": {"linux-64", "linux-aarch64", "win-64"},  # which of a user's platforms to read first
    "platforms/programs.py": {"github", "gitlab"},  # as in lock/indexes.py
    "settings.py": {"aarch64"},  # a table of cibake.toml
    "spec/consistency.py": {"container"},  # the spec's key
    "spec/model.py": {"container"},  # likewise
    "starter/dockerfile.py": {"container"},  # likewise
    "starter/pipelines.py": {"github", "gitlab"},  # the services that run the pipelines
    "starter/project.py": {"github", "gitlab"},  # likewise
    "targets/ami/stack/trust.py": {"gitlab"},  # a part of a host's name
    "targets/running.py": {"x86_64"},  # what `uname` says of a running machine
    "workarounds/readers/github.py": {"container"},  # a CI job's
    "workarounds/recognize/actions.py": {"amd64", "x86_64"},  # an action's input
}


def test_names_from_the_tables_are_not_written_in_code():
    """targets/ may name a target. Code that runs in the guest cannot import the table of architectures."""
    names = {*TARGETS, *AGENTS, *(agent.name for agent in AGENTS.values()), *ARCHITECTURES}
    names |= {name for arch in ARCHITECTURES.values() for name in (arch.debian, *arch.conda.values())}
    written = {
        (path, node.value)
        for path, node in nodes()
        if isinstance(node, ast.Constant)
        and node.value in names - OTHER_MEANINGS.get(path, set())
        and not (node.value in TARGETS and path.startswith("targets/"))
        and not (node.value not in TARGETS and path.startswith(("guest/", "loader/")))
    }
    assert written == set()


@pytest.mark.parametrize("arguments", [["--help"], ["show", Prefixes.name], ["list"]])
def test_light_commands_import_nothing_heavy(scratch, arguments):
    Prefixes(scratch).promoted(1)
    argv = [sys.executable, "-X", "importtime", "-m", "cibake", *arguments]
    done = subprocess.run(argv, cwd=scratch.root, env=scratch.env, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"ansible", "boto3", "botocore", "pytest", "rattler", "asyncssh"}
