// Capacity, pools and virtual memory. Run it with 64 MiB.
#include "host.h"

constexpr size_t kMiB = 1 << 20;

size_t available() {
  size_t free, total;
  CUDA(cudaMemGetInfo(&free, &total));
  REQUIRE(total == 64 * kMiB, "%zu", total);
  return free / kMiB;
}

void capacity() {
  char *first, *second;
  size_t before = available();
  CUDA(cudaMalloc(&first, 40 * kMiB));
  REQUIRE(available() == before - 40, "");
  GIVES(cudaMalloc(&second, 40 * kMiB), cudaErrorMemoryAllocation);
  CUDA(cudaMallocManaged(&second, 100 * kMiB));
  CUDA(cudaFree(first));
  GIVES(cudaFree(first), cudaErrorInvalidValue);
  CUDA(cudaMalloc(&second, 40 * kMiB));
  CUDA(cudaDeviceReset());
  REQUIRE(available() >= before, "");
}

void boxes() {
  cudaPitchedPtr device;
  auto host = tabulate(5 * 4 * 3, [](int i) { return char(i); }), back = host;
  CUDA(cudaMalloc3D(&device, {5, 4, 3}));
  cudaMemcpy3DParms copy = {};
  copy.srcPtr = {host.data(), 5, 5, 4}, copy.dstPtr = device, copy.extent = {5, 4, 3};
  copy.kind = cudaMemcpyDefault;
  CUDA(cudaMemcpy3D(&copy));
  CUDA(cudaMemset3D(device, 99, {2, 4, 2}));
  CUDA(cudaHostRegister(back.data(), back.size(), 0));
  GIVES(cudaHostRegister(&back[9], 9, 0), cudaErrorHostMemoryAlreadyRegistered);
  copy.srcPtr = device, copy.dstPtr = {back.data(), 5, 5, 4};
  CUDA(cudaMemcpy3DAsync(&copy));
  CUDA(cudaHostUnregister(back.data()));
  require_same("box", back, tabulate(60, [](int i) { return char(i % 5 < 2 && i < 40 ? 99 : i); }));
}

void pools() {
  cudaMemPool_t pool;
  cudaMemPoolProps properties = {cudaMemAllocationTypePinned, {}, {cudaMemLocationTypeDevice, 0}};
  properties.maxSize = 8 * kMiB;
  CUDA(cudaMemPoolCreate(&pool, &properties));
  auto figure = [&](cudaMemPoolAttr which) {
    uint64_t value;
    CUDA(cudaMemPoolGetAttribute(pool, which, &value));
    return value / kMiB;
  };
  auto stream = new_stream();
  int *first, *second, *number = pinned();
  CUDA(cudaMallocFromPoolAsync(&first, 6 * kMiB, pool, stream));
  GIVES(cudaMallocFromPoolAsync(&second, 6 * kMiB, pool, stream), cudaErrorMemoryAllocation);
  Gate gate(stream);
  CUDA(cudaMemsetAsync(first, 0, 6 * kMiB, stream));
  append<<<1, 1, 0, stream>>>(first, 4);
  CUDA(cudaMemcpyAsync(number, first, 4, cudaMemcpyDefault, stream));
  CUDA(cudaFreeAsync(first, stream));
  CUDA(cudaMallocFromPoolAsync(&second, 3 * kMiB, pool, stream));
  gate.open();
  CUDA(cudaStreamSynchronize(stream));
  REQUIRE(*number == 4 && figure(cudaMemPoolAttrUsedMemCurrent) == 3, "");
  REQUIRE(figure(cudaMemPoolAttrUsedMemHigh) == 6, "");
  CUDA(cudaMemPoolDestroy(pool));
  CUDA(cudaFree(second));
  // Together these are more than the device has.
  for (int i = 0; i < 5; i++) {
    CUDA(cudaMallocAsync(&first, 40 * kMiB, stream));
    CUDA(cudaMemsetAsync(first, i, 40 * kMiB, stream));
    CUDA(cudaFreeAsync(first, stream));
  }
  CUDA(cudaStreamSynchronize(stream));
}

void mappings() {
  CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED, {}, {CU_MEM_LOCATION_TYPE_DEVICE}};
  CUmemAccessDesc rule = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUmemGenericAllocationHandle handle;
  CUdeviceptr start;
  size_t size, before = available();
  GIVES(DRIVER(cuMemGetAllocationGranularity)(&size, &properties, {}), 0);
  GIVES(DRIVER(cuMemCreate)(&handle, 128 * kMiB, &properties, 0), CUDA_ERROR_OUT_OF_MEMORY);
  GIVES(DRIVER(cuMemCreate)(&handle, size, &properties, 0), 0);
  GIVES(DRIVER(cuMemAddressReserve)(&start, 3 * size, 0, 0, 0), 0);
  for (size_t at : {size_t(0), size}) GIVES(DRIVER(cuMemMap)(start + at, size, 0, handle, 0), 0);
  GIVES(DRIVER(cuMemMap)(start, size, 0, handle, 0), CUDA_ERROR_INVALID_VALUE);
  GIVES(DRIVER(cuMemRelease)(handle), 0);
  int *first = (int*)start, *alias = (int*)(start + size);
  GIVES(cudaMemset(first, 0, 4), cudaErrorInvalidValue);
  GIVES(DRIVER(cuMemSetAccess)(start, 2 * size, &rule, 1), 0);
  CUDA(cudaMemset(first, 0, 2 * size));
  GIVES(cudaMemset(first, 0, 3 * size), cudaErrorInvalidValue);
  append<<<1, 1>>>(first, 1), append<<<1, 1>>>(alias, 2);
  REQUIRE(fetch(first) == 12 && available() == before - size / kMiB, "");
  GIVES(DRIVER(cuMemUnmap)(start, 2 * size), 0);
  REQUIRE(available() == before, "");
  append<<<1, 1>>>(first, 1);
  GIVES(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
  CUDA(cudaDeviceReset());
  GIVES(DRIVER(cuMemAddressFree)(start, 3 * size), 0);
}

int main() {
  capacity(), boxes(), pools(), mappings();
  return ok();
}
