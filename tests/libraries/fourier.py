"""cuFFT against numpy. Run it under `cubin-run`."""

import ctypes
import sysconfig
from pathlib import Path

import numpy as np

LIBRARIES = Path(sysconfig.get_path("purelib"), "nvidia/cu13/lib")
runtime, cufft = (ctypes.CDLL(LIBRARIES / name) for name in ("libcudart.so.13", "libcufft.so.12"))
FORWARD, MANAGED = -1, 1

# cuFFT has the first sizes only as PTX, and the last as machine code. 1009 needs both.
for kind, code, dtype in (("C2C", 0x29, "c8"), ("Z2Z", 0x69, "c16")):
    for size in (8, 1000, 1009, 30030) if kind == "C2C" else (256,):
        numbers = np.random.default_rng(size).normal(size=(3, 2 * size)).view("c16").astype(dtype)
        plan, data = ctypes.c_int(), ctypes.c_void_p()
        assert not runtime.cudaMallocManaged(ctypes.byref(data), numbers.nbytes, MANAGED)
        ctypes.memmove(data, numbers.ctypes.data, numbers.nbytes)
        assert not cufft.cufftPlan1d(ctypes.byref(plan), size, code, len(numbers))
        assert not cufft[f"cufftExec{kind}"](plan, data, data, FORWARD)
        assert not runtime.cudaDeviceSynchronize()
        got = np.frombuffer(ctypes.string_at(data, numbers.nbytes), dtype).reshape(numbers.shape)
        error = 20 * np.finfo(dtype).eps * size**0.5
        np.testing.assert_allclose(got, np.fft.fft(numbers.astype("c16")), 0, error)
print("ok")
