"""Follows a Dockerfile's instructions: its variables, what it copies in, and the commands that it runs."""

import ntpath
import posixpath
import re
import shlex
from dataclasses import replace

from cibake.package_lists.dockerfile import Instruction, instructions
from cibake.workarounds.model import LINUX, WINDOWS, hide, is_known
from cibake.workarounds.readers.dialects import Sh
from cibake.workarounds.readers.script import Script
from cibake.workarounds.readers.shell import read_script
from cibake.workarounds.recognize import downloads, patches
from cibake.workarounds.scope import Scope, program_name

_LANGUAGES = {"pwsh": "powershell", "powershell": "powershell", "cmd": "cmd"}


class _Words(Sh):
    """Quotes and variables as in sh, but no operators or comments, and a variable stays one word."""

    operator = comment = redirect = re.compile("(?!)")
    splits_at = "\0"

    def special(self) -> bool:
        return False

    def ends_word(self) -> bool:
        return self.text[self.at].isspace()


class Stage:
    def __init__(self, scope: Scope, base: str) -> None:
        self.base, self.scope = base, scope
        self.windows = bool(re.search(r"(?i)windows|servercore|nanoserver", base))
        self.shell, self.top, self.separator = ("cmd", "C:\\", "\\") if self.windows else ("sh", "/", "/")
        self.workdir = self.top
        scope.systems = WINDOWS if self.windows else LINUX

    def copy(self) -> "Stage":
        other = Stage(replace(self.scope.child(), copied=dict(self.scope.copied)), self.base)
        other.shell, other.workdir = self.shell, self.workdir
        return other

    def words(self, text: str) -> list[str]:
        script = Script.on_line(text.replace("\\", "\\\\") if self.windows else text, 0)
        return [word for command in _Words(script, self.scope.variables).commands() for word in command.words]

    def pairs(self, instruction: Instruction) -> dict[str, str]:
        """Of ENV, ARG or LABEL. The old `ENV NAME some value` has one."""
        words = self.words(instruction.text)
        if words and "=" not in words[0] and instruction.keyword != "ARG":
            return {words[0]: " ".join(words[1:])}
        return {name: value for name, equals, value in (word.partition("=") for word in words) if equals}

    def places(self, instruction: Instruction) -> tuple[list[str], str]:
        """The sources of COPY or ADD, and their full destination, which ends in / if it is a folder."""
        *sources, to = instruction.words or self.words(instruction.text) or [""]
        folder = to.endswith(("/", "\\")) or to == "." or len(sources) > 1
        to = self.place(to)
        return sources, to + self.separator if folder and not to.endswith(self.separator) else to

    def place(self, path: str) -> str:
        paths = ntpath if self.windows else posixpath
        return str(paths.normpath(paths.join(self.workdir, path)))

    def script(self, instruction: Instruction) -> Script:
        if words := instruction.words:
            return Script.on_line(shlex.join(words), instruction.line)
        pieces = [(number, text + "\n") for number, text in instruction.script]
        if self.language != "sh":  # their own continuation is not a backslash
            pieces = [(number, text.removesuffix("\\\n")) for number, text in pieces]
        lines = [number for number, text in pieces for _ in text]
        return Script("".join(text for _, text in pieces), [*lines, instruction.line])

    @property
    def language(self) -> str:
        return _LANGUAGES.get(self.shell, "sh")

    def follow(self, instruction: Instruction, outer: dict[str, str]) -> None:
        """`outer` holds the ARGs before the first FROM."""
        scope, keyword = (
            self.scope.at(instruction.line, f"{instruction.keyword} {instruction.text}"),
            instruction.keyword,
        )
        if keyword == "ARG":
            bare = {name: outer.get(name, hide(f"${name}")) for name in self.words(instruction.text) if "=" not in name}
            scope.variables |= bare | self.pairs(instruction)
        elif keyword == "ENV":
            for name, value in self.pairs(instruction).items():
                patches.export(scope, name, value)
        elif keyword == "SHELL" and instruction.words:
            self.shell = program_name(instruction.words[0])
        elif keyword == "WORKDIR":
            self.workdir = self.place(" ".join(self.words(instruction.text)))
        elif keyword in ("COPY", "ADD") and not any(flag.startswith("--from") for flag in instruction.flags):
            self._copy(*self.places(instruction))
        elif keyword == "RUN":
            read_script(scope.child(), self.script(instruction), "sh" if instruction.words else self.language)

    def _copy(self, sources: list[str], to: str) -> None:
        to = to.replace(self.separator, "/")
        for source in sources:
            if re.match(r"https?://", source):
                downloads.download(self.scope, source, to)
            elif is_known(source):
                self.scope.copied[to.rstrip("/")] = source
                self.scope.copied[posixpath.join(to, posixpath.basename(source))] = source


def stages(scope: Scope, text: str) -> tuple[dict[str, str], list[tuple[str, str, list[Instruction]]]]:
    """The ARGs before the first FROM; and each stage's name, base and instructions, its FROM first."""
    head, found = Stage(scope.child(), ""), list[tuple[str, str, list[Instruction]]]()
    for instruction in instructions(text):
        if instruction.keyword == "FROM":
            base, *rest = head.words(instruction.text) or [""]
            found.append((rest[-1].lower() if rest else str(len(found)), base, [instruction]))
        elif found:
            found[-1][2].append(instruction)
        elif instruction.keyword == "ARG":
            head.follow(instruction, {})
    return head.scope.variables, found


def read_dockerfile(scope: Scope, text: str) -> None:
    outer, listed = stages(scope, text)
    done: dict[str, Stage] = {}
    for name, base, own in listed:
        stage = done[base.lower()].copy() if base.lower() in done else Stage(scope, base).copy()
        for instruction in own:
            stage.follow(instruction, outer)
        done[name] = stage
