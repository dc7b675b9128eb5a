// The faults of `translate/passes/guards.py`, and the slow way to decide on an address.
#include "guards.h"

#include "fault.h"
#include "grid.h"
#include "imports.h"

namespace cubinkit {
namespace {

Permit permit_in_cluster(const RunningBlock& block, uint64_t address) {
  const uint32_t* dim = block.info.cluster_dim;
  uint32_t rank = uint32_t(address) >> kRankShift;
  Range own = {address >> kRankShift << kRankShift, block.info.shared_limit};
  if (rank >= dim[0] * dim[1] * dim[2] || !contains(own, address))
    abort_kernel(CUDA_ERROR_ILLEGAL_ADDRESS, "an access beyond shared memory, at offset",
                 uint32_t(address));
  return {own};
}

// An aligned access lies in one page, so its first byte stands for it.
void guard_access(Row* rows, const GuardAccessAttributes& guard, const char*, uint32_t mask,
                  uint32_t) {
  RunningBlock block = running_block();
  Permit permit = {};
  for (int lane : Lanes{mask & rows[1].words[0]}) {
    uint64_t address = rows[0].longs[lane];
    if (address % guard.alignment)
      abort_kernel(CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned address", address);
    if (!contains(permit.range, address)) permit = permit_for(block, address, guard.writes);
  }
  if (guard.exact || !permit.borders_on_host) block.info.guarded_ranges[guard.site] = permit.range;
}

}  // namespace

Permit permit_for(const RunningBlock& block, uint64_t address, bool writes) {
  if (address >> 32 == uintptr_t(block.shared) >> 32) return permit_in_cluster(block, address);
  if (contains(block.grid.open_range, address)) return {block.grid.open_range};
  std::optional<Permit> found = block.grid.permit(address, writes);
  if (!found) abort_kernel(CUDA_ERROR_ILLEGAL_ADDRESS, "illegal address", address);
  return *found;
}

void bad_offset(uint32_t offset, uint32_t size, uint32_t is_shared) {
  if (!is_shared)
    abort_kernel(CUDA_ERROR_MISALIGNED_ADDRESS, "a misaligned access at offset", offset);
  abort_kernel(CUDA_ERROR_ILLEGAL_ADDRESS, "an access beyond shared memory, at offset",
               int32_t(offset) < 0 ? offset : offset + size - 1);
}

void guard_range(const void* start, size_t size, bool writes) {
  RunningBlock block = running_block();
  if (!block.grid.permit || !size) return;
  for (uintptr_t address : {uintptr_t(start), uintptr_t(start) + size - 1})
    permit_for(block, address, writes);
}

void add_guard_imports(Imports& imports) {
  imports.add_service(guard_access);
  imports.add(kBadOffsetImport, bad_offset);
}

}  // namespace cubinkit
