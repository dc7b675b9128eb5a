"""Our libcuda.so.1 against NVIDIA's headers, and called with bad arguments."""

import re
from ctypes import CDLL, byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p

import call_table
import pytest

from cubinkit.runtime import CudaError, core
from cubinkit.runtime.environment import DRIVER

from support.toolkit import CUDA, REPOSITORY, succeed

EXPORTED = re.findall(r" [Ti] (cu[A-Z]\w+)", succeed("nm", "-D", DRIVER))


def headers(pattern):
    names = "cuda", "cudaGL", "cudaEGL", "cudaVDPAU", "cudaProfiler"
    paths = (CUDA / "include" / pattern.format(name) for name in names)
    return "".join(path.read_text() for path in paths if path.exists())


def look_up(name, version, flags=0):
    function = c_void_p()
    core.call("cuGetProcAddress_v2", name.encode(), byref(function), version, c_uint64(flags), None)
    return function.value


def test_a_lookup_gives_the_symbol_that_the_header_would_link():
    renamed = dict(re.findall(r"#define (cu\w+) +(?:\w+\()?(cu\w+_v\d)", headers("{}.h")))
    library, names = CDLL(str(DRIVER)), {symbol.partition("_")[0] for symbol in EXPORTED}
    assert len(names) > 100
    for name in names - {"cuCtxGetDevice", "cuCtxSynchronize", "cuStreamGetCtx"}:
        assert (
            look_up(name, 13000) == c_void_p.from_buffer(library[renamed.get(name, name)]).value
        ), name
    assert look_up("cuCtxSynchronize", 12090) != look_up("cuCtxSynchronize", 13000)


@pytest.mark.parametrize("flags", [[], ["-DCUDA_API_PER_THREAD_DEFAULT_STREAM"]])
def test_every_function_in_the_header_can_be_linked(flags):
    header = succeed("c++", "-E", *flags, CUDA / "include/cuda.h")
    declared = re.findall(r"CUresult\s+(cu\w+)\s*\(", header)
    assert len(declared) > 400 and set(declared) <= set(EXPORTED)


def test_every_version_of_every_function_can_be_looked_up():
    declared = re.findall(r"\*PFN_(cu(?!WGL)\w+?)_v(\d+)(_pt\w\w)?\)", headers("{}Typedefs.h"))
    assert len(declared) > 500 and ("cuGraphicsGLRegisterBuffer", "3000", "") in declared
    assert [it for it in declared if not look_up(it[0], int(it[1]), 2 if it[2] else 0)] == []


def test_the_documented_table_is_current():
    assert call_table.PAGE.read_text().endswith(call_table.MARK + call_table.table())


def test_largest_block_with_full_occupancy(sample):
    module, kernel, grid, block = c_void_p(), c_void_p(), c_int(), c_int()
    with core.in_context():
        core.call("cuModuleLoad", byref(module), bytes(sample))
        core.call("cuModuleGetFunction", byref(kernel), module, b"rotate")
        core.call(
            "cuOccupancyMaxPotentialBlockSize",
            byref(grid),
            byref(block),
            kernel,
            None,
            c_size_t(0),
            600,
        )
    # Each of 8 multiprocessors holds 2048 threads.
    assert (grid.value, block.value) == (8 * 4, 512)


def test_error_codes_are_the_header_s():
    theirs = set(
        re.findall(r"CUDA_(ERROR_\w+|SUCCESS) += (\d+)", (CUDA / "include/cuda.h").read_text())
    )
    ours = re.findall(r"X\((\d+), (\w+),", (REPOSITORY / "runtime/native/results.h").read_text())
    assert {(name, value) for value, name in ours} == theirs


@pytest.mark.parametrize(
    ("name", "args", "code"),
    [
        ("cuMemAlloc_v2", (None, c_size_t(8)), 1),
        ("cuMemFree_v2", (c_void_p(64),), 1),
        ("cuMemcpyHtoD_v2", (c_void_p(64), c_char_p(b"x"), c_size_t(1)), 1),
        ("cuStreamSynchronize", (c_void_p(64),), 400),
        ("cuEventQuery", (c_void_p(64),), 400),
        ("cuModuleUnload", (c_void_p(64),), 400),
        ("cuLaunchKernel", (c_void_p(64), 1, 1, 1, 1, 1, 1, 0, None, None, None), 400),
        ("cuCtxSetCurrent", (c_void_p(64),), 201),
        ("cuDeviceGetAttribute", (None, 1, 3), 101),
        ("cuModuleLoad", (byref(c_void_p()), b"/missing"), 301),
        ("cuModuleLoadData", (byref(c_void_p()), b"not device code"), 200),
    ],
)
def test_bad_arguments(name, args, code):
    with core.in_context(), pytest.raises(CudaError) as caught:
        core.call(name, *args)
    assert caught.value.code == code


def test_a_bare_cubin_is_measured_and_loaded(sample):
    module, address, size = c_void_p(), c_void_p(), c_size_t()
    with core.in_context():
        core.call("cuModuleLoadData", byref(module), sample.read_bytes())
        core.call("cuModuleGetGlobal_v2", byref(address), byref(size), module, b"counter")
        core.call("cuMemcpyDtoH_v2", byref(value := c_uint64()), address, size)
    assert (size.value, value.value) == (4, 7)
