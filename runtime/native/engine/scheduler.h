// Decides which lanes of a block run next, for kernels in Mode::kScheduled.
#pragma once
#include "contract.h"

namespace cubinkit {

class Scheduler {
 public:
  enum class Progress { kFinished, kWorking, kOnlySpinning };

  void start(WarpState* states, int count);

  // Lanes have reached a wait. Returns whether they must stop there.
  bool wait(int warp, uint32_t lanes, uint32_t point, Wait kind, uint32_t first, uint32_t second,
            uint32_t votes, const uint32_t* masks);

  // Sets each warp's lanes for the next sweep.
  Progress plan();

 private:
  static constexpr int kBarriers = 16;

  struct Warp {
    // Each waiting lane is in one of these sets.
    uint32_t ready, syncing, reconverging, yielded, at_barrier[kBarriers];
    uint32_t together, exclusive;  // attributes of the lanes in `syncing`
    uint32_t holding_back;         // the lanes in `yielded` that others of the warp must not pass
    uint32_t spins, patience, turn;
    uint32_t points[kWarpSize], masks[kWarpSize];
  };
  struct Barrier {
    uint32_t arrived[kMaxWarps];
    uint32_t threads, votes;
    bool in_use;
  };

  void release_barrier(int number);
  void release_syncs(int warp);
  uint32_t pick(int warp, bool& only_spinning);

  WarpState* states_;
  int count_;
  Warp warps_[kMaxWarps];
  Barrier barriers_[kBarriers];
};

}  // namespace cubinkit
