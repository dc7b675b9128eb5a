#include "heap.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "../../base.h"

namespace cubinkit {
namespace {

constexpr size_t kSmallest = 512, kLarge = 1 << 20, kSlab = 2 * kHugePage;
constexpr size_t kZone = 256 * kGiB, kZoneMargin = 128 * kGiB;
// Freed blocks are kept ready for reuse until they add up to this.
constexpr size_t kMaxDirty = 16 << 20;

size_t class_of(size_t size) { return std::bit_ceil(std::max(size, kSmallest)); }

char* pop(std::vector<char*>& blocks) {
  char* last = blocks.back();
  blocks.pop_back();
  return last;
}

}  // namespace

Heap::Heap() : zone_(kZone + 2 * kZoneMargin, kHugePage) {
  if (zone_size()) unmapped_.put(zone_start(), zone_size());
}

char* Heap::zone_start() const { return zone_.start() ? zone_.start() + kZoneMargin : nullptr; }
size_t Heap::zone_size() const { return zone_.start() ? kZone : 0; }

// Whole huge pages, as on a GPU, between two that fault. In the zone, neighbours share those.
char* Heap::map_fenced(size_t size) {
  size = round_up(size, kHugePage);
  if (char* start = unmapped_.take(size + kHugePage)) {
    if (zone_.commit(start, size)) return start;
    unmapped_.put(start, size + kHugePage);
  }
  char* fence = reserve_addresses(size + 2 * kHugePage, kHugePage);
  if (!fence) return nullptr;
  if (replace_pages(fence + kHugePage, size, true)) return fence + kHugePage;
  munmap(fence, size + 2 * kHugePage);
  return nullptr;
}

void Heap::unmap_fenced(char* start, size_t size) {
  size = round_up(size, kHugePage);
  if (zone_.holds(start)) zone_.decommit(start, size), unmapped_.put(start, size + kHugePage);
  else munmap(start - kHugePage, size + 2 * kHugePage);
}

char* Heap::take_block(Slab& slab, size_t size) {
  slab.live++;
  if (!slab.dirty.empty()) {
    dirty_size_ -= std::min(dirty_size_, slab.unit);
    return static_cast<char*>(memset(pop(slab.dirty), 0, size));
  }
  return slab.clean.empty() ? std::exchange(slab.fresh, slab.fresh + slab.unit) : pop(slab.clean);
}

char* Heap::obtain(size_t size) {
  if (size > kLarge) {
    char* start = map_fenced(size);
    if (start) madvise(start, round_up(size, kHugePage), MADV_HUGEPAGE);
    return start;
  }
  size_t unit = class_of(size);
  std::set<char*>& roomy = with_room_[unit];
  if (roomy.empty()) {
    char* start = map_fenced(kSlab);
    if (!start) return nullptr;
    // A small read before the first allocation or after the last does not fault on a GPU.
    slabs_[start] = {unit, start + unit, start + kSlab - unit};
    roomy.insert(start);
  }
  Slab& slab = slabs_[*roomy.begin()];
  char* block = take_block(slab, size);
  if (slab.fresh == slab.end && slab.clean.empty() && slab.dirty.empty())
    roomy.erase(roomy.begin());
  return block;
}

void Heap::give_back(char* start, size_t size) {
  if (size > kLarge) return unmap_fenced(start, size);
  auto& [first, slab] = *std::prev(slabs_.upper_bound(start));
  slab.dirty.push_back(start), slab.live--;
  with_room_[slab.unit].insert(first), with_dirty_blocks_.insert(first);
  dirty_size_ += slab.unit;
  if (dirty_size_ > kMaxDirty) return_freed_memory();
}

// Blocks of less than a page go back to the system only with their slab.
void Heap::return_freed_memory() {
  for (char* first : std::exchange(with_dirty_blocks_, {})) {
    Slab& slab = slabs_[first];
    if (!slab.live) {
      with_room_[slab.unit].erase(first), slabs_.erase(first);
      unmap_fenced(first, kSlab);
      continue;
    }
    while (slab.unit >= page_size() && !slab.dirty.empty()) {
      slab.clean.push_back(pop(slab.dirty));
      if (madvise(slab.clean.back(), slab.unit, MADV_DONTNEED))
        memset(slab.clean.back(), 0, slab.unit);
    }
  }
  dirty_size_ = 0;
}

}  // namespace cubinkit
