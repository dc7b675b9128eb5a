// Running a kernel's blocks.
#pragma once
#include <array>
#include <optional>

#include "../base.h"
#include "contract.h"

namespace cubinkit {

using Dim3 = std::array<uint32_t, 3>;
constexpr size_t kMaxSharedSize = 163 * 1024;

struct Grid {
  Entry entry;
  Mode mode;
  uint32_t width;
  size_t frame_size;
  uint32_t threads;
  LaunchInfo info;
  const void* params;
};

// Runs every block, on this thread and the pool. Returns the first fault, if there is one.
std::optional<Failure> run_grid(const Grid& grid);

// The block that this thread is running, for messages.
Dim3 current_block();

}  // namespace cubinkit
