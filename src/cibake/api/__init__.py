"""A function for each command of `cibake`, which the command line itself calls. docs/api.md has examples.

Each works on `project`, or on the project in the current folder. None prints or exits: progress goes to `progress`
and to the `cibake` logger, and a failure raises a `CibakeError`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from cibake.base.errors import CibakeError, InputError, RefusedError, ToolError
from cibake.base.progress import Progress
from cibake.project import Project

# Imported when first used, so that a quick command does not wait for the libraries of a slow one.
_MODULES = {
    "adopting": ("adopt",),
    "bisecting": ("bisect",),
    "naming": ("names",),
    "locking": ("lock", "outdated"),
    "building": ("build", "render"),
    "verifying": ("verify", "image"),
    "running": ("run", "shell"),
    "releases": ("promote", "rollback", "show", "list", "gc"),
    "sharing": ("migrate",),
    "reading": ("diff", "sbom", "workarounds", "schema", "audit", "doctor"),
    "selecting": ("select",),
    "starting": ("init",),
    "aws": ("aws_template",),
}

if TYPE_CHECKING:
    from cibake.api.adopting import adopt
    from cibake.api.aws import aws_template
    from cibake.api.bisecting import bisect
    from cibake.api.building import build, render
    from cibake.api.locking import lock, outdated
    from cibake.api.naming import names
    from cibake.api.reading import audit, diff, doctor, sbom, schema, workarounds
    from cibake.api.releases import gc, promote, rollback, show
    from cibake.api.releases import list_images as list
    from cibake.api.running import run, shell
    from cibake.api.selecting import select
    from cibake.api.sharing import migrate
    from cibake.api.starting import init
    from cibake.api.verifying import image, verify
else:

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), "list_images" if name == "list" else name)
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")

    def __dir__() -> object:
        return __all__


# fmt: off
__all__ = [
    "CibakeError", "InputError", "Progress", "Project", "RefusedError", "ToolError",
    "adopt", "audit", "aws_template", "bisect", "build", "diff", "doctor", "gc", "image", "init", "list", "lock",
    "migrate", "names", "outdated", "promote", "render", "rollback", "run", "sbom", "schema", "select", "shell", "show",
    "verify", "workarounds",
]
# fmt: on
