import ast

from support.breaking import report_of
from support.local_guest import payload, recipe_of

from cibake.base import resources
from cibake.plan.plan import Plan
from cibake.records.finding import Finding
from cibake.records.report import Result
from cibake.rules.checks import required_checks, shipped_checks
from cibake.rules.promotion import objections


def gpu_recipe(*payloads, **options):
    locked = [payload("tool:cmake", "cmake", "3.31.6"), payload("cuda:13", "nvidia-cuda-nvcc", "13.0.88"), *payloads]
    return recipe_of(*locked, versions={"cuda:13": "13.0.2"}, tools={"cmake": "3.31"}, cuda=["13"], **options)


def passes(recipe):
    return [
        Result(suite="any", check=check, subject=subject, status="passed")
        for check, subject in required_checks(Plan(recipe))
    ]


def required(recipe):
    return {result.check for result in passes(recipe)}


def test_a_whole_passing_report_meets_no_objection():
    assert objections(report_of(gpu_recipe(), passes(gpu_recipe())), gpu_recipe()) == []


def test_every_required_check_must_be_there_and_have_run():
    recipe = gpu_recipe()
    results = passes(recipe)
    for index, result in enumerate(results):
        others = results[:index] + results[index + 1 :]
        [absent] = objections(report_of(recipe, others), recipe)
        assert absent.startswith(result.check)
        skipped = result.model_copy(update={"status": "not run", "detail": "too busy"})
        [not_run] = objections(report_of(recipe, [*others, skipped]), recipe)
        assert not_run.endswith("did not run: too busy")


def test_any_failure_is_an_objection_with_its_cause():
    recipe, finding = gpu_recipe(), Finding(problem="no cargo", fix="add it")
    failed = Result(suite="test_ours.py", check="verify/test_ours.py::test_rust", status="failed", findings=[finding])
    assert objections(report_of(recipe, [*passes(recipe), failed]), recipe) == [f"{failed.check} failed: no cargo"]


def test_an_unfinished_report_and_another_targets_are_refused():
    recipe = gpu_recipe()
    assert objections(report_of(recipe, passes(recipe), complete=False), recipe) == [
        "verification did not run to its end"
    ]
    other = report_of(recipe, passes(recipe)).model_copy(update={"target": "wine"})
    assert "sample on wine" in objections(other, recipe)[0]


def test_what_is_required_follows_the_recipe_and_the_target():
    with_compiler = required(gpu_recipe(payload("apt", "g++", "12", "apt")))
    assert with_compiler - required(gpu_recipe()) == {"glibc.floor", "tools.build", "cuda.nvcc", "cuda.link"}
    rehearsal, real = (required(gpu_recipe(os="windows-2022", target=target)) for target in ("wine", "ami"))
    of_a_machine = {"system.account", "system.defender", "system.edge_updater", "system.path"}
    assert real - rehearsal == {"temp.acl", "cuda.run", "tools.path", *of_a_machine}
    assert {"libraries.load", "libraries.vc_runtime", "audit.binaries", "cuda.ptxas"} <= rehearsal


def test_a_gpu_machine_runs_a_kernel_unless_it_only_builds():
    assert required(gpu_recipe(target="ami")) - required(gpu_recipe(target="ami", gpu={"builds_only": True})) == {
        "cuda.run"
    }


def test_with_visual_studio_cuda_is_linked_under_both_generators():
    studio = {"version": "17.14.41", "toolset": "14.44", "sdk": "10.0.26100"}
    locked = payload("vendor:visual_studio", "visual_studio", "17.14.41", "url")
    recipe = gpu_recipe(locked, os="windows-2022", target="ami", visual_studio=studio)
    assert {"cuda.nvcc", "tools.build", "system.visual_studio"} <= required(recipe)
    linked = [result.subject for result in passes(recipe) if result.check == "cuda.link"]
    assert linked == ["CUDA 13.0.2", "CUDA 13.0.2 with Visual Studio 17 2022"]


def test_the_table_lists_exactly_the_shipped_tests():
    suites = {name.partition(".")[0] for name in shipped_checks()}
    tests = {
        f"{suite}.{node.name.removeprefix('test_')}"
        for suite in suites
        for node in ast.parse((resources.SUITES / f"test_{suite}.py").read_text()).body
        if isinstance(node, ast.FunctionDef) and node.name.startswith("test_")
    }
    assert tests == set(shipped_checks())
