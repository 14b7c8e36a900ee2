"""What the CUDA checks compile: a kernel, and a CMake project that calls each component and needs no GPU."""

from cibake.checks.cuda import parts_of
from cibake.plan.plan import Toolkit
from cibake.platforms.compatibility import CUDA_PARTS

PRINTS = "every component answered"

_LISTS = """\
cmake_minimum_required(VERSION 3.18)
set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
project(probe CUDA CXX)
find_package(CUDAToolkit REQUIRED)
{find}
add_executable(main main.cpp kernel.cu)
target_link_libraries(main CUDA::cudart {libraries})
"""
_FIND = 'find_library({name} {library} HINTS "${{CUDAToolkit_LIBRARY_DIR}}" REQUIRED)'
# C as well as C++. With no driver, CUDA 13's runtime on Windows answers nothing, not even an error's name.
_MAIN = """\
#include <stdio.h>
#include <cuda_runtime.h>
{includes}
#define CALL(call) if ((status = (int)(call))) return printf("%s gave %d\\n", #call, status), 1;
int main(void) {{
    int number = 0, status = 0;
    cudaRuntimeGetVersion(&number);
{calls}
    puts("{prints}");
    return 0;
}}
"""


def linked(toolkit: Toolkit) -> list[str]:
    """Besides the runtime."""
    return [name for name in parts_of(toolkit) if CUDA_PARTS[name].link]


def project_files(toolkit: Toolkit) -> dict[str, str]:
    parts = [(name, row, row.link) for name in linked(toolkit) if (row := CUDA_PARTS[name]).link]
    includes = "\n".join(f"#include <{row.header}>" for _, row, _ in parts)
    calls = "\n".join(f"    CALL({link.call})" for _, _, link in parts)
    find = "\n".join(_FIND.format(name=name, library=row.library) for name, row, link in parts if not link.target)
    libraries = " ".join(link.target or f"${{{name}}}" for name, _, link in parts)
    return {
        "CMakeLists.txt": _LISTS.format(find=find, libraries=libraries),
        "main.cpp": _MAIN.format(includes=includes, calls=calls, prints=PRINTS),
        "kernel.cu": "__global__ void clear(int* out) { out[threadIdx.x] = 0; }\n",
    }


ARCH = "75"  # Turing: CUDA 10 to 13 all compile for it
THREADS = 32
SQUARES = [thread * thread for thread in range(THREADS)]
KERNEL = 'extern "C" __global__ void squares(int* out) { out[threadIdx.x] = threadIdx.x * threadIdx.x; }\n'

# The same kernel, for a toolkit without NVRTC.
KERNEL_PTX = """\
.version 6.3
.target sm_75
.address_size 64
.visible .entry squares(.param .u64 out) {
    .reg .u32 %thread, %square;
    .reg .u64 %place, %offset;
    ld.param.u64 %place, [out];
    mov.u32 %thread, %tid.x;
    mul.lo.u32 %square, %thread, %thread;
    mul.wide.u32 %offset, %thread, 4;
    add.u64 %place, %place, %offset;
    st.u32 [%place], %square;
    ret;
}
"""

# It links to the shared runtime: a toolkit that the loader cannot find builds well, and its programs do not start.
PROJECT = {
    "CMakeLists.txt": """\
cmake_minimum_required(VERSION 3.18)
set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
project(probe CUDA)
add_executable(main main.cu)
if(LAUNCH)
  target_compile_definitions(main PRIVATE LAUNCH)
endif()
""",
    "main.cu": "#include <cstdio>\n"
    + KERNEL
    + """
int main() {
    int values[32] = {0}, *memory = nullptr;
    std::puts("started");
#ifdef LAUNCH
    cudaError_t status = cudaMalloc(&memory, sizeof values);
    if (!status) {
        squares<<<1, 32>>>(memory);
        status = cudaGetLastError();
    }
    if (!status) status = cudaMemcpy(values, memory, sizeof values, cudaMemcpyDeviceToHost);
    if (status) std::printf("the launch returned error %d: %s\\n", status, cudaGetErrorString(status));
    else std::printf("31 squared is %d\\n", values[31]);
    return status != cudaSuccess;
#endif
}
""",
}
