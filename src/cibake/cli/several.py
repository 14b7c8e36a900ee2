"""Runs one command on several images."""

from collections.abc import Callable, Sequence

import click

from cibake import api
from cibake.base.errors import CibakeError, InputError
from cibake.base.words import count, some
from cibake.cli import terminal
from cibake.cli.output import Result, emit, error_document
from cibake.cli.scratch import explain_full_disk

names_argument = click.argument("names", metavar="NAME...", nargs=-1, required=True)
refs_argument = click.argument("refs", metavar="REF...", nargs=-1, required=True)


def is_several(refs: Sequence[str]) -> bool:
    """A matrix counts even if it has one image, so that the shape of its output does not depend on its size."""
    return len(refs) > 1 or api.names(*refs) != list(refs)


def named_or_all(names: Sequence[str]) -> list[str | None]:
    """None stands for every image."""
    return [*api.names(*names)] or [None]


def for_each(refs: Sequence[str], as_json: bool, act: Callable[[str], Result]) -> int:
    """Prints the results, and returns the highest exit code. One image's failure does not stop the others."""
    if not is_several(refs):
        result = act(refs[0])
        emit(as_json, result.document, result.text)
        return result.code
    results: dict[str, Result] = {}
    for ref in api.names(*refs):
        terminal.tell(f"== {ref}", bold=True)
        try:
            results[ref] = act(ref)
        except CibakeError as raised:
            error = explain_full_disk(raised)
            terminal.error(error)
            results[ref] = Result({"name": ref, **error_document(error)}, "", error.exit_code)
        if results[ref].text and not as_json:
            emit(False, None, results[ref].text)
    if failed := [ref for ref, result in results.items() if result.code]:
        terminal.tell(f"{len(failed)} of {count(len(results), 'image')} failed: {', '.join(failed)}")
    if as_json:
        emit(True, {"images": [result.document for result in results.values()]}, "")
    return max(result.code for result in results.values())


def only_one(*refs: str) -> str:
    """For a command that can act on one image alone."""
    if is_several(refs):
        raise InputError("this takes one image, not several", fix=f"name one of {some(api.names(*refs), 8)}")
    return refs[0]
