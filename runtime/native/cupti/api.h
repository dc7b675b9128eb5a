// What CUPTI's functions return.
#pragma once
#include <dlfcn.h>

#include <type_traits>

#include "../base.h"

namespace cubinkit {

// The values of CUptiResult that we return.
#define CUPTI_STATUSES(X)                            \
  X(0, kSuccess, "SUCCESS")                          \
  X(1, kInvalidParameter, "ERROR_INVALID_PARAMETER") \
  X(2, kInvalidDevice, "ERROR_INVALID_DEVICE")       \
  X(3, kInvalidContext, "ERROR_INVALID_CONTEXT")     \
  X(7, kInvalidOperation, "ERROR_INVALID_OPERATION") \
  X(12, kNoMoreRecords, "ERROR_MAX_LIMIT_REACHED")   \
  X(15, kNotInitialized, "ERROR_NOT_INITIALIZED")    \
  X(18, kQueueEmpty, "ERROR_QUEUE_EMPTY")            \
  X(20, kInvalidStream, "ERROR_INVALID_STREAM")      \
  X(21, kInvalidKind, "ERROR_INVALID_KIND")          \
  X(27, kNotSupported, "ERROR_NOT_SUPPORTED")        \
  X(39, kMultipleSubscribers, "ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED")

enum Status : int {
#define X(value, name, text) name = value,
  CUPTI_STATUSES(X)
#undef X
};

inline thread_local Status last_error;
// Every error passes through here, for `cuptiGetLastError`.
inline Status fail(Status status) { return last_error = status; }

template <class T>
Status give(T* result, std::type_identity_t<T> value) {
  return result ? (*result = value, kSuccess) : fail(kInvalidParameter);
}

// A function of the program's driver, or null.
template <class F>
F* from_driver(const char* name) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_LAZY);
  return driver ? reinterpret_cast<F*>(dlsym(driver, name)) : nullptr;
}

}  // namespace cubinkit
