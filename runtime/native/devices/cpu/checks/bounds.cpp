#include "bounds.h"

#include <algorithm>
#include <span>
#include <utility>

#include "../../../memory/leaks.h"
#include "../fault.h"

namespace cubinkit {
namespace {

constexpr uint64_t kSystemShared = 1024, kSharedUnit = 128;
constexpr size_t kRecentRanges = 16;

Range range_of(const Allocation& it) { return {uintptr_t(it.start), it.size - it.padding}; }

uint64_t distance(uint64_t address, Range range) {
  if (address < range.start) return range.start - address;
  return address - std::min(address, range.start + range.size);
}

// Such as "4 bytes past the end of".
std::string relation(uint64_t address, uint64_t size, Range range) {
  int64_t offset = address - range.start;
  if (offset < 0) return "starts " + bytes_text(-uint64_t(offset)) + " before";
  if (contains(range, address, size)) return "is at offset " + std::to_string(offset) + " of";
  if (uint64_t(offset) < range.size)
    return "ends " + bytes_text(offset + size - range.size) + " past the end of";
  return "starts " + bytes_text(offset - range.size) + " past the end of";
}

}  // namespace

BoundsCheck::BoundsCheck(const Subject& subject)
    : subject_(subject), safe_(subject.launch.plan.sites.size()), reported_(safe_.size()) {}

// The system's part comes before the kernel's, or else after it.
BoundsCheck::Region BoundsCheck::shared_region(uint64_t origin, uint64_t address) const {
  const CheckPlan& plan = subject_.launch.plan;
  uint64_t end = subject_.shared_end();
  Range system = {origin + (plan.shared_start ? 0 : round_up(end, kSharedUnit)), kSystemShared};
  Range own = {origin + plan.shared_start, end - plan.shared_start};
  return {plan.uses_system_memory && contains(system, address) ? system : own, "shared"};
}

BoundsCheck::Region BoundsCheck::local_region(uint64_t origin) const {
  const CheckPlan& plan = subject_.launch.plan;
  if (subject_.launch.recursive) return {{origin, subject_.info.local_size}, "local"};
  return {{origin + plan.stack_start, plan.stack_end - plan.stack_start}, "local"};
}

BoundsCheck::Region BoundsCheck::global_region(uint64_t address) {
  for (auto* known : {&subject_.launch.parameters_and_arrays, &std::as_const(recent_)})
    for (Range range : *known)
      if (contains(range, address)) return {range, nullptr};
  Range workspace = {uintptr_t(subject_.info.grid_workspace), 2 * sizeof(uint32_t)};
  if (workspace.start && contains(workspace, address)) return {workspace, nullptr};
  auto found = memory().find(reinterpret_cast<void*>(address));
  if (!found) return {{}, nullptr};
  guard_range(reinterpret_cast<void*>(address), 1, false);
  bool may_vanish = found->kind == MemoryKind::kKernel;
  if (recent_.size() == kRecentRanges) recent_.pop_back();
  if (!may_vanish) recent_.insert(recent_.begin(), range_of(*found));
  return {range_of(*found), nullptr, may_vanish};
}

BoundsCheck::Region BoundsCheck::region_of(Space space, uint64_t address) {
  if (space == Space::kShared) return shared_region(0, address);
  if (space == Space::kLocal) return local_region(0);
  // An address a little before a window has the high word before it.
  uint64_t inside = address + (1 << (kRankShift - 1)), rank = uint32_t(inside) >> kRankShift;
  if (inside >> 32 == kLocalWindow >> 32) return local_region(kLocalWindow);
  if (!subject_.is_in_cluster(inside)) return global_region(address);
  rank = std::min<uint64_t>(rank, subject_.cluster_size() - 1);
  return shared_region(inside >> 32 << 32 | rank << kRankShift, address);
}

void BoundsCheck::check(const SiteAccess& access, const Row& addresses, uint32_t lanes,
                        uint32_t first_thread) {
  Region region = {};
  for (int lane : Lanes{lanes}) {
    uint64_t address = access.address(addresses, lane);
    if (!contains(region.range, address, access.size)) region = region_of(access.space, address);
    if (!contains(region.range, address, access.size) || address % access.alignment)
      explain(access, address, region, first_thread + lane);
    else if (!region.may_vanish)
      safe_[access.site] = {region.range.start, region.range.size - access.size + 1};
  }
}

void BoundsCheck::explain(const SiteAccess& access, uint64_t address, const Region& region,
                          uint32_t thread) {
  Range range = region.range;
  std::optional<Memory::Neighbour> near;
  bool is_lent = false;
  if (!region.space) {
    if ((near = memory().nearest(address))) range = range_of(near->allocation);
    for (Range each : std::span(subject_.launch.parameters_and_arrays).subspan(1))
      if (!range.size || distance(address, each) < distance(address, range))
        range = each, is_lent = true;
  }
  bool is_freed = near && !is_lent && near->is_freed;
  Fault fault = is_freed && contains(range, address)           ? kFreed
                : contains(region.range, address, access.size) ? kMisaligned
                                                               : kOutside;
  const Site& site = subject_.site(access.site);
  const char* const kWhat[] = {"out-of-bounds ", "misaligned ", "use after free: "};
  std::string what = reported_[access.site] >> fault & 1 ? "" : kWhat[fault] + use_text(access.use);
  reported_[access.site] |= 1 << fault;
  if (!what.empty() && is_new_finding(subject_.launch.kernel + what + identity_of(site))) {
    std::string owner = region.space ? std::string(region.space) + " memory"
                        : is_lent    ? "array"
                        : near       ? (is_freed ? "freed " : "") + kind_text(near->allocation.kind)
                                     : "";
    owner = "the " + owner + " of " + bytes_text(range.size);
    int64_t offset = address - range.start;
    std::string place = region.space ? "offset " + std::to_string(offset) : hex(address);
    report_finding({what + " of " + bytes_text(access.size) + " in " +
                        (region.space ? region.space : "global") + " memory, at " + place,
                    "in " + subject_.block_text() + ", " + subject_.thread_text(thread),
                    "at " + text_of(site),
                    region.space      ? "it " + relation(address, access.size, range) + " " + owner
                    : near || is_lent ? "it " + relation(address, access.size, range) + " " +
                                            owner + " at " + hex(range.start)
                                      : "there is no allocation"});
  }
  // Margins and freed memory hold nothing. Any other place may be the host's.
  bool is_harmless = region.space || fault == kMisaligned ||
                     (near && !is_lent && distance(address, range) + access.size <= near->margin);
  if (!is_harmless) abort_kernel(CUDA_ERROR_ILLEGAL_ADDRESS, "illegal address", address);
}

}  // namespace cubinkit
