"""Has the shells' own parsers read a spec's scripts, whichever target they are for. Nothing in them is run."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from cibake.base.errors import CibakeError, InputError, ToolError
from cibake.base.progress import Progress
from cibake.base.text import line_at
from cibake.base.words import some
from cibake.downloads.pwsh import VARIABLES, find_pwsh
from cibake.host import tools
from cibake.host.tools import capture, find, require
from cibake.project import SPEC_SUFFIXES, Project
from cibake.spec.model import Spec
from cibake.spec.steps import POWERSHELLS, shell_of

_INTERPRETER = re.compile(r"#! *\S*/(?:env +(?:-S +)?)?(sh|dash|bash|pwsh)(?:\s|$)")
_REPLACES_SH = re.compile(r"(?m)\bln\s.*\s(?:/usr)?/bin/sh(?:[\s;&]|$)|\bdpkg-reconfigure\s.*\bdash\b")


@dataclass(frozen=True)
class Script:
    title: str
    text: str
    shell: str | None  # None leaves it to the #! line
    where: str | None  # of its text: a line of a spec, or the first of a file of its own
    for_bash: str = "#!/bin/bash"  # how to have bash run it

    @property
    def language(self) -> str | None:
        return self.shell or (found[1] if (found := _INTERPRETER.match(self.text)) else None)

    def error(self, line: int, problem: str, fix: str = "correct that line") -> InputError:
        file = (self.where or "").rpartition(":")[0]
        if file and not file.removesuffix(" (as locked)").endswith(SPEC_SUFFIXES):
            return InputError(f"{self.title}: {problem}", where=f"{file}:{line}", fix=fix)
        return InputError(f"{self.title}, line {line}: {problem}", where=self.where, fix=fix)


def _scripts(spec: Spec) -> Iterator[Script]:
    for index, step in enumerate(spec.run):
        where = spec.where("run", index, "command")
        yield Script(f"the step {step.name}", step.command, shell_of(step, spec.family), where, "`shell: bash`")
    if spec.runner and spec.runner.start:
        shell = "powershell" if spec.family == "windows" else None
        yield Script("runner.start", spec.runner.start, shell, spec.where("runner", "start"))
    for index, job in enumerate(spec.smoke if spec.family == "linux" else []):
        where = spec.where("smoke", index, "command")
        yield Script(f"the smoke job {job.name}", job.command, "sh", where, "`bash -c '...'` around it")


def check_syntax(project: Project, spec: Spec, progress: Progress, *, offline: bool = False) -> None:
    scripts = list(_scripts(spec))
    _refuse_template(spec, progress)
    sh_is_dash = spec.system.package_manager == "apt" and not any(_REPLACES_SH.search(s.command) for s in spec.run)
    for script in scripts:
        if script.language in ("sh", "dash", "bash"):
            _parse_shell(script, dash=script.language == "dash" or sh_is_dash)
    if scripts := [script for script in scripts if script.language in POWERSHELLS]:
        try:
            pwsh = find_pwsh(project, progress, offline=offline)
        except CibakeError as error:
            progress.warn(f"the syntax of {some(script.title for script in scripts)} is not checked: {error.problem}")
            return
        for problem in powershell_errors(pwsh, scripts):
            raise problem


def _refuse_template(spec: Spec, progress: Progress) -> None:
    """terraform-aws-github-runner's start scripts are templates. As they are, they parse but never register."""
    script = Script("runner.start", (spec.runner and spec.runner.start) or "", None, spec.where("runner", "start"))
    fix = "render it with Terraform's templatefile(), or make those lines plain"
    if found := re.search(r"(?m)^[ \t]*%\{~? *(?:if|for) .*\}$", script.text):
        raise script.error(line_at(script.text, found.start()), "this is a line of a Terraform template", fix)
    if found := re.search(r"\$\$\{\w+\}", script.text):  # it also means something in a systemd unit
        problem = f"{found[0]} looks like a Terraform template's escape"
        progress.warn(str(script.error(line_at(script.text, found.start()), problem, fix)))


def _parse_shell(script: Script, *, dash: bool) -> None:
    """`dash` says whether that is the image's sh. Elsewhere it is bash."""
    # With extglob, since -n does not run the `shopt` that would turn it on.
    own = find("dash") if dash and script.language != "bash" else None
    argv = [own] if own else [require("bash", why="to check a script's syntax"), "-O", "extglob"]
    done = capture([*argv, "-n"], input=script.text, env={"LC_ALL": "C"})
    said = re.search(r"(?m)^.*?: (?:line )?(\d+): (?!warning:)(.*)", done.stderr)
    if done.returncode or said:  # bash reports an error inside [[ ]], and yet exits with 0
        fix = "correct that line" + (f"; this is sh, and bash's own syntax needs {script.for_bash}" if own else "")
        raise script.error(int(said[1]) if said else 1, said[2] if said else tools.said(done), fix)


def powershell_errors(pwsh: Path, scripts: Sequence[Script]) -> Iterator[InputError]:
    request = [{"text": script.text, "windows": script.language == "powershell"} for script in scripts]
    argv = [str(pwsh), "-NoProfile", "-NonInteractive", "-File", str(Path(__file__).with_name("parse.ps1"))]
    done = capture(argv, input=json.dumps(request), env=os.environ | VARIABLES)
    if done.returncode:
        raise ToolError(f"PowerShell's parser failed: {tools.said(done)}", fix=f"delete {pwsh.parents[1]}")
    for script, found in zip(scripts, json.loads(done.stdout), strict=True):
        if found and found["newer"]:
            problem = f"{found['message']} needs PowerShell 7, and Windows runs this with PowerShell 5.1"
            yield script.error(found["line"], problem, "write it for 5.1; a step may also have `shell: pwsh`")
        elif found:
            yield script.error(found["line"], " ".join(found["message"].split()))
