"""Locks and exports from a channel and an index on loopback: what is tried, what is blamed, and the pins."""

import json
import shutil

import pytest
from support.bisecting import Unbuilt, has, paste, versions
from support.mirrored import mirrored

from cibake import api
from cibake.bisect.render import as_text

CONDA = [
    ("pillow", "8.4", []),
    ("numpy", "1.26", []),
    ("scipy", "1.11", ["numpy <2"]),
    ("docs", "1.0", ["setuptools"]),
    ("setuptools", "69.0", []),
]
NEWER_CONDA = [
    ("llvm-openmp", "12.0", []),
    ("libimagequant", "2.17", ["llvm-openmp"]),
    ("pillow", "9.0", ["libimagequant"]),
    ("numpy", "2.0", []),
    ("scipy", "1.14", ["numpy >=1.23"]),
    ("docs", "2.0", []),
]
WHEELS = [("core", "1.0", []), ("model", "1.0", ["core==1.0"]), ("client", "1.0", ["url"]), ("url", "1.0", [])]
NEWER_WHEELS = [("core", "2.0", []), ("model", "2.0", ["core==2.0"]), ("client", "2.0", ["url>=2"]), ("url", "2.0", [])]


def publish(project, conda, wheels):
    for name, version, needs in conda:
        project.mirror.add_conda(name, version, needs, files={f"share/{name}": version.encode()})
    for name, version, needs in wheels:
        project.mirror.add_wheel(name, version, needs, extras=["fast"])
    shutil.rmtree(project.project.cache / "repodata", ignore_errors=True)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    with mirrored(tmp_path_factory.mktemp("bisect")) as project:
        publish(project, CONDA, WHEELS)
        project.spec("packages: {conda: [pillow, scipy, docs], pip: [model, client]}")
        api.lock("app", project=project.project)
        shutil.copy(project.root / "images/app.lock", project.root / "old.lock")
        publish(project, NEWER_CONDA, NEWER_WHEELS)
        project.spec("packages: {conda: [pillow, scipy, docs], pip: [model, 'client[fast]>=2']}")
        api.lock("app", upgrade=True, project=project.project)
        yield project


@pytest.fixture
def unbuilt(project, monkeypatch):
    yield (made := Unbuilt(monkeypatch, project))
    for recipe in made.tried:
        have = versions(recipe.lock)
        assert all(name in have for each in recipe.lock.group("environment:default") for name in each.requires)
        assert have.get("model") in (None, have.get("core"))
        assert (have.get("scipy"), have.get("numpy")) != ("1.11", "2.0")
        assert (have.get("client"), have.get("url")) != ("2.0", "1.0")


def relocked(project, found):
    paste(project, found.pin)
    return versions(api.lock("mended", project=project.project).section)


def test_an_arrival_is_blamed_with_its_chain_and_its_pin_holds_what_brought_it(project, unbuilt):
    found = unbuilt.bisect(has("llvm-openmp"))
    assert [(each.name, each.old, each.new) for each in found.culprits] == [("llvm-openmp", None, "12.0")]
    text = as_text(found)
    assert "pulled in by pillow 9.0 (was 8.4) -> libimagequant 2.17" in text
    assert "With the other 8 changes, the job passes." in text
    assert "- package: pillow==8.4\n      reason: pillow 9.0 brings llvm-openmp 12.0, which breaks check" in text
    have = relocked(project, found)
    assert ("llvm-openmp" not in have, have["pillow"], have["numpy"]) == (True, "8.4", "2.0")


def test_a_package_that_left_is_pinned_back_in(project, unbuilt):
    found = unbuilt.bisect(lambda recipe: not has("setuptools")(recipe))
    assert [(each.name, each.new) for each in found.culprits] == [("setuptools", None)]
    assert relocked(project, found).items() >= {"setuptools": "69.0", "docs": "2.0"}.items()


def test_a_pin_also_lowers_what_the_spec_raised_and_keeps_its_extras(project, unbuilt):
    found = unbuilt.bisect(has("url", "2.0"))
    assert [each.name for each in found.culprits] == ["url"]
    assert "client[fast]==1.0" in found.pin
    assert relocked(project, found).items() >= {"url": "1.0", "client": "1.0", "model": "2.0"}.items()


def test_packages_that_need_each_others_versions_are_named_together(project, unbuilt):
    found = unbuilt.bisect(has("model", "2.0"))
    assert [(each.name, each.tied_to) for each in found.culprits] == [("core", None), ("model", "core")]
    assert "or it is model, which it cannot be tried apart from" in as_text(found)
    assert relocked(project, found).items() >= {"core": "1.0", "model": "1.0"}.items()


def test_a_conda_and_a_pip_package_that_break_only_together(project, unbuilt):
    found = unbuilt.bisect(lambda recipe: has("numpy", "2.0")(recipe) and has("url", "2.0")(recipe))
    assert {(each.name, each.cause) for each in found.culprits} == {("numpy", 1), ("url", 1)}
    assert "numpy 2.0 together with url 2.0 breaks check" in found.pin
    assert relocked(project, found).items() >= {"numpy": "1.26", "url": "2.0"}.items()


def test_what_the_jobs_output_names_is_tried_first(unbuilt):
    found = unbuilt.bisect(has("docs", "2.0"), output='File "/opt/python/lib/python3.12/site-packages/docs/a.py"')
    assert (found.history[2].changes, found.trials) == (["docs (environment:default)"], 4)


OLD = {"python": "3.12.1", "vc14_runtime": "14.40", "pillow": "8.4", "numpy": "1.26", "scipy": "1.11"}
NEW = OLD | {"pillow": "9.0", "libimagequant": "2.17", "llvm-openmp": "12.0", "numpy": "2.0", "scipy": "1.14"}


def explicit(packages, wheels):
    urls = [f"https://mirror.example.com/conda-forge/noarch/{n}-{v}-0.tar.bz2" for n, v in packages.items()]
    return "\n".join(["# platform: win-64", "@EXPLICIT", *urls])


def environment(packages, wheels, build="=0"):
    lines = [
        "name: test",
        "channels: [conda-forge]",
        "dependencies:",
        *(f"- {n}={v}{build}" for n, v in packages.items()),
    ]
    return "\n".join([*lines, "- pip:", *(f"  - {n}=={v}" for n, v in wheels.items()), r"prefix: C:\envs\test"])


def no_builds(packages, wheels):
    return environment(packages, wheels, "")


def table(packages, wheels):
    rows = [
        *(f"{n}  {v}  0  conda-forge" for n, v in packages.items()),
        *(f"{n}  {v}  pypi_0  pypi" for n, v in wheels.items()),
    ]
    return "\n".join([r"# packages in environment at C:\envs\test:", "# Name  Version  Build  Channel", *rows])


def micromamba_explicit(packages, wheels):
    """It has neither the platform nor @EXPLICIT."""
    urls = explicit(packages, wheels).partition("@EXPLICIT")[2].replace("/noarch/", "/win-64/", 1)
    return f'List of packages in environment: "C:/envs/test"\n\n{urls}'


def as_json(packages, wheels):
    pip = {"pip": [f"{n}=={v}" for n, v in wheels.items()]}
    listed = [*(f"{n}={v}=0" for n, v in packages.items()), pip]
    return json.dumps({"dependencies": listed, "log_history": [], "name": "", "prefix": "C:/envs/test"}, indent=4)


def export(project, form, old=OLD, new=NEW):
    for name, packages, version in (("old.txt", old, "1.0"), ("new.txt", new, "2.0")):
        text = form(packages, {"client": version, "url": version, "my-project": f"{version}.dev0"})
        (project.root / name).write_text(text, encoding="utf-16", newline="\r\n")  # as PowerShell's > writes it
    return "old.txt", "new.txt"


@pytest.mark.parametrize("form", [explicit, micromamba_explicit, environment, no_builds, table, as_json])
def test_each_form_of_export_gives_the_same_culprit(project, unbuilt, form):
    found = unbuilt.bisect(has("llvm-openmp"), *export(project, form))
    (culprit,) = found.culprits
    assert [link.name for link in (*culprit.pulled_in_by, culprit)] == ["pillow", "libimagequant", "llvm-openmp"]
    has_wheels = form not in (explicit, micromamba_explicit)
    assert (found.target, found.changes) == ("wine", 7 if has_wheels else 5)
    assert "pillow==8.4" in found.pin
    assert ["no wheel of my-project" in note for note in found.notes] == ([True, True] if has_wheels else [])
    assert all(has("pip")(recipe) for recipe in unbuilt.tried if has("url")(recipe))


def test_an_export_goes_into_the_image_of_the_lock_at_the_other_end(project, unbuilt):
    found = unbuilt.bisect(has("numpy", "2.0"), export(project, table)[0], "images/app.lock")
    assert [each.name for each in found.culprits] == ["numpy"]
    assert {recipe.name for recipe in unbuilt.tried} == {"app"}


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("pillow=9.0=0", "pillow=9.9=0", r"new.txt:\d+: conda-forge has no pillow 9.9 for win-64"),
        ("pillow=9.0=0", "defaults::pillow=9.9=0", "Anaconda's own channels are not used"),
        ("- pip:", "- pip:\n  - url @ file:///D:/bld/url_1784935130617/work", "`pip freeze` does not give its version"),
        ("pillow=9.0=0", "pillow>=9", r"new.txt:\d+: pillow has no exact version"),
        (r"prefix: C:\envs\test", "- libcxx=1=0", "new.txt: is for osx-64, which cibake cannot run"),
        (r"prefix: C:\envs\test", "- libgcc-ng=1=0", "new.txt: is for linux-64, but the other end"),
    ],
)
def test_an_export_that_cannot_be_built_is_refused_before_any_trial(project, unbuilt, old, new, said):
    export(project, environment)
    packages = {name: version for name, version in NEW.items() if name != "vc14_runtime"}
    project.write("new.txt", environment(packages, {}).replace(old, new))
    with pytest.raises(api.InputError, match=said):
        unbuilt.bisect(has("llvm-openmp"), "old.txt", "new.txt")
    assert unbuilt.tried == []
