"""The driver's calls, as programs make them: streams, graphs, memory, devices and older hosts."""

import re
import sys

import pytest

from cubinkit.runtime.environment import DRIVER

from support.toolkit import (
    CUDA,
    FIXTURES,
    REPOSITORY,
    SASS_ONLY,
    build_program,
    cubin_run,
    nvcc,
    run,
)

HOSTS = FIXTURES / "hosts"


def passes(*args):
    done = cubin_run(*args, timeout=120)
    assert (done.returncode, done.stdout) == (0, "ok\n"), done.stderr


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("streams", []),
        ("graphs", []),
        ("processes", []),
        ("rules", []),
        ("conditionals", []),
        ("resources", ["--threads", "2"]),
        ("memory", ["--memory", "64M"]),
    ],
)
def test_program(name, options, built):
    passes(*options, built(HOSTS / f"{name}.cu"))


@pytest.mark.parametrize("code", ["sass", "ptx"])
def test_two_devices(code, tmp_path):
    passes("--devices", 2, build_program(HOSTS / "devices.cu", tmp_path / "devices", code=code))


def test_the_grid_barrier_of_the_device_runtime(tmp_path):
    passes(build_program(HOSTS / "grid_calls.cu", tmp_path / "grid", "-rdc=true"))


def test_per_thread_default_streams(tmp_path):
    passes(build_program(HOSTS / "streams.cu", tmp_path / "own", "-default-stream=per-thread"))


@pytest.mark.parametrize("sm", [75, 80, 86, 87, 89, 90, 100, 103, 110, 120])
def test_occupancy_is_the_calculator_s(sm, built):
    passes("--arch", f"sm_{sm}", built(HOSTS / "occupancy.cu"))


@pytest.mark.parametrize("loading", ["LAZY", "EAGER"])
@pytest.mark.parametrize("runtime", ["libcudart.so.11.0", "libcudart.so.12", "libcudart.so.13"])
def test_each_runtime_launches_and_resets(runtime, loading, tmp_path):
    source = """__device__ int step = 3;
    extern "C" __global__ void advance(int* out) {
      out[threadIdx.x] = threadIdx.x * step, __syncthreads(), step = 9;
    }"""
    image = nvcc(source, tmp_path / "k.fatbin", "-fatbin", *SASS_ONLY)
    (library,) = CUDA.parent.glob(f"*/lib/{runtime}")
    command = sys.executable, HOSTS / "old_runtime.py", library, image
    done = cubin_run(*command, env={"CUDA_MODULE_LOADING": loading})
    assert done.stdout == "0 3 6 9 9\n" * 2, done.stderr


FIND_DEVICES = """
import ctypes, pynvml
pynvml.nvmlInit()
cuda, count, place = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), ctypes.create_string_buffer(20)
status = cuda.cuInit(0) or cuda.cuDeviceGetCount(ctypes.byref(count))
print(status, pynvml.nvmlDeviceGetCount(), end="")
for ordinal in range(count.value):
    cuda.cuDeviceGetPCIBusId(place, 20, ordinal)
    device = pynvml.nvmlDeviceGetHandleByPciBusId(place.value)
    assert pynvml.nvmlDeviceGetMemoryInfo(device).total == 3 << 29
    assert pynvml.nvmlDeviceGetCudaComputeCapability(device) == (8, 9)
    print("", pynvml.nvmlDeviceGetIndex(device), end="")
"""


@pytest.mark.parametrize(
    ("visible", "found"),
    [(None, "0 3 0 1 2"), ("2,0", "0 3 2 0"), ("1,7,0", "0 3 1"), ("", "100 3")],
)
def test_nvml_and_the_visible_devices(visible, found):
    options = "--devices", 3, "--memory", "1.5G", "--arch", "sm_89"
    env = {} if visible is None else {"CUDA_VISIBLE_DEVICES": visible}
    done = cubin_run(*options, sys.executable, "-c", FIND_DEVICES, env=env)
    assert done.stdout == found, done.stderr


@pytest.mark.parametrize("size", ["lots", "0", "-1G", "1e99", "9" * 30])
def test_a_bad_size_is_named(size):
    done = cubin_run("--memory", size, "true")
    assert done.returncode == 2 and f"'{size}' is not a size" in done.stderr


def test_a_program_links_against_our_folder_and_needs_the_usual_name(tmp_path):
    source, program = tmp_path / "link.cpp", tmp_path / "link"
    source.write_text("#include <cuda.h>\nint main() { return cuInit(0); }")
    built = run("c++", f"-I{CUDA}/include", source, f"-L{DRIVER.parent}", "-lcuda", "-o", program)
    assert (built.returncode, built.stderr) == (0, "")
    assert "[libcuda.so.1]" in run("readelf", "-d", program).stdout
    assert cubin_run(program).returncode == 0


FAILING_CALLS = """
from ctypes import *
cuda, context, found, size = CDLL("libcuda.so.1"), c_void_p(), c_void_p(), c_size_t
cuda.cuCtxGetDevice(byref(found)), cuda.cuCtxSynchronize()
cuda.cuInit(0), cuda.cuCtxGetDevice(byref(found)), cuda.cuMemAlloc_v2(byref(found), size(8))
cuda.cuCtxCreate_v2(byref(context), 0, 3), cuda.cuCtxCreate_v2(byref(context), 0, 0)
cuda.cuPointerGetAttribute(byref(found), 2, byref(found))
cuda.cuMemAlloc_v2(byref(found), size(3 << 20)), cuda.cuMemAllocManaged(byref(found), size(8), 0)
cuda.cuMemAlloc_v2(byref(found), size(8)), cuda.cuMemcpyHtoD_v2(found, bytes(12), size(12))
"""


def test_verbose_mode_says_why_a_call_fails_and_leaves_out_probes():
    command = "--memory", "2M", sys.executable, "-c", FAILING_CALLS
    assert cubin_run(*command).stderr == ""
    lines = re.sub(r"0x\w+", "X", cubin_run("-v", *command).stderr).splitlines()
    assert [line.removeprefix("cubinkit: ").replace("CUDA_ERROR_", "") for line in lines] == [
        "cuCtxSynchronize returns NOT_INITIALIZED: cuInit has not been called",
        "cuMemAlloc_v2 returns INVALID_CONTEXT: this thread has no current context",
        "cuCtxCreate_v2 returns INVALID_DEVICE: there is no device 3 among the 1 that are visible",
        "cuMemAlloc_v2 returns OUT_OF_MEMORY: it needs 3145728 bytes, and 2097152 of 2097152 "
        "are free",
        "cuMemAllocManaged returns INVALID_VALUE: the flags must be CU_MEM_ATTACH_GLOBAL or "
        "CU_MEM_ATTACH_HOST",
        "cuMemcpyHtoD_v2 returns INVALID_VALUE: the range ends 4 bytes past the end of the device "
        "allocation of 8 bytes at X",
    ]


@pytest.mark.parametrize(("options", "status"), [(["--cubinkit"], 0), ([], 1)])
def test_the_pytest_option(options, status, tmp_path):
    (tmp_path / "test_it.py").write_text(
        "import ctypes\n"
        "def test_it():\n"
        "    assert ctypes.CDLL('libcuda.so.1').cuInit(0) == 0\n"
        f"    assert {str(DRIVER.resolve())!r} in open('/proc/self/maps').read()\n"
    )
    done = run(sys.executable, "-m", "pytest", *options, cwd=tmp_path)
    assert done.returncode == status and ("1 failed" if status else "1 passed") in done.stdout


def test_a_sample_of_cublas():
    tests = REPOSITORY / "tests/acceptance/test_cublas.py"
    chosen = "gemv and 1-f4 or 256-0-0-f2 or 67-131-45-1-0-f4 or cublaslt and f8"
    done = run(sys.executable, "-m", "pytest", "--cubinkit", tests, "-k", chosen)
    assert "4 passed" in done.stdout, done.stdout
