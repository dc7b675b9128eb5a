// CUDA arrays: the memory behind textures and surfaces.
#pragma once
#include "../texture.h"
#include "context.h"

namespace cubinkit {

// CUDA_ARRAY3D_DESCRIPTOR.
struct ArrayShape {
  size_t width, height, depth;
  unsigned format, channels, flags;
};

struct Array {
  explicit Array(const ArrayShape& shape);
  ~Array();

  Context* context;
  ArrayShape shape;
  Texture layout;  // without the settings of a sampler
  size_t size;
};

Array& get_array(Array* handle);

}  // namespace cubinkit
