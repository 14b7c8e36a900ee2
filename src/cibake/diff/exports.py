"""An export names no dependencies, so they are looked up in conda-forge's index."""

from dataclasses import replace

from cibake.base.progress import Progress
from cibake.diff.contents import Contents, Package
from cibake.lock.conda import Conda, name_of
from cibake.lock.context import open_context
from cibake.project import Project
from cibake.records.lock import Section
from cibake.spec.entries import package_name
from cibake.spec.model import Spec

_ONLY_ON_WINDOWS = {"vc", "ucrt", "vc14_runtime", "vs2015_runtime", "pywin32"}


def with_dependencies(project: Project, contents: Contents, progress: Progress) -> tuple[Contents, list[str]]:
    """Also gives the conda packages whose version the index lacks."""
    names = {package.name for package in contents.packages if package.kind == "conda"}
    stated = contents.listing.platform if contents.listing else None
    subdir = stated or ("win-64" if names & _ONLY_ON_WINDOWS else "linux-64")
    progress.detail(f"looking up what {len(names)} conda packages need on {subdir}")
    spec = Spec(os="debian-12")  # only the mirror settings matter here
    nothing = Section(os=spec.os, arch=spec.arch, asked={}, payloads=[])
    with open_context(project, spec, nothing, progress) as context:
        records = Conda(context).records(names, subdir=subdir)
    builds: dict[tuple[str, str], dict[str | None, list[str]]] = {}
    for record in sorted(records, key=lambda record: record.build_number):
        found = builds.setdefault((name_of(record), str(record.version)), {})
        found[str(record.build)] = found[None] = record.depends
    unknown = []

    def completed(package: Package) -> Package:
        if package.kind != "conda":
            return package
        if not (found := builds.get((package.name, package.version))):
            unknown.append(package.label)
            return package
        return replace(package, requires=tuple(map(package_name, found.get(package.build, found[None]))))

    return replace(contents, packages=list(map(completed, contents.packages))), unknown
