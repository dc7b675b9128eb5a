// Error codes, failures and diagnostics, which every part of the core uses.
#pragma once
#include <pthread.h>

#include <cstdint>
#include <cstdio>
#include <string>
#include <utility>

#define EXPORT extern "C" __attribute__((visibility("default")))

namespace cubinkit {

// The driver API's CUresult, as far as we return it: value, name and description.
#define CUBINKIT_RESULTS(X)                                                             \
  X(0, SUCCESS, "no error")                                                             \
  X(1, ERROR_INVALID_VALUE, "invalid argument")                                         \
  X(2, ERROR_OUT_OF_MEMORY, "out of memory")                                            \
  X(3, ERROR_NOT_INITIALIZED, "the driver is not initialized")                          \
  X(100, ERROR_NO_DEVICE, "no device is visible")                                       \
  X(101, ERROR_INVALID_DEVICE, "no such device")                                        \
  X(200, ERROR_INVALID_IMAGE, "the device code is damaged")                             \
  X(201, ERROR_INVALID_CONTEXT, "invalid context")                                      \
  X(205, ERROR_MAP_FAILED, "the memory cannot be mapped")                               \
  X(209, ERROR_NO_BINARY_FOR_GPU, "no kernel image can run on the device")              \
  X(215, ERROR_UNSUPPORTED_LIMIT, "unsupported limit")                                  \
  X(217, ERROR_PEER_ACCESS_UNSUPPORTED, "a device is not its own peer")                 \
  X(218, ERROR_INVALID_PTX, "the PTX is not valid")                                     \
  X(221, ERROR_JIT_COMPILER_NOT_FOUND, "the translator is not available")               \
  X(301, ERROR_FILE_NOT_FOUND, "file not found")                                        \
  X(304, ERROR_OPERATING_SYSTEM, "a system call failed")                                \
  X(400, ERROR_INVALID_HANDLE, "invalid handle")                                        \
  X(401, ERROR_ILLEGAL_STATE, "the object is in the wrong state")                       \
  X(402, ERROR_LOSSY_QUERY, "the answer would leave out edge data")                     \
  X(500, ERROR_NOT_FOUND, "named symbol not found")                                     \
  X(600, ERROR_NOT_READY, "the work has not finished")                                  \
  X(700, ERROR_ILLEGAL_ADDRESS, "a kernel accessed an illegal address")                 \
  X(701, ERROR_LAUNCH_OUT_OF_RESOURCES, "the launch needs too many resources")          \
  X(702, ERROR_LAUNCH_TIMEOUT, "a kernel ran for too long")                             \
  X(704, ERROR_PEER_ACCESS_ALREADY_ENABLED, "peer access is enabled already")           \
  X(705, ERROR_PEER_ACCESS_NOT_ENABLED, "peer access is not enabled")                   \
  X(709, ERROR_CONTEXT_IS_DESTROYED, "the context is destroyed")                        \
  X(710, ERROR_ASSERT, "an assertion failed in a kernel")                               \
  X(712, ERROR_HOST_MEMORY_ALREADY_REGISTERED, "the memory is registered already")      \
  X(713, ERROR_HOST_MEMORY_NOT_REGISTERED, "the memory is not registered")              \
  X(714, ERROR_HARDWARE_STACK_ERROR, "a kernel overflowed its stack")                   \
  X(716, ERROR_MISALIGNED_ADDRESS, "a kernel accessed a misaligned address")            \
  X(718, ERROR_INVALID_PC, "a kernel jumped to an invalid address")                     \
  X(719, ERROR_LAUNCH_FAILED, "a kernel failed")                                        \
  X(720, ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, "too many blocks to run at once")          \
  X(800, ERROR_NOT_PERMITTED, "operation not permitted")                                \
  X(801, ERROR_NOT_SUPPORTED, "operation not supported")                                \
  X(900, ERROR_STREAM_CAPTURE_UNSUPPORTED, "not permitted while a stream is capturing") \
  X(901, ERROR_STREAM_CAPTURE_INVALIDATED, "an earlier error has spoilt the capture")   \
  X(902, ERROR_STREAM_CAPTURE_MERGE, "two captures cannot be merged")                   \
  X(903, ERROR_STREAM_CAPTURE_UNMATCHED, "the capture did not begin in this stream")    \
  X(904, ERROR_STREAM_CAPTURE_UNJOINED, "a stream of the capture was not joined")       \
  X(905, ERROR_STREAM_CAPTURE_ISOLATION, "a capture cannot depend on work outside it")  \
  X(906, ERROR_STREAM_CAPTURE_IMPLICIT, "the legacy stream would depend on a capture")  \
  X(907, ERROR_CAPTURED_EVENT, "the event was last recorded in a capture")              \
  X(908, ERROR_STREAM_CAPTURE_WRONG_THREAD, "the capture began in another thread")      \
  X(910, ERROR_GRAPH_EXEC_UPDATE_FAILURE, "the graph cannot be updated in that way")    \
  X(912, ERROR_INVALID_CLUSTER_SIZE, "invalid cluster size")                            \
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
  bool is_refusal = false;  // of a kernel that a GPU would have run
};

inline void require(bool condition, Result code = CUDA_ERROR_INVALID_VALUE) {
  if (!condition) throw Failure{code};
}

[[noreturn]] inline void refuse(const std::string& what) {
  throw Failure{CUDA_ERROR_NOT_SUPPORTED, what + " not supported"};
}

// With control characters, as a binary's names may have, escaped.
std::string printable(const std::string& text);
// Writes a line to stderr, made printable.
void report(const std::string& message);

// A CUBINKIT_* variable, unless `configure` has overridden it; empty if neither is set.
std::string setting(const std::string& name);
void configure(const std::string& name, const std::string& value);
// 0 unless it is a positive number.
double seconds_setting(const std::string& name);
// Whether it is neither empty nor 0.
bool is_set(const std::string& name);
inline bool is_verbose() { return is_set("CUBINKIT_VERBOSE"); }

std::string hex(uint64_t number);
std::string demangled(const std::string& name);

// Programs call the driver from their exit handlers, so global state is never destroyed.
template <class T>
T& immortal() {
  static T* object = new T;
  return *object;
}

// A thread's own object. It is freed when the thread ends but, unlike a `thread_local` one, not by
// `exit`, which destroys those before it calls the exit handlers.
template <class T>
T& per_thread() {
  static thread_local T* object;
  if (object) return *object;
  static const pthread_key_t key = [] {
    pthread_key_t made;
    auto destroy = [](void*) { delete std::exchange(object, nullptr); };
    require(!pthread_key_create(&made, destroy), CUDA_ERROR_OUT_OF_MEMORY);
    return made;
  }();
  object = new T;
  pthread_setspecific(key, object);
  return *object;
}

// For streams, contexts and the like. The numbers up to 2 are those of the default streams.
uint64_t unique_id();

inline size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

}  // namespace cubinkit
