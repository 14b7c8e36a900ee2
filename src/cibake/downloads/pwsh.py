"""The PowerShell that parses scripts on the build machine."""

import platform
from pathlib import Path

from cibake.base.checked import making_checked
from cibake.base.errors import ToolError
from cibake.base.progress import SILENT, Progress
from cibake.downloads.fetch import fetch
from cibake.guest.shells import POWERSHELL_VARIABLES
from cibake.project import Project
from cibake.records.lock import Payload

PINNED = Payload(
    group="pwsh",
    kind="conda",
    source="conda-forge",
    name="powershell",
    version="7.6.6",
    folder="linux-64",
    file="powershell-7.6.6-hfc2019e_0.conda",
    size=67206857,
    sha256="16d4f1c76bfb085a4671962883d5e0758d6e7bc89dfe5aeac6ca3d7382d1c763",
)
# With the first it needs no ICU.
VARIABLES = {"DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1", **POWERSHELL_VARIABLES}


def find_pwsh(project: Project, progress: Progress = SILENT, *, offline: bool = False) -> Path:
    from rattler.package_streaming import extract

    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise ToolError("cibake fetches PowerShell for Linux on x86-64 only")
    folder = project.cache / "tools" / f"powershell-{PINNED.version}-{PINNED.sha256[:12]}"
    with making_checked(folder, progress) as partial:
        if partial:
            extract(fetch(project, None, [PINNED], progress, offline=offline)[PINNED.sha256], partial)
    return folder / "powershell" / "pwsh"
