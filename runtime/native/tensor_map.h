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
    kTypes
  };
  static constexpr int kMaxRank = 5;
  static constexpr uint8_t kSizes[kTypes] = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4};

  char* data;
  uint64_t extent[kMaxRank], stride[kMaxRank];
  uint16_t box[kMaxRank];
  uint8_t step[kMaxRank];
  Type type;
  uint8_t rank, swizzle_size;
  bool fills_nan;

  // The form in memory, which libraries and kernels also write by themselves.
  using Words = std::array<uint32_t, 16>;
  Words pack() const;
  // False if it has a mode that we do not know.
  bool unpack(const Words& words);
};

}  // namespace cubinkit
