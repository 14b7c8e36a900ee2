"""A dnf of our own: a private root holds the base's database and settings, so it needs no privileges."""

import base64
import json
import os
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cibake.base.checked import updating_checked
from cibake.base.errors import InputError, ToolError
from cibake.downloads.dnf import repositories
from cibake.downloads.dnf.repositories import Repository
from cibake.downloads.net import ca_bundle
from cibake.host import tools
from cibake.loader.packages import rpm
from cibake.project import Project
from cibake.spec.model import Spec

_SYSTEM_PYTHON = "/usr/bin/python3"
_WHY = "to lock RPM packages"
_SETTINGS = ("/etc/yum.repos.d/", "/etc/dnf/", "/etc/yum/vars/", "/etc/pki/")


@contextmanager
def payload_of(package: Path) -> Iterator[tarfile.TarFile]:
    """An RPM's files, to be read once and in order."""
    argv = tools.logged([tools.require("rpm2archive", why="to unpack RPM packages"), "--nocompression", "-"])
    with package.open("rb") as stream, subprocess.Popen(argv, stdin=stream, stdout=subprocess.PIPE) as process:
        try:
            with tarfile.open(fileobj=process.stdout, mode="r|") as archive:
                yield archive
        except tarfile.ReadError as error:
            raise ToolError(f"rpm2archive cannot unpack {package.name}: {error}", fix="upgrade rpm") from None


class Dnf:
    def __init__(self, spec: Spec, root: Path, cache: Path) -> None:
        self.root = root
        self.variables = repositories.variables(spec)
        self.installed: dict[str, str] = {}
        self._spec, self._cache = spec, cache
        self._fresh: set[str] = set()

    def load_base(self, listing: str) -> None:
        """`listing` is what the package manager's `list_installed` printed: a name and its base64 on each line."""
        files = dict(line.rpartition(" ")[::2] for line in listing.splitlines())
        headers, database = base64.b64decode(files.pop("rpmdb", "")), self.root / "var/lib/rpm"
        for path, content in files.items():
            self._keep(path, base64.b64decode(content))
        database.mkdir(parents=True)
        argv = tools.logged([tools.require("rpmdb", why=_WHY), "--dbpath", str(database), "--importdb"])
        said = subprocess.run(argv, input=headers, capture_output=True).stderr.decode(errors="replace").strip()
        self.installed = rpm.versions(str(database))
        if not self.installed:
            problem = f"the base's RPM database cannot be read: {said or 'it lists no package'}"
            raise InputError(problem, where=self._spec.where("base"), fix="choose a base in which `rpm -qa` works")
        # Amazon Linux ties each image to a dated release of its repository.
        query = ["--query", "--whatprovides", "system-release(releasever)", "--provides"]
        for line in rpm.ask(*query, database=str(database)).stdout.splitlines():
            if line.startswith("system-release(releasever) = "):
                self.variables["releasever"] = line.split()[-1]

    def load_settings(self, package: Path) -> None:
        """Take the repositories and keys of a package such as epel-release."""
        with payload_of(package) as archive:
            for member in archive:
                if member.isfile() and (content := archive.extractfile(member)):
                    self._keep(member.name.removeprefix("."), content.read())

    def _keep(self, path: str, content: bytes) -> None:
        if (path := os.path.normpath(path)).startswith(_SETTINGS):
            (file := self.root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)

    def ask(
        self,
        chosen: Mapping[str, Repository],
        requests: Sequence[Mapping[str, object]],
        *,
        kept: Mapping[str, str],
        only: Mapping[str, list[str]] | None = None,
        erasing: bool = False,
    ) -> dict[str, Any]:
        """`picks` and `removed`, or a `refusal` with its facts.

        A request has `name`, `pin`, `source` and `optional`. `kept` has the version to take where it is still served,
        and `only` the version and the repository of every package that may be chosen.
        """
        question = {
            "root": str(self.root),
            "cache": str(self._cache),
            "arch": self._spec.architecture.rpm,
            "variables": self.variables,
            "platform": self._spec.system.module_platform,
            "installed": bool(self.installed),
            "repositories": {name: self._options(name, repository) for name, repository in chosen.items()},
            "refresh": sorted(chosen.keys() - self._fresh),
            "streams": self._spec.module_streams,
            "requests": requests,
            "kept": kept,
            "only": only,
            "erasing": erasing,
        }
        tools.require("dnf", why=_WHY)
        argv = [_SYSTEM_PYTHON, "-I", str(Path(__file__).with_name("solver.py"))]
        done = tools.capture(argv, input=json.dumps(question), env=os.environ | {"LC_ALL": "C.UTF-8", "LANGUAGE": "C"})
        if done.returncode != 0:
            said = tools.said(done).rpartition("\n")[2]
            raise ToolError(f"dnf failed: {said}", fix="check that `dnf --version` works on this machine")
        self._fresh |= chosen.keys()
        answer: dict[str, Any] = json.loads(done.stdout.splitlines()[-1])
        return answer

    def _options(self, name: str, repository: Repository) -> dict[str, object]:
        url, login = repository.location.url, repository.location.login
        options: dict[str, object] = {repository.option: [url] if repository.option == "baseurl" else url}
        options |= {"metadata_expire": -1, **repository.options}
        options |= {"username": login[0], "password": login[1]} if login else {}
        return options | ({"sslcacert": bundle} if (bundle := ca_bundle()) else {})


@contextmanager
def private_dnf(project: Project, spec: Spec) -> Iterator[Dnf]:
    """The repositories' metadata stays in the cache, so the next lock is short."""
    cache = project.cache / "dnf" / f"{spec.os}-{spec.arch}"
    with updating_checked(cache), tempfile.TemporaryDirectory(prefix="cibake-dnf-") as folder:
        yield Dnf(spec, Path(folder), cache)
