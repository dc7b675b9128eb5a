// The copy engine of sm_90 and later. A copy is complete when its instruction is.
#include <algorithm>
#include <cstring>

#include "../../tensor_map.h"
#include "atomics.h"
#include "fault.h"
#include "guards.h"
#include "imports.h"
#include "numbers.h"
#include "rows.h"

namespace cubinkit {
namespace {

constexpr uint16_t kOutOfBoundsNan = 0x7ff7;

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
  void deliver(F copy) const {
    auto in_block = [&](char* place, uintptr_t rank) {
      uintptr_t others = uintptr_t(place) & ~(uintptr_t(0xff) << kRankShift);
      return blocks ? reinterpret_cast<char*>(others | rank << kRankShift) : place;
    };
    for (int rank : Lanes{blocks ? blocks : 1}) {
      uint64_t change = -uint32_t(copy(in_block(target, rank)));
      if (barrier)
        update_atomically(Update::kCountTransaction, 8, in_block(barrier, rank), &change);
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
  if (size < 4 || (type >= TensorMap::kF16 && operation != kAdd))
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

void load_element(const TensorMap& map, char* place, const char* source) {
  int size = TensorMap::kSizes[map.type];
  if (!source) {
    uint16_t fill = map.fills_nan ? kOutOfBoundsNan : 0, filler[] = {fill, fill, fill, fill};
    memcpy(place, filler, size);
  } else if (map.type >= TensorMap::kTf32) {
    uint32_t bits;
    memcpy(&bits, source, size);
    if (map.type == TensorMap::kTf32Flush && !kSingle.field(bits)) bits &= 1u << 31;
    bits = kTensorFloat.encode(kSingle.decode(bits)) << 13;
    memcpy(place, &bits, size);
  } else {
    memcpy(place, source, size);
  }
}

void tile_copy(Row* rows, const TileCopyAttributes& it, const char*, uint32_t mask, uint32_t) {
  int lane = *Lanes{mask};
  Ends ends(rows, lane);
  TensorMap map;
  TensorMap::Words words;
  memcpy(&words, ends.source, sizeof words);
  if (!map.unpack(words) || map.rank != it.dimensions)
    abort_kernel(CUDA_ERROR_NOT_SUPPORTED,
                 "a tensor map with an unsupported mode, or another rank");
  guard_range(map.data, 1, it.operation != kLoad);
  uint32_t size = TensorMap::kSizes[map.type];
  ends.deliver([&](char* tile) {
    uint32_t at[TensorMap::kMaxRank] = {}, bytes = 0;
    for (int axis = 0; axis < map.rank; bytes += size) {
      char* outer = map.data;
      for (int i = 0; i < map.rank && outer; i++) {
        uint64_t index = int32_t(rows[4 + i].words[lane]) + int64_t(at[i]);
        outer = index < map.extent[i] ? outer + index * map.stride[i] : nullptr;
      }
      // A swizzled row takes up the swizzle's whole span.
      uint32_t row_size = map.box[0] * size, span = map.swizzle_size ? map.swizzle_size : row_size;
      uintptr_t place = uintptr_t(tile) + bytes / row_size * span + bytes % row_size;
      if (map.swizzle_size) place ^= (place >> 7 & (span / 16 - 1)) << 4;
      char* inner = reinterpret_cast<char*>(place);
      if (it.operation == kLoad) load_element(map, inner, outer);
      else if (outer && it.operation == kStore) memcpy(outer, inner, size);
      else if (outer) reduce(it.operation, map.type, outer, inner);
      for (axis = 0; axis < map.rank && (at[axis] += map.step[axis]) >= map.box[axis]; axis++)
        at[axis] = 0;
    }
    guard_range(tile, bytes, it.operation == kLoad);
    return bytes;
  });
}

}  // namespace

void add_bulk_copy_imports(Imports& imports) {
  imports.add_service(bulk_copy);
  imports.add_service(tile_copy);
}

}  // namespace cubinkit
