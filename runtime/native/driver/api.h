// How driver entry points are declared, and how they fail.
#pragma once
#include <new>
#include <type_traits>
#include <utility>

#include "../base.h"

namespace cubinkit {

struct Registration {
  Registration(const char* symbol, int version, void* function);
};

#define REGISTER(symbol, version, function) \
  static Registration symbol##_registration(#symbol, version, reinterpret_cast<void*>(function))

// Defines an exported function, which cuGetProcAddress also finds from `version` on.
#define ENTRY(symbol, version, ...)  \
  EXPORT Result symbol(__VA_ARGS__); \
  REGISTER(symbol, version, symbol); \
  EXPORT Result symbol(__VA_ARGS__)

// Another name for an entry of this file.
#define SAME(symbol, version, original)                               \
  EXPORT decltype(original) symbol __attribute__((alias(#original))); \
  REGISTER(symbol, version, symbol)

// Whether the call in progress takes the null stream to be this thread's own.
inline thread_local bool null_is_per_thread;

template <auto kEntry, class... Args>
Result call_per_thread(Args... args) {
  bool before = std::exchange(null_is_per_thread, true);
  Result result = kEntry(args...);
  null_is_per_thread = before;
  return result;
}

#define PER_THREAD(symbol, version, suffix)                                            \
  extern "C" decltype(&symbol) symbol##_resolver() { return call_per_thread<symbol>; } \
  EXPORT decltype(symbol) symbol##suffix __attribute__((ifunc(#symbol "_resolver")));  \
  REGISTER(symbol##suffix, version, symbol##_resolver())

// Entries that have a twin for programs with per-thread default streams: those that take a stream,
// and those that use the default one.
#define STREAM_ENTRY(symbol, version, ...) \
  EXPORT Result symbol(__VA_ARGS__);       \
  PER_THREAD(symbol, version, _ptsz);      \
  ENTRY(symbol, version, __VA_ARGS__)
#define STREAM_SAME(symbol, version, original) \
  SAME(symbol, version, original);             \
  PER_THREAD(symbol, version, _ptsz)
#define DEFAULT_STREAM_ENTRY(symbol, version, ...) \
  EXPORT Result symbol(__VA_ARGS__);               \
  PER_THREAD(symbol, version, _ptds);              \
  ENTRY(symbol, version, __VA_ARGS__)

// The message of this thread's last failure. It goes to stderr too, unless `quiet` is set.
struct LastFailure {
  std::string message, cause;
  bool quiet = false;
};
inline LastFailure& last_failure() { return per_thread<LastFailure>(); }
void explain(const std::string& message);
// Does what is due before an entry point returns an error: messages, and the note of a refusal.
Result conclude(const Failure& failure);

// As on a GPU, the driver cannot be used in a child that was forked after `cuInit`.
inline bool is_forked_child;
void forbid_use_after_fork();

// Entries build on each other, and only the outermost one's failure is the program's.
struct CallInProgress {
  CallInProgress() { depth++; }
  ~CallInProgress() { depth--; }
  static inline thread_local int depth;
};

// For the few entries that work even there.
template <class F>
Result guarded_anywhere(F body) {
  CallInProgress call;
  try {
    body();
    return CUDA_SUCCESS;
  } catch (const Failure& failure) {
    return conclude(failure);
  } catch (const std::bad_alloc&) {
    return conclude({CUDA_ERROR_OUT_OF_MEMORY, {}, false, "the host has no memory left"});
  } catch (const std::exception& error) {
    return conclude({CUDA_ERROR_UNKNOWN, error.what()});
  }
}

template <class F>
Result guarded(F body) {
  return guarded_anywhere([&] {
    if (is_forked_child)
      throw Failure{CUDA_ERROR_NOT_INITIALIZED,
                    "CUDA cannot be used in a process that was forked after its initialization"};
    body();
  });
}

template <class T>
T& out(T* pointer) {
  require(pointer, "a pointer that the call needs is null");
  return *pointer;
}

template <class T>
void out_if_given(T* pointer, std::type_identity_t<T> value) {
  if (pointer) *pointer = value;
}

// For an entry that builds on another.
inline void succeed(Result result) {
  if (result) reject(last_failure().cause, result);
}

// For an entry that checks an argument before it builds on another.
inline Result rejected(const char* cause, Result code = CUDA_ERROR_INVALID_VALUE) {
  return guarded([&] { reject(cause, code); });
}

}  // namespace cubinkit
