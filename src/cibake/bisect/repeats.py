"""How many failed runs make a trial fail, judged by how often the job failed at each end."""

from dataclasses import dataclass

from cibake.bisect.model import Trial

_RISK_WORTH_A_NOTE = 0.05


@dataclass(frozen=True)
class Threshold:
    runs: int
    on_good: int  # failures
    on_bad: int

    @property
    def failures(self) -> int:
        if self.on_good == 0 and self.on_bad < self.runs:  # the breakage comes and goes
            return 1
        if self.on_good > 0 and self.on_bad == self.runs:  # the job also fails by chance
            return self.runs
        return (self.on_good + self.on_bad + 1) // 2

    def fails(self, trial: Trial) -> bool:
        return trial.failures >= self.failures

    def decides(self, trial: Trial) -> bool:
        return self.fails(trial) or trial.failures + self.runs - len(trial.statuses) < self.failures

    def doubt(self, trials: list[Trial]) -> str | None:
        """Says so if a trial may well have been misjudged."""
        missed, false_alarm = (1 - self.on_bad / self.runs) ** self.runs, (self.on_good / self.runs) ** self.runs
        unanimous = (self.on_good, self.on_bad) == (0, self.runs)
        mixed = any(0 < trial.failures < len(trial.statuses) for trial in trials)
        at_both = self.on_good > 0 and self.on_bad < self.runs
        if max(missed, false_alarm) > _RISK_WORTH_A_NOTE or at_both or (unanimous and mixed):
            return f"The job is too flaky for {self.runs} runs to be sure. Raise --repeat to confirm this."
        return None
