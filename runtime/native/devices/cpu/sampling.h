// The texture unit: from coordinates to a level, to texels, and to their weighted sum.
#pragma once
#include "texels.h"

namespace cubinkit {

using Point = std::array<float, 3>;
using TexelPlace = std::array<int64_t, 3>;

// In a cube, `at` is a direction. The `offset` is in texels of the level that is read.
struct Lookup {
  bool in_cube;
  int64_t layer;
  Point at;
  TexelPlace offset;
};

// The level at which a step along the longer gradient is one texel.
float level_for(const Texture& texture, const Lookup& lookup, const Point (&gradients)[2]);
// The texture's bias and clamps apply to the level.
Texel sample(const Texture& texture, const Lookup& lookup, float level);
// One channel of the four texels that a bilinear filter would blend.
Texel gather(const Texture& texture, const Lookup& lookup, int channel);

bool is_inside(const Image& image, const TexelPlace& place);
// For a place that is inside.
Texel fetch(const Texture& texture, const Image& image, int64_t layer, TexelPlace place);

}  // namespace cubinkit
