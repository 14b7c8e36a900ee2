"""Bisections whose trials are judged from their recipes, and the pasting of a pin."""

import shutil

from cibake import api
from cibake.bisect.trials import Bench
from cibake.targets.container.target import Container
from cibake.targets.wine.target import Wine


class Unbuilt:
    """Stands in for building and running. All else is real: the ends, the search, the pins."""

    def __init__(self, monkeypatch, scratch):
        self.scratch, self.tried = scratch, []
        monkeypatch.chdir(scratch.root)
        monkeypatch.setattr(Bench, "try_recipe", self._try)
        for target in (Container, Wine):
            monkeypatch.setattr(target, "check", lambda self, plan: None)

    def _try(self, recipe, job, trial, enough, *, is_end):
        self.tried.append(recipe)
        while len(trial.statuses) < job.repeat and not enough(trial):
            status = int(bool(self._fails(recipe)))
            trial = trial.model_copy(update={"statuses": [*trial.statuses, status]})
        output = self._output(recipe) if callable(self._output) else self._output
        return trial.model_copy(update={"output": output if trial.failures else ""})

    def bisect(self, fails, good="old.lock", bad="images/app.lock", output="", **options):
        """`fails` is given each trial's recipe, and so is `output` if it is a function."""
        self._fails, self._output = fails, output
        return api.bisect(good, bad, ["check"], project=self.scratch.project, **options)


def versions(section, group="environment:default"):
    return {payload.name: payload.version for payload in section.group(group)}


def has(name, version=None, group="environment:default"):
    def judge(recipe):
        found = versions(recipe.lock, group).get(name)
        return found is not None if version is None else found == version

    return judge


def paste(scratch, pin):
    """The pin, word for word, in a spec `mended` on top of `app`, with app's lock to start from."""
    (scratch.root / "images/mended.yaml").write_text(f"extends: app\n{pin}")
    shutil.copy(scratch.root / "images/app.lock", scratch.root / "images/mended.lock")


def named(found):
    return [(culprit["name"], culprit["old"], culprit["new"]) for culprit in found["culprits"]]
