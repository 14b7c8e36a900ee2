"""The gate and its probes on this machine's real GPU: healthy, and broken through variables and scratch folders."""

import ctypes

import pytest
from support.fake_driver import ANSWERS, ask
from support.local_guest import local_access
from support.this_gpu import ThisGpu, first_on_the_library_path, gate

from cibake.checks import cuda
from cibake.checks.cuda_project import KERNEL, PROJECT, SQUARES, THREADS
from cibake.checks.tools import judge_project
from cibake.gate.guest import Guest
from cibake.guest.probes.cuda import call_cuda
from cibake.guest.probes.kernel import has_gpu
from cibake.guest.probes.tools import build_project
from cibake.platforms.compatibility import CUDA, GPUS
from cibake.reports.text import explanation

pytestmark = pytest.mark.gpu


@pytest.fixture(scope="module")
def gpu():
    return ThisGpu.find()


@pytest.fixture
def verified(gpu, scratch):
    return lambda recipe=None, **env: gate(scratch.project, recipe or gpu.recipe(), **env)


@pytest.fixture
def stub(gpu, tmp_path):
    (tmp_path / "libcuda.so.1").symlink_to(gpu.prefix / "lib64/stubs/libcuda.so")
    return first_on_the_library_path(tmp_path)


@pytest.fixture
def other_arch(gpu):
    return "90" if gpu.capability.startswith("8.") else "80"


def assert_fails(result, *words):
    assert result.startswith("failed") and all(word in result for word in words), result


def shown(findings):
    return "\n".join(line for each in findings for line in (each.problem, *explanation(each)))


def test_a_healthy_machine_passes(gpu, verified):
    results = verified()
    for check in ("libraries", "components", "nvcc", "link", "nvrtc", "ptxas", "run"):
        assert results[f"cuda.{check}"].startswith("passed"), results[f"cuda.{check}"]
    assert results["cuda.run"] == f"passed: kernels ran on {gpu.name}, and computed the right values"
    assert results["system.driver"].startswith(f"passed: NVIDIA's driver is {gpu.driver},")
    assert has_gpu()


def test_without_nvrtc_the_driver_compiles_the_kernel(gpu, verified):
    assert verified(gpu.recipe(components=["cudart"]))["cuda.run"].startswith(f"passed: a kernel ran on {gpu.name}")


@pytest.mark.parametrize("visible", ["", "99"])
def test_a_hidden_gpu_fails(verified, visible):
    result = verified(CUDA_VISIBLE_DEVICES=visible)["cuda.run"]
    assert_fails(result, "nvidia-smi finds a GPU", f"CUDA_VISIBLE_DEVICES='{visible}'", "unset or correct")


def test_a_stub_ahead_of_the_driver_fails(verified, stub):
    results = verified(**stub)
    assert_fails(results["cuda.run"], "the toolkit's stub", "off the library path")
    assert_fails(results["system.driver"], "stubs/libcuda.so in place of the driver's libcuda.so.1")
    assert results["cuda.libraries"].startswith("passed"), results["cuda.libraries"]


def test_an_image_that_only_builds_may_load_the_stub(gpu, verified, stub):
    results = verified(gpu.recipe(gpu={"builds_only": True}), **stub)
    assert results["cuda.run"].startswith("not run") and "the toolkit's stub" in results["cuda.run"]
    for check in ("system.driver", "cuda.libraries", "cuda.nvcc", "cuda.link", "cuda.nvrtc"):
        assert results[check].startswith("passed"), results[check]


def test_an_empty_driver_library_fails(verified, tmp_path):
    (tmp_path / "libcuda.so.1").touch()
    assert_fails(verified(**first_on_the_library_path(tmp_path))["cuda.run"], f"{tmp_path}/libcuda.so.1", "too short")


def test_a_driver_other_than_the_locked_one_fails(gpu, verified):
    results = verified(gpu.recipe(driver="570.26"))
    assert_fails(results["system.driver"], f"the NVIDIA driver is {gpu.driver}, but the lock has 570.26")


def test_a_program_with_code_for_another_gpu_fails(other_arch):
    def judged(architectures):
        options = [f"-DCMAKE_CUDA_ARCHITECTURES={architectures}", "-DLAUNCH=ON"]
        with Guest(local_access()) as guest:
            built = guest.run(build_project, "cmake", PROJECT, "main", options)
        return shown(map(cuda.explained, judge_project(built, "a kernel", "", "31 squared is 961")))

    assert "neither machine code nor PTX" in judged(f"{other_arch}-real")
    assert judged("75-virtual") == ""


def test_a_kernel_for_another_gpu_or_unknown_to_the_toolkit_fails(gpu, other_arch):
    def judged(arch):
        args = [str(gpu.prefix / "lib64/libnvrtc.so"), KERNEL, arch, "squares", THREADS]
        return shown(cuda.judge_kernel(call_cuda({"": {"call": "launch_source", "args": args}}, [])[""], SQUARES, ""))

    assert "neither machine code nor PTX" in judged(f"sm_{other_arch}")
    assert "use a CUDA release that has code for this GPU" in judged("sm_990")


@pytest.mark.parametrize("case", ANSWERS)
def test_the_real_driver_answers_as_the_fake_does(case):
    assert ask(case, []) == ANSWERS[case].says


def test_the_table_of_errors_has_the_drivers_names():
    driver, name = ctypes.CDLL("libcuda.so.1"), ctypes.c_char_p()
    for number, row in cuda.ERRORS.items():
        if "name" in row:
            assert driver.cuGetErrorName(int(number), ctypes.byref(name)) == 0
            assert name.value.decode() == f"CUDA_ERROR_{row['name']}"


def test_the_compatibility_tables_agree_with_this_machine(gpu):
    words = f"{gpu.name.replace('-', ' ')} "
    assert {row.capability for row in GPUS.families.values() if f" {row.gpu} " in words} <= {gpu.capability}
    newest = ctypes.c_int()
    assert ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(newest)) == 0
    paired = CUDA.release(f"{newest.value // 1000}.{newest.value % 1000 // 10}").driver["linux"]
    assert paired.partition(".")[0] == gpu.driver.partition(".")[0]
    header = (gpu.prefix / "include/crt/host_config.h").read_text()
    assert f"#if __GNUC__ > {CUDA.release(gpu.nvcc).gcc[1]}" in header
