// Which memory the kernels of a context may use.
#pragma once
#include "../device.h"
#include "context.h"

namespace cubinkit {

// All that is mapped in it may be used. With several devices there is no such range.
Range open_range();
std::optional<Permit> permit_for(Context& context, uint64_t address, bool writes);
// Whether all that an index can reach from the pointer is permitted, or else faults by itself.
bool is_safe_root(Context& context, uint64_t pointer);

}  // namespace cubinkit
