// The part of the memory check that needs only the ledger.
#pragma once
#include "ledger.h"

namespace cubinkit {

std::string kind_text(MemoryKind kind);
// Lists the allocations that a context has left, or for null all of them.
void report_leaks(const void* owner);

}  // namespace cubinkit
