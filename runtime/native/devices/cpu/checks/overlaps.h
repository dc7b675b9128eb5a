// A quick test for the race check: whether two warps have used one word since the block last met.
#pragma once
#include <vector>

#include "subject.h"

namespace cubinkit {

// Most kernels never do. Their accesses are only listed, and the list is dropped at each barrier.
class Overlaps {
 public:
  struct Access {
    SiteAccess what;
    uint32_t lanes, changing, first_thread;
    std::array<uint32_t, kWarpSize> offsets;
  };

  explicit Overlaps(size_t size) : size_(size), readers_(size / 4 + 1), writers_(readers_) {}

  // False if it may take part in a race, or the list is full. It is then not listed.
  bool add(const SiteAccess& what, const Row& addresses, uint32_t lanes, uint32_t changing,
           uint32_t first_thread);
  void forget();

  std::vector<Access> listed;

 private:
  template <bool kReads>
  bool mark(uint32_t offset, uint32_t size, int32_t own);
  template <bool kReads>
  bool mark(const Row& addresses, uint32_t lanes, uint32_t size, int32_t own);

  size_t size_;
  // For each word, an epoch plus a warp.
  std::vector<int32_t> readers_, writers_;
  int32_t epoch_ = 1;
};

}  // namespace cubinkit
