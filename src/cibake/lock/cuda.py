"""Resolves a CUDA toolkit to components of one release, as NVIDIA's own metapackages list them."""

import zipfile
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

from packaging.requirements import Requirement
from rattler import RepoDataRecord, VersionSpec
from rattler import Version as CondaVersion

from cibake.base.errors import InputError, ToolError
from cibake.base.values import version_key, within
from cibake.base.words import some
from cibake.downloads.fetch import fetch
from cibake.downloads.registries import PYPI
from cibake.lock.components import LockedToolkit, held_components, wanted_components, with_needs
from cibake.lock.conda import Conda, name_of
from cibake.lock.context import Context, Want, nearest
from cibake.lock.pypi import ConflictError, Wheels, locked_versions, pinned, wheel_metadata
from cibake.lock.redist import lock_archives
from cibake.lock.uv import Solution
from cibake.platforms.compatibility import CUDA_COMPONENTS, CUDA_PARTS
from cibake.records.lock import CUDA_ENVIRONMENT, Payload, cuda_group
from cibake.rules.image import older
from cibake.spec.entries import Cuda, package_name

METAPACKAGE = "cuda-toolkit"
_OLDEST = "11.8"
_ON_CONDA = 12  # its wheels hold no nvcc, and conda-forge has all of it. Of CUDA 11, neither has an nvcc
_NVCC_NEEDS = ("crt", "nvvm", "cccl")
_CONDA_METAPACKAGES = ("cuda-compiler", "cuda-libraries", "cuda-libraries-dev", "cuda-command-line-tools", METAPACKAGE)
_ZLIB = "libzlib-wapi"  # zlibwapi.dll, which cuDNN 8 loads on Windows and does not bring


def resolve_cuda(context: Context, conda: Conda, wheels: Wheels, cuda: Cuda) -> tuple[str, list[Payload]]:
    """The toolkit's exact version, and its payloads, for a target that is not a machine. A released name."""
    locked = lock_toolkit(context, conda, wheels, cuda, machine=False)
    return locked.version, locked.payloads


def lock_toolkit(context: Context, conda: Conda, wheels: Wheels, cuda: Cuda, *, machine: bool) -> LockedToolkit:
    toolkit = _Toolkit(context, conda, wheels, cuda)
    if context.windows and machine:
        locked = lock_archives(context, cuda)
    elif older(cuda.version, _OLDEST):
        fix = f"use CUDA {_OLDEST} or later, or add NVIDIA's installer under `downloads`"
        raise InputError(f"CUDA {cuda.version} is too old to be locked", where=toolkit.where("version"), fix=fix)
    elif context.windows or toolkit.major > _ON_CONDA:
        locked = toolkit.from_wheels()
    elif toolkit.major == _ON_CONDA:
        locked = toolkit.from_conda()
    else:
        locked = toolkit.from_wheels_or_archives()
    if context.windows and within(cuda.cudnn or "", "8"):
        return replace(locked, payloads=[*locked.payloads, toolkit.zlib()])
    return locked


class _Toolkit:
    def __init__(self, context: Context, conda: Conda, wheels: Wheels, cuda: Cuda) -> None:
        self._context = context
        self._conda = conda
        self._wheels = wheels
        self._cuda = cuda
        self._group = cuda_group(cuda.version)
        self.major = version_key(cuda.version)[0]
        # The group is named for the pin, so a reworded pin has its old payloads under another name.
        locked = context.previous.versions
        earlier = max(
            (group for group, version in locked.items() if version_key(version)[:1] == (self.major,)),
            key=lambda group: (group == self._group, within(locked[group], cuda.version)),
            default=self._group,
        )
        self._locked = None if context.upgrades("cuda", METAPACKAGE) else locked.get(earlier)
        self._previous = context.previous.group(earlier)

    def where(self, key: str) -> str | None:
        return self._context.spec.where("cuda", self._cuda.version, key)

    def _release(self, served: set[str], withdrawn: set[str]) -> str:
        pin = self._cuda.version
        if self._locked in served and within(self._locked, pin):
            return self._locked
        allowed = [
            version for version in served if within(version, pin) and (version == pin or version not in withdrawn)
        ]
        if not allowed:
            fix = "check the mirror settings"
            if served:
                fix = f"the nearest versions are {nearest(pin, served - withdrawn)}"
            problem = f"there is no CUDA {pin} for {self._context.spec.os}"
            raise InputError(problem, where=self.where("version"), fix=fix)
        return max(allowed, key=version_key)

    def from_wheels_or_archives(self) -> LockedToolkit:
        parts = self._parts(_OLDEST + ".0")
        wanted = wanted_components(self._context, self._cuda, _OLDEST)
        lacking = [name for name in wanted if not self._in_wheels(name, _OLDEST, parts)]
        if not (lacking or self._cuda.redist):
            return self.from_wheels()
        try:
            locked = lock_archives(self._context, self._cuda)
        except ToolError as error:
            if not lacking:
                raise
            problem = f"CUDA {_OLDEST}'s {some(lacking)} can only come from NVIDIA's own archives: {error.problem}"
            fix = f"set `redist` to a mirror of them, or list `components` without {some(lacking)}, to use the wheels"
            raise ToolError(problem, fix=fix) from None
        return replace(locked, payloads=[*locked.payloads, *self._add_ons_alone(without="cudnn")])

    def from_wheels(self) -> LockedToolkit:
        files = [file for file in self._context.index_files(PYPI, METAPACKAGE) if file.tags]
        withdrawn = {str(file.version) for file in files if file.yanked or file.version.is_prerelease}
        served = {str(file.version) for file in files}
        while True:
            version = self._release(served, withdrawn)
            try:
                return self._wheels_of(version)
            except ConflictError as error:
                # NVIDIA sometimes yanks a component and leaves the release that lists it.
                served.remove(version)
                if not any(within(other, self._cuda.version) for other in served - withdrawn):
                    fix = f"choose another cuDNN or NCCL, or another CUDA: {nearest(version, served - withdrawn)}"
                    raise InputError(error.problem, where=error.where, fix=fix) from None
                self._context.progress.warn(f"skipping CUDA {version}, whose wheels conflict or are missing")

    @staticmethod
    def _in_wheels(name: str, version: str, parts: dict[str, list[str]]) -> bool:
        row = CUDA_PARTS[name]
        return bool(row.wheel and parts.get(name)) and not older(version, row.wheel_since)

    def _wheels_of(self, version: str) -> LockedToolkit:
        context, parts = self._context, self._parts(version)
        fills_in = not context.windows and self.major > _ON_CONDA

        @cache
        def holder(name: str) -> str | None:
            in_wheels = self._in_wheels(name, version, parts)
            if fills_in and (not in_wheels or CUDA_PARTS[name].prefers_conda) and self._on_conda(name, version):
                return "conda"
            return "wheels" if in_wheels else None

        source = "NVIDIA's wheels" + (" and conda-forge's packages" if fills_in else "")
        components = held_components(context, self._cuda, version, source, holder, rehearsal=context.windows)
        components = components or ["cudart"]  # a rehearsal still has a toolkit to lay out
        needed = with_needs(components, holder)
        extras = {*(name for name in needed if holder(name) == "wheels"), *(_NVCC_NEEDS if "nvcc" in needed else ())}
        wants = [Want(text, self.where("version")) for extra in sorted(extras) for text in parts.get(extra, [])]
        wants += self._add_ons().values()
        payloads = self._alone([name for name in needed if holder(name) == "conda"], version)
        if wants:
            # cuDNN and the libraries ask for other components without a version, which would bring the newest.
            pins = sorted({text for texts in parts.values() for text in texts})
            solution = self._wheels.solve(wants, self._preferred(), pins)
            solution.needed_by.pop(METAPACKAGE, None)
            payloads += self._wheels.payloads(self._group, wants, solution, list(solution.needed_by))
        return LockedToolkit(version, components, payloads)

    def _add_ons(self) -> dict[str, Want]:
        return {
            name: Want(pinned(f"{CUDA_PARTS[name].wheel}-cu{self.major}", pin), self.where(name))
            for name, pin in self._cuda.add_ons.items()
        }

    def _preferred(self) -> dict[str, str]:
        moving = [CUDA_PARTS[name] for name in self._cuda.add_ons if self._context.upgrades(name)]
        locked = locked_versions(self._previous)
        return {name: locked[name] for name in locked if not any(row.is_package(name) for row in moving)}

    def _add_ons_alone(self, without: str = "") -> list[Payload]:
        """Their wheels, for a toolkit whose own libraries come from elsewhere."""
        if not (wants := [want for name, want in self._add_ons().items() if name != without]):
            return []
        solution = self._wheels.solve(wants, self._preferred())
        solution.needed_by.clear()
        return self._wheels.payloads(self._group, wants, solution, [want.pip_name for want in wants])

    def _parts(self, version: str) -> dict[str, list[str]]:
        """The pinned requirements of each of the metapackage's extras, on the image's platform."""
        context = self._context
        (payload,) = self._wheels.payloads(self._group, [], Solution({METAPACKAGE: version}), [METAPACKAGE])
        path = fetch(context.project, context.spec, [payload])[payload.sha256]
        try:
            metadata = wheel_metadata(path)
            requirements = [Requirement(line) for line in metadata.get_all("Requires-Dist", [])]
        except (zipfile.BadZipFile, ValueError):
            raise ToolError(f"{payload.file} is not a readable wheel", fix="check the mirror settings") from None
        platform = context.spec.architecture.markers(context.spec.family)
        return {
            extra: [
                f"{item.name}{item.specifier}"
                for item in requirements
                if item.marker is None or item.marker.evaluate(platform | {"extra": extra})
            ]
            for extra in metadata.get_all("Provides-Extra", [])
        }

    def _package(self, name: str) -> str:
        return CUDA_PARTS[name].conda.format(subdir=self._context.spec.conda_subdir)

    def _on_conda(self, name: str, version: str) -> bool:
        release = CondaVersion(_minor(version))
        return any(
            all(
                VersionSpec(need.partition(" ")[2] or "*").matches(release)
                for need in record.depends
                if package_name(need) == CUDA_ENVIRONMENT
            )
            for record in self._conda.records([self._package(name)])
        )

    def _solve(self, names: list[str], version: str, constraints: Sequence[str] = ()) -> list[RepoDataRecord]:
        wants = [Want(f"{CUDA_ENVIRONMENT}={_minor(version)}", self.where("version"))]
        wants += [Want(self._package(name), self.where("components")) for name in names]
        return self._conda.solve(wants, self._previous, constraints)

    def _alone(self, names: list[str], version: str) -> list[Payload]:
        """conda-forge's packages of what the wheels lack, without the rest of an environment."""
        own = set(map(self._package, names))
        records = self._solve(names, version) if names else []
        return self._conda.payloads(self._group, [record for record in records if name_of(record) in own])

    def zlib(self) -> Payload:
        records = self._conda.solve([Want(_ZLIB, self.where("cudnn"))], self._previous)
        return self._conda.payloads(self._group, [record for record in records if name_of(record) == _ZLIB])[0]

    def from_conda(self) -> LockedToolkit:
        lists = self._conda.records(_CONDA_METAPACKAGES)
        version = self._release({str(record.version) for record in lists}, set())
        listed = {need for record in lists if str(record.version) == version for need in record.depends}
        pins = {package_name(need): need.partition(" ")[2] for need in sorted(listed)}
        pins["cuda-nvcc-impl"] = pins.pop("cuda-nvcc", "")
        constraints = [f"{name} {pin}" for name, pin in pins.items() if pin and not name.startswith("__")]
        holds = partial(self._on_conda, version=version)
        components = held_components(self._context, self._cuda, version, "conda-forge's packages", holds)
        needed = [name for name in with_needs([*components, *self._cuda.add_ons], holds) if name in CUDA_COMPONENTS]
        payloads = self._conda.payloads(self._group, self._solve(needed, version, constraints))
        # conda-forge's cuDNN and NCCL would land outside the toolkit's own folder of libraries.
        return LockedToolkit(version, components, [*payloads, *self._add_ons_alone()])


def _minor(version: str) -> str:
    return ".".join(version.split(".")[:2])
