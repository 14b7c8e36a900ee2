"""`tools`, `prefixes` and `toolcache`."""

import re
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from cibake.base.model import Model
from cibake.base.values import Invalid, Place, Version, matching
from cibake.platforms.tables import model_with
from cibake.platforms.tools import LATEST, TOOLCACHE
from cibake.spec.entries import CondaPackage, Environment

_PIN = rf"{LATEST}|[0-9]+(\.[0-9]+)*(\.post[0-9]+|[a-z])?"
Pin = Annotated[str, matching(_PIN, "a version", 'give a prefix or an exact version, such as "3.31", or latest')]
# conda-forge has packages of these names, but they are not what the spec's writer means.
_ELSEWHERE = {"cuda": "cuda", "nvcc": "cuda", "cudnn": "cuda", "glibc": "glibc", "docker": "docker", "pip": "packages"}


class _ByTool(Model):
    model_config = ConfigDict(extra="allow")

    @model_validator(mode="before")
    @classmethod
    def _without_removed(cls, given: Any) -> Any:
        return {name: value for name, value in given.items() if value is not None} if isinstance(given, dict) else given

    @model_validator(mode="after")
    def _names_tools(self) -> Self:
        for name in self.model_extra or {}:
            if name in _ELSEWHERE:
                raise Invalid(f"{name} does not go under `tools`", f"use the key `{_ELSEWHERE[name]}`", name)
            if not re.fullmatch(r"[a-z0-9_][a-z0-9_.+-]*", name):
                raise Invalid(f"'{name}' cannot name a tool", 'write NAME: "VERSION", as in node: "22"', name)
        return self


class Tools(_ByTool):
    """Any other key is a tool of cibake's table, or else a package on conda-forge."""

    __pydantic_extra__: dict[str, Pin] = Field(init=False)

    cmake: Pin | None = Field(default=None, description="CMake's version.")
    ninja: Pin | None = Field(default=None, description="Ninja's version.")
    pwsh: Pin | None = Field(default=None, description="PowerShell's version.")
    python: Version | None = Field(
        default=None, description="Python's version. On Windows it also answers to python3, but not inside a venv."
    )


class Prefixes(_ByTool):
    __pydantic_extra__: dict[str, Place] = Field(init=False)

    cmake: Place | None = Field(default=None, description="CMake's folder.")
    ninja: Place | None = Field(default=None, description="Ninja's folder.")
    pwsh: Place | None = Field(default=None, description="PowerShell's folder.")
    python: Place | None = Field(default=None, description="The folder of Python's environment.")


_Versions = Annotated[list[Version], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
_CACHED: dict[str, object] = {
    tool: (_Versions, Field(default=[], description=f"The versions for setup-{tool}.")) for tool in TOOLCACHE
}


class Toolcache(model_with(_CACHED)):  # type: ignore[misc]
    """Versions for GitHub's setup actions to find without a download."""

    def entries(self) -> dict[str, tuple[str, str]]:
        """Each tool and pin, by the name of the environment that holds it."""
        return {f"toolcache-{tool}-{pin}": (tool, pin) for tool, pins in self for pin in pins}

    def environments(self) -> dict[str, Environment]:
        return {
            name: Environment(python=pin)
            if tool == "python"
            else Environment(conda=[CondaPackage(package=f"{TOOLCACHE[tool].conda}={pin}")])
            for name, (tool, pin) in self.entries().items()
        }

    @model_validator(mode="after")
    def _do_not_overlap(self) -> Self:
        for tool, pins in self:
            for pin in pins:
                if wider := next((other for other in pins if pin.startswith(f"{other}.")), None):
                    raise Invalid(f"{tool} {wider} and {pin} may be one version", f"make {wider} more exact", tool)
        return self
