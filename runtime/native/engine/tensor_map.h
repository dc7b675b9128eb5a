// What `cuTensorMapEncodeTiled` writes. NVIDIA's layout is opaque, so this one is our own.
#pragma once
#include <cstddef>
#include <cstdint>
#include <cstring>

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
  // Tells our maps from any that a program has made or changed by itself.
  uint64_t checksum;

  uint64_t compute_checksum() const {
    uint64_t words[offsetof(TensorMap, checksum) / 8], sum = 0xcbf29ce484222325;
    memcpy(words, this, sizeof words);
    for (uint64_t word : words) sum = (sum ^ word ^ sum >> 32) * 0x100000001b3;
    return sum;
  }
};
static_assert(sizeof(TensorMap) <= 128);

}  // namespace cubinkit
