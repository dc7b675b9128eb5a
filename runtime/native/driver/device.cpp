// The one device. Its figures are fixed, since libraries choose their kernels by them.
#include <algorithm>
#include <cstring>

#include "../engine/grid.h"
#include "../memory.h"
#include "api.h"

namespace cubinkit {
namespace {

constexpr int kLastAttribute = 147;
constexpr std::pair<int, int> kAttributes[] = {
    {kMaxThreadsPerBlock, 1024},
    {kMaxBlockDimX, 1024},
    {kMaxBlockDimX + 1, 1024},
    {kMaxBlockDimX + 2, 64},
    {kMaxGridDimX, 0x7fffffff},
    {kMaxGridDimX + 1, 65535},
    {kMaxGridDimX + 2, 65535},
    {8, 48 * 1024},    // shared memory per block
    {9, 64 * 1024},    // constant memory
    {10, kWarpSize},   // warp size
    {11, 0x7fffffff},  // pitch
    {12, 65536},       // registers per block
    {13, 1000000},     // clock in kHz; a kernel's clock counts nanoseconds
    {14, 256},         // texture alignment
    {kMultiprocessorCount, 8},
    {19, 1},    // can map host memory
    {30, 256},  // surface alignment
    {kPciBus, 1},
    {36, 1000000},  // memory clock in kHz
    {37, 128},      // memory bus width
    {38, 4 << 20},  // L2 cache
    {kMaxThreadsPerMultiprocessor, 2048},
    {41, 1},        // unified addressing
    {51, 32},       // texture pitch alignment
    {69, 1 << 28},  // texels of linear memory
    {72, 1 << 21},  // pitch of a texture
    {79, 1},        // global L1 cache
    {80, 1},        // local L1 cache
    {kRegistersPerMultiprocessor, 65536},
    {83, 1},  // managed memory
    {87, 2},  // single to double performance ratio
    {89, 1},  // concurrent managed access
    {91, 1},  // registered memory has its host address
    {95, 1},  // cooperative launches
    {99, 1},  // host registration
    {kMaxBlocksPerMultiprocessor, 32},
    {kReservedShared, 1024},
    {126, 1},   // memory synchronization domains
    {131, -1},  // NUMA id
    {134, -1},  // host NUMA id
};

// The limits of textures and surfaces: the numbers of their attributes, and the value.
const std::pair<std::vector<int>, int> kTextureLimits[] = {
    {{21, 22, 56, 70}, 131072},
    {{23, 57, 71}, 65536},
    {{27, 28, 42, 45, 46, 52, 53, 55, 61, 63, 64, 66, 67}, 32768},
    {{24, 25, 26, 47, 48, 49, 58, 59, 60}, 16384},
    {{29, 43, 54, 62, 65, 68}, 2046},
};

std::atomic<int> device_sm = 0;

Result copy_text(const std::string& text, char* buffer, int size, int device) {
  return on_device(device, [&] {
    require(buffer && size > 0);
    snprintf(buffer, size, "%s", text.c_str());
  });
}

}  // namespace

void require_device(int ordinal) {
  require(device_sm, CUDA_ERROR_NOT_INITIALIZED);
  require(ordinal == 0, CUDA_ERROR_INVALID_DEVICE);
}

int device_attribute(int attribute) {
  require(attribute > 0 && attribute <= kLastAttribute);
  if (attribute == kMajor) return device_sm / 10;
  if (attribute == kMinor) return device_sm % 10;
  int shared = device_sm >= 90 ? kMaxSharedSize : 163 * 1024;
  if (attribute == kMaxSharedPerBlock) return shared;
  if (attribute == kSharedPerMultiprocessor) return shared + device_attribute(kReservedShared);
  if (attribute == kClusterLaunch || attribute == kTensorMaps) return device_sm >= 90;
  for (auto& [known, value] : kTextureLimits)
    if (std::ranges::count(known, attribute)) return value;
  for (auto [known, value] : kAttributes)
    if (known == attribute) return value;
  return 0;
}

ENTRY(cuInit, 2000, unsigned flags) {
  return guarded([&] {
    require(flags == 0);
    int sm = 80;
    sscanf(setting("CUBINKIT_DEVICE_ARCH").c_str(), "sm_%d", &sm);
    device_sm = sm;
  });
}

ENTRY(cuDriverGetVersion, 2020, int* version) {
  return guarded([&] { out(version) = kDriverVersion; });
}
ENTRY(cuDeviceGetCount, 2000, int* count) {
  return on_device(0, [&] { out(count) = 1; });
}
ENTRY(cuDeviceGet, 2000, int* device, int ordinal) {
  return on_device(ordinal, [&] { out(device) = ordinal; });
}
ENTRY(cuDeviceGetName, 2000, char* name, int size, int device) {
  return copy_text("cubinkit CPU", name, size, device);
}
ENTRY(cuDeviceGetPCIBusId, 4010, char* id, int size, int device) {
  return copy_text("0000:01:00.0", id, size, device);
}

ENTRY(cuDeviceGetAttribute, 2000, int* value, int attribute, int device) {
  return on_device(device, [&] { out(value) = device_attribute(attribute); });
}

ENTRY(cuDeviceComputeCapability, 2000, int* major, int* minor, int device) {
  return on_device(device, [&] {
    out(major) = device_attribute(kMajor), out(minor) = device_attribute(kMinor);
  });
}

ENTRY(cuDeviceTotalMem_v2, 3020, size_t* bytes, int device) {
  return on_device(device, [&] { out(bytes) = Memory::capacity(); });
}

ENTRY(cuDeviceGetUuid, 9020, char* uuid, int device) {
  return on_device(device, [&] { memcpy(&out(uuid), kDeviceUuid, sizeof kDeviceUuid); });
}
ENTRY(cuDeviceGetUuid_v2, 11040, char* uuid, int device) { return cuDeviceGetUuid(uuid, device); }

ENTRY(cuDeviceCanAccessPeer, 4000, int* can, int device, int peer) {
  return on_device(device | peer, [&] { out(can) = 0; });
}

}  // namespace cubinkit
