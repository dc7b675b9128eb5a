// Accesses that a GPU faults on, and their good twins. Each runs in a process of its own.
#include <sys/wait.h>
#include <unistd.h>

#include "host.h"

constexpr int kIllegal = cudaErrorIllegalAddress, kMisaligned = cudaErrorMisalignedAddress;
int host_variable = 7;
__device__ int* stored_pointer;
__managed__ int managed_variable;

template <class T>
__global__ void store(T* p, size_t first = 0) { p[first + threadIdx.x] = T{}; }
template <class T>
__global__ void load(T* to, const T* from) { *to = from[threadIdx.x]; }
__global__ void add(int* p) { atomicAdd(p, 1); }
__global__ void store_at(char* p, int offset) { *(int*)(p + offset * threadIdx.x) = 1; }
__global__ void store_through(int** table) { *table[threadIdx.x] = 1; }
__global__ void store_through_variable() { stored_pointer[threadIdx.x] = 1; }
__global__ void store_if(int* p, int* unused, bool wanted) { *(wanted ? unused : p) = 1; }
__global__ void in_shared(int* out, int offset) {
  extern __shared__ char dynamic[];
  *(volatile int*)(dynamic + offset + 4 * threadIdx.x) = 1;
}
__global__ void in_static_shared(int* out, int index) {
  __shared__ volatile int fixed[64];
  fixed[threadIdx.x] = 1, *out = fixed[index];
}
__device__ __noinline__ void set(int* p, int index) { p[index * threadIdx.x] = 1; }
__global__ void in_shared_by_pointer(int* out, int stride) {
  __shared__ int fixed[64];
  set(stride ? fixed : out, stride), set(out, 0), *out = fixed[0];
}
__global__ void in_local(int* out, int offset) {
  alignas(16) volatile char own[64];
  *(volatile int*)(own + offset) = 1, *out = own[offset];
}
__global__ void take(int* count, size_t size) {
  void* held[16];
  int taken = 0;
  while (taken < 16 && (held[taken] = malloc(size))) *(char*)held[taken++] = 1;
  for (*count = taken; taken;) free(held[--taken]);
}
__global__ void trap() { __trap(); }

int failures;

template <class F>
void expect(int wanted, const char* text, F launch) {
  if (int status; fork()) return wait(&status), void(failures += status != 0);
  char* device;
  CUDA(cudaMalloc(&device, 4096));
  launch(device, (int*)device);
  CUDA(cudaGetLastError());
  int got = cudaDeviceSynchronize();
  REQUIRE(got == wanted && host_variable == 7, "%s gave %d", text, got);
  exit(0);
}
#define EXPECT(wanted, ...) expect(wanted, #__VA_ARGS__, [](char* bytes, int* words) { __VA_ARGS__; })

template <class T>
void put(void* place, T value) { CUDA(cudaMemcpy(place, &value, sizeof value, cudaMemcpyDefault)); }

int* registered(size_t pages, unsigned flags = 0) {
  int* start = (int*)aligned_alloc(65536, 4 * 65536);
  CUDA(cudaHostRegister(start, pages * 65536, flags));
  return start;
}

void alignment() {
  EXPECT(kMisaligned, store<<<1, 1>>>((short*)(bytes + 1)));
  EXPECT(kMisaligned, store<<<1, 32>>>((float4*)(bytes + 8)));
  EXPECT(kMisaligned, load<<<1, 32>>>((double*)bytes, (double*)(bytes + 4)));
  EXPECT(kMisaligned, add<<<1, 1>>>((int*)(bytes + 2)));
  EXPECT(kMisaligned, store_at<<<1, 64>>>(bytes, 6));
  EXPECT(kMisaligned, put(bytes, bytes + 66), store_through<<<1, 1>>>((int**)bytes));
  EXPECT(kMisaligned, in_shared<<<1, 1, 256>>>(words, 2));
  EXPECT(kMisaligned, in_local<<<1, 1>>>(words, 2));
  EXPECT(0, store_at<<<1, 1>>>(bytes, 6), store_at<<<1, 64>>>(bytes, 8), in_local<<<1, 1>>>(words, 8));
}

void host_memory() {
  EXPECT(kIllegal, store<<<1, 1>>>(&host_variable));
  EXPECT(kIllegal, int own; load<<<1, 1>>>(words, &own));
  EXPECT(kIllegal, add<<<1, 1>>>((int*)malloc(4)));
  EXPECT(kIllegal, put(bytes, words + 8), put(bytes + 8, &host_variable), store_through<<<1, 2>>>((int**)bytes));
  EXPECT(kIllegal, int* p = &host_variable; cudaMemcpyToSymbol(stored_pointer, &p, 8); store_through_variable<<<1, 1>>>());
  EXPECT(kIllegal, store<<<1, 1>>>(words, 1u << 31));
  EXPECT(kIllegal, store<<<1, 64>>>(registered(1), 16384 - 32));
  EXPECT(kIllegal, store<<<1, 1>>>(registered(1, cudaHostRegisterReadOnly)));
  EXPECT(kIllegal, int* p = registered(1); store<<<1, 1>>>(p); cudaHostUnregister(p); store<<<1, 1>>>(p));
  EXPECT(0, store<<<1, 64>>>(registered(1) - 100000, 100000), store<<<1, 1>>>(pinned()));
  EXPECT(0, load<<<1, 1>>>(words, registered(1, cudaHostRegisterReadOnly)));
  EXPECT(0, store_if<<<1, 1>>>(words, &host_variable, false));
}

void shared_memory() {
  EXPECT(kIllegal, in_shared<<<1, 1024, 0>>>(words, 0));
  EXPECT(kIllegal, in_shared<<<1, 32, 4096>>>(words, 8192));
  EXPECT(kIllegal, in_shared<<<1, 1, 4096>>>(words, -2048));
  EXPECT(kIllegal, in_static_shared<<<1, 64>>>(words, 1000));
  EXPECT(kIllegal, in_shared_by_pointer<<<1, 256>>>(words, 8));
  EXPECT(0, in_shared<<<1, 32, 4096>>>(words, 4096 - 128), in_shared_by_pointer<<<1, 64>>>(words, 1));
}

void peers() {
  EXPECT(kIllegal, cudaSetDevice(1), store<<<1, 1>>>(words));
  EXPECT(kIllegal, int** p = pinned<int*>(); *p = words; cudaSetDevice(1); store_through<<<1, 1>>>(p));
  EXPECT(0, cudaSetDevice(1), cudaDeviceEnablePeerAccess(0, 0), store<<<1, 1>>>(words));
  EXPECT(0, int* p = pinned(); cudaSetDevice(1); load<<<1, 1>>>(p, &managed_variable));
  // A pool takes no notice of peer access.
  EXPECT(kIllegal, cudaMallocAsync(&words, 4, 0), cudaDeviceSynchronize(), cudaSetDevice(1), cudaDeviceEnablePeerAccess(0, 0), store<<<1, 1>>>(words));
}

void heap_and_order() {
  EXPECT(0, for (int turn : {0, 1}) { take<<<1, 1>>>(words, 3 << 20); REQUIRE(fetch(words) == 2, "in 8 MB"); } GIVES(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 1 << 25), cudaErrorInvalidValue));
  EXPECT(0, CUDA(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 1 << 25)); take<<<1, 1>>>(words, 9 << 20); REQUIRE(fetch(words) == 3, "in 32 MB"));
  EXPECT(cudaErrorLaunchFailure, Gate never_opened(new_stream()); trap<<<1, 1, 0, new_stream()>>>());
}

int main(int count, char**) {
  if (count > 1) peers();
  else alignment(), host_memory(), shared_memory(), heap_and_order();
  if (!failures) puts("ok");
  return failures;
}
