// What memory a kernel may use.
#pragma once
#include "contract.h"

namespace cubinkit {

struct Permit {
  Range range;
  // An index can lead from it into the host's own memory, so a pointer to it proves nothing.
  bool borders_on_host = false;
};

// For an access that the core makes for the running kernel. Ends the kernel if it is forbidden.
void guard_range(const void* start, size_t size, bool writes);

}  // namespace cubinkit
