import inspect
import json

import pytest
from support.shelf import Prefixes

from cibake import api
from cibake.cli.commands import COMMANDS


@pytest.mark.parametrize("name", [*(name for name in COMMANDS if name != "aws"), "aws_template", "outdated"])
def test_each_command_has_a_typed_and_documented_function(name):
    assert name in api.__all__
    function = getattr(api, name)
    signature = inspect.signature(function)
    assert function.__doc__
    assert signature.empty not in [signature.return_annotation, *(p.annotation for p in signature.parameters.values())]


def test_a_program_moves_a_channel_and_gets_what_the_commands_print(scratch, capsys):
    shelf, project = Prefixes(scratch), scratch.project
    assert api.Project.open(str(scratch.root)).root == project.root
    (first,) = shelf.promoted(1)
    second = shelf.verify(shelf.build())
    assert api.promote(shelf.name, project=project).previous == first
    moved = api.rollback(shelf.name, project=project)
    assert (moved.tag, moved.previous, moved.changed) == (first, second, True)
    shown = api.show(f"{shelf.name}@stable", project=project)
    assert shown.model_dump(mode="json") == scratch.json("show", f"{shelf.name}:{first}")
    assert [image.model_dump(mode="json") for image in api.list(project=project)] == scratch.json("list")["images"]
    assert json.loads(api.sbom(shelf.name, project=project))["metadata"]["component"]["version"] == second
    assert {item.state for item in api.gc(shelf.name, project=project)} == {"keep"}
    assert capsys.readouterr() == ("", "")


def test_failures_are_exceptions(scratch):
    shelf = Prefixes(scratch)
    shelf.build()
    with pytest.raises(api.RefusedError, match="has not been verified"):
        api.promote(shelf.name, project=scratch.project)
    for call in (lambda: api.schema("lock"), lambda: api.init("x", os="dos", project=scratch.project)):
        with pytest.raises(api.InputError, match="choose from"):
            call()
    with pytest.raises(api.InputError, match="negative"):
        api.gc(keep_days=-1, project=scratch.project)
