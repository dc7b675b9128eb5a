import ctypes
import sys

import numpy as np
import pytest

from cubinkit import fatbin, runtime

from support.toolkit import FIXTURES, REPOSITORY, SAMPLE, SASS_ONLY, nvcc, run, succeed

PAIR = np.dtype([("tag", "i1"), ("value", "f8")], align=True)


class Pair(ctypes.Structure):
    _fields_ = (("tag", ctypes.c_byte), ("value", ctypes.c_double))


@pytest.mark.parametrize(
    "flags", [["-cubin"], ["-ptx"], ["-fatbin"], ["-shared", "-Xcompiler", "-fPIC"], ["-c"]]
)
def test_each_kind_of_file(flags, tmp_path):
    library = runtime.load(nvcc(SAMPLE, tmp_path / "sample.bin", *SASS_ONLY, *flags))
    assert sorted(kernel.demangled for kernel in library.kernels) == [
        "mixed",
        "rotate",
        "void scale<float>(float*, float, int)",
        "void scale<long>(long*, long, int)",
    ]
    data = np.arange(1000, dtype=np.float32)
    library["scale<float>"][(4, 3), 100](data, 0.5, 999)
    assert data.tolist() == [*(i / 2 for i in range(999)), 999]


@pytest.mark.parametrize("pair", [Pair(3, 0.25), np.array((3, 0.25), PAIR)[()]])
def test_scalars_structs_and_variables_in_an_old_cubin(pair):
    out = np.zeros(50)
    runtime.load((FIXTURES / "sample_abi7.cubin").read_bytes())["mixed"][1, 40](
        -1, pair, np.int16(100), out
    )
    assert out.tolist() == [-1 + 3 + 0.25 + 100 + 2 + 7] * 40 + [0] * 10


def test_an_integer_is_converted_for_a_float_parameter(sample):
    data = np.ones(3, np.float32)
    runtime.load(sample)["scale<float>"][1, 3](data, 2, 3)
    assert data.tolist() == [2, 2, 2]


def test_a_read_only_array_may_be_read_and_is_never_written(tmp_path):
    source = 'extern "C" __global__ void copy(int* to, int* from) { *to = *from; }'
    copy = runtime.load(nvcc(source, tmp_path / "k.cubin", "-cubin"))["copy"][1, 1]
    fixed, free = np.frombuffer(bytes([5, 0, 0, 0]), "i4"), np.zeros(1, "i4")
    with pytest.raises(ValueError, match="writes to argument 1, which is read-only"):
        copy(fixed, free)
    copy(free, fixed)
    assert (fixed[0], free[0]) == (5, 5)


def test_names(sample):
    (module,) = (library := runtime.load(sample)).modules
    kernel = library["_Z5scaleIlEvPT_S0_i"]
    assert kernel is module["scale<long>"] is library["void scale<long>(long*, long, int)"]
    assert kernel.parameter_sizes == [8, 8, 4]
    with pytest.raises(KeyError, match="no kernel named nothing"):
        library["nothing"]


def test_dynamic_shared_memory(sample):
    data = np.arange(70, dtype=np.int32)
    runtime.load(sample)["rotate"][1, 70, 100_000](data)
    assert data.tolist() == [*range(1, 70), 0]


@pytest.mark.parametrize(
    ("args", "problem"),
    [
        ((np.zeros(4, int), 2.0, 4), "argument 2 .* expected long, got a float"),
        ((np.zeros(4), 2, 4), r"argument 1 .* expected long\*, got an array of float64"),
        ((np.zeros(4), 2), "takes 3 arguments, but 2 were given"),
        ((None, np.int32(2), 4), "argument 2 .* expected 8 bytes, got 4"),
        ((None, 2, 2**40), "argument 3 .* out of range for int"),
        ((None, 2, 2**31), "argument 3 .* out of range for int"),
        ((None, 2, np.uint32(2**31)), "argument 3 .* out of range for int"),
        ((np.zeros(4, ">i8"), 2, 4), "argument 1 .* byte order"),
        ((np.frombuffer(bytes(32), "i8"), 2, 4), "argument 1 .* read-only"),
        ((np.zeros(8, int)[::2], 2, 4), "argument 1 .* contiguous"),
        (([1, 2], 2, 2), "argument 1 .* list"),
    ],
)
def test_wrong_arguments(args, problem, sample):
    with pytest.raises(TypeError, match=problem):
        runtime.load(sample)["scale<long>"][1, 4](*args)


def test_wrong_shapes(sample):
    rotate = runtime.load(sample)["rotate"]
    with pytest.raises(ValueError, match="grid dimension cannot be 0"):
        rotate[0, 1]
    with pytest.raises(runtime.CudaError, match=r"cannot launch rotate.*block"):
        rotate[1, (64, 64)](None)


def test_a_fault_raises_and_later_launches_work(sample, capfd):
    scale, data = runtime.load(sample)["scale<long>"], np.ones(64, np.int64)
    with pytest.raises(
        runtime.CudaError, match=r"illegal address 0x\w+ in block \(\d, 0, 0\)"
    ) as caught:
        scale[2, 32](None, 3, 64)
    assert caught.value.code == 700
    scale[2, 32](data, 3, 64)
    assert data.tolist() == [3] * 64
    assert capfd.readouterr().err == ""


def test_files_that_cannot_run(tmp_path):
    with pytest.raises(fatbin.FormatError, match="no CUDA device code"):
        runtime.load(b"plain text")
    lto = nvcc(
        SAMPLE, tmp_path / "lto", "-fatbin", "-rdc=true", "-gencode=arch=compute_80,code=lto_80"
    )
    with pytest.raises(runtime.CudaError, match="no machine code or PTX, only sm_80 lto"):
        runtime.load(lto)


@pytest.mark.parametrize("flags", [[], ["-arch=sm_90a"], ["-arch=sm_121"]], ids=str)
def test_other_architectures(flags, tmp_path):
    data = np.arange(5, dtype=np.int32)
    runtime.load(nvcc(SAMPLE, tmp_path / "k", "-fatbin", *flags))["rotate"][1, 5, 20](data)
    assert data.tolist() == [1, 2, 3, 4, 0]


def test_the_example_runs():
    assert "ran on the CPU" in succeed(sys.executable, REPOSITORY / "examples/saxpy.py")


def test_using_the_api_does_not_shadow_a_real_driver(sample):
    script = f"""
import ctypes
from cubinkit import runtime
runtime.load({str(sample)!r})["scale<long>"][1, 1](None, 1, 0)
try:
    print(hasattr(ctypes.CDLL("libcuda.so.1"), "cubinkit_load"))
except OSError:
    print(False)
"""
    assert run(sys.executable, "-c", script).stdout == "False\n"
