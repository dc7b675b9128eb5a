// The memory check: accesses out of bounds, misaligned or after a free.
#pragma once
#include "subject.h"

namespace cubinkit {

class BoundsCheck {
 public:
  explicit BoundsCheck(const Subject& subject);

  // For each site, the addresses at which generated code need not ask.
  Range* safe_ranges() { return safe_.data(); }
  void check(const SiteAccess& access, const Row& addresses, uint32_t lanes, uint32_t first_thread);

 private:
  // The memory that an address is in, or is nearest to.
  struct Region {
    Range range;
    const char* space;  // null for global memory
    bool may_vanish = false;
  };
  enum Fault { kOutside, kMisaligned, kFreed };

  Region shared_region(uint64_t origin, uint64_t address) const;
  Region local_region(uint64_t origin) const;
  Region global_region(uint64_t address);
  Region region_of(Space space, uint64_t address);
  void explain(const SiteAccess& access, uint64_t address, const Region& region, uint32_t thread);

  const Subject& subject_;
  std::vector<Range> safe_, recent_;
  std::vector<uint8_t> reported_;  // for each site, a bit for each `Fault`
};

}  // namespace cubinkit
