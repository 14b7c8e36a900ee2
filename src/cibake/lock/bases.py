"""What locking asks of a target."""

import re
from collections.abc import Callable
from typing import ClassVar, Protocol

from cibake.base.errors import InputError
from cibake.base.model import Model
from cibake.base.progress import Progress
from cibake.platforms.systems import PACKAGE_MANAGERS, is_release_of
from cibake.spec.model import Spec


class PinnedBase(Model):
    """An existing image that a build starts from."""

    image: str  # names exactly one image, for good
    installed: str = ""  # its package manager's list of what it has, to resolve against


class BaseFinder(Protocol):
    name: ClassVar[str]

    def pin_base(self, spec: Spec, pinned: str | None, progress: Progress) -> PinnedBase | None:
        """The base to lock, which is `pinned` if that is given. None where the target makes its own base."""
        return None

    def base_needs(self, spec: Spec) -> list[str]:
        """What a base that the target makes itself must have, besides the system's essential packages."""
        return []


def read_installed(spec: Spec, image: str, key: str, run: Callable[..., str]) -> str:
    """`run` gives the output of a command in the Linux image that `base.KEY` leads to."""
    release = dict(re.findall(r'(?m)^(\w+)="?([^"\n]*)', run("cat", "/etc/os-release")))
    found = f"{release.get('ID', 'linux')}-{release.get('VERSION_ID') or release.get('VERSION_CODENAME', 'unknown')}"
    if not is_release_of(spec.os, found):
        problem = f"{image} is {found}, but the spec says {spec.os}"
        raise InputError(problem, where=spec.where("base", key), fix="change `os`, or choose another base")
    return run(*PACKAGE_MANAGERS[spec.system.package_manager].list_installed)
