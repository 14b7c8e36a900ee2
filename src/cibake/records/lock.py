"""What a lock holds."""

import re
from datetime import date
from typing import Annotated

from pydantic import Field

from cibake.base.model import Model, Stored
from cibake.base.values import Sha256, matching
from cibake.platforms.systems import PACKAGE_MANAGERS
from cibake.platforms.tables import one_of

# A payload's group says what it is installed as.
BASE = "base"  # the system packages from which a container's or a VM's base is bootstrapped
APT = "apt"  # the .debs installed on top of the base. Each package manager's group has its name
DNF = "dnf"
GUEST = "guest"  # the private Python that runs cibake's steps and probes, and is not left in the image
COLLECTIONS = "collections"  # Ansible collections for the spec's roles, which stay on the build machine
STEP_SHELL = "step-shell"  # the PowerShell that runs steps where the image has none, and is not left in it
BUILD_ONLY = (GUEST, COLLECTIONS, STEP_SHELL)
VC_RUNTIME = "vc-runtime"
OPENSSH = "openssh"  # Win32-OpenSSH's zip, through which a Windows machine is reached
# Beside Visual Studio's bootstrapper, in its group: the installer that it runs, and the manifest of one release.
STUDIO_INSTALLER = "visual_studio_installer"
STUDIO_CHANNEL = "visual_studio_channel"

# In `versions`, where older readers pass over it: how jobs are set up. A lock without it keeps the variables and PATH
# that it was made with; with it, jobs get conda's activation and their own ~/.local/bin.
JOB_SETUP = "job-setup"
GIT = "git"  # a payload's `source`
INTEGRATION = "visual_studio_integration"  # in a toolkit's group: what MSBuild needs to compile CUDA
CUDA_ENVIRONMENT = "cuda-version"  # a toolkit that has this package is a whole conda environment


def vendor_group(name: str) -> str:
    """`name` is a `VendorItem`'s."""
    return {"openssh": OPENSSH, "vc_redist": VC_RUNTIME}.get(name, f"vendor:{name}")


def tool_group(name: str) -> str:
    return f"tool:{name}"


def environment_group(name: str) -> str:
    return f"environment:{name}"


def cuda_group(pin: str) -> str:
    """`pin` is the toolkit's version as the spec writes it."""
    return f"cuda:{pin}"


def download_group(name: str) -> str:
    return f"download:{name}"


_FileName = Annotated[str, matching(r"(?!\.\.?$)[^/\\\0]+", "a file's name", "relock")]  # never leads out of the store


class Sdist(Model):
    file: _FileName
    sha256: Sha256


class Payload(Model):
    """One file. A registry's entry holds no host: the user's own settings choose the mirror."""

    group: str
    kind: Annotated[str, one_of([*PACKAGE_MANAGERS, "conda", "pypi", "url"])]
    source: str  # pypi, conda-forge, debian, debian-security, ubuntu, url, or a name in the spec's `sources`
    name: str
    version: Annotated[str, Field(max_length=500)]
    file: _FileName
    size: int | None = None
    sha256: Sha256
    folder: str | None = None  # under the source's root: a conda subdir, or a folder of apt's pool
    url: str | None = None  # a vendor's download, or the git commit that a wheel is built from
    repository: str | None = None  # where a base's .repo file says that the source is, as in mirrorlist=URL
    replaces: list[str] = []  # the base's packages that make way for it, as curl-minimal does for curl
    requires: list[str] = []  # names of the locked packages that it pulls in
    commands: list[str] = []  # for a tool's own conda package: its programs, under the prefix
    built_with: list[str] = []  # for a wheel that cibake builds: the build backend's packages, as NAME==VERSION
    sdist: Sdist | None = None  # what it is built from, unless that is git
    # For an agent, from its maker's index: the day that it came out, and the day that the next release did.
    released: date | None = None
    superseded: date | None = None
    newest_on: date | None = None  # the day on which the index listed no later release


class Section(Model):
    """All that one target's build installs."""

    os: str
    arch: str
    # What the spec asked for, by key, as in {"tools.cmake": "3.31"}. The lock is stale once this differs.
    asked: dict[str, str]
    base_image: str | None = None  # NAME@sha256:…, where the spec names a base of its own
    base_packages: dict[str, str] = {}  # what such a base has installed: name to version
    versions: dict[str, str] = {}  # a group's exact version, where no one payload gives it: CUDA toolkits
    components: dict[str, list[str]] = {}  # a CUDA group's, where the spec says `all` or the source lacks some
    payloads: list[Payload]
    visual_studio_ids: dict[str, list[str]] = {}  # the workloads and components in its catalog, by the spec's version

    def group(self, group: str) -> list[Payload]:
        return [payload for payload in self.payloads if payload.group == group]

    @property
    def system_packages(self) -> dict[str, str]:
        """Every one of the finished image, with its version."""
        locked = [payload for group in (BASE, *PACKAGE_MANAGERS) for payload in self.group(group)]
        return self.base_packages | {payload.name: payload.version for payload in locked}

    def find(self, group: str, name: str) -> Payload | None:
        return next((payload for payload in self.group(group) if payload.name == name), None)


class Lock(Stored):
    targets: dict[str, Section] = {}
    # By target and name, the lines of the shipped specs that a section was made from. Recipes need none.
    shipped: dict[str, dict[str, list[str]]] = {}


def conda_build(payload: Payload) -> str | None:
    """The `h1234_0` of `zlib-1.3-h1234_0.conda`."""
    found = re.search(r"-([^-]+)\.(conda|tar\.bz2)$", payload.file)
    return found[1] if found and payload.kind == "conda" else None


def path_in_source(payload: Payload) -> str:
    return f"{payload.folder}/{payload.file}" if payload.folder else payload.file


def deb_architecture(payload: Payload) -> str:
    return payload.file.removesuffix(".deb").rpartition("_")[2]


def package_architecture(payload: Payload) -> str:
    """That of a system package, in its distribution's words."""
    return payload.file.removesuffix(".rpm").rpartition(".")[2] if payload.kind == DNF else deb_architecture(payload)


def short_commit(payload: Payload) -> str | None:
    """That of a wheel built from git."""
    found = re.search(r"@([0-9a-f]{12})[0-9a-f]*(#|$)", payload.url or "")
    return found[1] if found and payload.source == GIT else None
