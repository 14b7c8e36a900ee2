"""How a container of the image starts."""

import shlex
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from cibake.base.model import Model
from cibake.base.values import Invalid, Line, Place, matching


def _split(value: object) -> object:
    try:
        return shlex.split(value) if isinstance(value, str) else value
    except ValueError:
        raise Invalid(f"a quote is not closed in: {value}", "close it, or write the words as a list") from None


Words = Annotated[list[str] | None, BeforeValidator(_split, json_schema_input_type=list[str] | str | None)]
# Podman reads this as a Dockerfile's WORKDIR line.
_Workdir = Annotated[
    Place,
    matching(r"/([^$\\\"']*[^\s$\\\"'])?", "a full path", "start it with /, and write it without $, \\ or quotes"),
]
_Label = Annotated[
    str, matching(r"(?!dev\.cibake\.)\w[^\s=*\0]*", "a label of your own", "write it as in org.example.team")
]


class Container(Model):
    entrypoint: Words = Field(
        default=None, description="In place of the base's entrypoint and `cmd`. An empty list removes it."
    )
    cmd: Words = Field(default=None, description="The default command, or the entrypoint's default arguments.")
    workdir: _Workdir | None = Field(default=None, description="Where it starts, in place of the job's home.")
    labels: dict[_Label, Line] = Field(default={}, description="Added to the base's labels.")
    keep: list[Literal["user", "workdir"]] = Field(default=[], description="What stays as `base.image` has it.")

    @model_validator(mode="after")
    def _has_one_workdir(self) -> Self:
        if self.workdir and "workdir" in self.keep:
            raise Invalid("`workdir` is both given and kept from the base", "remove one of the two", "keep")
        return self
