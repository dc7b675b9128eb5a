"""The inputs of each benchmark kernel, and numpy's answer to check against."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Workload(NamedTuple):
    """The last argument is the output."""

    grid: tuple[int, ...]
    block: tuple[int, ...]
    args: list[Any]
    expected: np.ndarray
    tolerance: float = 1e-4  # relative to the largest expected value
    allowed_misses: float = 0.0  # the share of elements that may lie outside the tolerance

    def check(self, result: np.ndarray) -> None:
        close = abs(result - self.expected) <= self.tolerance * abs(self.expected).max()
        if 1 - close.mean() > self.allowed_misses:
            raise AssertionError(f"{np.count_nonzero(~close)} of {close.size} results are wrong")


def _random(*shape: int) -> np.ndarray:
    return np.random.default_rng(shape).random(shape, np.float32)


def saxpy(n: int = 1 << 22) -> Workload:
    x, y = _random(2, n)
    return Workload((n // 256,), (256,), [np.int32(n), np.float32(1.5), x, y], 1.5 * x + y)


def sgemm(n: int = 512) -> Workload:
    a, b = _random(2, n, n)
    return Workload((n // 16, n // 16), (16, 16), [np.int32(n), a, b, np.zeros_like(a)], a @ b)


def reduce(n: int = 1 << 22) -> Workload:
    values = _random(n)
    sums = values.reshape(-1, 256).sum(axis=1)
    return Workload((n // 256,), (256,), [np.int32(n), values, np.zeros_like(sums)], sums)


def mandelbrot(size: int = 1024, limit: int = 256) -> Workload:
    axis = np.arange(size, dtype=np.float32) * np.float32(3 / size)
    c = ((axis - 2) + 1j * (axis[:, None] - 1.5)).ravel()
    counts, inside, z = np.zeros(c.size, np.int32), np.arange(c.size), np.zeros_like(c)
    for _ in range(limit):
        counts[inside] += 1
        z = z * z + c[inside]
        inside, z = inside[abs(z) < 2], z[abs(z) < 2]
    args = [np.int32(size), np.int32(limit), np.zeros_like(counts)]
    # Near the set's edge, the count depends on which multiplications are fused with additions.
    return Workload((size // 16, size // 16), (16, 16), args, counts, allowed_misses=0.005)


def nbody(n: int = 4096) -> Workload:
    bodies, forces = _random(n, 4), np.zeros((n, 4), np.float32)
    expected = forces.copy()
    for i in range(n):
        offsets = bodies[:, :3] - bodies[i, :3]
        expected[i, :3] = bodies[:, 3] * ((offsets**2).sum(axis=1) + 0.01) ** -1.5 @ offsets
    return Workload((n // 256,), (256,), [np.int32(n), bodies, forces], expected)


def spmv(rows: int = 1 << 17) -> Workload:
    random = np.random.default_rng(0)
    starts = np.concatenate([[0], random.integers(1, 32, rows).cumsum()]).astype(np.int32)
    columns = random.integers(0, rows, starts[-1], np.int32)
    values, x = _random(len(columns)), _random(rows)
    expected = np.add.reduceat(values * x[columns], starts[:-1])
    args = [np.int32(rows), starts, columns, values, x, np.zeros_like(x)]
    return Workload((rows // 256,), (256,), args, expected)


WORKLOADS: dict[str, Callable[..., Workload]] = {
    make.__name__: make for make in (saxpy, sgemm, reduce, mandelbrot, nbody, spmv)
}
