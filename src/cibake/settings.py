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

    pypi: str | None = Field(default=None, description="A PyPI index.")
    conda: str | None = Field(default=None, description="The folder that holds the conda-forge channel.")
    debian: str | None = Field(default=None, description="Debian's archive.")
    debian_security: str | None = Field(
        default=None, description="Its security archive. Otherwise the host's, or else the one beside `debian`."
    )
    ubuntu: str | None = Field(default=None, description="Ubuntu's archive.")
    urls: dict[_Root, _Root] = Field(
        default={}, description="For vendors' indexes and files, and `downloads`: a URL's start, and its mirror's."
    )
    ubuntu_ports: str | None = Field(default=None, description="Ubuntu's archive for images that are not x86-64.")
    check_valid_until: bool = Field(
        default=True, description="Refuse apt lists that have expired. Turn it off for a frozen mirror."
    )
    almalinux: str | None = Field(default=None, description="The folder that holds 8/ and 9/.")
    amazonlinux: str | None = Field(default=None, description="The repository itself, or its mirror.list.")
    epel: str | None = Field(default=None, description="EPEL's archive.")
    rpm_keys: list[Place] = Field(
        default=[], description="Files with those three's signing keys, relative to the project."
    )
    debian_snapshot: str = Field(
        default="https://snapshot.debian.org",
        description="Where to look for a package that Debian has dropped. Empty turns that off.",
    )


_HOST = r"(localhost(:\d+)?|[a-z0-9-]+((\.[a-z0-9-]+)+(:\d+)?|:\d+))"
_REPOSITORY = matching(
    _HOST + r"(/[a-z0-9]+([._-]+[a-z0-9]+)*)*",
    "a registry and a path in it",
    'write it in lower case, with no scheme and no tag, as in "registry.example.com/ci"',
)


class Registry(Model):
    repository: Annotated[str, _REPOSITORY] = Field(
        description="A registry and a path in it. Each image's name is added to it."
    )
    prune: bool = Field(
        default=False, description="Let gc delete there too. Nothing shows who still pulls an old release."
    )
    catalog: bool = Field(
        default=False, description="Keep the catalog of containers there too, for every machine to use."
    )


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
    instance_type: str = Field(default="m7g.xlarge", description="Builds and verifies.")
    gpu_instance_type: str = Field(default="g5g.xlarge", description="Verifies an image with CUDA or a driver.")


def _switch(value: object) -> object:
    """`true` stands for a table of defaults."""
    return ({} if value else None) if isinstance(value, bool) else value


class FastLaunch(Model):
    channels: list[Name] = Field(
        default=["stable"],
        description="The channels that it follows. With canary too, snapshots are ready before stable moves.",
    )
    images: list[Name] | None = Field(
        default=None, description="The images that get it. By default, every Windows image."
    )
    snapshots: PositiveInt = Field(
        default=5, description="Kept ready for each AMI. A launch uses one up, and without one it starts as usual."
    )
    parallel_launches: Annotated[int, Field(ge=6)] = Field(
        default=6, description="The instances that prepare one AMI's snapshots."
    )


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

    region: Region = Field(description="Where images are built and verified.")
    regions: list[Region] = Field(
        default=[],
        description="Further regions. Promotion copies the AMI to each, and each has the channel's parameter.",
    )
    profile: str | None = Field(
        default=None, description="An AWS profile. Otherwise boto3 finds credentials in its usual way."
    )
    bucket: BucketName = Field(description="A bucket in `region`, for the catalog and the staged payloads.")
    prefix: Prefix = Field(
        default="cibake",
        description="Starts the bucket's keys, and the names of parameters and AMIs. Each catalog needs its own.",
    )

    instance_type: str = Field(default="m6i.xlarge", description="Builds and verifies.")
    gpu_instance_type: str = Field(
        default="g4dn.xlarge",
        description="Verifies CUDA or a driver, and builds Windows with a driver, unless the spec names a type.",
    )
    aarch64: ArmInstances = Field(default=ArmInstances(), description="The same two, for images of that architecture.")
    subnet: str | None = Field(
        default=None,
        description="By default, one of the default VPC. It must reach S3, and for Visual Studio the internet.",
    )
    security_groups: list[str] = Field(
        default=[], description="Ids of your own, in place of a temporary group and `allow`."
    )
    allow: list[Annotated[str, AfterValidator(_narrow_block)]] = Field(
        default=[],
        description="CIDR blocks that may reach an instance. By default this machine, or with `private_ip` the VPC.",
    )
    address_service: str = Field(
        default="https://checkip.amazonaws.com",
        description="Tells this machine its address. It is asked only when `allow` is needed and empty.",
    )
    private_ip: bool = Field(
        default=False,
        description="Connect to the private address. In a named `subnet`, the instance then gets no public one.",
    )
    instance_profile: str | None = Field(
        default=None, description="A profile's name. cibake's own steps need no credentials in the instance."
    )
    volume_size: PositiveInt | None = Field(
        default=None, description="In GiB. By default 30 on Linux and 100 on Windows, or the base's if that is larger."
    )
    volume_type: str = Field(default="gp3", description="Of the root volume.")
    volume_throughput: Annotated[int, Field(ge=125, le=1000)] | None = Field(
        default=None, description="In MiB/s, in place of gp3's 125. Packer 1.9.5 takes no more than 1000."
    )
    volume_initialization_rate: Annotated[int, Field(ge=100, le=300)] | None = Field(
        default=None, description="In MiB/s, at which EBS fills the volume of a verification or a `run`, for a charge."
    )
    encrypt: bool = Field(default=False, description="Encrypt with each region's default EBS key.")
    kms_keys: dict[Region, str] = Field(
        default={}, description="A key for each region, as an id, alias or ARN. It implies encryption there."
    )
    boot_timeout: PositiveInt | None = Field(
        default=None, description="Seconds to wait for a connection. By default 600 on Linux and 1800 on Windows."
    )
    instance_lifetime: Annotated[int, Field(gt=0, le=30 * 86400)] = Field(
        default=12 * 3600, description="Seconds after which a temporary instance ends itself."
    )
    linux_login: str | None = Field(
        default=None,
        description="The account to which a base's cloud-init gives the key. By default admin, ubuntu or ec2-user.",
    )
    windows_transport: Literal["ssh", "winrm"] = Field(default="ssh", description="How a Windows instance is reached.")
    stages: bool | None = Field(
        default=None,
        description="Whether to save stages as AMIs. By default, after Visual Studio, a driver, CUDA or early steps.",
    )
    tags: dict[TagKey, TagValue] = Field(default={}, description="Added to everything that cibake makes.")
    fast_launch: Annotated[FastLaunch | None, BeforeValidator(_switch)] = Field(
        default=None, description="EC2 Fast Launch for Windows images: `true`, or a table."
    )
    share_with: list[_Principal] = Field(
        default=[], description="Accounts, organizations and units that may use the channels."
    )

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
    engine: Literal["podman", "docker"] | None = Field(
        default=None, description="By default Podman, unless only Docker is installed."
    )


class Vm(Model):
    accelerator: Literal["kvm", "tcg"] | None = Field(
        default=None, description="By default KVM, if a trial shows that it works."
    )
    cpus: Annotated[int, Field(ge=1, le=255)] | None = Field(
        default=None, description="By default up to four with KVM, and one with TCG."
    )
    memory: Annotated[int, Field(ge=512)] = Field(default=4096, description="In MiB.")
    disk_size: Annotated[int, Field(ge=2, le=2047)] = Field(
        default=30, description="In GiB. The file holds only what is used."
    )
    boot_timeout: PositiveInt | None = Field(
        default=None, description="Seconds to wait for a connection. By default 300 with KVM and 1800 with TCG."
    )
    network: bool | None = Field(
        default=None,
        description="Whether VMs have a route out. By default only a builder with roles, steps or installers has.",
    )


class Retention(Model):
    """What gc keeps of each image, besides all that is in use."""

    keep_builds: NonNegativeInt = Field(default=3, description="Each image's newest builds.")
    keep_rollbacks: NonNegativeInt = Field(default=3, description="What so many rollbacks of each channel would reach.")
    keep_days: NonNegativeInt = Field(default=7, description="What was built, or left a channel, in so many days.")
    cache_limit: Size = Field(
        default="20GB", description='That much of the cache, which all of a user\'s projects share. "none" is no limit.'
    )


class Settings(Model):
    mirrors: Mirrors = Field(default_factory=Mirrors, description="Where packages come from.")
    aws: Aws | None = Field(default=None, description="Makes `ami` the default target, and keeps the catalog in S3.")
    container: Containers = Field(default_factory=Containers, description="The `container` target.")
    vm: Vm = Field(default_factory=Vm, description="The `vm` target.")
    registry: Registry | None = Field(default=None, description="Where containers are pushed.")
    gc: Retention = Field(default_factory=Retention, description="What `cibake gc` keeps.")
    packer_source: dict[str, dict[Variable, Any]] = Field(
        default={}, description="Further arguments of Packer's source block, by target."
    )
    packer: Place | None = Field(
        default=None, description="A Packer of your own, in place of the one that cibake fetches."
    )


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
