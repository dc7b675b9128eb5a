// libnvidia-ml.so.1: starting it, its errors, and what it says of the system.
#include <atomic>
#include <cstring>
#include <fstream>

#include "api.h"

namespace cubinkit {
namespace {

constexpr char kVersion[] = "580.65.06";  // the first release of the driver for CUDA 13.0
std::atomic<int> users = 0;

}  // namespace

Status check(Device device, const void* result) {
  if (!users) return kUninitialized;
  return result && device - 1 < size_t(machine().devices) ? kSuccess : kInvalidArgument;
}

Status give(Device device, char* buffer, unsigned room, const std::string& text) {
  if (Status status = check(device, buffer)) return status;
  return text.size() < room ? (strcpy(buffer, text.c_str()), kSuccess) : kInsufficientSize;
}

EXPORT Status nvmlInit_v2() { return users++, kSuccess; }
SAME(nvmlInit, nvmlInit_v2);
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
    case kVersionMismatch: return "Argument Version Mismatch";
  }
  return "Unknown Error";
}

EXPORT Status nvmlSystemGetDriverVersion(char* text, unsigned room) {
  return give(kAnyDevice, text, room, kVersion);
}
EXPORT Status nvmlSystemGetNVMLVersion(char* text, unsigned room) {
  return give(kAnyDevice, text, room, std::to_string(kDriverVersion / 1000) + "." + kVersion);
}
EXPORT Status nvmlSystemGetCudaDriverVersion_v2(int* version) {
  return version ? (*version = kDriverVersion, kSuccess) : kInvalidArgument;
}
SAME(nvmlSystemGetCudaDriverVersion, nvmlSystemGetCudaDriverVersion_v2);

// A name that is too long is cropped.
EXPORT Status nvmlSystemGetProcessName(unsigned process, char* name, unsigned room) {
  if (Status status = check(kAnyDevice, room ? name : nullptr)) return status;
  std::ifstream arguments("/proc/" + std::to_string(process) + "/cmdline");
  std::string first;
  if (!getline(arguments, first, '\0')) return kNotFound;
  return give(kAnyDevice, name, room, first.substr(0, room - 1));
}

// Confidential computing is off, which is 0 in every field.
struct ConfidentialState {
  unsigned environment, feature, tools_mode;
};
struct ConfidentialSettings {
  unsigned version;
  ConfidentialState state;
  unsigned multi_gpu_mode;
};
EXPORT Status nvmlSystemGetConfComputeState(ConfidentialState* state) {
  return give(kAnyDevice, state, {});
}
EXPORT Status nvmlSystemGetConfComputeSettings(ConfidentialSettings* settings) {
  return give_versioned(kAnyDevice, settings, 1, {});
}

EXPORT Status nvmlUnitGetCount(unsigned* count) { return give(kAnyDevice, count, 0); }
EXPORT Status nvmlGetExcludedDeviceCount(unsigned* count) { return give(kAnyDevice, count, 0); }

}  // namespace cubinkit
