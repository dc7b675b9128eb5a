// What memory a kernel may use.
#pragma once
#include "../../device.h"

namespace cubinkit {

struct RunningBlock;
// The memory around an address. Ends the kernel if that is forbidden.
Permit permit_for(const RunningBlock& block, uint64_t address, bool writes);
[[noreturn]] void bad_offset(uint32_t offset, uint32_t size, uint32_t is_shared);

// For an access that the core makes for the running kernel. Ends the kernel if it is forbidden.
void guard_range(const void* start, size_t size, bool writes);

}  // namespace cubinkit
