// The block-compressed formats BC1 to BC7, as the Khronos Data Format Specification has them.
#pragma once
#include <array>

#include "../../texture.h"

namespace cubinkit {

using Colour = std::array<float, 4>;

// `index` counts along the rows of the block.
Colour decompress(const TexelFormat& format, const char* block, int index);

}  // namespace cubinkit
