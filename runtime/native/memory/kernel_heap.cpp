#include "kernel_heap.h"

#include "../findings.h"
#include "ledger.h"

namespace cubinkit {
namespace {

constexpr size_t kAlignment = 16;

// `--check memory` needs an entry in the ledger for each allocation. Else the heap is one entry.
bool is_itemised() { return wanted_checks() & kMemoryCheck; }

}  // namespace

char* KernelHeap::enter(size_t size) {
  try {
    return memory().allocate({size, MemoryKind::kKernel, device_, owner_});
  } catch (const Failure&) {
    return nullptr;
  }
}

void* KernelHeap::allocate(size_t size) {
  std::lock_guard hold(lock_);
  size = std::max<size_t>(size, 1);
  size_t room = round_up(size, kAlignment);
  if (size > limit_ || room > limit_ - used_) return nullptr;
  if (!is_itemised() && !std::exchange(has_pages_, true))
    if (char* pages = enter(limit_)) free_.put(pages, limit_);
  char* start = is_itemised() ? enter(size) : free_.take(room);
  if (start) live_[start] = room, used_ += room;
  return start;
}

bool KernelHeap::free(void* start) {
  std::lock_guard hold(lock_);
  auto freed = live_.extract(static_cast<char*>(start));
  if (!freed) return !start;
  used_ -= freed.mapped();
  if (is_itemised()) memory().release(start, MemoryKind::kKernel);
  else free_.put(freed.key(), freed.mapped());
  return true;
}

}  // namespace cubinkit
