"""Gathers the facts of the library checks, in a few round trips for the whole image."""

import os
import re
from pathlib import PurePosixPath

from cibake.base.errors import InputError
from cibake.checks.library import Inventory, Library
from cibake.checks.loading import Way, undefined_symbol, ways_to_load, worth_another_try
from cibake.checks.victims import Victims
from cibake.gate.guest import DEADLINE, Guest
from cibake.guest.probes.contents import list_locations
from cibake.guest.probes.facts import Load, Owned, Payload
from cibake.guest.probes.libraries import audit_installed, find_exporters, find_owners, list_libraries
from cibake.guest.probes.loads import load_libraries
from cibake.loader import model
from cibake.plan.payloads import Installed, installed_roots, payloads_of, root_only
from cibake.plan.plan import Plan
from cibake.platforms.targets import abilities
from cibake.records import report
from cibake.records.lock import BUILD_ONLY
from cibake.rules.checks import has_spec


def load_timeout() -> float:
    """The seconds after which a library counts as hung."""
    text = os.environ.get("CIBAKE_LOAD_TIMEOUT") or "60"
    if not re.fullmatch(r"[1-9][0-9]{0,3}", text):
        raise InputError(f"CIBAKE_LOAD_TIMEOUT is '{text}'", fix="give whole seconds from 1 to 9999, or unset it")
    return float(text)


def _for_the_guest(payloads: list[Installed]) -> list[Payload]:
    return [
        Payload(group=each.group, roots=each.roots, prefix=each.environment.prefix if each.environment else None)
        for each in payloads
    ]


def take_inventory(guest: Guest, plan: Plan) -> Inventory:
    payloads = payloads_of(plan)
    facts, private = guest.run(list_libraries, plan.state, _for_the_guest(payloads)), root_only(plan)
    for found in facts["payloads"].values():
        # What the job cannot read is listed as denied or as damaged.
        found["missing"] = [f for f in found["missing"] if not (f["denied"] and _within(f["path"], private))]
        found["libraries"] = [
            f for f in found["libraries"] if not (f["kind"] == "damaged" and _within(f["path"], private))
        ]
    rehearsal = plan.windows and has_spec(plan) and abilities(plan.recipe.target).rehearsal
    return Inventory(facts, payloads, windows=plan.windows, arch=plan.spec.arch, rehearsal=rehearsal)


def _within(path: str, places: list[str]) -> bool:
    return any(map(PurePosixPath(path).is_relative_to, places))


def find_victims(guest: Guest, plan: Plan, inventory: Inventory, broken: list[str]) -> Victims:
    """`broken` are the files that lack a library, or are malformed."""
    owned = Owned(packages=[], commands=[], data=[])
    if broken:
        folders = [folder for payload in inventory.payloads for folder in payload.path]
        owned = guest.run(find_owners, plan.state, _for_the_guest(inventory.payloads), broken, folders)
    return Victims(plan, inventory, owned)


def list_contents(guest: Guest, plan: Plan) -> report.Inventory:
    scopes = {
        each.group: each.path if plan.windows else [plan.join(each.roots[0], "lib")]
        for each in payloads_of(plan)
        if each.path
    }
    prefixes = [env.prefix for env in plan.environments]
    return report.Inventory.model_validate(guest.run(list_locations, plan.state, prefixes, scopes))


def audited_roots(plan: Plan) -> list[str]:
    roots = installed_roots(plan)
    return roots + ([] if plan.windows else ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/opt"])  # where apt installs


def readable_roots(plan: Plan) -> list[str]:
    """The trees that a job must be able to read throughout."""
    private, agent = root_only(plan), [plan.agent.folder] if plan.agent else []
    roots = [root for root in installed_roots(plan) if root not in private]
    return [*roots, *(tool.prefix for tool in plan.vendor_tools), *agent, *map(plan.join, plan.spec.path)]


def run_audit(guest: Guest, plan: Plan) -> model.Result:
    requires: dict[str, list[str]] = {}
    for payload in plan.lock.payloads:
        if payload.group not in BUILD_ONLY:
            requires.setdefault(payload.name, []).extend(payload.requires)
    result = model.Result.from_json(guest.run(audit_installed, plan.state, audited_roots(plan), requires))
    private = root_only(plan)
    # A job's program that needs such a file is an error, and stays one.
    closed = [each for each in result.warnings if each.kind == "unreadable" and _within(each.file, private)]
    result.findings = [each for each in result.findings if each not in closed]
    return result


def load_all(guest: Guest, inventory: Inventory, timeout: float) -> dict[Library, Load]:
    """Try each library in each of its ways, until one works. `timeout` is for one load."""
    outcomes: dict[Library, Load] = {}
    ways = {library: ways_to_load(library, inventory) for library in inventory.libraries if not library.exemption}
    while ways:
        # Two packages never share a process, so that neither can make up for what the other lacks.
        batches: dict[tuple[Way, str | None], list[Library]] = {}
        for library, untried in ways.items():
            if way := next(untried, None):
                batches.setdefault((way, library.owner), []).append(library)
        asked = [way.batch(batch) for (way, _), batch in batches.items()]
        answers = guest.run_within(DEADLINE + timeout * len(ways), load_libraries, asked, timeout)
        again = []
        for batch, results in zip(batches.values(), answers, strict=True):
            for library, outcome in zip(batch, results, strict=True):
                if library not in outcomes or not outcome.get("unready"):
                    outcomes[library] = outcome
                if worth_another_try(outcome):
                    again.append(library)
        ways = {library: ways[library] for library in again}
    _seek_symbols(guest, inventory, outcomes)
    return outcomes


def _seek_symbols(guest: Guest, inventory: Inventory, outcomes: dict[Library, Load]) -> None:
    """Some packages, MKL among them, leave it to a program to link their libraries together."""
    wanted: dict[tuple[str, str | None], dict[Library, str]] = {}
    for library, outcome in outcomes.items():
        if (symbol := undefined_symbol(outcome)) and not library.plug_in:
            wanted.setdefault((library.payload.group, library.owner), {})[library] = symbol
    for key, symbols in wanted.items():
        paths = [str(other.path) for other in outcomes if (other.payload.group, other.owner) == key]
        exporters = guest.run(find_exporters, paths=paths, symbols=list(symbols.values()))
        for library, symbol in symbols.items():
            outcomes[library]["defined_by"] = exporters[symbol]
