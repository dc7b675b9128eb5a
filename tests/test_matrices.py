"""The rounding of tensor cores. The conformance suite has only products that are exact."""

import engines
import numpy as np
import pytest
from toolkit import nvcc

from cubinkit import fatbin
from cubinkit.translate.kernel import to_ir

SOURCE = r"""
extern "C" __global__ void k(const uint4* a, const uint2* b, float4* c) {
  uint4 x = a[threadIdx.x];
  uint2 y = b[threadIdx.x];
  float4& z = c[threadIdx.x];
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9},"
      "{%0,%1,%2,%3};" : "+f"(z.x), "+f"(z.y), "+f"(z.z), "+f"(z.w)
      : "r"(x.x), "r"(x.y), "r"(x.z), "r"(x.w), "r"(y.x), "r"(y.y));
}"""


@pytest.fixture(scope="module", params=[80, 90])
def product(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("mma") / "k.cubin"
    cubin = fatbin.Cubin(nvcc(SOURCE, path, "-cubin", f"-arch=sm_{request.param}").read_bytes())

    def run(engine, a, b, c):
        c = c.copy()
        engine(to_ir(cubin.kernels["k"]), (1, 1, 1), (32, 1, 1), a, b, c)
        return c

    return request.param, run


@pytest.mark.parametrize("engine", [engines.native, engines.interpreted])
def test_small_terms_are_cut_as_published(product, engine):
    """Below 1, Ampere keeps 24 bits of each term and Hopper 25. The sum is rounded towards 0."""
    sm, run = product
    ones = np.ones(128, np.float32)
    for power, kept in ((-24, True), (-25, sm == 90), (-26, False)):
        a, b = np.full(256, 2.0**-12, np.float16), np.full(128, 2.0 ** (power + 12), np.float16)
        assert set(run(engine, a, b, ones)) == {1 + kept * 16 * 2.0**power}


def test_native_code_has_the_interpreter_s_bits(product):
    chance, (_, run) = np.random.default_rng(0), product
    a, b, c = (chance.normal(size=n) * 2.0 ** chance.integers(-16, 8, n) for n in (256, 128, 128))
    a[0], b[40], c[100] = np.inf, np.nan, 1e-40
    args = a.astype(np.float16), b.astype(np.float16), c.astype(np.float32)
    native, interpreted = (run(each, *args) for each in (engines.native, engines.interpreted))
    assert native.tobytes() == interpreted.tobytes()
