"""The interpreter first, and optimised code for what is hot."""

import sys

import numpy as np
import pytest

from cubinkit import runtime
from cubinkit.runtime import program_environment

from support.toolkit import build_cubin, cubin_run, run

WIDE = 1500
SOURCE = f"""
extern "C" __global__ void count(unsigned* totals, int steps) {{
  unsigned x = threadIdx.x;
  for (int i = 0; i < steps; i++) x = x * 5 + 1 ^ x >> 7;
  atomicAdd(&totals[threadIdx.x], x);
}}
extern "C" __global__ void places(int* out) {{
  __shared__ int all[1024];
  int count = blockDim.x * blockDim.y * blockDim.z;
  int own = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  all[own] = threadIdx.x + 1000 * threadIdx.y + 1000000 * threadIdx.z;
  __syncthreads();
  out[blockIdx.x * count + own] = all[count - 1 - own];
}}
extern "C" __global__ void wide(const long long* in, long long* out) {{
  long long x = 0;
  #pragma unroll
  for (int i = 0; i < {WIDE}; i++) x = x * 3 + in[i * 64 + 5 * threadIdx.x];
  out[threadIdx.x] = x;
}}
extern "C" __global__ void tile(const float* a, const float* b, float* c) {{
  float sums[6][6] = {{}};
  #pragma unroll
  for (int k = 0; k < 11; k++)
    for (int i = 0; i < 6; i++)
      for (int j = 0; j < 6; j++)
        sums[i][j] += a[(k * 6 + i) * 32 + threadIdx.x] * b[(k * 6 + j) * 32 + threadIdx.x];
  for (int i = 0; i < 36; i++) c[i * 32 + threadIdx.x] = sums[i / 6][i % 6];
}}
"""
HEAD = """
import os, sys, threading, numpy as np
from cubinkit import runtime
library = runtime.load(sys.argv[1])
def count(blocks, steps):
    x, totals = np.arange(64, dtype="u4"), np.zeros(64, "u4")
    for _ in range(steps): x = x * 5 + 1 ^ x >> 7
    library["count"][blocks, 64](totals, steps)
    assert (totals == x * blocks).all()
"""
UNTIL_MARKED = """
from pathlib import Path
folder = Path(os.environ["CUBINKIT_CACHE_PATH"])
while all(each.stat().st_size for each in folder.iterdir()): count(20000, 300)
"""
UNTIL_OPTIMISED = """
os.dup2((log := os.memfd_create("log")), 2)
count(1, 1)
while b"count is optimised from its next block" not in os.pread(log, 9999, 0): count(20000, 300)
count(5, 300)
"""


@pytest.fixture(scope="module")
def cubin(tmp_path_factory):
    return build_cubin(SOURCE, tmp_path_factory.mktemp("tiers") / "tiers.cubin")


@pytest.fixture(scope="module")
def silent(tmp_path_factory):
    """A translator that never answers."""
    path = tmp_path_factory.mktemp("translator") / "silent"
    path.write_text("#!/bin/sh\nexec cat\n"), path.chmod(0o700)
    return str(path)


@pytest.fixture
def python(cubin, tmp_path, monkeypatch):
    """Runs a script, and gives the sizes of the entries that the cache then has."""
    monkeypatch.setenv("CUBINKIT_CACHE_DIR", str(tmp_path))

    def call(script, **settings):
        changes = {f"CUBINKIT_{name.upper()}": value for name, value in settings.items()}
        environment = program_environment(sys.executable) | changes
        done = run(sys.executable, "-c", HEAD + script, cubin, env=environment)
        assert done.returncode == 0, done.stderr
        return [path.stat().st_size for path in tmp_path.glob("*/*")]

    return call


def test_hot_code_is_replaced_while_it_runs_and_is_kept(python):
    cold = python("count(1, 1)")
    assert len(cold) == 2
    hot = python(UNTIL_OPTIMISED, verbose="1")
    assert len(hot) == 3 and all(hot)
    assert python("count(9, 9)", optimize="always", python="/missing") == hot


def test_no_launch_waits_for_an_optimisation_and_the_next_run_takes_it_up(python, silent):
    assert len(python("count(1, 1)")) == 2
    assert sorted(python(UNTIL_MARKED, python=silent))[0] == 0
    assert sorted(python("count(1, 1)", python=silent))[0] == 0
    after = python(UNTIL_OPTIMISED.replace("count(20000, 300)", "pass"), verbose="1")
    assert len(after) == 3 and all(after)


def test_many_block_shapes_share_code(python):
    script = """
for x, y, z in [(n, n % 5 + 1, n % 3 + 1) for n in range(1, 40)] + [(1024, 1, 1), (16, 16, 4)]:
    out = np.zeros((3, x * y * z), "i4")
    library["places"][3, (x, y, z)](out)
    assert (out == np.tensordot([10**6, 1000, 1], np.indices((z, y, x)), 1).ravel()[::-1]).all()
"""
    assert len(python(script, optimize="never")) == 2


def test_the_first_tier_does_not_overflow_a_small_stack(python):
    script = f"""
values, out, expected = np.arange({WIDE + 3} * 64), np.zeros((20, 32), "i8"), np.zeros(32, "i8")
for i in range({WIDE}): expected = expected * 3 + values[i * 64 + 5 * np.arange(32)]
threading.stack_size(1 << 17)
thread = threading.Thread(target=lambda: [library["wide"][1, 32](values, row) for row in out])
thread.start(), thread.join()
assert (out == expected).all()
"""
    assert len(python(script, optimize="never")) == 2


def test_an_unknown_setting_is_refused():
    done = cubin_run("true", env={"CUBINKIT_OPTIMIZE": "yes"})
    assert done.returncode == 2 and "'hot', 'always', 'never'" in done.stderr


def test_interleaved_sums_keep_their_terms(cubin):
    a, b = np.random.default_rng(0).integers(-99, 99, (2, 11, 6, 32)).astype(np.float32)
    runtime.load(cubin)["tile"][1, 32](a, b, c := np.zeros((6, 6, 32), np.float32))
    assert (c == np.einsum("kit,kjt->ijt", a, b)).all()
