// CUDA arrays: the memory behind textures and surfaces.
#pragma once
#include "../texture.h"
#include "context.h"

namespace cubinkit {

enum ArrayFlags { kLayered = 1, kForSurfaces = 2, kCubemap = 4, kForGather = 8 };

// CUDA_ARRAY3D_DESCRIPTOR.
struct ArrayShape {
  bool has_layers() const { return flags & (kLayered | kCubemap); }

  size_t width, height, depth;
  unsigned format, channels, flags;
};

// CUDA_ARRAY_DESCRIPTOR.
struct FlatShape {
  size_t width, height;
  unsigned format, channels;
};

struct Array {
  explicit Array(const ArrayShape& shape, bool is_level = false);
  ~Array();
  // Of elements, which may be compressed blocks.
  size_t rows() const { return layout.stride[2] / layout.stride[1]; }

  Context* context;
  ArrayShape shape;
  bool is_level;  // of a mipmapped array, which owns it
  TexelFormat format;
  Image layout;
};

struct MipmappedArray {
  MipmappedArray(const ArrayShape& shape, unsigned level_count);

  std::vector<std::shared_ptr<Array>> levels;
};

Array& get_array(Array* handle);
// With no gaps, and no memory yet.
Image packed_image(const TexelFormat& format, size_t width, size_t height, size_t depth);

}  // namespace cubinkit
