"""Each of cuRAND's generators against its host twin, and against scipy's distributions."""

from ctypes import c_double

import numpy as np
import pytest
import scipy.stats
from binding import Buffer, Library

rand = Library("libcurand.so.10", "curand")
PSEUDO = {"XORWOW": 101, "MRG32K3A": 121, "MTGP32": 141, "MT19937": 142, "PHILOX": 161}
QUASI = {"SOBOL32": 201, "SCRAMBLED32": 202, "SOBOL64": 203, "SCRAMBLED64": 204}
COUNT = 1 << 15
every = pytest.mark.parametrize("name", PSEUDO | QUASI)


def generate(name, function, dtype, *parameters):
    """The device's numbers and the host's, from two calls."""
    results = []
    for create in ("CreateGenerator", "CreateGeneratorHost"):
        generator = rand.create(create, (PSEUDO | QUASI)[name])
        if name in PSEUDO:
            rand.SetPseudoRandomGeneratorSeed(generator, 1234)
        parts = [np.zeros(COUNT, dtype) for _ in range(2)]
        parts = parts if create.endswith("Host") else [*map(Buffer, parts)]
        for part in parts:
            getattr(rand, function)(generator, part, COUNT, *parameters)
        results.append(np.concatenate([p.get() if isinstance(p, Buffer) else p for p in parts]))
        rand.DestroyGenerator(generator)
    return results


@every
def test_bits(name):
    function, dtype = ("GenerateLongLong", "u8") if name.endswith("64") else ("Generate", "u4")
    np.testing.assert_array_equal(*generate(name, function, dtype))


@every
def test_uniform(name):
    got, want = generate(name, "GenerateUniform", "f4")
    np.testing.assert_allclose(got, want, rtol=2e-7)
    assert scipy.stats.kstest(got, "uniform").pvalue > 0.001


@every
def test_normal(name):
    got, want = generate(name, "GenerateNormalDouble", "f8", c_double(0), c_double(1))
    # The host twin of MTGP32 rounds these to single precision.
    np.testing.assert_allclose(got, want, atol=1e-6 if name == "MTGP32" else 1e-9)
    assert scipy.stats.kstest(got, "norm").pvalue > 0.001


def test_sobol_is_scipy_s():
    want = scipy.stats.qmc.Sobol(1, scramble=False, bits=32).random(2 * COUNT)[:, 0]
    np.testing.assert_array_equal(generate("SOBOL32", "Generate", "u4")[0] / 2**32, want)
