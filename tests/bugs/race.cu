// Planted bugs. argv[1] picks one. Its lines are marked with its name, and with what must be said.
#include <string>

__global__ void no_barrier(int* p, int n) {
  __shared__ int tile[64];
  tile[threadIdx.x] = p[threadIdx.x];  // no_barrier: race in shared memory | write by thread
  int other = tile[63 - threadIdx.x];  // no_barrier: read by thread
  p[threadIdx.x] = other;
}
__global__ void reuse(int* p, int n) {
  __shared__ int tile[64];
  int sum = 0;
  for (int turn = 0; turn < n; turn++) {
    tile[threadIdx.x] = turn * threadIdx.x;  // reuse: race in shared memory
    __syncthreads();
    sum += tile[threadIdx.x ^ 32];  // reuse: read by thread
  }
  p[threadIdx.x] = sum;
}
__global__ void two_writers(int* p, int n) {
  __shared__ int winner;
  winner = threadIdx.x;  // two_writers: race in shared memory, at offset 0 | write by thread (32, 0, 0)
  __syncthreads(), p[threadIdx.x] = winner;
}
__global__ void one_byte(int* p, int n) {
  __shared__ char bytes[65];
  bytes[threadIdx.x + (threadIdx.x == 31)] = threadIdx.x;  // one_byte: at offset 32 | thread (31, 0, 0) | thread (32, 0, 0)
  __syncthreads(), p[threadIdx.x] = bytes[n];
}
__global__ void late_zero(int* p, int n) {
  __shared__ int count;
  if (threadIdx.x == 0) count = 0;  // late_zero: race in shared memory | write by thread (0, 0, 0)
  atomicAdd(&count, n);  // late_zero: inlined at
  __syncthreads(), p[threadIdx.x] = count;
}
__global__ void only_warp_sync(int* p, int n) {
  __shared__ int tile[64];
  tile[threadIdx.x] = p[threadIdx.x];  // only_warp_sync: race in shared memory
  __syncwarp();
  if (threadIdx.x < 32) p[threadIdx.x] = tile[threadIdx.x + 32];  // only_warp_sync: read by
}
__global__ void after_arrive(int* p, int n) {
  __shared__ int tile[32];
  if (threadIdx.x < 32) {
    asm volatile("bar.arrive 1, 64;" ::: "memory");
    tile[threadIdx.x] = n;  // after_arrive: race in shared memory
  } else {
    asm volatile("bar.sync 1, 64;" ::: "memory");
    p[threadIdx.x] = tile[threadIdx.x - 32];  // after_arrive: read by
  }
}
__global__ void some_lanes(int* p, int n) {
  if (threadIdx.x < 16) {
    p[threadIdx.x] = n;
    __syncthreads();  // some_lanes: a barrier that not every thread reaches | 16 threads, from thread (0, 0, 0): waiting | 48 threads, from thread (16, 0, 0): exited
  }
  p[64 + threadIdx.x] = n;
}
__global__ void one_warp(int* p, int n) {
  if (threadIdx.x >= 32) {
    p[threadIdx.x] = n;
    __syncthreads();  // one_warp: a barrier that not every thread reaches | 32 threads, from thread (32, 0, 0)
  }
  p[64 + threadIdx.x] = n;
  __syncthreads();  // one_warp: 32 threads, from thread (0, 0, 0)
  p[128 + threadIdx.x] = n;
}
__global__ void uneven_loop(int* p, int n) {
  for (int i = threadIdx.x; i < 32 * n; i += 64) {
    p[i] = n;
    __syncthreads();  // uneven_loop: a barrier that not every thread reaches | exited
  }
  p[200 + threadIdx.x % 32] = n;
}
__global__ void never_full(int* p, int n) {
  asm volatile("bar.sync 1, 96;");  // never_full: a barrier that not every thread reaches | deadlock
}
// No bug: a flag with fences, a store of one value by all, and a compare-and-swap loop.
__global__ void orderly(int* p, int n) {
  __shared__ volatile int flag;
  __shared__ int data, same;
  __shared__ double sum;
  if (threadIdx.x == 0) flag = sum = 0;
  same = n, __syncthreads(), atomicAdd(&sum, 0.5 * same);
  if (threadIdx.x == 32) data = n, __threadfence_block(), flag = 1;
  if (threadIdx.x == 0) {
    while (!flag) {
    }
    __threadfence_block(), p[0] = data;
  }
  __syncthreads(), p[1] = sum;
}

int main(int, char** argv) {
  std::string name = argv[1];
  int* p;
  cudaMalloc(&p, 1000);
#define LAUNCH(kernel) \
  for (int turn = 0; turn < 2 && name == #kernel; turn++) kernel<<<4, 64>>>(p, 5);
  LAUNCH(no_barrier) LAUNCH(reuse) LAUNCH(two_writers) LAUNCH(one_byte) LAUNCH(late_zero)
  LAUNCH(only_warp_sync) LAUNCH(after_arrive) LAUNCH(some_lanes) LAUNCH(one_warp)
  LAUNCH(uneven_loop) LAUNCH(never_full) LAUNCH(orderly)
  cudaDeviceSynchronize(), cudaFree(p);
}
