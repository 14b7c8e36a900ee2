"""Moves channels: forward on evidence, back on request."""

import getpass
import os
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from typing import Literal

from cibake.base.errors import CibakeError, InputError, RefusedError, ToolError
from cibake.base.progress import SILENT, Progress
from cibake.base.words import printable
from cibake.catalog import aliases
from cibake.catalog.catalog import Catalog
from cibake.catalog.refs import Ref, check_channel
from cibake.catalog.rolled_back import refuse_if_rolled_back
from cibake.plan.agent_age import locked_age
from cibake.platforms import agents
from cibake.records.ledger import Ledger, Move, Release
from cibake.records.lock import vendor_group
from cibake.records.recipe import Recipe
from cibake.records.report import Report
from cibake.rules.promotion import objections, reasons, regressions, waivers_since
from cibake.rules.waivers import today

DEFAULT_CHANNEL = "stable"
_LONGEST_REASON = 500


@dataclass(frozen=True)
class Moved:
    release: Release
    channel: str
    previous: str | None
    alias: str
    channels: dict[str, str]  # each channel's tag at the end, by when another writer may have moved this one on
    still_running: dict[str, int] | None  # machines on the previous release, by place; None if that is unknown
    warnings: list[str]

    @property
    def changed(self) -> bool:
        return self.previous != self.release.tag


def admit(
    catalog: Catalog, ref: Ref, channel: str, acknowledge: Sequence[str], despite_rollback: str | None = None
) -> Release:
    """The release, if the gate lets it onto the channel."""
    check_channel(channel)
    ledger = catalog.ledger()
    release = _unless_removing(catalog, ref.find(ledger))
    demand_evidence(catalog, release)
    if _reason(despite_rollback, "--despite-rollback") is None:
        refuse_if_rolled_back(catalog, ledger, channel, release)
    acknowledged_losses(catalog, ledger, channel, release, acknowledge)
    return release


def promote(
    catalog: Catalog,
    ref: Ref,
    channel: str = DEFAULT_CHANNEL,
    progress: Progress = SILENT,
    *,
    acknowledge: Sequence[str] = (),
    despite_rollback: str | None = None,
) -> Moved:
    release = admit(catalog, ref, channel, acknowledge, despite_rollback)  # now too, since copying can take an hour
    reason = _reason(despite_rollback, "--despite-rollback")
    copies = catalog.target.replicate(catalog.name, release.tag, release.artifact, progress).copies
    previous = None

    def move(ledger: Ledger) -> Ledger:
        nonlocal previous
        latest = _unless_removing(catalog, Ref(catalog.name, release.tag).find(ledger))
        if latest.verification != release.verification:
            demand_evidence(catalog, latest)
        ledger = _with_copies(ledger, latest, copies)
        previous = ledger.channels.get(channel)
        if reason is None:
            refuse_if_rolled_back(catalog, ledger, channel, latest)
        losses = acknowledged_losses(catalog, ledger, channel, latest, acknowledge)
        return _moved(ledger, "promote", channel, release.tag, losses, reason)

    return _finish(catalog, catalog.change(move), channel, previous)


def copy_out(catalog: Catalog, release: Release, progress: Progress) -> Release:
    """Copy the artifact to where channels serve it, and record that, without moving any."""
    ref = Ref(catalog.name, release.tag)
    copies = catalog.target.replicate(catalog.name, release.tag, release.artifact, progress).copies
    return ref.find(catalog.change(lambda ledger: _with_copies(ledger, ref.find(ledger), copies)))


def _with_copies(ledger: Ledger, release: Release, copies: dict[str, str]) -> Ledger:
    artifact = release.artifact.model_copy(update={"copies": release.artifact.copies | copies})
    if artifact == release.artifact:
        return ledger
    return ledger.with_release(release.model_copy(update={"artifact": artifact}))


def rollback(
    catalog: Catalog, to: str | None = None, channel: str = DEFAULT_CHANNEL, *, reason: str | None = None
) -> Moved:
    check_channel(channel)
    previous, reason = None, _reason(reason, "--reason")

    def move(ledger: Ledger) -> Ledger:
        nonlocal previous, to
        previous = Ref(catalog.name, channel=channel).find(ledger).tag
        last = ledger.moves(channel)[-1]
        if last.action == "rollback" and not ledger.is_published(channel) and to in (None, last.tag):
            previous = last.previous  # that rollback was cut short: finish it, and do not go further back
            return ledger
        # Chosen once: if a promotion comes between, one release back would be the very one that is to go.
        to = _way_back(catalog, ledger, channel, to).tag
        return _moved(ledger, "rollback", channel, to, reason=reason)

    return _finish(catalog, catalog.change(move), channel, previous)


def _reason(given: str | None, option: str) -> str | None:
    """A pipeline's unset variable must not pass for one."""
    if given is not None and not 0 < len(given.strip()) <= _LONGEST_REASON:
        problem = f"{option} is {'too long' if given.strip() else 'empty'}"
        raise InputError(problem, fix=f"say why in at most {_LONGEST_REASON} characters, or leave the option out")
    return given and os.fsencode(given.strip()).decode(errors="replace")


def _unless_removing(catalog: Catalog, release: Release) -> Release:
    if release.removing:
        problem = f"{catalog.name}:{release.tag} is being removed by gc"
        raise RefusedError(problem, fix=f"choose another release; see: cibake list {catalog.name}")
    return release


def _way_back(catalog: Catalog, ledger: Ledger, channel: str, to: str | None) -> Release:
    trail = ledger.trail(channel)
    if to is None and len(trail) < 2:
        problem = f"{catalog.name}@{channel} has no release before {trail[-1]} to go back to"
        raise RefusedError(problem, fix=f"promote another, or name one with --to; see: cibake list {catalog.name}")
    release = _unless_removing(catalog, Ref(catalog.name, to or trail[-2]).find(ledger))
    ref = f"{catalog.name}:{release.tag}"
    if not any(move.tag == release.tag for move in ledger.history):
        raise RefusedError(f"{ref} has never been promoted", fix=f"take it through the gate: cibake promote {ref}")
    if missing := catalog.target.missing(catalog.name, release.artifact):
        fix = f"name another release with --to; see: cibake list {catalog.name}"
        if catalog.target.exists(release.artifact):
            fix = f"copy it again with `cibake promote {ref} --channel {channel}`, or {fix}"
        raise RefusedError(f"cannot go back to {ref}: {'; '.join(missing)}", fix=fix)
    if catalog.target.is_altered(release.artifact):
        problem = f"cannot go back to {ref}: {release.artifact.id} has been altered since it was built"
        raise RefusedError(problem, fix=f"name another release with --to; see: cibake list {catalog.name}")
    return release


def _moved(
    ledger: Ledger,
    action: Literal["promote", "rollback"],
    channel: str,
    tag: str,
    losses: Sequence[str] = (),
    reason: str | None = None,
) -> Ledger:
    previous = ledger.channels.get(channel)
    if previous == tag:
        return ledger
    now = datetime.now(UTC)
    move = Move(
        action=action,
        channel=channel,
        tag=tag,
        previous=previous,
        at=now,
        by=_actor(),
        acknowledged=[*losses],
        reason=reason,
    )
    return ledger.model_copy(update={"history": [*ledger.history, move]})


def _actor() -> str:
    try:
        return os.environ.get("GITHUB_ACTOR") or os.environ.get("GITLAB_USER_LOGIN") or getpass.getuser()
    except (KeyError, OSError):  # a container's uid may have no name
        return "unknown"


def _finish(catalog: Catalog, ledger: Ledger, channel: str, previous: str | None) -> Moved:
    """Make the alias follow a move that is in the history."""
    release = Ref(catalog.name, channel=channel).find(ledger)
    try:
        alias = aliases.align(catalog, channel)
    except ToolError as error:
        state = f"The catalog has {catalog.name}@{channel} at {release.tag}, but its alias may not have followed."
        fix = f"{error.fix}. " if error.fix else ""
        raise ToolError(f"{error.problem}\n  {state}", fix=f"{fix}The same command finishes the move") from error
    warnings, running = agent_warnings(release, catalog), None
    warnings += catalog.target.alias_warnings(catalog.name, channel)
    if release.verification and not release.verification.passed:  # only a warning: a rollback must not wait
        ref = f"{catalog.name}:{release.tag}"
        warnings.append(f"the latest verification of {release.tag} failed; `cibake show {ref}` names its report")
    if previous and previous != release.tag and (left := ledger.release(previous)):
        try:
            running = catalog.target.running(left.artifact)
        except CibakeError as error:
            warnings.append(f"cannot tell how many instances still run {previous}: {error.problem}")
    warnings += catalog.target.follow_move(catalog.name, channel, catalog.ledger)
    # Last: until this is noted, running `rollback` again finishes this move and does not make another.
    ledger = aliases.note(catalog, channel, alias)
    return Moved(release, channel, previous, alias.name, ledger.channels, running, warnings)


def demand_evidence(catalog: Catalog, release: Release) -> None:
    ref = f"{catalog.name}:{release.tag}"
    verify = f"cibake verify {ref} --target {catalog.target.name}"
    if release.verification is None:
        raise RefusedError(f"{ref} cannot be promoted: it has not been verified", fix=f"run: {verify}")
    report = catalog.get(Report, release.verification.report)
    recipe = catalog.get(Recipe, release.recipe)
    if objections(report, recipe):
        lines = [*reasons(report, recipe), *filter(None, [waivers_since(catalog.target.project, report, recipe)])]
        problem = "\n  ".join(
            [f"{ref} cannot be promoted: its latest verification did not pass", *map(printable, lines)]
        )
        first = f"fix the image, or waive that in images/{catalog.name}.yaml," if recipe.adopted else "fix the spec"
        raise RefusedError(problem, fix=f"{first} and run: {recipe.remade_by}")
    now = catalog.target.fingerprint(release.artifact)
    if not now == release.artifact.fingerprint == report.fingerprint:
        state = "has been altered since it was built" if now else "no longer exists"
        problem = f"{ref} cannot be promoted: {release.artifact.id} {state}"
        raise RefusedError(problem, fix=f"build it again: cibake image {catalog.name}")


def acknowledged_losses(
    catalog: Catalog, ledger: Ledger, channel: str, release: Release, keys: Sequence[str]
) -> list[str]:
    """The keys of what the channel's jobs would lose. Raises unless each is among `keys`, which may be globs."""
    current = ledger.release(ledger.channels.get(channel, ""))
    if not (current and current.verification and release.verification) or current.tag == release.tag:
        return []
    old, new = (catalog.get(Report, each.report) for each in (current.verification, release.verification))
    losses = regressions(old, new)
    if unseen := [loss for loss in losses if not any(loss.key == key or fnmatchcase(loss.key, key) for key in keys)]:
        lead = f"{catalog.name}:{release.tag} cannot be promoted: jobs on {channel} ({current.tag}) would lose these"
        options = " ".join(f"--acknowledge {shlex.quote(loss.key)}" for loss in unseen[:5])
        more = " and so on, or a glob such as 'lib*'" if len(unseen) > 5 else ""
        problem = "\n  ".join([lead, *(loss.text for loss in unseen)])
        raise RefusedError(problem, fix=f"if that is meant, add {options}{more}")
    return [loss.key for loss in losses]


def agent_warnings(release: Release, catalog: Catalog | None = None) -> list[str]:
    """Only warnings: an old agent may update itself, and a rollback must not wait."""
    warnings = []
    for tool in (agent.name for agent in agents.AGENTS.values()):
        if version := release.tools.get(tool):
            day = today()
            age = agents.judge_age(tool, version, day)
            with suppress(CibakeError):  # a newer cibake may have written the recipe
                if catalog and (locked := catalog.get(Recipe, release.recipe).lock.find(vendor_group(tool), tool)):
                    age = locked_age(locked, day)
            if age.verdict == "too-old":
                warnings.append(f"the runner agent of {release.tag} is too old: {age.reason}")
            elif age.verdict == "unknown":
                warnings.append(f"cannot tell whether the runner agent of {release.tag} still gets jobs: {age.reason}")
    return warnings
