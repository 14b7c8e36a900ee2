"""Runs a Wine prefix so that it behaves as much like Windows as it can."""

import os
import stat
import struct
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from cibake.base.checked import making_checked
from cibake.base.errors import ToolError
from cibake.base.files import remove_tree
from cibake.base.model import digest
from cibake.base.progress import SILENT, Progress
from cibake.guest.commands import HIDDEN_CONSOLE
from cibake.host.tools import capture, find, logged, require, said
from cibake.targets.wine.skips import CHANNELS

# Wine's own VC runtime would hide a missing one.
_VC_RUNTIME = (
    "concrt140",
    "msvcp140",
    "msvcp140_1",
    "msvcp140_2",
    "msvcp140_atomic_wait",
    "vcomp140",
    "msvcp140_codecvt_ids",
    "vccorlib140",
    "vcruntime140",
    "vcruntime140_1",
)
_OVERRIDES = {
    **dict.fromkeys(_VC_RUNTIME, "native"),
    "ucrtbase": "native,builtin",  # numpy 2 aborts in Wine's
    "wbemprox": "",  # Python 3.12's `platform` crashes in it
    "winedbg.exe": "",  # a crash must end the process, not wait in a debugger
    "winemenubuilder.exe": "",
    "mscoree": "builtin",  # .NET's DLLs import it, so pwsh needs it
    "mshtml": "",  # it offers a download
}
_WITH_CONSOLE = (
    "import os, subprocess, sys; sys.exit(subprocess.call("
    f"os.environ['CIBAKE_COMMAND'], stdin=0, stdout=1, stderr=2, creationflags={HIDDEN_CONSOLE}))"
)


@cache
def fixed_addresses() -> list[str]:
    """Debian's Wine has no preloader, so a random heap may cover a page that it needs: it then exits with 1."""
    command = ["setarch", "--addr-no-randomize"]
    allowed = find("setarch") and capture([*command, "true"]).returncode == 0
    return command if allowed else []  # a container's seccomp profile may forbid it


@dataclass(frozen=True)
class Prefix:
    folder: Path
    user: str
    marks: Mapping[str, str]  # a workspace's variables
    overrides: Mapping[str, str] = field(default_factory=dict)  # beyond the usual ones
    python: str | None = None  # the guest's, through which other commands get a console
    enter: Sequence[str] = ()  # what leads each command, to reach the prefix

    @property
    def env(self) -> dict[str, str]:
        """Next to nothing, since the host's variables show through in the guest."""
        return {
            **self.marks,
            "WINEPREFIX": str(self.folder),
            "WINEDEBUG": CHANNELS,
            "WINEDLLOVERRIDES": ";".join(f"{name}={order}" for name, order in {**_OVERRIDES, **self.overrides}.items()),
            "USER": self.user,
            "HOME": self.marks["TMPDIR"],
            "LANG": "C.UTF-8",
            "PATH": os.environ.get("PATH", os.defpath),
        }

    def command(self, program: str, *arguments: str) -> list[str]:
        """`wine` or `wineserver`, without root's right to ignore permissions."""
        command = [*fixed_addresses(), require(program, why="to rehearse Windows"), *arguments]
        if os.geteuid() != 0:
            return [*self.enter, *command]
        # Under sudo, the prefix may lie in a home that only root's rights can pass through.
        closed = any(
            status.st_uid and not status.st_mode & stat.S_IXOTH for status in map(os.stat, self.folder.parents)
        )
        kept = "-all,+dac_read_search" if closed else "-all"
        drop = [require("setpriv", why="to drop root's rights"), f"--bounding-set={kept}", "--inh-caps=-all"]
        return [*self.enter, *drop, *command]

    def shell(self, line: str) -> tuple[list[str], dict[str, str]]:
        """The command, and its environment, that hands cmd a line as it is written."""
        # Wine would requote an argument, so the line travels in a variable. The cmd that expands it does not parse it.
        line = f'cmd.exe /d /s /c "{line}"'
        start = ["cmd.exe", "/c", "%CIBAKE_COMMAND%"]
        if self.python and self.python not in line:
            start = [self.python, "-I", "-c", _WITH_CONSOLE]
        return self.command("wine", *start), self.env | {"CIBAKE_COMMAND": line}

    def run(self, program: str, *arguments: str, check: bool = True) -> None:
        # To a file, not a pipe: the services that the first command starts would hold a pipe open.
        log = Path(self.marks["TMPDIR"], "wine.log")
        with log.open("wb") as stream:
            done = subprocess.run(
                logged(self.command(program, *arguments)),
                env=self.env,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=stream,
                stderr=stream,
                start_new_session=True,
            )
        if check and done.returncode:
            problem = f"`{program} {' '.join(arguments)}` exited with {done.returncode}: {log.read_text().strip()}"
            raise ToolError(problem, fix="run `cibake doctor`")

    @contextmanager
    def running(self, *, save: bool = True) -> Iterator[None]:
        """Keeps the prefix up. Saving its registry on the way down takes most of a second."""
        try:
            self.run("wineserver", "-p")
            self.run("wine", "cmd", "/c", "exit")  # boots it, and sets it up if it is empty
            yield
        finally:
            self.run("wineserver", "-k" if save else "-k9", check=False)
            self.run("wineserver", "-w", check=False)
            (self.folder / "wineserver").unlink(missing_ok=True)


def copy_prefix(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    done = capture(["cp", "-a", "--no-preserve=ownership", "--reflink=auto", "-T", source, destination])
    if done.returncode:
        raise ToolError(f"cannot copy the prefix: {said(done).splitlines()[0]}", fix="check the free space")
    # Debian's Wine notes its server's socket here, and the copy needs a server of its own.
    (destination / "wineserver").unlink(missing_ok=True)


def wine_version() -> str:
    return capture([require("wine", why="to rehearse Windows"), "--version"], env={"WINEDEBUG": "-all"}).stdout


def blank_entry(cache: Path, user: str) -> Path:
    return cache / "wine" / digest([4, wine_version(), user, _OVERRIDES])[:20]


def blank_prefix(cache: Path, user: str, marks: Mapping[str, str], progress: Progress = SILENT) -> Path:
    """A fresh Windows 10 prefix for this Wine, made once and then cached."""
    path = blank_entry(cache, user)
    with making_checked(path, progress) as partial:
        if partial:
            partial.mkdir()
            _initialise(Prefix(partial, user, marks, {"mscoree": ""}))  # or it would offer to download Mono
    return path


def _initialise(prefix: Prefix) -> None:
    settings = prefix.folder / "drive_c" / "settings.reg"
    with prefix.running():
        prefix.run("wine", "winecfg", "-v", "win10")
        # In the registry too, so that a plain `wine` in the finished prefix behaves the same.
        lines = "".join(f'"{name}"="{order}"\n' for name, order in _OVERRIDES.items())
        settings.write_text(f"REGEDIT4\n\n[HKEY_CURRENT_USER\\Software\\Wine\\DllOverrides]\n{lines}")
        prefix.run("wine", "reg", "import", "C:\\settings.reg")
    settings.unlink()
    for name in _VC_RUNTIME:
        remove_tree(prefix.folder / "drive_c/windows/system32" / f"{name}.dll")
    for path in (prefix.folder / "drive_c/windows/system32").iterdir():
        if path.is_file():
            _strip_debug_data(path)
    # Wine links Documents and its like to the host's home.
    for link in [path for path in (prefix.folder / "drive_c/users").rglob("*") if path.is_symlink()]:
        link.unlink()
        link.mkdir()
    # Otherwise another Wine would reinstall its own DLLs over the image's.
    (prefix.folder / ".update-timestamp").write_text("disable\n")


def _strip_debug_data(path: Path) -> None:
    """Debug data in the copies of Wine's own DLLs is three quarters of a new prefix's size."""
    with path.open("r+b") as stream:
        head = bytearray(stream.read(4096))
        if not head.startswith(b"Wine builtin DLL", 64):
            return
        (pe,) = struct.unpack_from("<I", head, 0x3C)
        count, optional_size = struct.unpack_from("<H12xH", head, pe + 6)
        sections = [pe + 24 + optional_size + index * 40 for index in range(count)]  # each header has 40 bytes
        ends = []
        # Debug sections come last, and their long names are written as /OFFSET. Each keeps its place in memory.
        while sections and head.startswith(b"/", sections[-1]):
            raw_data = sections.pop() + 16
            ends.append(struct.unpack_from("<4xI", head, raw_data)[0])
            struct.pack_into("<II", head, raw_data, 0, 0)
        if any(ends):
            struct.pack_into("<II", head, pe + 12, 0, 0)  # the symbol table, which follows them
            stream.seek(0)
            stream.write(head)
            stream.truncate(min(filter(None, ends)))
