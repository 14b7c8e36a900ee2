"""Each CUDA toolkit is whole, compiles a kernel and, given a GPU, runs it."""

import inspect
import re
from collections.abc import Callable
from functools import partial
from typing import ParamSpec, TypeVar

import pytest

from cibake.base.words import some
from cibake.checks import cuda, cuda_project
from cibake.checks.cuda_project import ARCH, KERNEL, KERNEL_PTX, PROJECT, SQUARES, THREADS
from cibake.checks.library import Inventory
from cibake.checks.tools import judge_project
from cibake.gate.fixtures import Expect
from cibake.gate.guest import Guest
from cibake.gate.head_start import head_start
from cibake.guest.probes import cuda_calls
from cibake.guest.probes.cuda import ask_versions, assemble, call_cuda, examine_driver, find_files
from cibake.guest.probes.facts import CudaAnswer, CudaCall, Project
from cibake.guest.probes.tools import build_project
from cibake.plan.machine import BuildTools
from cibake.plan.plan import Plan, Toolkit
from cibake.rules.checks import shipped_checks

Args = ParamSpec("Args")
T = TypeVar("T")


def library_path(plan: Plan, toolkit: Toolkit) -> list[str]:
    """A job must point at any toolkit but the default one."""
    folders = toolkit.path if plan.windows else [plan.join(toolkit.prefix, "lib64")]
    return [] if toolkit.default else folders


def building(
    plan: Plan,
    toolkit: Toolkit,
    arch: str = ARCH,
    *more: str,
    files: dict[str, str] = PROJECT,
    visual_studio: BuildTools | None = None,
) -> partial[Project]:
    options = [f"-DCMAKE_CUDA_ARCHITECTURES={arch}-real", *more]
    if visual_studio:
        cuda_version = ".".join(toolkit.version.split(".")[:2])
        toolset = visual_studio.for_cuda(toolkit.version).generator_toolset
        options += [f"-G{visual_studio.generator}", f"-T{toolset},cuda={cuda_version}"]
        options += ["-Ax64", f"-DCMAKE_SYSTEM_VERSION={visual_studio.sdk}.0"]
    elif not toolkit.default:
        options.append(f"-DCMAKE_CUDA_COMPILER={toolkit.nvcc}")
    studio = None if visual_studio else plan.visual_studio
    vcvars = plan.env[studio.for_cuda(toolkit.version).variable] if studio else None
    return partial(build_project, "cmake", files, "main", options, library_path(plan, toolkit), vcvars)


def linking(plan: Plan, subject: tuple[Toolkit, BuildTools | None]) -> partial[Project]:
    toolkit, visual_studio = subject
    return building(plan, toolkit, files=cuda_project.project_files(toolkit), visual_studio=visual_studio)


class Kit:
    """One toolkit, used as a job would use it."""

    def __init__(self, toolkit: Toolkit, guest: Guest, plan: Plan, inventory: Inventory) -> None:
        self.toolkit, self.guest = toolkit, guest
        [payload] = [payload for payload in inventory.payloads if payload.name == f"CUDA {toolkit.version}"]
        self.components = cuda.components_of(toolkit, inventory.of(payload))
        self.fix = cuda.damage_fix(toolkit)
        self.folders = library_path(plan, toolkit)

    def call(self, function: Callable[Args, T], *args: Args.args, **kwargs: Args.kwargs) -> CudaAnswer[T]:
        task = CudaCall(call=function.__name__, args=[*inspect.signature(function).bind(*args, **kwargs).args])
        return self.guest.run(call_cuda, {"one": task}, self.folders)["one"]

    def library(self, name: str) -> str | None:
        return self.components[name].library if name in self.components else None

    def assemble(self, ptx: str) -> CudaAnswer[int]:
        assert self.toolkit.nvcc
        ptxas = re.sub(r"nvcc(?=(\.exe)?$)", "ptxas", self.toolkit.nvcc)
        return self.guest.run(assemble, ptxas, ptx, f"sm_{ARCH}")


@pytest.fixture
def kit(subject: Toolkit, guest: Guest, plan: Plan, inventory: Inventory) -> Kit:
    return Kit(subject, guest, plan, inventory)


def test_libraries(subject: Toolkit, kit: Kit, expect: Expect) -> None:
    components = list(kit.components.values())
    calls = {
        each.name: CudaCall(call="version", args=[each.library, each.version_call])
        for each in components
        if each.library
    }
    answers = kit.guest.run(call_cuda, calls, kit.folders)
    told = {name: answer["result"] or "(no version given)" for name, answer in answers.items()}
    versions = some((f"{name} {version}" for name, version in told.items()), 10)
    exercised = f"called {versions}, each found by its name" if components else "it has no library to call"
    expect(cuda.judge_components(subject, components, answers), exercised)


def test_components(subject: Toolkit, kit: Kit, plan: Plan, expect: Expect) -> None:
    places = kit.guest.run(find_files, subject.prefix, cuda.wanted_files(subject, plan.spec.family))
    answers = kit.guest.run(ask_versions, cuda.programs_among(places), kit.folders)
    ran = f"; {some(answers, 10)} ran" if answers else ""
    expect(cuda.judge_files(subject, places, answers), f"found the files of {some(cuda.parts_of(subject), 10)}{ran}")


@head_start(building)
def test_nvcc(subject: Toolkit, gathered: Project, expect: Expect) -> None:
    fix = f"use a compiler that this nvcc accepts; else {cuda.damage_fix(subject)}"
    findings = judge_project(gathered, "a CUDA project", fix, "started")
    expect(findings, f"nvcc {subject.nvcc_version} compiled a kernel through CMake, and the program started")


@head_start(linking)
def test_link(subject: tuple[Toolkit, BuildTools | None], gathered: Project, expect: Expect) -> None:
    toolkit, visual_studio = subject
    parts = some(["cudart", *cuda_project.linked(toolkit)], 10)
    fix = f"see that each component has its headers and its library to link to; else {cuda.damage_fix(toolkit)}"
    project = f"a project that links to {parts}" + (f", with {visual_studio.generator}" if visual_studio else "")
    findings = judge_project(gathered, project, fix, cuda_project.PRINTS)
    expect(findings, f"CMake built a program that calls {parts}; it ran")


def test_nvrtc(subject: Toolkit, kit: Kit, expect: Expect) -> None:
    nvrtc = kit.library("nvrtc")
    expect([] if nvrtc else [cuda.absent(subject, kit.components["nvrtc"])])
    assert nvrtc
    ptx = kit.call(cuda_calls.compile_to_ptx, nvrtc, KERNEL, f"compute_{ARCH}")
    expect(cuda.judge_answer(ptx, "NVRTC cannot compile a kernel", kit.fix), "NVRTC compiled a kernel to PTX")
    if subject.nvcc and ptx["result"] is not None:
        findings = cuda.judge_answer(kit.assemble(ptx["result"]), "ptxas cannot assemble what NVRTC compiled", kit.fix)
        expect(findings, "NVRTC compiled a kernel to PTX, and ptxas made a cubin of it")


def test_ptxas(subject: Toolkit, kit: Kit, expect: Expect) -> None:
    cubin = kit.assemble(KERNEL_PTX)
    findings = cuda.judge_answer(cubin, f"the ptxas of CUDA {subject.version} cannot assemble a kernel", kit.fix)
    expect(findings, f"ptxas assembled a kernel for sm_{ARCH}")


def test_run(subject: Toolkit, kit: Kit, plan: Plan, expect: Expect) -> None:
    found = kit.call(cuda_calls.find_gpu)
    fix = "install a driver that matches its kernel module"
    expect(cuda.judge_answer(found, "the NVIDIA driver does not start", fix))
    assert found["result"]
    if why := found["result"]["absent"]:
        if not plan.spec.gpu.builds_only:
            expect(cuda.judge_unseen_gpu(why, kit.guest.run(examine_driver)["smi"]))
        pytest.skip(f"needs a GPU, and {why}")
    gpu, arch = found["result"]["name"], found["result"]["capability"]
    fix = f"install a driver that supports CUDA {subject.version}"
    if cudart := kit.library("cudart"):
        expect(cuda.judge_answer(kit.call(cuda_calls.count_devices, cudart), f"{cudart} cannot use {gpu}", fix))
    if nvrtc := kit.library("nvrtc"):
        launched = kit.call(cuda_calls.launch_source, nvrtc, KERNEL, f"sm_{arch}", "squares", THREADS)
    else:
        launched = kit.call(cuda_calls.launch_ptx, KERNEL_PTX, "squares", THREADS)
    expect(cuda.judge_kernel(launched, SQUARES, gpu), f"a kernel ran on {gpu}, and computed the right values")
    if subject.nvcc and not shipped_checks()["cuda.nvcc"].obstacle(plan):
        build = building(plan, subject, arch, "-DLAUNCH=ON")
        built = kit.guest.run(build.func, *build.args)
        findings = judge_project(built, f"a kernel for {gpu}", fix, "31 squared is 961")
        expect(map(cuda.explained, findings), f"kernels ran on {gpu}, and computed the right values")
