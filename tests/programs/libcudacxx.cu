// What the toolkit's headers build from warp operations, asynchronous copies and atomics.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda_bf16.h>
#include <cuda_fp8.h>

#include <cuda/atomic>
#include <cuda/latch>
#include <cuda/pipeline>
#include <cuda/semaphore>

#include "check.h"

#pragma nv_diag_suppress static_var_with_dynamic_init
namespace cg = cooperative_groups;
constexpr int kThreads = 96;

__global__ void partitions(int* out) {
  int i = threadIdx.x;
  auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  out[i] = cg::reduce(cg::labeled_partition(warp, i % 3), i, cg::plus<int>());
  if (i % 2) out[i] += 10000 * cg::inclusive_scan(cg::coalesced_threads(), 1);
}

__global__ void staged_sum(const int* in, int* out) {
  __shared__ int stages[2][kThreads];
  __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
  auto block = cg::this_thread_block();
  auto pipeline = cuda::make_pipeline(block, &state);
  int sum = 0;
  for (int step = 0; step <= 4; step++) {
    if (step < 4) {
      pipeline.producer_acquire();
      cuda::memcpy_async(block, stages[step % 2], in + step * kThreads, sizeof stages[0], pipeline);
      pipeline.producer_commit();
    }
    if (step > 0) {
      pipeline.consumer_wait();
      sum += stages[(step - 1) % 2][kThreads - 1 - threadIdx.x];
      pipeline.consumer_release();
    }
  }
  block.sync();
  cg::memcpy_async(block, stages[0], in, sizeof stages[0]);
  cg::wait(block);
  out[threadIdx.x] = sum + stages[0][0];
}

__device__ cuda::binary_semaphore<cuda::thread_scope_device> lock(1);
using Latch = cuda::latch<cuda::thread_scope_device>;
__device__ int counter;

__global__ void count_under_a_lock(int* out, Latch* all_counted) {
  lock.acquire();
  counter++;
  lock.release();
  all_counted->arrive_and_wait();
  cuda::atomic_ref<int, cuda::thread_scope_device>(out[threadIdx.x]).fetch_max(counter);
}

int main() {
  Buffer<int> out(kThreads), in(tabulate(4 * kThreads, [](int i) { return i + 1; })),
      counts(kThreads);
  partitions<<<1, kThreads>>>(out);
  require_same("partitions", out.get(), tabulate(kThreads, [](int i) {
                 int sum = i % 2 * 10000 * (i % 32 / 2 + 1);
                 for (int j = i / 32 * 32; j < i / 32 * 32 + 32; j++) sum += j % 3 == i % 3 ? j : 0;
                 return sum;
               }));
  staged_sum<<<1, kThreads>>>(in, out);
  require_same("pipeline", out.get(),
               tabulate(kThreads, [](int i) { return 4 * (kThreads - i) + 6 * kThreads + 1; }));
  Latch* latch;
  CUDA(cudaMallocManaged(&latch, sizeof *latch));
  count_under_a_lock<<<2, kThreads>>>(counts, new (latch) Latch(2 * kThreads));
  require_same("lock", counts.get(), std::vector<int>(kThreads, 2 * kThreads));
  CUDA(cudaFree(latch));

  // The headers have host versions of these.
  auto as = tabulate(512, [](int i) { return std::ldexp(unit(i) - 0.5f, i % 24 - 12); });
  auto bs = tabulate(512, [](int i) { return unit(~i) + 1; }), cs = as;
  AGREE(float, float, float(__nv_fp8_e4m3(float(a))) + float(__nv_fp8_e5m2(float(b))));
  AGREE(float, float, float(__hmul(__nv_bfloat16(float(a)), __nv_bfloat16(float(b)))));
  return ok();
}
