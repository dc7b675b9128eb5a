// Pages for device memory. They are apart from the host's heap, which a kernel could else overrun.
#pragma once
#include <map>
#include <set>
#include <vector>

#include "../../addresses.h"
#include "../../device.h"
#include "../../memory/free_list.h"

namespace cubinkit {

// Allocations come from one zone, for as long as it has room. It has a margin on each side that is
// wider than a 32-bit index reaches, so such an index never leads from it into the host's memory.
class Heap {
 public:
  Heap();

  // Zeroed and aligned to 512 bytes, or null. If `size` is whole pages, they hold nothing else.
  char* obtain(size_t size);
  void give_back(char* start, size_t size);

  // Without its margins.
  char* zone_start() const;
  size_t zone_size() const;

 private:
  // It holds blocks of one size, a power of two.
  struct Slab {
    size_t unit;
    char *fresh, *end;
    size_t live = 0;
    // Freed blocks: those that are zero and take no memory, and the others.
    std::vector<char*> clean = {}, dirty = {};
  };

  char* map_fenced(size_t size);
  void unmap_fenced(char* start, size_t size);
  char* take_block(Slab& slab, size_t size);
  void return_freed_memory();

  Reservation zone_;
  FreeList unmapped_;
  std::map<char*, Slab> slabs_;
  std::map<size_t, std::set<char*>> with_room_;  // slabs, by their unit
  std::set<char*> with_dirty_blocks_;
  size_t dirty_size_ = 0;
};

}  // namespace cubinkit
