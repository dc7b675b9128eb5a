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


def _each(n: int, inputs: list[Any], expected: np.ndarray, tolerance: float = 1e-4) -> Workload:
    """A thread for each element."""
    args = [np.int32(n), *inputs, np.zeros_like(expected)]
    return Workload((n // 256,), (256,), args, expected, tolerance)


def stencil(size: int = 2048) -> Workload:
    grid = _random(size, size)
    expected, inner = np.zeros_like(grid), slice(1, -1)
    sides = grid[:-2, inner] + grid[2:, inner] + grid[inner, :-2] + grid[inner, 2:]
    expected[inner, inner] = 0.2 * (grid[inner, inner] + sides)
    args = [np.int32(size), grid, np.zeros_like(grid)]
    return Workload((size // 32, size // 8), (32, 8), args, expected)


def transpose(size: int = 2048) -> Workload:
    grid = _random(size, size)
    args = [np.int32(size), grid, np.zeros_like(grid)]
    return Workload((size // 32, size // 32), (32, 8), args, grid.T, 0)


def convolve(size: int = 1024) -> Workload:
    image, weights = _random(size, size), _random(5, 5)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(image, 2, "edge"), (5, 5))
    args = [np.int32(size), weights, image, np.zeros_like(image)]
    expected = np.einsum("yxji,ji->yx", windows, weights)
    return Workload((size // 16, size // 16), (16, 16), args, expected)


def scan(n: int = 1 << 21) -> Workload:
    values = (100 * _random(n // 256, 256)).astype(np.int32)
    return _each(n, [values], values.cumsum(axis=1, dtype=np.int32), 0)


def histogram(n: int = 1 << 22) -> Workload:
    values = (256 * _random(n)).astype(np.uint8)
    args = [np.int32(n), values, np.zeros(256, np.uint32)]
    return Workload((256,), (256,), args, np.bincount(values), 0)


def softmax(rows: int = 1024, width: int = 2048) -> Workload:
    values = 8 * _random(rows, width)
    expected = np.exp(values) / np.exp(values).sum(axis=1, keepdims=True)
    return Workload((rows,), (256,), [np.int32(width), values, np.zeros_like(values)], expected)


def waves(n: int = 1 << 20) -> Workload:
    x = 4 * _random(n)
    return _each(n, [x], np.exp(-x) * np.sin(20 * x) + np.log1p(x) * np.tanh(x))


def hash(n: int = 1 << 21) -> Workload:
    keys = h = _random(n).view(np.uint32)
    for turn in range(16):
        h = (h ^ h >> 16) * np.uint32(0x85EBCA6B) + np.uint32(turn)
        h = (h << 13 | h >> 19) * np.uint32(0xC2B2AE35)
    return _each(n, [keys], h, 0)


def orbits(n: int = 1 << 14, steps: int = 200) -> Workload:
    speeds = 0.8 + 0.4 * _random(n).astype(np.float64)
    place, speed = np.ones(n, complex), 1j * speeds
    for _ in range(steps):
        speed = speed - 0.01 * place / abs(place) ** 3
        place = place + 0.01 * speed
    return _each(n, [np.int32(steps), speeds], abs(place), 1e-11)


def blend(n: int = 1 << 20) -> Workload:
    front, back = _random(2, n, 4)
    return _each(n, [front, back], front + (1 - front[:, 3:]) * back)


def triad(n: int = 1 << 22) -> Workload:
    x, y = _random(2, n)
    return _each(n, [np.float32(1.5), x, y], 1.5 * x + y)._replace(grid=(256,))


def gemv(rows: int = 4096, width: int = 1024) -> Workload:
    matrix, x = _random(rows, width), _random(width)
    args = [np.int32(width), matrix, x, np.zeros(rows, np.float32)]
    return Workload((rows // 8,), (256,), args, matrix @ x)


def bfs(n: int = 1 << 18) -> Workload:
    """A third of the nodes are the frontier, and a third have not been reached."""
    random = np.random.default_rng(0)
    degrees, levels = random.integers(1, 16, n), random.integers(-1, 2, n, np.int32)
    starts = np.concatenate([[0], degrees.cumsum()]).astype(np.int32)
    targets, expected = random.integers(0, n, starts[-1], np.int32), np.zeros(n, np.int32)
    expected[targets[np.repeat(levels == 1, degrees)]] = 1
    return _each(n, [np.int32(1), starts, targets, levels], expected * (levels < 0), 0)


def sgemm_4x4(n: int = 512) -> Workload:
    return sgemm(n)._replace(grid=(n // 64, n // 64))


_ALL = (saxpy, triad, blend, stencil, transpose, convolve, reduce, scan, histogram, softmax, gemv)
_ALL += (sgemm, sgemm_4x4, mandelbrot, nbody, waves, hash, orbits, spmv, bfs)
WORKLOADS: dict[str, Callable[..., Workload]] = {make.__name__: make for make in _ALL}
