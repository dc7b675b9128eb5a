// What the bytes of a texel stand for.
#pragma once
#include <array>

#include "../../texture.h"

namespace cubinkit {

// Four integers, or the bits of four floats.
using Texel = std::array<uint32_t, 4>;

// `index` counts along the rows of a compressed block.
Texel decode_texel(const TexelFormat& format, const char* element, int index);
// For a format that is not compressed. What does not fit is clamped.
void encode_texel(const TexelFormat& format, const Texel& texel, char* element);

}  // namespace cubinkit
