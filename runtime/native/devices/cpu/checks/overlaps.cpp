#include "overlaps.h"

#include <algorithm>

namespace cubinkit {
namespace {

constexpr size_t kMostListed = 4096;
constexpr int kSeveral = kMaxWarps, kPart = 16;
constexpr uint32_t kWholePart = (1 << kPart) - 1;

bool have_step(const uint32_t* offsets, uint32_t step) {
  uint32_t differences = 0;
  for (uint32_t at = 0, wanted = offsets[0]; at < kPart; at++, wanted += step)
    differences |= offsets[at] ^ wanted;
  return !differences;
}

}  // namespace

// Returns whether there is an overlap, or the bytes are not all in shared memory.
template <bool kReads>
bool Overlaps::mark(uint32_t offset, uint32_t size, int32_t own) {
  if (uint64_t(offset) + size > size_) return true;
  int32_t* __restrict readers = readers_.data();
  int32_t* __restrict writers = writers_.data();
  int32_t epoch = epoch_, found = 0;
  for (size_t at = offset / 4, end = (offset + size + 3) / 4; at < end; at++) {
    int32_t is_read = (readers[at] >= epoch) & (readers[at] != own);
    found |= ((writers[at] >= epoch) & (writers[at] != own)) | (is_read & !kReads);
    if (kReads) readers[at] = is_read ? epoch + kSeveral : own;
    else writers[at] = own;
  }
  return found;
}

template <bool kReads>
bool Overlaps::mark(const Row& addresses, uint32_t lanes, uint32_t size, int32_t own) {
  bool found = false;
  for (int first = 0; first < kWarpSize; first += kPart) {
    const uint32_t *offsets = &addresses.words[first], part = lanes >> first & kWholePart;
    if (part == kWholePart && have_step(offsets, size))
      found |= mark<kReads>(offsets[0], kPart * size, own);
    else if (part == kWholePart && have_step(offsets, 0))
      found |= mark<kReads>(offsets[0], size, own);
    else
      for (int lane : Lanes{part}) found |= mark<kReads>(offsets[lane], size, own);
  }
  return found;
}

bool Overlaps::add(const SiteAccess& what, const Row& addresses, uint32_t lanes, uint32_t changing,
                   uint32_t first_thread) {
  if (what.space != Space::kShared || what.use >= Use::kPoll || listed.size() == kMostListed)
    return false;
  int32_t own = epoch_ + first_thread / kWarpSize;
  bool reads = what.use == Use::kRead || what.use == Use::kStrongRead;
  if (reads ? mark<true>(addresses, lanes, what.size, own)
            : mark<false>(addresses, lanes, what.size, own))
    return false;
  listed.push_back({what, lanes, changing, first_thread, std::to_array(addresses.words)});
  return true;
}

void Overlaps::forget() {
  listed.clear();
  epoch_ += kSeveral + 1;
  if (epoch_ < INT32_MAX / 2) return;
  epoch_ = 1;
  std::ranges::fill(readers_, 0), std::ranges::fill(writers_, 0);
}

}  // namespace cubinkit
