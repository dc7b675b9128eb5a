// How NVML's functions check their arguments and give their answers.
#pragma once
#include <cstdint>
#include <string>
#include <type_traits>

#include "../machine.h"

namespace cubinkit {

// nvmlReturn_t.
enum Status {
  kSuccess,
  kUninitialized,
  kInvalidArgument,
  kNotSupported,
  kNotFound = 6,
  kInsufficientSize,
  kVersionMismatch = 25,
};

// A handle is one more than the device's index.
using Device = uintptr_t;
// For the functions that ask about the system. There is always a first device.
constexpr Device kAnyDevice = 1;

// Whether the library is in use, the device exists and the result has somewhere to go.
Status check(Device device, const void* result);

template <class T>
Status give(Device device, T* result, std::type_identity_t<T> value) {
  Status status = check(device, result);
  if (!status) *result = value;
  return status;
}

Status give(Device device, char* buffer, unsigned room, const std::string& text);

// For a structure that starts with a word in which the caller has put its size and version.
template <class T>
Status give_versioned(Device device, T* result, unsigned version, std::type_identity_t<T> value) {
  if (Status status = check(device, result)) return status;
  value.version = version << 24 | sizeof(T);
  return result->version == value.version ? give(device, result, value) : kVersionMismatch;
}

// Another name for a function of this file.
#define SAME(symbol, original) EXPORT decltype(original) symbol __attribute__((alias(#original)))

}  // namespace cubinkit
