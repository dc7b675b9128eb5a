#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <numeric>

#include "check.h"

constexpr int kThreads = 96, kEach = 2, kItems = kThreads * kEach;

// Sorts, scans, and adds the total of the input to each item.
__global__ void all_three(uint16_t* items) {
  using Sort = cub::BlockRadixSort<uint16_t, kThreads, kEach>;
  using Scan = cub::BlockScan<uint16_t, kThreads>;
  using Reduce = cub::BlockReduce<int, kThreads>;
  __shared__ Sort::TempStorage for_sort;
  __shared__ Scan::TempStorage for_scan;
  __shared__ Reduce::TempStorage for_reduce;
  __shared__ int total;
  uint16_t* own = items + kEach * threadIdx.x;
  uint16_t mine[kEach] = {own[0], own[1]};
  int sum = Reduce(for_reduce).Sum(mine[0] + mine[1]);
  if (threadIdx.x == 0) total = sum;
  Sort(for_sort).Sort(mine);
  Scan(for_scan).InclusiveSum(mine, mine);
  for (int i = 0; i < kEach; i++) own[i] = mine[i] + total;
}

int main() {
  auto host = patterns<uint16_t>(kItems, 1);
  Buffer<uint16_t> items(host);
  all_three<<<1, kThreads>>>(items);
  std::sort(host.begin(), host.end());
  std::partial_sum(host.begin(), host.end(), host.begin());
  require_same("items", items.get(),
               tabulate(kItems, [&](int i) { return uint16_t(host[i] + host.back()); }));
  return ok();
}
