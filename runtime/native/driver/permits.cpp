#include "permits.h"

#include <sys/auxv.h>

#include "allocation.h"

namespace cubinkit {
namespace {

Range zone() { return active_device().zone(); }

// A program that is not position-independent has its own data where null and an index reach.
bool is_null_safe() {
  static const bool is_safe = getauxval(AT_PHDR) > 128 * kGiB;
  return is_safe;
}

// Host memory is registered by whole pages.
std::optional<Allocation> registered_around(uint64_t address) {
  auto near = memory().nearest(address);
  if (!near || near->allocation.kind != MemoryKind::kRegistered) return {};
  uint64_t first = uintptr_t(near->allocation.start), last = first + near->allocation.size - 1;
  uint64_t page = address / page_size();
  if (page < first / page_size() || page > last / page_size()) return {};
  return near->allocation;
}

}  // namespace

Range open_range() { return device_count() == 1 ? zone() : Range{}; }

std::optional<Permit> permit_for(Context& context, uint64_t address, bool writes) {
  std::optional<Allocation> found = memory().find(reinterpret_cast<void*>(address));
  // As on a GPU, the gaps between small allocations do not fault.
  if (!found && contains(zone(), address)) return Permit{{address, 1}};
  if (!found) found = registered_around(address);
  if (!found || access_from(context, *found) < (writes ? kReadWrite : kRead)) return {};
  return Permit{{uintptr_t(found->start), found->size}, found->kind == MemoryKind::kRegistered};
}

bool is_safe_root(Context& context, uint64_t pointer) {
  if (!pointer) return is_null_safe();
  if (contains(open_range(), pointer)) return true;
  std::optional<Allocation> found = memory().find(reinterpret_cast<void*>(pointer));
  if (!found || found->kind == MemoryKind::kRegistered) return false;
  // The next mapping may be for another device only.
  if (found->kind == MemoryKind::kMapped && device_count() > 1) return false;
  return access_from(context, *found) == kReadWrite;
}

}  // namespace cubinkit
