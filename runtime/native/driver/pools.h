// Memory that is allocated and freed in the order of a stream.
#pragma once
#include "../memory/ledger.h"
#include "streams.h"

namespace cubinkit {

constexpr int kPinnedType = 1, kManagedType = 2, kDescriptorHandle = 1;

// CUmemAccessDesc.
struct AccessRule {
  Location location;
  Access access;
};

// CUmemPoolProps.
struct PoolProperties {
  int type, handle_types;
  Location location;
  void* security;
  size_t max_size;
  char reserved[56];
};

}  // namespace cubinkit
