// Planted bugs. argv[1] picks one. Its line is marked with its name, and with what must be said.
#include <cuda_pipeline.h>

#include <string>

__device__ int table[10];

__global__ void past_end(int* p, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i <= n) p[i] = i;  // past_end: out-of-bounds write of 4 bytes in global | block (3, 0, 0), thread (58, 0, 0) | starts 0 bytes past the end of the device allocation of 1000 bytes
}
__global__ void before_start(int* p, int n) {
  int left = p[int(threadIdx.x) - 1];  // before_start: out-of-bounds read of 4 bytes in global | thread (0, 0, 0) | starts 4 bytes before the device allocation
  p[100 + threadIdx.x] = left;
}
__global__ void one_byte(int* p, int n) {
  ((char*)p)[937 + threadIdx.x] = 1;  // one_byte: out-of-bounds write of 1 byte in global | thread (63, 0, 0) | starts 0 bytes past
}
__global__ void straddles(int* p, int n) {
  if (threadIdx.x < 63) ((int4*)p)[threadIdx.x] = {n, n, n, n};  // straddles: out-of-bounds write of 16 bytes | thread (62, 0, 0) | ends 8 bytes past the end
}
__global__ void scattered(int* p, int n) {
  int i = threadIdx.x * threadIdx.x % 251 + (threadIdx.x == 37) * n;
  atomicAdd(&p[i], i);  // scattered: out-of-bounds write of 4 bytes | thread (37, 0, 0) | starts 456 bytes past | inlined at
}
__global__ void in_loop(int* p, int n) {
  int sum = 0;
  for (int i = 0; i < n + 30; i++)
    sum += p[i];  // in_loop: out-of-bounds read of 4 bytes | starts 0 bytes past
  p[0] = sum;
}
__global__ void far_away(int* p, int n) {
  p[size_t(n) << 32] = 1;  // far_away: out-of-bounds write of 4 bytes in global | illegal address
}
__global__ void null_pointer(int* p, int n) {
  *p = ((int*)(size_t)p[1])[2];  // null_pointer: out-of-bounds read of 4 bytes in global memory, at 0x8
}
__global__ void misaligned(int* p, int n) {
  *(int*)((char*)p + n + 4 * threadIdx.x) = 1;  // misaligned: misaligned write of 4 bytes in global | is at offset 250 of the device allocation
}
__global__ void after_free(int* p, int n) {
  p[threadIdx.x] = 1;  // after_free: use after free: write of 4 bytes | of the freed device allocation of 1000 bytes
}
__global__ void after_async_free(int* p, int n) {
  p[threadIdx.x] = 2;  // after_async_free: use after free: write of 4 bytes
}
__global__ void kernel_heap(int* p, int n) {
  if (threadIdx.x || blockIdx.x) return;
  volatile int* own = (int*)malloc(n);
  for (int turn = 0; turn < n; turn++) {
    own[1] = turn;  // kernel_heap: use after free: write of 4 bytes | offset 4 of the freed allocation by a kernel of 250 bytes
    if (turn == 7) free((void*)own);
  }
}
__global__ void variable(int* p, int n) {
  if (threadIdx.x <= 10) table[threadIdx.x] = n;  // variable: out-of-bounds write of 4 bytes in global | thread (10, 0, 0) | starts 0 bytes past the end of the data of a module of 40 bytes
}
__global__ void shared_past_end(int* p, int n) {
  __shared__ int tile[64];
  tile[threadIdx.x] = n, __syncthreads();
  int right = tile[threadIdx.x + 1];  // shared_past_end: out-of-bounds read of 4 bytes in shared memory, at offset 256 | thread (63, 0, 0)
  p[threadIdx.x] = right;
}
__global__ void shared_before(int* p, int n) {
  __shared__ int tile[64];
  tile[int(threadIdx.x) - 1] = n;  // shared_before: out-of-bounds write of 4 bytes in shared memory, at offset -4 | thread (0, 0, 0)
  __syncthreads(), p[threadIdx.x] = tile[threadIdx.x];
}
__global__ void shared_dynamic(int* p, int n) {
  extern __shared__ char bytes[];
  bytes[threadIdx.x] = n;  // shared_dynamic: out-of-bounds write of 1 byte in shared memory, at offset 61 | thread (61, 0, 0)
  __syncthreads(), p[threadIdx.x] = bytes[n % 7];
}
__global__ void shared_misaligned(int* p, int n) {
  __shared__ char bytes[1024];
  *(short*)(bytes + n + 1 + 2 * threadIdx.x) = n;  // shared_misaligned: misaligned write of 2 bytes in shared memory, at offset 251
  __syncthreads(), p[threadIdx.x] = bytes[threadIdx.x];
}
__global__ void local_past_end(int* p, int n) {
  volatile int own[100];
  for (int i = 0; i < n; i++) own[i * i % 10] = i;
  int last = own[n - 150];  // local_past_end: out-of-bounds read of 4 bytes in local memory, at offset 400
  p[threadIdx.x] = last;
}
__global__ void local_before(int* p, int n) {
  volatile int own[10];
  own[n - 251] = n;  // local_before: out-of-bounds write of 4 bytes in local memory, at offset -4
  p[threadIdx.x] = own[n % 10];
}
__device__ __noinline__ void put(int* anywhere, int index) {
  anywhere[index] = index;  // generic: out-of-bounds write of 4 bytes in shared memory, at offset 256 | thread (63, 0, 0)
}
__global__ void generic(int* p, int n) {
  __shared__ int tile[64];
  put(p, threadIdx.x), put(n ? tile : p, threadIdx.x + 1);
  __syncthreads(), p[threadIdx.x] = tile[threadIdx.x];
}
// No bug: of the last 16 bytes, only the 8 that exist are asked for.
__global__ void partial_copy(int* p, int n) {
  __shared__ int4 tile[64];
  if (threadIdx.x == 62) __pipeline_memcpy_async(tile + 62, (int4*)p + 62, 16, 8);
  __pipeline_commit(), __pipeline_wait_prior(0), __syncthreads(), p[threadIdx.x] = tile[62].x;
}

int main(int, char** argv) {
  std::string name = argv[1];
  int *p, *neighbour;
  name == "after_async_free" ? cudaMallocAsync(&p, 1000, 0) : cudaMalloc(&p, 1000);
  cudaMemset(p, 0, 1000);
  if (name == "after_free") cudaFree(p);
  if (name == "after_async_free") cudaFreeAsync(p, 0);
  cudaMalloc(&neighbour, 1000);
#define LAUNCH(kernel, shared) \
  for (int turn = 0; turn < 2 && name == #kernel; turn++) kernel<<<4, 64, shared>>>(p, 250);
  LAUNCH(past_end, 0) LAUNCH(before_start, 0) LAUNCH(one_byte, 0) LAUNCH(straddles, 0)
  LAUNCH(scattered, 0) LAUNCH(in_loop, 0) LAUNCH(far_away, 0) LAUNCH(null_pointer, 0)
  LAUNCH(misaligned, 0) LAUNCH(after_free, 0) LAUNCH(after_async_free, 0) LAUNCH(kernel_heap, 0)
  LAUNCH(variable, 0) LAUNCH(shared_past_end, 0) LAUNCH(shared_before, 0) LAUNCH(shared_dynamic, 61)
  LAUNCH(shared_misaligned, 0) LAUNCH(local_past_end, 0) LAUNCH(local_before, 0) LAUNCH(generic, 0)
  LAUNCH(partial_copy, 0)
  cudaDeviceSynchronize();
  if (name == "leak") cudaMallocManaged(&p, 77);
  else cudaFree(p), cudaFree(neighbour);
}
