// Threads that wait for each other: in a warp, between warps, and on other blocks.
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

// No block can finish until the last one has started.
__global__ void gather_all(int* arrived) {
  __syncthreads();
  if (threadIdx.x == 0) atomicAdd(arrived, 1);
  while (*(volatile int*)arrived < gridDim.x) {
  }
}

// The first warp waits for the last. All its lanes poll one word, so ptxas emits no YIELD.
__global__ void await_last_warp(int* out) {
  __shared__ volatile int flag;
  if (threadIdx.x == 0) flag = 0;
  __syncthreads();
  if (threadIdx.x == blockDim.x - 1) flag = 9;
  if (threadIdx.x >= 32) return;
  while (flag == 0) {
  }
  out[threadIdx.x] = flag;
}

// One block keeps rewriting 16 bytes, and the other must never read parts of two writes.
__global__ void tear(uint4* shared_words, int* torn) {
  for (unsigned i = 0, x, y, z, w; i < 3000000; i++)
    if (blockIdx.x == 0) {
      asm volatile("st.volatile.global.v4.u32 [%0], {%1, %1, %1, %1};" ::"l"(shared_words), "r"(i));
    } else {
      asm volatile("ld.volatile.global.v4.u32 {%0, %1, %2, %3}, [%4];"
                   : "=r"(x), "=r"(y), "=r"(z), "=r"(w)
                   : "l"(shared_words));
      if (x != y || y != z || z != w) ++*torn;
    }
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
  Buffer<int> arrived(1);
  gather_all<<<8, 64>>>(arrived);
  require_same("arrived", arrived.get(), {8});
  Buffer<int> flags(32);
  await_last_warp<<<1, 96>>>(flags);
  require_same("flags", flags.get(), std::vector<int>(32, 9));
  Buffer<int> words(4), torn(1);
  tear<<<2, 1>>>((uint4*)words.pointer, torn);
  require_same("torn", torn.get(), {0});
  handover<<<1, 64>>>(received);
  require_same("received", received.get(),
               tabulate(32, [](int lane) { return 100 + 5 * (31 - lane); }));
  return ok();
}
