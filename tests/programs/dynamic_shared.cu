// Static and dynamic shared memory side by side, up to the opt-in size.
#include "check.h"

__global__ void reverse(const int* in, int* out, int n) {
  extern __shared__ int tile[];
  __shared__ int bias[3];
  if (threadIdx.x < 3) bias[threadIdx.x] = 100 * threadIdx.x;
  for (int i = threadIdx.x; i < n; i += blockDim.x) tile[i] = in[blockIdx.x * n + i];
  __syncthreads();
  for (int i = threadIdx.x; i < n; i += blockDim.x)
    out[blockIdx.x * n + i] = tile[n - 1 - i] + bias[i % 3];
}

int main() {
  CUDA(cudaFuncSetAttribute(reverse, cudaFuncAttributeMaxDynamicSharedMemorySize, 120000));
  for (int n : {1, 77, 1000, 30000}) {
    auto in = tabulate(5 * n, [](int i) { return int(mix(i) >> 2); });
    Buffer<int> out(5 * n);
    reverse<<<5, 100, n * sizeof(int)>>>(Buffer<int>(in), out, n);
    require_same("reversed", out.get(), tabulate(5 * n, [&](int i) {
                   return in[i / n * n + n - 1 - i % n] + 100 * (i % n % 3);
                 }));
  }
  return ok();
}
