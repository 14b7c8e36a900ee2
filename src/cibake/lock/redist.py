"""Resolves CUDA and cuDNN to NVIDIA's redist archives: only they have Windows' import libraries, and nvcc 11."""

import json
import re
from typing import Any

from cibake.base.errors import InputError, ToolError
from cibake.base.values import version_key, within
from cibake.downloads.net import GoneError, Location, get
from cibake.lock.components import LockedToolkit, held_components, with_needs
from cibake.lock.context import Context, nearest
from cibake.platforms.compatibility import CUDA_COMPONENTS, CUDA_PARTS
from cibake.records.lock import INTEGRATION, Payload, cuda_group
from cibake.spec.entries import Cuda

NVIDIA = "https://developer.download.nvidia.com/compute"


def resolve_redist(context: Context, cuda: Cuda) -> tuple[str, list[Payload]]:
    """The toolkit's exact version, and its payloads. A released name."""
    locked = lock_archives(context, cuda)
    return locked.version, locked.payloads


def lock_archives(context: Context, cuda: Cuda) -> LockedToolkit:
    locked = None if context.upgrades("cuda") else context.previous.versions.get(cuda_group(cuda.version))
    toolkit = _Product(context, cuda, "cuda", "version")
    version = toolkit.releases(cuda.version, locked)[0]
    manifest = {name: entry for name, entry in toolkit.manifest(version).items() if toolkit.platform in entry}

    def archives(component: str) -> list[str]:
        """None, unless the release has all that it needs."""
        row = CUDA_PARTS[component]
        needed = [*row.archives, *([INTEGRATION] if component == "nvcc" and context.windows else [])]
        whole = all(name in manifest for name in needed)
        return [name for name in (*needed, *row.split_off) if name in manifest and whole]

    components = held_components(context, cuda, version, "NVIDIA's archives", archives)
    needed = [name for name in with_needs([*components, *cuda.add_ons], archives) if name in CUDA_COMPONENTS]
    names = sorted({name for component in needed for name in archives(component)})
    payloads = [toolkit.payload(name, manifest[name], manifest[name][toolkit.platform]) for name in names]
    if cuda.cudnn:
        payloads.append(_cudnn(context, cuda, cuda.cudnn, version_key(version)[0]))
    return LockedToolkit(version, components, payloads)


def _cudnn(context: Context, cuda: Cuda, pin: str, major: int) -> Payload:
    product = _Product(context, cuda, "cudnn", "cudnn")
    old = None if context.upgrades("cudnn") else context.previous.find(cuda_group(cuda.version), "cudnn")
    for release in product.releases(_release_of(pin), _release_of(old.version) if old else None):
        entry = product.manifest(release).get("cudnn", {})
        if archive := entry.get(product.platform, {}).get(f"cuda{major}"):
            return product.payload("cudnn", entry, archive)
    problem = f"cuDNN {pin} has no {context.spec.family.title()} archive for CUDA {major}"
    raise InputError(problem, where=product.where, fix="choose another version")


def _release_of(version: str) -> str:
    """A manifest is named for three numbers, and leaves out the build's."""
    return ".".join(version.split(".")[:3])


class _Product:
    def __init__(self, context: Context, cuda: Cuda, name: str, key: str) -> None:
        self._client = context.client
        self._name = name
        self._group = cuda_group(cuda.version)
        self._root = Location(cuda.redist or NVIDIA) / f"{name}/redist/"
        self.platform = f"{context.spec.family}-{context.spec.architecture.cuda}"
        self.where = context.spec.where("cuda", cuda.version, key)

    def _read(self, location: Location) -> str:
        try:
            return get(self._client, location).text
        except GoneError as error:
            fix = "give a version that NVIDIA has released, or correct `redist`"
            raise InputError(error.problem, where=self.where, fix=fix) from None

    def releases(self, pin: str, locked: str | None) -> list[str]:
        """Those that the pin allows, the best first. An exact pin needs no listing, which a mirror may lack."""
        if locked and within(locked, pin):
            return [locked]
        if len(version_key(pin)) == 3:
            return [pin]
        served = set(re.findall(r"redistrib_(\d+\.\d+\.\d+)\.json", self._read(self._root)))
        if allowed := [release for release in served if within(release, pin)]:
            return sorted(allowed, key=version_key, reverse=True)
        fix = f"the nearest versions are {nearest(pin, served)}" if served else "give all three of its numbers"
        raise InputError(f"{self._root} lists no {self._name} {pin}", where=self.where, fix=fix)

    def manifest(self, release: str) -> dict[str, dict[str, Any]]:
        location = self._root / f"redistrib_{release}.json"
        try:
            return {name: entry for name, entry in json.loads(self._read(location)).items() if isinstance(entry, dict)}
        except (ValueError, AttributeError):
            raise ToolError(f"{location} is not a redist manifest", fix="check `redist`, and the proxy") from None

    def payload(self, name: str, entry: dict[str, Any], archive: dict[str, str]) -> Payload:
        try:
            return Payload(
                group=self._group,
                kind="url",
                source="url",
                name=name,
                version=entry["version"],
                file=archive["relative_path"].rpartition("/")[2],
                size=int(archive["size"]),
                sha256=archive["sha256"],
                url=(self._root / archive["relative_path"]).url,
            )
        except (KeyError, TypeError, ValueError):
            problem = f"the manifest at {self._root} does not describe {name} in full"
            raise ToolError(problem, fix="check `redist`, or choose another version") from None
