"""Whether a job starts with the right variables, and every shell leads to the same tools and DLLs."""

import re
from collections.abc import Collection
from pathlib import PureWindowsPath

from cibake.base.values import version_key
from cibake.base.words import some
from cibake.checks.programs import ending, judge_run, said, succeeded
from cibake.checks.tools import reported_version
from cibake.guest.probes.facts import Command, Job, LongPaths, Shadow, Shell
from cibake.plan.plan import Tool
from cibake.platforms.systems import ARCHITECTURES
from cibake.records.finding import Finding

CMD_LINE, WINDOWS_VARIABLE, LINUX_VARIABLE = 8191, 32767, 131072
PATH_RESERVE = 3000  # characters, for conda's activation and then vcvarsall.bat
_USABLE = 0.75  # of each limit; the rest is kept for the job's own variables


def judge_variables(wanted: dict[str, str], facts: Job, *, windows: bool = False) -> list[Finding]:
    """What a job finds instead is not shown: it may be a secret."""
    dropped = [name for name, value in wanted.items() if windows and not value and facts["values"][name] is None]
    unset = [
        Finding(
            problem=f"a job gets no {name}: Windows takes an empty variable for one that is not set",
            fix="give it a value, or remove it",
            severity="warning",
        )
        for name in dropped
    ]
    return unset + [
        Finding(
            problem=f"a job gets {'no' if facts['values'][name] is None else 'another'} {name}",
            details=[("needs", value[:300])],
            fix="find the build step or the agent's setting that changes it",
        )
        for name, value in wanted.items()
        if name not in dropped
        # Windows expands a reference to another variable.
        if facts["values"][name] != value and not (facts["values"][name] and re.search(r"%\w+%", value))
    ]


def judge_headroom(facts: Job, *, windows: bool) -> list[Finding]:
    lengths = facts["lengths"]
    one, whole = (WINDOWS_VARIABLE, WINDOWS_VARIABLE) if windows else (LINUX_VARIABLE, facts["arg_max"])
    findings = []
    if windows and (length := lengths.get("PATH", 0)) > CMD_LINE - PATH_RESERVE:
        findings.append(
            Finding(
                problem=f"PATH is {length:,} characters long, which leaves too little of cmd's {CMD_LINE:,}",
                details=[("needs", f"{PATH_RESERVE:,} to spare, to activate conda and then call vcvarsall.bat")],
                fix="take folders off PATH, or install under shorter prefixes",
            )
        )
    for name in (name for name, length in lengths.items() if length > one * _USABLE):
        problem = f"{name} is {lengths[name]:,} characters long, and a variable holds at most {one:,}"
        findings.append(Finding(problem=problem, fix="keep its content in a file, and set the file's path"))
    if not findings and (size := environment_size(facts)) > whole * _USABLE:
        longest = some(f"{name} ({lengths[name]:,})" for name in sorted(lengths, key=lambda n: -lengths[n])[:3])
        problem = f"the job's variables take {size:,} characters, which leaves too little of {whole:,}"
        findings.append(Finding(problem=problem, details=[("longest", longest)], fix="shorten or remove some"))
    return findings


def environment_size(facts: Job) -> int:
    return sum(len(name) + length + 2 for name, length in facts["lengths"].items())


def judge_prefixes(facts: Job, cmake: str) -> list[Finding]:
    """Before 3.28, CMake on Windows searches beside each folder of PATH. 3.25.0 takes GCC's archives under MSVC too."""
    takes_archives = version_key(cmake)[:3] == (3, 25, 0)
    return [
        Finding(
            problem=f"under MSVC, CMake {cmake} would take MinGW's {'libraries' if takes_archives else 'headers'} "
            f"from beside {folder}",
            details=[("finds", some(archives))],
            fix=f"take {folder} off PATH, or pin CMake 3.28 or later",
            file=folder,
            severity="error" if takes_archives else "warning",
        )
        for folder, archives in facts["mingw_prefixes"].items()
        if version_key(cmake) < (3, 28)
    ]


def judge_architecture(facts: Job, arch: str | None, plain: Collection[str] = ()) -> list[Finding]:
    """`plain` names the commands that cibake knows nothing of."""
    processor, findings = facts["processor"], []
    if arch and processor != ARCHITECTURES[arch].processor:
        problem = f"the machine's processor is {processor}, but the image is for {arch}"
        findings.append(Finding(problem=problem, fix=f"use a base and a machine type for {arch}"))
    return findings + [
        Finding(
            problem=f"{path} is built for {built_for}, but the machine is {processor}",
            fix=f"put one for {processor} first on PATH",
            file=path,
        )
        for path, built_for in facts["programs"].items()
        # Windows runs a 32-bit program too. That matters only where it builds or loads code for its own kind.
        if built_for not in (None, processor)
        and (built_for != "x86" or PureWindowsPath(path).stem.lower() not in plain)
    ]


def judge_long_paths(enabled: object, facts: LongPaths) -> list[Finding]:
    if enabled != 1:
        problem = "Windows refuses paths of more than 260 characters: LongPathsEnabled is not 1"
        return [Finding(problem=problem, fix="find the step or policy that reset it, or set windows.long_paths: false")]
    unaware = [
        Finding(problem=f"{tool} is not marked as taking long paths", fix="pin Ninja 1.12 or later", severity="warning")
        for tool in facts["unaware"]
    ]
    return unaware + [
        Finding(
            problem=f"{tool} {ending(ran)} on a path of {facts['length']} characters, despite LongPathsEnabled",
            details=said(ran),
            fix="pin a version that takes long paths, or keep the work folder short and set windows.long_paths: false",
            file=tool,
        )
        for tool, ran in facts["tools"].items()
        if not succeeded(ran)
    ]


def answered(shells: list[Shell]) -> list[Shell]:
    """Wine's PowerShell succeeds without running anything."""
    return [shell for shell in shells if shell["path"] is not None]


def judge_shells(shells: list[Shell], tools: list[Tool]) -> list[Finding]:
    """A command that the lock does not pin gives a warning."""
    job, *others = shells
    pinned = {tool.name: tool for tool in tools}
    findings = []
    for shell in others:
        if shell["path"] is None:
            findings += judge_run(shell["name"], shell["ran"], "fix its start-up files")
    for name, usual in job["commands"].items():
        by_file: dict[str | None, list[Shell]] = {}
        for shell in answered(others):
            file = shell["commands"][name]["file"]
            if usual["file"] and file != usual["file"] and not _is_own(shell["commands"][name], pinned.get(name)):
                by_file.setdefault(file, []).append(shell)
        findings += [_other_copy(name, usual["found"][0], each, pinned.get(name)) for each in by_file.values()]
    return findings


def _is_own(command: Command, tool: Tool | None) -> bool:
    """Git's bash finds git in mingw64\\bin, which is the program that the job's own git.exe starts."""
    if not (tool and tool.name == "git" and command["found"]):
        return False
    return PureWindowsPath(command["found"][0]).is_relative_to(tool.prefix)


def _other_copy(name: str, usual: str, shells: list[Shell], tool: Tool | None) -> Finding:
    command, where = shells[0]["commands"][name], some(shell["name"] for shell in shells)
    version = reported_version(command["ran"]) if command["ran"] else None
    if command["found"]:
        lock = f", but the lock has {tool.version}" if tool else ""
        problem = f"under {where}, {name} is {version or 'a program that gives no version'}{lock}"
        details = [("finds", command["found"][0]), ("hides", usual)]
    else:
        problem, details = f"under {where}, there is no {name} on PATH", [("misses", usual)]
    same = tool and version and version_key(version) == version_key(tool.version)[:3]
    return Finding(
        problem=f"under {where}, {name} has the locked version, but is another copy" if same else problem,
        details=[*details, ("PATH", (shells[0]["path"] or "")[:600])],
        fix="find the profile, AutoRun entry or agent's file that changes PATH there, and keep the job's folders first",
        file=next(iter(command["found"]), usual),
        severity="error" if tool and not same else "warning",
    )


def judge_shadows(shadows: list[Shadow]) -> list[Finding]:
    by_pair: dict[tuple[str, str], list[Shadow]] = {}
    for shadow in shadows:
        by_pair.setdefault((shadow["own"], shadow["given"]), []).append(shadow)
    findings = []
    for (own, given), found in by_pair.items():
        (folder, _, name), lacks = own.rpartition("\\"), found[0]["lacks"]
        ahead = given.rpartition("\\")[0]
        findings.append(
            Finding(
                problem=f"under {some(each['shell'] for each in found)}, programs get another {name} than their own",
                details=[("finds", given + (f", which lacks {some(lacks)}" if lacks else "")), ("hides", own)],
                fix=f"remove {given}, or put {folder} ahead of {ahead} on that PATH",
                file=given,
                severity="error" if lacks else "warning",
            )
        )
    return findings
