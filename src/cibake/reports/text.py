"""A report for the terminal: it ends with the causes and the verdict, so that they stay on the screen."""

from cibake.base.words import count, printable
from cibake.diff.render import suspects_text
from cibake.loader.findings import labelled_lines
from cibake.records.finding import Finding
from cibake.records.report import Report, Result
from cibake.reports.outcome import IF_UNNEEDED, Outcome, described, groups_of
from cibake.rules.causes import Group

_LABELS = {"failed": "FAIL", "waived": "WAIVED", "warning": "WARN"}
_INDENT = " " * 6
_MOST_FINDINGS = 12  # for one check; the JSON report has them all


def render(report: Report, *, passes: bool = True) -> str:
    """Without `passes`, the verdict only counts them."""
    blocks = [_listed(report, "passed", "ok") if passes else [], _listed(report, "not run", "not run")]
    blocks.append(_rehearsal(report))
    blocks += map(_block, sorted(_by_check(report), key=lambda groups: groups[0].level == "failed"))
    last = [_verdict(report)]
    if isinstance(report, Outcome):
        blocks += _advice(report)
        last += [f"Next: cibake promote {report.title}"] if report.tag and report.passed else []
    return "\n\n".join("\n".join(printable(line).rstrip() for line in block) for block in [*blocks, last] if block)


def _listed(report: Report, status: str, label: str) -> list[str]:
    results = [result for result in report.results if result.status == status]
    width = min(24, max((len(result.check) for result in results), default=0))
    return [f"{label:<4}  {result.check:<{width}}  {_exercised(result)}" for result in results]


def _advice(outcome: Outcome) -> list[list[str]]:
    objections, waivers = outcome.other_objections, outcome.suggested_waivers
    return [
        ["Why it cannot be promoted:", *(f"  {reason}" for reason in objections)] if objections else [],
        suspects_text(outcome.suspects).split("\n") if outcome.suspects else [],
        [f"{IF_UNNEEDED}:", *waivers.split("\n")] if waivers else [],
        [f"Note: {note}" for note in outcome.notes],
    ]


def explanation(finding: Finding) -> list[str]:
    return labelled_lines(finding.details, finding.fix)


def _by_check(report: Report) -> list[list[Group]]:
    """The causes that each check tells best."""
    found: dict[tuple[str, int], list[Group]] = {}
    for group in groups_of(report):
        found.setdefault((group.level, id(group.lead.result)), []).append(group)
    return list(found.values())


def _block(groups: list[Group]) -> list[str]:
    result, label = groups[0].lead.result, _LABELS[groups[0].level]
    if label == "FAIL" and not result.errors:
        return [f"{label}  {result.suite}  {result.check} failed: {_exercised(result)}"]
    lines = []
    for group in groups[:_MOST_FINDINGS]:
        finding = described(group)
        lines += [f"{label}  {result.suite}  {finding.problem}", *(_INDENT + line for line in explanation(finding))]
    if len(groups) > _MOST_FINDINGS:
        lines.append(f"{_INDENT}and {len(groups) - _MOST_FINDINGS} more from {result.check}; --json lists them all")
    return lines


def _exercised(result: Result) -> str:
    return ": ".join(filter(None, [result.subject, result.detail]))


def _rehearsal(report: Report) -> list[str]:
    lines = []
    if report.rehearsal:
        lines.append(
            f"This was a rehearsal on the {report.target} target. It does not stand in for a production image."
        )
    if report.left_out:
        lines += ["Left out:", *(f"  - {item}" for item in report.left_out)]
    return lines


def _verdict(report: Report) -> str:
    statuses = [result.status for result in report.results]
    tally = [f"{count(statuses.count('passed'), 'check')} passed"]
    tally += [f"{statuses.count(status)} {status}" for status in ("failed", "waived", "not run") if status in statuses]
    verdict = "FAILED" if report.failures else "PASSED" if report.complete else "INCOMPLETE"
    if verdict == "PASSED" and isinstance(report, Outcome) and not report.passed:
        verdict = "NOT FIT TO PROMOTE"
    kind = f"{report.target}, a rehearsal" if report.rehearsal else report.target
    cut_short = "" if report.complete else "; not every check was reached"
    return f"{verdict}  {report.title} ({kind}): {', '.join(tally)}, in {report.seconds:.0f} s{cut_short}"
