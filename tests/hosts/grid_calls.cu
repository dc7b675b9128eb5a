// A grid's barrier as Numba makes it, through libcudadevrt. Build it with -rdc.
#include "host.h"

extern "C" __device__ unsigned long long cudaCGGetIntrinsicHandle(cudaCGScope);
extern "C" __device__ cudaError_t cudaCGSynchronize(unsigned long long, unsigned);
extern "C" __device__ cudaError_t cudaCGSynchronizeGrid(unsigned long long, unsigned);

// In each round, every thread takes one more than its mirror image has.
__global__ void mirror(int* data) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, count = gridDim.x * blockDim.x;
  auto grid = cudaCGGetIntrinsicHandle(cudaCGScopeGrid);
  for (int round = 0; round < 5; round++) {
    int seen = data[count - 1 - i];
    cudaCGSynchronize(grid, 0);
    data[i] = seen + 1;
    cudaCGSynchronizeGrid(grid, 0);
  }
}

int main() {
  Buffer<int> data(tabulate(20 * 70, [](int i) { return i; }));
  void* arguments[] = {&data.pointer};
  CUDA(cudaLaunchCooperativeKernel((void*)mirror, 20, 70, arguments));
  require_same("mirror", data.get(), tabulate(1400, [](int i) { return 1399 - i + 5; }));
  return ok();
}
