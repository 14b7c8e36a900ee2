"""What CUDA's libraries may say on a healthy image, and what their errors mean."""

import pytest
from support.local_guest import recipe_of

from cibake.checks import cuda
from cibake.checks.audit import soften
from cibake.plan.plan import Plan
from cibake.records.finding import Finding


@pytest.mark.parametrize(
    ("file", "severity"),
    [
        ("lib/libcufile_rdma.so.1", "warning"),
        ("compute-sanitizer/libTreeLauncherTargetInjection.so", "warning"),
        ("lib/libcufile.so.0", "error"),
        ("compute-sanitizer/libsanitizer-public.so", "error"),
    ],
)
def test_only_those_for_a_tool_or_rdma_hardware_may_fail_to_load(file, severity):
    finding = Finding(problem="will not load", fix="", file=f"/usr/local/cuda-12.8/{file}")
    assert soften(finding, Plan(recipe_of())).severity == severity


def answer(error):
    return {"result": None, "error": error, "ran": None}


@pytest.mark.parametrize(("error", "fails"), [(34, False), (35, False), (100, False), (999, True)])
def test_cuda_11s_runtime_need_not_tell_its_version_without_a_driver_or_with_the_stub(error, fails):
    [toolkit] = Plan(recipe_of(cuda=["11.8.0"], versions={"cuda:11.8.0": "11.8.0"})).toolkits
    runtime = cuda.Component("cudart", "libcudart.so.11.0", "cudaRuntimeGetVersion", "11.8.89")
    answers = {"cudart": answer(f"cudaRuntimeGetVersion returned error {error}")}
    assert bool(cuda.judge_components(toolkit, [runtime], answers)) == fails


@pytest.mark.parametrize(
    ("error", "fix"),
    [
        ("cudaGetDeviceCount returned error 34", "take the stubs' folder off"),
        ("cuInit returned error 803", "from one release"),
        (
            "nvrtcCompileProgram returned error 5\nnvrtc: error: invalid value for --gpu-architecture (-arch)",
            "has code",
        ),
        ("cublasGetProperty returned error 34", "the general fix"),
    ],
)
def test_an_error_of_cudas_gets_its_own_fix(error, fix):
    assert fix in cuda.judge_answer(answer(error), "it fails", "the general fix")[0].fix
