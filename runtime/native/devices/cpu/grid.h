// Running a kernel's blocks.
#pragma once
#include <array>
#include <memory>
#include <optional>
#include <string_view>

#include "../../device.h"
#include "../../watchdog.h"
#include "guards.h"
#include "observer.h"
#include "rows.h"

namespace cubinkit {

constexpr size_t kMaxSharedSize = 227 * 1024;
constexpr uint32_t kNoSpot = ~0u;
constexpr uint32_t kWarpSlots = 64;  // of a multiprocessor

// Generated code: where it starts, and where it lies. A signal can stop it only there.
struct Native {
  Entry entry;
  std::string_view text;
  const void* context = nullptr;  // the interpreter's
};

struct Grid {
  Native code;
  Mode mode;
  uint32_t width;
  size_t frame_size;
  uint32_t threads;
  LaunchInfo info;
  const void* params;
  bool placed;   // whether the kernel asks where it runs, so that only so many blocks can at once
  bool by_line;  // whether its places are lines of PTX, and not addresses
  Seconds time_limit = {};
  const std::atomic<Result>* context_error = nullptr;  // the kernel is stopped once there is one
  KernelServices* services = nullptr;                  // without them, its heap is the host's
  DeviceRuntime* runtime = nullptr;
  size_t stack_size = 0;  // what the code may take of the host's stack
  // For guards: how many there are, what is surely permitted, and how to ask about the rest.
  size_t guard_sites = 0;
  Range open_range = {};
  std::function<std::optional<Permit>(uint64_t address, bool writes)> permit = {};
  std::function<Copies(uint64_t address, bool writes)> find_copies = {};
  // This is for the first tier. It is told each cluster's time, and may give a grid with better
  // code for the rest.
  std::function<const Grid*(Clock::duration)> after_cluster = {};
  // These are for `--check` and `--profile`. The second is told when a thread began its share.
  std::function<std::unique_ptr<Observer>(LaunchInfo&, const char* shared)> observe = {};
  std::function<void(Clock::time_point)> after_share = {};
  std::function<uint32_t*()> track = {};  // a thread's word for its `spot`, left as `kNoSpot`
};

// Runs every block, on this thread and the pool. Returns the first fault, if there is one.
std::optional<Failure> run_grid(const Grid& grid);

class Scheduler;
struct RunningBlock {
  const Grid& grid;
  const LaunchInfo& info;
  const char* shared;
  Scheduler& scheduler;
  const std::atomic<bool>& is_stopped;
};
// The one that this thread is running.
RunningBlock running_block();

// For a kernel's calls: what is not null in a cooperative launch; and, for one thread of each
// block, waiting for all the others.
const void* grid_handle();
void await_grid();

[[noreturn]] void trap(Trap reason, uint32_t address);

}  // namespace cubinkit
