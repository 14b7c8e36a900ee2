"""A pinned skopeo, for a pipeline's job that moves a registry's channel on a machine which has none."""

import tempfile
from pathlib import Path

from rattler.package_streaming import extract

from cibake.base.progress import SILENT
from cibake.downloads.fetch import fetch
from cibake.project import Project
from cibake.records.lock import Payload

# It is linked statically.
PINNED = Payload(
    group="skopeo",
    kind="conda",
    source="conda-forge",
    name="skopeo",
    version="1.22.0",
    folder="linux-64",
    file="skopeo-1.22.0-hfc2019e_0.conda",
    size=17354891,
    sha256="079299f62c0c50e41aba7a8101e300423a5c8be10f80bbed03f447e6d681d69a",
)


def install(folder: str) -> None:
    """Puts the program into `folder`. The starter pipelines' ci/install-cibake.sh calls this, so it keeps its name."""
    archive = fetch(Project.open(), None, [PINNED], SILENT)[PINNED.sha256]
    with tempfile.TemporaryDirectory(dir=folder) as unpacked:
        extract(archive, Path(unpacked))
        Path(unpacked, "bin/skopeo").rename(Path(folder, "skopeo"))
