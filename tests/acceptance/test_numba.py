"""Numba against numpy. docs/frameworks.md says how to run its own suite."""

import numpy as np
from binding import assert_close, noise, wide
from numba import cuda, float32

TILE = 16


@cuda.jit
def product(a, b, c):
    left, right = cuda.shared.array((TILE, TILE), float32), cuda.shared.array((TILE, TILE), float32)
    (column, row), x, y = cuda.grid(2), cuda.threadIdx.x, cuda.threadIdx.y
    total = float32(0)
    for start in range(0, a.shape[1], TILE):
        left[y, x], right[y, x] = a[row, start + x], b[start + y, column]
        cuda.syncthreads()
        for k in range(TILE):
            total += left[y, k] * right[k, x]
        cuda.syncthreads()
    c[row, column] = total


@cuda.jit
def count(values, bins):
    for i in range(cuda.grid(1), len(values), cuda.gridsize(1)):
        cuda.atomic.add(bins, values[i], 1)


def test_tiled_product_in_a_stream():
    a, b, stream = noise("f4", 128, 64), noise("f4", 64, 256), cuda.stream()
    c = cuda.device_array((128, 256), "f4", stream=stream)
    product[(16, 8), (TILE, TILE), stream](cuda.to_device(a, stream), cuda.to_device(b, stream), c)
    assert_close(c.copy_to_host(), wide(a) @ b)


def test_histogram():
    values, bins = (
        np.random.default_rng(0).integers(0, 50, 100_000),
        cuda.to_device(np.zeros(50, "i4")),
    )
    count[128, 64](cuda.to_device(values), bins)
    np.testing.assert_array_equal(bins.copy_to_host(), np.bincount(values))
