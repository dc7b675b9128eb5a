// Threads that wait for each other: in a warp, between warps, and on earlier blocks.
#include "check.h"

__global__ void locked(int* lock, volatile int* total, int* out) {
  while (atomicCAS(lock, 0, 1)) {
  }
  *total += threadIdx.x;
  __threadfence();
  atomicExch(lock, 0);
  int t = blockIdx.x * blockDim.x + threadIdx.x;
  out[t] = __shfl_xor_sync(~0u, t, 1);
}

__global__ void relay(int* order) {
  __shared__ volatile int turn;
  if (threadIdx.x == 0) turn = blockDim.x - 1;
  __syncthreads();
  while (turn != threadIdx.x) {
  }
  order[threadIdx.x] = atomicAdd(order + blockDim.x, 1);
  turn = threadIdx.x - 1;
  __syncthreads();
}

__global__ void chain(volatile int* sums) {
  if (threadIdx.x) return;
  while (sums[blockIdx.x] == 0) {
  }
  sums[blockIdx.x + 1] = sums[blockIdx.x] + 2;
}

// Warp 0 produces and warp 1 consumes, through two named barriers.
__global__ void handover(int* out) {
  __shared__ int slot[32];
  int lane = threadIdx.x % 32;
  for (int round = 0; round < 5; round++)
    if (threadIdx.x < 32) {
      slot[lane] = 10 * round + lane;
      asm volatile("bar.arrive 1, 64; bar.sync 2, 64;" ::: "memory");
    } else {
      asm volatile("bar.sync 1, 64;" ::: "memory");
      out[lane] += slot[31 - lane];
      asm volatile("bar.arrive 2, 64;" ::: "memory");
    }
}

int main() {
  Buffer<int> lock(1), total(1), out(256), order(71), received(32);
  locked<<<4, 64>>>(lock, total, out);
  require_same("total", total.get(), {4 * 63 * 32});
  require_same("neighbours", out.get(), tabulate(256, [](int t) { return t ^ 1; }));
  relay<<<1, 70>>>(order);
  require_same("order", order.get(), tabulate(71, [](int t) { return t < 70 ? 69 - t : 70; }));
  Buffer<int> sums(tabulate(501, [](int i) { return int(i == 0); }));
  chain<<<500, 32>>>(sums);
  require_same("sums", sums.get(), tabulate(501, [](int i) { return 2 * i + 1; }));
  handover<<<1, 64>>>(received);
  require_same("received", received.get(), tabulate(32, [](int lane) { return 100 + 5 * (31 - lane); }));
  return ok();
}
