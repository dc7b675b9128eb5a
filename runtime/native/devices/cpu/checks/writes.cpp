#include "writes.h"

#include <algorithm>

namespace cubinkit {
namespace {

// A piece that starts in the last one, or at its end, becomes part of it.
void append(std::vector<Range>& pieces, Range piece) {
  Range* last = pieces.empty() ? nullptr : &pieces.back();
  if (!last || piece.start - last->start > last->size) return pieces.push_back(piece);
  last->size = std::max(last->size, piece.start - last->start + piece.size);
}

}  // namespace

void WriteLog::note(const SiteAccess& access, const Row& addresses, uint32_t lanes) {
  bool may_be_global = access.space == Space::kGlobal || access.space == Space::kGeneric;
  if (!footprint_ || !may_be_global) return;
  if (!access.size || access.use == Use::kPoll) footprint_->communicates = true;
  if (footprint_->communicates || footprint_->is_full) return;
  if (access.use == Use::kRead || access.use == Use::kStrongRead) return;
  if (written_.size() >= Footprint::kMaxPieces) flush();
  Range piece = {addresses.longs[*Lanes{lanes}], 0};
  for (int lane : Lanes{lanes}) {
    uint64_t address = addresses.longs[lane];
    if (address != piece.start + piece.size) append(written_, piece), piece = {address, 0};
    piece.size += access.size;
  }
  append(written_, piece);
}

void WriteLog::flush() {
  std::ranges::sort(written_, {}, &Range::start);
  std::vector<Range> joined;
  for (Range piece : written_) append(joined, piece);
  for (Range piece : joined) footprint_->add(piece.start, piece.start + piece.size);
  written_.clear();
}

}  // namespace cubinkit
