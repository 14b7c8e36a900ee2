"""The manual's generated pages are current, and all that points into it or out of it arrives."""

import re
import subprocess
import sys
from pathlib import Path

import cmarkgfm

REPOSITORY = Path(__file__).parents[2]
DOCS = REPOSITORY / "docs"
PAGES = [*REPOSITORY.glob("*.md"), *DOCS.rglob("*.md"), *REPOSITORY.glob("examples/**/*.md")]


def rendered(page):
    return cmarkgfm.github_flavored_markdown_to_html(page.read_text())


def links(page):
    """Each link to the repository, as a path and an anchor."""
    found = re.findall(r'<(?:a href|img src)="(?!\w+:)([^"#]*)#?([^"]*)"', rendered(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


def anchors(page):
    headings = re.findall(r"<h\d>(.*?)</h\d>", rendered(page))
    return {re.sub(r"<[^>]*>|&\w+;|[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_reference_is_what_the_code_gives(tmp_path):
    subprocess.run([sys.executable, REPOSITORY / "scripts/reference.py", tmp_path], check=True)
    written, kept = (
        {page.name: page.read_text() for page in each.iterdir()} for each in (tmp_path, DOCS / "reference")
    )
    assert kept == written, "run `make docs`"


def test_each_link_leads_to_a_file_and_a_heading():
    known = {page: anchors(page) for page in PAGES}
    found = [(page.name, path, anchor) for page in PAGES for path, anchor in links(page)]
    assert len(found) > len(PAGES)
    assert [(name, path, at) for name, path, at in found if not path.exists() or (at and at not in known[path])] == []


def test_the_index_lists_every_page():
    index = DOCS / "README.md"
    assert set(DOCS.rglob("*.md")) - {path for path, _ in links(index)} == {index}


def test_each_file_that_a_page_names_exists():
    pattern = r"`((?:src|tests|benchmarks|scripts|templates)/[\w./-]+)`"
    named = {path for page in PAGES for path in re.findall(pattern, page.read_text())}
    assert named
    assert [path for path in named if not (REPOSITORY / path).exists()] == []


def test_each_page_that_a_message_or_a_comment_names_exists():
    folders = ["Makefile", "benchmarks", "examples", "playbooks", "scripts", "src", "templates", "verify"]
    search = ["git", "grep", "-IohE", r"docs/(reference/)?[a-z-]+\.md(#[a-z0-9-]+)?", "--", *folders]
    for named in subprocess.check_output(search, cwd=REPOSITORY, text=True).split():
        path, _, anchor = named.partition("#")
        assert anchor in {"", *anchors(REPOSITORY / path)}
