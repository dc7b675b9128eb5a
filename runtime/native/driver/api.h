// How driver entry points are declared, and the objects that they share.
#pragma once
#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <new>
#include <vector>

#include "../base.h"

namespace cubinkit {

constexpr int kDriverVersion = 13000;

struct Registration {
  Registration(const char* symbol, int version, void* function);
};

#define EXPORT extern "C" __attribute__((visibility("default")))

// Defines an exported function, which cuGetProcAddress also finds from `version` on.
#define ENTRY(symbol, version, ...)                                                             \
  EXPORT Result symbol(__VA_ARGS__);                                                            \
  static Registration symbol##_registration(#symbol, version, reinterpret_cast<void*>(symbol)); \
  EXPORT Result symbol(__VA_ARGS__)

// The message of this thread's last failure. It goes to stderr too, unless `quiet` is set.
struct LastFailure {
  std::string message;
  bool quiet = false;
};
inline thread_local LastFailure last_failure;
void explain(const std::string& message);

template <class F>
Result guarded(F body) {
  try {
    body();
    return CUDA_SUCCESS;
  } catch (const Failure& failure) {
    if (!failure.message.empty()) explain(failure.message);
    return failure.code;
  } catch (const std::bad_alloc&) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  } catch (const std::exception& error) {
    explain(error.what());
    return CUDA_ERROR_UNKNOWN;
  }
}

template <class T>
T& out(T* pointer) {
  require(pointer);
  return *pointer;
}

template <class T>
void out_if_given(T* pointer, std::type_identity_t<T> value) {
  if (pointer) *pointer = value;
}

// Owns objects that callers refer to by pointer, and turns a stale pointer into an error.
template <class T, Result kInvalid = CUDA_ERROR_INVALID_HANDLE>
class Handles {
 public:
  template <class... Args>
  T* create(Args&&... args) {
    auto object = std::make_unique<T>(std::forward<Args>(args)...);
    std::lock_guard hold(lock_);
    return objects_.emplace(object.get(), std::move(object)).first->first;
  }
  T& get(T* handle) {
    std::lock_guard hold(lock_);
    require(objects_.contains(handle), kInvalid);
    return *handle;
  }
  void destroy(T* handle) {
    std::unique_lock hold(lock_);
    auto node = objects_.extract(handle);
    hold.unlock();
    require(!node.empty(), kInvalid);
  }
  template <class F>
  void for_each(F visit) {
    std::lock_guard hold(lock_);
    for (auto& [handle, object] : objects_) visit(*handle);
  }

 private:
  std::mutex lock_;
  std::map<T*, std::unique_ptr<T>> objects_;
};

// The device. Its calls work once cuInit has run.
void require_device(int ordinal = 0);
int device_attribute(int attribute);
constexpr unsigned char kDeviceUuid[16] = {'c',  'u', 'b', 'i', 'n', 'k', 0x4f, 't',
                                           0x80, 0,   0,   0,   0,   0,   0,    1};

enum DeviceAttribute {
  kMaxThreadsPerBlock = 1,
  kMaxBlockDimX = 2,
  kMaxGridDimX = 5,
  kMultiprocessorCount = 16,
  kPciBus = 33,
  kPciDevice = 34,
  kMaxThreadsPerMultiprocessor = 39,
  kPciDomain = 50,
  kMajor = 75,
  kMinor = 76,
  kSharedPerMultiprocessor = 81,
  kRegistersPerMultiprocessor = 82,
  kMaxSharedPerBlock = 97,
  kMaxBlocksPerMultiprocessor = 106,
  kReservedShared = 111,
  kClusterLaunch = 120,
  kTensorMaps = 127,
};

// All contexts share one address space and one copy of each library's variables.
struct Context {
  // What CUDA runtimes keep in a context; see private_tables/.
  struct Attachment {
    void* value;
    void (*destructor)(Context*, void* key, void* value);
  };

  explicit Context(unsigned flags = 0);
  void clear();

  uint64_t id;
  unsigned flags;
  std::atomic<Result> sticky_error = CUDA_SUCCESS;
  std::atomic<size_t> limits[7];
  int cache_config = 0;
  std::mutex lock;
  std::map<void*, Attachment> attachments;
};
constexpr int kStackLimit = 0;

Context* primary_context();
Context* current_context_or_null();
// The given context, or for null this thread's. Throws if there is none.
Context& resolve(Context* context);
// This thread's context. Throws also if a kernel has faulted in it.
Context& usable_context();

template <class F>
Result on_device(int ordinal, F body) {
  return guarded([&] { require_device(ordinal), body(); });
}

template <class F>
Result in_context(F body) {
  return guarded([&] { usable_context(), body(); });
}

// Work is done by the time that its call returns, so a stream only has to exist.
struct Stream;
void require_stream(Stream* stream);

template <class F>
Result in_stream(Stream* stream, F body) {
  return in_context([&] { require_stream(stream), body(); });
}

class Module;
Module& find_module(Module* module);
void reset_modules();

}  // namespace cubinkit
