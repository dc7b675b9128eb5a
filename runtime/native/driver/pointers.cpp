// Questions about pointers.
#include "allocation.h"
#include "streams.h"

namespace cubinkit {
namespace {

enum PointerAttribute {
  kContext = 1,
  kMemoryType,
  kDevicePointer,
  kHostPointer,
  kTokens,
  kSynchronous,
  kBufferId,
  kIsManaged,
  kOrdinal,
  kCanBeShared,
  kRangeStart,
  kRangeSize,
  kMapped,
  kHandleTypes,
  kSupportsRdma,
  kAccess,
  kPool,
  kMappingSize,
  kMappingStart,
  kBlockId,
  kCanDecompress,
};

Access access_here(const Allocation& it) {
  Context* context = current_context_or_null();
  return context ? access_from(*context, it) : it.access;
}

bool is_on_host(const Allocation& it) { return it.is_host() || it.kind == MemoryKind::kManaged; }

// For an unknown pointer, gives the defaults that cuPointerGetAttributes documents.
void pointer_attribute(void* result, int attribute, char* address,
                       const std::optional<Allocation>& found) {
  auto give = [&]<class T>(T value, T otherwise = {}) {
    out(static_cast<T*>(result)) = found ? value : otherwise;
  };
  Allocation it = found.value_or(Allocation{0, MemoryKind::kDevice});
  std::span mapping(it.start, it.size - it.padding);
  std::span range = it.kind == MemoryKind::kMapped ? reservation_at(address) : mapping;
  bool is_modules =
      !it.owner && !it.pool && (it.kind == MemoryKind::kModule || it.kind == MemoryKind::kManaged);
  switch (attribute) {
    case kContext: return give(is_modules ? current_context_or_null() : it.owner);
    case kMemoryType: return give(it.is_host() ? 1 : 2);
    case kDevicePointer: return give(it.grants || access_here(it) ? address : nullptr);
    case kHostPointer: return give(is_on_host(it) ? address : nullptr, address);
    case kTokens: refuse("tokens for the kernel's peer-to-peer interface are");
    case kSynchronous: return give(int(it.synchronous));
    case kBufferId: return give(it.id);
    case kBlockId: return give(it.block_id ? it.block_id : it.id);
    case kIsManaged: return give(int(it.kind == MemoryKind::kManaged));
    case kOrdinal: return give(it.device, -2);
    case kCanBeShared: return give(int(it.kind == MemoryKind::kDevice && !it.pool));
    case kRangeStart: return give(range.data());
    case kRangeSize: return give(range.size());
    case kMappingStart: return give(mapping.data());
    case kMappingSize: return give(mapping.size());
    case kMapped: return give(1);
    case kHandleTypes: return give(it.handle_types);
    case kSupportsRdma:
    case kCanDecompress: return give(0);
    case kAccess: return give(access_here(it));
    case kPool: return give(it.pool);
    default: reject("the attribute is unknown");
  }
}

}  // namespace

ENTRY(cuPointerGetAttribute, 4000, void* result, int attribute, char* address) {
  return on_device(0, [&] {
    Allocation found = allocation_at(address);
    if (attribute == kHostPointer)
      require(is_on_host(found), "the host has no address for that memory");
    if (attribute == kDevicePointer)
      require(access_from(resolve(nullptr), found), "this context has no access to that memory");
    pointer_attribute(result, attribute, address, found);
  });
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
    require(attribute == kSynchronous, "only CU_POINTER_ATTRIBUTE_SYNC_MEMOPS can be set");
    if (Allocation found = allocation_at(address); out(value) && !found.synchronous)
      if (Context* context = current_context_or_null()) finish_legacy_stream(*context);
    memory().change(address, [&](Allocation& it) { it.synchronous = out(value); });
  });
}

ENTRY(cuMemHostGetDevicePointer_v2, 3020, char** device, char* host, unsigned flags) {
  return in_context([&] {
    Allocation found = allocation_at(host);
    require(is_on_host(found) && !flags, "the memory is not pinned, or the flags are not 0"),
        out(device) = host;
  });
}

ENTRY(cuMemHostGetFlags, 2030, unsigned* flags, char* host) {
  return in_context([&] {
    require(allocation_at(host).is_host(), "the memory is not pinned"),
        out(flags) = allocation_at(host).flags;
  });
}

ENTRY(cuMemGetAddressRange_v2, 3020, char** start, size_t* size, char* address) {
  return in_context([&] {
    Allocation found = allocation_at(address, CUDA_ERROR_NOT_FOUND);
    out_if_given(start, found.start), out_if_given(size, found.size - found.padding);
  });
}

}  // namespace cubinkit
