"""Calling NVIDIA's libraries as a C program would."""

import ctypes
import sysconfig
from pathlib import Path

import numpy as np

WHEELS = Path(sysconfig.get_path("purelib"), "nvidia")
# cudaDataType.
TYPES = {"f4": 0, "f8": 1, "f2": 2, "c8": 4, "c16": 5}
TO_DEVICE, TO_HOST = 1, 2


class Library:
    """`library.Name(...)` calls `prefixName`, and checks its status.

    A host array is passed by address, so `np.array(2.0)` is a pointer to a scalar.
    """

    def __init__(self, file, prefix):
        (path,) = WHEELS.glob(f"*/lib/{file}")
        self._library, self._prefix = ctypes.CDLL(path), prefix

    def __getattr__(self, name):
        def call(*args):
            status = self._library[self._prefix + name](*map(_argument, args))
            assert status == 0, f"{self._prefix}{name} gave {status}"

        return call

    def create(self, name, *args):
        """For a call whose first argument receives a handle."""
        getattr(self, name)(ctypes.byref(handle := ctypes.c_void_p()), *args)
        return handle

    def size(self, name, *args):
        """For a call whose last argument receives a number."""
        getattr(self, name)(*args, result := np.zeros((), "i8"))
        return int(result)


def _argument(value):
    if isinstance(value, np.ndarray):
        return ctypes.c_void_p(value.ctypes.data)
    return ctypes.c_int64(value) if isinstance(value, int) else value


cuda = Library("libcudart.so.13", "cuda")


class Buffer:
    """A copy of an array on the device, with the order of its elements."""

    def __init__(self, array):
        self._host = np.array(array, order="K")
        self._as_parameter_ = cuda.create("Malloc", max(self._host.nbytes, 1))
        self.address = self._as_parameter_.value
        cuda.Memcpy(self, self._host, self._host.nbytes, TO_DEVICE)

    def get(self):
        cuda.Memcpy(self._host, self, self._host.nbytes, TO_HOST)
        return self._host.copy()


def workspace(size):
    return Buffer(np.zeros(size, "u1"))


def noise(dtype, *shape, order="F"):
    chance = np.random.default_rng([*shape, noise.calls])
    noise.calls += 1
    values = chance.normal(size=shape)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * chance.normal(size=shape)
    return values.astype(dtype, order=order)


noise.calls = 0


def wide(array):
    return array.astype(np.result_type(array, "f8"))


def assert_close(got, want, roundings=20):
    """To some roundings of the type of `got`, at the size of the largest element."""
    limit = roundings * float(np.finfo(got.dtype).eps) * np.abs(want).max()
    np.testing.assert_allclose(wide(got), want, rtol=0, atol=limit)
