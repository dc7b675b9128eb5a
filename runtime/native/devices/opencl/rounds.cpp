#include "rounds.h"

#include <algorithm>

namespace cubinkit::opencl {

// No GPU's multiprocessor holds more.
constexpr uint32_t kWarpSlots = 64, kBlockSlots = 32;

Rounds::Rounds(const KernelLaunch& launch, size_t thread_size, size_t shared_size)
    : launch_(launch), blocks_(uint64_t(launch.grid[0]) * launch.grid[1] * launch.grid[2]) {
  static_assert(sizeof(Record) == 32 && sizeof(Turn) == 32);
  uint32_t threads = launch.block[0] * launch.block[1] * launch.block[2];
  uint32_t warps = (threads + kWarpSize - 1) / kWarpSize, multiprocessors = launch.multiprocessors;
  size_t resident = std::min(kWarpSlots / warps, kBlockSlots) * multiprocessors;
  size_t count = std::min<uint64_t>(blocks_, resident);
  // Only the frames of blocks that are suspended take memory.
  size_t frame_size = threads * thread_size + shared_size;
  frames_.reset(static_cast<char*>(malloc(count * frame_size)));
  record_.reset(static_cast<Record*>(malloc(sizeof(Record) + count * sizeof(Turn))));
  if (!frames_ || !record_) throw Declined{"there is no memory for its blocks that may wait"};
  *record_ = {0, launch.grid, multiprocessors, launch.is_cooperative ? workspace_ : nullptr};
  turns_ = {reinterpret_cast<Turn*>(record_.get() + 1), count};
  for (uint32_t at = 0; at < count; at++)
    turns_[at] = {{},
                  at % multiprocessors,
                  at / multiprocessors * warps,
                  false,
                  frames_.get() + at * frame_size};
}

// A block that starts takes over the place and the frame of one that has ended.
size_t Rounds::plan() {
  auto ended = std::ranges::stable_partition(turns_, &Turn::is_suspended);
  size_t count = turns_.size() - ended.size();
  auto [x, y, z] = launch_.grid;
  for (; count < turns_.size() && started_ < blocks_; started_++)
    turns_[count++].block = {uint32_t(started_ % x), uint32_t(started_ / x % y),
                             uint32_t(started_ / x / y)};
  record_->drawn = 0;
  return count;
}

}  // namespace cubinkit::opencl
