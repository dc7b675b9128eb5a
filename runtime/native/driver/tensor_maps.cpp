// Descriptions of tensors, for the copy engine of sm_90 and later.
#include "../tensor_map.h"
#include "context.h"

namespace cubinkit {
namespace {

constexpr unsigned kLastSwizzle = 3, kMaxBox = 256, kMaxStep = 8, kAlignment = 16;
constexpr unsigned kMapAlignment = 64, kLastPromotion = 3;
constexpr uint64_t kStrideLimit = 1ull << 40;

// CUtensorMap.
struct Encoded {
  TensorMap::Words words, unused = {};
};

void encode(TensorMap& map, char* data, Encoded* result) {
  require(data && uintptr_t(data) % kAlignment == 0 && uintptr_t(result) % kMapAlignment == 0,
          "the tensor must be aligned to 16 bytes, and the map to 64");
  map.data = data, out(result) = {map.pack()};
}

}  // namespace

ENTRY(cuTensorMapEncodeTiled, 12000, Encoded* result, unsigned type, unsigned rank, char* data,
      const uint64_t* extents, const uint64_t* strides, const uint32_t* box, const uint32_t* steps,
      unsigned interleave, unsigned swizzle, unsigned promotion, unsigned fill) {
  return in_context([&] {
    if (type >= TensorMap::kTypes || interleave || swizzle > kLastSwizzle)
      throw Failure{
          CUDA_ERROR_NOT_SUPPORTED,
          "tensor maps with packed types, interleaving or Blackwell's swizzles are not supported"};
    require(rank >= 1 && rank <= TensorMap::kMaxRank && extents && box && steps &&
                (strides || rank == 1),
            "the rank is not from 1 to 5, or a list is null");
    require(promotion <= kLastPromotion && fill <= (type >= TensorMap::kF16),
            "the L2 promotion is unknown, or integers are to be filled with NaN");
    TensorMap map = {};
    map.type = TensorMap::Type(type), map.rank = rank, map.fills_nan = fill;
    map.swizzle_size = swizzle ? kAlignment << swizzle : 0;
    for (unsigned axis = 0; axis < rank; axis++) {
      require(
          extents[axis] - 1 <= UINT32_MAX && box[axis] - 1 < kMaxBox && steps[axis] - 1 < kMaxStep,
          "an extent must be from 1 to 2^32, the box's from 1 to 256, and a step from 1 to 8");
      require(!axis || (strides[axis - 1] % kAlignment == 0 && strides[axis - 1] < kStrideLimit),
              "a stride must be a multiple of 16 bytes, and under 2^40");
      map.extent[axis] = extents[axis], map.box[axis] = box[axis];
      map.stride[axis] = axis ? strides[axis - 1] : TensorMap::kSizes[type];
      map.step[axis] = axis ? steps[axis] : 1;
    }
    uint32_t row_size = box[0] * map.stride[0];
    require(row_size % kAlignment == 0 && (!swizzle || row_size <= map.swizzle_size),
            "a row of the box must be a multiple of 16 bytes, and fit in the swizzle");
    encode(map, data, result);
  });
}

ENTRY(cuTensorMapReplaceAddress, 12000, Encoded* encoded, char* data) {
  return in_context([&] {
    TensorMap map;
    require(map.unpack(out(encoded).words), "the tensor map is not valid"),
        encode(map, data, encoded);
  });
}

}  // namespace cubinkit
