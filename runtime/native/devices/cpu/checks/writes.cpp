#include "writes.h"

namespace cubinkit {

void WriteLog::note(const SiteAccess& access, const Row& addresses, uint32_t lanes) {
  bool may_be_global = access.space == Space::kGlobal || access.space == Space::kGeneric;
  if (!footprint_ || !lanes || !may_be_global) return;
  if (!access.size || access.use == Use::kPoll) footprint_->communicates = true;
  if (footprint_->communicates || access.use == Use::kRead || access.use == Use::kStrongRead)
    return;
  if (written_.size() >= Footprint::kMaxPieces) flush();
  uint64_t start = addresses.longs[*Lanes{lanes}], end = start;
  for (int lane : Lanes{lanes}) {
    uint64_t address = addresses.longs[lane];
    if (address != end) written_.assign(start, end, true), start = address;
    end = address + access.size;
  }
  written_.assign(start, end, true);
}

void WriteLog::flush() {
  for (auto& [start, piece] : std::exchange(written_, {})) footprint_->add(start, piece.end);
}

}  // namespace cubinkit
