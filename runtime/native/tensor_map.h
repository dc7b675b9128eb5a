// The description of a tensor, for tiled copies.
#pragma once
#include <array>
#include <cstdint>

namespace cubinkit {

struct TensorMap {
  // CUtensorMapDataType.
  enum Type : uint8_t {
    kU8,
    kU16,
    kU32,
    kS32,
    kU64,
    kS64,
    kF16,
    kF32,
    kF64,
    kBf16,
    kF32Flush,
    kTf32,
    kTf32Flush,
    // Two elements in a byte; and 16 elements, which take 16 bytes in shared memory.
    kPacked4,
    kPadded4,
    kPadded6,
    kTypes
  };
  static constexpr int kMaxRank = 5;
  // The bytes of a unit in the tensor. That is one element, unless it is less than a byte.
  static constexpr uint8_t kSizes[kTypes] = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4, 1, 8, 12};

  char* data;
  uint64_t extent[kMaxRank], stride[kMaxRank];
  uint16_t box[kMaxRank];
  uint8_t step[kMaxRank];
  Type type;
  uint8_t rank, swizzle_size;
  // The swizzle moves pieces of 16 bytes, doubled this many times.
  uint8_t swizzle_doublings;
  bool swizzle_flips;  // the halves of each 16 bytes, in every other line
  bool fills_nan;
  // Only im2col has `pixels`. Its box is of channels alone, and it has corners on the middle axes.
  uint16_t pixels;
  bool is_wide;  // then only the first of those axes has corners
  int16_t lower[kMaxRank], upper[kMaxRank];

  bool is_rounded() const { return type == kTf32 || type == kTf32Flush; }
  int elements_in_unit() const { return type < kPacked4 ? 1 : type == kPacked4 ? 2 : 16; }
  // The bytes of a unit in shared memory.
  int unit_room() const { return type < kPadded4 ? kSizes[type] : 16; }
  int cornered_axes() const { return !pixels ? 0 : is_wide ? 1 : rank - 2; }
  int corner_bits() const { return 16 / cornered_axes(); }
  char* swizzled(char* place) const {
    uintptr_t bits = uintptr_t(place);
    uintptr_t pieces = swizzle_size == 96 ? 2 : swizzle_size / 16 >> swizzle_doublings;
    if (swizzle_flips) bits ^= bits >> 4 & 8;
    return pieces ? reinterpret_cast<char*>(bits ^ (bits >> 7 & (pieces - 1))
                                                       << (4 + swizzle_doublings))
                  : place;
  }

  // The form in memory, which libraries and kernels also write by themselves.
  using Words = std::array<uint32_t, 16>;
  Words pack() const;
  // False if it has a mode that we do not know.
  bool unpack(const Words& words);
};

}  // namespace cubinkit
