// The fields are where the code that ptxas emits for `tensormap.replace` puts them.
#include "tensor_map.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace cubinkit {
namespace {

struct Field {
  int first, width;
  uint64_t mask() const { return (uint64_t(1) << width) - 1; }
  uint64_t read(const TensorMap::Words& words) const {
    return words[first / 32] >> first % 32 & mask();
  }
  void write(TensorMap::Words& words, uint64_t value) const {
    words[first / 32] |= (value & mask()) << first % 32;
  }
  Field operator[](int axis) const { return {first + axis * width, width}; }
};

constexpr Field kMode = {64, 32}, kRank = {68, 3}, kType = {71, 4}, kSwizzle = {77, 2},
                kFillsNan = {79, 1}, kRounds = {80, 1}, kStrideLow = {96, 32},
                kStrideHigh = {224, 4}, kExtent = {256, 32}, kStep = {416, 3}, kBox = {440, 8};
// The fields above, and bits that change no result: one that cuBLAS sets, and those for the cache.
constexpr uint32_t kKnownModes = 0x1e7f0 | 0x2 | 0x260000;
constexpr uint8_t kTypeCodes[TensorMap::kTypes] = {0, 1, 2, 3, 4, 5, 6, 7, 9, 10, 8, 7, 8};
constexpr unsigned kUnit = 16;

}  // namespace

TensorMap::Words TensorMap::pack() const {
  Words words = {};
  memcpy(words.data(), &data, sizeof data);
  kRank.write(words, rank - 1), kType.write(words, kTypeCodes[type]);
  kRounds.write(words, type >= kTf32), kFillsNan.write(words, fills_nan);
  kSwizzle.write(words, swizzle_size ? std::countr_zero(swizzle_size / kUnit) : 0);
  for (int axis = 0; axis < rank; axis++) {
    kExtent[axis].write(words, extent[axis] - 1), kBox[axis].write(words, box[axis] - 1);
    kStep[axis].write(words, step[axis] - 1);
    if (!axis) continue;
    kStrideLow[axis - 1].write(words, stride[axis] / kUnit);
    kStrideHigh[axis - 1].write(words, stride[axis] / kUnit >> 32);
  }
  return words;
}

bool TensorMap::unpack(const Words& words) {
  memcpy(&data, words.data(), sizeof data);
  const uint8_t *first = kTypeCodes + (kRounds.read(words) ? kTf32 : kU8),
                *end = std::end(kTypeCodes);
  type = Type(std::find(first, end, kType.read(words)) - kTypeCodes);
  rank = kRank.read(words) + 1, fills_nan = kFillsNan.read(words);
  swizzle_size = kSwizzle.read(words) ? kUnit << kSwizzle.read(words) : 0;
  if (kMode.read(words) & ~kKnownModes || type == kTypes || rank > kMaxRank) return false;
  for (int axis = 0; axis < rank; axis++) {
    extent[axis] = kExtent[axis].read(words) + 1, box[axis] = kBox[axis].read(words) + 1;
    step[axis] = kStep[axis].read(words) + 1;
    stride[axis] =
        !axis
            ? kSizes[type]
            : kUnit * (kStrideHigh[axis - 1].read(words) << 32 | kStrideLow[axis - 1].read(words));
  }
  return !swizzle_size || box[0] * stride[0] <= swizzle_size;
}

}  // namespace cubinkit
