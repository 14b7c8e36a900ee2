"""An apt of our own: private settings, lists and status, so it needs no root and leaves the host's apt alone."""

import os
import platform
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from cibake.base.checked import making_checked, updating_checked
from cibake.base.errors import CibakeError, InputError, ToolError
from cibake.base.model import digest
from cibake.downloads.apt import host
from cibake.downloads.apt.repositories import Repository, mirror_setting, of_distribution
from cibake.host import tools
from cibake.platforms.systems import ARCHITECTURES, DEFAULT_ARCHITECTURE, SYSTEMS
from cibake.project import Project
from cibake.spec.model import Spec

KEYRINGS = Path("/usr/share/keyrings")
_SIGNATURE_TROUBLE = ("GPG error", "signature")  # apt also calls a list that it could not fetch "not signed"
_EXPIRED_FIX = (
    "the mirror is behind: choose another, or if it is frozen on purpose,"
    " set check_valid_until = false under [mirrors] in cibake.toml"
)
# Each distribution packages the other's keyring: the system whose archive has it, and the package.
_KEYRING_PACKAGES = {"ubuntu": ("debian-13", "ubuntu-keyring"), "debian": ("ubuntu-26.04", "debian-archive-keyring")}


class Apt:
    def __init__(
        self, spec: Spec, folder: Path, lists: Path, keyring: Path | None = None, *, check_valid_until: bool = True
    ) -> None:
        """`keyring` signs the distribution's own lists. By default it is the host's."""
        self._own_keyring = keyring or _installed_keyring(spec.system.distribution)
        self._spec = spec
        self._folder = folder
        self.repositories: list[Repository] = []
        for name in ("apt.conf.d", "sources.list.d", "preferences.d", "trusted.gpg.d", "auth.conf.d", "archives"):
            (folder / name).mkdir()
        (lists / "partial").mkdir(parents=True, exist_ok=True)
        settings = {"Acquire::Retries": "3"} | host.transport_settings()
        settings |= {
            "Dir::Etc": str(folder),
            "Dir::State": str(folder),
            "Dir::State::lists": str(lists),
            "Dir::State::status": str(folder / "status"),
            "Dir::Cache": str(folder),
            "Dir::Log": str(folder),
            "APT::Architecture": spec.architecture.debian,
            "APT::Architectures": spec.architecture.debian,
            "APT::Install-Recommends": "false",
            "APT::Get::Always-Include-Phased-Updates": "true",  # or the answer depends on the host's machine-id
            "APT::Sandbox::User": "root",  # _apt could not enter a private cache
            "APT::Update::Error-Mode": "any",  # or a dead mirror is a warning, and old lists are used
            "APT::Solver": "internal",  # Ubuntu's apt 3 has another, with other answers and other messages
            "Acquire::Check-Valid-Until": str(check_valid_until).lower(),
            "Acquire::Languages": "none",
            "Debug::NoLocking": "true",
        }
        (folder / "apt.conf").write_text("".join(f'{key} "{value}";\n' for key, value in settings.items()))
        self.set_status("")

    def run(self, program: str, *args: str) -> subprocess.CompletedProcess[str]:
        env = os.environ | {"APT_CONFIG": str(self._folder / "apt.conf"), "LC_ALL": "C", "LANGUAGE": "C"}
        return tools.capture([tools.require(program, why="to lock Debian packages"), *args], env=env, cwd=self._folder)

    def query(self, *args: str) -> str:
        done = self.run("apt-cache", *args)
        if done.returncode != 0:
            raise ToolError(f"apt-cache {args[0]} failed: {tools.said(done)}")
        return done.stdout

    def offers(self, names: list[str]) -> dict[str, list[tuple[str, str]]]:
        """Each name's versions, newest first, with the URL of the repository that has them."""
        offers: dict[str, list[tuple[str, str]]] = {}
        for line in self.run("apt-cache", "madison", *names).stdout.splitlines():
            if row := re.fullmatch(r"\s*(\S+) \|\s+(\S+) \| (\S+) .*Packages", line):
                offers.setdefault(row[1], []).append((row[2], row[3]))
        return offers

    def unpack(self, package: str) -> Path:
        """A temporary folder that holds the package's files."""
        if (done := self.run("apt-get", "-qq", "download", package)).returncode == 0:
            (deb,) = self._folder.glob(f"{package}_*.deb")
            done = self.run("dpkg-deb", "--extract", str(deb), package)
        if done.returncode != 0:
            raise ToolError(f"cannot fetch {package} of {self._spec.os}: {tools.said(done)}")
        return self._folder / package

    def set_status(self, dpkg_status: str) -> None:
        (self._folder / "status").write_text(dpkg_status, encoding="utf-8")
        (self._folder / "pkgcache.bin").unlink(missing_ok=True)

    def prefer(self, versions: dict[str, str]) -> None:
        """Make these versions the ones that apt picks, where a repository has them."""
        pins = (f"Package: {name}\nPin: version {version}\nPin-Priority: 1001\n" for name, version in versions.items())
        (self._folder / "preferences").write_text("\n".join(pins))

    def use(self, chosen: list[Repository]) -> None:
        if chosen == self.repositories:
            return
        self.repositories = chosen
        lines = (repository.lines(f"signed-by={quote(str(self._keyring(repository)))}") for repository in chosen)
        (self._folder / "sources.list").write_text("".join(lines))
        logins = map(self._login, chosen)
        (self._folder / "auth.conf").touch(0o600)
        (self._folder / "auth.conf").write_text("".join(logins))

    def _login(self, repository: Repository) -> str:
        if repository.root.login is None:
            return ""
        user, password = repository.root.login
        if re.search(r"\s", user + password):
            raise InputError(
                f"the login of {repository.name} holds a space or a line break, which apt cannot pass on",
                where=self._spec.where("sources", repository.name) if repository.key else None,
                fix="remove it if it is a slip, or use a token without one",
            )
        return f"machine {repository.root.url}/ login {user}" + (f" password {password}\n" if password else "\n")

    def _keyring(self, repository: Repository) -> Path:
        if repository.key is not None:
            if "BEGIN PGP PUBLIC KEY BLOCK" not in repository.key:
                raise InputError(
                    f"the key of {repository.name} is not an ASCII-armoured public key",
                    where=self._spec.where("sources", repository.name, "key"),
                    fix="paste the whole output of `gpg --armor --export`, under `key: |`",
                )
            path = self._folder / f"{repository.name}.asc"
            path.write_text(repository.key.strip() + "\n")
            return path
        # A copy, since apt takes no path with a space here.
        return Path(shutil.copyfile(self._own_keyring, self._folder / "archive-keyring.gpg"))

    def update(self) -> None:
        done = self.run("apt-get", "-qq", "update")
        if done.returncode == 0:
            return
        said = "\n  ".join(line for line in done.stderr.splitlines() if line.startswith(("E:", "W:")))
        unsigned = any(words in said for words in _SIGNATURE_TROUBLE)
        culprit = next((r for r in self.repositories if r.key and r.root.url in said), None)
        if culprit:
            where = self._spec.where("sources", culprit.name)
            fix = "check its `key`" if unsigned else "check its url, suite, components and credentials"
            fix = _EXPIRED_FIX if "is expired" in said else fix
            raise ToolError(f"apt cannot use the source {culprit.name}:\n  {said}", where=where, fix=fix)
        setting = mirror_setting(self._spec.system.distribution, self._spec.arch)
        fix = f"check the network, or choose another mirror as `{setting}` under [mirrors] in cibake.toml"
        if unsigned:
            fix = f"choose another mirror, or if {self._own_keyring} is too old for {self._spec.os}, "
            fix += "upgrade its package" if self._own_keyring.parent == KEYRINGS else "delete it"
        fix = _EXPIRED_FIX if "is expired" in said else fix
        raise ToolError(f"apt cannot read the package lists of {self._spec.os}:\n  {said}", fix=fix)


def _installed_keyring(distribution: str) -> Path:
    return KEYRINGS / f"{distribution}-archive-keyring.gpg"


def _archive_keyring(project: Project, distribution: str) -> Path:
    """The host's, or else the one that the host's own distribution packages, fetched once."""
    if (installed := _installed_keyring(distribution)).exists():
        return installed
    missing = f"{installed} is missing, so signatures cannot be checked"
    system, package = _KEYRING_PACKAGES[distribution]
    if not _installed_keyring(SYSTEMS[system].distribution).exists():
        raise ToolError(missing, fix=f"install the package {package}")
    kept = project.cache / "keyrings" / installed.name
    with making_checked(kept) as partial:
        if partial is None:
            return kept
        packager = Spec(
            os=system, arch=platform.machine() if platform.machine() in ARCHITECTURES else DEFAULT_ARCHITECTURE
        )
        try:
            first = of_distribution(project, packager)[0]
            with private_apt(project, packager, [replace(first, suites=first.suites[:1])]) as apt:
                shutil.copyfile(apt.unpack(package) / "usr/share/keyrings" / kept.name, partial)
        except CibakeError as error:
            problem = f"{missing}, and {package} could not be fetched: {error.problem}"
            raise ToolError(problem, fix=f"install that package, or {error.fix or 'try again'}") from None
    return kept


@contextmanager
def private_apt(project: Project, spec: Spec, chosen: list[Repository]) -> Iterator[Apt]:
    """An apt with fresh lists of these repositories. The lists stay in the cache, so the next update is short."""
    # apt does not check an unchanged list again, so lists are never shared between keys.
    keyring = _archive_keyring(project, spec.system.distribution)
    expires = project.settings.mirrors.check_valid_until and os.environ.get("CIBAKE_CHECK_VALID_UNTIL") != "false"
    identity = [str(keyring), spec.arch, expires, [(repository.lines(), repository.key) for repository in chosen]]
    lists = project.cache / "apt" / f"{spec.os}-{digest(identity)[:12]}"
    with updating_checked(lists), tempfile.TemporaryDirectory(prefix="cibake-apt-") as folder:
        apt = Apt(spec, Path(folder), lists, keyring, check_valid_until=expires)
        apt.use(chosen)
        apt.update()
        yield apt
