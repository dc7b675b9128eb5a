// The runtime calls around a launch: streams, events, kinds of memory, errors and reset.
#include <thread>

#include "check.h"

#define FAILS(call, code) REQUIRE((call) == code && cudaGetLastError() != cudaErrorUnknown, "")

__global__ void __launch_bounds__(128) add(int* data, int amount) { data[threadIdx.x] += amount; }

void device() {
  cudaDeviceProp p;
  CUDA(cudaGetDeviceProperties(&p, 0));
  REQUIRE(p.warpSize == 32 && p.maxThreadsPerBlock == 1024, "%s", p.name);
  cudaFuncAttributes a;
  CUDA(cudaFuncGetAttributes(&a, add));
  REQUIRE(a.maxThreadsPerBlock == 128 && a.numRegs > 0 && a.binaryVersion == 10 * p.major + p.minor, "");
  int blocks;
  CUDA(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, add, 128, 0));
  REQUIRE(blocks == p.maxThreadsPerMultiProcessor / 128, "%d", blocks);
  FAILS(cudaSetDevice(1), cudaErrorInvalidDevice);
}

void streams() {
  cudaStream_t stream;
  cudaEvent_t start, stop;
  int *pinned, *pooled, called = 0;
  CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  CUDA(cudaEventCreate(&start));
  CUDA(cudaEventCreate(&stop));
  CUDA(cudaMallocHost(&pinned, 128));
  CUDA(cudaMalloc(&pooled, 128));
  CUDA(cudaEventRecord(start, stream));
  CUDA(cudaMemsetAsync(pooled, 1, 128, stream));
  add<<<1, 32, 0, stream>>>(pooled, 2);
  CUDA(cudaMemcpyAsync(pinned, pooled, 128, cudaMemcpyDefault, stream));
  CUDA(cudaLaunchHostFunc(stream, [](void* flag) { *(int*)flag = 1; }, &called));
  CUDA(cudaEventRecord(stop, stream));
  CUDA(cudaStreamWaitEvent(0, stop));
  CUDA(cudaStreamSynchronize(stream));
  float elapsed;
  CUDA(cudaEventElapsedTime(&elapsed, start, stop));
  REQUIRE(pinned[31] == 0x01010103 && called && elapsed > 0, "%x", pinned[31]);
  CUDA(cudaEventDestroy(start));
  CUDA(cudaStreamDestroy(stream));
  CUDA(cudaFreeHost(pinned));
  CUDA(cudaFree(pooled));
}

void memory() {
  int *managed, *pitched, host[3][5] = {{1}, {2}, {3, 0, 0, 0, 9}}, back[3][5];
  size_t pitch;
  CUDA(cudaMallocManaged(&managed, 4));
  *managed = 5;
  add<<<1, 1>>>(managed, 1);
  CUDA(cudaDeviceSynchronize());
  REQUIRE(*managed == 6, "%d", *managed);
  cudaPointerAttributes kind;
  CUDA(cudaPointerGetAttributes(&kind, managed));
  REQUIRE(kind.type == cudaMemoryTypeManaged, "%d", kind.type);
  CUDA(cudaPointerGetAttributes(&kind, host));
  REQUIRE(kind.type == cudaMemoryTypeUnregistered, "%d", kind.type);
  CUDA(cudaMallocPitch(&pitched, &pitch, 20, 3));
  CUDA(cudaMemcpy2D(pitched, pitch, host, 20, 20, 3, cudaMemcpyHostToDevice));
  add<<<1, 5>>>(pitched + 2 * pitch / 4, 10);
  CUDA(cudaMemcpy2D(back, 20, pitched, pitch, 20, 3, cudaMemcpyDeviceToHost));
  REQUIRE(back[1][0] == 2 && back[2][0] == 13 && back[2][4] == 19, "");
  CUDA(cudaFree(managed));
  CUDA(cudaFree(pitched));
  FAILS(cudaMalloc(&pitched, size_t(1) << 50), cudaErrorMemoryAllocation);
  FAILS(cudaFree(host), cudaErrorInvalidValue);
  FAILS(cudaMemcpy(host, Buffer<char>(8), 4096, cudaMemcpyDeviceToHost), cudaErrorInvalidValue);
}

void bad_launches() {
  Buffer<int> data(128);
  for (dim3 block : {dim3(0), dim3(129), dim3(2048), dim3(1, 1, 65)}) {
    add<<<1, block>>>(data, 1);
    REQUIRE(cudaGetLastError() != cudaSuccess, "a block of %u threads", block.x);
  }
  add<<<1, 1, 1 << 20>>>(data, 1);
  REQUIRE(cudaGetLastError() != cudaSuccess, "too much shared memory");
  require_same("untouched", data.get(), std::vector<int>(128));
}

void many_launches() {
  Buffer<int> data(64);
  for (int i = 0; i < 500; i++) add<<<1, 64>>>(data, 1);
  require_same("sums", data.get(), std::vector<int>(64, 500));
}

int main() {
  device(), streams(), memory(), bad_launches();
  std::thread first(many_launches), second(many_launches);
  first.join(), second.join();
  CUDA(cudaDeviceReset());
  many_launches();
  return ok();
}
