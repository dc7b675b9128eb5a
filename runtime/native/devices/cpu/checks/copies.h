// Part of the race check: shared memory that is read before a copy into it was waited for.
#pragma once
#include <set>
#include <utility>
#include <vector>

#include "subject.h"

namespace cubinkit {

// Here a copy is done at once. On a GPU it is done only when its thread has waited for its group
// or, for a bulk copy, when some thread has looked at its barrier.
class CopyCheck {
 public:
  explicit CopyCheck(const Subject& subject) : subject_(subject) {}

  void start_block();
  void note(const SiteAccess& access, const Row& addresses, uint32_t lanes, uint32_t first_thread);
  void note_step(const NoteCopyAttributes& it, const Row& offsets, uint32_t lanes,
                 uint32_t first_thread);
  // These come from the service that the last step has announced.
  void start_bulk(uint64_t offset, uint64_t size, uint64_t barrier);
  void read_operand(uint64_t offset) { read(offset, service_); }

 private:
  struct Origin {
    uint32_t site, thread;
  };
  // The groups of copies of a thread or a barrier.
  struct Groups {
    uint32_t closed, finished;
  };
  struct Word {
    uint32_t owner, group;  // the first group is 1
    Origin origin;
  };
  static constexpr uint32_t kFirstBarrier = kMaxWarps * kWarpSize, kBarrierSize = 8;

  void issue(uint64_t offset, uint64_t size, uint32_t owner, Origin origin);
  void read(uint64_t offset, Origin reader);

  const Subject& subject_;
  // Both are empty until the block's first copy.
  std::vector<Word> words_;
  std::vector<Groups> groups_;
  Origin service_ = {};
  std::set<std::pair<uint32_t, uint32_t>> reported_;
};

}  // namespace cubinkit
