// Error codes, failures and diagnostics, which every part of the core uses.
#pragma once
#include <pthread.h>

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <string>
#include <utility>

#include "contract.h"
#include "results.h"

#define EXPORT extern "C" __attribute__((visibility("default")))

namespace cubinkit {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

// Thrown to end a driver call. A message, if there is one, is shown to the user. A cause is for a
// mistake that the program may expect and handle, so only verbose mode shows it.
struct Failure {
  Result code;
  std::string message = {};
  bool is_refusal = false;  // of a kernel that a GPU would have run
  std::string cause = {};
};

[[noreturn]] inline void reject(const std::string& cause, Result code = CUDA_ERROR_INVALID_VALUE) {
  throw Failure{code, {}, false, cause};
}

// The cause may be left out where the code says it all.
inline void require(bool condition, Result code = CUDA_ERROR_INVALID_VALUE,
                    const char* cause = "") {
  if (!condition) reject(cause, code);
}
inline void require(bool condition, const char* cause) {
  if (!condition) reject(cause);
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

std::string dim3_text(Dim3 dim);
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
