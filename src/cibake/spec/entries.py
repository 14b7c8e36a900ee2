"""The entries of a spec's lists: packages, CUDA toolkits, downloads, files, roles and run steps."""

import re
from datetime import date
from typing import Annotated, Any, Literal, Self

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt, create_model, field_validator, model_validator

from cibake.base.model import Model
from cibake.base.values import (
    Account,
    Inside,
    Invalid,
    Line,
    Mode,
    Module,
    Name,
    Place,
    Sha256,
    Url,
    Variable,
    Version,
    matching,
    short_for,
)
from cibake.platforms.compatibility import ALL, CUDA_COMPONENTS, CUDA_PARTS
from cibake.platforms.systems import PACKAGE_MANAGERS
from cibake.platforms.tables import one_of
from cibake.platforms.targets import MACHINES, TargetName

SHELLS = ("sh", "bash", "cmd", "powershell", "pwsh")
CudaComponent = Annotated[str, one_of([*CUDA_COMPONENTS, ALL])]
_REQUIREMENT = "A name, with a constraint in its package manager's own syntax."


def package_name(requirement: str) -> str:
    """The name in `numpy<2`, `g++=4:12.2.0-3` or `sysroot_linux-64 2.28`."""
    return re.split(r"[\s<>=!~\[;@]", requirement.strip(), maxsplit=1)[0].lower()


class Entry(Model):
    targets: list[TargetName] | None = Field(default=None, description="Only for these targets.")

    def applies_to(self, target: str) -> bool:
        return self.targets is None or target in (self.targets if "targets" in self.model_fields_set else MACHINES)


class Package(Entry):
    package: Line = Field(description=_REQUIREMENT)
    source: Name | None = Field(default=None, description="The entry of `sources` that serves it.")
    reason: str | None = Field(default=None, description="Why it is pinned.")
    review: date | None = Field(default=None, description="When to look at the pin again.")

    @property
    def name(self) -> str:
        return package_name(self.package)


class SystemPackage(Package):
    @property
    def name(self) -> str:
        """In its own letter case, which RPM tells apart."""
        return self.package.partition("=")[0]


class CondaPackage(Package):
    @field_validator("package")
    @classmethod
    def _is_conda(cls, text: str) -> str:
        if not re.fullmatch(r"[a-z0-9_][a-z0-9_.+-]*", package_name(text)):
            fix = "write NAME or NAME=VERSION; a channel goes in `sources`"
            raise Invalid(f"'{text}' is not a conda package", fix)
        return text


class PipPackage(Package):
    @property
    def name(self) -> str:
        return canonicalize_name(package_name(self.package))

    @field_validator("package")
    @classmethod
    def _is_pip(cls, text: str) -> str:
        try:
            Requirement(text)
        except InvalidRequirement:
            fix = 'write it as in numpy or "numpy==2.1.3"; quote it if it has a comma'
            raise Invalid(f"'{text}' is not a pip requirement", fix) from None
        return text


_bare_package = BeforeValidator(short_for("package"))
CondaPackages = list[Annotated[CondaPackage, _bare_package]]
PipPackages = list[Annotated[PipPackage, _bare_package]]


def system_packages(manager: str) -> Any:
    """The type of that package manager's list under `packages`."""
    row = PACKAGE_MANAGERS[manager]
    syntax = matching(row.requirement, row.noun, f"write {row.forms}, one to an entry")
    field: Any = (Annotated[Line, syntax], Field(description=_REQUIREMENT))
    entry = create_model(f"{manager.title()}Package", __base__=SystemPackage, package=field)
    return list[Annotated[entry, _bare_package]]  # type: ignore[valid-type]


class Environment(Entry):
    """A conda environment, with pip packages on top."""

    python: Version | None = Field(default=None, description="Its Python's version.")
    conda: CondaPackages = Field(default=[], description="Its conda packages.")
    pip: PipPackages = Field(default=[], description="Its pip packages.")
    imports: list[Module] = Field(default=[], description="Modules that must import in it.")
    prefix: Place | None = Field(default=None, description="Where it is installed.")

    @model_validator(mode="after")
    def _has_python_if_needed(self) -> Self:
        if self.python is None and (self.pip or self.imports):
            raise Invalid("pip packages and imports need a Python", 'add python: "3.12"')
        return self


class Cuda(Entry):
    version: Version = Field(description="The toolkit's release, 11.8 or later. Every component comes from it.")
    components: list[CudaComponent] = Field(
        default=["nvcc", "cudart"], min_length=1, description="The parts to install, or `all`."
    )
    cudnn: Version | None = Field(
        default=None, description="cuDNN's version, if it is wanted. On Windows, cuDNN 8 brings zlibwapi.dll."
    )
    nccl: Version | None = Field(default=None, description="NCCL's version, if it is wanted. It is for Linux.")
    default: bool = Field(
        default=False, description="Make this the toolkit on PATH and in CUDA_PATH. Otherwise the first one is."
    )
    prefix: Place | None = Field(default=None, description="Where it is installed.")
    redist: Url | None = Field(default=None, description="A mirror of NVIDIA's /compute folder, for its archives.")

    @field_validator("components", mode="before", json_schema_input_type=list[CudaComponent] | Literal["all"])
    @classmethod
    def _lists_components(cls, given: object) -> object:
        for name in CUDA_PARTS.keys() - CUDA_COMPONENTS.keys():
            if isinstance(given, list) and name in given:
                raise Invalid(
                    f"{name} has versions of its own", f'give it a key beside `components`: {name}: "VERSION"'
                )
        return [ALL] if given == ALL else given

    @property
    def add_ons(self) -> dict[str, str]:
        """The pins of cuDNN and NCCL."""
        return {name: pin for name, row in CUDA_PARTS.items() if row.own_version and (pin := getattr(self, name))}


class Download(Entry):
    """An archive, an installer or a single file, from its vendor's URL."""

    name: Name = Field(description="Names it in the lock and in findings.")
    url: Url = Field(description="An http, https or file URL.")
    sha256: Sha256 | None = Field(default=None, description="Without it, `cibake lock` pins what it downloads.")
    version: Line | None = Field(default=None, description="It is only recorded.")
    kind: Literal["archive", "installer", "file"] = Field(
        default="archive", description="Whether it is unpacked, run or copied."
    )
    to: Place | None = Field(
        default=None, description="The archive's folder, the file's path, or what the installer makes."
    )
    strip: NonNegativeInt = Field(default=0, description="Leading folders to drop from an archive's paths.")
    path: list[Inside] = Field(default=[], description="Folders under `to` that go on PATH.")
    mode: Mode | None = Field(default=None, description="The mode of every file.")
    args: list[str] = Field(default=[], description="The installer's arguments.")
    ok_codes: list[int] = Field(default=[0], description="The installer's exit codes that mean success.")
    reboot_codes: list[int] = Field(default=[1641, 3010], description="Those that mean success, with a reboot owed.")
    timeout: PositiveInt = Field(default=3600, description="Seconds that the installer may take.")

    @model_validator(mode="after")
    def _has_a_place(self) -> Self:
        if self.to is None and self.kind == "file":
            raise Invalid("a file needs a place in the image", "add `to`, with its full path")
        if self.to is None and self.kind == "installer" and self.path:
            raise Invalid("`path` is relative to `to`", "add `to`, the folder that the installer makes", "path")
        if self.args and self.kind != "installer":
            raise Invalid("only an installer takes `args`", "add kind: installer", "args")
        return self


class File(Entry):
    to: Place = Field(description="Its path in the image.")
    source: Place | None = Field(default=None, alias="from", description="A file or folder, relative to the spec.")
    content: str | None = Field(default=None, description="Its text, in place of `from`.")
    mode: Mode | None = Field(default=None, description='Its mode, as in "0755".')

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if (self.source is None) == (self.content is None):
            raise Invalid("a file comes either from `from` or from `content`", "give exactly one of them")
        return self


class Role(Entry):
    role: Place = Field(description="A role's folder relative to the spec, or its name in the project's roles/.")
    vars: dict[Variable, object] = Field(default={}, description="Its variables, passed as written, with no Jinja.")


class Run(Entry):
    """A shell command or a script, run once. By default that is as the administrator, after all else is installed."""

    name: Name = Field(description="Names it in findings, and for `extends`.")
    command: str = Field(default="", description="The text to run, unless `script` names a file.")
    # The reader puts the file's text in `command`, so that a recipe holds the script itself.
    script: Place | None = Field(default=None, description="A file to run, relative to the spec.")
    shell: Annotated[str, one_of(SHELLS)] | None = Field(
        default=None, description="Without it: what the script's name or #! line says, or else sh or cmd."
    )
    stage: Literal["early", "late"] = Field(
        default="late", description="An early step is cached, and runs before Python and the tools are installed."
    )
    user: Account | None = Field(
        default=None, description="The account to run it as, in place of root or the administrator."
    )
    env: dict[Variable, Line] = Field(default={}, description="Variables for this step alone, on top of the job's.")
    secrets: list[Variable] = Field(
        default=[], description="Variables that it gets from cibake's own environment, and that are never stored."
    )
    ok_codes: list[int] = Field(default=[0], min_length=1, description="The exit codes that mean success.")
    reboot: bool = Field(default=False, description="Reboot a machine afterwards, and wait for it.")
    inputs: list[Name] = Field(
        default=[], description="Downloads of kind `file` that it uses. Each one's path is in CIBAKE_INPUT_NAME."
    )
    timeout: PositiveInt = Field(default=3600, description="Seconds that it may take.")


class Source(Model):
    """A package source besides PyPI, conda-forge and the distribution."""

    kind: Annotated[str, one_of(["pypi", "conda", *PACKAGE_MANAGERS])] = Field(description="What it serves.")
    url: Url = Field(description="Its address, without a login.")
    suite: Line | None = Field(default=None, description="An apt repository's suite.")
    components: list[Name] = Field(default=["main"], description="An apt repository's components.")
    key: str | None = Field(default=None, description="An apt or dnf repository's signing key, ASCII-armoured.")
    username_env: Variable | None = Field(default=None, description="The variable that holds the user name.")
    password_env: Variable | None = Field(default=None, description="The variable that holds the password or token.")

    @model_validator(mode="after")
    def _is_signed(self) -> Self:
        if self.kind == "apt" and not (self.suite and self.key):
            raise Invalid("an apt source needs `suite` and `key`", "add them, as its install page gives them")
        if self.kind == "dnf" and not self.key:
            raise Invalid("a dnf source needs `key`", "add the text of the file that its .repo file names as gpgkey")
        return self


class Smoke(Entry):
    """A command that must succeed, run as a job would be."""

    name: Name = Field(description="Names it in the report.")
    command: str = Field(description="The text to run, under `sh -e` or cmd.")
    timeout: PositiveInt = Field(default=300, description="Its deadline, in seconds.")


class Waiver(Entry):
    """Lets one known failure through, for a time."""

    check: Line = Field(description="A check's or a lock-time rule's name, as in libraries.load.")
    match: Line | None = Field(
        default=None,
        description="Only findings whose subject, problem, file, packages or details hold this text, in any case.",
    )
    reason: Line = Field(min_length=1, description="Shown wherever the finding is.")
    until: date = Field(description="The last day on which it counts, in UTC.")
