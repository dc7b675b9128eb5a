// A texture or a surface: where its texels lie, what they hold, and how they are sampled.
#pragma once
#include <cstddef>
#include <cstdint>
#include <vector>

namespace cubinkit {

constexpr int kFaces = 6;
// A compressed block has so many texels in each of two directions.
constexpr int kBlockEdge = 4;

struct TexelFormat {
  enum Kind { kUnsigned, kSigned, kFloat };
  enum Compression { kNone, kBc1, kBc2, kBc3, kBc4, kBc5, kBc6, kBc7 };

  // Of a texel, or of a compressed block.
  size_t element_size() const {
    return !compression                                 ? channels * channel_size
           : compression == kBc1 || compression == kBc4 ? 8
                                                        : 16;
  }

  Kind kind;
  int channel_size, channels;
  Compression compression = kNone;
  bool is_srgb = false;
  bool as_integer = false;  // if not, integers stand for fractions
};

// One level of a mipmap. Extents count texels, and are 0 along an axis that it does not have.
// Strides are from one element to the next.
struct Image {
  char* data;
  int64_t extent[3];
  size_t stride[3], layer_stride;
};

struct Texture {
  enum Addressing { kWrap, kClamp, kMirror, kBorder };

  TexelFormat format;
  std::vector<Image> levels;
  int64_t layers = 1;  // each face of a cube is one
  bool is_mipmapped = false, is_layered = false, is_cube = false;

  Addressing addressing[3] = {};
  bool filtered = false, normalized = false, is_seamless = false, is_anisotropic = false;
  uint32_t border[4] = {};
  bool blends_levels = false;
  float bias = 0, least_level = 0, most_level = 0;
};

}  // namespace cubinkit
