"""Seeded random matrix products: with register tiles, and on tensor cores.

Every sum is rounded at each step, so a step out of order gives other bits. Run this file with a
first and a last seed for a long sweep.
"""

import random
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cubinkit import fatbin
from cubinkit.ir.verify import verify
from cubinkit.translate.backends.cpu.lowering import lower

from support import engines
from support.toolkit import nvcc

BATCH = 10
TILE_PRELUDE = r"""
#include <cuda_pipeline.h>
enum Style { kPlain, kPrefetched, kAsynchronous, kRewritten, kRewrittenLate, kUneven };
enum Start { kZero, kOne, kLoaded };
// A block has X by Y threads with M by N sums each. A turn has K steps. `skew` is 0.
template <int X, int Y, int M, int N, int K, bool kTurned, bool kSpread, Style kStyle, Start kStart>
__device__ void tiled(const float* a, const float* b, float* c, int turns, int skew) {
  constexpr int kRows = Y * M, kColumns = X * N;
  __shared__ __align__(16) float left[2][K * kRows], right[2][K * kColumns], own[X * Y][2 * M];
  int t = threadIdx.x, x = t % X, y = t / X;
  auto column = [&](int j) { return kSpread ? j * X + x : x * N + j; };
  auto place = [](int k, int row) { return kTurned ? row * K + k : k * kRows + row; };
  auto put = [](float* target, const float* source) {
    if (kStyle == kAsynchronous) __pipeline_memcpy_async(target, source, 4);
    else *target = *source;
  };
  // With one index of 32 bits for `b`, ptxas 13.0 can mistake a loop's counter for `t`.
  auto fill = [&](int turn) {
#pragma unroll
    for (int n = 0; n < (K * kRows + X * Y - 1) / (X * Y); n++)
      if (int at = n * X * Y + t; at < K * kRows)
        put(&left[turn & 1][place(at / kRows, at % kRows)], &a[turn * K * kRows + at]);
#pragma unroll
    for (int n = 0; n < (K * kColumns + X * Y - 1) / (X * Y); n++)
      if (int at = n * X * Y + t; at < K * kColumns)
        put(&right[turn & 1][at], b + size_t(turn) * K * kColumns + at);
  };
  auto meet = [] {
    if (kStyle == kAsynchronous) __pipeline_commit(), __pipeline_wait_prior(0);
    __syncthreads();
  };
  float sums[M][N], us[2][M], vs[2][N];
  auto read = [&](int turn, int k) {
    for (int i = 0; i < M; i++) us[k & 1][i] = left[turn & 1][place(k, y * M + i)];
    for (int j = 0; j < N; j++) vs[k & 1][j] = right[turn & 1][k * kColumns + column(j)];
  };
  for (int i = 0; i < M; i++)
    for (int j = 0; j < N; j++)
      sums[i][j] = kStart == kLoaded ? c[(y * M + i) * kColumns + column(j)] : float(kStart);
  constexpr bool kAhead = kStyle == kPrefetched || kStyle == kAsynchronous;
  fill(0), meet();
  if (kAhead) read(0, 0);
#pragma unroll 1
  for (int turn = 0; turn < turns; turn++) {
    if (kStyle != kUneven || (t + turn) % 3) {
#pragma unroll
      for (int k = 0; k < K; k++) {
        if (kAhead && k == (kStyle == kAsynchronous ? 0 : K - 2)) fill(turn + 1);
        if (kAhead && k == K - 1) meet();
        if (kAhead) read(turn + (k + 1) / K, (k + 1) % K);
        else read(turn, k);
        // The factors go through the thread's own place, which the next step overwrites.
        for (int i = 0; i < M && kStyle == kRewritten; i++) own[t][i + skew] = us[k & 1][i];
        for (int i = 0; i < M && kStyle == kRewrittenLate; i++)
          __pipeline_memcpy_async(&own[t][i + skew], &a[(turn * K + k) * kRows + y * M + i], 4);
        if (kStyle == kRewrittenLate) __pipeline_commit(), __pipeline_wait_prior(0);
        for (int i = 0; i < M && (kStyle == kRewritten || kStyle == kRewrittenLate); i++)
          us[k & 1][i] = own[t][i];
        for (int i = 0; i < M; i++)
          for (int j = 0; j < N; j++) sums[i][j] = fmaf(us[k & 1][i], vs[k & 1][j], sums[i][j]);
      }
    }
    if (!kAhead) fill(turn + 1), meet();
  }
  for (int i = 0; i < M; i++)
    for (int j = 0; j < N; j++) c[(y * M + i) * kColumns + column(j)] = sums[i][j];
}
"""
STYLES = ("kPlain", "kPrefetched", "kAsynchronous", "kRewritten", "kRewrittenLate", "kUneven")
STARTS = ("kZero", "kOne", "kLoaded")


class Tile(NamedTuple):
    x: int
    y: int
    m: int
    n: int
    k: int
    turned: int
    spread: int
    style: str
    start: str

    @classmethod
    def of(cls, seed):
        choose = random.Random(seed).choice
        block = choose([(8, 4), (8, 8), (16, 4), (4, 10), (2, 16)])
        sums = choose([4, 4, 5, 8]), choose([4, 6, 8, 8, 12])
        layout = choose([4, 8]), choose([0, 0, 1]), choose([0, 0, 1])
        return cls(*block, *sums, *layout, STYLES[seed % len(STYLES)], choose(STARTS))

    def source(self, name):
        head = f'extern "C" __global__ void {name}(const float* a, const float* b, float* c,'
        return f"{head} int n, int s) {{ tiled<{', '.join(map(str, self))}>(a, b, c, n, s); }}"

    def expected(self, a, b, c, turns):
        """The factors have few enough bits for a double to hold each step exactly."""
        sums = c if self.start == "kLoaded" else np.full_like(c, STARTS.index(self.start))
        columns = np.arange(c.shape[1])
        threads = np.arange(len(c))[:, None] // self.m * self.x
        threads = threads + (columns % self.x if self.spread else columns // self.n)
        for step in range(turns * self.k):
            added = (np.outer(a[step].astype("f8"), b[step]) + sums).astype("f4")
            skips = self.style == "kUneven" and (threads + step // self.k) % 3 == 0
            sums = np.where(skips, sums, added)
        return sums


def _kernels(source, folder, sm):
    path = nvcc(source, folder / "products.cubin", "-cubin", f"-arch=sm_{sm}", "-w")
    return fatbin.Cubin(path.read_bytes()).kernels


def check_tiles(seeds, folder, sm=80):
    """Returns how many of the kernels had tiles made of their sums."""
    tiles, tiled = {seed: Tile.of(seed) for seed in seeds}, 0
    source = TILE_PRELUDE + "\n".join(it.source(f"k{seed}") for seed, it in tiles.items())
    kernels = _kernels(source, folder, sm)
    for seed, it in tiles.items():
        numbers, block = np.random.default_rng(seed), (it.x * it.y, 1, 1)
        turns, rows, columns = int(numbers.integers(1, 5)), it.y * it.m, it.x * it.n
        a, b, c = (
            (numbers.integers(-(2**16), 2**16, shape) / 2**14).astype("f4")
            for shape in (
                ((turns + 1) * it.k, rows),
                ((turns + 1) * it.k, columns),
                (rows, columns),
            )
        )
        program, names = engines.to_ir(kernels[f"k{seed}"]), set()
        lower(program.copy(), block, check=lambda p, names=names: _note(p, names))
        tiled += "tile" in names
        run = (engines.native, engines.specialised)[(seed + seed // len(STYLES)) % 2]
        run(program, (1, 1, 1), block, a, b, found := c.copy(), np.int32(turns), np.int32(0))
        assert found.tobytes() == it.expected(a, b, c, turns).tobytes(), f"seed {seed}: {it}"
    return tiled


def _note(program, names):
    verify(program)
    names.update(op.name for op in program.ops())


TENSOR_PRELUDE = r"""
// Two warps with M by N products each. A row of a tile has 32 bytes, and `rows` of A are not zeros.
template <int M, int N, int kKind, bool kTurned, int kSwizzle>
__device__ void tensor(const uint4* a, const uint4* b, float4* c, int turns, int rows) {
  __shared__ uint4 left[2 * M * 32], right[N * 16];
  int t = threadIdx.x, lane = t % 32, warp = t / 32;
  auto place = [](uint4* tile, int at) {
    return unsigned(__cvta_generic_to_shared(&tile[at ^ (at >> 3 & kSwizzle)]));
  };
  float4 sums[M][N];
  for (int at = 0; at < M * N; at++) sums[at / N][at % N] = c[at * 64 + t];
#pragma unroll 1
  for (int turn = 0; turn < turns; turn++, a += 2 * M * 32, b += N * 16) {
    for (int at = t; at < 2 * M * 32; at += 64)
      asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(place(left, at)),
                   "l"(a + at), "r"(min(max(rows * 32 - at * 16 - 8, 0), 16)) : "memory");
    for (int at = t; at < N * 16; at += 64)
      asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(place(right, at)),
                   "l"(b + at) : "memory");
    asm volatile("cp.async.wait_all;" ::: "memory");
    __syncthreads();
    uint4 x[M];
    uint2 y[N];
    for (int i = 0; i < M; i++)
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                   : "=r"(x[i].x), "=r"(x[i].y), "=r"(x[i].z), "=r"(x[i].w)
                   : "r"(place(left, (warp * M + i) * 32 + lane % 16 * 2 + lane / 16)) : "memory");
    for (int j = 0; j < N; j++) {
      // The upper lanes' addresses do not count.
      unsigned row = lane < 16 ? place(right, j * 16 + lane) : 1 << 20 | lane;
#define LOAD(HOW) asm volatile("ldmatrix.sync.aligned.m8n8.x2" HOW ".shared.b16 {%0,%1}, [%2];" \
                               : "=r"(y[j].x), "=r"(y[j].y) : "r"(row) : "memory")
      if (kTurned) LOAD(".trans");
      else LOAD("");
    }
    for (int at = 0; at < M * N; at++) {
      uint4 u = x[at / N];
      uint2 v = y[at % N];
      float4& z = sums[at / N][at % N];
      float4 before;
#define MMA(SHAPE, KIND) \
  asm("mma.sync.aligned." SHAPE ".row.col.f32." KIND "." KIND ".f32 {%0,%1,%2,%3}, " \
      "{%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" : "+f"(z.x), "+f"(z.y), "+f"(z.z), "+f"(z.w) \
      : "r"(u.x), "r"(u.y), "r"(u.z), "r"(u.w), "r"(v.x), "r"(v.y))
      for (int twice = 0; twice < 2; twice++) {
        before = z;
        if (kKind == 0) MMA("m16n8k16", "f16");
        if (kKind == 1) MMA("m16n8k16", "bf16");
        if (kKind == 2) MMA("m16n8k8", "tf32");
      }
      if (at % 2) z.y -= before.x;
    }
    __syncthreads();
  }
  for (int at = 0; at < M * N; at++) c[at * 64 + t] = sums[at / N][at % N];
}
"""
ENCODINGS = (
    lambda x: x.clip(-6e4, 6e4).astype("f2"),
    lambda x: (x.astype("f4").view("u4") >> 16).astype("u2"),
    lambda x: x[::2].astype("f4"),
)


def check_tensors(seeds, folder, sm=80):
    """The reference interpreter's products are held against a model in `ir/test_matrices.py`."""
    shapes, source = {}, TENSOR_PRELUDE
    for seed in seeds:
        choose, kind = random.Random(seed).choice, seed % len(ENCODINGS)
        turned = choose([0, kind < 2])
        shapes[seed] = choose([1, 2]), choose([1, 2, 3]), kind, int(turned), choose([0, 1, 7])
        source += f'extern "C" __global__ void k{seed}(uint4* a, uint4* b, float4* c, int n, int r)'
        source += f"{{ tensor<{', '.join(map(str, shapes[seed]))}>(a, b, c, n, r); }}\n"
    kernels = _kernels(source, folder, sm)
    for seed, (m, n, kind, *_) in shapes.items():
        numbers, turns = np.random.default_rng(seed), 2
        span = numbers.choice([2, 2, 12, 60])
        a, b, c = (
            numbers.normal(size=count) * 2.0 ** numbers.integers(-span, span, count)
            for count in (turns * m * 512, turns * n * 128, m * n * 256)
        )
        a, b, c = ENCODINGS[kind](a), ENCODINGS[kind](b), c.astype("f4")
        program, results = engines.to_ir(kernels[f"k{seed}"]), []
        scalars = np.int32(turns), np.int32(numbers.choice([32 * m + 1, 20 * m]))
        for run in (engines.interpreted, engines.first_tier, engines.native, engines.specialised):
            run(program, (1, 1, 1), (64, 1, 1), a, b, found := c.copy(), *scalars)
            results.append(found.tobytes())
        assert len(set(results)) == 1 and results[0] != c.tobytes(), f"seed {seed} for sm_{sm}"


if __name__ == "__main__":
    first, last = map(int, sys.argv[1:3])
    tiled = 0
    for start in range(first, last + 1, BATCH):
        seeds, sm = range(start, min(start + BATCH, last + 1)), (80, 90, 120)[start // BATCH % 3]
        with tempfile.TemporaryDirectory() as scratch:
            tiled += check_tiles(seeds, Path(scratch), sm)
            check_tensors(seeds, Path(scratch), sm)
    print(f"seeds {first} to {last} agree; {tiled} of the register-tiled kernels had tiles")
