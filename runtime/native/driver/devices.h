// The devices that a program sees.
#pragma once
#include <span>

#include "../machine.h"
#include "api.h"

namespace cubinkit {

enum DeviceAttribute {
  kMaxThreadsPerBlock = 1,
  kMaxBlockDimX = 2,
  kMaxGridDimX = 5,
  kMaxPitch = 11,
  kTextureAlignment = 14,
  kMultiprocessorCount = 16,
  kPciBus = 33,
  kMaxThreadsPerMultiprocessor = 39,
  kTexturePitchAlignment = 51,
  kMaxLinearTexels = 69,
  kMaxPitchedWidth,
  kMaxPitchedHeight,
  kMaxTexturePitch,
  kMajor = 75,
  kMinor = 76,
  kSharedPerMultiprocessor = 81,
  kRegistersPerMultiprocessor = 82,
  kMaxSharedPerBlock = 97,
  kMaxBlocksPerMultiprocessor = 106,
  kReservedShared = 111,
  kClusterLaunch = 120,
  kTensorMaps = 127,
  kMulticast = 132,
  kLastAttribute = 147,
};

// CUmemLocation.
struct Location {
  enum Type : int { kNone, kDevice, kHost, kHostNuma, kCurrentNuma } type;
  int id;

  bool is_host() const { return type >= kHost && type <= kCurrentNuma; }
};

// The rest work once cuInit has run.
void require_device(int ordinal = 0);
void require_numa_node(int id);
int device_count();
// In seconds; 0 if there is none.
double kernel_time_limit();
int machine_index(int ordinal);
int device_attribute(int attribute, int ordinal = 0);
// Throws if the location is not a device.
int device_at(const Location& location);
// The sizes in KiB that a multiprocessor's shared memory can be set to.
std::span<const int> shared_capacities();

template <class F>
Result on_device(int ordinal, F body) {
  return guarded([&] { require_device(ordinal), body(); });
}

}  // namespace cubinkit
