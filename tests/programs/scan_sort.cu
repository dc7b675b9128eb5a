// Block-wide algorithms that lean on barriers: a scan, a bitonic sort and two reductions.
#include "check.h"

constexpr int kSize = 256;

__global__ void scan(unsigned* data) {
  __shared__ unsigned s[2][kSize];
  int t = threadIdx.x, side = 0;
  s[0][t] = data[blockIdx.x * kSize + t];
  for (int d = 1; d < blockDim.x; d *= 2, side ^= 1) {
    __syncthreads();
    s[side ^ 1][t] = s[side][t] + (t >= d ? s[side][t - d] : 0);
  }
  data[blockIdx.x * kSize + t] = s[side][t];
}

__global__ void sort(unsigned* data) {
  __shared__ unsigned s[kSize];
  int t = threadIdx.x;
  s[t] = data[blockIdx.x * kSize + t];
  for (int k = 2; k <= blockDim.x; k *= 2)
    for (int j = k / 2; j; j /= 2) {
      __syncthreads();
      if ((t ^ j) < t) continue;
      unsigned mine = s[t], other = s[t ^ j];
      if ((mine > other) == !(t & k)) s[t] = other, s[t ^ j] = mine;
    }
  __syncthreads();
  data[blockIdx.x * kSize + t] = s[t];
}

__global__ void total(const unsigned* data, unsigned* out) {
  __shared__ unsigned s[kSize];
  int t = threadIdx.x;
  s[t] = data[blockIdx.x * kSize + t];
  __syncthreads();
  for (int d = blockDim.x / 2; d >= 32; d /= 2) {
    if (t >= d) return;  // threads that have exited no longer count at barriers
    s[t] += s[t + d];
    __syncthreads();
  }
  for (int d = 16; d; d /= 2) {
    if (t < d) s[t] += s[t + d];
    __syncwarp();
  }
  if (t == 0) atomicAdd(out, s[0]);
}

int main() {
  auto in = patterns<unsigned>(7 * kSize, 1), scanned = in, sorted = in;
  Buffer<unsigned> a(in), b(in), sum(1);
  total<<<7, kSize>>>(a, sum), scan<<<7, kSize>>>(a), sort<<<7, kSize>>>(b);
  unsigned want = 0;
  for (size_t i = 0; i < in.size(); i++)
    want += in[i], scanned[i] += i % kSize ? scanned[i - 1] : 0;
  for (auto at = sorted.begin(); at != sorted.end(); at += kSize) std::sort(at, at + kSize);
  require_same("scan", a.get(), scanned);
  require_same("sort", b.get(), sorted);
  require_same("total", sum.get(), {want});
  return ok();
}
