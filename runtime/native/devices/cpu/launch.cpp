// From the driver's description of a launch to a grid that the host's threads run.
#include <algorithm>
#include <cstring>
#include <list>
#include <mutex>

#include "../../journal.h"
#include "checks/checker.h"
#include "code.h"
#include "device.h"
#include "sampler.h"

namespace cubinkit {
namespace {

constexpr size_t kStackAlignment = 16;
// No GPU gives out shared memory in larger units, and none faults inside the last one.
constexpr size_t kSharedUnit = 256;

// The work starts when it is waited for, so that the waiting thread takes a share of it.
class CpuLaunch : public RunningKernel {
 public:
  explicit CpuLaunch(const KernelLaunch& launch) : launch_(launch) {
    auto [x, y, z] = launch.block;
    BlockExtents extents = {{x, y, z}, x * y * z};
    memcpy(launch.parameters.data() - sizeof extents, &extents, sizeof extents);
    auto& code = static_cast<const CpuKernel&>(*launch.code);
    grid_ = grid_with(code);
    if (launch.after_part)
      grid_.after_cluster = [this](Clock::duration time) { return better(time); };
    if (code.facts.checks) add_checks(code.facts);
    if (is_profiling())
      grid_.after_share = [this](Clock::time_point start) {
        JournalEntry("work", start).add("name", *launch_.name).write();
      };
  }

  std::optional<Failure> wait() override { return run_grid(grid_); }

 private:
  Grid grid_with(const CpuKernel& code) {
    const CpuCode& facts = code.facts;
    Grid it = {};
    it.code = code.native, it.mode = facts.mode, it.width = facts.width;
    if (code.program)
      it.code.context = &interpreted_.emplace_back(*code.functions, launch_.parameters.data(),
                                                   code.calling_kernel);
    it.frame_size = facts.frame_size;
    it.threads = launch_.block[0] * launch_.block[1] * launch_.block[2];
    it.info = info_with(code), it.params = launch_.parameters.data();
    it.placed = facts.placed, it.by_line = code.from_ptx;
    it.time_limit = launch_.time_limit, it.context_error = launch_.context_error;
    it.services = launch_.services, it.runtime = launch_.runtime;
    it.stack_size = code.stack_bound;
    it.guard_sites = facts.guard_sites, it.open_range = launch_.open_range;
    if (!facts.spots.empty())
      it.track = [sampler = &sampler_.emplace(*launch_.name, facts.spots, code.from_ptx)] {
        return sampler->enter();
      };
    it.permit = [this](uint64_t address, bool writes) { return permit(address, writes); };
    it.find_copies = launch_.find_copies;
    return it;
  }

  const Grid* better(Clock::duration time) {
    auto* code = static_cast<const CpuKernel*>(launch_.after_part(time));
    if (!code) return nullptr;
    std::call_once(is_improved_, [&] { better_ = grid_with(*code); });
    return &*better_;
  }

  LaunchInfo info_with(const CpuKernel& code) {
    LaunchInfo it;
    std::ranges::copy(launch_.grid, it.grid_dim);
    std::ranges::copy(launch_.cluster.value_or(Dim3{1, 1, 1}), it.cluster_dim);
    it.clustered = launch_.cluster.has_value();
    it.multiprocessors = launch_.multiprocessors;
    it.dynamic_shared_size = launch_.dynamic_shared_size;
    it.shared_limit = round_up(launch_.shared_size + launch_.dynamic_shared_size, kSharedUnit);
    size_t for_recursion = code.facts.recursive ? launch_.stack_limit : 0;
    it.local_size = round_up(code.facts.local_size + for_recursion, kStackAlignment);
    size_t cells = code.calling_kernel ? interpreter::kCellsOnStack : 0;
    it.local_stride = (it.local_size + cells) * code.facts.width;
    it.symbols = code.symbols.data();
    it.grid_workspace = launch_.is_cooperative ? workspace_ : nullptr;
    return it;
  }

  std::optional<Permit> permit(uint64_t address, bool writes) const {
    Range workspace = {uintptr_t(workspace_), sizeof workspace_};
    Range parameters = {uintptr_t(launch_.parameters.data()) - kPadding,
                        launch_.parameters.size() + 2 * kPadding};
    for (Range own : {workspace, parameters})
      if (contains(own, address)) return Permit{own};
    return launch_.permit(address, writes);
  }

  void add_checks(const CpuCode& facts) {
    std::vector<Range> ranges = {
        {uintptr_t(launch_.parameters.data()), round_up(launch_.parameters.size(), 4)}};
    ranges.insert(ranges.end(), launch_.lent_arrays.begin(), launch_.lent_arrays.end());
    checked_.emplace(CheckedLaunch{demangled(*launch_.name), *facts.checks, launch_.block,
                                   facts.recursive, ranges, launch_.footprint});
    grid_.observe = [this](LaunchInfo& info, const char* shared) {
      return make_checker(*checked_, info, shared);
    };
  }

  const KernelLaunch& launch_;
  uint32_t workspace_[2] = {sizeof workspace_, 0};  // its size, and the grid's barrier
  Grid grid_ = {};
  std::list<interpreter::Run> interpreted_;
  std::optional<Grid> better_;
  std::once_flag is_improved_;
  std::optional<CheckedLaunch> checked_;
  std::optional<Sampler> sampler_;
};

}  // namespace

std::unique_ptr<RunningKernel> CpuDevice::launch(const KernelLaunch& launch) {
  return std::make_unique<CpuLaunch>(launch);
}

}  // namespace cubinkit
