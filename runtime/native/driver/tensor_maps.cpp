// Descriptions of tensors, for the copy engine of sm_90 and later.
#include <algorithm>

#include "../tensor_map.h"
#include "context.h"

namespace cubinkit {
namespace {

constexpr unsigned kWidestSwizzle = 3, kFlippingSwizzle = 5, kLastSwizzle = 6;
constexpr unsigned kMaxBox = 256, kMaxPixels = 1024, kMaxStep = 8, kAlignment = 16;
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

// What both modes have. `row` is the box's extent on the first axis.
TensorMap describe(unsigned type, unsigned rank, const uint64_t* extents, const uint64_t* strides,
                   uint32_t row, const uint32_t* steps, unsigned interleave, unsigned swizzle,
                   unsigned promotion, unsigned fill) {
  if (interleave) refuse("tensor maps with interleaving are");
  require(type < TensorMap::kTypes && swizzle <= kLastSwizzle && promotion <= kLastPromotion,
          "the type, the swizzle or the L2 promotion is unknown");
  require(rank >= 1 && rank <= TensorMap::kMaxRank && extents && steps && (strides || rank == 1),
          "the rank is not from 1 to 5, or a list is null");
  require(fill <= (type >= TensorMap::kF16 && type < TensorMap::kPacked4) && row - 1 < kMaxBox,
          "only floats can be filled with NaN, and the box's extents must be from 1 to 256");
  TensorMap map = {};
  map.type = TensorMap::Type(type), map.rank = rank, map.fills_nan = fill, map.box[0] = row;
  map.swizzle_size = swizzle ? kAlignment << std::min(swizzle, kWidestSwizzle) : 0;
  map.swizzle_doublings = swizzle > kWidestSwizzle ? swizzle / 2 - 1 : 0;
  map.swizzle_flips = swizzle == kFlippingSwizzle;
  require(!map.swizzle_flips || type < TensorMap::kPadded4, "padded elements cannot be flipped");
  for (unsigned axis = 0; axis < rank; axis++) {
    require(extents[axis] - 1 <= UINT32_MAX && steps[axis] - 1 < kMaxStep,
            "an extent must be from 1 to 2^32, and a step from 1 to 8");
    require(!axis || (strides[axis - 1] % kAlignment == 0 && strides[axis - 1] < kStrideLimit),
            "a stride must be a multiple of 16 bytes, and under 2^40");
    map.extent[axis] = extents[axis];
    map.stride[axis] = axis ? strides[axis - 1] : TensorMap::kSizes[type];
    map.step[axis] = axis ? steps[axis] : 1;
  }
  uint32_t each = map.elements_in_unit(), row_size = row / each * map.unit_room();
  require(row % each == 0 && extents[0] % each == 0,
          "a row of the tensor or of the box ends inside a group of packed elements");
  require(row_size % kAlignment == 0 && (!swizzle || row_size <= map.swizzle_size),
          "a row of the box must be a multiple of 16 bytes, and fit in the swizzle");
  return map;
}

void add_pixels(TensorMap& map, uint32_t pixels, const int* lower, const int* upper) {
  require(map.rank >= 3 && lower && upper && pixels - 1 < kMaxPixels,
          "im2col needs a rank of 3 or more, both corners, and from 1 to 1024 pixels");
  map.pixels = pixels;
  int limit = 1 << (map.corner_bits() - 1);
  for (int axis = 1; axis <= map.cornered_axes(); axis++) {
    for (int corner : {lower[axis - 1], upper[axis - 1]})
      require(corner >= -limit && corner < limit, "a corner is out of range");
    map.lower[axis] = lower[axis - 1], map.upper[axis] = upper[axis - 1];
    require(map.lower[axis] < int64_t(map.extent[axis]) + map.upper[axis],
            "the corners leave no pixel");
  }
}

}  // namespace

ENTRY(cuTensorMapEncodeTiled, 12000, Encoded* result, unsigned type, unsigned rank, char* data,
      const uint64_t* extents, const uint64_t* strides, const uint32_t* box, const uint32_t* steps,
      unsigned interleave, unsigned swizzle, unsigned promotion, unsigned fill) {
  return in_context([&] {
    require(box, "the box is null");
    TensorMap map =
        describe(type, rank, extents, strides, box[0], steps, interleave, swizzle, promotion, fill);
    for (unsigned axis = 1; axis < rank; axis++)
      require(box[axis] - 1 < kMaxBox, "the box's extents must be from 1 to 256"),
          map.box[axis] = box[axis];
    encode(map, data, result);
  });
}

ENTRY(cuTensorMapEncodeIm2col, 12000, Encoded* result, unsigned type, unsigned rank, char* data,
      const uint64_t* extents, const uint64_t* strides, const int* lower, const int* upper,
      uint32_t channels, uint32_t pixels, const uint32_t* steps, unsigned interleave,
      unsigned swizzle, unsigned promotion, unsigned fill) {
  return in_context([&] {
    TensorMap map = describe(type, rank, extents, strides, channels, steps, interleave, swizzle,
                             promotion, fill);
    add_pixels(map, pixels, lower, upper);
    encode(map, data, result);
  });
}

ENTRY(cuTensorMapEncodeIm2colWide, 12080, Encoded* result, unsigned type, unsigned rank, char* data,
      const uint64_t* extents, const uint64_t* strides, int lower, int upper, uint32_t channels,
      uint32_t pixels, const uint32_t* steps, unsigned interleave, unsigned mode, unsigned swizzle,
      unsigned promotion, unsigned fill) {
  return in_context([&] {
    require(mode <= 1 && swizzle >= kWidestSwizzle - 1 && swizzle < kFlippingSwizzle,
            "the mode is unknown, or the swizzle is not one of 64 or 128 bytes that it allows");
    TensorMap map = describe(type, rank, extents, strides, channels, steps, interleave, swizzle,
                             promotion, fill);
    map.is_wide = true;
    add_pixels(map, mode ? 128 : pixels, &lower, &upper);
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
