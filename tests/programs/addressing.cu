// Strided, reversed, vector and generic accesses, struct arguments and module variables.
#include "check.h"

struct Settings {
  char tag;
  double scale;
  short steps[9];
};

__device__ int counter = 40;
__device__ int* counter_address = &counter;
__constant__ float weights[5] = {1, 2, 3, 4, 5};
__managed__ int shared_with_host = 7;

__global__ void variables(Settings s, double* out) {
  int t = threadIdx.x;
  out[t] = s.tag + s.scale * s.steps[t % 9] + weights[t % 5] + shared_with_host;
  atomicAdd(counter_address, 1);
}

__global__ void vectors(const int4* in, int2* out, uchar4* bytes, int n) {
  for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
    int4 v = in[n - 1 - i];
    out[i] = {v.x - v.w, v.y ^ v.z};
    bytes[i] = make_uchar4(v.x, v.y, v.z, v.w);
  }
}

__global__ void any_space(int* global, int* out) {
  __shared__ int shared[64];
  int t = threadIdx.x, local[4] = {t, 2 * t, 3 * t, 4 * t};
  shared[t] = -t;
  int* spaces[] = {global + t, shared + t, local + t % 4};
  int* p = spaces[global[64] + t % 3];
  *p += 1000;
  out[t] = *p + local[global[64] + 1] + 7 * __isShared(p) + 11 * __isLocal(p) + 13 * __isGlobal(p);
}

// The index passes 2^32 inside a warp, and must wrap there.
__global__ void wrapping(const char* base, unsigned start, char* out) {
  out[threadIdx.x] = start + threadIdx.x < 64 ? base[start + threadIdx.x] : -1;
}

int main() {
  Settings s = {3, 0.5, {1, 2, 3, 4, 5, 6, 7, 8, -9}};
  Buffer<double> reals(50);
  shared_with_host++;
  variables<<<1, 50>>>(s, reals);
  require_same("variables", reals.get(),
               tabulate(50, [&](int t) { return 12 + 0.5 * s.steps[t % 9] + t % 5; }));
  int count;
  CUDA(cudaMemcpyFromSymbol(&count, counter, sizeof count));
  REQUIRE(count == 90, "%d", count);

  const int n = 1003;
  auto in = tabulate(4 * n, [](int i) { return int(mix(i)) / 2; });
  Buffer<int> quads(in), pairs(2 * n);
  Buffer<uint8_t> bytes(4 * n);
  vectors<<<3, 96>>>((int4*)quads.pointer, (int2*)pairs.pointer, (uchar4*)bytes.pointer, n);
  require_same("pairs", pairs.get(), tabulate(2 * n, [&](int i) {
                 int* v = &in[4 * (n - 1 - i / 2)];
                 return i % 2 ? v[1] ^ v[2] : v[0] - v[3];
               }));
  require_same("bytes", bytes.get(),
               tabulate(4 * n, [&](int i) { return uint8_t(in[4 * (n - 1 - i / 4) + i % 4]); }));

  Buffer<int> out(64);
  any_space<<<1, 64>>>(Buffer<int>(65), out);
  require_same("spaces", out.get(), tabulate(64, [](int t) {
                 return 1000 + 2 * t +
                        (t % 3 == 0   ? 13
                         : t % 3 == 1 ? 7 - t
                                      : 11 + (t % 4 + 1) * t + 1000 * (t % 4 == 1));
               }));

  Buffer<char> wrapped(64);
  wrapping<<<1, 64>>>(Buffer<char>(tabulate(64, [](char i) { return i; })), -5u, wrapped);
  require_same("wrapped", wrapped.get(),
               tabulate(64, [](int t) { return char(t < 5 ? -1 : t - 5); }));
  return ok();
}
