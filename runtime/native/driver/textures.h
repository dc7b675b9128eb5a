// How the API describes a texture or a surface.
#pragma once
#include "arrays.h"

namespace cubinkit {

// CUDA_RESOURCE_DESC.
struct Resource {
  enum Type : unsigned { kArray, kMipmappedArray, kLinear, kPitched } type;
  union {
    Array* array;
    MipmappedArray* mipmap;
    struct {
      char* data;
      unsigned format, channels;
      size_t width, height, pitch;  // for kLinear, `width` is in bytes
    } memory;
    int reserved[32];
  };
  unsigned flags;
};

// CUDA_TEXTURE_DESC.
struct Sampler {
  enum Flags {
    kAsInteger = 1,
    kNormalized = 2,
    kSrgb = 0x10,
    kNoTrilinearOptimization = 0x20,
    kSeamless = 0x40,
    kAll = 0x73,
  };
  unsigned addressing[3], filtered, flags, anisotropy, mipmap_filter;
  float bias, first_level, last_level;
  uint32_t border[4];
  int reserved[12];
};

// CUDA_RESOURCE_VIEW_DESC.
struct View {
  unsigned format;
  size_t width, height, depth;
  unsigned first_level, last_level, first_layer, last_layer;
  unsigned reserved[16];
};

// A published texture or surface, with what it was made of.
struct TextureObject : Texture {
  Resource resource = {};
  Sampler sampler = {};
  std::optional<View> view = {};
  const Context* context = &usable_context();
  uint64_t handle = 0;
};

// These throw for an invalid description. The result is yet to be published.
TextureObject texture_of(const Resource& resource, const Sampler& sampler, const View* view = {});
TextureObject surface_of(const Resource& resource);

}  // namespace cubinkit
