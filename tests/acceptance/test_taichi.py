"""Taichi on `cuda` against its own CPU back end."""

from multiprocessing import get_context

import numpy as np
import taichi as ti


def diffuse(start, arch):
    ti.init(arch=getattr(ti, arch), enable_fallback=False, offline_cache=False)
    now, later = (ti.field(ti.f32, start.shape) for _ in range(2))

    @ti.kernel
    def step() -> ti.f32:
        total = 0.0
        for i, j in ti.ndrange((1, now.shape[0] - 1), (1, now.shape[1] - 1)):
            later[i, j] = (now[i - 1, j] + now[i + 1, j] + now[i, j - 1] + now[i, j + 1]) / 4
        for i, j in now:
            now[i, j] = later[i, j]
            total += later[i, j]
        return total

    now.from_numpy(start)
    return [step() for _ in range(5)], now.to_numpy()


def test_heat_spreads(monkeypatch):
    monkeypatch.setenv("TI_SKIP_VERSION_CHECK", "ON")  # which would ask its makers' server
    start = np.random.default_rng(0).random((32, 32), np.float32)
    # Taichi leaves a context of its own current, which other frameworks do not expect.
    with get_context("spawn").Pool(1) as pool:
        want, got = pool.starmap(diffuse, [(start, "cpu"), (start, "cuda")])
    np.testing.assert_allclose(got[0], want[0], rtol=1e-5)
    np.testing.assert_allclose(got[1], want[1], rtol=1e-5)
