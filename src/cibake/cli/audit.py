"""`cibake audit`: will these binaries load?"""

import gc
from dataclasses import asdict

import click

from cibake import api
from cibake.base.errors import InputError
from cibake.cli.output import emit, json_option
from cibake.loader.audit import AuditInputError, Options, dependency_tree
from cibake.loader.render import render, render_tree


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option("--root", metavar="DIR", help="The image's file system, or a Wine prefix. Nothing outside it is read.")
@click.option(
    "--search", metavar="DIR", multiple=True, help="A folder of PATH or LD_LIBRARY_PATH. Repeat it, in order."
)
@click.option("--glibc", metavar="VERSION", help="Fail files that need a newer glibc than this.")
@click.option("--tree", is_flag=True, help="Draw one file's dependencies.")
@click.option("-v", "--verbose", is_flag=True, help="List every affected file, symbol and folder.")
@json_option
@click.pass_context
def audit_command(
    context: click.Context,
    paths: tuple[str, ...],
    root: str | None,
    search: tuple[str, ...],
    glibc: str | None,
    tree: bool,
    verbose: bool,
    as_json: bool,
) -> None:
    """Say whether binaries will load, and why not.

    Each PATH is a file, a folder, a wheel, a zip, a conda environment or an image's root. Nothing is executed.
    Errors give exit 1; warnings do not.
    """
    if tree and len(paths) > 1:
        raise InputError("--tree draws one file's dependencies", fix="give a single program or library")
    gc.disable()  # The process ends after one audit, and sweeping up first would add a tenth to its time.
    try:
        branches = dependency_tree(paths[0], Options(root=root, search=search, archives=True)) if tree else None
        result = api.audit(paths, root=root, search=search, glibc=glibc)
    except AuditInputError as error:
        raise InputError(error.problem, fix=error.fix) from error
    finally:
        gc.freeze()
        gc.enable()
    document, text = result.to_json(), render(result, verbose=verbose)
    if branches:
        document, text = {**document, "tree": asdict(branches)}, f"{render_tree(branches)}\n\n{text}"
    emit(as_json, document, text)
    context.exit(0 if result.ok else 1)
