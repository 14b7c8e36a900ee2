"""What a bisection tried, and what it found."""

from cibake.base.model import Model, Stored
from cibake.diff.model import Change


class Trial(Model):
    """One image, and the job's runs in it."""

    changes: list[str]  # those of BAD's that it had
    statuses: list[int | None] = []  # each run's exit status, or None where it was stopped at the time limit
    seconds: float = 0  # of the longest run
    output: str = ""  # the end of what the first run to fail printed
    error: str | None = None  # why the image could not be built or started
    log: str  # the job's output, or with an error, the build's

    @property
    def failures(self) -> int:
        return sum(status != 0 for status in self.statuses)


class Culprit(Change):
    cause: int  # culprits with the same number break the job together. Each number is enough to break it
    tied_to: str | None = None  # the culprit that it could not be tried apart from


class Bisection(Stored):
    good: str
    bad: str
    target: str
    changes: int
    trials: int  # with both ends
    culprits: list[Culprit]
    failure: Trial  # the one with the first cause, and only what that needs
    pin: str | None  # YAML for the spec
    advice: list[str]  # what a pin cannot do
    held_back: list[str]  # all the changes that these two undo
    confirmed: bool  # the job has passed with all the others
    history: list[Trial]
    notes: list[str]
