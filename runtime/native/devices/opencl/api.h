// The part of OpenCL's host API that we use, from the system's loader. The names and numbers are
// those of Khronos's specification, version 3.0.
#pragma once
#include <cfenv>
#include <memory>
#include <string>
#include <vector>

#include "../../device.h"

namespace cubinkit::opencl {

using Status = int32_t;
using Handle = void*;

enum Query : uint32_t {
  kPlatformName = 0x0902,
  kMaxWorkItemSizes = 0x1005,
  kAddressBits = 0x100D,
  kMaxParameterSize = 0x1017,
  kLocalMemorySize = 0x1023,
  kDeviceName = 0x102B,
  kDriverVersion = 0x102D,
  kDeviceVersion = 0x102F,
  kExtensions = 0x1030,
  kSvmCapabilities = 0x1053,
  kBinarySizes = 0x1165,
  kBinaries = 0x1166,
  kBuildLog = 0x1183,
  kKernelWorkGroupSize = 0x11B0,
  kKernelLocalMemorySize = 0x11B2,
  kMaxSubGroupSize = 0x2033,
};
constexpr uint64_t kAllDeviceTypes = 0xFFFFFFFF, kSvmFineGrainSystem = 4, kSvmAtomics = 8;
constexpr intptr_t kContextPlatform = 0x1084;

#define CUBINKIT_OPENCL_FUNCTIONS(X)                                                               \
  X(GetPlatformIDs, Status, uint32_t, Handle*, uint32_t*)                                          \
  X(GetPlatformInfo, Status, Handle, Query, size_t, void*, size_t*)                                \
  X(GetDeviceIDs, Status, Handle, uint64_t, uint32_t, Handle*, uint32_t*)                          \
  X(GetDeviceInfo, Status, Handle, Query, size_t, void*, size_t*)                                  \
  X(CreateContext, Handle, const intptr_t*, uint32_t, const Handle*, void*, void*, Status*)        \
  X(CreateCommandQueueWithProperties, Handle, Handle, Handle, const uint64_t*, Status*)            \
  X(CreateProgramWithSource, Handle, Handle, uint32_t, const char**, const size_t*, Status*)       \
  X(CreateProgramWithBinary, Handle, Handle, uint32_t, const Handle*, const size_t*, const char**, \
    Status*, Status*)                                                                              \
  X(BuildProgram, Status, Handle, uint32_t, const Handle*, const char*, void*, void*)              \
  X(GetProgramInfo, Status, Handle, Query, size_t, void*, size_t*)                                 \
  X(GetProgramBuildInfo, Status, Handle, Handle, Query, size_t, void*, size_t*)                    \
  X(CreateKernel, Handle, Handle, const char*, Status*)                                            \
  X(GetKernelWorkGroupInfo, Status, Handle, Handle, Query, size_t, void*, size_t*)                 \
  X(GetKernelSubGroupInfo, Status, Handle, Handle, Query, size_t, const void*, size_t, void*,      \
    size_t*)                                                                                       \
  X(SetKernelArg, Status, Handle, uint32_t, size_t, const void*)                                   \
  X(EnqueueNDRangeKernel, Status, Handle, Handle, uint32_t, const size_t*, const size_t*,          \
    const size_t*, uint32_t, const Handle*, Handle*)                                               \
  X(WaitForEvents, Status, uint32_t, const Handle*)                                                \
  X(ReleaseEvent, Status, Handle)                                                                  \
  X(ReleaseKernel, Status, Handle)                                                                 \
  X(ReleaseProgram, Status, Handle)

struct Api {
#define X(name, result, ...) result (*name)(__VA_ARGS__);
  CUBINKIT_OPENCL_FUNCTIONS(X)
#undef X
};
// Opens the loader on first use. Throws `Declined` if there is none.
const Api& cl();

// Throws `Declined` unless the function of that name has succeeded.
void check(Status status, const char* function);

// The answer of a `clGet...Info`, whose arguments up to the query are given.
template <class T, class F, class... Args>
std::vector<T> ask_list(F function, Args... args) {
  size_t size = 0;
  check(function(args..., 0, nullptr, &size), "a query");
  std::vector<T> items((size + sizeof(T) - 1) / sizeof(T));
  check(function(args..., size, items.data(), nullptr), "a query");
  return items;
}
template <class T, class F, class... Args>
T ask(F function, Args... args) {
  T value = {};
  check(function(args..., sizeof value, &value, nullptr), "a query");
  return value;
}
template <class... Args>
std::string ask_text(Args... args) {
  std::vector<char> text = ask_list<char>(args...);
  text.push_back(0);
  return text.data();
}

// One must exist during any call. It makes the process's exit wait for the call, and keeps the
// program's rounding mode from the runtime, which may run kernels on this thread. Throws `Declined`
// once the runtime cannot be used: during the exit, and in a forked child.
class InUse {
 public:
  InUse();
  InUse(const InUse&) = delete;
  ~InUse();

 private:
  fenv_t host_environment_;
};
// Whether the process is exiting, and waits for those that are in use.
bool is_closing();
// The runtime registers exit handlers as it loads its parts. Call this after it may have.
void outlast_exit_handlers();

struct Release {
  Status (*function)(Handle);
  void operator()(Handle object) const;
};
using Owned = std::unique_ptr<void, Release>;

}  // namespace cubinkit::opencl
