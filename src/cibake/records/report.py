"""What verification found."""

from typing import Literal

from cibake.base.model import Model, Stored, UtcTime
from cibake.records.finding import Finding, Text

Status = Literal["passed", "failed", "not run", "waived"]


def title_of(check: str, subject: str | None) -> str:
    return f"{check} ({subject})" if subject else check


class Result(Model):
    suite: str  # libraries, glibc, temp, tools, cuda, or the name of a user's file
    check: str  # a stable name, as in `libraries.load`
    subject: str | None = None  # what it looked at, where a check runs once per thing: a folder, an environment
    status: Status
    detail: Text = ""  # what was exercised, or why it did not run
    findings: list[Finding] = []
    seconds: float = 0
    always_stored = "subject detail findings seconds"

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]

    @property
    def warnings(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "warning"]

    @property
    def title(self) -> str:
        return title_of(self.check, self.subject)


class Located(Model):
    path: Text  # the file that the name leads to, links followed
    # Its owner as "NAME VERSION". Of two that claim the path, the one whose bytes are there.
    package: Text | None = None
    version: Text | None = None
    sha256: str | None = None  # as its package's record states it
    always_stored = "package version sha256"


class Inventory(Model):
    commands: dict[Text, Located] = {}  # as a job's PATH finds them
    # By scope, then by soname or lower-case DLL name. A scope is "system", or a lock's group: "environment:default".
    libraries: dict[str, dict[Text, Located]] = {}
    always_stored = "commands libraries"


class Report(Stored):
    name: str
    target: str
    tag: str | None = None  # None for a machine checked with `--on`
    artifact: str
    fingerprint: str | None = None
    started: UtcTime
    seconds: float
    complete: bool  # the full suite ran to its end, with nothing deselected
    rehearsal: bool = False
    left_out: list[str] = []
    results: list[Result]
    inventory: Inventory | None = None
    always_stored = "tag fingerprint rehearsal left_out inventory"

    @property
    def title(self) -> str:
        return f"{self.name}:{self.tag}" if self.tag else f"{self.name} on {self.artifact}"

    @property
    def failures(self) -> list[Result]:
        return [result for result in self.results if result.status == "failed"]
