// What a kernel, a copy or a fill has written. `--check race` follows that until it is waited for.
#pragma once
#include <atomic>
#include <mutex>

#include "ranges.h"

namespace cubinkit {

struct Footprint {
  // With more pieces than this, some writes are left out.
  static constexpr size_t kMaxPieces = 1 << 16;

  void add(uint64_t start, uint64_t end) {
    std::lock_guard hold(lock);
    if (!is_full) written.assign(start, end, true);
    if (written.size() >= kMaxPieces) is_full = true;
  }

  std::mutex lock;
  RangeMap<bool> written;
  std::atomic<bool> is_full = false;
  // The kernel may have told others through memory how far it has got, or have waited for them so.
  std::atomic<bool> communicates = false;
};

}  // namespace cubinkit
