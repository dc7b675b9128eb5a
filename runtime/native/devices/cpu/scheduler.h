// Decides which lanes of a block run next, for kernels in Mode::kScheduled.
#pragma once
#include "observer.h"
#include "rows.h"

namespace cubinkit {

// An `exchange` among lanes that are all running. Rows 0 to 2 have their masks, sources and
// values, and row 0 gets the results.
void exchange_at_once(Row* rows, Exchange operation, uint32_t lanes);

// Points in a kernel's own code start here. Those in the functions of its far calls are lower.
constexpr uint64_t kKernelStart = ~0ull << 48;
// In the point of lanes that are about to make a far call from native code.
constexpr uint32_t kCalling = 1u << 31;

class Scheduler {
 public:
  // A block is spinning if any of its lanes are, whatever the others do.
  enum class Progress { kFinished, kWorking, kSpinning, kBlocked };

  void start(WarpState* states, int count, Observer* observer);

  // Lanes have reached a wait. Returns whether they must stop there.
  bool wait(int warp, uint32_t lanes, uint64_t point, Wait kind, uint32_t first, uint32_t second,
            uint32_t votes, const Row* rows);

  // Lanes stop only to change between the tiers.
  void go_on_at(int warp, uint32_t lanes, uint64_t point);

  // Where a lane last waited. Lanes at a lower point go first, and the low word is its `resume`.
  uint64_t point(int warp, int lane) const { return warps_[warp].points[lane]; }

  // What the lanes of a warp got from their last `exchange`.
  const uint32_t* exchanged(int warp) const { return warps_[warp].results; }

  // Whether every live thread has arrived at the cluster's barrier; and letting them go on.
  bool has_arrived_for_cluster() const;
  void release_for_cluster();

  // Sets each warp's lanes for the next sweep.
  Progress plan();

 private:
  static constexpr int kBarriers = 24;  // the named ones, then one for each warpgroup

  struct Warp {
    // Each waiting lane is in one of these sets.
    uint32_t ready, syncing, reconverging, yielded, at_cluster, at_barrier[kBarriers];
    uint32_t arrived_for_cluster;
    uint32_t together, exclusive, exchanging;  // attributes of the lanes in `syncing`
    uint32_t holding_back;  // the lanes in `yielded` that others of the warp must not pass
    uint32_t spins, patience, turn;
    uint64_t points[kWarpSize], values[kWarpSize];
    uint32_t masks[kWarpSize], operations[kWarpSize], sources[kWarpSize], results[kWarpSize];
  };
  struct Barrier {
    uint32_t arrived[kMaxWarps];
    uint32_t threads, votes;
    bool in_use;
  };

  void release_barrier(int number);
  void release_syncs(int warp);
  uint32_t pick(int warp, bool& any_spinning);

  WarpState* states_;
  int count_;
  Observer* observer_;
  Warp warps_[kMaxWarps];
  Barrier barriers_[kBarriers];
};

}  // namespace cubinkit
