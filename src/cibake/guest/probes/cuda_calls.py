"""What `cuda` runs in its child processes. It stands alone, and imports nothing of ours."""

import ctypes
import json
import os
import sys
from collections.abc import Callable
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from typing import TypedDict

MARK = "@cibake "
_DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
_STUB_LIBRARY, _NO_DEVICE = 34, 100
_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76


class CudaError(Exception):
    pass


class Gpu(TypedDict, total=False):
    absent: str | None  # why there is none
    name: str
    capability: str


def report(function: Callable[..., object], *args: object) -> None:
    try:
        answer = {"result": function(*args), "error": None}
    except (CudaError, OSError, AttributeError) as error:
        answer = {"result": None, "error": str(error)}
    sys.stdout.write(f"\n{MARK}{json.dumps(answer)}\n")


def _open(name: str) -> ctypes.CDLL:
    return ctypes.CDLL(name, winmode=0)  # an ordinary program's search, with PATH, in place of Python's


def _call(library: ctypes.CDLL, function: str, *args: object) -> None:
    if status := getattr(library, function)(*args):
        raise CudaError(f"{function} returned error {status}")


def _number(library: ctypes.CDLL, function: str, *args: object) -> int:
    value = c_int()
    _call(library, function, *args, byref(value))
    return value.value


def version(name: str, function: str) -> str:
    """A library's version, asked for in whichever of NVIDIA's ways `function` follows. With none, it only loads."""
    library = _open(name)
    if not function:
        return ""
    if function == "nppGetLibVersion":
        library.nppGetLibVersion.restype = ctypes.POINTER(c_int)
        return ".".join(map(str, library.nppGetLibVersion()[:3]))
    if function == "ncclGetVersion":
        number = _number(library, function)
        return f"{number // 10000}.{number // 100 % 100}.{number % 100}"
    if function == "cudaRuntimeGetVersion":
        number = _number(library, function)
        return f"{number // 1000}.{number % 1000 // 10}"
    if function == "nvrtcVersion":
        major = c_int()
        minor = _number(library, function, byref(major))
        return f"{major.value}.{minor}"
    return ".".join(str(_number(library, function, part)) for part in range(3))


def _compile(name: str, source: str, arch: str, product: str) -> bytes:
    nvrtc, program = _open(name), c_void_p()

    def fetch(what: str) -> bytes:
        size = c_size_t()
        _call(nvrtc, f"nvrtcGet{what}Size", program, byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        _call(nvrtc, f"nvrtcGet{what}", program, buffer)
        return buffer.raw

    _call(nvrtc, "nvrtcCreateProgram", byref(program), source.encode(), b"kernel.cu", 0, None, None)
    options = (c_char_p * 1)(f"--gpu-architecture={arch}".encode())
    if status := nvrtc.nvrtcCompileProgram(program, 1, options):
        log = fetch("ProgramLog").rstrip(b"\0").decode(errors="replace")
        raise CudaError(f"nvrtcCompileProgram returned error {status}\n{log}")
    return fetch(product)


def compile_to_ptx(nvrtc: str, source: str, arch: str) -> str:
    return _compile(nvrtc, source, arch, "PTX").rstrip(b"\0").decode()


def find_gpu() -> Gpu:
    """The first GPU, or what keeps a program from seeing one. Any other failure of the driver is an error."""
    try:
        driver = _open(_DRIVER)
    except OSError as error:
        if isinstance(error, FileNotFoundError) or str(error).startswith(f"{_DRIVER}: cannot open"):
            return {"absent": f"this machine has no NVIDIA driver ({_DRIVER})"}
        return {"absent": f"{_DRIVER} does not load ({error})"}
    status = driver.cuInit(0)
    if status == _STUB_LIBRARY:
        return {"absent": f"{_DRIVER} is the toolkit's stub (cuInit returned error {status})"}
    if status == _NO_DEVICE:
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        among = "" if visible is None else f" with CUDA_VISIBLE_DEVICES='{visible}'"
        return {"absent": f"the NVIDIA driver finds no GPU{among} (cuInit returned error {status})"}
    if status:
        raise CudaError(f"cuInit returned error {status}")
    device, name, major, minor = c_int(), ctypes.create_string_buffer(256), c_int(), c_int()
    _call(driver, "cuDeviceGet", byref(device), 0)
    _call(driver, "cuDeviceGetName", name, len(name), device)
    _call(driver, "cuDeviceGetAttribute", byref(major), _CAPABILITY_MAJOR, device)
    _call(driver, "cuDeviceGetAttribute", byref(minor), _CAPABILITY_MINOR, device)
    return {"absent": None, "name": name.value.decode(errors="replace"), "capability": f"{major.value}{minor.value}"}


def count_devices(name: str) -> int:
    """Fails if the driver is too old for this runtime."""
    return _number(_open(name), "cudaGetDeviceCount")


def launch_source(nvrtc: str, source: str, arch: str, kernel: str, threads: int) -> list[int]:
    # Machine code, since a driver may be new enough for this toolkit and still too old for its PTX.
    return _launch(_compile(nvrtc, source, arch, "CUBIN"), kernel, threads)


def launch_ptx(ptx: str, kernel: str, threads: int) -> list[int]:
    return _launch(ptx.encode(), kernel, threads)


def _launch(image: bytes, kernel: str, threads: int) -> list[int]:
    """Run a kernel that fills an array with an int for each thread, and return the array."""
    driver = _open(_DRIVER)
    device, context, module, function, memory = c_int(), c_void_p(), c_void_p(), c_void_p(), c_uint64()
    values = (c_int * threads)()
    size = c_size_t(ctypes.sizeof(values))
    _call(driver, "cuInit", 0)
    _call(driver, "cuDeviceGet", byref(device), 0)
    _call(driver, "cuDevicePrimaryCtxRetain", byref(context), device)
    _call(driver, "cuCtxSetCurrent", context)
    _call(driver, "cuModuleLoadData", byref(module), image)
    _call(driver, "cuModuleGetFunction", byref(function), module, kernel.encode())
    _call(driver, "cuMemAlloc_v2", byref(memory), size)
    _call(driver, "cuMemcpyHtoD_v2", memory, values, size)
    parameters = (c_void_p * 1)(ctypes.addressof(memory))
    _call(driver, "cuLaunchKernel", function, 1, 1, 1, threads, 1, 1, 0, None, parameters, None)
    _call(driver, "cuCtxSynchronize")
    _call(driver, "cuMemcpyDtoH_v2", values, memory, size)
    return list(values)
