"""The Python API's device arrays, variables and streams."""

import gc
import os
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from cubinkit import runtime

from support.toolkit import REPOSITORY, build_cubin, nvcc, run, succeed

SOURCE = """
namespace space { __device__ long total = 5; }
__global__ void append(int* number, int digit) { *number = 10 * *number + digit; }
__global__ void wait_for(volatile int* flag) { while (!*flag) {} }
__global__ void add(int amount) { space::total += amount; }
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return runtime.load(build_cubin(SOURCE, tmp_path_factory.mktemp("buffers") / "k.cubin"))


def test_views_share_the_memory_and_keep_it(library):
    array = runtime.to_device(np.arange(6, dtype="i4").reshape(2, 3)[:, ::-1])
    assert (array.shape, array.dtype, array.address % 256) == ((2, 3), "i4", 0)
    views, copy = [np.asarray(array), np.from_dlpack(array)], np.array(array)
    library["append"][1, 1](array, 7)
    del array
    gc.collect()
    runtime.DeviceArray((2, 3), "i4")
    assert [each.tolist() for each in views] == [[[27, 1, 0], [5, 4, 3]]] * 2 and copy[0, 0] == 2


def test_the_arrays_of_other_libraries(library):
    data = np.ones(1, "i4")
    packed = SimpleNamespace(__dlpack__=data.__dlpack__, __dlpack_device__=data.__dlpack_device__)
    library["append"][1, 1](type("Tensor", (), vars(packed))(), 2)
    library["append"][1, 1](SimpleNamespace(__cuda_array_interface__=data.__array_interface__), 3)
    assert data[0] == 123


@pytest.mark.parametrize("shape", [0, (), (3, 0)])
def test_small_shapes(shape):
    np.testing.assert_array_equal(runtime.DeviceArray(shape), np.zeros(shape, "f4"), strict=True)


def test_bad_arrays(library):
    with pytest.raises(TypeError, match="expected int\\*, got an array of float32"):
        library["append"][1, 1](runtime.DeviceArray(1), 1)
    with pytest.raises(ValueError, match="cannot have the shape -1"):
        runtime.DeviceArray(-1)
    with pytest.raises(runtime.CudaError, match="out of memory"):
        runtime.DeviceArray((1 << 40, 1 << 40))


def test_the_capacity_applies_and_memory_comes_back():
    code = "from cubinkit.runtime import DeviceArray as A\nfor _ in range(9): A(6 << 20, 'u1')\n"
    done = run(
        sys.executable, "-c", code + "print(1); A(9 << 20, 'u1')", env={"CUBINKIT_MEMORY": "8M"}
    )
    assert done.stdout == "1\n" and "out of memory" in done.stderr


def test_variables(library):
    total = np.asarray(library.variable("space::total", "i8"))
    total *= 2
    library["add"][1, 1](3)
    assert total.tolist() == [13]
    with pytest.raises(KeyError, match="no variables named nothing"):
        library.modules[0].variable("nothing")


def test_a_stream_runs_in_order_while_python_goes_on(library):
    flag, number, stream = np.zeros(1, "i4"), runtime.DeviceArray(1, "i4"), runtime.Stream()
    library["wait_for"][1, 1, 0, stream](flag)
    for digit in (1, 2):
        library["append"][1, 1, 0, stream](number, digit)
    assert not stream.done
    library["append"][1, 1](flag, 1)
    library["append"][1, 1](number, 3)
    assert stream.done and np.asarray(number)[0] == 123


def test_a_fault_is_raised_to_its_own_stream(library):
    number, other, flag = runtime.DeviceArray(1, "i4"), np.zeros(1, "i4"), np.zeros(1, "i4")
    stream = runtime.Stream()
    library["wait_for"][1, 1, 0, stream](flag)
    library["append"][1, 1, 0, stream](None, 1)
    library["append"][1, 1, 0, stream](number, 1)
    flag[0] = 1
    library["append"][1, 1](other, 2)
    with pytest.raises(runtime.CudaError, match="illegal address"):
        np.asarray(number)
    library["append"][1, 1, 0, stream](number, 4)
    assert (np.asarray(number)[0], other[0]) == (4, 2)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_launch(library):
    number = runtime.DeviceArray(1, "i4")
    with runtime.Stream() as stream:
        library["append"][1, 1, 0, stream](number, 1)
    if not (child := os.fork()):
        library["append"][1, 1, 0, stream](number, 2)
        os._exit(np.asarray(number)[0])
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 12 and np.asarray(number)[0] == 1


def test_the_example(tmp_path):
    source, flags = REPOSITORY / "examples/smooth.cu", ("-shared", "-Xcompiler", "-fPIC")
    library = nvcc(source, tmp_path / "libsmooth.so", *flags, "-arch=sm_80")
    assert succeed(sys.executable, source.with_suffix(".py"), library) == "[1.5, 4.5, 9.5, 16.5]\n"
