"""Calls a kernel out of a shared library: python smooth.py libsmooth.so (see smooth.cu)."""

import ctypes
import sys

import numpy as np

from cubinkit import runtime


class Window(ctypes.Structure):
    _fields_ = (("first", ctypes.c_int), ("count", ctypes.c_int))


library = runtime.load(sys.argv[1])
np.asarray(library.variable("weights", "float32"))[:] = 0.25, 0.5, 0.25

signal = np.arange(1002, dtype=np.float32) ** 2
source, result = runtime.to_device(signal), runtime.DeviceArray(1000, "float32")
with runtime.Stream() as stream:
    library["smooth"][4, 256, 0, stream](source, result, Window(1, 1000))

assert np.allclose(result, np.convolve(signal, [0.25, 0.5, 0.25], "valid"))
print(np.from_dlpack(result)[:4].tolist())
