// Allocations, as the driver's calls see them.
#pragma once
#include "../memory/ledger.h"
#include "context.h"

namespace cubinkit {

Allocation allocation_at(const char* address, Result otherwise = CUDA_ERROR_INVALID_VALUE);

inline bool is_freed_by_device_calls(const Allocation& it) {
  using enum MemoryKind;
  return it.kind == kDevice || it.kind == kManaged || it.pool;
}

// What the kernels of a context may do with it.
Access access_from(Context& context, const Allocation& allocation);

// The addresses that `cuMemAddressReserve` gave around one that is mapped.
std::span<char> reservation_at(char* address);

// Waits for the work of its context, the current one, and its device's primary one.
void finish_users_of(const Allocation& allocation);

// CUipcMemHandle, CUipcEventHandle and CUmemPoolPtrExportData.
struct MemoryHandle {
  Ticket ticket;
  uint64_t size;  // 0 for an event
  char reserved[40] = {};
};
static_assert(sizeof(MemoryHandle) == 64);

MemoryHandle export_memory(const Allocation& allocation);
char* import_memory(const MemoryHandle& handle, int device, const Context* owner,
                    void* pool = nullptr);

}  // namespace cubinkit
