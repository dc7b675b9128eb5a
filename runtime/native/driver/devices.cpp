// The devices' figures. They are fixed, since libraries choose their kernels by them.
#include "devices.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <sstream>
#include <vector>

#include "../contract.h"
#include "../device.h"
#include "../loader/accelerator.h"

namespace cubinkit {
namespace {

constexpr int kHasTimeLimit = 17;
constexpr std::pair<int, int> kAttributes[] = {
    {kMaxThreadsPerBlock, kMaxBlockThreads},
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
    {15, 1},           // copies overlap kernels
    {19, 1},           // can map host memory
    {30, 256},         // surface alignment
    {31, 1},           // concurrent kernels
    {36, 1000000},     // memory clock in kHz
    {37, 128},         // memory bus width
    {38, 4 << 20},     // L2 cache
    {40, 2},           // copy engines
    {41, 1},           // unified addressing
    {51, 32},          // texture pitch alignment
    {69, 1 << 28},     // texels of linear memory
    {72, 1 << 21},     // pitch of a texture
    {78, 1},           // stream priorities
    {79, 1},           // global L1 cache
    {80, 1},           // local L1 cache
    {kRegistersPerMultiprocessor, 65536},
    {83, 1},           // managed memory
    {87, 2},           // single to double performance ratio
    {89, 1},           // concurrent managed access
    {90, 1},           // preemption
    {91, 1},           // registered memory has its host address
    {95, 1},           // cooperative launches
    {99, 1},           // host registration
    {102, 1},          // virtual memory
    {103, 1},          // handles that are file descriptors
    {108, 2 << 20},    // L2 cache that may be set aside, which is a hint
    {109, 128 << 20},  // and its window
    {113, 1},          // registering memory as read-only
    {115, 1},          // memory pools
    {119, 1},          // pools' handles that are file descriptors
    {122, 1},          // 64-bit stream memory operations
    {123, 1},          // waiting for a NOR
    {125, 1},          // events between processes
    {126, 1},          // memory synchronization domains
    {131, -1},         // NUMA id
    {134, -1},         // host NUMA id
    {141, 1},          // mappings on a NUMA node of the host
    {142, 1},          // pools on a NUMA node of the host
    {144, 1},          // pools on the host
    {145, 1},          // mappings on the host
};

// The limits of textures and surfaces: the numbers of their attributes, and the value.
constexpr std::pair<std::array<int, 13>, int> kTextureLimits[] = {
    {{21, 22, 56, 70}, 131072},
    {{23, 57, 71}, 65536},
    {{27, 28, 42, 45, 46, 52, 53, 55, 61, 63, 64, 66, 67}, 32768},
    {{73, 74, 77}, 32768},
    {{24, 25, 26, 47, 48, 49, 58, 59, 60}, 16384},
    {{29, 43, 54, 62, 65, 68}, 2046},
};

// A multiprocessor, from the table of compute capabilities in the CUDA C++ Programming Guide.
// A row holds until the next.
struct Multiprocessor {
  int sm, threads, blocks;
  std::vector<int> shared;
};

// Libraries share their work out by this number, so each worker should have one. Told of fewer than
// eight, cuBLAS chooses kernels that are several times as slow.
int multiprocessors() {
  static const int count = std::clamp(active_device().workers(), 8u, 128u);
  return count;
}

const Multiprocessor& multiprocessor() {
  static const auto& rows = *new std::vector<Multiprocessor>{
      {0, 2048, 32, {0, 8, 16, 32, 64, 96}},
      {75, 1024, 16, {32, 64}},
      {80, 2048, 32, {0, 8, 16, 32, 64, 100, 132, 164}},
      {86, 1536, 16, {0, 8, 16, 32, 64, 100}},
      {87, 1536, 16, {0, 8, 16, 32, 64, 100, 132, 164}},
      {88, 1536, 16, {0, 8, 16, 32, 64, 100}},
      {89, 1536, 24, {0, 8, 16, 32, 64, 100}},
      {90, 2048, 32, {0, 8, 16, 32, 64, 100, 132, 164, 196, 228}},
      {101, 1536, 24, {0, 8, 16, 32, 64, 100, 132, 164, 196, 228}},
      {103, 2048, 32, {0, 8, 16, 32, 64, 100, 132, 164, 196, 228}},
      {110, 1536, 24, {0, 8, 16, 32, 64, 100, 132, 164, 196, 228}},
      {120, 1536, 24, {0, 8, 16, 32, 64, 100}},
  };
  return *std::prev(std::ranges::upper_bound(rows, machine().sm, {}, &Multiprocessor::sm));
}

int index_named(const std::string& name) {
  for (int index = 0; index < machine().devices; index++)
    if (name == std::to_string(index) || (name.size() > 4 && uuid_text(index).starts_with(name)))
      return index;
  return -1;
}

// The machine's index for each ordinal. The list ends before the first entry that names no device.
struct Visible : std::vector<int> {
  Visible() {
    constexpr char kVariable[] = "CUDA_VISIBLE_DEVICES";
    if (!getenv(kVariable))
      for (int index = 0; index < machine().devices; index++) push_back(index);
    std::istringstream names(setting(kVariable));
    for (std::string name; getline(names >> std::ws, name, ',');) {
      int index = index_named(name);
      if (index < 0 || std::ranges::count(*this, index)) break;
      push_back(index);
    }
  }
};

std::atomic<bool> initialized = false;

Result copy_text(const std::string& text, char* buffer, int size) {
  return guarded([&] {
    require(buffer && size > 0, "the buffer is null or empty");
    snprintf(buffer, size, "%s", text.c_str());
  });
}

}  // namespace

int device_count() {
  require(initialized, CUDA_ERROR_NOT_INITIALIZED, "cuInit has not been called");
  return immortal<Visible>().size();
}

void require_device(int ordinal) {
  if (ordinal < device_count() && ordinal >= 0) return;
  reject("there is no device " + std::to_string(ordinal) + " among the " +
             std::to_string(device_count()) + " that are visible",
         CUDA_ERROR_INVALID_DEVICE);
}

// A host without NUMA has node 0.
void require_numa_node(int id) {
  std::string node = "/sys/devices/system/node/node" + std::to_string(id);
  require(!id || !access(node.c_str(), F_OK), "the host has no such NUMA node");
}

int machine_index(int ordinal) { return require_device(ordinal), immortal<Visible>()[ordinal]; }

int device_at(const Location& location) {
  require(location.type >= Location::kDevice && location.type <= Location::kHostNuma,
          "the type of location is not valid");
  if (location.type != Location::kDevice)
    refuse("giving the host access to this memory, or placing it there, is");
  return require_device(location.id), location.id;
}

double kernel_time_limit() {
  static const double seconds = seconds_setting("CUBINKIT_TIMEOUT");
  return seconds;
}

std::span<const int> shared_capacities() { return multiprocessor().shared; }

int device_attribute(int attribute, int ordinal) {
  if (attribute <= 0 || attribute > kLastAttribute)
    reject("CUDA 13.0 has no attribute " + std::to_string(attribute));
  int sm = machine().sm, reserved = sm >= 80 ? 1024 : 0;
  switch (attribute) {
    case kMajor: return sm / 10;
    case kMinor: return sm % 10;
    case kPciBus: return pci_bus(machine_index(ordinal));
    case kMultiprocessorCount: return multiprocessors();
    case kMaxThreadsPerMultiprocessor: return multiprocessor().threads;
    case kMaxBlocksPerMultiprocessor: return multiprocessor().blocks;
    case kReservedShared: return reserved;
    case kSharedPerMultiprocessor: return shared_capacities().back() * 1024;
    case kMaxSharedPerBlock: return shared_capacities().back() * 1024 - reserved;
    case kHasTimeLimit: return kernel_time_limit() > 0;
    case kClusterLaunch:
    case kTensorMaps: return sm >= 90;
    case kMulticast: return sm >= 90 && machine().devices > 1;
  }
  for (auto [known, value] : kAttributes)
    if (known == attribute) return value;
  for (auto& [known, value] : kTextureLimits)
    if (std::ranges::count(known, attribute)) return value;
  return 0;
}

ENTRY(cuInit, 2000, unsigned flags) {
  return guarded([&] {
    require(flags == 0, "the flags must be 0");
    require(!immortal<Visible>().empty(), CUDA_ERROR_NO_DEVICE,
            "CUDA_VISIBLE_DEVICES names none of the devices");
    start_accelerator(last_failure().quiet);
    forbid_use_after_fork();
    initialized = true;
  });
}

ENTRY(cuDriverGetVersion, 2020, int* version) {
  return guarded_anywhere([&] { out(version) = kDriverVersion; });
}
ENTRY(cuDeviceGetCount, 2000, int* count) {
  return guarded([&] { out(count) = device_count(); });
}
ENTRY(cuDeviceGet, 2000, int* device, int ordinal) {
  return on_device(ordinal, [&] { out(device) = ordinal; });
}
ENTRY(cuDeviceGetName, 2000, char* name, int size, int device) {
  return on_device(device, [&] { succeed(copy_text(kDeviceName, name, size)); });
}
ENTRY(cuDeviceGetPCIBusId, 4010, char* id, int size, int device) {
  return guarded([&] { succeed(copy_text(pci_text(machine_index(device), 4), id, size)); });
}

ENTRY(cuDeviceGetByPCIBusId, 4010, int* device, const char* id) {
  return guarded([&] {
    auto& visible = immortal<Visible>();
    int ordinal = std::ranges::find(visible, index_at_pci(&out(id))) - visible.begin();
    require_device(ordinal), out(device) = ordinal;
  });
}

ENTRY(cuDeviceGetAttribute, 2000, int* value, int attribute, int device) {
  return on_device(device, [&] { out(value) = device_attribute(attribute, device); });
}

ENTRY(cuDeviceGetProperties, 2000, int* fields, int device) {
  return on_device(device, [&] {
    for (int attribute = 1; attribute <= 14; attribute++)
      out(fields++) = device_attribute(attribute);
  });
}

ENTRY(cuDeviceGetTexture1DLinearMaxWidth, 11010, size_t* width, int, unsigned, int device) {
  return on_device(device, [&] { out(width) = device_attribute(kMaxLinearTexels); });
}

ENTRY(cuDeviceComputeCapability, 2000, int* major, int* minor, int device) {
  return on_device(device, [&] {
    out(major) = device_attribute(kMajor), out(minor) = device_attribute(kMinor);
  });
}

ENTRY(cuDeviceTotalMem_v2, 3020, size_t* bytes, int device) {
  return on_device(device, [&] { out(bytes) = machine().capacity; });
}

ENTRY(cuDeviceGetUuid, 9020, unsigned char* uuid, int device) {
  return guarded([&] { std::ranges::copy(uuid_of(machine_index(device)), &out(uuid)); });
}
SAME(cuDeviceGetUuid_v2, 11040, cuDeviceGetUuid);

ENTRY(cuDeviceCanAccessPeer, 4000, int* can, int device, int peer) {
  return on_device(device, [&] { require_device(peer), out(can) = device != peer; });
}

ENTRY(cuDeviceGetP2PAttribute, 8000, int* value, unsigned attribute, int device, int peer) {
  // Rank of performance; access; atomics; access to arrays; only some atomics.
  constexpr int kValues[] = {0, 1, 1, 1, 0};
  return on_device(device, [&] {
    require_device(peer),
        require(device != peer, CUDA_ERROR_INVALID_DEVICE, "a device is not its own peer");
    require(attribute - 1 < std::size(kValues), "the attribute is unknown"),
        out(value) = kValues[attribute - 1];
  });
}

}  // namespace cubinkit
