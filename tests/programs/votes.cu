// Votes, matches, warp reductions and barrier reductions, also in tiles of half a warp.
#include <cooperative_groups.h>

#include "check.h"

constexpr int kThreads = 96, kResults = 13;

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
// These GPUs have no instruction for a reduction.
template <class T, class F>
__device__ T fold(uint32_t mask, T value, F combine) {
  T total = __shfl_sync(mask, value, __ffs(mask) - 1);
  for (uint32_t rest = mask; rest &= rest - 1;) total = combine(total, __shfl_sync(mask, value, __ffs(rest) - 1));
  return total;
}
#define __reduce_add_sync(mask, v) fold(mask, v, [](auto a, auto b) { return a + b; })
#define __reduce_xor_sync(mask, v) fold(mask, v, [](auto a, auto b) { return a ^ b; })
#define __reduce_min_sync(mask, v) fold(mask, v, [](auto a, auto b) { return min(a, b); })
#define __reduce_max_sync(mask, v) fold(mask, v, [](auto a, auto b) { return max(a, b); })
#endif

__global__ void vote(const uint32_t* in, uint32_t* out) {
  uint32_t v = in[threadIdx.x], *o = out + kResults * threadIdx.x;
  auto half = cooperative_groups::tiled_partition<16>(cooperative_groups::this_thread_block());
  o[0] = __ballot_sync(~0u, v & 1);
  o[1] = __any_sync(~0u, v % 40 == 0);
  o[2] = __all_sync(~0u, v % 40);
  o[3] = __match_any_sync(~0u, v % 5);
  o[4] = __reduce_add_sync(~0u, v);
  o[5] = __reduce_min_sync(~0u, int(v));
  o[6] = half.any(v % 20 == 0);
  o[7] = half.shfl_down(v, 1);
  o[8] = __syncthreads_count(v & 2);
  o[9] = __syncthreads_or(v == in[70]) + 2 * __syncthreads_and(v != in[70]);
  uint32_t chosen = __ballot_sync(~0u, v % 3 == 0);
  if (v % 3 == 0) o[10] = __reduce_max_sync(chosen, v);
  o[11] = __reduce_xor_sync(threadIdx.x & 16 ? 0xffff0000 : 0xffff, v);
  int same;
  o[12] = __match_all_sync(~0u, threadIdx.x < 40, &same) + same;
}

int main() {
  auto in = tabulate(kThreads, mix);
  Buffer<uint32_t> out(kResults * kThreads);
  vote<<<1, kThreads>>>(Buffer<uint32_t>(in), out);
  std::vector<uint32_t> want;
  for (int t = 0; t < kThreads; t++) {
    uint32_t o[kResults] = {0, 0, 1, 0, 0, INT32_MAX, 0, in[t % 16 == 15 ? t : t + 1], 0, 1};
    for (int u = 0; u < kThreads; u++) {
      uint32_t v = in[u], bit = 1u << u % 32;
      o[8] += v >> 1 & 1;
      if (u / 32 != t / 32) continue;
      o[0] |= v & 1 ? bit : 0, o[1] |= v % 40 == 0, o[2] &= v % 40 != 0;
      o[3] |= v % 5 == in[t] % 5 ? bit : 0, o[4] += v, o[5] = std::min(int(o[5]), int(v));
      if (v % 3 == 0 && in[t] % 3 == 0) o[10] = std::max(o[10], v);
      if (u / 16 == t / 16) o[6] |= v % 20 == 0, o[11] ^= v;
    }
    o[12] = t / 32 == 1 ? 0 : ~0u + 1;
    want.insert(want.end(), o, o + kResults);
  }
  require_same("votes", out.get(), want);
  return ok();
}
