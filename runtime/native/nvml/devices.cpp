// Finding the devices, and what is fixed about each.
#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "api.h"

namespace cubinkit {
namespace {

// As the driver's attributes have them.
constexpr unsigned kMegahertz = 1000, kBusWidth = 128;
// Nominal, as the clocks are. Libraries plan their copies by them.
constexpr unsigned kPcieGeneration = 3, kPcieLanes = 16;
enum ClockType : unsigned { kGraphicsClock, kMultiprocessorClock, kMemoryClock, kVideoClock };

// nvmlDeviceArchitecture_t, by the first compute capability that has it.
constexpr std::pair<int, unsigned> kArchitectures[] = {
    {100, 10}, {90, 9}, {89, 8}, {80, 7}, {75, 6}, {70, 5}, {0, ~0u},
};

Status give_found(int index, Device* device) {
  if (Status status = check(kAnyDevice, device)) return status;
  return index < 0 ? kNotFound : give(kAnyDevice, device, index + 1);
}

template <class F>
int index_where(F is_wanted) {
  for (int index = 0; index < machine().devices; index++)
    if (is_wanted(index)) return index;
  return -1;
}

}  // namespace

EXPORT Status nvmlDeviceGetCount_v2(unsigned* count) {
  return give(kAnyDevice, count, machine().devices);
}
SAME(nvmlDeviceGetCount, nvmlDeviceGetCount_v2);

EXPORT Status nvmlDeviceGetHandleByIndex_v2(unsigned index, Device* device) {
  return give(index + Device(1), device, index + 1);
}
SAME(nvmlDeviceGetHandleByIndex, nvmlDeviceGetHandleByIndex_v2);

EXPORT Status nvmlDeviceGetHandleByUUID(const char* uuid, Device* device) {
  if (Status status = check(kAnyDevice, uuid)) return status;
  return give_found(index_where([&](int index) { return uuid_text(index) == uuid; }), device);
}

struct Uuid {
  unsigned version;
  enum : unsigned { kText = 1, kBytes } type;
  char value[41];
};
EXPORT Status nvmlDeviceGetHandleByUUIDV(const Uuid* uuid, Device* device) {
  if (Status status = check(kAnyDevice, uuid)) return status;
  if (uuid->version != (1 << 24 | sizeof(Uuid))) return kVersionMismatch;
  if (uuid->type == Uuid::kText) return nvmlDeviceGetHandleByUUID(uuid->value, device);
  if (uuid->type != Uuid::kBytes) return kInvalidArgument;
  auto has_it = [&](int index) { return !memcmp(uuid_of(index).data(), uuid->value, 16); };
  return give_found(index_where(has_it), device);
}

EXPORT Status nvmlDeviceGetHandleByPciBusId_v2(const char* text, Device* device) {
  if (Status status = check(kAnyDevice, text)) return status;
  return give_found(index_at_pci(text), device);
}
SAME(nvmlDeviceGetHandleByPciBusId, nvmlDeviceGetHandleByPciBusId_v2);

EXPORT Status nvmlDeviceGetIndex(Device device, unsigned* index) {
  return give(device, index, device - 1);
}
SAME(nvmlDeviceGetMinorNumber, nvmlDeviceGetIndex);
EXPORT Status nvmlDeviceGetBoardId(Device device, unsigned* id) {
  return give(device, id, pci_bus(device - 1) << 8);
}
EXPORT Status nvmlDeviceGetName(Device device, char* name, unsigned room) {
  return give(device, name, room, kDeviceName);
}
EXPORT Status nvmlDeviceGetUUID(Device device, char* uuid, unsigned room) {
  return give(device, uuid, room, uuid_text(device - 1));
}

EXPORT Status nvmlDeviceGetCudaComputeCapability(Device device, int* major, int* minor) {
  Status status = give(device, major, machine().sm / 10);
  return status ? status : give(device, minor, machine().sm % 10);
}
EXPORT Status nvmlDeviceGetArchitecture(Device device, unsigned* architecture) {
  auto row = std::ranges::find_if(kArchitectures, [](auto it) { return it.first <= machine().sm; });
  return give(device, architecture, row->second);
}

struct PciPlace {
  unsigned domain, bus, device, product, subsystem;
};
struct PciInfo {
  std::array<char, 16> short_text;
  PciPlace place;
};
struct PciInfo3 : PciInfo {
  std::array<char, 32> text;
};
struct PciInfoExt {
  unsigned version;
  PciPlace place;
  unsigned base_class, subclass;
  std::array<char, 32> text;
};

static PciInfo3 pci_info(Device device) {
  PciInfo3 it = {{{}, {0, unsigned(pci_bus(device - 1)), 0, 0, 0}}, {}};
  pci_text(device - 1, 4).copy(it.short_text.data(), it.short_text.size() - 1);
  pci_text(device - 1, 8).copy(it.text.data(), it.text.size() - 1);
  return it;
}
EXPORT Status nvmlDeviceGetPciInfo_v3(Device device, PciInfo3* info) {
  return give(device, info, pci_info(device));
}
EXPORT Status nvmlDeviceGetPciInfo_v2(Device device, PciInfo* info) {
  return give(device, info, pci_info(device));
}
SAME(nvmlDeviceGetPciInfo, nvmlDeviceGetPciInfo_v2);
EXPORT Status nvmlDeviceGetPciInfoExt(Device device, PciInfoExt* info) {
  constexpr unsigned kDisplayController = 3, k3dController = 2;
  PciInfo3 it = pci_info(device);
  return give_versioned(device, info, 1, {0, it.place, kDisplayController, k3dController, it.text});
}

EXPORT Status nvmlDeviceGetClockInfo(Device device, ClockType type, unsigned* megahertz) {
  if (type >= kVideoClock) return type == kVideoClock ? kNotSupported : kInvalidArgument;
  return give(device, megahertz, kMegahertz);
}
SAME(nvmlDeviceGetMaxClockInfo, nvmlDeviceGetClockInfo);
SAME(nvmlDeviceGetApplicationsClock, nvmlDeviceGetClockInfo);
SAME(nvmlDeviceGetDefaultApplicationsClock, nvmlDeviceGetClockInfo);
EXPORT Status nvmlDeviceGetClock(Device device, ClockType type, unsigned id, unsigned* megahertz) {
  constexpr unsigned kClockIds = 4;
  return id < kClockIds ? nvmlDeviceGetClockInfo(device, type, megahertz) : kInvalidArgument;
}

#define ALWAYS(name, type, value)                               \
  EXPORT Status nvmlDevice##name(Device device, type* result) { \
    return give(device, result, value);                         \
  }

ALWAYS(GetBrand, int, 0)             // unknown
ALWAYS(GetComputeMode, int, 0)       // shared among processes
ALWAYS(GetPerformanceState, int, 0)  // P0
ALWAYS(GetPowerState, int, 0)
ALWAYS(GetCurrentClocksEventReasons, uint64_t, 0)
ALWAYS(GetCurrentClocksThrottleReasons, uint64_t, 0)
ALWAYS(GetSupportedClocksEventReasons, uint64_t, 0)
ALWAYS(GetSupportedClocksThrottleReasons, uint64_t, 0)
ALWAYS(GetSupportedEventTypes, uint64_t, 0)
ALWAYS(GetPersistenceMode, int, false)
ALWAYS(GetAccountingMode, int, false)
ALWAYS(GetDisplayActive, int, false)
ALWAYS(GetDisplayMode, int, false)
ALWAYS(GetMultiGpuBoard, unsigned, false)
ALWAYS(GetVirtualizationMode, int, 0)  // not a vGPU, nor the host of one
ALWAYS(IsMigDeviceHandle, unsigned, false)
ALWAYS(GetMaxMigDeviceCount, unsigned, 0)
ALWAYS(GetNumFans, unsigned, 0)
ALWAYS(GetMemoryBusWidth, unsigned, kBusWidth)
ALWAYS(GetCurrPcieLinkGeneration, unsigned, kPcieGeneration)
ALWAYS(GetMaxPcieLinkGeneration, unsigned, kPcieGeneration)
ALWAYS(GetGpuMaxPcieLinkGeneration, unsigned, kPcieGeneration)
ALWAYS(GetCurrPcieLinkWidth, unsigned, kPcieLanes)
ALWAYS(GetMaxPcieLinkWidth, unsigned, kPcieLanes)

struct FieldValue {
  unsigned field, scope;
  int64_t timestamp, latency;
  int type;
  Status status;
  uint64_t value;
};
// The fields are sensors and counters of links and errors. Each has a status of its own.
EXPORT Status nvmlDeviceGetFieldValues(Device device, int count, FieldValue* values) {
  if (Status status = check(device, values)) return status;
  for (FieldValue* it = values; it < values + count; it++)
    *it = {it->field, it->scope, 0, 0, 0, kNotSupported, 0};
  return kSuccess;
}

}  // namespace cubinkit
