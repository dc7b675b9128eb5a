"""The passes that only make code quicker, on the cases in which they could change a result."""

import re
import sys

import numpy as np
import pytest

from cubinkit import fatbin
from cubinkit.translate.backends.cpu.lowering import lower
from cubinkit.translate.passes.arguments import find_uses

from support import engines
from support.toolkit import build_cubin, cubin_run

SOURCE = r"""
#define KERNEL extern "C" __global__ void
// Each lane walks a row, and stores where a later load may read.
KERNEL walk(const int* rows, int* out, int pitch) {
  int t = threadIdx.x, total = 0;
#pragma unroll
  for (int k = 0; k < 8; k++) out[t * 9] = total = total * 3 + rows[t * pitch + k];
}
KERNEL tree(const int* in, int* out) {
  __shared__ int sums[1024];
  int t = threadIdx.x;
  sums[t] = in[t];
  __syncthreads();
  for (int step = blockDim.x / 2; step; step /= 2) {
    if (t < step) sums[t] += sums[t + step];
    __syncthreads();
  }
  if (t == 0) out[0] = sums[0];
  if (t == 70) out[1] = sums[0] + sums[1];
}
KERNEL tally(const int* in, int* out) {
  __shared__ int counts[4], most;
  int t = threadIdx.x;
  if (t < 4) counts[t] = 0, most = -1000;
  __syncthreads();
  if (t < 32 || in[t] & 4) out[t] = atomicAdd(&counts[in[t] & 3], t + 1), atomicMax(&most, in[t]);
  __syncthreads();
  if (t < 5) out[64 + t] = t < 4 ? counts[t] : most;
}
KERNEL reals(const float* in, float* out) {
  int i = blockIdx.x * 32 + threadIdx.x;
  float x = in[i], *own = out + 8 * i, clamped = __saturatef(x);
  own[0] = __fmaf_rd(clamped, 252, 12582913), own[1] = __fmaf_ru(clamped, -252, 12582913);
  own[2] = __fmaf_rz(clamped, 3, 6.5f), own[3] = fmaxf(x, -0.f), own[4] = fminf(x, 0.f);
  own[5] = fmaxf(x, 0.f), own[6] = __shfl_xor_sync(~0u, x * 0.f, 1);
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(own[7]) : "f"(x));
}
struct Layout { int dimensions, strides[3]; float scale; bool skips; };
KERNEL strided(const float* in, float* out, Layout it, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, at = i * it.strides[0];
  if (i >= n || it.skips) return;
  if (it.dimensions > 1) at += in[i * it.strides[1]] + in[i / it.strides[2]];
  out[i] = in[at] * it.scale;
}
"""
ENGINES = [engines.native, engines.specialised]


@pytest.fixture(scope="module")
def cubin(tmp_path_factory):
    return build_cubin(SOURCE, tmp_path_factory.mktemp("passes") / "k.cubin")


@pytest.fixture(scope="module")
def ir(cubin):
    kernels = fatbin.Cubin(cubin.read_bytes()).kernels
    return lambda name: engines.to_ir(kernels[name])


@pytest.mark.parametrize("run", ENGINES)
@pytest.mark.parametrize("overlap", [1, 2, 3, 6, 400])
def test_a_load_that_is_brought_forward_sees_the_thread_s_own_store(ir, run, overlap):
    memory = np.arange(800, dtype="i4")
    expected = memory.copy()
    for first in range(0, 9 * 32, 9):
        total = 0
        for k in range(8):
            expected[overlap + first] = total = total * 3 + expected[first + k]
    run(ir("walk"), (1, 1, 1), (32, 1, 1), memory, memory[overlap:], np.int32(9))
    assert memory.tolist() == expected.tolist()


@pytest.mark.parametrize("threads", [32, 128, 1024])
def test_warps_that_have_nothing_left_to_do_retire_and_no_others(ir, threads):
    values, out = np.random.default_rng(0).integers(0, 1000, threads, "i4"), np.zeros(2, "i4")
    engines.native(ir("tree"), (1, 1, 1), (threads, 1, 1), values, out)
    assert out.tolist() == [values.sum(), (values.sum() + values[1::2].sum()) * (threads > 70)]
    lower(program := ir("tree"), (threads, 1, 1))
    before, after = (sum(op.name == "exit" for op in it.ops()) for it in (ir("tree"), program))
    assert (after > before) == (threads > 32)


def test_shared_atomics_take_their_turns(ir):
    values, out = np.random.default_rng(0).integers(-99, 99, 64, "i4"), np.zeros(69, "i4")
    engines.native(ir("tally"), (1, 1, 1), (64, 1, 1), values, out)
    taking = [t for t in range(64) if t < 32 or values[t] & 4]
    for counter in range(4):
        turns = sorted((out[t], t + 1) for t in taking if values[t] & 3 == counter)
        assert [0, *map(sum, turns)] == [*(old for old, _ in turns), out[64 + counter]]
    assert out[68] == values[taking].max()


def test_short_cuts_in_float_arithmetic_change_no_bit(ir):
    numbers = np.random.default_rng(0)
    edges = np.array([0, 1, 1 / 252, 1e-45, 1e-38, 126, 127, 128, 149, 160, np.inf, np.nan], "f4")
    near = [np.nextafter(edges, np.float32(side)) for side in (0, np.inf)]
    parts = edges, *near, numbers.random(110), numbers.uniform(0, 130, 110)
    x = np.concatenate([*parts, *map(np.negative, parts)]).astype("f4")
    found = []
    for run in (engines.native, engines.first_tier, engines.interpreted):
        run(ir("reals"), (len(x) // 32, 1, 1), (32, 1, 1), x, out := np.zeros((len(x), 8), "u4"))
        found.append(out)
    assert (found[0] == found[1]).all()
    # The reference has the true power, of which the others have an estimate.
    assert (found[0][:, :7] == found[2][:, :7]).all()
    np.testing.assert_allclose(found[0][:, 7].view("f4"), found[2][:, 7].view("f4"), 3e-7)


def test_arguments_count_only_where_they_are_read(ir):
    uses = find_uses(ir("strided").kernel)
    test = next(at for at, each in enumerate(uses) if each.inner)
    assert (uses[test].offset, uses[test].low) == (16, 2)
    assert {each.offset for each in uses[test + 1 :][: uses[test].inner]} >= {24, 28}
    assert {0, 8, 32}.isdisjoint(each.offset for each in uses), "the pointers and the float"


LAUNCHES = """
import struct, sys, numpy as np
from cubinkit import runtime
kernel, junk = runtime.load(sys.argv[1])["strided"], iter(range(1000))
given = np.arange(1 << 22, dtype="f4")
for stride, n in [(1, 1 << 20), (3, 1 << 20), (1, 1 << 20), (1, 999_999), (3, 1 << 20)]:
    scale, out = next(junk), np.zeros(1 << 20, "f4")
    layout = struct.pack("<4ifi", 1, stride, next(junk), next(junk), scale, next(junk) << 8)
    kernel[4096, 256](given, out, layout, n)
    assert (out[:n] == given[::stride][:n] * scale).all() and not out[n:].any()
"""


def test_a_launch_gets_code_only_for_its_own_arguments(cubin, tmp_path):
    for optimize in ("always", "hot"):
        command = "-v", f"--optimize={optimize}", sys.executable, "-c", LAUNCHES, cubin
        done = cubin_run(*command, env={"CUBINKIT_CACHE_DIR": str(tmp_path)})
        assert done.returncode == 0, done.stderr
        assert done.stderr.count("is optimised for these arguments") == 3


# On a busy machine the sampler may get no turn during a short launch. One thread cannot keep it
# from the processor for the whole of a long one.
LONG_LAUNCHES = """
import struct, sys, numpy as np
from cubinkit import runtime
kernel, n = runtime.load(sys.argv[1])["strided"], 1 << 24
given, out = runtime.to_device(np.ones(3 * n, "f4")), runtime.to_device(np.zeros(n, "f4"))
for _ in range(20):
    kernel[n // 256, 256](given, out, struct.pack("<4ifi", 1, 3, 0, 0, 2, 0), n)
assert (np.asarray(out) == 2).all()
"""


def test_hotspots_say_where_and_why(cubin):
    options = "--hotspots=trid", "--threads=1"
    done = cubin_run(*options, sys.executable, "-c", LONG_LAUNCHES, cubin)
    assert done.returncode == 0 and re.search(r"^strided: [\d,]+ samples$", done.stderr, re.M)
    assert re.search(r"% +0x\w+ +global store: as vectors$", done.stderr, re.M)
    assert re.search(r"% +0x\w+ +global load: lane by lane unless .*, as ", done.stderr)
    done = cubin_run("--hotspots=absent", sys.executable, "-c", "")
    assert done.stderr.startswith("No kernel with absent in its name")
