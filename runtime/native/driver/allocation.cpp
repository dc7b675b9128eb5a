#include "allocation.h"

#include <sys/mman.h>

#include <algorithm>

#include "capture.h"
#include "graph_memory.h"

namespace cubinkit {
namespace {

constexpr size_t kPitchAlignment = 512;
constexpr unsigned kAttachGlobal = 1, kAttachHost = 2, kAttachSingle = 4;
constexpr unsigned kAllHostFlags = 7, kRegisterReadOnly = 8, kAllRegisterFlags = 15;
constexpr int kCpu = -1;
enum Advice { kSetReadMostly = 1, kSetPreferredLocation = 3, kSetAccessedBy = 5, kUnsetAccessedBy };

Result allocate(char** address, size_t size, MemoryKind kind, unsigned flags = 0) {
  return guarded([&] {
    Context& context = usable_context();
    require(address && size, "the size is 0, or the address has no place"), require_safe_mode();
    *address = memory().allocate({size, kind, context.device, &context, flags});
  });
}

template <class F>
Result release(char* address, Result otherwise, F is_of_this_call) {
  return in_context([&] {
    if (!address && otherwise == CUDA_ERROR_INVALID_VALUE) return;
    require_safe_mode();
    Allocation found = allocation_at(address, otherwise);
    require(found.start == address, otherwise, "the address is not the start of its allocation");
    require(is_of_this_call(found), otherwise, "another call frees that kind of memory");
    require(!found.is_doomed, otherwise, "a stream is going to free it already");
    if (!found.pool) finish_users_of(found), usable_context();
    require(found.kind == MemoryKind::kGraph ? free_graph_memory(address)
                                             : memory().release(address, found.kind),
            "it is not allocated at present");
  });
}

// Managed memory is always where both sides can use it, so hints are checked and move nothing.
Allocation managed_range(const char* address, size_t size) {
  Allocation found = allocation_at(address);
  require(found.kind == MemoryKind::kManaged && found.holds(address, size),
          "the range is not within one managed allocation");
  return found;
}

void check_location(const Location& location) {
  require(location.type >= Location::kDevice && location.type <= Location::kCurrentNuma,
          "the type of location is unknown");
  if (location.type == Location::kDevice) require_device(location.id);
  if (location.type == Location::kHostNuma) require(location.id >= 0, "the NUMA node is negative");
}

Location location_of(int device) {
  return {device == kCpu ? Location::kHost : Location::kDevice, device};
}

}  // namespace

Allocation allocation_at(const char* address, Result otherwise) {
  auto found = memory().find(address);
  if (!found) reject("no allocation holds the address " + hex(uintptr_t(address)), otherwise);
  return *found;
}

Access access_from(Context& context, const Allocation& it) {
  if (it.is_multicast) return kNoAccess;
  if (it.grants) return it.grants->by_device[context.device];
  if (it.is_host() || it.kind == MemoryKind::kManaged || it.device == context.device)
    return it.access;
  std::lock_guard hold(context.lock);
  return std::ranges::count(context.peers, it.device, &Context::device) ? it.access : kNoAccess;
}

void finish_users_of(const Allocation& it) {
  auto* owner = static_cast<Context*>(const_cast<void*>(it.owner));
  for (Context* each : {owner, current_context_or_null(), primary_context(it.device)})
    if (each) each->finish();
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
  if (flags != kAttachGlobal && flags != kAttachHost)
    return rejected("the flags must be CU_MEM_ATTACH_GLOBAL or CU_MEM_ATTACH_HOST");
  return allocate(address, size, MemoryKind::kManaged);
}

ENTRY(cuMemHostAlloc, 2020, char** address, size_t size, unsigned flags) {
  if (flags > kAllHostFlags) return rejected("the flags are unknown");
  return size ? allocate(address, size, MemoryKind::kPinned, flags)
              : in_context([&] { out(address) = nullptr; });
}
ENTRY(cuMemAllocHost_v2, 3020, char** address, size_t size) {
  return cuMemHostAlloc(address, size, 0);
}

ENTRY(cuMemAllocPitch_v2, 3020, char** address, size_t* pitch, size_t width, size_t height,
      unsigned element_size) {
  size_t size;
  if (!pitch || (element_size != 4 && element_size != 8 && element_size != 16))
    return rejected("the pitch has no place, or the element size is not 4, 8 or 16");
  *pitch = round_up(width, kPitchAlignment);
  if (*pitch < width || __builtin_mul_overflow(*pitch, height, &size))
    return rejected("the size overflows", CUDA_ERROR_OUT_OF_MEMORY);
  return cuMemAlloc_v2(address, size);
}

ENTRY(cuMemFree_v2, 3020, char* address) {
  return release(address, CUDA_ERROR_INVALID_VALUE, [](const Allocation& it) {
    return is_freed_by_device_calls(it) || it.kind == MemoryKind::kGraph;
  });
}

ENTRY(cuMemFreeHost, 2000, char* address) {
  return release(address, CUDA_ERROR_INVALID_VALUE,
                 [](const Allocation& it) { return it.kind == MemoryKind::kPinned && !it.pool; });
}

ENTRY(cuMemHostRegister_v2, 6050, char* address, size_t size, unsigned flags) {
  return guarded([&] {
    Context& context = usable_context();
    require(address && size && flags <= kAllRegisterFlags,
            "the range is null or empty, or the flags are unknown"),
        require_safe_mode();
    size_t lead = uintptr_t(address) % page_size();
    bool is_mapped =
        size <= SIZE_MAX - uintptr_t(address) && !msync(address - lead, lead + size, MS_ASYNC);
    require(is_mapped, "the range is not all memory of this process");
    Allocation given = {size, MemoryKind::kRegistered, context.device, &context, flags};
    given.start = address, given.access = flags & kRegisterReadOnly ? kRead : kReadWrite;
    require(memory().adopt(given), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
  });
}
SAME(cuMemHostRegister, 4000, cuMemHostRegister_v2);

ENTRY(cuMemHostUnregister, 4000, char* address) {
  return release(address, CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED,
                 [](const Allocation& it) { return it.kind == MemoryKind::kRegistered; });
}

ENTRY(cuMemAdvise_v2, 12020, char* address, size_t size, int advice, Location location) {
  return in_context([&] {
    require(size && advice >= kSetReadMostly && advice <= kUnsetAccessedBy,
            "the size is 0, or the advice is unknown");
    managed_range(address, size);
    if (advice == kSetPreferredLocation || advice >= kSetAccessedBy) check_location(location);
    require(advice < kSetAccessedBy || location.type <= Location::kHost,
            "that advice takes a device or the host");
  });
}
ENTRY(cuMemAdvise, 8000, char* address, size_t size, int advice, int device) {
  return cuMemAdvise_v2(address, size, advice, location_of(device));
}

STREAM_ENTRY(cuMemPrefetchAsync_v2, 12020, char* address, size_t size, Location location,
             unsigned flags, Stream* stream) {
  return in_stream(stream, [&](Stream&) {
    require(!flags, "the flags must be 0"), check_location(location), managed_range(address, size);
  });
}
STREAM_ENTRY(cuMemPrefetchAsync, 8000, char* address, size_t size, int device, Stream* stream) {
  return cuMemPrefetchAsync_v2(address, size, location_of(device), 0, stream);
}

STREAM_ENTRY(cuStreamAttachMemAsync, 6000, Stream* stream, char* address, size_t size,
             unsigned flags) {
  return in_stream(stream, [&](Stream& it) {
    Allocation found = managed_range(address, size);
    require(address == found.start && (!size || size == found.size),
            "the range must be a whole allocation");
    bool may_be_single = it.order != Timeline::kLegacy;
    require(
        flags == kAttachGlobal || flags == kAttachHost || (flags == kAttachSingle && may_be_single),
        "the flags are unknown, or attach it to the legacy stream alone");
  });
}

}  // namespace cubinkit
