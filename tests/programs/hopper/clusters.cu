// Clusters, with distributed shared memory.
#include <cooperative_groups.h>

#include <cuda/ptx>

#include "check.h"

namespace cg = cooperative_groups;
constexpr int kThreads = 40;

// Each block reads its neighbour's memory, and all add to a counter in the first block.
__global__ void neighbours(int* out) {
  __shared__ int own[kThreads], counter;
  auto cluster = cg::this_cluster();
  int block = blockIdx.x + gridDim.x * blockIdx.y,
      next = (cluster.block_rank() + 1) % cluster.num_blocks();
  own[threadIdx.x] = 100 * block + threadIdx.x, counter = 0;
  cluster.sync();
  atomicAdd(cluster.map_shared_rank(&counter, 0), 1);
  int found = cluster.map_shared_rank(own, next)[threadIdx.x];
  cluster.sync();
  out[block * kThreads + threadIdx.x] = found + 10000 * counter;
}

// The blocks of a pair send each other a word per thread, and count the bytes on a barrier.
__global__ void __cluster_dims__(2) swap_words(int* out) {
  namespace ptx = cuda::ptx;
  __shared__ int received[kThreads];
  __shared__ uint64_t barrier;
  auto cluster = cg::this_cluster();
  if (threadIdx.x == 0) {
    ptx::mbarrier_init(&barrier, 1);
    ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &barrier,
                                   sizeof received);
  }
  cluster.sync();
  int other = cluster.block_rank() ^ 1, i = blockIdx.x * kThreads + threadIdx.x;
  ptx::st_async(cluster.map_shared_rank(received + threadIdx.x, other), i,
                cluster.map_shared_rank(&barrier, other));
  while (!ptx::mbarrier_try_wait_parity(&barrier, 0)) {
  }
  out[i] = received[threadIdx.x];
  cluster.sync();
}

int main() {
  Buffer<int> out(24 * kThreads);
  for (auto [x, y] : {std::pair(1, 1), std::pair(3, 2), std::pair(2, 4)}) {
    cudaLaunchAttribute shape = {cudaLaunchAttributeClusterDimension};
    shape.val.clusterDim = {unsigned(x), unsigned(y), 1};
    cudaLaunchConfig_t config = {dim3(6, 4), kThreads, 0, 0, &shape, 1};
    CUDA(cudaLaunchKernelEx(&config, neighbours, out.pointer));
    require_same("neighbours", out.get(), tabulate(out.size, [x = x, y = y](int i) {
                   int column = i / kThreads % 6, row = i / kThreads / 6,
                       rank = column % x + row % y * x, next = (rank + 1) % (x * y);
                   int block = column / x * x + next % x + 6 * (row / y * y + next / x);
                   return 100 * block + i % kThreads + (rank ? 0 : 10000 * kThreads * x * y);
                 }));
  }
  swap_words<<<24, kThreads>>>(out);
  require_same("swap", out.get(), tabulate(out.size, [](int i) {
                 return (i / kThreads ^ 1) * kThreads + i % kThreads;
               }));
  swap_words<<<3, kThreads>>>(out);
  REQUIRE(cudaGetLastError() != cudaSuccess, "a grid that is not a whole number of clusters");
  return ok();
}
