// The fields are where the code that ptxas emits for `tensormap.replace` puts them. Those of
// im2col are as TensorRT-LLM writes them.
#include "tensor_map.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

namespace cubinkit {
namespace {

struct Field {
  int first, width;
  uint64_t mask() const { return (uint64_t(1) << width) - 1; }
  uint64_t read(const TensorMap::Words& words) const {
    return words[first / 32] >> first % 32 & mask();
  }
  int64_t read_signed(const TensorMap::Words& words) const {
    return int64_t(read(words) << (64 - width)) >> (64 - width);
  }
  void write(TensorMap::Words& words, uint64_t value) const {
    words[first / 32] |= (value & mask()) << first % 32;
  }
  Field operator[](int axis) const { return {first + axis * width, width}; }
};

constexpr Field kMode = {64, 32}, kRank = {68, 3}, kType = {71, 4}, kSwizzle = {77, 2},
                kFillsNan = {79, 1}, kRounds = {80, 1}, kStrideLow = {96, 32},
                kStrideHigh = {224, 4}, kExtent = {256, 32}, kStep = {416, 3}, kBox = {440, 8};
constexpr Field kIsIm2col = {64, 1}, kAtom = {83, 2}, kSpans96 = {86, 1}, kPixels = {480, 10};
// The hardware's form of a wide map is not known, so only the driver's own are taken for such.
constexpr Field kIsWide = {511, 1};
constexpr int kLowerCorner = 448, kUpperCorner = 464;
// By `swizzle_doublings`. The code that is missing also flips halves of some pieces.
constexpr uint8_t kAtomCodes[] = {0, 1, 3}, kFlippingAtom = 2;
// The fields above, and bits that change no result: one that cuBLAS sets, and those for the cache.
constexpr uint32_t kKnownModes = 0x59e7f1 | 0x2 | 0x260000;
constexpr uint8_t kTypeCodes[TensorMap::kTypes] = {0, 1,  2, 3, 4, 5,  6,  7,
                                                   9, 10, 8, 7, 8, 11, 12, 13};
constexpr unsigned kUnit = 16;

}  // namespace

TensorMap::Words TensorMap::pack() const {
  Words words = {};
  memcpy(words.data(), &data, sizeof data);
  kRank.write(words, rank - 1), kType.write(words, kTypeCodes[type]);
  kRounds.write(words, is_rounded()), kFillsNan.write(words, fills_nan);
  if (swizzle_size == 96) kSpans96.write(words, 1);
  else if (swizzle_size) kSwizzle.write(words, std::countr_zero(swizzle_size / kUnit));
  kAtom.write(words, swizzle_flips ? kFlippingAtom : kAtomCodes[swizzle_doublings]);
  if (pixels) kIsIm2col.write(words, 1), kPixels.write(words, pixels - 1);
  kIsWide.write(words, is_wide);
  for (int axis = 1; axis <= cornered_axes(); axis++) {
    Field{kLowerCorner, corner_bits()}[axis - 1].write(words, lower[axis]);
    Field{kUpperCorner, corner_bits()}[axis - 1].write(words, upper[axis]);
  }
  for (int axis = 0; axis < rank; axis++) {
    kExtent[axis].write(words, extent[axis] - 1);
    if (!axis || !pixels) kBox[axis].write(words, box[axis] - 1);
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
  if (kSpans96.read(words) && std::exchange(swizzle_size, 96)) return false;
  swizzle_flips = kAtom.read(words) == kFlippingAtom;
  swizzle_doublings =
      swizzle_flips ? 1 : std::ranges::find(kAtomCodes, kAtom.read(words)) - kAtomCodes;
  if ((swizzle_doublings && swizzle_size != 128) || (swizzle_flips && type >= kPadded4))
    return false;
  pixels = kIsIm2col.read(words) ? kPixels.read(words) + 1 : 0;
  if (pixels && rank < 3) return false;
  is_wide = pixels && kIsWide.read(words);
  for (int axis = 1; axis <= cornered_axes(); axis++) {
    lower[axis] = Field{kLowerCorner, corner_bits()}[axis - 1].read_signed(words);
    upper[axis] = Field{kUpperCorner, corner_bits()}[axis - 1].read_signed(words);
  }
  for (int axis = 0; axis < rank; axis++) {
    extent[axis] = kExtent[axis].read(words) + 1, box[axis] = kBox[axis].read(words) + 1;
    step[axis] = kStep[axis].read(words) + 1;
    stride[axis] =
        !axis
            ? kSizes[type]
            : kUnit * (kStrideHigh[axis - 1].read(words) << 32 | kStrideLow[axis - 1].read(words));
  }
  int units = box[0] / elements_in_unit();
  return units && (!swizzle_size || units * unit_room() <= swizzle_size);
}

}  // namespace cubinkit
