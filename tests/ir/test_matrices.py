"""The rounding of tensor cores. The conformance suite has only products that are exact."""

import numpy as np
import pytest

from cubinkit import fatbin

from support import engines
from support.engines import to_ir
from support.toolkit import nvcc

SOURCE = r"""
extern "C" __global__ void k(const uint4* a, const uint2* b, float4* c) {
  uint4 x = a[threadIdx.x];
  uint2 y = b[threadIdx.x];
  float4& z = c[threadIdx.x];
  asm("mma.sync.aligned." SHAPE ".row.col.f32." KIND "." KIND ".f32"
      "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(z.x), "+f"(z.y), "+f"(z.z), "+f"(z.w)
      : "r"(x.x), "r"(x.y), "r"(x.z), "r"(x.w), "r"(y.x), "r"(y.y));
}"""
ENCODINGS = {
    "f16": lambda x: x.clip(-6e4, 6e4).astype(np.float16),
    "bf16": lambda x: (x.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16),
    "tf32": lambda x: x[: len(x) // 2].astype(np.float32),
}


def build(folder, sm, kind="f16"):
    names = f'-DKIND="{kind}"', f'-DSHAPE="m16n8k{8 if kind == "tf32" else 16}"'
    cubin = fatbin.Cubin(
        nvcc(SOURCE, folder / "k", "-cubin", f"-arch=sm_{sm}", *names).read_bytes()
    )

    def run(engine, a, b, c):
        c = c.copy()
        engine(to_ir(cubin.kernels["k"]), (1, 1, 1), (32, 1, 1), a, b, c)
        return c

    return run


@pytest.fixture(scope="module", params=[80, 90])
def product(request, tmp_path_factory):
    return request.param, build(tmp_path_factory.mktemp("mma"), request.param)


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


@pytest.mark.parametrize("sm", [80, 90])
@pytest.mark.parametrize("kind", ENCODINGS)
def test_the_quick_way_has_the_interpreter_s_bits_up_to_its_limits(sm, kind, tmp_path):
    chance, run = np.random.default_rng(0), build(tmp_path, sm, kind)
    # The factors' exponents, the addends', the share of zeros, and the least fraction.
    cases = [(-3, 3, -5, 5, 0, 1), (-26, -8, -60, -20, 0.3, 1), (-50, -49, -100, -98, 0.7, 1)]
    cases += [(-52, -48, -103, -97, 0.5, 1), (49, 51, 98, 101, 0, 1), (-50, 51, -100, 101, 0.8, 1)]
    cases += [(0, 1, 0, 1, 0, 1.99), (0, 1, 0, 1, 0, 1.8), (0, 1, -100, 100, 0.9, 1)]
    for low, high, least, most, zeros, fraction in cases:
        a, b, c = (
            chance.uniform(fraction, 2, count)
            * 2.0 ** chance.integers(*span, count)
            * chance.choice([1, -1 if fraction == 1 else 1], count)
            * (chance.random(count) >= zeros)
            for count, span in ((256, (low, high)), (128, (low, high)), (128, (least, most)))
        )
        args = ENCODINGS[kind](a), ENCODINGS[kind](b), c.astype(np.float32)
        native, interpreted = (
            run(each, *args) for each in (engines.first_tier, engines.interpreted)
        )
        assert native.tobytes() == interpreted.tobytes(), (low, high, least, most)
