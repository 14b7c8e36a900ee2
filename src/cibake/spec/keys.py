"""What a spec may say."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import BeforeValidator, ByteSize, Field, PositiveInt, PrivateAttr

from cibake.base.model import Model
from cibake.base.values import Account, GlibcVersion, Line, Module, Name, Place, Variable, matching, short_for
from cibake.platforms.agents import AGENTS
from cibake.platforms.docker import DOCKER, TOOLKIT
from cibake.platforms.drivers import DRIVERS, PackagedDriver
from cibake.platforms.jobs import JobName
from cibake.platforms.programs import VENDORS
from cibake.platforms.systems import (
    ARCHITECTURES,
    DEFAULT_ARCHITECTURE,
    PACKAGE_MANAGERS,
    SYSTEMS,
    Architecture,
    Family,
    System,
    architecture_named,
)
from cibake.platforms.tables import model_with, one_of
from cibake.platforms.tools import TOOLS
from cibake.spec.container import Container
from cibake.spec.entries import (
    CondaPackages,
    Cuda,
    Download,
    Environment,
    File,
    Package,
    PipPackages,
    Role,
    Run,
    Smoke,
    Source,
    Waiver,
    system_packages,
)
from cibake.spec.machine import Docker, Driver, MachineVendor, Runner, Service, Vendor, VendorItem, VisualStudio
from cibake.spec.tools import Prefixes, Toolcache, Tools
from cibake.spec.tree import Key, Node

DEFAULT_ENVIRONMENT = "default"
_an_ami = matching(r"ami-[0-9a-f]{8,17}|/\S+", "an AMI", "give its id, or an SSM parameter")
_bare_version = BeforeValidator(short_for("version"))


class Base(Model):
    """An image of the team's own to start from, in place of the stock one for `os`."""

    image: Annotated[str, matching(r"\w[\w.:/@-]*", "an image", "write REGISTRY/NAME:TAG")] | None = Field(
        default=None,
        description="A registry's image, which is locked by digest. It must be the system that `os` names.",
    )
    ami: Annotated[str, _an_ami] | None = Field(
        default=None, description="An AMI's id or SSM parameter. It must be the system that `os` names."
    )


class Glibc(Model):
    version: GlibcVersion | None = Field(default=None, description="The glibc that the image runs.")
    floor: GlibcVersion | None = Field(default=None, description="The oldest glibc on which its products must run.")


_SYSTEM_PACKAGES: dict[str, object] = {
    name: (system_packages(name), Field(default=[], description=f"The system's packages, where it uses {name}."))
    for name in PACKAGE_MANAGERS
}


class Packages(model_with(_SYSTEM_PACKAGES)):  # type: ignore[misc]
    conda: CondaPackages = Field(default=[], description="conda packages, for the environment of `tools.python`.")
    pip: PipPackages = Field(default=[], description="pip packages, on top of those.")


class User(Model):
    """The account that jobs run as."""

    name: Account = Field(default="ci", description="The account's name. On Windows it may be SYSTEM.")
    uid: PositiveInt | None = Field(default=None, description="Its user id, on Linux.")
    groups: list[Line] = Field(default=[], description="Further groups that it is in.")
    sudo: bool = Field(default=False, description="Jobs may sudo without a password. On Windows, an administrator.")


class Temp(Model):
    min_free: ByteSize = Field(default=ByteSize(10**9), description="The space that each temp folder must have free.")


class Gpu(Model):
    builds_only: bool = Field(default=False, description="Jobs compile CUDA but never run it, so no GPU is needed.")
    instance_type: Line | None = Field(default=None, description="The EC2 type that runs and verifies the image.")


class Windows(Model):
    vc_runtime: bool = Field(default=True, description="Install Microsoft's VC runtime into System32.")
    long_paths: bool = Field(default=True, description="Allow paths longer than 260 characters.")
    vc_redist: Annotated[MachineVendor | None, _bare_version] = Field(
        default=None, description="The redistributable that a machine takes that runtime from."
    )
    openssh: Annotated[MachineVendor | None, _bare_version] = Field(
        default=None, description="The SSH server through which a machine is built and checked."
    )
    sshd: bool = Field(default=False, description="Keep that server in the image, as the service sshd on port 22.")
    debuggers: Annotated[MachineVendor | None, _bare_version] = Field(
        default=None, description="Debugging Tools for Windows, from the SDK of this version."
    )
    sysprep: bool = Field(default=True, description="Generalize a machine. Without it, its instances share one SID.")
    defender_exclusions: list[Place] = Field(default=[], description="Further folders that Defender does not scan.")


class SpecKeys(Model):
    """A spec whose keys are each valid. `Spec` adds that they agree."""

    format: Literal[1] = Field(default=1, description="The version of the spec's format.")
    description: str | None = Field(default=None, description="A note for people.")
    os: Annotated[str, one_of(SYSTEMS)] = Field(description="The operating system.")
    arch: Annotated[str, one_of(ARCHITECTURES), BeforeValidator(architecture_named)] = Field(
        default=DEFAULT_ARCHITECTURE,
        description="The processor. amd64 and arm64 are read as x86_64 and aarch64. Windows is x86_64 only.",
    )
    base: Base = Field(default=Base(), description="An image of your own to start from.")
    sources: dict[Name, Source] = Field(default={}, description="Further indexes, channels and repositories, by name.")
    repositories: list[Line] = Field(default=[], description="dnf repositories to enable, such as crb or epel.")
    glibc: Annotated[Glibc, _bare_version] = Field(
        default=Glibc(), description="The glibc that the image runs, and the oldest that it builds for."
    )
    tools: Tools = Field(default=Tools(), description="Python, CMake and other tools on PATH, each with its version.")
    prefixes: Prefixes = Field(default=Prefixes(), description="Other folders for any of `tools`.")
    toolcache: Toolcache = Field(default=Toolcache(), description="Versions for GitHub's setup actions to find.")
    cuda: list[Annotated[Cuda, _bare_version]] = Field(default=[], description="A CUDA toolkit, or a list of them.")
    gpu: Gpu = Field(default=Gpu(), description="The GPU that jobs use.")
    driver: Annotated[Driver | None, _bare_version] = Field(default=None, description="NVIDIA's driver.")
    visual_studio: VisualStudio | None = Field(default=None, description="Visual Studio Build Tools.")
    git: Annotated[Vendor | None, _bare_version] = Field(
        default=None, description="Git for Windows, with its bash and LFS."
    )
    aws_cli: Annotated[Vendor | None, _bare_version] = Field(default=None, description="AWS CLI 2.")
    runner: Runner | None = Field(default=None, description="The CI service's agent.")
    docker: Annotated[Docker | None, BeforeValidator(short_for("install"))] = Field(
        default=None, description="Docker, on a Linux machine."
    )
    services: list[Annotated[Service, BeforeValidator(short_for("name"))]] = Field(
        default=[], description="Services that do, or do not, start at boot."
    )
    auto_updates: bool = Field(default=False, description="Leave a machine's automatic updates as its base has them.")
    packages: Packages = Field(default=Packages(), description="System, conda and pip packages.")
    companions: bool = Field(default=True, description="Also lock what the packages need for their ordinary use.")
    imports: list[Module] = Field(default=[], description="Must import: alone, together, and in reverse order.")
    environments: dict[Name, Environment] = Field(
        default={}, description="Further Python environments, by name. They are not on PATH."
    )
    downloads: list[Download] = Field(default=[], description="Archives, installers and files, by URL.")
    files: list[File] = Field(default=[], description="Files of your own.")
    env: dict[Variable, Line] = Field(
        default={},
        description="Variables for jobs, taken as written. Windows takes an empty one for unset, with a warning.",
    )
    path: list[Place] = Field(default=[], description="Further folders on PATH, after cibake's own.")
    writable: list[Place] = Field(default=[], description="Trees that jobs may write.")
    roles: list[Annotated[Role, BeforeValidator(short_for("role"))]] = Field(
        default=[], description="Ansible roles of your own."
    )
    run: list[Run] = Field(default=[], description="Steps of your own, which follow the roles.")
    user: Annotated[User, BeforeValidator(short_for("name"))] = Field(
        default=User(), description="The account that jobs run as."
    )
    jobs: list[JobName] = Field(
        default=[], description="How agents start jobs. Container jobs make a container start as root."
    )
    container: Container = Field(default=Container(), description="How a container of the image starts.")
    temp: Temp = Field(default=Temp(), description="What the temp folders must offer.")
    windows: Windows = Field(default=Windows(), description="Settings of Windows.")
    smoke: list[Smoke] = Field(default=[], description="Commands that must succeed on the booted image.")
    waivers: list[Waiver] = Field(
        default=[], description="Known failures to let through, each with a reason and an end date."
    )

    _tree: Node | None = PrivateAttr(None)

    @property
    def system(self) -> System:
        return SYSTEMS[self.os]

    @property
    def family(self) -> Family:
        return self.system.family

    @property
    def architecture(self) -> Architecture:
        return ARCHITECTURES[self.arch]

    @property
    def conda_subdir(self) -> str:
        return self.architecture.conda[self.family]

    @property
    def build_tools(self) -> dict[str, str]:
        """The pin of each tool but Python, in their order on PATH."""
        pins = {name: pin for name, pin in self.tools if pin and name != "python"}
        return {name: pins[name] for name in (*TOOLS, *sorted(pins)) if name in pins}

    @property
    def system_packages(self) -> list[Package]:
        return getattr(self.packages, self.system.package_manager, [])

    @property
    def module_streams(self) -> list[str]:
        """The NAME:STREAM of each `@NAME:STREAM/PROFILE` under `packages.dnf`."""
        return [package.name[1:].partition("/")[0] for package in self.system_packages if ":" in package.name]

    @property
    def all_environments(self) -> dict[str, Environment]:
        """The named environments, after the one that `tools.python`, `packages` and `imports` describe."""
        others = self.environments | self.toolcache.environments()
        if not (self.tools.python or self.packages.conda):
            return others
        default = Environment(
            python=self.tools.python,
            conda=self.packages.conda,
            pip=self.packages.pip,
            imports=self.imports,
            prefix=self.prefixes.python,
        )
        return {DEFAULT_ENVIRONMENT: default, **others}

    @property
    def default_cuda(self) -> Cuda | None:
        return next((toolkit for toolkit in self.cuda if toolkit.default), self.cuda[0] if self.cuda else None)

    @property
    def vendors(self) -> list[VendorItem]:
        """The programs that come from their makers by version."""
        found = []
        for name, rows in VENDORS.items():
            holder, key = (self.windows, ("windows", name)) if name in Windows.model_fields else (self, (name,))
            if (entry := getattr(holder, name)) and not (isinstance(entry, Driver) and entry.packaged):
                found.append(VendorItem(name, key, entry, rows[self.family], self.os, self.arch))
        if self.runner:
            agent = AGENTS[self.runner.kind]
            found.append(VendorItem(agent.name, ("runner",), self.runner, agent.on(self.family), self.os, self.arch))
        return found

    @property
    def packaged_driver(self) -> PackagedDriver | None:
        """The system's packages of the driver, if the spec asks for those."""
        return DRIVERS.packaged.get(self.os) if self.driver and self.driver.packaged else None

    @property
    def driver_packages(self) -> list[str]:
        """Their names. The first holds the kernel modules."""
        if not (self.driver and (row := self.packaged_driver)):
            return []
        branch = self.driver.version.partition(".")[0]
        return [name.format(branch=branch) for name in (row.modules[self.driver.modules], *row.same_release)]

    @property
    def driver_package(self) -> str | None:
        return next(iter(self.driver_packages), None)

    @property
    def has_container_toolkit(self) -> bool:
        return bool(self.driver and self.docker and self.docker.install and self.docker.gpus)

    @property
    def needed_packages(self) -> list[str]:
        """The system packages that other keys than `packages` need, but for those that depend on the kernel."""
        names = [name for item in self.vendors for name in item.packages] + (["sudo"] if self.user.sudo else [])
        names += DOCKER.packages[self.os] if self.docker and self.docker.install else []
        return names + ([TOOLKIT] if self.has_container_toolkit else [])

    def where(self, *keys: Key) -> str | None:
        """`FILE:LINE` of a key, or of what encloses it. A list's entry goes by its name, or by its index."""
        return self._tree.find(keys).where if self._tree else None

    def where_in_environment(self, environment: str, *keys: Key) -> str | None:
        """As `where`, for a key of one of `all_environments`."""
        if cached := self.toolcache.entries().get(environment):
            return self.where("toolcache", *cached)
        if environment != DEFAULT_ENVIRONMENT:
            return self.where("environments", environment, *keys)
        return self.where("tools" if keys[:1] == ("python",) else "packages", *keys)

    def guest_paths(self) -> Iterator[tuple[tuple[Key, ...], str]]:
        """Every path that names a place in the image, with its key."""
        found: list[tuple[tuple[Key, ...], str | None]] = [(("prefixes", k), v) for k, v in self.prefixes]
        found += [(("environments", k, "prefix"), v.prefix) for k, v in self.environments.items()]
        found += [(("cuda", i, "prefix"), v.prefix) for i, v in enumerate(self.cuda)]
        found += [(("downloads", i, "to"), v.to) for i, v in enumerate(self.downloads)]
        found += [(("files", i, "to"), v.to) for i, v in enumerate(self.files)]
        found += [(("path", i), v) for i, v in enumerate(self.path)]
        found += [(("writable", i), v) for i, v in enumerate(self.writable)]
        found += [(("windows", "defender_exclusions", i), v) for i, v in enumerate(self.windows.defender_exclusions)]
        return ((key, path) for key, path in found if path is not None)
