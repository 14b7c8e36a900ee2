"""Dockerfiles and pixi; and lines that must be found or listed, never misread or passed over."""

from pathlib import Path

import pytest

from cibake import api
from cibake.base.errors import InputError
from cibake.spec.reader import load_spec
from cibake.workarounds.scan import scan_paths

URL = "https://example.com/cmake-3.31.6-windows-x86_64.zip"


def workflow(*steps, on="ubuntu-latest"):
    return f"on: push\njobs:\n  a:\n    runs-on: {on}\n    steps:\n" + "".join(f"      - {step}\n" for step in steps)


@pytest.mark.parametrize(
    ("name", "line", "count"),
    [
        ("a.ps1", f"Invoke-WebRequest -Uri {URL} -OutFile cmake.zip -TimeoutSec 150", 1),
        ("a.ps1", f"curl {URL} -OutFile cmake.zip -DisableKeepAlive -Method Get", 1),
        ("a.sh", f"wget -T 30 {URL}", 1),
        ("a.sh", f"curl -X GET -O {URL}", 1),
        ("a.sh", f"curl -T cmake.zip {URL}", 0),
        ("a.ps1", f"Invoke-RestMethod {URL} -Method Put -InFile cmake.zip", 0),
    ],
)
def test_a_download_is_told_from_an_upload(finds, name, line, count):
    assert finds(name, line) == ["1 installs cmake 3.31.6 (download) on windows"] * count


@pytest.mark.parametrize(
    "line",
    [
        "team-mamba-retry env create --yes -f env.yaml -n test",
        "ours-retry install cmake",
        "rustup toolchain install 1.80",
        "sdk install java 21",
        "npx prettier --check .",
        "pipx run nox",
        "pacman -Syu",
        "gh release download v1",
        "aws s3 cp s3://bucket/tool.zip .",
        "pwsh -c 'Install-Module Pester'",
    ],
)
def test_an_install_that_is_not_understood_is_listed(finds, line):
    assert finds("a.sh", line) == ["? 1"]


def test_a_wrapper_is_read_as_its_manager_and_a_builds_own_install_is_no_workaround(finds):
    script = "team-pip-retry install cmake==3.31.6\nmake -j2 install\ngit lfs install\ninstall -m755 a b\nnpm install"
    assert finds("a.sh", script) == ["1 installs cmake 3.31.6 (pip)"]


def test_a_version_in_an_actions_ref_or_in_a_file_is_not_taken_for_any_version(finds):
    steps = ["uses: dtolnay/rust-toolchain@1.80", "{uses: actions/setup-node@v4, with: {node-version-file: .nvmrc}}"]
    rust, node = finds(".github/workflows/a.yml", workflow(*steps))
    assert "rust 1.80" in rust and ".nvmrc" in node


def test_an_options_value_is_no_package_and_a_doubt_is_told(finds):
    assert finds("a.sh", "mamba install -y --channel-priority flexible zlib") == ["1 installs zlib (conda)"]
    assert finds("a.sh", "conda install --new-option zlib") == ["1 installs zlib (conda)", "? 1"]


def test_a_dockerfile_is_read_with_its_variables_and_what_it_copies(finds):
    text = """
        ARG TOOL=ccache
        FROM debian:12 AS base
        ARG TOOL
        ENV PATH=/opt/own/bin:$PATH
        FROM base
        COPY ci/requirements.txt ci/more.sh /setup/
        RUN apt-get update && \\
            apt-get install -y $TOOL
        RUN <<EOF
        pip install -r /setup/requirements.txt
        EOF
        RUN ["sh", "/setup/more.sh"]
    """
    assert finds("Dockerfile.ci", text, {"ci/requirements.txt": "rich", "ci/more.sh": "apt install jq"}) == [
        "4 adds /opt/own/bin to PATH on linux",
        "7 installs ccache (apt) on linux",
        "10 installs rich (pip) on linux",
        "ci/more.sh:1 installs jq (apt) on linux",
    ]


def test_pixis_action_installs_its_environment_for_the_runners_system(finds):
    manifest = (
        '[workspace]\nchannels = []\n[feature.t.target.win.dependencies]\nzlib = "1.*"\n[environments]\nt = ["t"]'
    )
    step = "{uses: prefix-dev/setup-pixi@v0, with: {environments: t}}"
    found = finds(".github/workflows/a.yml", workflow(step, on="windows-2022"), {"pixi.toml": manifest})
    assert found == ["6 installs pixi (action) on windows", "6 installs zlib 1.* (conda) on windows"]
    assert finds("a.sh", "pixi global install ripgrep\npixi install -e none") == ["1 installs ripgrep (conda)", "? 2"]


def test_a_tab_is_a_blank_except_in_indentation(finds, scratch):
    text = workflow("run:\tsudo apt-get install\tgit\t# vcs", "run: echo\t\n\t")
    assert finds(".github/workflows/a.yml", text) == ["6 installs git (apt) on linux"]
    (scratch.root / "images/a.yaml").write_text("os: Windows-2022\t\njobs: [Shell,\t]\t# a\n\t# b\n")
    assert load_spec(scratch.project, "a").os == "windows-2022"
    step = "- name: a\n  shell: PowerShell\n  command: |-\t# a\n    b\tc\n"
    (scratch.root / "images/a.yaml").write_text(f"os: windows-2022\nrun:\n{step}")
    assert [(step.shell, step.command) for step in load_spec(scratch.project, "a").run] == [("powershell", "b\tc")]


def test_references_are_refused_as_aliases_are_and_one_bad_file_does_not_stop_a_scan(repository):
    levels = (f".a{n + 1}: {{script: [{', '.join([f'!reference [.a{n}, script]'] * 8)}]}}" for n in range(9))
    text = "\n".join([".a0: {script: [pip install a]}", *levels, "j: {extends: .a9}"])
    others = {
        ".github/workflows/bad.yml": "jobs: [",
        ".github/workflows/huge.yml": "#" * 2**21,
        "a.sh": "pip install b",
    }
    with pytest.raises(InputError, match="expand past 100,000 values"):
        repository({".gitlab-ci.yml": text} | others)
    scan = scan_paths([Path()])
    assert [find.thing.name for find in scan.finds] == ["b"]
    assert sorted(Path(item.file).name for item in scan.unresolved) == [".gitlab-ci.yml", "bad.yml", "huge.yml"]


def test_a_windows_job_is_judged_against_the_machine_that_the_rehearsal_stands_for(repository, scratch):
    steps = ['{uses: ilammy/msvc-dev-cmd@v1, with: {toolset: "14.29"}}', "run: choco install git awscli jq -y"]
    repository({".github/workflows/a.yml": workflow(*steps, on="windows-2022")})
    document = api.workarounds([".github"], image="windows-cpu", project=scratch.project).document()
    verdicts = {find["name"]: find["verdict"] for find in document["finds"]}
    assert verdicts == {"msvc": "missing", "git": "covered", "awscli": "covered", "jq": "missing"}
    assert "toolset: ['14.44', '14.29']" in document["spec"] and "jq: latest" in document["spec"]


def test_a_matrix_that_is_read_only_in_part_is_listed(finds):
    axis = list(range(18))
    gitlab = f"a:\n  script: [make]\n  parallel: {{matrix: [{{A: {axis}, B: {axis}}}]}}\n"
    assert finds(".gitlab-ci.yml", gitlab) == ["? 3"]
    # Few are left after `exclude`, but there are too many to go through.
    excluded = ", ".join(f"{{c: {value}}}" for value in axis[1:])
    matrix = f"{{a: {axis}, b: {axis}, c: {axis}, exclude: [{excluded}, {{b: 0}}, {{b: 1}}, {{b: 2}}]}}"
    assert finds("a.yml", f"{workflow('run: make')}    strategy: {{matrix: {matrix}}}\n") == ["? 7"]


def test_a_chain_that_is_deeper_than_gitlab_allows_is_listed(finds):
    extending = "".join(f".t{level}: {{extends: .t{level + 1}}}\n" for level in range(12))
    referring = "".join(f".t{level}: {{script: !reference [.t{level + 1}, script]}}\n" for level in range(12))
    for chain in (extending, referring):
        (found,) = finds(".gitlab-ci.yml", f"a: {{extends: .t0}}\n{chain}.t12: {{script: [pip install six]}}\n")
        assert found.startswith("? ")
