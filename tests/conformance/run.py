"""Building the cases with ptxas, and running them through a driver or on the interpreter."""

import ctypes

import numpy as np

from .case import BLOCK_STEP, CASES, THREADS, inputs
from support.opencl import open_on_opencl
from support.toolkit import CUDA, OLD_PTXAS, carried, succeed

# The interpreter is slow, so it gets two warps of edge values and one of random ones.
INTERPRETED_WARPS = (1, 3, 7)


def build(names, sm, level, folder):
    """A cubin in which kernel `k<i>` is case `names[i]`; or without a level, its PTX."""
    target, old = f"sm_{sm}{'a' * (sm >= 90)}", sm < 75
    kernels = (CASES[name].kernel(f"k{index}") for index, name in enumerate(names))
    head = f".version {'8.8' if old else '9.0'}\n.target {target}\n.address_size 64"
    (source := folder / "cases.ptx").write_text("\n".join([head, *kernels]))
    if level is None:
        return source.read_bytes()
    ptxas = OLD_PTXAS if old else CUDA / "bin/ptxas"
    succeed(ptxas, f"-arch={target}", f"-O{level}", source, "-o", folder / "cases.cubin")
    return (folder / "cases.cubin").read_bytes()


def carry(image, sm, folder):
    """The PTX that cubinkit makes of a cubin or, with `sm`, what ptxas makes of that."""
    (source := folder / "source.cubin").write_bytes(image)
    return carried(source, sm, "--skip-refused").read_bytes()


def rows_for(name):
    """A row for each source, and then an empty one for each result."""
    return np.array([*inputs(name), *[[0] * THREADS] * len(CASES[name].results)], np.uint64)


class Driver:
    """Whatever `libcuda.so.1` is: a GPU's, or ours under `cubin-run`.

    Each of the `blocks` does the same work in memory of its own, and must give the same bits.
    """

    def __init__(self, blocks=1):
        self._blocks = blocks
        self._library, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
        self._call("cuInit", 0)
        self._call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        self._call("cuCtxSetCurrent", context)
        major, minor = ctypes.c_int(), ctypes.c_int()
        self._call("cuDeviceComputeCapability", ctypes.byref(major), ctypes.byref(minor), 0)
        self.sm = 10 * major.value + minor.value
        self._buffers = [ctypes.c_uint64(), ctypes.c_uint64()]
        for buffer in self._buffers:
            self._call("cuMemAlloc_v2", ctypes.byref(buffer), ctypes.c_size_t(blocks * BLOCK_STEP))

    def _call(self, function, *args):
        if code := getattr(self._library, function)(*args):
            raise RuntimeError(f"{function} returned {code}")

    def load(self, image):
        self._call("cuModuleLoadData", ctypes.byref(module := ctypes.c_void_p()), image)
        return module

    def run(self, module, kernel, name):
        copies, function = np.array([rows_for(name)] * self._blocks), ctypes.c_void_p()
        size, start = ctypes.c_size_t(copies[0].nbytes), self._buffers[0].value
        places = [
            (ctypes.c_uint64(start + block * BLOCK_STEP), rows.ctypes.data_as(ctypes.c_void_p))
            for block, rows in enumerate(copies)
        ]
        parameters = (ctypes.c_void_p * 2)(*map(ctypes.addressof, self._buffers))
        self._call("cuModuleGetFunction", ctypes.byref(function), module, kernel.encode())
        for device, host in places:
            self._call("cuMemcpyHtoD_v2", device, host, size)
        shape = self._blocks, 1, 1, THREADS, 1, 1
        self._call("cuLaunchKernel", function, *shape, 0, None, parameters, None)
        for device, host in places:
            self._call("cuMemcpyDtoH_v2", host, device, size)
        for block, row, thread in np.argwhere(copies != copies[0]):
            first, other = copies[0, row, thread], copies[block, row, thread]
            raise RuntimeError(f"thread {thread}: {first:#x}, but {other:#x} in block {block}")
        return copies[0, len(CASES[name].sources) :], range(THREADS)


class Cross:
    """An object for some CPU, under qemu."""

    def __init__(self, toolchain, sm, folder):
        self.toolchain, self.sm, self.folder = toolchain, sm, folder

    def load(self, image):
        (binary := self.folder / "cases.bin").write_bytes(image)
        return self.toolchain.open(binary, "--arch", self.sm)

    def run(self, launcher, kernel, name):
        rows = rows_for(name)
        launcher.launch(kernel, [1], [THREADS], rows, np.zeros(64 * THREADS, np.uint8))
        return rows[len(CASES[name].sources) :], range(THREADS)


class Refused(Exception):
    """A target has declined a case, which is no wrong result."""


class Exported(Cross):
    """What a GPU target writes, on OpenCL."""

    def __init__(self, way, sm, folder):
        self.way, self.sm, self.folder = way, sm, folder

    def load(self, image):
        (binary := self.folder / "cases.bin").write_bytes(image)
        return open_on_opencl(self.way, binary, "--arch", self.sm, "--skip-refused")

    def run(self, exported, kernel, name):
        if kernel not in exported.kernels:
            raise Refused
        return super().run(exported, kernel, name)


class Interpreter:
    def __init__(self, sm):
        self.sm = sm

    def load(self, image):
        from cubinkit import fatbin
        from cubinkit.translate.modules.choice import DeviceModule

        return DeviceModule(fatbin.scan(image)[0].images, fatbin.Arch(self.sm)).main

    def run(self, build, kernel, name):
        from cubinkit.ir.verify import verify

        from support.engines import interpreted, optimize

        threads = [32 * warp + lane for warp in INTERPRETED_WARPS for lane in range(32)]
        rows, program = rows_for(name), build.lift(kernel)
        optimize(program)
        rows[:, : len(threads)] = rows[:, threads]
        verify(program)
        cubin = getattr(build, "cubin", None)
        own = np.zeros(64 * THREADS, np.uint8)
        interpreted(program, (1, 1, 1), (len(threads), 1, 1), rows, own, cubin=cubin)
        return rows[len(CASES[name].sources) :, : len(threads)], threads
