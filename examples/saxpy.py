"""Runs a kernel that exists only as sm_80 machine code, on numpy arrays."""

from pathlib import Path

import numpy as np

from cubinkit import runtime

saxpy = runtime.load(Path(__file__).with_name("saxpy.cubin"))["saxpy"]

n = 1_000_000
x, y = np.arange(n, dtype=np.float32), np.ones(n, np.float32)
saxpy[(n + 255) // 256, 256](n, 2.0, x, y)

assert np.array_equal(y, 2 * x + 1)
print(f"{saxpy.demangled} ran on the CPU: y = {y[:4].tolist()} ...")
