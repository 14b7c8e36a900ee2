"""Real trials: each is built by Packer and Ansible, runs the job, and is removed."""

import json
import shutil
import signal

import pytest
from support.binaries import dll
from support.bisecting import Unbuilt, named, paste, versions
from support.locks import Releases
from support.servers import Packages

from cibake.host.podman import Podman
from cibake.records.lock import conda_build
from cibake.records.lock_file import read_section
from cibake.spec.reader import load_spec

pytestmark = pytest.mark.slow


def bisect(scratch, *arguments):
    done = scratch.run("bisect", "--json", *arguments)
    print(done.stderr)
    return json.loads(done.stdout)


def lock(scratch, spec, *options):
    """The lock before it becomes old.lock."""
    if (scratch.root / "images/app.lock").exists():
        shutil.copy(scratch.root / "images/app.lock", scratch.root / "old.lock")
    scratch.write("images/app.yaml", json.dumps(spec))
    scratch.run("lock", "app", *options)


def assert_the_pin_mends(scratch, found, *job):
    paste(scratch, found["pin"])
    scratch.run("lock", "mended")
    scratch.run("build", "mended")
    scratch.run("run", "mended", *job)


def images(scratch, name="app"):
    return (
        Podman(scratch.project).run("images", "--quiet", f"--filter=reference=localhost/cibake/{name}").stdout.split()
    )


def test_a_step_and_a_variable_that_break_only_together(scratch):
    lock(scratch, {"os": "debian-12"})
    section = read_section(scratch.project, "app", load_spec(scratch.project, "app"), "container")
    releases = Releases(scratch)
    releases.add(section)
    releases.add(section, env={"STRICT": "1"}, run=[{"name": "tune", "command": "echo legacy > /etc/tuning"}])
    scratch.write("job/test.sh", 'test ! -e ran && touch ran && test -z "$STRICT" -o ! -e /etc/tuning\n')
    before = releases.catalog.ledger(), images(scratch)
    found = bisect(scratch, "app:1-1", "app:1-2", "--workspace", "job", "--", "sh", "test.sh")
    assert named(found) == [("env.STRICT", None, "1"), ("run.tune", None, "echo legacy > /etc/tuning")]
    assert (found["trials"], found["confirmed"], {each["cause"] for each in found["culprits"]}) == (4, True, {1})
    assert (releases.catalog.ledger(), images(scratch)) == before
    assert [path.name for path in (scratch.root / "job").iterdir()] == ["test.sh"]


SCHEDULE = """
from datetime import datetime
import sys, pytz

start = pytz.timezone("America/Mexico_City").localize(datetime(2024, 7, 1, 9))
sys.exit(0 if start.utctimetuple().tm_hour == 14 else "the nightly export starts at the wrong hour")
"""
OLD = "attrs==21.4.0 cachetools==5.0.0 certifi==2022.6.15 click==8.0.4 idna==3.3 packaging==21.3 pytz==2022.1"
OLD += " requests==2.28.1 six==1.15.0 tabulate==0.8.10 toolz==0.11.2"


@pytest.mark.long
def test_a_pip_upgrade_whose_failure_names_no_package(scratch):
    """Mexico gave up summer time in 2022, and pytz followed."""
    spec = {"os": "debian-12", "tools": {"python": "3.11"}}
    lock(scratch, spec | {"packages": {"pip": OLD.split()}})
    unpinned = [each.partition("==")[0] for each in OLD.split()]
    lock(scratch, spec | {"packages": {"pip": unpinned}}, *(f"--upgrade={name}" for name in unpinned))
    scratch.write("job/check.py", SCHEDULE)
    job = ["--workspace", "job", "--", "python", "check.py"]
    found = bisect(scratch, "old.lock", "images/app.lock", *job)
    assert found["failure"]["output"] == "the nightly export starts at the wrong hour\n"
    assert [culprit[:2] for culprit in named(found)] == [("pytz", "2022.1")]
    assert found["changes"] >= 11
    assert found["trials"] <= 9
    assert scratch.json("list")["images"] == []
    assert_the_pin_mends(scratch, found, *job)


@pytest.mark.long
def test_a_job_that_hangs_a_trial_that_does_not_build_and_an_interruption(scratch):
    lock(scratch, {"os": "debian-12", "tools": {"ninja": "1.11"}})
    scratch.run("build", "app")
    good = f"app:{scratch.json('show', 'app')['tag']}"
    step = {"name": "list", "command": "tree /etc/apt"}
    lock(scratch, {"os": "debian-12", "tools": {"ninja": "1.13"}, "packages": {"apt": ["tree"]}, "run": [step]})
    # What it prints has the step tried first, which cannot run without the package.
    scratch.write("job/test.sh", "echo waiting for list; case $(ninja --version) in 1.13*) sleep 600 ;; esac")
    arguments = [good, "images/app.lock", "--timeout=3", "--workspace=job", "--", "sh", "test.sh"]
    before = images(scratch)
    with scratch.start("bisect", *arguments) as process:
        assert any("Trial 3" in line for line in process.stderr)
        process.send_signal(signal.SIGTERM)
        process.communicate()
    assert (process.returncode, images(scratch)) == (130, before)
    done = scratch.run("bisect", *arguments)
    print(done.stderr, done.stdout)
    assert "Resume after 2 trials" in done.stderr
    assert "Trial 2" not in done.stderr
    assert "it cannot be built" in done.stderr
    assert "This change breaks the job:\n  ~ ninja 1.11" in done.stdout
    assert "In that trial the job hangs" in done.stdout
    assert "  | waiting for list" in done.stdout
    assert images(scratch) == before


OPENMP = "Library/bin/libiomp5md.dll"
CALL_TORCH = "import ctypes, sys; ctypes.CDLL(sys.prefix + '/Library/bin/ops.dll').torch()"


@pytest.mark.long
def test_llvm_openmps_arrival_is_named_in_the_dask_story(scratch, tmp_path):
    def publish(name, version, needs=(), path=None, **binary):
        files = {path: dll(tmp_path / path, **binary).read_bytes()} if path else {f"share/{name}": version.encode()}
        channel.add_conda(f"story-{name}", version, [f"story-{need}" for need in needs], files=files)

    with Packages() as channel:
        publish("intel-openmp", "2022.0", path=OPENMP, exports=["omp_start", "omp_private @900 NONAME"])
        # Wine loads a library that lacks an import, so the job calls it.
        uses = {"exports": ["torch = use"], "imports": {"libiomp5md.dll": ["omp_start", 900]}}
        publish("torch", "1.10", ["intel-openmp"], "Library/bin/ops.dll", **uses)
        for name, version in {"pillow": "8.4", "docs": "1.0", "numpy": "1.21", "tornado": "6.0"}.items():
            publish(name, version)
        asked = [
            {"package": f"story-{name}", "source": "team"} for name in ("torch", "pillow", "docs", "numpy", "tornado")
        ]
        spec = {"os": "windows-2022", "tools": {"python": "3.11"}, "packages": {"conda": asked}}
        spec["sources"] = {"team": {"kind": "conda", "url": f"{channel.url}/conda-forge"}}
        lock(scratch, spec)
        publish("llvm-openmp", "12.0", path=OPENMP, exports=["omp_start"])
        publish("libimagequant", "2.17", ["llvm-openmp"])
        publish("pillow", "9.0", ["libimagequant"])
        for name, version in {"docs": "2.0", "numpy": "1.22", "tornado": "6.1"}.items():
            publish(name, version)
        lock(scratch, spec, "--upgrade")

        job = ["--", "python", "-c", CALL_TORCH]
        found = bisect(scratch, "old.lock", "images/app.lock", *job)
        assert named(found) == [("story-llvm-openmp", None, "12.0")]
        assert [link["name"] for link in found["culprits"][0]["pulled_in_by"]] == [
            "story-pillow",
            "story-libimagequant",
        ]
        assert (found["target"], found["changes"], found["confirmed"]) == ("wine", 6, True)
        assert found["trials"] <= 7
        assert list(scratch.root.glob(".cibake/prefixes/*")) == list(scratch.root.glob(".cibake/stages/*")) == []
        assert "story-pillow==8.4" in found["pin"]
        assert_the_pin_mends(scratch, found, *job)


@pytest.mark.long
def test_real_packages_move_with_their_python_and_the_pin_takes_them_back(scratch, monkeypatch):
    """Nothing is built."""
    for python, six in (("3.11", "1.15.0"), ("3.12", "1.16.0")):
        packages = {"conda": ["pyyaml"], "pip": ["markupsafe", f"six=={six}"]}
        lock(scratch, {"os": "debian-12", "tools": {"python": python}, "packages": packages})
    found = Unbuilt(monkeypatch, scratch).bisect(lambda recipe: recipe.spec.tools.python == "3.12")
    assert found.culprits[0].name == "python"
    assert {each.name for each in found.culprits if each.tied_to} >= {"pyyaml", "markupsafe", "python_abi"}
    assert "six" not in found.pin
    paste(scratch, found.pin)
    scratch.run("lock", "mended")
    section = read_section(scratch.project, "mended", load_spec(scratch.project, "mended"), "container")
    assert versions(section).items() >= {"python": found.culprits[0].old, "six": "1.16.0"}.items()


@pytest.mark.long
def test_cuda_is_told_from_a_tool_and_its_pin_replaces_the_toolkit(scratch):
    for cuda, ninja in (("13.0", "1.11"), ("13.1", "1.13")):
        lock(
            scratch, {"os": "debian-12", "tools": {"ninja": ninja}, "cuda": {"version": cuda, "components": ["cudart"]}}
        )
    job = ["--", "sh", "-c", "grep -q 'define CUDART_VERSION *13000' $CUDA_PATH/include/*_runtime_api.h"]
    found = bisect(scratch, "old.lock", "images/app.lock", *job)
    assert [(name, old[:4], new[:4]) for name, old, new in named(found)] == [("cuda", "13.0", "13.1")]
    assert (found["trials"], found["confirmed"]) == (4, True)
    assert_the_pin_mends(scratch, found, *job)


def as_environment(conda, pytz):
    lines = ["name: ci", "channels: [conda-forge]", "dependencies:", *(f"  - {'='.join(each)}" for each in conda)]
    return [*lines, "  - pip:", f"    - pytz=={pytz}"]


def as_table(conda, pytz):
    rows = [*((*each, "conda-forge") for each in conda), ("pytz", pytz, "pypi_0", "pypi")]
    return ["# Name  Version  Build  Channel", *map("  ".join, rows)]


@pytest.mark.long
@pytest.mark.parametrize(
    ("system", "target", "form"), [("debian-12", "container", as_environment), ("windows-2022", "wine", as_table)]
)
def test_two_exports_leave_no_stage(scratch, system, target, form):
    lock(scratch, {"os": system, "tools": {"python": "3.11"}})
    section = read_section(scratch.project, "app", load_spec(scratch.project, "app"), target)
    conda = [(each.name, each.version, conda_build(each)) for each in section.group("environment:default")]
    for name, pytz in (("old.txt", "2022.1"), ("new.txt", "2024.1")):
        scratch.write(name, "\n".join(form(conda, pytz)))
    found = bisect(scratch, "old.txt", "new.txt", "--", "python", "-c", SCHEDULE)
    assert (named(found), found["trials"], found["target"]) == ([("pytz", "2022.1", "2024.1")], 2, target)
    assert list(scratch.root.glob(".cibake/prefixes/*")) == list(scratch.root.glob(".cibake/stages/*")) == []
