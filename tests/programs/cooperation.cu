// Cooperative groups, and a barrier in shared memory that waits for asynchronous copies.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

#include <cuda/barrier>

#include "check.h"

namespace cg = cooperative_groups;
constexpr int kBlocks = 5, kThreads = 128, kAll = kBlocks * kThreads;

__global__ void rotate_twice(int* data, int* spare) {
  int i = cg::this_grid().thread_rank();
  spare[i] = data[(i + 200) % kAll];
  cg::this_grid().sync();
  data[i] = spare[(i + 200) % kAll];
}

__global__ void sum_tiles(int* data) {
  __shared__ cg::block_tile_memory<kThreads> memory;
  auto tile = cg::tiled_partition<64>(cg::this_thread_block(memory));
  int* own = data + cg::this_grid().thread_rank();
  *own = cg::reduce(tile, *own, cg::plus<int>());
}

__global__ void reverse_blocks(int* data) {
#pragma nv_diag_suppress static_var_with_dynamic_init
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  __shared__ alignas(16) int staged[kThreads];
  auto block = cg::this_thread_block();
  if (threadIdx.x == 0) init(&barrier, kThreads);
  block.sync();
  data += blockIdx.x * kThreads;
  for (int round = 0; round < 3; round++) {
    cuda::memcpy_async(block, staged, data, cuda::aligned_size_t<16>(sizeof staged), barrier);
    barrier.arrive_and_wait();
    data[threadIdx.x] = staged[kThreads - 1 - threadIdx.x];
    __threadfence();
    barrier.arrive_and_wait();
  }
}

// No two warps that run at once may have the same place.
__global__ void claim_places(int* owners, int* clashes) {
  unsigned multiprocessor, slot;
  asm volatile("mov.u32 %0, %%smid; mov.u32 %1, %%warpid;" : "=r"(multiprocessor), "=r"(slot));
  int* place = owners + 64 * multiprocessor + slot;
  if (threadIdx.x % 32 == 0 && atomicAdd(place, 1)) atomicAdd(clashes, 1);
  __syncthreads();
  if (threadIdx.x % 32 == 0) atomicSub(place, 1);
}

int main() {
  Buffer<int> data(tabulate(kAll, [](int i) { return i; })), spare(kAll), owners(64 * 256),
      clashes(1);
  void* arguments[] = {&data.pointer, &spare.pointer};
  CUDA(cudaLaunchCooperativeKernel(rotate_twice, kBlocks, kThreads, arguments));
  auto rotated = [](int i) { return (i + 400) % kAll; };
  require_same("grid", data.get(), tabulate(kAll, rotated));
  REQUIRE(cudaLaunchCooperativeKernel(rotate_twice, 1 << 20, kThreads, arguments) ==
              cudaErrorCooperativeLaunchTooLarge,
          "size");
  cudaGetLastError();

  reverse_blocks<<<kBlocks, kThreads>>>(data);
  auto reversed = [&](int i) { return rotated(i ^ (kThreads - 1)); };
  require_same("barrier", data.get(), tabulate(kAll, reversed));

  sum_tiles<<<kBlocks, kThreads>>>(data);
  require_same("tiles", data.get(), tabulate(kAll, [&](int i) {
                 int sum = 0;
                 for (int j = 0; j < 64; j++) sum += reversed(i / 64 * 64 + j);
                 return sum;
               }));

  claim_places<<<500, kThreads>>>(owners, clashes);
  REQUIRE(clashes.get()[0] == 0, "places");
  return ok();
}
