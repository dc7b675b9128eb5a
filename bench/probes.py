"""The measurements of costs.py. Each runs in a process of its own, and prints its figures."""

import ctypes
import gc
import resource
import sys
from collections.abc import Callable
from ctypes import byref, c_float, c_size_t, c_void_p

import numpy as np
import worker
from worker import seconds
from workloads import WORKLOADS, Workload

SMALL = {"saxpy": (4096,), "reduce": (4096,), "sgemm": (64,), "softmax": (16, 256)}
LAUNCHES = 2000


def _best(*sides: Callable[[], object], rounds: int = 7) -> list[float]:
    times = [[*map(seconds, sides)] for _ in range(rounds)]
    return [*map(min, zip(*times, strict=True))]


def first_result(side: str, path: str, name: str) -> list[float]:
    """From reading the code to having the result. Importing the library is not counted."""
    __import__("pyopencl" if side == "pocl" else "cubinkit.runtime")
    if side == "pocl":
        worker.opencl_context(worker.POCL)
    arrays = [np.ones(8192, np.float32), np.zeros(4096, np.float32)]
    work = WORKLOADS[name](*SMALL[name]) if name in SMALL else Workload((16,), (256,), arrays, None)
    results = []

    def run() -> None:
        launch, output = worker.SIDES[side](path, name, work)
        launch()
        results.append(output())

    time = seconds(run)
    if name in SMALL:
        work.check(results[0])
    return [time]


def _driver() -> ctypes.CDLL:
    cuda = ctypes.CDLL("libcuda.so.1")
    assert not cuda.cuInit(0) and not cuda.cuCtxCreate_v2(byref(c_void_p()), 0, 0)
    return cuda


def our_launch(path: str) -> list[float]:
    cuda, module, kernel = _driver(), c_void_p(), c_void_p()
    cuda.cuModuleLoad(byref(module), path.encode())
    cuda.cuModuleGetFunction(byref(kernel), module, b"empty")

    def run() -> None:
        for _ in range(LAUNCHES):
            assert not cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, None, None)
            assert not cuda.cuCtxSynchronize()

    return [_best(run)[0] / LAUNCHES]


def pocl_launch() -> list[float]:
    import pyopencl as cl

    queue = cl.CommandQueue(worker.opencl_context(worker.POCL))
    kernel = cl.Kernel(cl.Program(queue.context, "__kernel void empty() {}").build(), "empty")

    def run() -> None:
        for _ in range(LAUNCHES):
            cl.enqueue_nd_range_kernel(queue, kernel, (1,), (1,)).wait()

    return [_best(run)[0] / LAUNCHES]


def copy() -> list[float]:
    cuda, size, source, target = _driver(), c_size_t(256 << 20), c_void_p(), c_void_p()
    for each in (source, target):
        assert not cuda.cuMemAlloc_v2(byref(each), size) and not cuda.cuMemsetD8_v2(each, 1, size)
    return _best(
        lambda: cuda.cuMemcpyDtoD_v2(target, source, size) or cuda.cuCtxSynchronize(),
        lambda: ctypes.memmove(target, source, size.value),
    )


def sgemm(folder: str, n: int = 1024) -> list[float]:
    from cubinkit import runtime

    cuda, cublas, handle = _driver(), ctypes.CDLL(f"{folder}/libcublas.so.13"), c_void_p()
    a, b = np.random.default_rng(0).random((2, n, n), np.float32)
    arrays = [runtime.to_device(each) for each in (b, a, np.zeros_like(a))]
    x, y, z = (c_void_p(np.asarray(each).ctypes.data) for each in arrays)
    one, zero = byref(c_float(1)), byref(c_float(0))
    assert not cublas.cublasCreate_v2(byref(handle))

    def run() -> None:
        assert not cublas.cublasSgemm_v2(handle, 0, 0, n, n, n, one, x, n, y, n, zero, z, n)
        assert not cuda.cuCtxSynchronize()

    times = [*_best(run), *_best(lambda: a @ b)]
    np.testing.assert_allclose(np.asarray(arrays[2]), a @ b, rtol=1e-4)
    return times


def grids(path: str) -> list[float]:
    works = (WORKLOADS["waves"](n << 18) for n in (10, 1))
    return _best(*(worker.cubinkit(path, "waves", work)[0] for work in works))


def translation(path: str, tier: str) -> list[float]:
    """The seconds, and the kilobytes that the process has at most."""
    from cubinkit import fatbin
    from cubinkit.translate import DeviceModule, translate
    from cubinkit.translate.backends import backend_for
    from cubinkit.translate.contract import Question, Topic, Variant

    (image,) = fatbin.read(path)[0].images
    question = Question(Topic.KERNEL, "", "", tier, "chain", Variant((256, 1, 1)))
    module, backend = DeviceModule([image], image.arch), backend_for(question)
    gc.set_threshold(300_000)  # as in the translator process
    (time,) = _best(lambda: translate(module, "chain", backend), rounds=3)
    return [time, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss]


def empty_launch(path: str, name: str) -> list[float]:
    """From loading a kernel to the end of one warp whose parameters are all zero."""
    cuda, module, kernel, zeros = _driver(), c_void_p(), c_void_p(), bytes(4096)
    parameters = (ctypes.c_char_p * 256)(*[zeros] * 256)

    def run() -> None:
        assert not cuda.cuModuleLoad(byref(module), path.encode())
        assert not cuda.cuModuleGetFunction(byref(kernel), module, name.encode())
        assert not cuda.cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, None, parameters, None)
        assert not cuda.cuCtxSynchronize()

    return [seconds(run)]


if __name__ == "__main__":
    print(*globals()[sys.argv[1]](*sys.argv[2:]))
