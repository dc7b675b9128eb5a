#include "grid.h"

#include <sched.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <list>
#include <memory>
#include <mutex>
#include <thread>

#include "fault.h"
#include "imports.h"
#include "pool.h"
#include "scheduler.h"

namespace cubinkit {
namespace {

constexpr size_t kPage = 1 << 16, kFourGiB = size_t(1) << 32;
// As many blocks as the device claims to hold at once may each get a thread, if they spin.
constexpr size_t kMaxResidentBlocks = 256;
constexpr auto kStall = std::chrono::milliseconds(5);
static_assert(kPadding <= kPage);

// Memory with padding on both sides, inside a reservation that faults.
class Arena {
 public:
  Arena() = default;
  Arena(const Arena&) = delete;
  ~Arena() { release(); }

  // With `alignment`, that many bytes before and after the start belong to nothing else.
  char* provide(size_t size, size_t alignment = kPage) {
    if (start_ && size <= size_) return start_;
    release();
    size = round_up(size, kPage);
    reserved_ = size + 3 * alignment + 2 * kPage;
    mapping_ =
        mmap(nullptr, reserved_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    require(mapping_ != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
    char* start =
        reinterpret_cast<char*>(round_up(uintptr_t(mapping_) + alignment + kPage, alignment));
    require(!mprotect(start - kPage, size + 2 * kPage, PROT_READ | PROT_WRITE),
            CUDA_ERROR_OUT_OF_MEMORY);
    size_ = size;
    return start_ = start;
  }

 private:
  void release() {
    if (mapping_ != MAP_FAILED) munmap(mapping_, reserved_);
    mapping_ = MAP_FAILED;
    start_ = nullptr;
  }
  void* mapping_ = MAP_FAILED;
  char* start_ = nullptr;
  size_t reserved_ = 0, size_ = 0;
};

// What a host thread needs to run one block at a time.
struct Workspace {
  Arena shared, locals, frames;
  LaunchInfo info;
  WarpState warps[kMaxWarps];
  Scheduler scheduler;
};

thread_local std::unique_ptr<Workspace> workspace;

class Run {
 public:
  explicit Run(const Grid& grid) : grid_(grid) {
    const uint32_t* dim = grid.info.grid_dim;
    blocks_ = uint64_t(dim[0]) * dim[1] * dim[2];
    warps_ = (grid.threads + kWarpSize - 1) / kWarpSize;
  }

  std::optional<Failure> finish() {
    auto work = [this] { take_blocks(); };
    if (blocks_ == 1) work();
    else immortal<Pool>().run(work);
    for (std::unique_lock hold(lock_); !extra_threads_.empty(); hold.lock()) {
      std::thread thread = std::move(extra_threads_.front());
      extra_threads_.pop_front();
      hold.unlock();
      thread.join();
    }
    return failure_;
  }

 private:
  void take_blocks() {
    fenv_t host_environment;
    fegetenv(&host_environment);
    fesetenv(FE_DFL_ENV);
    std::optional<Failure> failure;
    try {
      if (!workspace) workspace = std::make_unique<Workspace>();
      Workspace& mine = *workspace;
      mine.info = grid_.info;
      // Kernels tell a shared address from others by its high word.
      char* shared = mine.shared.provide(kMaxSharedSize, kFourGiB);
      char* locals = mine.locals.provide(grid_.info.local_stride *
                                         (grid_.mode == Mode::kStraight ? 1 : warps_));
      char* frames = mine.frames.provide(grid_.frame_size * warps_);
      auto sweep = [&] {
        return grid_.entry(&mine.info, grid_.params, shared, locals, mine.warps, frames);
      };
      if ((failure = run_guarded([&] { run_blocks(mine, sweep); }))) {
        auto [x, y, z] = current_block();
        failure->message += " in block (" + std::to_string(x) + ", " + std::to_string(y) + ", " +
                            std::to_string(z) + ")";
      }
    } catch (const std::exception&) {
      failure = Failure{CUDA_ERROR_OUT_OF_MEMORY, "there is no memory or thread to run it with"};
    } catch (const Failure& error) {
      failure = Failure{error.code, "there is no address space for its shared or local memory"};
    }
    fesetenv(&host_environment);
    if (failure && !failed_.exchange(true)) failure_ = failure;
  }

  // Blocks start in order, as on a GPU, so one may wait for an earlier one.
  template <class Sweep>
  void run_blocks(Workspace& mine, Sweep sweep) {
    const uint32_t* dim = mine.info.grid_dim;
    uint32_t* id = mine.info.block_id;
    uint64_t shares = 4 * immortal<Pool>().size();
    while (!failed_) {
      uint64_t left = blocks_ - std::min(blocks_, next_.load(std::memory_order_relaxed));
      uint64_t count = grid_.mode == Mode::kScheduled ? 1 : std::max<uint64_t>(left / shares, 1);
      uint64_t first = next_.fetch_add(count);
      if (first >= blocks_) return;
      id[0] = first % dim[0], id[1] = first / dim[0] % dim[1], id[2] = first / dim[0] / dim[1];
      for (count = std::min(count, blocks_ - first);
           count && !failed_.load(std::memory_order_relaxed); count--) {
        run_block(mine, sweep);
        for (int axis = 0; axis < 3 && ++id[axis] == dim[axis]; axis++) id[axis] = 0;
      }
    }
  }

  template <class Sweep>
  void run_block(Workspace& mine, Sweep sweep) {
    for (uint32_t warp = 0; grid_.mode != Mode::kStraight && warp < warps_; warp++) {
      uint32_t lanes =
          ~0u >> (kWarpSize - std::min<uint32_t>(grid_.threads - warp * kWarpSize, kWarpSize));
      mine.warps[warp] = {lanes, 0, lanes, 0, 0};
    }
    if (grid_.mode != Mode::kScheduled) {
      while (sweep()) {
      }
      return;
    }
    mine.scheduler.start(mine.warps, warps_);
    std::optional<std::chrono::steady_clock::time_point> spinning_since;
    for (uint32_t spins = 0; !failed_;) {
      sweep();
      Scheduler::Progress progress = mine.scheduler.plan();
      if (progress == Scheduler::Progress::kFinished) return;
      if (progress == Scheduler::Progress::kWorking || ++spins % 64) continue;
      sched_yield();
      auto now = std::chrono::steady_clock::now();
      if (!spinning_since) spinning_since = now;
      if (now - *spinning_since > kStall) add_thread(), spinning_since = now;
    }
  }

  // A block that keeps spinning may be waiting for one that has not started.
  void add_thread() {
    std::lock_guard hold(lock_);
    if (next_ >= blocks_ || extra_count_ >= kMaxResidentBlocks) return;
    extra_count_++;
    try {
      extra_threads_.push_back(start_thread([this] { take_blocks(); }));
    } catch (const std::exception&) {
      extra_count_ = kMaxResidentBlocks;
    }
  }

  const Grid& grid_;
  uint64_t blocks_;
  uint32_t warps_;
  alignas(64) std::atomic<uint64_t> next_ = 0;
  alignas(64) std::atomic<bool> failed_ = false;
  std::optional<Failure> failure_;
  std::mutex lock_;
  std::list<std::thread> extra_threads_;
  size_t extra_count_ = 0;
};

uint32_t wait(int warp, uint32_t lanes, uint32_t point, Wait kind, uint32_t first, uint32_t second,
              uint32_t votes, const uint32_t* masks) {
  return workspace->scheduler.wait(warp, lanes, point, kind, first, second, votes, masks);
}

// In the order of `TRAPS` in `ir/ops.py`.
void trap(int reason, uint32_t address) {
  static const std::pair<Result, const char*> reasons[] = {
      {CUDA_ERROR_LAUNCH_FAILED, "trap at"},
      {CUDA_ERROR_INVALID_PC, "a jump to an unknown place, at"},
      {CUDA_ERROR_HARDWARE_STACK_ERROR, "stack overflow (see cudaLimitStackSize) at"},
  };
  abort_kernel(reasons[reason].first, reasons[reason].second, address);
}

}  // namespace

std::optional<Failure> run_grid(const Grid& grid) { return Run(grid).finish(); }

Dim3 current_block() {
  const uint32_t* id = workspace->info.block_id;
  return {id[0], id[1], id[2]};
}

void add_block_imports(Imports& imports) {
  imports.add("wait", wait);
  imports.add("trap", trap);
}

}  // namespace cubinkit
