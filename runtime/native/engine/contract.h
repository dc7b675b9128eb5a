// What generated code and the core agree on. `translate/cpu/contract.py` is its twin.
#pragma once
#include <cstddef>
#include <cstdint>

namespace cubinkit {

constexpr int kWarpSize = 32;
constexpr int kMaxWarps = 32;
constexpr uint64_t kLocalWindow = 0xfffe0000ull << 32;
constexpr int kRankShift = 24;
constexpr size_t kPadding = 2048;

enum class Mode { kStraight, kBarriers, kScheduled };
enum class Wait {
  kBarrier,
  kArrive,
  kWarpSync,
  kReconverge,
  kYield,
  kExchange,
  kClusterArrive,
  kClusterWait
};

struct Range {
  uint64_t start = 0, size = 0;
  bool holds(uint64_t address, uint64_t count) const {
    return count <= size && address - start <= size - count;
  }
};

struct LaunchInfo {
  uint32_t block_id[3];
  uint32_t grid_dim[3];
  uint32_t dynamic_shared_size;
  uint32_t local_size;
  const uint64_t* symbols;
  uint64_t local_stride;
  void* grid_workspace;
  uint32_t cluster_dim[3], cluster_rank, clustered;
  uint32_t multiprocessor, multiprocessors, first_warp_slot;
  // For each site of `--check memory` and of a guard, where it need not ask the core.
  Range *safe_ranges = nullptr, *guarded_ranges = nullptr;
  uint32_t shared_limit = 0;
};

// One value of every lane, as calls pass it.
union Row {
  uint32_t words[kWarpSize];
  uint64_t longs[kWarpSize];
};

struct WarpState {
  uint32_t running;  // the lanes to run in the next sweep
  uint32_t resume;   // the wait that they go on from, or 0 for the start
  uint32_t live;
  uint32_t waiting;
  uint32_t count;  // the result of the last counting barrier
};

// Runs one sweep over a block's warps. In Mode::kBarriers it returns whether any is waiting.
using Entry = uint32_t (*)(const LaunchInfo*, const void* params, char* shared, char* locals,
                           WarpState*, char* frames);

// Where each lane's data is, relative to the first lane's address and in a buffer.
struct Pattern {
  int64_t index_scale;
  int64_t index_is_signed;
  int64_t deltas[kWarpSize];
  int32_t index_deltas[kWarpSize];
  int32_t places[kWarpSize];
};

// for (int lane : Lanes{mask})
struct Lanes {
  uint32_t mask;
  Lanes begin() const { return *this; }
  Lanes end() const { return {0}; }
  int operator*() const { return __builtin_ctz(mask); }
  void operator++() { mask &= mask - 1; }
  bool operator!=(Lanes other) const { return mask != other.mask; }
};

}  // namespace cubinkit
