"""Puts layers on top of a base into the engine's store, as an image. The engine reads only those that it lacks."""

import hashlib
import io
import json
import shutil
import tarfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from cibake.base.errors import ToolError
from cibake.host.engine import Engine
from cibake.host.workspace import Workspace
from cibake.targets.container.commands import run_to_end
from cibake.targets.container.manifests import CONFIG, MANIFEST, PLAIN_LAYER, encoded

_MANIFEST = "manifest.json"
_ARCHIVE = "image.tar"  # in the workspace, where the engine is started


def blobs_of(workspace: Workspace) -> Path:
    return workspace.folder / "blobs"


class Loader:
    def __init__(self, engine: Engine, workspace: Workspace, base: str, arch: str) -> None:
        self._engine, self._workspace, self._blobs, self._arch = engine, workspace, blobs_of(workspace), arch
        self.base, self._facts = base, engine.inspect(base)
        self.base_layers: list[str] = [name.removeprefix("sha256:") for name in self._facts["RootFS"]["Layers"]]
        self.base_config: dict[str, Any] = {key: value for key, value in self._facts["Config"].items() if value}
        self._present: list[list[str]] = [[]]

    def note_present(self, layers: Sequence[str]) -> None:
        """The engine has an image of the base and these, and keeps it while this build runs."""
        self._present.append(list(layers))

    def load(self, layers: Sequence[str], config: dict[str, Any], name_of: Callable[[str], str]) -> str:
        """Returns the image's id, of which `name_of` makes its name."""
        name = name_of(image := self._write_configuration(self._blobs, layers, config))
        if not self._engine.reads_folders:
            self._from_archive(image, layers, name)
        else:
            try:
                self._from_folder(self._blobs, image, layers, name)
            except ToolError:
                with suppress(ToolError, OSError):
                    self._remove_stored(layers, config)
                raise
        if self._engine.ids_are_manifests and name_of(image := self._engine.image_id(name) or image) != name:
            self._engine.run("tag", name, name_of(image))
            self._engine.untag(name)
        return image

    def _remove_stored(self, layers: Sequence[str], config: dict[str, Any]) -> None:
        """A pull that fails, as on a full disk, leaves layers that no command lists. They go only with an image."""
        (empty := self._workspace.folder / "no-blobs").mkdir(exist_ok=True)
        for depth in range(len(layers), 0, -1):
            with suppress(ToolError):  # it has not stored so many
                image = self._write_configuration(empty, layers[:depth], config)
                self._from_folder(empty, image, layers[:depth], name := f"localhost/cibake-unfinished:{image}")
                self._engine.run("rmi", "--no-prune", name)
                return

    def _write_configuration(self, blobs: Path, layers: Sequence[str], config: dict[str, Any]) -> str:
        now = datetime.now(UTC).isoformat().replace("+00:00", "Z")
        history = self._facts.get("History") or []
        if sum(not entry.get("empty_layer") for entry in history) != len(self.base_layers):
            history = [{"created": now, "created_by": "the base"} for _ in self.base_layers]
        document = {
            "created": now,
            "architecture": self._arch,
            "os": "linux",
            "config": config,
            "rootfs": {"type": "layers", "diff_ids": [f"sha256:{layer}" for layer in (*self.base_layers, *layers)]},
            "history": [*history, *({"created": now, "created_by": "cibake"} for _ in layers)],
        }
        data = json.dumps(document).encode()
        (blobs / (image := hashlib.sha256(data).hexdigest())).write_bytes(data)
        return image

    def _from_folder(self, blobs: Path, image: str, layers: Sequence[str], name: str) -> None:
        def descriptor(media_type: str, sha256: str) -> dict[str, Any]:
            size = blob.stat().st_size if (blob := blobs / sha256).exists() else -1
            return {"mediaType": media_type, "digest": f"sha256:{sha256}", "size": size}

        manifest = {
            "config": descriptor(CONFIG, image),
            "layers": [descriptor(PLAIN_LAYER, layer) for layer in (*self.base_layers, *layers)],
        }
        (blobs / _MANIFEST).write_bytes(encoded(MANIFEST, manifest))
        # Some versions of Podman name the image after its folder, and others leave it without a name.
        link = self._workspace.folder / (folder := name.removeprefix("localhost/"))
        link.parent.mkdir(exist_ok=True)
        link.symlink_to(blobs)
        run_to_end(self._engine, self._workspace, "pull", "--quiet", f"dir:{folder}")
        self._engine.run("tag", image, name)

    def _lacking(self, layers: Sequence[str]) -> Sequence[str]:
        return layers[max(len(each) for each in self._present if list(layers[: len(each)]) == each) :]

    def _from_archive(self, image: str, layers: Sequence[str], name: str) -> None:
        # Only containerd's store reads the file of a layer that it has.
        wanted = self._lacking(layers)
        if self._engine.ids_are_manifests:
            wanted = [*self._save_base(), *layers]
        listed = json.dumps([{"Config": image, "RepoTags": [name], "Layers": [*self.base_layers, *layers]}]).encode()
        path = self._workspace.folder / _ARCHIVE
        with tarfile.TarFile(path, "w", dereference=True, copybufsize=1 << 20) as archive:
            for blob in dict.fromkeys([image, *wanted]):
                archive.add(self._blobs / blob, blob)
            info = tarfile.TarInfo(_MANIFEST)
            info.size = len(listed)
            archive.addfile(info, io.BytesIO(listed))
        run_to_end(self._engine, self._workspace, "load", "--quiet", f"--input={_ARCHIVE}")
        path.unlink()

    def _save_base(self) -> list[str]:
        """Its files may be compressed, which the engine sees for itself."""
        if not all((self._blobs / layer).exists() for layer in self.base_layers):
            run_to_end(self._engine, self._workspace, "save", f"--output={(path := self._blobs / 'base')}", self.base)
            with tarfile.open(path) as archive:
                images = json.load(archive.extractfile(_MANIFEST) or io.BytesIO())
                for layer, member in zip(self.base_layers, images[0]["Layers"], strict=True):
                    (self._blobs / layer).unlink(missing_ok=True)  # it may be a link into the cache
                    with (self._blobs / layer).open("wb") as out:
                        shutil.copyfileobj(archive.extractfile(member) or io.BytesIO(), out)
            path.unlink()
        return self.base_layers
