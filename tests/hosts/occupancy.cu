// Our occupancy against the toolkit's calculator, which also checks the device's figures.
#include <cuda_occupancy.h>

#include "host.h"

__global__ void crowded(float* data) {
  __shared__ float own[1000];
  float kept[70];
#pragma unroll
  for (int i = 0; i < 70; i++) kept[i] = data[i * threadIdx.x];
  own[threadIdx.x] = kept[0];
  __syncthreads();
#pragma unroll
  for (int i = 0; i < 70; i++) data[i] = kept[69 - i] * own[i];
}

int main() {
  cudaDeviceProp device;
  CUDA(cudaGetDeviceProperties(&device, 0));
  for (void* kernel : {(void*)append, (void*)crowded})
    for (int carveout : {-1, 0, 30, 100}) {
      cudaFuncAttributes attributes;
      CUDA(cudaFuncSetAttribute(kernel, cudaFuncAttributePreferredSharedMemoryCarveout, carveout));
      CUDA(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                device.sharedMemPerBlockOptin - 4000));
      CUDA(cudaFuncGetAttributes(&attributes, kernel));
      cudaOccDeviceProp figures(device);
      cudaOccFuncAttributes needs(attributes);
      cudaOccDeviceState state;
      state.carveoutConfig = carveout;
      for (int threads : {1, 33, 96, 256, 700, 1024})
        for (size_t shared : {0, 1, 5000, 30000, 60000, 150000}) {
          int got;
          cudaOccResult want;
          CUDA(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&got, kernel, threads, shared));
          GIVES(cudaOccMaxActiveBlocksPerMultiprocessor(&want, &figures, &needs, &state, threads,
                                                        shared),
                CUDA_OCC_SUCCESS);
          REQUIRE(got == want.activeBlocksPerMultiprocessor, "%d and not %d: %d threads, %zu, %d%%",
                  got, want.activeBlocksPerMultiprocessor, threads, shared, carveout);
        }
    }
  return ok();
}
