#include "allocation.h"

#include "capture.h"
#include "pools.h"

namespace cubinkit {
namespace {

constexpr size_t kPitchAlignment = 512;
constexpr unsigned kAttachGlobal = 1, kAttachHost = 2, kAllHostFlags = 7, kAllRegisterFlags = 15;

Result allocate(char** address, size_t size, MemoryKind kind, unsigned flags = 0) {
  return guarded([&] {
    Context& context = usable_context();
    require(address && size), require_safe_mode();
    *address = memory().allocate({size, kind, context.device, &context, flags});
  });
}

template <class F>
Result release(char* address, Result otherwise, F is_of_this_call) {
  return in_context([&] {
    if (!address && otherwise == CUDA_ERROR_INVALID_VALUE) return;
    require_safe_mode();
    Allocation found = allocation_at(address, otherwise);
    require(found.start == address && is_of_this_call(found) && !found.is_doomed, otherwise);
    finish_users_of(found), usable_context();
    require(found.kind == MemoryKind::kGraph ? free_graph_memory(address)
                                             : memory().release(address, found.kind));
  });
}

// Managed memory is always where both sides can use it, so these hints have nothing to move.
Result advise(const char* address, size_t size, Stream* stream) {
  return in_stream(stream, [&](Stream&) {
    Allocation found = allocation_at(address);
    require(found.holds(address, size));
    require(found.kind == MemoryKind::kManaged || found.kind == MemoryKind::kModule);
  });
}

}  // namespace

Allocation allocation_at(const char* address, Result otherwise) {
  auto found = memory().find(address);
  require(found.has_value(), otherwise);
  return *found;
}

void finish_users_of(const Allocation& it) {
  if (it.owner) finish_group(it.owner);
  if (Context* current = current_context_or_null()) finish_group(current);
  finish_group(primary_context(it.device));
}

ENTRY(cuMemGetInfo_v2, 3020, size_t* available, size_t* total) {
  return guarded([&] {
    size_t used = memory().used(usable_context().device);
    out_if_given(available, machine().capacity - used), out_if_given(total, machine().capacity);
  });
}

// For NVML, which knows a device by its place in the machine.
EXPORT size_t cubinkit_used_memory(int index) {
  size_t used = 0;
  guarded([&] {
    for (int device = 0; device < device_count(); device++)
      if (machine_index(device) == index) used = memory().used(device);
  });
  return used;
}

ENTRY(cuMemAlloc_v2, 3020, char** address, size_t size) {
  return allocate(address, size, MemoryKind::kDevice);
}
ENTRY(cuMemAllocManaged, 6000, char** address, size_t size, unsigned flags) {
  if (flags != kAttachGlobal && flags != kAttachHost) return CUDA_ERROR_INVALID_VALUE;
  return allocate(address, size, MemoryKind::kManaged);
}

ENTRY(cuMemHostAlloc, 2020, char** address, size_t size, unsigned flags) {
  if (flags > kAllHostFlags) return CUDA_ERROR_INVALID_VALUE;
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
  return release(address, CUDA_ERROR_INVALID_VALUE, [](const Allocation& it) {
    return is_freed_by_device_calls(it) || it.kind == MemoryKind::kGraph;
  });
}

ENTRY(cuMemFreeHost, 2000, char* address) {
  return release(address, CUDA_ERROR_INVALID_VALUE,
                 [](const Allocation& it) { return it.kind == MemoryKind::kPinned; });
}

ENTRY(cuMemHostRegister_v2, 6050, char* address, size_t size, unsigned flags) {
  return guarded([&] {
    Context& context = usable_context();
    require(address && size && flags <= kAllRegisterFlags), require_safe_mode();
    require(memory().adopt({size, MemoryKind::kRegistered, context.device, &context, flags, nullptr,
                            nullptr, address}),
            CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
  });
}
SAME(cuMemHostRegister, 4000, cuMemHostRegister_v2);

ENTRY(cuMemHostUnregister, 4000, char* address) {
  return release(address, CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED,
                 [](const Allocation& it) { return it.kind == MemoryKind::kRegistered; });
}

ENTRY(cuMemAdvise, 8000, char* address, size_t size) { return advise(address, size, nullptr); }
SAME(cuMemAdvise_v2, 12020, cuMemAdvise);
STREAM_ENTRY(cuMemPrefetchAsync, 8000, char* address, size_t size, int, Stream* stream) {
  return advise(address, size, stream);
}
STREAM_ENTRY(cuMemPrefetchAsync_v2, 12020, char* address, size_t size, Location, unsigned,
             Stream* stream) {
  return advise(address, size, stream);
}
STREAM_ENTRY(cuStreamAttachMemAsync, 6000, Stream* stream, char* address, size_t size) {
  return advise(address, size, stream);
}

}  // namespace cubinkit
