"""An ordinary user with a private, empty home, to test what must work without root."""

import os
import pwd
import secrets
import shlex
import shutil
import signal
import stat
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

REPOSITORY = Path(__file__).resolve().parents[2]
_PRIVATE = ("XDG_", "CIBAKE_", "CONTAINERS_", "STORAGE_", "DBUS_", "TMPDIR")


class Rootless:
    """`run` and `argv` start a command as the user. This checkout and its Python are in reach, wherever they lie."""

    def __init__(self, name, folder):
        self.name = name
        self.home = folder / "home"
        self._folder = folder
        self.env = {key: value for key, value in os.environ.items() if not key.startswith(_PRIVATE)} | {
            "HOME": str(self.home),
            "USER": name,
            "LOGNAME": name,
            "XDG_RUNTIME_DIR": str(folder / "run"),
            "PATH": f"{Path(sys.executable).parent}:/usr/local/bin:/usr/bin:/bin",
            "CIBAKE_DEBIAN_SNAPSHOT": "",
            "CIBAKE_CHECK_VALID_UNTIL": "false",
        }
        for path in (self.home, folder / "run"):
            path.mkdir(mode=0o700)
            self.own(path)

    def own(self, path):
        """Hand the user a file or tree that the test wrote."""
        if os.geteuid() == 0:
            subprocess.run(["chown", "-hR", f"{self.name}:", path], check=True)

    def argv(self, *command):
        """To be started with `env`."""
        command = [str(word) for word in command]
        if os.geteuid() != 0:
            return command
        user = ["setpriv", f"--reuid={self.name}", f"--regid={self.name}", "--init-groups"]
        return ["unshare", "--mount", "sh", "-ec", f'{self._reveal()}\nexec "$@"', "sh", *user, *command]

    def _reveal(self):
        """In the command's own mount namespace, swaps each closed folder for one with only what tests need."""
        needed = sorted({REPOSITORY, Path(sys.prefix).resolve(), Path(sys.base_prefix).resolve()})
        closed = {
            path: folder for path in needed for folder in path.parents if not folder.stat().st_mode & stat.S_IXOTH
        }
        steps = []
        for index, path in enumerate(closed):
            (self._folder / f"bind{index}").mkdir(exist_ok=True)
            steps.append(["mount", "--bind", path, self._folder / f"bind{index}"])
        steps += [["mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", folder] for folder in set(closed.values())]
        for index, path in enumerate(closed):
            steps += [["mkdir", "-p", path], ["mount", "--bind", self._folder / f"bind{index}", path]]
        steps.append(["mount", "--make-rshared", "/"])
        return "\n".join(shlex.join(map(str, step)) for step in steps)

    def run(self, *command, code=0, cwd=None, **env):
        """Run a command in the user's home, and check its exit code unless that is None."""
        argv = self.argv(*command)
        done = subprocess.run(argv, cwd=cwd or self.home, env=self.env | env, capture_output=True, text=True)
        assert code in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    def cibake(self, *arguments, **options):
        return self.run(sys.executable, "-m", "cibake", *arguments, **options)


def _accounts(*command):
    # Tests run in parallel, and these tools give up when another holds /etc/passwd.
    with FileLock("/run/lock/cibake-test-accounts.lock"):
        subprocess.run(command, check=True, capture_output=True)


def _processes_of(uid):
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            status = (entry / "status").read_text()
            if f"\nUid:\t{uid}\t" in status and "\nState:\tZ" not in status:
                yield int(entry.name)


@contextmanager
def rootless_user(*, subordinate_ids=True):
    """As root, makes a user and removes it afterwards. Otherwise it is the current user, with a new home."""
    folder = Path(tempfile.mkdtemp(prefix="cibake-user-", dir="/tmp"))
    folder.chmod(0o755)
    if os.geteuid() != 0:
        user = Rootless(pwd.getpwuid(os.geteuid()).pw_name, folder)
        try:
            yield user
        finally:
            user.run("podman", "unshare", "rm", "-rf", user.home, code=None, cwd=folder)
            user.run("podman", "system", "migrate", code=None, cwd=folder)  # ends Podman's pause process
            shutil.rmtree(folder, ignore_errors=True)
        return

    name = f"cibake-{secrets.token_hex(4)}"
    # An id of its own, so that nothing a former holder of the next free one left running is taken for this user's.
    options = ["--uid", str(30_000 + secrets.randbelow(29_000))]
    options += [] if subordinate_ids else ["-K", "SUB_UID_COUNT=0", "-K", "SUB_GID_COUNT=0"]
    _accounts(
        "useradd", "--no-create-home", "--no-log-init", "--user-group", f"--home-dir={folder}/home", *options, name
    )
    try:
        yield Rootless(name, folder)
    finally:
        while pids := list(_processes_of(pwd.getpwnam(name).pw_uid)):
            for pid in pids:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            time.sleep(0.05)
        _accounts("userdel", "--force", name)
        shutil.rmtree(folder)
