"""Chooses the Debian packages of the driver, and the kernel that it is built for."""

import re
from collections.abc import Collection

from cibake.base.errors import InputError
from cibake.base.progress import Progress
from cibake.base.values import within
from cibake.downloads.apt.client import Apt
from cibake.platforms.drivers import newest_kernel, release_order, upstream_version
from cibake.platforms.tools import LATEST
from cibake.spec.entries import Package
from cibake.spec.model import Spec

# 6.1.0-59-cloud-amd64, 6.12.43+deb13-cloud-amd64 and 6.8.0-1021-aws each have a series and a flavour.
_RELEASE = re.compile(r"(\d+\.\d+)\.[^-]+(?:-\d+)?-(.+)")


def kernel_of(spec: Spec, packages: Collection[str]) -> str:
    if release := newest_kernel(packages):
        return release
    problem = "the base has no linux-image package, so the kernel headers for the driver are unknown"
    raise InputError(problem, where=spec.where("driver"), fix="choose a base with a packaged kernel")


def _line_of(release: str) -> tuple[str, ...] | None:
    found = _RELEASE.fullmatch(release)
    return found.groups() if found else None


def newer_kernel(
    apt: Apt, spec: Spec, present: Collection[str], kept: Collection[str], progress: Progress
) -> list[Package]:
    """Debian drops the headers of a kernel that it has replaced. Then this is a later one of the same line."""
    release = kernel_of(spec, present)
    if (headers := f"linux-headers-{release}") in present or apt.offers([headers]):
        return []
    listed = (name.removeprefix("linux-headers-") for name in apt.query("pkgnames", "linux-headers-").split())
    later = [
        each for each in listed if _line_of(each) == _line_of(release) and release_order(each) > release_order(release)
    ]
    whole = [each for each in later if len(apt.offers([f"linux-image-{each}", f"linux-headers-{each}"])) == 2]
    problem = f"{spec.os} has no package {headers}, which the driver needs for the base's kernel"
    if not whole:
        fix = "lock a newer base with --upgrade base, or add a repository that has it under `sources`"
        raise InputError(problem, where=spec.where("driver"), fix=fix)
    chosen = max(whole, key=lambda each: (f"linux-image-{each}" in kept, release_order(each)))
    progress.warn(f"{problem}, so the image gets the kernel {chosen}")
    return [Package(package=f"linux-image-{chosen}")]


def driver_packages(apt: Apt, spec: Spec, preferred: dict[str, str]) -> list[Package]:
    """The distribution's, all of one release: apt would take each one's newest, and the suites differ in that."""
    if not (spec.driver and spec.driver.packaged):
        return []
    modules, *names = spec.driver_packages
    pin, where = spec.driver.version, spec.where("driver", "version")
    offered = [version for version, _ in apt.offers([modules]).get(modules, [])]
    allowed = [version for version in offered if pin in (LATEST, version) or within(upstream_version(version), pin)]
    if not allowed:
        others = ", ".join(dict.fromkeys(map(upstream_version, offered)))
        fix = f"choose from {others}" if others else "choose another branch"
        problem = f"{spec.os} has no driver {pin} in the package {modules}"
        raise InputError(problem, where=where, fix=f"{fix}, or remove `source` to use NVIDIA's installer")
    version = preferred[modules] if preferred.get(modules) in allowed else allowed[0]
    release = upstream_version(version)
    return [Package(package=f"{modules}={version}"), *(Package(package=f"{name}={release}-*") for name in names)]
