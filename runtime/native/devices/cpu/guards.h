// What memory a kernel may use.
#pragma once
#include <cstddef>

namespace cubinkit {

// For an access that the core makes for the running kernel. Ends the kernel if it is forbidden.
void guard_range(const void* start, size_t size, bool writes);

}  // namespace cubinkit
