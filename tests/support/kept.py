"""Fails a build with --keep-on-failure, and pastes the commands that it prints into a new shell."""

import json
import os
import pty
import re
import shlex
import subprocess
import termios
from contextlib import contextmanager, suppress
from pathlib import Path

from support.waiting import wait_for

SECRET = "hunter2-of-the-step"
# It fails before it can delete the file that holds its secret.
LINUX_STEP = {
    "name": "breaks",
    "secrets": ["TOKEN"],
    "command": 'echo "token=$TOKEN" >/root/.npmrc; echo half done >/opt/work; exit 7',
}
WINDOWS_STEP = LINUX_STEP | {
    "command": "echo token=%TOKEN%>C:\\npmrc\nreg add HKCU\\Software\\Tool /v token /d %TOKEN% /f\n"
    "echo half done>C:\\work\ncmd /c exit 7"
}
ERASED = "token=" + "*" * len(SECRET)
FILES = [{"content": "a payload", "to": "/etc/note"}]
WINDOWS_FILES = [{"content": "a payload", "to": "C:/note"}]


class Kept:
    def __init__(self, said, env):
        self.said, self.env = said, {"PATH": "/usr/bin:/bin", **env}
        self.enter, self.remove = (re.search(rf"(?m)^  {word}: +(.*)$", said)[1] for word in ("enter", "remove"))
        self.id, self.payloads = re.search(r"The builder (\w+) is kept .* payloads in (.*)", said).groups()
        self.folder = Path(*shlex.split(self.enter)).parent
        self.private = Path(json.loads((self.folder / "owner.json").read_text())["private"])

    def paste(self, line, **options):
        return subprocess.run(["sh", "-c", line], env=self.env, cwd="/", capture_output=True, text=True, **options)

    def inside(self, *lines):
        done = self.paste(self.enter, input="".join(f"{line}\n" for line in (*lines, "exit")))
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def on_a_terminal(self, line):
        screen, terminal = pty.openpty()
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
        argv, shown = ["setsid", "--ctty", "--wait", "sh", "-c", self.enter], b""
        shell = subprocess.Popen(argv, env=self.env | {"TERM": "xterm"}, **streams)
        os.close(terminal)
        try:
            with suppress(OSError):  # how Linux says that the other end has closed
                while chunk := os.read(screen, 4096):
                    shown += chunk
                    if line and re.search(rb"[#>]", chunk):  # the prompt
                        # Wine shows it first, and would not take an Enter that the terminal has translated.
                        wait_for(lambda: not termios.tcgetattr(screen)[3] & termios.ICANON, "raw mode", by=shell)
                        os.write(screen, f"{line}\rexit\r".encode())
                        line = None
        finally:
            os.close(screen)
            shell.kill()
            shell.wait()
        return shown.decode(errors="replace")

    def check_linux(self):
        seen = self.inside("id -un", "cat /opt/work /root/.npmrc", f"tar -xOf {self.payloads}/*/files.tar")
        assert seen.splitlines() == ["root", "half done", ERASED, "a payload"]
        assert "/dev/pts/" in self.on_a_terminal("tty")
        assert "a secret in /root/.npmrc" in self.said

    def holding_the_secret(self, *folders):
        argv = ["grep", "-rlF", "--devices=skip", SECRET, self.folder, self.private, *folders]
        return subprocess.run(argv, capture_output=True, text=True).stdout.splitlines()

    def leftovers(self):
        found = [*self.folder.parent.glob(f"{self.id}*"), *self.private.parent.glob(self.private.name)]
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if f"CIBAKE_WORKSPACE={self.id}".encode() in (process / "environ").read_bytes():
                    found.append((process / "cmdline").read_text())
        return found


@contextmanager
def kept_builder(scratch, *arguments, **shell_env):
    """Afterwards it is removed by the printed command, which must leave nothing on this machine."""
    scratch.env["TOKEN"] = SECRET
    said = scratch.run(*arguments, "--keep-on-failure", code=3).stderr
    assert "the step breaks exited with 7" in said and "  enter: " in said, said
    print(said)
    kept = Kept(said, shell_env)
    try:
        yield kept
        assert kept.holding_the_secret(scratch.project.home) == []
    finally:
        removal = kept.paste(kept.remove)
    assert removal.returncode == 0, removal.stdout + removal.stderr
    assert kept.leftovers() == []
