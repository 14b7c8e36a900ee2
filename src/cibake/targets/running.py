"""Reaches a machine that cibake did not boot, for `verify --on`."""

import os
import platform
import secrets
import sys
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote, urlsplit

from cibake.base.errors import InputError, ToolError
from cibake.base.progress import Progress
from cibake.build.bundle import guest_bundle
from cibake.host.tools import capture, require, said
from cibake.plan.plan import Plan
from cibake.platforms.systems import Family
from cibake.project import Project
from cibake.records.ledger import Artifact
from cibake.targets.access import job_access
from cibake.targets.registry import open_target
from cibake.transport.access import Access
from cibake.transport.ssh import Ssh
from cibake.transport.winrm import Winrm

PASSWORD, SSH_CONFIG = "CIBAKE_WINRM_PASSWORD", "CIBAKE_SSH_CONFIG"
_FORMS = (
    "podman://CONTAINER, docker://CONTAINER, wine://FOLDER, ssh://[USER@]HOST[:PORT], winrm://USER@HOST or local://"
)
_AT_WORK = {"first boot": "only a fresh boot shows what the image itself held"}
_SERVE = "from cibake.guest.serve import serve; serve()"


class Machine(ABC):
    target: str | None = None  # the target whose images it runs, where its kind tells
    schemes: tuple[str, ...]

    def __init__(self, url: str) -> None:
        self.url = url
        self.scheme, _, self.address = url.partition("://")

    @staticmethod
    def at(url: str) -> "Machine":
        scheme, separator, address = url.partition("://")
        if scheme != "wine" and ":" in address.rpartition("@")[0]:
            fix = f"use a key for SSH, and set {PASSWORD} for WinRM"
            raise InputError("a password in the URL would show in reports and process lists", fix=fix)
        kinds = (_Container, _Prefix, _Local, _OverSsh, _OverWinrm)
        kind = next((kind for kind in kinds if scheme in kind.schemes), None)
        if not (kind and separator) or address.startswith("-") or bool(address) == (kind is _Local):
            raise InputError(f"'{url}' does not name a machine", fix=f"write {_FORMS}")
        return kind(url)

    @abstractmethod
    def family(self) -> Family:
        """Which system it runs."""

    def arch(self, project: Project) -> str | None:
        """Its processor, as `uname -m` gives it. None where that is not known."""
        return None

    @abstractmethod
    def reach(self, project: Project, plan: Plan, progress: Progress) -> AbstractContextManager[Access]:
        """Give access to it, and leave it as it was."""


class _Local(Machine):
    """The probes run under cibake's own Python, as whoever started it, and with that job's variables."""

    schemes = ("local",)

    def family(self) -> Family:
        if sys.platform not in ("linux", "win32"):
            raise InputError(f"cibake has no checks for {sys.platform}", fix="run this on a Linux or Windows runner")
        return "windows" if sys.platform == "win32" else "linux"

    def arch(self, project: Project) -> str | None:
        return platform.machine() if sys.platform == "linux" else None

    def reach(self, project: Project, plan: Plan, progress: Progress) -> AbstractContextManager[Access]:
        argv = [sys.executable, "-B", "-P", "-c", _SERVE]
        env = dict(os.environ)
        if plan.image_user != plan.user and os.geteuid() == 0 and capture(["id", plan.user]).returncode == 0:
            # A container job starts as root, who would pass any check of permissions.
            user = [f"--reuid={plan.user}", f"--regid={capture(['id', '-g', plan.user]).stdout.strip()}"]
            argv = [require("setpriv", why="to drop root's rights"), *user, "--init-groups", "env", "-C", "/", *argv]
            # The agent's temp folder is closed to that user, though not to the job.
            env = {name: value for name, value in env.items() if name != "RUNNER_TEMP"}
            env["HOME"] = plan.env.get("HOME", plan.home)
        return nullcontext(Access(argv=argv, env=env, lacks=_AT_WORK))


class _Prefix(Machine):
    target, schemes = "wine", ("wine",)

    def family(self) -> Family:
        return "windows"

    def reach(self, project: Project, plan: Plan, progress: Progress) -> AbstractContextManager[Access]:
        folder = Path(self.address).expanduser().resolve()
        target, artifact = open_target(project, "wine"), Artifact(id=str(folder), fingerprint="")
        if not target.exists(artifact):
            raise InputError(f"{folder} is not a Wine prefix", fix="name the folder that holds drive_c")
        return target.boot(artifact, plan, progress)


class _Container(Machine):
    target, schemes = "container", ("podman", "docker")

    def family(self) -> Family:
        return "linux"

    def _engine(self, project: Project) -> tuple[str, dict[str, str]]:
        from cibake.host.podman import Podman

        program = require(self.scheme, why="to enter the container")
        return program, Podman(project).env if self.scheme == "podman" else dict(os.environ)

    def arch(self, project: Project) -> str | None:
        program, env = self._engine(project)
        done = capture([program, "exec", "--user=0", self.address, "uname", "-m"], env=env)
        return done.stdout.strip() if done.returncode == 0 else None

    @contextmanager
    def reach(self, project: Project, plan: Plan, progress: Progress) -> Iterator[Access]:
        program, env = self._engine(project)

        def engine(*arguments: str, check: bool = True) -> bool:
            done = capture([program, *arguments], env=env)
            if check and done.returncode:
                raise ToolError(f"cannot enter {self.url}: {said(done)}", fix="start the container first")
            return done.returncode == 0

        engine("exec", "--user=0", self.address, "true")
        bundle = guest_bundle(project, plan, progress)
        # Not in /tmp, which is one of the things under test.
        place = f"/.cibake-guest-{secrets.token_hex(4)}"
        try:
            engine("cp", str(bundle.folder), f"{self.address}:{place}")
            known = engine("exec", "--user=0", self.address, "id", plan.user, check=False)
            user = [f"--user={plan.user}"] if known else []
            if known and plan.image_user != plan.user:  # the container's HOME is root's, or the agent's
                user.append(f"--env=HOME={plan.env.get('HOME', plan.home)}")
            yield Access(argv=[program, "exec", "--interactive", *user, self.address, *bundle.command(place)], env=env)
        finally:
            engine("exec", "--user=0", self.address, "rm", "-rf", place, check=False)


class _Remote(Machine):
    def __init__(self, url: str) -> None:
        super().__init__(url)
        try:
            parts = urlsplit(url)
            self.host, self.port, self.query = parts.hostname or "", parts.port, parts.query
        except ValueError:
            self.host = ""
        if not self.host or self.host.startswith("-") or parts.path.strip("/"):
            raise InputError(f"'{url}' does not name a machine", fix=f"write {_FORMS}")
        self.user = unquote(parts.username) if parts.username else None


class _OverSsh(_Remote):
    schemes = ("ssh",)

    def _login(self, *, windows: bool = False, sudo: bool = False) -> Ssh:
        options = ["-F", config] if (config := os.environ.get(SSH_CONFIG)) else []
        return Ssh(self.host, windows=windows, user=self.user, port=self.port, sudo=sudo, options=options)

    def family(self) -> Family:
        if self._login().run("echo", "%OS%", check=False).stdout.split()[-1:] == ["Windows_NT"]:
            return "windows"
        if self._linux_arch:
            return "linux"
        problem = f"{self.url} is neither Linux, nor Windows with cmd as its shell"
        raise InputError(problem, fix="on Windows, remove OpenSSH's DefaultShell setting, or use winrm://")

    @cached_property
    def _linux_arch(self) -> str | None:
        words = self._login().run("uname", "-sm", check=False).stdout.split()
        return words[-1] if words[-2:-1] == ["Linux"] else None

    def arch(self, project: Project) -> str | None:
        return self._linux_arch

    @contextmanager
    def reach(self, project: Project, plan: Plan, progress: Progress) -> Iterator[Access]:
        bundle, login = guest_bundle(project, plan, progress), self._login(windows=plan.windows)
        if plan.windows:
            way = job_access(login, bundle, plan.user if plan.machine else None)
        elif root := plan.machine and self._root(plan.user):
            way = job_access(root, bundle, plan.user, plan.agent.service if plan.agent else None)
        else:
            way = job_access(login, bundle, None)
        with way as access:
            yield access.model_copy(update={"lacks": _AT_WORK})

    def _root(self, user: str) -> Ssh | None:
        """A login that can start a unit as `user`."""
        test = ("sh", "-c", 'test "$(id -u)" = 0 && test -d /run/systemd/system && id "$0"', user)
        logins = (self._login(), self._login(sudo=True))
        return next((login for login in logins if login.run(*test, check=False).returncode == 0), None)


class _OverWinrm(_Remote):
    schemes = ("winrm",)

    def __init__(self, url: str) -> None:
        super().__init__(url)
        if not self.user or self.query not in ("", "certificate=any"):
            fix = "write winrm://USER@HOST[:PORT], with ?certificate=any if its certificate is self-signed"
            raise InputError(f"'{url}' does not name a login", fix=fix)
        if not os.environ.get(PASSWORD):
            raise InputError(f"there is no password for {url}", fix=f"set {PASSWORD}")

    def family(self) -> Family:
        return "windows"

    @contextmanager
    def reach(self, project: Project, plan: Plan, progress: Progress) -> Iterator[Access]:
        bundle = guest_bundle(project, plan, progress)
        with tempfile.TemporaryDirectory() as private:
            login = Winrm(
                self.host,
                user=self.user or "",
                password=os.environ[PASSWORD],
                login=Path(private, "login"),
                port=self.port or 5986,
                https=self.port != 5985,
                check_certificate=not self.query,
            )
            with job_access(login, bundle, plan.user if plan.machine else None) as access:
                yield access.model_copy(update={"lacks": _AT_WORK})
