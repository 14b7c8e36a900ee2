"""Operating systems, their package managers, and architectures."""

from typing import Any, Literal

from cibake.base.model import Model
from cibake.platforms.tables import read_rows

Family = Literal["linux", "windows"]


class System(Model):
    family: Family
    distribution: str
    package_manager: str = ""
    suite: str | None = None
    glibc: str | None = None
    gcc: str | None = None  # the version of its `gcc` package, used until a lock has the real one
    release_id: str | None = None  # the ID in its /etc/os-release, unless that is `distribution`
    image: str | None = None  # the short name of its stock container image, for where no mirror is set
    module_platform: str | None = None  # the PLATFORM_ID that dnf's modules are built for
    ami: str  # the SSM parameter of its stock AMI, under /aws/service/
    ami_owner: str | None = None  # its account, where there is no such parameter: `ami` is then a pattern of names
    python: str = "python3"  # the one that cloud-init and the python3-* packages run on
    login: str  # that AMI's account
    base_packages: list[str] = []  # a container's base has these too
    needs_usr_links: bool = False  # it expects a merged /usr, but has no package that makes the links
    kernel_parts: list[str] = ["devel"]  # on an RPM system, the kernel-PART packages that NVIDIA's driver needs
    dotnet_packages: list[str] = []  # as in actions/runner's installdependencies.sh
    driver_label: str | None = None  # how the file name of NVIDIA's Windows driver spells it


class PackageManager(Model):
    requirement: str  # the pattern of an entry under `packages`
    noun: str  # what a message calls such an entry
    forms: str = "NAME or NAME=VERSION"  # how a message says to write one
    list_installed: list[str]  # the command whose output tells the resolver what a base has
    glibc_package: str
    purl_type: str
    bootstrap_program: str  # what this machine needs to make a container's base
    locales_package: str
    sibling_sources: list[str]  # a distribution's updates move between these


class Architecture(Model):
    aliases: list[str] = []  # what else a spec may call it
    processor: str  # as the loader names the files for it
    debian: str
    oci: str
    rpm: str
    dotnet: str
    ec2: str
    cuda: str  # its folder in a Linux toolkit is targets/CUDA-linux
    conda: dict[Family, str]  # the subdir, for each family that it is supported on
    python: dict[Family, str]  # platform.machine()
    elf_machine: int
    exits: str  # machine code for Linux's exit(0), in hex: the trial of an emulator

    def markers(self, family: Family) -> dict[str, str]:
        """The values of pip's environment markers for the platform."""
        values = ("win32", "Windows", "nt") if family == "windows" else ("linux", "Linux", "posix")
        names = ("sys_platform", "platform_system", "os_name", "platform_machine")
        return dict(zip(names, (*values, self.python[family]), strict=True))


def architecture_named(name: Any) -> Any:
    """The table's name for an architecture, from any of its spellings. Anything else is returned as it is."""
    spelling = name.lower() if isinstance(name, str) else None
    return next((key for key, row in ARCHITECTURES.items() if spelling in (key, *row.aliases)), name)


SYSTEMS = read_rows("systems", System)
PACKAGE_MANAGERS = read_rows("package_managers", PackageManager)
ARCHITECTURES = read_rows("architectures", Architecture)
DEFAULT_ARCHITECTURE = next(iter(ARCHITECTURES))
OLD_MANYLINUX = {"manylinux1": 5, "manylinux2010": 12, "manylinux2014": 17}  # each tag's glibc 2.N


def is_release_of(system: str, found: str) -> bool:
    """`found` is the ID-VERSION_ID of an /etc/os-release. AlmaLinux 8 calls itself almalinux-8.10."""
    row = SYSTEMS[system]
    return f"{found}.".startswith(f"{row.release_id or row.distribution}-{system.partition('-')[2]}.")
