// Every thread of odd 3-D grids runs once and knows where it is.
#include "check.h"

__global__ void locate(uint32_t* out) {
  uint32_t block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  uint32_t thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x, lane;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  out[block * blockDim.x * blockDim.y * blockDim.z + thread] +=
      mix(threadIdx.x | threadIdx.y << 10 | threadIdx.z << 20) + lane +
      mix(~(blockIdx.x | blockIdx.y << 10 | blockIdx.z << 20));
}

int main() {
  dim3 grid(3, 5, 2);
  for (dim3 b : {dim3(1), dim3(7, 3, 5), dim3(33, 2), dim3(16, 16), dim3(8, 4, 4), dim3(4, 2, 64),
                 dim3(1, 37), dim3(1024), dim3(48, 3), dim3(16, 3, 3), dim3(64, 2, 3)}) {
    uint32_t threads = b.x * b.y * b.z;
    Buffer<uint32_t> out(30 * threads + 64);
    locate<<<grid, b>>>(out);
    require_same("place", out.get(), tabulate(out.size, [&](uint32_t i) {
                   uint32_t t = i % threads, g = i / threads;
                   if (g >= 30) return 0u;
                   return mix(t % b.x | t / b.x % b.y << 10 | t / b.x / b.y << 20) + t % 32 +
                          mix(~(g % 3 | g / 3 % 5 << 10 | g / 15 << 20));
                 }));
  }
  return ok();
}
