// Allocating memory, and questions about pointers.
#include "../memory.h"
#include "api.h"

namespace cubinkit {
namespace {

constexpr size_t kPitchAlignment = 512;

enum PointerAttribute {
  kContext = 1,
  kMemoryType = 2,
  kDevicePointer = 3,
  kHostPointer = 4,
  kSynchronous = 6,
  kBufferId = 7,
  kIsManaged = 8,
  kOrdinal = 9,
  kRangeStart = 11,
  kRangeSize = 12,
  kMapped = 13,
  kPool = 17,
};

Result allocate(char** address, size_t size, MemoryKind kind, unsigned flags = 0) {
  return in_context([&] {
    require(address && size);
    *address = immortal<Memory>().allocate(size, kind, &usable_context(), flags);
  });
}

Allocation allocation_at(const char* address, Result otherwise = CUDA_ERROR_INVALID_VALUE) {
  auto found = immortal<Memory>().find(address);
  require(found.has_value(), otherwise);
  return *found;
}

Result advise(const char* address, size_t size, Stream* stream) {
  return in_stream(stream, [&] { require(allocation_at(address).holds(address, size)); });
}

// For an unknown pointer, gives the defaults that cuPointerGetAttributes documents.
void pointer_attribute(void* result, int attribute, const char* address,
                       const std::optional<Allocation>& found) {
  auto give = [&]<class T>(T value, T otherwise = {}) {
    out(static_cast<T*>(result)) = found ? value : otherwise;
  };
  Allocation it = found.value_or(Allocation{});
  bool managed = it.kind == MemoryKind::kManaged;
  switch (attribute) {
    case kContext: return give(it.owner ? it.owner : current_context_or_null());
    case kMemoryType: return give(it.is_host() ? 1 : 2);
    case kDevicePointer: return give(address);
    case kHostPointer: return give(it.is_host() || managed ? address : nullptr, address);
    case kSynchronous: return give(1);
    case kBufferId: return give(it.id);
    case kIsManaged: return give(int(managed));
    case kOrdinal: return give(0, -2);
    case kRangeStart: return give(it.start);
    case kRangeSize: return give(it.size);
    case kMapped: return give(1);
    case kPool: return give(static_cast<void*>(nullptr));
    default: throw Failure{CUDA_ERROR_NOT_SUPPORTED};
  }
}

}  // namespace

ENTRY(cuMemGetInfo_v2, 3020, size_t* available, size_t* total) {
  return in_context([&] {
    out_if_given(available, immortal<Memory>().available()),
        out_if_given(total, Memory::capacity());
  });
}

ENTRY(cuMemAlloc_v2, 3020, char** address, size_t size) {
  return allocate(address, size, MemoryKind::kDevice);
}
ENTRY(cuMemAllocManaged, 6000, char** address, size_t size, unsigned) {
  return allocate(address, size, MemoryKind::kManaged);
}

ENTRY(cuMemHostAlloc, 2020, char** address, size_t size, unsigned flags) {
  return size ? allocate(address, size, MemoryKind::kPinned, flags)
              : in_context([&] { out(address) = nullptr; });
}
ENTRY(cuMemAllocHost_v2, 3020, char** address, size_t size) {
  return cuMemHostAlloc(address, size, 0);
}

ENTRY(cuMemAllocPitch_v2, 3020, char** address, size_t* pitch, size_t width, size_t height,
      unsigned) {
  size_t size;
  if (!pitch) return CUDA_ERROR_INVALID_VALUE;
  *pitch = round_up(width, kPitchAlignment);
  return __builtin_mul_overflow(*pitch, height, &size) ? CUDA_ERROR_OUT_OF_MEMORY
                                                       : cuMemAlloc_v2(address, size);
}

ENTRY(cuMemFree_v2, 3020, char* address) {
  auto& memory = immortal<Memory>();
  return in_context([&] {
    require(!address || memory.release(address, MemoryKind::kDevice) ||
            memory.release(address, MemoryKind::kManaged));
  });
}

ENTRY(cuMemFreeHost, 2000, char* address) {
  return in_context(
      [&] { require(!address || immortal<Memory>().release(address, MemoryKind::kPinned)); });
}

ENTRY(cuMemAllocAsync, 11020, char** address, size_t size, Stream* stream) {
  Result result = in_stream(stream, [&] { out(address) = nullptr; });
  return result || !size ? result : cuMemAlloc_v2(address, size);
}

ENTRY(cuMemFreeAsync, 11020, char* address, Stream* stream) {
  Result result = in_stream(stream, [] {});
  return result ? result : cuMemFree_v2(address);
}

ENTRY(cuMemHostRegister_v2, 6050, char* address, size_t size, unsigned flags) {
  return in_context([&] {
    require(address && size), immortal<Memory>().adopt(address, size, &usable_context(), flags);
  });
}

ENTRY(cuMemHostUnregister, 4000, char* address) {
  return in_context([&] {
    require(immortal<Memory>().release(address, MemoryKind::kRegistered),
            CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
  });
}

ENTRY(cuMemHostGetDevicePointer_v2, 3020, char** device, char* host, unsigned) {
  return in_context([&] { require(allocation_at(host).is_host()), out(device) = host; });
}

ENTRY(cuMemHostGetFlags, 2030, unsigned* flags, char* host) {
  return in_context(
      [&] { require(allocation_at(host).is_host()), out(flags) = allocation_at(host).flags; });
}

ENTRY(cuMemGetAddressRange_v2, 3020, char** start, size_t* size, char* address) {
  return in_context([&] {
    Allocation found = allocation_at(address, CUDA_ERROR_NOT_FOUND);
    out_if_given(start, found.start), out_if_given(size, found.size);
  });
}

// Managed memory is always where both sides can use it, so these hints have nothing to move.
ENTRY(cuMemAdvise, 8000, char* address, size_t size) { return advise(address, size, nullptr); }
ENTRY(cuMemAdvise_v2, 12020, char* address, size_t size) { return advise(address, size, nullptr); }
ENTRY(cuMemPrefetchAsync, 8000, char* address, size_t size, int, Stream* stream) {
  return advise(address, size, stream);
}
ENTRY(cuMemPrefetchAsync_v2, 12020, char* address, size_t size, uint64_t, unsigned,
      Stream* stream) {
  return advise(address, size, stream);
}
ENTRY(cuStreamAttachMemAsync, 6000, Stream* stream, char* address, size_t size) {
  return advise(address, size, stream);
}

ENTRY(cuPointerGetAttribute, 4000, void* result, int attribute, char* address) {
  return on_device(0,
                   [&] { pointer_attribute(result, attribute, address, allocation_at(address)); });
}

ENTRY(cuPointerGetAttributes, 7000, unsigned count, int* attributes, void** results,
      char* address) {
  return on_device(0, [&] {
    require(attributes && results);
    auto found = immortal<Memory>().find(address);
    for (unsigned i = 0; i < count; i++)
      pointer_attribute(results[i], attributes[i], address, found);
  });
}

}  // namespace cubinkit
