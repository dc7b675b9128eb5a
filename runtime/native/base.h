// Error codes, failures and diagnostics, which every part of the core uses.
#pragma once
#include <cstdint>
#include <cstdio>
#include <string>

namespace cubinkit {

// The driver API's CUresult, as far as we return it: value, name and description.
#define CUBINKIT_RESULTS(X)                                                        \
  X(0, SUCCESS, "no error")                                                        \
  X(1, ERROR_INVALID_VALUE, "invalid argument")                                    \
  X(2, ERROR_OUT_OF_MEMORY, "out of memory")                                       \
  X(3, ERROR_NOT_INITIALIZED, "the driver is not initialized")                     \
  X(101, ERROR_INVALID_DEVICE, "no such device")                                   \
  X(200, ERROR_INVALID_IMAGE, "the device code is damaged")                        \
  X(201, ERROR_INVALID_CONTEXT, "invalid context")                                 \
  X(209, ERROR_NO_BINARY_FOR_GPU, "no kernel image can run on the device")         \
  X(215, ERROR_UNSUPPORTED_LIMIT, "unsupported limit")                             \
  X(218, ERROR_INVALID_PTX, "the PTX is not valid")                                \
  X(221, ERROR_JIT_COMPILER_NOT_FOUND, "the translator is not available")          \
  X(301, ERROR_FILE_NOT_FOUND, "file not found")                                   \
  X(400, ERROR_INVALID_HANDLE, "invalid handle")                                   \
  X(500, ERROR_NOT_FOUND, "named symbol not found")                                \
  X(700, ERROR_ILLEGAL_ADDRESS, "a kernel accessed an illegal address")            \
  X(701, ERROR_LAUNCH_OUT_OF_RESOURCES, "the launch needs too many resources")     \
  X(709, ERROR_CONTEXT_IS_DESTROYED, "the context is destroyed")                   \
  X(710, ERROR_ASSERT, "an assertion failed in a kernel")                          \
  X(712, ERROR_HOST_MEMORY_ALREADY_REGISTERED, "the memory is registered already") \
  X(713, ERROR_HOST_MEMORY_NOT_REGISTERED, "the memory is not registered")         \
  X(714, ERROR_HARDWARE_STACK_ERROR, "a kernel overflowed its stack")              \
  X(718, ERROR_INVALID_PC, "a kernel jumped to an invalid address")                \
  X(719, ERROR_LAUNCH_FAILED, "a kernel failed")                                   \
  X(720, ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, "too many blocks to run at once")     \
  X(801, ERROR_NOT_SUPPORTED, "operation not supported")                           \
  X(912, ERROR_INVALID_CLUSTER_SIZE, "invalid cluster size")                       \
  X(999, ERROR_UNKNOWN, "unknown error")

enum Result : int {
#define X(value, name, description) CUDA_##name = value,
  CUBINKIT_RESULTS(X)
#undef X
};

// Thrown to end a driver call. A message, if there is one, is shown to the user.
struct Failure {
  Result code;
  std::string message = {};
};

inline void require(bool condition, Result code = CUDA_ERROR_INVALID_VALUE) {
  if (!condition) throw Failure{code};
}

// Writes a line to stderr. Control characters, as a binary's names may have, are escaped.
void report(const std::string& message);

// A CUBINKIT_* variable, unless `configure` has overridden it; empty if neither is set.
std::string setting(const std::string& name);
void configure(const std::string& name, const std::string& value);
bool is_verbose();

std::string hex(uint64_t number);

// Programs call the driver from their exit handlers, so global state is never destroyed.
template <class T>
T& immortal() {
  static T* object = new T;
  return *object;
}

inline size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

}  // namespace cubinkit
