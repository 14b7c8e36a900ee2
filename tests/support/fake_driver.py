"""A fake of NVIDIA's driver library, and the answers on which `make test-gpu` compares it with the real one."""

from typing import NamedTuple

from cibake.checks.cuda_project import KERNEL_PTX
from cibake.guest.probes.cuda import call_cuda
from support.breaking import library

# Its "device memory" is host memory, and its one kernel is a loop.
_SOURCE = """
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
typedef unsigned long long Pointer;
typedef unsigned U;
int cuInit(U flags) {
    char *visible = getenv("CUDA_VISIBLE_DEVICES");
    return visible && *visible != '0' ? 100 : INIT;
}
int cuDeviceGet(int *device, int index) { return *device = 0; }
int cuDeviceGetName(char *name, int size, int device) { strcpy(name, "Stand-in"); return 0; }
int cuDeviceGetAttribute(int *value, int which, int device) { *value = which == 75 ? 8 : 6; return 0; }
int cuDevicePrimaryCtxRetain(void **context, int device) { *context = malloc(1); return 0; }
int cuCtxSetCurrent(void *context) { return !context; }
int cuModuleLoadData(char **module, char *image) {
    int major;
    if (sscanf(image, ".version %d", &major) != 1) return 200;
    *module = strdup(image);
    return major > 9 ? 222 : 0;
}
int cuModuleGetFunction(char **function, char *module, char *name) {
    return (*function = strstr(module, name)) ? 0 : 500;
}
int cuMemAlloc_v2(Pointer *memory, size_t size) { *memory = (Pointer)malloc(size); return 0; }
int cuMemcpyHtoD_v2(Pointer to, void *from, size_t size) { memcpy((void *)to, from, size); return 0; }
int cuMemcpyDtoH_v2(void *to, Pointer from, size_t size) { memcpy(to, (void *)from, size); return 0; }
int cuCtxSynchronize(void) { return 0; }
int cuLaunchKernel(void *f, U gx, U gy, U gz, U x, U y, U z, U shared, void *stream, void **parameters, void **extra) {
    for (U thread = 0; thread < x * WORKS; thread++) (*(int **)parameters[0])[thread] = thread * thread;
    return stream || extra;
}
"""


class Launch(NamedTuple):
    ptx: str
    kernel: str
    says: object  # the values, or the error


ANSWERS = {
    "a kernel": Launch(KERNEL_PTX, "squares", [0, 1, 4, 9]),
    "no such kernel": Launch(KERNEL_PTX, "cubes", "cuModuleGetFunction returned error 500"),
    "newer PTX": Launch(KERNEL_PTX.replace("6.3", "99.0"), "squares", "cuModuleLoadData returned error 222"),
    "no PTX": Launch("words", "squares", "cuModuleLoadData returned error 200"),
}


def build(folder, init=0, works=1):
    library(folder / "libcuda.so.1", f"#define INIT {init}\n#define WORKS {works}\n{_SOURCE}")


def launch(case, folders):
    return call_cuda({"": {"call": "launch_ptx", "args": [*ANSWERS[case][:2], 4]}}, list(map(str, folders)))[""]


def ask(case, folders):
    answer = launch(case, folders)
    return answer["error"] or answer["result"]
