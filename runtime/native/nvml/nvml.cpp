// libnvidia-ml.so.1: as much of NVML as frameworks need to find the devices.
#include <dlfcn.h>

#include <atomic>
#include <cstring>

#include "../machine.h"

namespace cubinkit {
namespace {

enum Status {
  kSuccess,
  kUninitialized,
  kInvalidArgument,
  kNotSupported,
  kNotFound = 6,
  kInsufficientSize,
};
constexpr char kVersion[] = "580.0";  // the first release of the driver for CUDA 13.0

// A handle is one more than the device's index.
using Device = uintptr_t;
std::atomic<int> users = 0;

Status check(Device device, const void* result) {
  if (!users) return kUninitialized;
  return result && device - 1 < size_t(machine().devices) ? kSuccess : kInvalidArgument;
}

template <class T>
Status give(Device device, T* result, std::type_identity_t<T> value) {
  Status status = check(device, result);
  if (!status) *result = value;
  return status;
}

Status give(Device device, char* buffer, unsigned room, const std::string& text) {
  if (Status status = check(device, buffer)) return status;
  return text.size() < room ? (strcpy(buffer, text.c_str()), kSuccess) : kInsufficientSize;
}

// By this process: each has the devices to itself.
uint64_t used_memory(Device device) {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  void* used = driver ? dlsym(driver, "cubinkit_used_memory") : nullptr;
  return used ? reinterpret_cast<size_t (*)(int)>(used)(device - 1) : 0;
}

}  // namespace

struct MemoryInfo {
  uint64_t total, free, used;
};
struct MemoryInfo2 {
  unsigned version;
  uint64_t total, reserved, free, used;
};
struct PciInfo {
  char short_text[16];
  unsigned domain, bus, device, product, subsystem;
  char text[32];
};

EXPORT Status nvmlInit_v2() { return users++, kSuccess; }
EXPORT Status nvmlInit() { return nvmlInit_v2(); }
EXPORT Status nvmlInitWithFlags(unsigned) { return nvmlInit_v2(); }
EXPORT Status nvmlShutdown() { return users ? (users--, kSuccess) : kUninitialized; }

EXPORT const char* nvmlErrorString(Status status) {
  switch (status) {
    case kSuccess: return "Success";
    case kUninitialized: return "Uninitialized";
    case kInvalidArgument: return "Invalid Argument";
    case kNotSupported: return "Not Supported";
    case kNotFound: return "Not Found";
    case kInsufficientSize: return "Insufficient Size";
  }
  return "Unknown Error";
}

EXPORT Status nvmlSystemGetDriverVersion(char* text, unsigned room) {
  return give(1, text, room, kVersion);
}
EXPORT Status nvmlSystemGetNVMLVersion(char* text, unsigned room) {
  return give(1, text, room, std::string("13.") + kVersion);
}
EXPORT Status nvmlSystemGetCudaDriverVersion_v2(int* version) {
  return version ? (*version = kDriverVersion, kSuccess) : kInvalidArgument;
}
EXPORT Status nvmlSystemGetCudaDriverVersion(int* version) {
  return nvmlSystemGetCudaDriverVersion_v2(version);
}

EXPORT Status nvmlDeviceGetCount_v2(unsigned* count) { return give(1, count, machine().devices); }
EXPORT Status nvmlDeviceGetCount(unsigned* count) { return nvmlDeviceGetCount_v2(count); }

EXPORT Status nvmlDeviceGetHandleByIndex_v2(unsigned index, Device* device) {
  return give(index + Device(1), device, index + 1);
}
EXPORT Status nvmlDeviceGetHandleByIndex(unsigned index, Device* device) {
  return nvmlDeviceGetHandleByIndex_v2(index, device);
}

EXPORT Status nvmlDeviceGetHandleByUUID(const char* uuid, Device* device) {
  if (Status status = check(1, uuid)) return status;
  for (int index = 0; index < machine().devices; index++)
    if (uuid_text(index) == uuid) return nvmlDeviceGetHandleByIndex_v2(index, device);
  return kNotFound;
}

EXPORT Status nvmlDeviceGetHandleByPciBusId_v2(const char* text, Device* device) {
  if (Status status = check(1, text)) return status;
  int index = index_at_pci(text);
  return index < 0 ? kNotFound : nvmlDeviceGetHandleByIndex_v2(index, device);
}

EXPORT Status nvmlDeviceGetIndex(Device device, unsigned* index) {
  return give(device, index, device - 1);
}
EXPORT Status nvmlDeviceGetMinorNumber(Device device, unsigned* number) {
  return give(device, number, device - 1);
}
EXPORT Status nvmlDeviceGetName(Device device, char* name, unsigned room) {
  return give(device, name, room, kDeviceName);
}
EXPORT Status nvmlDeviceGetUUID(Device device, char* uuid, unsigned room) {
  return give(device, uuid, room, uuid_text(device - 1));
}
EXPORT Status nvmlDeviceGetComputeMode(Device device, int* mode) { return give(device, mode, 0); }

EXPORT Status nvmlDeviceGetCudaComputeCapability(Device device, int* major, int* minor) {
  Status status = give(device, major, machine().sm / 10);
  return status ? status : give(device, minor, machine().sm % 10);
}

EXPORT Status nvmlDeviceGetPciInfo_v3(Device device, PciInfo* info) {
  PciInfo it = {{}, 0, unsigned(pci_bus(device - 1)), 0, 0, 0, {}};
  pci_text(device - 1, 4).copy(it.short_text, sizeof it.short_text - 1);
  pci_text(device - 1, 8).copy(it.text, sizeof it.text - 1);
  return give(device, info, it);
}

EXPORT Status nvmlDeviceGetMemoryInfo(Device device, MemoryInfo* info) {
  uint64_t total = machine().capacity, used = used_memory(device);
  return give(device, info, {total, total - used, used});
}
EXPORT Status nvmlDeviceGetMemoryInfo_v2(Device device, MemoryInfo2* info) {
  uint64_t total = machine().capacity, used = used_memory(device);
  return give(device, info, {info ? info->version : 0, total, 0, total - used, used});
}

// Clients look these up, and take "not supported" to mean that the device has no such thing.
#define NO(name) \
  EXPORT Status nvmlDevice##name() { return kNotSupported; }
// clang-format off
NO(GetClockInfo) NO(GetComputeRunningProcesses) NO(GetComputeRunningProcesses_v2)
NO(GetComputeRunningProcesses_v3) NO(GetCpuAffinity) NO(GetFanSpeed) NO(GetFieldValues)
NO(GetGpuFabricInfoV) NO(GetGraphicsRunningProcesses_v3) NO(GetMaxClockInfo)
NO(GetMaxMigDeviceCount) NO(GetMigMode) NO(GetNvLinkCapability) NO(GetNvLinkRemoteDeviceType)
NO(GetNvLinkRemotePciInfo) NO(GetNvLinkRemotePciInfo_v2) NO(GetNvLinkState) NO(GetP2PStatus)
NO(GetPowerUsage) NO(GetTemperature) NO(GetUtilizationRates)
// clang-format on

}  // namespace cubinkit
