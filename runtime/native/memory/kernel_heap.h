// What `malloc` in a kernel draws on.
#pragma once
#include <map>
#include <mutex>

#include "free_list.h"

namespace cubinkit {

class KernelHeap {
 public:
  // The memory is entered in the ledger as `owner`'s, and is freed with the rest of that.
  KernelHeap(size_t limit, int device, const void* owner)
      : limit_(limit), device_(device), owner_(owner) {}

  // Null if the heap has no room.
  void* allocate(size_t size);
  // False unless an allocation starts there.
  bool free(void* start);

 private:
  char* enter(size_t size);

  const size_t limit_;
  const int device_;
  const void* const owner_;
  std::mutex lock_;
  bool has_pages_ = false;
  FreeList free_;
  std::map<char*, size_t> live_;
  size_t used_ = 0;
};

}  // namespace cubinkit
