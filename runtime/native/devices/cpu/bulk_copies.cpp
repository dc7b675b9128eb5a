// The copy engine of sm_90 and later. A copy is complete when its instruction is.
#include "bulk_copies.h"

#include <algorithm>
#include <cstring>

#include "../../tensor_map.h"
#include "atomics.h"
#include "fault.h"
#include "grid.h"
#include "imports.h"
#include "numbers.h"
#include "observer.h"
#include "rows.h"

namespace cubinkit {
namespace {

constexpr uint16_t kOutOfBoundsNan = 0x7ff7;

void count_at(char* barrier, uint64_t change) {
  guard_range(barrier, sizeof change, true);
  update_atomically(Update::kCountTransaction, sizeof change, barrier, &change);
}

// The arguments that both kinds of copy start with.
struct Ends {
  char *target, *source, *barrier;
  uint32_t blocks;

  Ends(const Row* rows, int lane)
      : target(reinterpret_cast<char*>(rows[0].longs[lane])),
        source(reinterpret_cast<char*>(rows[1].longs[lane])),
        barrier(reinterpret_cast<char*>(rows[2].longs[lane])),
        blocks(rows[3].words[lane]) {}

  // Calls `copy` with each target, and counts the bytes that it returns.
  template <class F>
  void deliver(F copy, bool paired = false) const {
    for (int rank : Lanes{blocks ? blocks : 1}) {
      char* place = blocks ? in_block(target, rank) : target;
      uint32_t size = copy(place);
      if (!barrier) continue;
      int counter = paired ? (rank & ~1) | (uintptr_t(barrier) >> kRankShift & 1) : rank;
      char* counted = blocks ? in_block(barrier, counter) : barrier;
      if (Observer* observer = current_observer()) observer->start_bulk_copy(place, size, counted);
      count_at(counted, -size);
    }
  }
};

constexpr size_t kBulkAlignment = 16;

void bulk_copy(Row* rows, const BulkCopyAttributes& it, const char*, uint32_t mask, uint32_t) {
  Ends ends(rows, *Lanes{mask});
  uint32_t size = rows[4].words[*Lanes{mask}];
  if ((uintptr_t(ends.source) | uintptr_t(ends.target)) % kBulkAlignment)
    abort_kernel(CUDA_ERROR_MISALIGNED_ADDRESS, "a misaligned bulk copy");
  guard_range(ends.source, size, false);
  ends.deliver([&](char* target) {
    guard_range(target, size, true);
    bool reduces = it.operation != Update::kCopy;
    if (!reduces) memmove(target, ends.source, size);
    for (uint32_t at = 0; reduces && at < size; at += it.size)
      update_atomically(it.operation, it.size, target + at, ends.source + at);
    return size;
  });
}

void bulk_clear(Row* rows, const BulkClearAttributes&, const char*, uint32_t mask, uint32_t) {
  void* start = reinterpret_cast<void*>(rows[0].longs[*Lanes{mask}]);
  uint32_t size = rows[1].words[*Lanes{mask}];
  guard_range(start, size, true);
  memset(start, 0, size);
}

void multicast_arrive(Row* rows, const MulticastArriveAttributes&, const char*, uint32_t mask,
                      uint32_t) {
  constexpr uint64_t kOneArrival = uint64_t(1) << 32;
  char* barrier = reinterpret_cast<char*>(rows[0].longs[*Lanes{mask}]);
  for (int rank : Lanes{rows[1].words[*Lanes{mask}]})
    count_at(in_block(barrier, rank), kOneArrival);
}

using enum TileOperation;

void reduce(TileOperation operation, TensorMap::Type type, char* place, const char* operand) {
  int size = TensorMap::kSizes[type];
  bool halves = type == TensorMap::kF16 || type == TensorMap::kBf16;
  if (halves && operation <= kMax) {
    // The neighbour in the same word gets what leaves it alone: -0 for a sum, else a NaN.
    uint16_t pair[2];
    pair[0] = pair[1] = operation == kAdd ? 0x8000 : 0x7fff;
    int half = uintptr_t(place) / 2 % 2;
    memcpy(&pair[half], operand, 2);
    Update first = type == TensorMap::kF16 ? Update::kFaddF16x2 : Update::kFaddBf16x2;
    return update_atomically(Update(int(first) + int(operation) - int(kAdd)), 4, place - 2 * half,
                             pair);
  }
  bool is_signed = type == TensorMap::kS32 || type == TensorMap::kS64;
  if (size < 4 || type >= TensorMap::kPacked4 || (type >= TensorMap::kF16 && operation != kAdd))
    abort_kernel(CUDA_ERROR_NOT_SUPPORTED, "a reduction that the tensor's type does not have");
  const Update updates[] = {type < TensorMap::kF16         ? Update::kAdd
                            : type == TensorMap::kF32Flush ? Update::kFaddFlush
                                                           : Update::kFadd,
                            is_signed ? Update::kSmin : Update::kUmin,
                            is_signed ? Update::kSmax : Update::kUmax,
                            Update::kIncrement,
                            Update::kDecrement,
                            Update::kAnd,
                            Update::kOr,
                            Update::kXor};
  update_atomically(updates[int(operation) - int(kAdd)], size, place, operand);
}

void load_unit(const TensorMap& map, char* place, const char* source) {
  int size = TensorMap::kSizes[map.type];
  if (!source) {
    uint16_t fill = map.fills_nan ? kOutOfBoundsNan : 0;
    for (int at = 0; at < size; at++) place[at] = fill >> at % 2 * 8;
  } else if (map.is_rounded()) {
    uint32_t bits;
    memcpy(&bits, source, size);
    if (map.type == TensorMap::kTf32Flush && !kSingle.field(bits)) bits &= 1u << 31;
    bits = kTensorFloat.encode(kSingle.decode(bits)) << 13;
    memcpy(place, &bits, size);
  } else {
    memcpy(place, source, size);
  }
}

// Elements of six bits come from a byte each.
void store_unit(const TensorMap& map, char* place, const char* source) {
  int size = TensorMap::kSizes[map.type];
  if (map.type != TensorMap::kPadded6) return void(memcpy(place, source, size));
  unsigned __int128 bits = 0;
  for (int at = map.elements_in_unit() - 1; at >= 0; at--) bits = bits << 6 | (source[at] & 0x3f);
  memcpy(place, &bits, size);
}

// The rows of a tile, as places in a tensor. Each runs along the first axis.
class TileRows {
 public:
  TileRows(const TensorMap& map, TileMode mode, const Row* numbers, int lane)
      : map_(map), mode_(mode), numbers_(numbers), lane_(lane) {
    for (int axis = 1; axis < map.rank; axis++) at_[axis] = given(axis);
    for (int axis = 1; mode == TileMode::kIm2col && axis < map.rank - 1; axis++) {
      int bits = map.corner_bits();
      offsets_[axis] = given(map.rank) >> (axis - 1) * bits & ((1 << bits) - 1);
    }
    if (!map.is_wide) return;
    halo_ = given(map.rank) & 0x7ff, offsets_[1] = given(map.rank) >> 11 & 0x1f;
    if (mode == TileMode::kIm2colW128) pixels_ = 128, runs_ = 4;
  }

  int64_t given(int index) const { return int32_t(numbers_[index].words[lane_]); }

  // Null outside the tensor.
  char* start() const {
    char* place = map_.data;
    for (int axis = 1; axis < map_.rank; axis++) {
      uint64_t index = at_[axis] + offsets_[axis];
      if (index >= map_.extent[axis]) return nullptr;
      place += index * map_.stride[axis];
    }
    return place;
  }

  // False after the last.
  bool advance() {
    done_++;
    if (mode_ == TileMode::kFourRows) return done_ < 4 && (at_[1] = given(1 + done_), true);
    if (mode_ == TileMode::kBox) {
      int axis = 1;
      for (; axis < map_.rank && (at_[axis] += map_.step[axis]) >= given(axis) + map_.box[axis];
           axis++)
        at_[axis] = given(axis);
      return axis < map_.rank;
    }
    if (done_ < pixels_) return step(), true;
    // Each run of pixels has a halo: those that follow it. The runs take turns to give theirs.
    int extra = done_ - pixels_;
    if (extra == halo_ * runs_) return false;
    at_[1] = given(1), at_[map_.rank - 1] = given(map_.rank - 1);
    for (int left = (extra % runs_ + 1) * pixels_ / runs_ + extra / runs_; left; left--) step();
    return true;
  }

 private:
  // To the next pixel, which may be in the next image.
  void step() {
    for (int axis = 1; axis <= map_.cornered_axes(); axis++) {
      if ((at_[axis] += map_.step[axis]) < int64_t(map_.extent[axis]) + map_.upper[axis]) return;
      at_[axis] = map_.lower[axis];
    }
    at_[map_.rank - 1] += map_.step[map_.rank - 1];
  }

  const TensorMap& map_;
  TileMode mode_;
  const Row* numbers_;
  int lane_, done_ = 0, pixels_ = map_.pixels, runs_ = 1, halo_ = 0;
  int64_t at_[TensorMap::kMaxRank] = {}, offsets_[TensorMap::kMaxRank] = {};
};

TensorMap map_for(const TileCopyAttributes& it, const char* place) {
  TensorMap map;
  TensorMap::Words words;
  memcpy(&words, place, sizeof words);
  bool is_wide = it.mode >= TileMode::kIm2colW;
  if (!map.unpack(words) || map.rank != it.dimensions || map.is_wide != is_wide ||
      bool(map.pixels) != (is_wide || it.mode == TileMode::kIm2col))
    abort_kernel(CUDA_ERROR_NOT_SUPPORTED,
                 "a tensor map with an unsupported mode, or another rank");
  if (it.mode == TileMode::kFourRows && (map.rank != 2 || map.box[1] != 1))
    abort_kernel(CUDA_ERROR_ILLEGAL_INSTRUCTION, "a gather or scatter whose box is not one row");
  if (map.type == TensorMap::kPadded4 && it.operation != kLoad)
    abort_kernel(CUDA_ERROR_ILLEGAL_INSTRUCTION, "a store of padded 4-bit elements");
  if (map.swizzle_flips && it.operation != kLoad)
    abort_kernel(CUDA_ERROR_ILLEGAL_INSTRUCTION, "a store with a swizzle that flips");
  return map;
}

void tile_copy(Row* rows, const TileCopyAttributes& it, const char*, uint32_t mask, uint32_t) {
  int lane = *Lanes{mask};
  Ends ends(rows, lane);
  TensorMap map = map_for(it, ends.source);
  guard_range(map.data, 1, it.operation != kLoad);
  int64_t each = map.elements_in_unit(), first = int32_t(rows[4].words[lane]);
  if (first % each) abort_kernel(CUDA_ERROR_MISALIGNED_ADDRESS, "a tile that starts inside a byte");
  uint32_t size = TensorMap::kSizes[map.type], room = map.unit_room();
  uint32_t row_size = map.box[0] / each * room;
  // A swizzled row takes up the swizzle's whole span.
  uint32_t span = map.swizzle_size ? map.swizzle_size : row_size;
  auto copy = [&](char* tile) {
    TileRows place(map, it.mode, rows + 4, lane);
    uint32_t units = 0;
    do {
      char* start = place.start();
      for (int64_t at = 0; at < map.box[0]; at += map.step[0] * each, units++) {
        bool inside = start && uint64_t(first + at) < map.extent[0];
        char* outer = inside ? start + (first + at) / each * size : nullptr;
        char* inner = map.swizzled(tile + units * room / row_size * span + units * room % row_size);
        if (it.operation == kLoad) load_unit(map, inner, outer);
        else if (outer && it.operation == kStore) store_unit(map, outer, inner);
        else if (outer) reduce(it.operation, map.type, outer, inner);
      }
    } while (place.advance());
    guard_range(tile, units * room, it.operation == kLoad);
    return units * size;
  };
  ends.deliver(copy, it.paired);
}

}  // namespace

// The words are the target's offset, 0, the source's address, the size and the blocks, and the
// barrier's offset. For a tile, five coordinates stand in place of the size.
void copy_to_other_block(uint32_t form, const uint32_t* words, const uint16_t* offsets) {
  int rank = form & 7;
  bool is_im2col = form >> 3 & 1, is_multicast = form >> 4;
  const uint32_t* signals = words + (rank ? 9 : 5);
  uint64_t window = uintptr_t(running_block().shared) >> 32 << 32;
  Row rows[4 + TensorMap::kMaxRank + 1];
  rows[0].longs[0] = window | words[0], rows[1].longs[0] = uint64_t(words[3]) << 32 | words[2];
  rows[2].longs[0] = window | signals[1], rows[3].words[0] = is_multicast ? signals[0] & 0xffff : 0;
  for (int axis = 0; axis < std::max(rank, 1); axis++) rows[4 + axis].words[0] = words[4 + axis];
  if (!rank) return bulk_copy(rows, {Update::kCopy, 1}, nullptr, 1, 0);
  uint32_t& packed = rows[4 + rank].words[0] = 0;
  for (int axis = 0; is_im2col && axis < rank - 2; axis++)
    packed |= offsets[axis] << axis * (16 / (rank - 2));
  TileMode mode = is_im2col ? TileMode::kIm2col : TileMode::kBox;
  tile_copy(rows, {kLoad, rank, mode, false}, nullptr, 1, 0);
}

void add_bulk_copy_imports(Imports& imports) {
  imports.add_service(bulk_copy);
  imports.add_service(tile_copy);
  imports.add_service(bulk_clear);
  imports.add_service(multicast_arrive);
}

}  // namespace cubinkit
