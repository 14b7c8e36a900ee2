"""`cibake.toml`: what belongs to a team's site rather than to an image."""

import os
import re
import tomllib
from collections.abc import Sequence
from ipaddress import ip_network
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
    model_validator,
)

from cibake.base.errors import InputError
from cibake.base.model import Model, check_format
from cibake.base.problems import explain
from cibake.base.sizes import Size
from cibake.base.text import line_at, read_text
from cibake.base.values import Invalid, Name, Place, Variable, matching

FORMAT = 1  # a file need not state it
REVIEW_VARIABLE = "CIBAKE_AWS_REVIEW"
# What is usually wrong with a line that does not parse, by what it holds.
_CAUSES = {
    "\\": "put Windows paths in single quotes",
    "\xa0": "replace its no-break spaces with plain ones",
    "“": "replace its curly quotes with plain ones",
    "```": "remove the ``` lines around it",
}


_Root = Annotated[
    str, matching(r"https?://([^\s/]+@)?[\w.-]+(:\d+)?(/[^\s?#]*)?", "a URL", 'write it as in "https://github.com"')
]


class Mirrors(Model):
    """Each overrides what the user's own pip, conda or apt settings choose."""

    pypi: str | None = None
    conda: str | None = None  # the folder that holds the conda-forge channel
    debian: str | None = None
    debian_security: str | None = None
    ubuntu: str | None = None
    urls: dict[_Root, _Root] = {}  # for vendors' indexes and files, and `downloads`: a URL's start, and its mirror's
    ubuntu_ports: str | None = None  # for images that are not x86-64
    check_valid_until: bool = True  # off for a frozen apt mirror, whose lists have expired
    almalinux: str | None = None  # the folder that holds 8/ and 9/
    amazonlinux: str | None = None  # the repository itself, or its mirror.list
    epel: str | None = None
    rpm_keys: list[Place] = []  # files with those three's signing keys, relative to the project
    debian_snapshot: str = "https://snapshot.debian.org"  # empty turns the fallback off


_HOST = r"(localhost(:\d+)?|[a-z0-9-]+((\.[a-z0-9-]+)+(:\d+)?|:\d+))"
_REPOSITORY = matching(
    _HOST + r"(/[a-z0-9]+([._-]+[a-z0-9]+)*)*",
    "a registry and a path in it",
    'write it in lower case, with no scheme and no tag, as in "registry.example.com/ci"',
)


class Registry(Model):
    repository: Annotated[str, _REPOSITORY]  # each image's name is added to it
    prune: bool = False  # whether gc deletes there too: nothing shows who still pulls an old release
    catalog: bool = False  # whether the catalog of containers is kept there too, for every machine to use


Region = Annotated[str, matching(r"[a-z]{2,4}(-[a-z]+)+-\d+", "a region", "write it as in us-east-1")]
BucketName = Annotated[str, matching(r"[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]", "a bucket", "give its name, without s3://")]
Prefix = Annotated[
    str,
    matching(
        r"(?!(?i:aws|ssm))[A-Za-z0-9_.-]+(/[A-Za-z0-9_.-]+)*",
        "a prefix",
        "use letters, digits and _ . - with / between the parts, and start with neither aws nor ssm",
    ),
]
# Packer expands {{ again and again, so no escape protects it.
TagValue = Annotated[str, matching(r"(?!.*\{\{).{0,256}", "a tag's text", "keep to 256 characters, without {{")]
TagKey = Annotated[TagValue, matching(r"(?!(?i:aws|cibake):).{1,127}", "a tag's key", "aws: and cibake: are reserved")]


def is_too_wide(block: str) -> bool:
    """Wider than any one organisation's network, so that 0.0.0.0/1 and its like count as the world."""
    network = ip_network(block, strict=False)
    return network.prefixlen < (8 if network.version == 4 else 20)


def _narrow_block(block: str) -> str:
    try:
        network = ip_network(block, strict=False)
    except ValueError:
        raise Invalid(f"'{block}' is not a CIDR block", "write it as in 203.0.113.0/24") from None
    if is_too_wide(block):
        raise Invalid(f"{block} would open a build to the world", "list the addresses that builds are run from")
    return str(network)


class ArmInstances(Model):
    instance_type: str = "m7g.xlarge"
    gpu_instance_type: str = "g5g.xlarge"


def _switch(value: object) -> object:
    """`true` stands for a table of defaults."""
    return ({} if value else None) if isinstance(value, bool) else value


class FastLaunch(Model):
    channels: list[Name] = ["stable"]
    images: list[Name] | None = None  # by default every Windows image
    snapshots: PositiveInt = 5  # kept ready for each AMI
    parallel_launches: Annotated[int, Field(ge=6)] = 6  # of the instances that prepare them


_Principal = Annotated[
    str,
    BeforeValidator(lambda given: re.sub(r"^(\d{4})-(\d{4})-(\d{4})$", r"\1\2\3", str(given))),
    matching(
        r"[0-9]{12}|arn:[a-z-]+:organizations::[0-9]{12}:(organization/o-[a-z0-9]+|ou/o-[a-z0-9]+/ou-[a-z0-9-]+)",
        "an account, an organization or a unit",
        'give an account\'s 12 digits, as in "111122223333", or the ARN of an organization or one of its units',
    ),
]


class Aws(Model):
    role: ClassVar[str] = "release"  # the one of the stack's roles that builds in this catalog

    region: Region  # where images are built and verified
    regions: list[Region] = []  # further regions that channels serve
    profile: str | None = None  # otherwise boto3's usual credentials
    bucket: BucketName  # holds the catalog and the staged payloads
    prefix: Prefix = "cibake"  # of the bucket's keys and the parameters' names

    instance_type: str = "m6i.xlarge"
    gpu_instance_type: str = "g4dn.xlarge"
    aarch64: ArmInstances = ArmInstances()  # the same two, for images of that architecture
    subnet: str | None = None
    security_groups: list[str] = []  # in place of a temporary one
    allow: list[Annotated[str, AfterValidator(_narrow_block)]] = []  # the CIDR blocks that the temporary group admits
    address_service: str = "https://checkip.amazonaws.com"  # tells this machine its address, when `allow` is empty
    private_ip: bool = False
    instance_profile: str | None = None
    volume_size: PositiveInt | None = None  # in GiB
    volume_type: str = "gp3"
    volume_throughput: Annotated[int, Field(ge=125, le=1000)] | None = None  # in MiB/s; Packer 1.9.5 takes no more
    volume_initialization_rate: Annotated[int, Field(ge=100, le=300)] | None = None  # in MiB/s
    encrypt: bool = False
    kms_keys: dict[Region, str] = {}
    boot_timeout: PositiveInt | None = None  # seconds for an instance to let cibake in
    instance_lifetime: Annotated[int, Field(gt=0, le=30 * 86400)] = 12 * 3600  # seconds, after which one ends itself
    linux_login: str | None = None  # for a base of the team's own whose cloud-init makes another account
    windows_transport: Literal["ssh", "winrm"] = "ssh"
    stages: bool | None = None  # whether to save a stage as an AMI; by default, only after the slowest installs
    tags: dict[TagKey, TagValue] = {}
    fast_launch: Annotated[FastLaunch | None, BeforeValidator(_switch)] = None
    share_with: list[_Principal] = []

    @model_validator(mode="after")
    def _agrees(self) -> Self:
        if self.volume_throughput and self.volume_type != "gp3":
            raise Invalid(f"a {self.volume_type} volume has no throughput to set", "use gp3", "volume_throughput")
        for region in self.all_regions if self.share_with else ():
            key = self.kms_keys.get(region)
            if "alias/aws/" in key if key else self.encrypt or self.region in self.kms_keys:
                fix = f'give `kms_keys` a key of your own there, as in {region} = "alias/runners"'
                raise Invalid(f"AMIs in {region} would get AWS's own key, which cannot be shared", fix, "share_with")
        return self

    def for_review(self) -> "Aws":
        """A catalog beside this one, for builds that nobody has approved. IAM cannot guard a part of a ledger."""
        own: dict[str, Any] = {"prefix": f"{self.prefix}-review", "regions": [], "fast_launch": None, "share_with": []}
        return _ReviewAws.model_validate({**dict(self), **own, "released": self})

    @property
    def as_written(self) -> "Aws":
        """As cibake.toml has it, also in a review job."""
        return getattr(self, "released", self)

    @property
    def all_regions(self) -> list[str]:
        return list(dict.fromkeys([self.region, *self.regions]))

    def instances(self, arch: str) -> "Aws | ArmInstances":
        """Its `instance_type` and `gpu_instance_type` are the ones for images of `arch`."""
        return self.aarch64 if arch == "aarch64" else self


class _ReviewAws(Aws):
    role = "review"
    released: Aws


class Containers(Model):
    engine: Literal["podman", "docker"] | None = None  # by default Podman, unless only Docker is installed


class Vm(Model):
    accelerator: Literal["kvm", "tcg"] | None = None  # by default KVM, if a trial shows that it works
    cpus: Annotated[int, Field(ge=1, le=255)] | None = None  # by default up to four with KVM, and one with TCG
    memory: Annotated[int, Field(ge=512)] = 4096  # in MiB
    disk_size: Annotated[int, Field(ge=2, le=2047)] = 30  # in GiB
    boot_timeout: PositiveInt | None = None  # seconds for a VM to let cibake in
    network: bool | None = None  # whether a VM has a route out; by default, only while a spec's own steps run


class Retention(Model):
    """What gc keeps of each image, besides all that is in use."""

    keep_builds: NonNegativeInt = 3  # the newest
    keep_rollbacks: NonNegativeInt = 3  # the releases that so many rollbacks of a channel would reach
    keep_days: NonNegativeInt = 7  # all that was built, or left a channel, so lately
    cache_limit: Size = "20GB"  # of the cache, which all of a user's projects share


class Settings(Model):
    mirrors: Mirrors = Field(default_factory=Mirrors)
    aws: Aws | None = None
    container: Containers = Field(default_factory=Containers)
    vm: Vm = Field(default_factory=Vm)
    registry: Registry | None = None
    gc: Retention = Field(default_factory=Retention)
    packer_source: dict[str, dict[Variable, Any]] = {}  # further arguments of Packer's source block, by target
    packer: Place | None = None  # a Packer of the user's own, in place of the one that cibake fetches


def read_settings(path: Path) -> Settings:
    if not path.exists():
        return Settings()
    text = read_text(path, path.name)
    document = _parse(text, path.name)
    check_format(document.pop("format", FORMAT), FORMAT, f"{path.name}:{_line_of(text, ['format'])}")
    try:
        settings = Settings.model_validate(document)
    except ValidationError as error:
        keys, problem, fix = explain(Settings, error)
        raise InputError(problem, where=f"{path.name}:{_line_of(text, keys)}", fix=fix) from None
    if settings.registry and _is_on("CIBAKE_NO_REGISTRY"):  # for builds that nobody has approved
        settings = settings.model_copy(update={"registry": None})
    if settings.aws and _is_on(REVIEW_VARIABLE):
        settings = settings.model_copy(update={"aws": settings.aws.for_review()})
    return settings


def _is_on(variable: str) -> bool:
    given = os.environ.get(variable, "").strip().lower()
    if given not in ("", "0", "false", "1", "true"):
        raise InputError(f"{variable} is neither true nor false", fix="set it to true, or unset it")
    return given in ("1", "true")


def _parse(text: str, shown: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text + "\n")
    except tomllib.TOMLDecodeError as error:
        problem, _, place = str(error).rpartition(" (at ")
    except (RecursionError, ValueError):
        raise InputError("nests too deeply, or holds too long a number", where=shown, fix="correct it") from None
    lines = text.rstrip("\n").split("\n")
    number = min(int(found[1]), len(lines)) if (found := re.match(r"line (\d+)", place)) else len(lines)
    if re.search("overwrite|twice|Duplicate|redefine", problem):
        raise InputError("this key or table is repeated", where=f"{shown}:{number}", fix="keep one, or join the two")
    fix = next((fix for sign, fix in _CAUSES.items() if sign in lines[number - 1]), "correct that line")
    raise InputError(f"not valid TOML: {problem}", where=f"{shown}:{number}", fix=fix)


def _line_of(text: str, keys: Sequence[str | int]) -> int:
    """Where a key is written, or else what encloses it. tomllib keeps no lines, so each part is looked for in turn."""
    text, at = re.sub(r"(?m)^[ \t]*#.*", "", text), 0
    for key in keys:
        written = re.compile(rf"""(?<![\w-]){re.escape(str(key))}(?=["']?[ \t]*[=.\]])""")
        if isinstance(key, str) and (found := written.search(text, at)):
            at = found.start()
    return line_at(text, at)
