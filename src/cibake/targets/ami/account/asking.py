"""Questions that a role need not be allowed to ask."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from cibake.base.errors import CibakeError, ToolError
from cibake.base.progress import Progress
from cibake.host.aws import Session, aws_errors, is_denial
from cibake.host.observations import Observation

_TO_CHECK = "to have it checked, add the `Doctor` statements of `cibake aws template`"


class Findings(list[Observation]):
    def add(self, subject: str, state: Any, text: str, fix: str | None = None) -> None:
        self.append(Observation(subject=subject, state=state, text=text, fix=fix))

    def enforce(self, refusal: str, progress: Progress) -> None:
        """Raise if there are problems, with the fix of each. Say what else is not ok."""
        for seen in self:
            if seen.state == "warning":
                progress.warn(f"{seen.text}; {seen.fix}")
        if unchecked := dict.fromkeys(seen.subject for seen in self if seen.state == "not checked"):
            progress.detail(f"not checked, or only in part: {', '.join(unchecked)}; `cibake doctor --aws` says why")
        if problems := [seen for seen in self if seen.state == "problem"]:
            fixes = dict.fromkeys(seen.fix for seen in problems if seen.fix)
            raise ToolError(f"{refusal}: " + "\n".join(seen.text for seen in problems), fix="\n".join(fixes))

    @contextmanager
    def required(self, subject: str) -> Iterator[None]:
        """For calls that a build makes too: a failure is a problem."""
        try:
            with aws_errors():
                yield
        except CibakeError as error:
            self.add(subject, "problem", error.problem, error.fix)

    @contextmanager
    def optional(self, subject: str, what: str) -> Iterator[None]:
        """For calls that only this check makes: a failure leaves `what` not checked."""
        try:
            with aws_errors():
                yield
        except CibakeError as error:
            fix = _TO_CHECK if is_denial(error) else error.fix
            self.add(subject, "not checked", f"{what}: {error.problem}", fix)


class Impatient(Session):
    """A private network may have no route to the services that only these checks use."""

    def __init__(self, session: Session) -> None:
        super().__init__(session.settings)
        self.boto = session.boto

    def _retries(self) -> dict[str, Any]:
        return {"mode": "standard", "total_max_attempts": 2}
