// Questions about pointers.
#include "allocation.h"

namespace cubinkit {
namespace {

enum PointerAttribute {
  kContext = 1,
  kMemoryType,
  kDevicePointer,
  kHostPointer,
  kSynchronous = 6,
  kBufferId,
  kIsManaged,
  kOrdinal,
  kCanBeShared,
  kRangeStart,
  kRangeSize,
  kMapped,
  kSupportsRdma = 15,
  kAccess,
  kPool,
  kMappingSize,
  kMappingStart,
  kBlockId,
  kCanDecompress,
};

// For an unknown pointer, gives the defaults that cuPointerGetAttributes documents.
void pointer_attribute(void* result, int attribute, const char* address,
                       const std::optional<Allocation>& found) {
  auto give = [&]<class T>(T value, T otherwise = {}) {
    out(static_cast<T*>(result)) = found ? value : otherwise;
  };
  Allocation it = found.value_or(Allocation{0, MemoryKind::kDevice});
  bool managed = it.kind == MemoryKind::kManaged;
  switch (attribute) {
    case kContext:
      return give(it.kind == MemoryKind::kModule ? current_context_or_null() : it.owner);
    case kMemoryType: return give(it.is_host() ? 1 : 2);
    case kDevicePointer: return give(address);
    case kHostPointer: return give(it.is_host() || managed ? address : nullptr, address);
    case kSynchronous: return give(int(it.synchronous));
    case kBufferId:
    case kBlockId: return give(it.id);
    case kIsManaged: return give(int(managed));
    case kOrdinal: return give(it.device, -2);
    case kCanBeShared: return give(int(it.kind == MemoryKind::kDevice && !it.pool));
    case kRangeStart:
    case kMappingStart: return give(it.start);
    case kRangeSize:
    case kMappingSize: return give(it.size);
    case kMapped: return give(1);
    case kSupportsRdma:
    case kCanDecompress: return give(0);
    case kAccess: return give(it.access);
    case kPool: return give(it.pool);
    default: throw Failure{CUDA_ERROR_NOT_SUPPORTED};
  }
}

}  // namespace

ENTRY(cuPointerGetAttribute, 4000, void* result, int attribute, char* address) {
  return on_device(0,
                   [&] { pointer_attribute(result, attribute, address, allocation_at(address)); });
}

ENTRY(cuPointerGetAttributes, 7000, unsigned count, int* attributes, void** results,
      char* address) {
  return on_device(0, [&] {
    require(attributes && results);
    auto found = memory().find(address);
    for (unsigned i = 0; i < count; i++)
      pointer_attribute(results[i], attributes[i], address, found);
  });
}

ENTRY(cuPointerSetAttribute, 6000, const bool* value, int attribute, char* address) {
  return on_device(0, [&] {
    require(attribute == kSynchronous);
    memory().change(address, [&](Allocation& it) { it.synchronous = out(value); });
  });
}

ENTRY(cuMemHostGetDevicePointer_v2, 3020, char** device, char* host, unsigned) {
  return in_context([&] {
    Allocation found = allocation_at(host);
    require(found.is_host() || found.kind == MemoryKind::kManaged), out(device) = host;
  });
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

}  // namespace cubinkit
