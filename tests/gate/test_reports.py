from xml.etree import ElementTree

from support.breaking import report_of
from support.local_guest import recipe_of

from cibake.records.finding import Finding
from cibake.records.report import Report, Result
from cibake.reports import junit, text
from cibake.reports.outcome import Outcome

FINDING = Finding(problem="a.dll will not load", details=[("needs", "b.dll\nc.dll")], fix="add b")
PASSED = Result(suite="tools", check="tools.path", subject="cmake", status="passed", detail="runs, and is 3.31.6")
NOT_RUN = Result(suite="cuda", check="cuda.run", status="not run", detail="needs a GPU")
FAILED = Result(suite="libraries", check="libraries.load", status="failed", findings=[FINDING])


def report(*results, **fields):
    return report_of(recipe_of(), list(results), tag="1", **fields)


def test_the_terminal_ends_with_the_causes_and_the_verdict():
    assert text.render(report(PASSED, NOT_RUN, FAILED)).splitlines() == [
        "ok    tools.path  cmake: runs, and is 3.31.6",
        "",
        "not run  cuda.run  needs a GPU",
        "",
        "FAIL  libraries  a.dll will not load",
        "      needs   b.dll",
        "              c.dll",
        "      fix     add b",
        "",
        "FAILED  sample:1 (container): 1 check passed, 1 failed, 1 not run, in 1 s",
    ]


def test_passes_are_only_counted_unless_they_are_asked_for():
    assert text.render(report(PASSED), passes=False) == "PASSED  sample:1 (container): 1 check passed, in 1 s"


def test_advice_comes_before_the_verdict_which_is_the_gates():
    lines = text.render(Outcome.of(report(PASSED), ["a check did not run"], note="relock")).splitlines()
    assert lines[-1].startswith("NOT FIT TO PROMOTE  sample:1")
    assert {"  a check did not run", "Note: relock"} < set(lines)


def test_a_rehearsal_says_so_and_what_it_left_out():
    shown = text.render(report(PASSED, rehearsal=True, left_out=["Visual Studio"]))
    assert "This was a rehearsal" in shown
    assert "Left out:\n  - Visual Studio" in shown


def test_an_unfinished_run_never_reads_as_a_pass():
    unfinished = report(PASSED, complete=False)
    assert "PASSED" not in text.render(unfinished)
    assert ElementTree.fromstring(junit.render(unfinished)).get("failures") == "1"


def test_junit_has_a_case_for_each_result():
    root = ElementTree.fromstring(junit.render(report(PASSED, NOT_RUN, FAILED)))
    assert [root.get(name) for name in ("tests", "failures", "skipped")] == ["3", "1", "1"]
    assert [case.get("name") for case in root.iter("testcase")] == ["tools.path[cmake]", "cuda.run", "libraries.load"]
    assert root.find(".//skipped").get("message") == "needs a GPU"
    assert root.find(".//failure").get("message") == FINDING.problem
    assert "add b" in root.find(".//failure").text


def test_text_from_an_image_stays_text():
    odd = "\x1b[2J<b>&\x00\udcff\nPASSED"
    finding = Finding(problem=odd, details=[("says", odd)], fix=odd, file=odd)
    hostile = report(Result(suite="s", check="c", status="failed", detail=odd, findings=[finding]))
    shown = text.render(hostile)
    assert "\x1b" not in shown
    assert "\nPASSED" not in shown
    assert "<b>&" in ElementTree.fromstring(junit.render(hostile).encode()).find(".//failure").text
    assert Report.model_validate_json(hostile.model_dump_json()) == hostile
