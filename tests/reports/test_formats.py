"""Each format tells the cause and the fix, and keeps an image's text as text."""

import json
import re
from datetime import UTC, datetime
from html.parser import HTMLParser
from urllib.parse import unquote

import cmarkgfm
import jsonschema
import pytest
from support.cli import Scratch
from support.ruled import in_environment, payload, section, spec_of

from cibake.cli.reports import Reports
from cibake.diff.model import Change, Suspect, Suspects
from cibake.records.finding import Finding
from cibake.records.recipe import Recipe
from cibake.records.report import Report, Result
from cibake.reports.outcome import Outcome
from cibake.reports.schema import report_schema

HOSTILE = (
    '</pre></style><script>x</script><img src=x>" onclick="x ``` | **b** [a](b) ![c](d) https://example.com/x '
    "www.example.com a@example.com &lt; %0A\x1b[2J\u202e\r\n\n# h\n::error::x\n ::stop-commands::x\n##[error]x"
)
CLASH = Finding(
    problem="torch_cpu.dll will not load (WinError 182)",
    details=[("via", "c10.dll -> libiomp5md.dll"), ("needs", "ordinal 900")],
    fix="keep llvm-openmp out",
    file="torch_cpu.dll",
    packages=["llvm-openmp 18.1.8"],
)


def result(check, status, *findings, **more):
    return Result(suite=check.partition(".")[0], check=check, status=status, findings=list(findings), **more)


def outcome_of(*results, objections=(), suspects=None, **more):
    facts = {"name": "x", "target": "wine", "tag": "2026.12.25-1", "artifact": "a", "complete": True} | more
    report = Report(started=datetime.now(UTC), seconds=3, results=list(results), **facts)
    failures = [f"{each.check} failed: …" for each in report.failures]
    return Outcome.of(report, [*failures, *objections], suspects)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.pieces = set(), set(), []
        self.feed(html)
        self.text = " ".join(" ".join(self.pieces).split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(attributes)

    def handle_data(self, data):
        self.pieces.append(data)


class Given:
    """Every format of one outcome, as the command line gives them."""

    def __init__(self, folder, capsys, outcome, text="images of ours"):
        spec = "os: windows-2022\ndescription: ours\npackages:\n  conda:\n  - {package: pillow, reason: pinned}"
        spec = spec_of(folder, spec).model_copy(update={"description": text})
        lock = section(
            in_environment("pillow", "9.0.0", "libimagequant"),
            in_environment("libimagequant", "2.17", "llvm-openmp"),
            in_environment("llvm-openmp", "18.1.8"),
            payload("download:a", "a", text),
            payload("guest", "private-python", "3.12"),
        )
        recipe, project = Recipe(name="x", target="wine", spec=spec, lock=lock), Scratch(folder).project
        html, summary = folder / "out/page.html", folder / "out/summary.md"
        self.code = Reports(html=html, summary=summary, annotations=True).give(project, outcome, recipe)
        self.terminal, self.annotations = capsys.readouterr()
        Reports(as_json=True).give(project, outcome, recipe)
        self.json = capsys.readouterr().out
        self.page, self.markdown = Page(html.read_text()), summary.read_text()
        unsafe = cmarkgfm.Options.CMARK_OPT_UNSAFE  # lets through any HTML that escaped
        self.summary = Page(cmarkgfm.github_flavored_markdown_to_html(self.markdown, unsafe))
        jsonschema.validate(json.loads(self.json), report_schema())


@pytest.fixture
def give(tmp_path, capsys):
    return lambda *arguments: Given(tmp_path, capsys, *arguments)


def test_a_failure_comes_first_with_its_cause_fix_chain_and_line(give):
    warning = Finding(problem="little space", fix="add some", severity="warning")
    given = give(outcome_of(result("temp.space", "passed", warning), result("libraries.load", "failed", CLASH)))
    assert given.code == 1
    assert given.terminal.index("little") < given.terminal.index("WinError 182") < given.terminal.index(CLASH.fix)
    for text in (given.page.text, given.summary.text, given.annotations):
        assert text.index("WinError 182") < text.index("ordinal 900") < text.index(CLASH.fix) < text.index("little")
    assert "via torch_cpu.dll c10.dll libiomp5md.dll" in given.page.text
    assert "chain pillow libimagequant llvm-openmp 18.1.8" in given.page.text
    assert given.annotations.startswith("::error title=x%3A2026.12.25-1%3A libraries.load,file=images/x.yaml,line=5::")


def test_a_passing_page_lists_the_contents_and_needs_no_other_file(give):
    given = give(outcome_of(result("temp.use", "passed", detail="ran a program"), rehearsal=True, left_out=["ACLs"]))
    assert (given.code, given.annotations) == (0, "")
    for text in (given.page.text, given.summary.text):
        assert all(words in text for words in ("Passed", "ran a program", "rehearsal", "ACLs"))
    assert "pillow 9.0.0 conda The spec asks for pillow : pinned" in given.page.text
    assert "private-python" not in given.page.text
    assert all(value.startswith("#") for name, value in given.page.attributes if name in ("href", "src"))


def test_a_waived_failure_passes_and_is_still_shown_with_its_reason(give):
    given = give(outcome_of(result("libraries.load", "waived", CLASH, detail="waived until 2030-01-01: unused")))
    assert given.code == 0
    assert given.annotations.startswith("::notice ")
    for text in (given.page.text, given.summary.text, given.annotations):
        assert "WinError 182" in text
        assert "until 2030-01-01: unused" in text


def test_a_required_check_that_did_not_run_is_never_shown_as_a_pass(give):
    reason = "cuda.run is required on ami, but did not run"
    given = give(outcome_of(result("cuda.run", "not run", detail="no GPU"), objections=[reason]))
    assert given.code == 1
    for text in (given.page.text, given.summary.text, given.annotations, given.terminal):
        assert reason in text
        assert "Passed" not in text


def told(text):
    details = [("says", text), ("via", text), (text, "a")]
    finding = Finding(problem=text, fix=text, details=details, file=text, packages=[text])
    change = Change(kind="package", name=text, group=text, old=text, new=text)
    suspects = Suspects(since="x:1", channel=None, command="c", changes=[Suspect(change=change, bearing=text)])
    results = [result(text, status, finding, subject=text, detail=text) for status in ("failed", "waived", "not run")]
    return outcome_of(*results, objections=[text], suspects=suspects, tag=None, artifact=text, left_out=[text])


def test_text_from_an_image_or_a_spec_stays_text(tmp_path, capsys):
    plain = Given(tmp_path / "plain", capsys, told("plain"))
    given = Given(tmp_path / "hostile", capsys, told(HOSTILE), HOSTILE)
    assert (given.page.tags, given.page.attributes) == (plain.page.tags, plain.page.attributes)
    assert (given.summary.tags, given.summary.attributes) == (plain.summary.tags, plain.summary.attributes)
    for text in (given.page.text, given.summary.text, unquote(given.annotations)):
        assert '<script>x</script><img src=x>" onclick="x ``` | **b** [a](b) ![c](d) https://example.com/x' in text
        assert r"&lt; %0A\x1b[2J\u202e" in text
    assert len(given.annotations.splitlines()) == len(plain.annotations.splitlines())
    assert all(re.fullmatch(r"::(error|notice) title=[^:,]+(,\w+=[^:,]+)*::.+", line) for line in _lines(given))
    for text in (given.terminal, given.json):
        assert not re.search(r"(?m)^\s*::|##\[|[\x1b\r\u202e]", text)
    assert json.loads(given.json)["artifact"] == HOSTILE


def _lines(given):
    return given.annotations.split("\n")[:-1]


def test_a_flood_of_findings_fits_github_s_limits_and_keeps_the_fix(give):
    finding = Finding(problem="p" * 2000, details=[("says", ("<" * 500 + "\n") * 30)], fix="mend it")
    given = give(outcome_of(*(result(f"a.b{number}", "failed", finding) for number in range(60))))
    assert len(given.markdown.encode()) < 2**20
    assert "30 more findings" in given.summary.text
    assert "mend it" in given.summary.text
    assert len(_lines(given)) == 10


def test_a_summary_is_added_to_what_the_job_has_written(tmp_path, give):
    Scratch(tmp_path).write("out/summary.md", "earlier\n")
    assert give(outcome_of(result("a.b", "passed"))).markdown.startswith("earlier\n")


@pytest.mark.parametrize("arguments", [("image", "--html", "file/page.html"), ("verify", "--summary", "")])
def test_a_report_that_cannot_be_written_stops_the_command_before_it_starts(tmp_path, arguments):
    scratch = Scratch(tmp_path)
    scratch.write("file", "")
    assert f"{arguments[1]} cannot write" in scratch.run(*arguments, "no-such-image", code=2).stderr
