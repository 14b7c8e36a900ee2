"""Releases with no image behind them: every other kind of change, and what can go wrong with a job."""

import itertools
import os
import subprocess

import pytest
from ruamel.yaml import YAML
from support.bisecting import Unbuilt, has
from support.cli import Scratch
from support.locks import Releases, payload, section
from support.servers import sha256

from cibake import api
from cibake.bisect import needs
from cibake.bisect.render import as_text
from cibake.bisect.trials import Bench
from cibake.build.stages import plan_stages
from cibake.plan.plan import Plan
from cibake.records.lock import Lock
from cibake.records.lock_file import write_lock
from cibake.targets.container.target import Container
from cibake.targets.orphans import old_logs

ENDS = ("app:1-1", "app:1-2")


@pytest.fixture
def unbuilt(tmp_path, monkeypatch):
    scratch = Scratch(tmp_path / "project", CIBAKE_CACHE=str(tmp_path / "cache"))
    monkeypatch.setattr(
        needs, "fetch", lambda project, spec, payloads, *_, **__: {p.sha256: tmp_path / p.file for p in payloads}
    )
    monkeypatch.setattr(needs, "wheel_metadata", lambda file: {})
    monkeypatch.setattr(needs, "requirements_of", lambda file: [])
    monkeypatch.setattr(Container, "exists", lambda self, artifact: False)
    return Unbuilt(monkeypatch, scratch)


def wheel(name, version, group):
    return payload(f"{name} {version}", group, "pypi", file=f"{name.replace('-', '_')}-{version}-py3-none-any.whl")


def release(unbuilt, *, cmake="3.31.6", cuda="13.0.2", cudnn="9.1", data="1", **spec):
    group = f"cuda:{cuda[:4]}"
    payloads = [wheel("cmake", cmake, "tool:cmake"), wheel("nvidia-cuda-runtime", cuda, group)]
    payloads += [
        wheel("nvidia-cudnn-cu13", cudnn, group),
        payload(f"data {data}", "download:data", "url", file=f"{data}.zip"),
    ]
    spec |= {"tools": {"cmake": cmake[0]}, "cuda": [{"version": cuda[:4], "cudnn": "9", "components": ["cudart"]}]}
    spec |= {"downloads": [{"name": "data", "url": f"https://example.com/{data}.zip"}]}
    payloads.sort(key=lambda each: (each.group, each.name))
    Releases(unbuilt.scratch).add(section(*payloads, versions={group: cuda}), **spec)


def step(name, command="true"):
    return {"name": name, "command": command}


def steps(recipe):
    return {each.name: each.command for each in recipe.spec.run}


def in_order(recipe, *names):
    return [name for name in steps(recipe) if name in names] == list(names)


@pytest.mark.parametrize(
    ("fails", "culprit", "undone"),
    [
        (has("cmake", "4.0.0", "tool:cmake"), ("cmake", "3.31.6", "4.0.0"), {"tools": {"cmake": "3.31.6"}}),
        (
            lambda recipe: Plan(recipe).toolkits[0].version == "13.1.0",
            ("cuda", "13.0.2", "13.1.0"),
            {"cuda": {"version": "13.0.2", "components": ["cudart"], "cudnn": "9"}},
        ),
        (
            lambda recipe: Plan(recipe).downloads[0].payload.file == "2.zip",
            ("data", "1", "2"),
            {"downloads": [{"name": "data", "url": "https://example.com/1.zip", "sha256": sha256(b"1.zip")}]},
        ),
        (lambda recipe: recipe.spec.env["MODE"] == "on", ("env.MODE", "off", "on"), {"env": {"MODE": "off"}}),
        (lambda recipe: "GONE" not in recipe.spec.env, ("env.GONE", "1", None), {"env": {"GONE": "1"}}),
        (lambda recipe: "NEW" in recipe.spec.env, ("env.NEW", None, ""), "Remove env.NEW from the spec."),
        (lambda recipe: steps(recipe)["b"] == "new", ("run.b", "old", "new"), {"run": [step("b", "old")]}),
        (lambda recipe: "added" in steps(recipe), ("run.added", None, "true"), "Remove run.added from the spec."),
        (
            lambda recipe: in_order(recipe, "c", "b"),
            ("order of run", "a, b, c", "a, added, c, b"),
            "Put `run` back in the order a, b, c.",
        ),
        (lambda recipe: recipe.spec.user.sudo, ("user.sudo", None, "true"), "Remove user.sudo from the spec."),
    ],
)
def test_each_kind_of_change_is_found_and_undone(unbuilt, fails, culprit, undone):
    release(unbuilt, env={"MODE": "off", "GONE": "1"}, run=[step("a"), step("b", "old"), step("c")], description="a")
    run = [step("a"), step("added"), step("c"), step("b", "new")]
    release(
        unbuilt, cmake="4.0.0", cuda="13.1.0", data="2", env={"MODE": "on", "NEW": ""}, run=run, user={"sudo": True}
    )
    found = unbuilt.bisect(fails, *ENDS)
    assert [(each.name, each.old, each.new) for each in found.culprits] == [culprit]
    assert (found.changes, found.confirmed) == (10, True)
    assert (found.advice[0] if found.pin is None else YAML(typ="safe").load(found.pin)) == undone
    assert found.pin is None or found.pin.splitlines()[0].endswith(" breaks check")
    assert all(in_order(recipe, "a", "added") for recipe in unbuilt.tried if "added" in steps(recipe))


def test_cudnn_is_told_from_its_toolkit_and_a_trial_keeps_the_stages_before_its_change(unbuilt, monkeypatch):
    release(unbuilt)
    release(unbuilt, cuda="13.0.3", cudnn="9.2", env={"A": "1"})
    found = unbuilt.bisect(has("nvidia-cudnn-cu13", "9.2", "cuda:13.0"), *ENDS)
    assert YAML(typ="safe").load(found.pin) == {"cuda": {"version": "13.0", "cudnn": "9.1"}}
    unbuilt.bisect(lambda recipe: recipe.spec.env, *ENDS)
    variable_alone = next(
        recipe for recipe in unbuilt.tried if recipe.spec.env and recipe.lock == unbuilt.tried[0].lock
    )
    monkeypatch.setattr(Container, "origin", lambda self, plan: {})
    good, trial = (
        plan_stages(Container(unbuilt.scratch.project), Plan(each)) for each in (unbuilt.tried[0], variable_alone)
    )
    assert [old.key == new.key for old, new in zip(good, trial, strict=True)] == [True, True, False]


def test_debian_packages_go_by_their_own_requirements_and_the_base_stays(unbuilt, tmp_path):
    def deb(text, group="apt", **fields):
        name, version, *_ = text.split()
        lines = {"Package": name, "Version": version, "Architecture": "all"} | fields
        (control := tmp_path / text / "DEBIAN/control").parent.mkdir(parents=True)
        control.write_text("".join(f"{key}: {value}\n" for key, value in lines.items()))
        subprocess.run(
            ["dpkg-deb", "-Znone", "--build", text, f"{text}.deb"], cwd=tmp_path, check=True, capture_output=True
        )
        return payload(text, group, "apt", file=f"{text}.deb")

    old = [deb("libssl 3.0", "base"), deb("curl 7 libcurl", Depends="libcurl (= 7)"), deb("git 1:2.39")]
    old += [deb("libcurl 7 libssl", Depends="libssl:any (>= 3.0~) | other"), deb("perl 5.36")]
    new = [deb("libssl 3.1", "base"), deb("curl 8 libcurl", Depends="libcurl (= 8)"), deb("git 1:2.47")]
    new += [deb("libcurl 8 libssl", Depends="libssl:any (>= 3.1~) | other"), deb("perl 5.40", Breaks="git (<< 1:2.40)")]
    for payloads in (old, new):
        Releases(unbuilt.scratch).add(section(*payloads))
    for name, version, pin in [
        ("libssl", "3.1", "libssl=3.0 curl=7 libcurl=7"),
        ("libcurl", "8", "curl=7 libcurl=7"),
        ("perl", "5.40", "perl=5.36"),
    ]:
        found = unbuilt.bisect(
            lambda recipe, wanted=(name, version): wanted in recipe.lock.system_packages.items(), *ENDS
        )
        assert name in [each.name for each in found.culprits]
        assert [each["package"] for each in YAML(typ="safe").load(found.pin)["packages"]["apt"]] == pin.split()
    for recipe in unbuilt.tried:
        have = recipe.lock.system_packages
        assert have["curl"] == have["libcurl"]
        assert (have["libcurl"], have["libssl"]) != ("8", "3.0")
        assert (have["perl"], have["git"]) != ("5.40", "1:2.39")
        assert recipe.lock.group("base") == old[:1] or recipe.lock.payloads == new


def test_another_system_is_one_change(unbuilt):
    Releases(unbuilt.scratch).add(section(payload("libc6 2.36", "base", "apt")))
    Releases(unbuilt.scratch).add(section(payload("libc6 2.41", "base", "apt"), os="debian-13"), env={"A": "1"})
    found = unbuilt.bisect(lambda recipe: recipe.lock.system_packages["libc6"] == "2.41", *ENDS)
    assert (found.changes, found.culprits[0].name, found.pin.splitlines()[1:]) == (2, "os", ["os: debian-12"])


def test_a_vendors_program_moves_with_its_entry(unbuilt):
    for version, env in (("2.17.0", {}), ("2.18.0", {"A": "1"})):
        cli = payload(f"aws_cli {version}", "vendor:aws_cli", "url", file=f"{version}.zip")
        Releases(unbuilt.scratch).add(section(cli), aws_cli={"version": "2", "targets": ["container"]}, env=env)
    found = unbuilt.bisect(lambda recipe: Plan(recipe).vendor("aws_cli").version == "2.18.0", *ENDS)
    assert YAML(typ="safe").load(found.pin) == {"aws_cli": {"version": "2.17.0", "targets": ["container"]}}


def test_a_release_that_differs_from_its_recipe_is_not_blamed_on_a_change(unbuilt, variables, monkeypatch):
    def passing(self, artifact, plan, job, trial, enough):
        return trial.model_copy(update={"statuses": [0]})

    monkeypatch.setattr(Container, "exists", lambda self, artifact: True)
    monkeypatch.setattr(Bench, "try_image", passing)
    with pytest.raises(api.RefusedError, match="passes on app:1-1, but fails on a new build of its spec and lock"):
        unbuilt.bisect(lambda recipe: True, *ENDS)


def test_two_locks_with_no_spec_get_what_they_asked_for(unbuilt):
    for name, cmake, cuda in (("a.lock", "3.31.6", "13.0.2"), ("b.lock", "4.0.0", "13.1.0")):
        payloads = [wheel("cmake", cmake, "tool:cmake"), wheel("nvidia-cuda-runtime", cuda, f"cuda:{cuda}")]
        asked = {"tools.cmake": cmake, "cuda": cuda, f"cuda.{cuda}.components": "cudart"}
        lock = section(*payloads, versions={f"cuda:{cuda}": cuda}).model_copy(update={"asked": asked})
        write_lock(unbuilt.scratch.root / name, Lock(targets={"container": lock, "ami": lock}))
    found = unbuilt.bisect(lambda recipe: Plan(recipe).versions["cuda"] == "13.1.0", "a.lock", "b.lock")
    assert (found.target, [each.name for each in found.culprits]) == ("container", ["cuda"])
    assert "--image names one" in found.notes[0]
    write_lock(unbuilt.scratch.root / "b.lock", Lock(targets={"ami": lock}))
    with pytest.raises(api.InputError, match="add --target ami"):
        unbuilt.bisect(None, "a.lock", "b.lock")


@pytest.fixture
def variables(unbuilt):
    """Eight new variables, of which the job minds the sixth."""
    Releases(unbuilt.scratch).add(section())
    Releases(unbuilt.scratch).add(section(), env={f"V{number}": "1" for number in range(8)})
    return lambda recipe: "V5" in recipe.spec.env


@pytest.mark.parametrize(
    ("fails", "said"),
    [
        (lambda recipe: True, r"fails on both app:1-1 and app:1-2\n.* exits with 1 .*\n  \| oops\n.*--workspace"),
        (lambda recipe: False, "passes on both app:1-1 and app:1-2"),
        (lambda recipe: not recipe.spec.env, "fails on app:1-1, and passes on app:1-2"),
    ],
)
def test_ends_that_are_not_as_given_stop_it_and_are_asked_again_next_time(unbuilt, variables, fails, said):
    with pytest.raises(api.RefusedError, match=said):
        unbuilt.bisect(fails, *ENDS, output="oops\n")
    assert len(unbuilt.tried) == 2
    assert unbuilt.bisect(variables, *ENDS).culprits[0].name == "env.V5"


@pytest.mark.parametrize("flakiness", ["the breakage shows once in three runs", "one run in three fails anyway"])
def test_a_flaky_job_is_repeated(unbuilt, variables, flakiness):
    third = itertools.cycle([False, False, True])

    def fails(recipe):
        return any([next(third), variables(recipe)]) if "anyway" in flakiness else all([next(third), variables(recipe)])

    found = unbuilt.bisect(fails, *ENDS, repeat=3)
    assert [each.name for each in found.culprits] == ["env.V5"]
    assert any(len(trial.statuses) < 3 for trial in found.history) == ("anyway" in flakiness)  # one pass decides
    assert any("Raise --repeat" in note for note in found.notes) == ("anyway" not in flakiness)


def test_a_failure_that_only_a_mixture_has_is_told_from_the_one_on_bad(unbuilt, variables):
    def mixed(recipe):
        return "V0" in recipe.spec.env and "V7" not in recipe.spec.env

    def output(recipe):
        return "dtype size changed" if mixed(recipe) else f"1 failed in 0.{len(recipe.spec.env)}s"

    found = unbuilt.bisect(lambda recipe: mixed(recipe) or variables(recipe), *ENDS, output=output)
    assert [each.name for each in found.culprits] == ["env.V0", "env.V5"]
    assert "On app:1-2 the job fails in another way" in as_text(found)
    assert unbuilt.bisect(variables, *ENDS, output=lambda recipe: f"1 failed in 0.{len(recipe.spec.env)}s").notes == []


def test_a_trial_that_cannot_be_built_is_worked_around_but_an_end_or_a_full_disk_is_an_error(unbuilt, variables):
    def needing(user, needed, problem="the step failed"):
        def fails(recipe):
            if user in recipe.spec.env and needed not in recipe.spec.env:
                raise api.ToolError(problem)
            return variables(recipe)

        return fails

    found = unbuilt.bisect(needing("V0", "V7"), *ENDS)
    assert [each.name for each in found.culprits] == ["env.V5"]
    assert "could not be built; see .cibake/logs/bisect-" in as_text(found)
    with pytest.raises(api.ToolError, match="cannot try app:1-2: the step failed"):
        unbuilt.bisect(needing("V0", "absent"), *ENDS)
    with pytest.raises(api.ToolError, match="No space left"):
        unbuilt.bisect(needing("V0", "V7", "No space left on device"), *ENDS)


@pytest.mark.parametrize("then", ["nothing", "fresh", "an edit", "damage", "gc"])
def test_an_interrupted_search_resumes_unless_its_trials_no_longer_hold(unbuilt, variables, then):
    def interrupted(recipe):
        if len(unbuilt.tried) == 5:
            raise KeyboardInterrupt
        return variables(recipe)

    unbuilt.scratch.write("test.py", "pass")
    with pytest.raises(KeyboardInterrupt):
        unbuilt.bisect(interrupted, *ENDS, workspace=".")
    (journal,) = unbuilt.scratch.root.glob(".cibake/logs/*.json")
    unbuilt.scratch.write("test.py" if then == "an edit" else "output.log", "other")
    if then == "damage":
        journal.write_text("{")
    if then == "gc":
        os.utime(journal, (0, 0))
        assert [each.id for each in old_logs(unbuilt.scratch.project, [], 7) if not each.remove()] == [
            f".cibake/logs/{journal.name}"
        ]
    unbuilt.tried.clear()
    found = unbuilt.bisect(variables, *ENDS, workspace=".", fresh=then == "fresh")
    assert (found.culprits[0].name, found.trials - len(unbuilt.tried)) == ("env.V5", 4 if then == "nothing" else 0)
    assert not journal.exists()


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"bad": "app:1-1"}, "make the same image"),
        ({"bad": "gone.lock"}, "there is no file gone.lock"),
        ({"repeat": 0}, "--repeat 1 or more"),
        ({"timeout": float("nan")}, "cannot be the job's time limit"),
        ({"workspace": "absent"}, "is not a folder"),
        ({"kind": "jenkins"}, "no kind of job"),
        ({"target": "floppy"}, "no target 'floppy'"),
        ({"image": "app"}, "--image would do nothing"),
    ],
)
def test_bad_input_is_refused_before_any_trial(unbuilt, variables, options, said):
    with pytest.raises(api.InputError, match=said):
        unbuilt.bisect(variables, **{"good": ENDS[0], "bad": ENDS[1]} | options)
    assert unbuilt.tried == []
