// Two devices.
#include "host.h"

__device__ int own = 5;
__managed__ int common = 1;
__global__ void count(int* out) { *out = own++, common *= 2; }

int main() {
  int devices, *data[2], can;
  cudaDeviceProp properties[2];
  CUDA(cudaGetDeviceCount(&devices));
  REQUIRE(devices == 2, "%d", devices);
  for (int device : {0, 1}) {
    CUDA(cudaSetDevice(device));
    CUDA(cudaGetDeviceProperties(&properties[device], device));
    CUDA(cudaMalloc(&data[device], 4));
    for (int i = 0; i < 2 - device; i++) count<<<1, 1>>>(data[device]);
    cudaPointerAttributes where;
    CUDA(cudaPointerGetAttributes(&where, data[device]));
    REQUIRE(where.device == device && fetch(data[device]) == 6 - device, "");
  }
  REQUIRE(common == 8 && memcmp(&properties[0].uuid, &properties[1].uuid, 16), "%d", common);

  CUDA(cudaDeviceCanAccessPeer(&can, 1, 0));
  CUDA(cudaDeviceEnablePeerAccess(0, 0));
  GIVES(cudaDeviceEnablePeerAccess(0, 0), cudaErrorPeerAccessAlreadyEnabled);
  append<<<1, 1>>>(data[0], 3);
  CUDA(cudaMemcpyPeer(data[1], 1, data[0], 0, 4));
  REQUIRE(can && fetch(data[1]) == 63, "");

  // A blocking peer copy also comes after the work of the other device.
  CUDA(cudaSetDevice(0));
  Gate gate(0);
  append<<<1, 1>>>(data[0], 4);
  CUDA(cudaSetDevice(1));
  std::thread opener([&] { std::this_thread::sleep_for(std::chrono::milliseconds(50)), gate.open(); });
  CUDA(cudaMemcpyPeer(data[1], 1, data[0], 0, 4));
  REQUIRE(fetch(data[1]) == 634, "");
  opener.join();

  // A fault and a reset are one device's alone.
  append<<<1, 1>>>(nullptr, 3);
  GIVES(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
  CUDA(cudaDeviceReset());
  CUDA(cudaMemcpyFromSymbol(&can, own, 4));
  REQUIRE(can == 5, "%d", can);
  CUDA(cudaSetDevice(0));
  count<<<1, 1>>>(data[0]);
  REQUIRE(fetch(data[0]) == 7, "");
  return ok();
}
