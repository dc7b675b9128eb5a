#include "grid.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <cstring>
#include <list>
#include <memory>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include "../../threads.h"
#include "arena.h"
#include "fault.h"
#include "imports.h"
#include "pool.h"
#include "scheduler.h"

namespace cubinkit {
namespace {

constexpr size_t kReserved = 1024;
// As many blocks as the device claims to hold at once may each get a thread, if they spin.
constexpr size_t kBlockSlots = 32, kExtraThreadStack = 2 << 20;
constexpr auto kStall = std::chrono::milliseconds(5);

struct Block {
  const Grid* grid;
  LaunchInfo info;
  char *shared, *locals, *frames;
  bool finished;
  WarpState warps[kMaxWarps];
  Scheduler scheduler;
  std::unique_ptr<Observer> observer;
  std::vector<Range> guarded_ranges;
};

// What a host thread needs to run one cluster at a time. Most clusters are a single block.
struct Workspace {
  Arena shared, locals, frames, stack;
  std::vector<Block> blocks;
};

class Run;
thread_local Run* active_run;
thread_local Block* running;

class Run {
 public:
  explicit Run(const Grid& grid) : grid_(grid) {
    for (int axis = 0; axis < 3; axis++) {
      cluster_size_ *= grid.info.cluster_dim[axis];
      clusters_ *= dim_[axis] = grid.info.grid_dim[axis] / grid.info.cluster_dim[axis];
    }
    warps_ = (grid.threads + kWarpSize - 1) / kWarpSize;
  }

  std::optional<Failure> finish() {
    Watched watched(grid_.time_limit, [this](auto reason) { stop(reason); }, grid_.context_error);
    auto work = [this] { take_share(); };
    if (clusters_ == 1) work();
    else immortal<Pool>().run(work);
    for (std::unique_lock hold(lock_); !extra_threads_.empty(); hold.lock()) {
      pthread_t thread = extra_threads_.front();
      extra_threads_.pop_front();
      hold.unlock();
      pthread_join(thread, nullptr);
    }
    return failure_;
  }

  const std::atomic<bool>& is_stopped() const { return is_stopped_; }

  // It holds up the host thread, so every block needs one.
  void await_all() {
    if (cluster_size_ > 1) abort_kernel(CUDA_ERROR_NOT_SUPPORTED, "a grid's barrier in clusters");
    for (uint64_t goal = (arrivals_++ / clusters_ + 1) * clusters_; arrivals_ < goal;) {
      if (failed_) abort_kernel(CUDA_ERROR_LAUNCH_FAILED, "another block's fault");
      end_if_stopped(), add_thread(), sched_yield();
    }
  }

 private:
  // The thread keeps its place in the device when it changes to better code.
  void take_share() {
    uint32_t place = places_.fetch_add(cluster_size_);
    Clock::time_point start = grid_.after_share ? Clock::now() : Clock::time_point();
    try {
      for (const Grid* grid = &grid_; grid;)
        call_with_stack(grid->stack_size, per_thread<Workspace>().stack,
                        [&] { grid = take_clusters(*grid, place); });
    } catch (...) {
      if (!failed_.exchange(true))
        failure_ = Failure{CUDA_ERROR_OUT_OF_MEMORY, "there is no memory for its stack"};
    }
    if (grid_.after_share) grid_.after_share(start);
  }

  // Returns the grid to go on with, if there is better code.
  const Grid* take_clusters(const Grid& grid, uint32_t place) {
    fenv_t host_environment;
    fegetenv(&host_environment);
    fesetenv(FE_DFL_ENV);
    std::optional<Failure> failure;
    const Grid* better = nullptr;
    enlist();
    try {
      std::span blocks = prepare(per_thread<Workspace>(), grid, place);
      if (!blocks.empty())
        failure = run_guarded(grid.code.text, [&] { better = run_clusters(grid, blocks); });
      if (failure) {
        if (auto reason = stopped_.load()) failure = why_stopped(*reason);
        const uint32_t* id = running->info.block_id;
        failure->message += " in block " + dim3_text({id[0], id[1], id[2]});
      }
      for (Block& block : blocks) {
        block.observer.reset();
        if (block.info.spot) *block.info.spot = kNoSpot;
      }
    } catch (const std::exception&) {
      failure = Failure{CUDA_ERROR_OUT_OF_MEMORY, "there is no memory or thread to run it with"};
    } catch (const Failure& error) {
      failure = Failure{error.code, "there is no address space for its shared or local memory"};
    }
    withdraw();
    fesetenv(&host_environment);
    if (failure && !failed_.exchange(true)) failure_ = failure;
    return better;
  }

  void enlist() {
    std::lock_guard hold(lock_);
    threads_.push_back(pthread_self());
  }

  // A signal that is on its way must arrive while our handler is in place.
  void withdraw() {
    std::lock_guard hold(lock_);
    std::erase(threads_, pthread_self());
    if (stopped_.load()) sched_yield();
  }

  void stop(Watched::Reason reason) {
    std::lock_guard hold(lock_);
    stopped_ = reason, is_stopped_ = true;
    for (pthread_t thread : threads_) try_to_stop(thread);
  }

  void end_if_stopped() {
    if (is_stopped_.load(std::memory_order_relaxed))
      abort_kernel(CUDA_ERROR_LAUNCH_FAILED, "stopped");
  }

  // This thread's blocks; none if the device has no place left for them.
  std::span<Block> prepare(Workspace& mine, const Grid& grid, uint32_t first) {
    uint32_t multiprocessors = grid.info.multiprocessors;
    if (grid.placed && first && first + cluster_size_ > kWarpSlots / warps_ * multiprocessors)
      return {};
    if (mine.blocks.size() < cluster_size_) mine.blocks.resize(cluster_size_);
    size_t local_size = grid.info.local_stride * (grid.mode == Mode::kStraight ? 1 : warps_);
    size_t frame_size = grid.frame_size * warps_;
    // Kernels tell a shared address from others by its high word.
    char* shared =
        mine.shared.provide(kMaxSharedSize + kReserved, 4 * kGiB, cluster_size_, 1 << kRankShift);
    char* locals = mine.locals.provide(local_size * cluster_size_);
    char* frames = mine.frames.provide(frame_size * cluster_size_);
    uint32_t* spot = grid.track ? grid.track() : nullptr;
    for (uint32_t rank = 0; rank < cluster_size_; rank++) {
      Block& block = mine.blocks[rank];
      block.grid = &grid, block.info = grid.info, block.info.spot = spot;
      block.info.cluster_rank = rank;
      block.info.multiprocessor = (first + rank) % multiprocessors;
      block.info.first_warp_slot = (first + rank) / multiprocessors * warps_;
      block.shared = shared + (rank << kRankShift);
      block.locals = locals + rank * local_size, block.frames = frames + rank * frame_size;
      block.guarded_ranges.assign(grid.guard_sites, grid.open_range);
      block.info.guarded_ranges = block.guarded_ranges.data();
      block.observer = grid.observe ? grid.observe(block.info, block.shared) : nullptr;
    }
    return {mine.blocks.data(), cluster_size_};
  }

  // Clusters start in order, as on a GPU, so one may wait for an earlier one.
  const Grid* run_clusters(const Grid& grid, std::span<Block> blocks) {
    uint64_t shares = 4 * immortal<Pool>().size();
    active_run = this, running = &blocks[0];
    bool may_wait = grid.mode == Mode::kScheduled || grid.info.grid_workspace;
    Clock::time_point since = grid.after_cluster ? Clock::now() : Clock::time_point();
    while (!failed_) {
      uint64_t left = clusters_ - std::min(clusters_, next_.load(std::memory_order_relaxed));
      uint64_t count = may_wait ? 1 : std::max<uint64_t>(left / shares, 1);
      uint64_t first = next_.fetch_add(count);
      if (first >= clusters_) break;
      Dim3 id = {uint32_t(first % dim_[0]), uint32_t(first / dim_[0] % dim_[1]),
                 uint32_t(first / dim_[0] / dim_[1])};
      for (count = std::min(count, clusters_ - first);
           count && !failed_.load(std::memory_order_relaxed); count--) {
        for (Block& block : blocks) start(block, id);
        if (grid.mode == Mode::kScheduled) schedule(blocks);
        else
          for (Block& block : blocks)
            while (sweep(block))
              if (block.observer) block.observer->pass_barrier(0, ~0u, true);
        for (int axis = 0; axis < 3 && ++id[axis] == dim_[axis]; axis++) id[axis] = 0;
      }
      if (!grid.after_cluster) continue;
      Clock::time_point before = std::exchange(since, Clock::now());
      if (const Grid* better = grid.after_cluster(since - before)) return better;
    }
    return nullptr;
  }

  void start(Block& block, Dim3 cluster) {
    const Grid& grid = *block.grid;
    const uint32_t* dim = block.info.cluster_dim;
    for (uint32_t axis = 0, rank = block.info.cluster_rank; axis < 3; axis++) {
      block.info.block_id[axis] = cluster[axis] * dim[axis];
      if (rank) block.info.block_id[axis] += rank % dim[axis], rank /= dim[axis];
    }
    for (uint32_t warp = 0; grid.mode != Mode::kStraight && warp < warps_; warp++) {
      uint32_t lanes =
          ~0u >> (kWarpSize - std::min<uint32_t>(grid.threads - warp * kWarpSize, kWarpSize));
      block.warps[warp] = {lanes, 0, lanes, 0, 0};
    }
    block.finished = false;
    if (block.observer) block.observer->start_block();
    if (grid.mode == Mode::kScheduled)
      block.scheduler.start(block.warps, warps_, block.observer.get());
  }

  bool sweep(Block& block) {
    if (cluster_size_ > 1) running = &block;
    return block.grid->code.entry(&block.info, grid_.params, block.shared, block.locals,
                                  block.warps, block.frames);
  }

  // A sweep of each block. Returns how the cluster goes on.
  Scheduler::Progress take_turns(std::span<Block> blocks) {
    using enum Scheduler::Progress;
    int count[4] = {};
    for (Block& block : blocks) {
      Scheduler::Progress progress =
          block.finished ? kFinished : (sweep(block), block.scheduler.plan());
      block.finished = progress == kFinished;
      count[int(progress)]++;
    }
    if (count[int(kFinished)] == std::ssize(blocks)) return kFinished;
    if (std::ranges::all_of(blocks, &Scheduler::has_arrived_for_cluster, &Block::scheduler)) {
      for (Block& block : blocks) block.scheduler.release_for_cluster();
      return count[int(kSpinning)] ? kSpinning : kWorking;
    }
    return count[int(kSpinning)] ? kSpinning : count[int(kWorking)] ? kWorking : kBlocked;
  }

  void schedule(std::span<Block> blocks) {
    std::optional<std::chrono::steady_clock::time_point> spinning_since;
    for (uint32_t spins = 0; !failed_;) {
      Scheduler::Progress progress = take_turns(blocks);
      if (progress == Scheduler::Progress::kFinished) return;
      if (progress == Scheduler::Progress::kBlocked) {
        for (Block& block : blocks)
          if (block.observer) block.observer->deadlock();
        abort_kernel(CUDA_ERROR_LAUNCH_FAILED,
                     "deadlock: its threads wait for each other at barriers");
      }
      end_if_stopped();
      if (progress == Scheduler::Progress::kWorking || ++spins % 16) continue;
      sched_yield();
      auto now = std::chrono::steady_clock::now();
      if (!spinning_since) spinning_since = now;
      if (grid_.info.grid_workspace || now - *spinning_since > kStall)
        add_thread(), spinning_since = now;
    }
  }

  // A block that keeps spinning may be waiting for one that has not started.
  void add_thread() {
    size_t most = kBlockSlots * grid_.info.multiprocessors;
    std::lock_guard hold(lock_);
    if (next_ >= clusters_ || extra_count_ >= most) return;
    extra_count_++;
    try {
      extra_threads_.push_back(start_thread([this] { take_share(); }, kExtraThreadStack));
    } catch (const std::exception&) {
      extra_count_ = most;
    }
  }

  const Grid& grid_;
  Dim3 dim_;
  uint64_t clusters_ = 1;
  uint32_t warps_, cluster_size_ = 1;
  std::atomic<uint32_t> places_ = 0;
  std::atomic<uint64_t> arrivals_ = 0;
  alignas(64) std::atomic<uint64_t> next_ = 0;
  alignas(64) std::atomic<bool> failed_ = false;
  std::atomic<std::optional<Watched::Reason>> stopped_;
  std::atomic<bool> is_stopped_ = false;
  std::optional<Failure> failure_;
  std::mutex lock_;
  std::vector<pthread_t> threads_;
  std::list<pthread_t> extra_threads_;
  size_t extra_count_ = 0;
};

uint32_t wait(int warp, uint32_t lanes, uint32_t point, Wait kind, uint32_t first, uint32_t second,
              uint32_t votes, const Row* rows) {
  return running->scheduler.wait(warp, lanes, kKernelStart + point, kind, first, second, votes,
                                 rows);
}

const uint32_t* exchanged(int warp) { return running->scheduler.exchanged(warp); }

}  // namespace

std::optional<Failure> run_grid(const Grid& grid) {
  FaultWatch watch;
  return Run(grid).finish();
}

void trap(Trap reason, uint32_t address) {
  static const struct {
    Trap reason;
    Result code;
    const char* text;
  } kReasons[] = {
      {Trap::kTrap, CUDA_ERROR_LAUNCH_FAILED, "trap at"},
      {Trap::kBadBranch, CUDA_ERROR_INVALID_PC, "a jump to an unknown place, at"},
      {Trap::kStackOverflow, CUDA_ERROR_HARDWARE_STACK_ERROR,
       "stack overflow (see cudaLimitStackSize) at"},
  };
  auto& it = *std::ranges::find_if(kReasons, [&](auto& each) { return each.reason == reason; });
  thread_local char text[80];
  snprintf(text, sizeof text, running->grid->by_line ? "%s PTX line %u" : "%s %#x", it.text,
           address);
  abort_kernel(it.code, text);
}

const void* grid_handle() { return running->info.grid_workspace; }
void await_grid() { active_run->await_all(); }

RunningBlock running_block() {
  return {*running->grid, running->info, running->shared, running->scheduler,
          active_run->is_stopped()};
}

Observer* current_observer() { return running->observer.get(); }

void add_block_imports(Imports& imports) {
  imports.add(kWaitImport, wait);
  imports.add(kExchangeImport, exchange_at_once);
  imports.add(kExchangedImport, exchanged);
  imports.add(kTrapImport, trap);
}

}  // namespace cubinkit
