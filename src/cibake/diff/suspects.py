"""What changed since the last good release, ranked by its relevance to a failed verification or job."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum, auto
from pathlib import PurePosixPath, PureWindowsPath
from typing import get_args

from packaging.utils import canonicalize_name

from cibake.base.errors import CibakeError
from cibake.catalog.catalog import Catalog
from cibake.diff.compare import compare_contents
from cibake.diff.contents import Contents, of_section
from cibake.diff.graph import Graph
from cibake.diff.model import Change, Risk, Suspect, Suspects
from cibake.diff.sides import release_contents
from cibake.plan.payloads import payloads_of
from cibake.plan.plan import Plan
from cibake.records.ledger import Ledger, Release
from cibake.records.lock import GUEST, STEP_SHELL
from cibake.records.recipe import Recipe
from cibake.records.report import Report, Result


class _Relation(IntEnum):
    """How a change relates to a failure, the closest first."""

    NEW_AND_NAMED = auto()
    FILE_NAMED = auto()
    NAMED = auto()
    BRINGS_IN_NAMED = auto()
    MENTIONED = auto()
    NEEDED_BY_NAMED = auto()
    SYSTEM = auto()
    SETTING = auto()
    SAME_PART = auto()
    NONE = auto()


@dataclass(frozen=True, order=True)
class _Relevance:
    relation: _Relation
    words: str | None = field(compare=False)
    distance: int = 0  # along a chain of dependencies


_NONE = _Relevance(_Relation.NONE, None)


def find_suspects(catalog: Catalog, report: Report, channel: str = "stable") -> Suspects | None:
    """None if nothing failed, or if there is no good release to compare with."""
    if not (report.failures and report.tag):
        return None
    try:
        ledger = catalog.ledger()
        release, (good, named_by) = ledger.release(report.tag), _last_good(ledger, report.tag, channel)
        if not (release and good):
            return None
        recipe, old = catalog.get(Recipe, release.recipe), release_contents(catalog, good)
    except (CibakeError, OSError):  # trouble with an old release must not hide this one's report
        return None
    new = of_section(recipe.lock, recipe.spec, report)
    changes = [change for change in compare_contents(old, new) if change.kind != "check"]
    plan, graph = Plan(recipe), Graph(new.packages)
    failures = [_Failure(_clues(result, plan), new, graph, changes) for result in report.failures]
    scores = [min(failure.relevance(change) for failure in failures) for change in changes]
    ranked = sorted(zip(scores, changes, strict=True), key=lambda pair: pair[0])
    since = f"{catalog.name}:{good.tag}"
    return Suspects(
        since=since,
        channel=named_by,
        command=f"cibake diff {since} {catalog.name}:{report.tag} --target {report.target}",
        changes=[Suspect(change=change, bearing=score.words) for score, change in ranked],
    )


def rank_for_job(changes: Mapping[str, Change], new: Contents, output: str) -> tuple[list[str], int]:
    """The keys of `changes`, the likeliest cause of a job's failure first, and how many of them its output names."""
    text = re.sub(r"\bpython(?!-)", "", output.lower())  # it runs the job, and is in every traceback's paths
    failure = _Failure(_Clues("the job", text), new, Graph(new.packages), list(changes.values()))
    scores = {key: failure.relevance(change) for key, change in changes.items()}

    def order(key: str) -> tuple[bool, int, _Relevance, str]:
        # A package that the output does not name is judged by its risk first: most of an environment is needed by some.
        named, risk = scores[key].relation <= _Relation.MENTIONED, get_args(Risk).index(changes[key].risk)
        return not named, 0 if named else risk, scores[key], key

    return sorted(changes, key=order), sum(score.relation <= _Relation.MENTIONED for score in scores.values())


def _last_good(ledger: Ledger, tag: str, channel: str) -> tuple[Release | None, str | None]:
    """That channel's release, or that of the channel that moved last, or the last earlier release that passed."""
    for name in (channel, *(move.channel for move in reversed(ledger.history))):
        if release := ledger.release(ledger.channels.get(name, "")):
            return release, name
    good = None
    for release in ledger.releases:
        if release.tag == tag:
            break
        good = release if release.verification and release.verification.passed else good
    return good, None


@dataclass(frozen=True)
class _Clues:
    check: str
    text: str  # in lower case
    groups: set[str] = field(default_factory=set)  # where it failed
    packages: set[str] = field(default_factory=set)  # those that its findings blame


def _clues(result: Result, plan: Plan) -> _Clues:
    findings = result.errors
    texts = [result.detail] if not findings else []
    texts += [text for each in findings for text in (each.problem, *(text for _, text in each.details))]
    groups = _groups_at_fault(plan, result, [finding.file for finding in findings if finding.file])
    packages: set[str] = {canonicalize_name(label.partition(" ")[0]) for each in findings for label in each.packages}
    return _Clues(result.check, "\n".join(texts).lower(), groups, packages)


class _Failure:
    """One failed check or job, and all that it points at."""

    def __init__(self, clues: _Clues, new: Contents, graph: Graph, changes: list[Change]) -> None:
        self._check, self._text, self._groups, self._named = clues.check, clues.text, clues.groups, clues.packages
        # An import that fails names a module, which mostly goes by its package's name.
        involved = [p for p in new.packages if self._here(p.group) and self._names(p.name)]
        self._needed = graph.needs(involved)
        self._brings = {
            (change.group, link.name): (position, change.name)
            for change in changes
            if change.kind == "package" and self._here(change.group) and self._names(change.name)
            for position, link in enumerate(change.pulled_in_by)
        }

    def _here(self, group: str | None) -> bool:
        """Side-by-side environments hold packages of one name, but do not load each other's."""
        apart = group is not None and group.startswith(("environment:", GUEST, STEP_SHELL))
        return group in self._groups or not (apart and self._groups)

    def _mentions(self, word: str) -> bool:
        word = word.lower()
        return word in self._text and bool(re.search(rf"(?<![\w+-]){re.escape(word)}(?![\w+-])", self._text))

    def _names(self, package: str) -> bool:
        if self._named:
            return canonicalize_name(package) in self._named
        return self._mentions(package) or self._mentions(package.replace("-", "_"))

    def relevance(self, change: Change) -> _Relevance:
        if not self._here(change.group):
            return _NONE
        if change.kind == "package":
            return self._package_relevance(change)
        if change.kind == "setting":
            return self._setting_relevance(change)
        if change.kind == "system":
            return _Relevance(_Relation.SYSTEM, "everything in the image depends on it")
        return _Relevance(_Relation.FILE_NAMED, f"{self._check} names it") if self._mentions(change.name) else _NONE

    def _package_relevance(self, change: Change) -> _Relevance:
        if self._names(change.name):
            return _Relevance(
                _Relation.NEW_AND_NAMED if change.old is None else _Relation.NAMED, f"{self._check} names it"
            )
        if brings := self._brings.get((change.group, change.name)):
            position, brought = brings
            return _Relevance(_Relation.BRINGS_IN_NAMED, f"it brings in {brought}, which {self._check} names", position)
        if self._mentions(change.name):
            return _Relevance(_Relation.MENTIONED, f"{self._check} mentions it")
        if needed := self._needed.get((change.group or "", change.name)):
            distance, user = needed
            return _Relevance(_Relation.NEEDED_BY_NAMED, f"{user}, which {self._check} names, needs it", distance)
        if change.group in self._groups:
            return _Relevance(_Relation.SAME_PART, f"it is installed where {self._check} failed")
        return _NONE

    def _setting_relevance(self, change: Change) -> _Relevance:
        words = [change.name.partition(".")[2], change.old or "", change.new or ""]
        if any(len(word) > 2 and self._mentions(word) for word in words):
            return _Relevance(_Relation.MENTIONED, f"{self._check} mentions it")
        return _Relevance(_Relation.SETTING, "the spec changed")


def _groups_at_fault(plan: Plan, result: Result, files: list[str]) -> set[str]:
    kind = PureWindowsPath if plan.windows else PurePosixPath
    parts = payloads_of(plan)
    groups = {part.group for part in parts if part.name == result.subject}
    for file in files:
        # One environment may lie inside another, as under conda's envs/.
        holders = [(len(root), part.group) for part in parts for root in part.roots if kind(file).is_relative_to(root)]
        groups |= {max(holders)[1]} if holders else set()
    return groups
