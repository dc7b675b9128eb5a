// Who uses a device's memory. Each process has the devices to itself, and so sees only its own use.
#include <dlfcn.h>
#include <unistd.h>

#include <utility>

#include "api.h"

namespace cubinkit {
namespace {

uint64_t used_memory(Device device) {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  void* used = driver ? dlsym(driver, "cubinkit_used_memory") : nullptr;
  return used ? reinterpret_cast<size_t (*)(int)>(used)(device - 1) : 0;
}

template <class T>
Status give_this_process(Device device, unsigned* count, T* list) {
  if (Status status = check(device, count)) return status;
  uint64_t used = used_memory(device);
  unsigned room = std::exchange(*count, used > 0);
  if (!used) return kSuccess;
  return room ? give(device, list, {unsigned(getpid()), used}) : kInsufficientSize;
}

}  // namespace

struct MemoryInfo {
  uint64_t total, free, used;
};
struct MemoryInfo2 {
  unsigned version;
  uint64_t total, reserved, free, used;
};

EXPORT Status nvmlDeviceGetMemoryInfo(Device device, MemoryInfo* info) {
  uint64_t total = machine().capacity, used = used_memory(device);
  return give(device, info, {total, total - used, used});
}
EXPORT Status nvmlDeviceGetMemoryInfo_v2(Device device, MemoryInfo2* info) {
  uint64_t total = machine().capacity, used = used_memory(device);
  return give_versioned(device, info, 2, {0, total, 0, total - used, used});
}

struct ProcessInfo {
  unsigned id;
  uint64_t used;
};
struct ProcessInfo2 {
  unsigned id;
  uint64_t used;
  unsigned gpu_instance = ~0u, compute_instance = ~0u;  // none, without MIG
};

EXPORT Status nvmlDeviceGetComputeRunningProcesses(Device device, unsigned* count,
                                                   ProcessInfo* list) {
  return give_this_process(device, count, list);
}
EXPORT Status nvmlDeviceGetComputeRunningProcesses_v2(Device device, unsigned* count,
                                                      ProcessInfo2* list) {
  return give_this_process(device, count, list);
}
SAME(nvmlDeviceGetComputeRunningProcesses_v3, nvmlDeviceGetComputeRunningProcesses_v2);

EXPORT Status nvmlDeviceGetGraphicsRunningProcesses(Device device, unsigned* count, void*) {
  return give(device, count, 0);
}
SAME(nvmlDeviceGetGraphicsRunningProcesses_v2, nvmlDeviceGetGraphicsRunningProcesses);
SAME(nvmlDeviceGetGraphicsRunningProcesses_v3, nvmlDeviceGetGraphicsRunningProcesses);
SAME(nvmlDeviceGetMPSComputeRunningProcesses, nvmlDeviceGetGraphicsRunningProcesses);
SAME(nvmlDeviceGetMPSComputeRunningProcesses_v2, nvmlDeviceGetGraphicsRunningProcesses);
SAME(nvmlDeviceGetMPSComputeRunningProcesses_v3, nvmlDeviceGetGraphicsRunningProcesses);

}  // namespace cubinkit
