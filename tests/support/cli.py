"""Runs the real `cibake` command in a scratch project."""

import json
import os
import pty
import shutil
import subprocess
import sys
import textwrap
from contextlib import suppress
from pathlib import Path

from cibake.base import resources
from cibake.project import Project, cache_folder
from cibake.settings import read_settings


class Scratch:
    def __init__(self, root, **env):
        self.root = Path(root)
        (self.root / "images").mkdir(parents=True, exist_ok=True)
        self.env = {**os.environ, "CIBAKE_HOME": str(self.root / ".cibake"), "CIBAKE_DEBIAN_SNAPSHOT": "", **env}

    @property
    def project(self):
        cache = Path(self.env.get("CIBAKE_CACHE") or cache_folder())
        return Project(self.root, Path(self.env["CIBAKE_HOME"]), cache, read_settings(self.root / "cibake.toml"))

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    def copy_shipped(self):
        shutil.copytree(resources.IMAGES, self.root / "images", dirs_exist_ok=True)

    def start(self, *arguments, **options):
        argv = [sys.executable, "-m", "cibake", *map(str, arguments)]
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(argv, cwd=self.root, env=self.env, **streams | options)

    def run(self, *arguments, code=0):
        """Run a command, and check its exit code and that it prints no traceback."""
        with self.start(*arguments) as process:
            try:
                stdout, stderr = process.communicate()
            except BaseException:
                process.terminate()
                raise
        assert process.returncode == code, f"exit {process.returncode}\n{stdout}\n{stderr}"
        assert "Traceback (most recent call last)" not in stderr, stderr
        return subprocess.CompletedProcess(process.args, code, stdout, stderr)

    def json(self, *arguments, code=0):
        return json.loads(self.run(*arguments, "--json", code=code).stdout)


def on_a_terminal(scratch, *arguments):
    screen, terminal = pty.openpty()
    streams = {"stdout": terminal, "stderr": terminal}
    shown, env = b"", scratch.env | {"TERM": "xterm", "COLUMNS": "100", "PYTHONUTF8": "1"}
    with subprocess.Popen([sys.executable, *arguments], cwd=scratch.root, env=env, **streams):
        os.close(terminal)
        with suppress(OSError):  # how Linux says that the other end has closed
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    return shown.decode()
