// From the driver's description of a launch to a grid that the host's threads run.
#include <algorithm>
#include <cstring>

#include "../../journal.h"
#include "checks/checker.h"
#include "code.h"
#include "device.h"

namespace cubinkit {
namespace {

constexpr size_t kStackAlignment = 16;
// No GPU gives out shared memory in larger units, and none faults inside the last one.
constexpr size_t kSharedUnit = 256;

const MappedCode& mapped(const DeviceCode& code) { return static_cast<const MappedCode&>(code); }

// The work starts when it is waited for, so that the waiting thread takes a share of it.
class CpuLaunch : public RunningKernel {
 public:
  explicit CpuLaunch(const KernelLaunch& launch) : launch_(launch), code_(mapped(*launch.code)) {
    const CpuCode& facts = code_.facts;
    auto [x, y, z] = launch.block;
    BlockExtents extents = {{x, y, z}, x * y * z};
    memcpy(launch.parameters.data() - sizeof extents, &extents, sizeof extents);
    grid_.code = code_.native, grid_.mode = facts.mode, grid_.width = facts.width;
    grid_.frame_size = facts.frame_size, grid_.threads = extents.threads;
    grid_.info = info(), grid_.params = launch.parameters.data();
    grid_.placed = facts.placed, grid_.by_line = code_.from_ptx;
    grid_.time_limit = launch.time_limit, grid_.context_error = launch.context_error;
    grid_.services = launch.services, grid_.stack_size = code_.stack_bound();
    grid_.guard_sites = facts.guard_sites, grid_.open_range = launch.open_range;
    grid_.permit = [this](uint64_t address, bool writes) { return permit(address, writes); };
    if (launch.after_part)
      grid_.after_cluster = [this](Clock::duration time) {
        return mapped(launch_.after_part(time)).native;
      };
    if (facts.checks) add_checks();
    if (is_profiling())
      grid_.after_share = [this](Clock::time_point start) {
        JournalEntry("work", start).add("name", *launch_.name).write();
      };
  }

  std::optional<Failure> wait() override { return run_grid(grid_); }

 private:
  LaunchInfo info() {
    LaunchInfo it;
    std::ranges::copy(launch_.grid, it.grid_dim);
    std::ranges::copy(launch_.cluster.value_or(Dim3{1, 1, 1}), it.cluster_dim);
    it.clustered = launch_.cluster.has_value();
    it.multiprocessors = launch_.multiprocessors;
    it.dynamic_shared_size = launch_.dynamic_shared_size;
    it.shared_limit = round_up(launch_.shared_size + launch_.dynamic_shared_size, kSharedUnit);
    size_t for_recursion = code_.facts.recursive ? launch_.stack_limit : 0;
    it.local_size = round_up(code_.facts.local_size + for_recursion, kStackAlignment);
    it.local_stride = uint64_t(it.local_size) * code_.facts.width;
    it.symbols = code_.symbols.data();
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

  void add_checks() {
    std::vector<Range> ranges = {
        {uintptr_t(launch_.parameters.data()), round_up(launch_.parameters.size(), 4)}};
    ranges.insert(ranges.end(), launch_.lent_arrays.begin(), launch_.lent_arrays.end());
    checked_.emplace(CheckedLaunch{demangled(*launch_.name), *code_.facts.checks, launch_.block,
                                   code_.facts.recursive, ranges});
    grid_.observe = [this](LaunchInfo& info, const char* shared) {
      return make_checker(*checked_, info, shared);
    };
  }

  const KernelLaunch& launch_;
  const MappedCode& code_;
  uint32_t workspace_[2] = {sizeof workspace_, 0};  // its size, and the grid's barrier
  Grid grid_ = {};
  std::optional<CheckedLaunch> checked_;
};

}  // namespace

std::unique_ptr<RunningKernel> CpuDevice::launch(const KernelLaunch& launch) {
  return std::make_unique<CpuLaunch>(launch);
}

}  // namespace cubinkit
