// How the devices are joined: all under one host bridge, as near to one CPU as to any other.
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "api.h"

namespace cubinkit {
namespace {

enum Level : unsigned { kSameBoard, kHostBridge = 30, kSystem = 50 };
enum Capability : unsigned { kRead, kWrite, kNvLink, kAtomics, kPci };
enum PeerStatus { kOk, kLacking = 5 };

// Asked with a count of 0, NVML gives only the count.
template <class F>
Status give_devices(unsigned* count, Device* list, F is_wanted) {
  if (Status status = check(kAnyDevice, count)) return status;
  if (*count && !list) return kInvalidArgument;
  unsigned room = std::exchange(*count, 0);
  for (Device each = 1; each <= Device(machine().devices); each++)
    if (is_wanted(each) && ++*count <= room) *list++ = each;
  return room && *count > room ? kInsufficientSize : kSuccess;
}

}  // namespace

EXPORT Status nvmlDeviceGetP2PStatus(Device device, Device peer, Capability capability,
                                     PeerStatus* result) {
  if (Status status = check(peer, result)) return status;
  if (capability > kPci) return kInvalidArgument;
  return give(device, result, capability == kNvLink ? kLacking : kOk);
}

EXPORT Status nvmlDeviceOnSameBoard(Device device, Device peer, int* result) {
  Status status = check(peer, result);
  return status ? status : give(device, result, device == peer);
}

EXPORT Status nvmlDeviceGetTopologyCommonAncestor(Device device, Device peer, Level* level) {
  Status status = check(peer, level);
  return status ? status : give(device, level, device == peer ? kSameBoard : kHostBridge);
}

EXPORT Status nvmlDeviceGetTopologyNearestGpus(Device device, Level level, unsigned* count,
                                               Device* list) {
  if (Status status = check(device, count)) return status;
  if (level > kSystem || level % 10) return kInvalidArgument;
  return give_devices(count, list, [&](Device it) { return it != device && level >= kHostBridge; });
}

EXPORT Status nvmlSystemGetTopologyGpuSet(unsigned cpu, unsigned* count, Device* list) {
  if (cpu >= unsigned(sysconf(_SC_NPROCESSORS_CONF))) return kInvalidArgument;
  return give_devices(count, list, [](Device) { return true; });
}

// The CPUs that this process may use, so that a launcher can bind itself to them.
EXPORT Status nvmlDeviceGetCpuAffinity(Device device, unsigned words, unsigned long* mask) {
  if (Status status = check(device, words ? mask : nullptr)) return status;
  cpu_set_t allowed;
  if (sched_getaffinity(getpid(), sizeof allowed, &allowed)) return kNotSupported;
  std::fill_n(mask, words, 0);
  memcpy(mask, &allowed, std::min(sizeof allowed, words * sizeof *mask));
  return kSuccess;
}
EXPORT Status nvmlDeviceGetCpuAffinityWithinScope(Device device, unsigned words,
                                                  unsigned long* mask, unsigned scope) {
  constexpr unsigned kSocket = 1;
  return scope > kSocket ? kInvalidArgument : nvmlDeviceGetCpuAffinity(device, words, mask);
}

// Every CPU is ideal, so the caller is bound to the right ones already.
EXPORT Status nvmlDeviceSetCpuAffinity(Device device) { return check(device, &device); }
SAME(nvmlDeviceClearCpuAffinity, nvmlDeviceSetCpuAffinity);

}  // namespace cubinkit
