"""The pipelines, held to zizmor, actionlint, ShellCheck and the published schemas."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML
from support.cli import Scratch
from support.conda_programs import conda_program
from support.pipelines import SITES

from cibake.base.errors import InputError
from cibake.starter.pipelines import KINDS, child_pipeline, render_pipeline

REPOSITORY = Path(__file__).parents[2]
ZIZMOR = [Path(sys.executable).with_name("zizmor"), "--offline", "--persona=pedantic", "--strict-collection"]


@pytest.fixture(scope="module")
def linters(tmp_path_factory):
    scratch = Scratch(tmp_path_factory.mktemp("linters"))
    return {name: conda_program(scratch, name) for name in ("actionlint", "shellcheck")}


def write(folder, kind, site):
    scratch = Scratch(folder)
    (folder / ".git").mkdir()  # by which actionlint finds a project
    return [scratch.write(path, text) for path, text in render_pipeline(kind, **SITES[site]).items()]


def complaints(folder, *argv):
    ran = subprocess.run(argv, cwd=folder, capture_output=True, text=True)
    return ran.stdout + ran.stderr if ran.returncode else None


def inject(folder):
    workflow = folder / ".github/workflows/images.yml"
    workflow.write_text(workflow.read_text().replace('image "$IMAGE"', "image ${{ github.head_ref }}"))


@pytest.mark.parametrize("site", SITES)
def test_zizmor_finds_nothing_and_would_see_an_injection(tmp_path, site):
    write(tmp_path, "github", site)
    assert complaints(tmp_path, *ZIZMOR, ".") is None
    inject(tmp_path)
    assert "template-injection" in complaints(tmp_path, *ZIZMOR, ".")


@pytest.mark.slow
@pytest.mark.xdist_group("linters")
@pytest.mark.parametrize("site", SITES)
def test_actionlint_accepts_the_workflows_and_would_see_an_injection(tmp_path, linters, site):
    write(tmp_path, "github", site)
    actionlint = [linters["actionlint"], "-pyflakes="]
    assert complaints(tmp_path, *actionlint, "-shellcheck", linters["shellcheck"]) is None
    inject(tmp_path)
    assert "untrusted" in complaints(tmp_path, *actionlint, "-shellcheck=")


@pytest.mark.slow
@pytest.mark.xdist_group("linters")
def test_both_accept_cibakes_own_workflow(linters):
    workflow = ".github/workflows/test.yml"
    assert complaints(REPOSITORY, *ZIZMOR, workflow) is None
    assert (
        complaints(REPOSITORY, linters["actionlint"], "-pyflakes=", "-shellcheck", linters["shellcheck"], workflow)
        is None
    )


@pytest.mark.slow
@pytest.mark.xdist_group("linters")
@pytest.mark.parametrize("site", ["registry", "aws"])
def test_shellcheck_accepts_the_scripts(tmp_path, linters, site):
    scripts = [path for path in write(tmp_path, "gitlab", site) if path.suffix == ".sh"]
    assert len(scripts) >= 3
    assert complaints(tmp_path, linters["shellcheck"], *scripts) is None


@pytest.mark.parametrize(("kind", "schema"), [("gitlab", "vendor.gitlab-ci"), ("github", "vendor.github-workflows")])
def test_the_published_schema_accepts_the_pipelines_and_refuses_a_misspelling(tmp_path, kind, schema):
    texts = [text for site in SITES.values() for path, text in render_pipeline(kind, **site).items() if ".yml" in path]
    texts += [child_pipeline("release", images) for images in ([], ["1.10", "no"]) if kind == "gitlab"]
    (tmp_path / "broken.yml").write_text(texts[0].replace(" timeout", " time-out").rpartition("---\n")[2])
    for number, text in enumerate(dict.fromkeys(texts)):
        for part, document in enumerate(YAML(typ="safe").load_all(text)):  # GitLab's inputs are a document of their own
            (tmp_path / f"sound-{number}-{part}.json").write_text(json.dumps(document))
    said = complaints(
        tmp_path, sys.executable, "-m", "check_jsonschema", "--builtin-schema", schema, *tmp_path.iterdir()
    )
    assert "broken.yml" in said
    assert "sound-" not in said, said


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("images", [["a b"], ['x"]\nevil: ['], ["${{ secrets.X }}"], ["-x"]])
def test_what_cannot_name_an_image_is_refused(kind, images):
    with pytest.raises(InputError, match="image"):
        render_pipeline(kind, images, aws=False)


def test_an_unknown_kind_is_refused_with_the_choices():
    with pytest.raises(InputError, match="github, gitlab"):
        render_pipeline("jenkins", aws=False)
