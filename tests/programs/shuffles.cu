// The four shuffles, at each width, on full and partial warps.
#include "check.h"

template <int Width>
__global__ void shuffle(const int* in, int* out, int delta) {
  int t = threadIdx.x, v = in[t];
  out[6 * t] = __shfl_sync(~0u, v, v & 63, Width);
  out[6 * t + 1] = __shfl_up_sync(~0u, v, delta, Width);
  out[6 * t + 2] = __shfl_down_sync(~0u, v, 3, Width);
  out[6 * t + 3] = __shfl_xor_sync(~0u, v, 5, Width);
  out[6 * t + 4] = __shfl_sync(~0u, v, 2, Width);
  if (t & 1) out[6 * t + 5] = __shfl_xor_sync(0xaaaaaaaa, v, 2);
}

__global__ void sum_rows(const double* in, double* out, int rows, int n) {
  for (int row = threadIdx.x / 32; row < rows; row += blockDim.x / 32) {
    double sum = 0;
    for (int i = threadIdx.x % 32; i < n; i += 32) sum += in[row * n + i];
    for (int d = 16; d; d /= 2) sum += __shfl_down_sync(~0u, sum, d);
    if (threadIdx.x % 32 == 0) out[row] = sum;
  }
}

template <int W>
void check() {
  auto in = patterns<int>(96, W);
  Buffer<int> out(6 * 96);
  shuffle<W><<<1, 96>>>(Buffer<int>(in), out, 2);
  require_same("shuffled", out.get(), tabulate(6 * 96, [&](int i) {
                 int t = i / 6, first = t / W * W, lane = t - first;
                 int from[] = {first + (in[t] & 63) % W,
                               lane >= 2 ? t - 2 : t,
                               lane + 3 < W ? t + 3 : t,
                               (t ^ 5) < first + W ? t ^ 5 : t,
                               first + 2,
                               t ^ 2};
                 return i % 6 == 5 && t % 2 == 0 ? 0 : in[from[i % 6]];
               }));
}

int main() {
  check<4>(), check<16>(), check<32>();
  Buffer<double> sums(11);
  sum_rows<<<1, 128>>>(Buffer<double>(tabulate(11 * 75, [](int i) { return i + 0.5; })), sums, 11,
                       75);
  require_same("sums", sums.get(), tabulate(11, [](int row) { return 75 * (75 * row + 37.5); }));
  return ok();
}
