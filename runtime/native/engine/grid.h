// Running a kernel's blocks.
#pragma once
#include <array>
#include <optional>

#include "../base.h"
#include "contract.h"

namespace cubinkit {

using Dim3 = std::array<uint32_t, 3>;
constexpr size_t kMaxSharedSize = 227 * 1024;
constexpr uint32_t kWarpSlots = 64;  // of a multiprocessor

struct Grid {
  Entry entry;
  Mode mode;
  uint32_t width;
  size_t frame_size;
  uint32_t threads;
  LaunchInfo info;
  const void* params;
  bool placed;   // whether the kernel asks where it runs, so that only so many blocks can at once
  bool by_line;  // whether its places are lines of PTX, and not addresses
};

// Runs every block, on this thread and the pool. Returns the first fault, if there is one.
std::optional<Failure> run_grid(const Grid& grid);

// For a kernel's calls: what is not null in a cooperative launch; and, for one thread of each
// block, waiting for all the others.
const void* grid_handle();
void await_grid();

// The block that this thread is running, for messages.
Dim3 current_block();

}  // namespace cubinkit
