"""One bisection: confirms both ends, runs the search's trials, and gathers the result."""

import re
from dataclasses import replace

from pydantic import ValidationError

from cibake.base.errors import CibakeError, InputError, RefusedError
from cibake.base.progress import Progress
from cibake.base.words import count, some
from cibake.bisect.changes import BAD, GOOD, Difference
from cibake.bisect.ends import Ends
from cibake.bisect.journal import Journal
from cibake.bisect.labels import describe
from cibake.bisect.model import Bisection, Culprit, Trial
from cibake.bisect.needs import find_needs
from cibake.bisect.pins import Pins, in_order
from cibake.bisect.render import last_lines, outcome
from cibake.bisect.repeats import Threshold
from cibake.bisect.search import Cause, Changes, Search
from cibake.bisect.trials import Bench, Enough, Job, build_log
from cibake.diff.contents import of_section
from cibake.diff.suspects import rank_for_job
from cibake.plan.plan import Plan
from cibake.records.recipe import Recipe
from cibake.rules.judge import judge
from cibake.rules.waivers import today

# Without --timeout, a job hangs once it has run this many times as long as on GOOD, and these seconds more.
_HANG_FACTOR, _HANG_MARGIN = 10, 60
_FULL_DISK = re.compile(r"no space left on device|disk quota exceeded", re.IGNORECASE)
_NOT_FOUND = 127


class Session:
    def __init__(self, ends: Ends, job: Job, progress: Progress, *, fresh: bool) -> None:
        self._ends, self._job, self._progress = ends, job, progress
        self._project = ends.target.project
        self._difference = Difference(*ends.recipes)
        if not self._difference.changes:
            problem = f"{ends.labels[GOOD]} and {ends.labels[BAD]} make the same image, so there is nothing to bisect"
            raise InputError(
                problem, fix="look at the job's own files and machine, and at what the spec's steps download"
            )
        self._changes = describe(self._difference)
        self._journal = Journal(self._project, ends.recipes, job, progress, fresh)
        self._bench = Bench(ends.target, progress)
        self._rules_at_ends = {rule for recipe in ends.recipes for rule in _broken_rules(recipe)}

    def run(self) -> Bisection:
        try:
            result = self._bisect()
        except RefusedError:
            self._journal.close()
            raise
        except KeyboardInterrupt:
            self._progress.warn(f"the same command resumes after {count(len(self._journal.trials), 'trial')}")
            raise
        finally:
            self._bench.remove_stages()
        self._journal.close()
        return result

    def _bisect(self) -> Bisection:
        self._progress.stage(f"Read the requirements of {count(len(self._changes), 'change')}")
        needs = find_needs(self._project, self._difference, self._progress)
        good, bad = self._confirm_ends()
        threshold = Threshold(self._job.repeat, good.failures, bad.failures)

        def fails(chosen: Changes) -> bool | None:
            names = some(sorted(self._changes[change].name for change in chosen), 3)
            trial = self._trial(chosen, f"{len(chosen)} of {len(self._changes)} changes ({names})", threshold.decides)
            return None if trial.error else threshold.fails(trial)

        text = "\n".join([*self._job.command, bad.output])
        ranked, named = rank_for_job(self._changes, of_section(self._ends.recipes[BAD].lock), text)
        search = Search(ranked, needs, fails, self._accepts, likely=max(named, 1))
        causes, confirmed = search.run()
        return self._result(search, causes, confirmed, threshold, bad)

    def _accepts(self, chosen: Changes) -> bool:
        """Whether `cibake lock` would: the spec is valid, and breaks no rule such as that between CUDA and GCC."""
        try:
            return _broken_rules(self._difference.recipe(chosen)) <= self._rules_at_ends
        except ValidationError:
            return False

    def _trial(self, chosen: Changes, title: str, enough: Enough = lambda trial: False) -> Trial:
        if known := self._journal.find(chosen):
            return known
        self._progress.stage(f"Trial {len(self._journal.trials) + 1}: {title}")
        blank, is_end = self._journal.blank(chosen), len(chosen) in (0, len(self._changes))
        try:
            trial = self._bench.try_recipe(self._difference.recipe(chosen), self._job, blank, enough, is_end=is_end)
        except CibakeError as error:
            if is_end or _FULL_DISK.search(error.problem):
                error.problem = f"cannot try {title}: {error.problem}"
                raise
            log = self._project.shown(build_log(self._project.root / blank.log))
            trial = blank.model_copy(update={"error": error.problem, "log": log})
        self._journal.add(trial)
        self._progress.detail(outcome(trial))
        return trial

    def _confirm_ends(self) -> tuple[Trial, Trial]:
        labels = self._ends.labels
        good = self._trial(frozenset(), labels[GOOD])
        if self._job.timeout is None:
            self._job = replace(self._job, timeout=round(good.seconds * _HANG_FACTOR + _HANG_MARGIN))
        bad = self._trial(frozenset(self._changes), labels[BAD])
        if good.failures < bad.failures:
            return good, bad
        if good.failures and not bad.failures:
            problem = f"the job fails on {labels[GOOD]}, and passes on {labels[BAD]}"
            raise RefusedError(problem + _quoted(good), fix="name the one on which it passes first")
        if not good.failures:
            self._compare_with_release(BAD, bad)
            fix = (
                "check that the command exits with another status than 0 when it fails; if it is flaky, raise --repeat"
            )
            raise RefusedError(f"the job passes on both {labels[GOOD]} and {labels[BAD]}", fix=fix)
        self._compare_with_release(GOOD, good)
        raise RefusedError(
            f"the job fails on both {labels[GOOD]} and {labels[BAD]}{_quoted(good)}", fix=self._fix(good)
        )

    def _fix(self, good: Trial) -> str:
        if None in good.statuses:
            return "raise --timeout"
        if good.failures < len(good.statuses):
            return "it is flaky, and no more so on the second: raise --repeat"
        if _NOT_FOUND in good.statuses:
            return "name a program that the first has; a line for the shell goes after `sh -c` or `cmd /c`"
        if self._job.workspace is None:
            return "if it needs your files, name their folder with --workspace; otherwise start from an earlier image"
        return "start from an earlier image; if it is flaky, raise --repeat"

    def _compare_with_release(self, side: int, rebuilt: Trial) -> None:
        """Raises if the release itself gives another result than its recipe does today."""
        artifact, label = self._ends.artifacts[side], self._ends.labels[side]
        if artifact and self._ends.target.exists(artifact):
            self._progress.stage(f"Run the job in {label} as it was built")
            blank, plan = self._journal.blank(frozenset(rebuilt.changes)), Plan(self._ends.recipes[side])
            original = self._bench.try_image(artifact, plan, self._job, blank, lambda trial: False)
            if bool(original.failures) != bool(rebuilt.failures):
                was, now = ("fails", "passes") if original.failures else ("passes", "fails")
                problem = f"the job {was} on {label}, but {now} on a new build of its spec and lock"
                fix = "look at what no lock pins: the content of `files` and roles, and what steps download."
                raise RefusedError(problem, fix=f"{fix} If the job is flaky, raise --repeat")

    def _result(
        self, search: Search, causes: list[Cause], confirmed: bool, threshold: Threshold, bad: Trial
    ) -> Bisection:
        culprits, pins = [], Pins(self._difference, self._changes, search.users, self._job.command)
        for number, cause in enumerate(causes, 1):
            pins.undo(cause)
            for unit in cause.units:
                first, *others = (self._changes[change] for change in in_order(unit, self._changes, search.users))
                culprits.append(Culprit(**dict(first), cause=number))
                culprits += [Culprit(**dict(other), cause=number, tied_to=first.name) for other in others]
        trials, notes = self._journal.trials, list(self._ends.notes)
        notes += filter(None, [threshold.doubt(trials)])
        if unbuilt := [trial for trial in trials if trial.error]:
            notes.append(f"{count(len(unbuilt), 'trial')} could not be built; see {unbuilt[0].log}.")
        failure = self._journal.find(causes[0].tried)
        assert failure
        if _symptom(failure) != _symptom(bad):  # a mixture can break by itself, as when a wheel understates its bounds
            notes.append(
                f"On {self._ends.labels[BAD]} the job fails in another way ({bad.log}), "
                "so the first change named may break it only beside the old versions of the others."
            )
        return Bisection(
            good=self._ends.labels[GOOD],
            bad=self._ends.labels[BAD],
            target=self._ends.target.name,
            changes=len(self._changes),
            trials=len(trials),
            culprits=culprits,
            failure=failure,
            pin=pins.text(),
            advice=pins.advice,
            held_back=sorted(change for cause in causes for change in cause.held_back),
            confirmed=confirmed,
            history=trials,
            notes=notes,
        )


def _broken_rules(recipe: Recipe) -> set[str]:
    spec = recipe.spec.model_copy(update={"waivers": []})
    return {verdict.rule for verdict in judge(spec, recipe.target, recipe.lock, on=today()) if verdict.stops}


def _symptom(trial: Trial) -> tuple[int | None, list[str]]:
    """The status and the last line, without the words that may hold a time, a version or an address."""
    status = next(status for status in trial.statuses if status != 0)
    return status, [re.sub(r"\S*\d\S*", "", line) for line in last_lines(trial)[-1:]]


def _quoted(trial: Trial) -> str:
    return "".join(f"\n  {line}" for line in [f"On the first, {outcome(trial)} ({trial.log})", *last_lines(trial)])
