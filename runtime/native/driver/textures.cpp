// Arrays, texture objects and surface objects.
#include <algorithm>
#include <cstring>

#include "../memory/ledger.h"
#include "../timeline.h"
#include "arrays.h"
#include "copies.h"

namespace cubinkit {
namespace {

enum ArrayFlags { kLayered = 1, kForSurfaces = 2, kCubemap = 4, kForGather = 8 };
enum SamplerFlags { kAsInteger = 1, kNormalized = 2, kNoTrilinearOptimization = 0x20 };

// A kind of array, and the attributes that limit its width, height and depth. Without one, that
// extent is 0, or for a plain cube map 6.
struct ArrayKind {
  unsigned flags;
  bool has_height, has_depth;
  std::array<int, 3> for_textures, for_surfaces;
};
constexpr ArrayKind kArrayKinds[] = {
    {0, false, false, {21}, {55}},
    {0, true, false, {22, 23}, {56, 57}},
    {0, true, true, {24, 25, 26}, {58, 59, 60}},
    {kForGather, true, false, {45, 46}, {56, 57}},
    {kLayered, false, true, {42, 0, 43}, {61, 0, 62}},
    {kLayered, true, true, {27, 28, 29}, {63, 64, 65}},
    {kCubemap, true, true, {52, 52}, {66, 66}},
    {kCubemap | kLayered, true, true, {53, 53, 54}, {67, 67, 68}},
};
constexpr size_t kFaces = 6;

void check_extents(const ArrayShape& it) {
  auto kind = std::ranges::find_if(kArrayKinds, [&](const ArrayKind& each) {
    return each.flags == (it.flags & ~kForSurfaces) && each.has_height == (it.height > 0) &&
           each.has_depth == (it.depth > 0);
  });
  require(it.width && kind != std::end(kArrayKinds),
          "the extents and the flags make no kind of array");
  size_t extents[] = {it.width, it.height, it.depth};
  for (int axis = 0; axis < 3; axis++) {
    if (!kind->for_textures[axis]) continue;
    require(extents[axis] <= size_t(device_attribute(kind->for_textures[axis])),
            "an extent is over the device's limit");
    if (it.flags & kForSurfaces)
      require(extents[axis] <= size_t(device_attribute(kind->for_surfaces[axis])),
              "an extent is over the device's limit");
  }
  if (it.flags & kCubemap)
    require(it.width == it.height &&
                (it.flags & kLayered ? it.depth % kFaces == 0 : it.depth == kFaces),
            "a cube map must be square, with six faces in each layer");
}

// CUDA_RESOURCE_DESC.
struct Resource {
  enum { kArray, kMipmappedArray, kLinear, kPitched } type;
  union {
    Array* array;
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
  unsigned addressing[3], filtered, flags, anisotropy, mipmap_filter;
  float bias, first_level, last_level;
  uint32_t border[4];
  int reserved[12];
};

struct Object : Texture {
  Resource resource;
  Sampler sampler;
  const Context* context = &usable_context();
  uint64_t handle = 0;
};

Texture layout_of(unsigned format, unsigned channels, size_t width, size_t height, size_t depth) {
  static const auto& formats = *new std::map<unsigned, std::pair<Texture::Kind, int>>{
      {0x01, {Texture::Kind::kUnsigned, 1}}, {0x02, {Texture::Kind::kUnsigned, 2}},
      {0x03, {Texture::Kind::kUnsigned, 4}}, {0x08, {Texture::Kind::kSigned, 1}},
      {0x09, {Texture::Kind::kSigned, 2}},   {0x0a, {Texture::Kind::kSigned, 4}},
      {0x10, {Texture::Kind::kFloat, 2}},    {0x20, {Texture::Kind::kFloat, 4}}};
  if (!formats.contains(format))
    throw Failure{CUDA_ERROR_NOT_SUPPORTED, "array format " + hex(format) + " is not supported"};
  require(channels == 1 || channels == 2 || channels == 4, "there must be 1, 2 or 4 channels");
  Texture it = {};
  std::tie(it.kind, it.channel_size) = formats.at(format);
  it.channels = channels, it.layers = 1;
  it.extent[0] = width, it.extent[1] = height, it.extent[2] = depth;
  it.stride[0] = channels * it.channel_size, it.stride[1] = width * it.stride[0];
  it.stride[2] = it.layer_stride = std::max<size_t>(height, 1) * it.stride[1];
  return it;
}

Texture layout_of(const Resource& resource) {
  if (resource.type == Resource::kArray) return get_array(resource.array).layout;
  if (resource.type == Resource::kMipmappedArray)
    throw Failure{CUDA_ERROR_NOT_SUPPORTED, "mipmapped arrays are not supported"};
  bool pitched = resource.type == Resource::kPitched;
  auto [data, format, channels, width, height, pitch] = resource.memory;
  require(data && (pitched || resource.type == Resource::kLinear),
          "the memory is null, or the type of resource is unknown");
  Texture it = layout_of(format, channels, width, pitched ? height : 0, 0);
  require(width >= (pitched ? 1 : it.stride[0]) && (!pitched || (height && pitch >= it.stride[1])),
          "the texture is empty, or its pitch is less than a row");
  auto limit = [](int attribute) { return size_t(device_attribute(attribute)); };
  require(uintptr_t(data) % limit(kTextureAlignment) == 0,
          "the memory is not aligned to 256 bytes");
  if (pitched) {
    require(width <= limit(kMaxPitchedWidth) && height <= limit(kMaxPitchedHeight),
            "the texture is over the device's limit");
    require(pitch <= limit(kMaxTexturePitch) && pitch % limit(kTexturePitchAlignment) == 0,
            "the pitch is over the device's limit, or is not a multiple of 32");
  } else {
    require(width / it.stride[0] <= limit(kMaxLinearTexels),
            "the texture is over the device's limit");
  }
  check_range(data, 1, kDevice, kNoAccess);
  it.data = data;
  if (pitched) it.stride[1] = pitch;
  else it.extent[0] = width / it.stride[0];
  return it;
}

uint64_t create(const Resource& resource, const Sampler& sampler) {
  if (sampler.flags & ~(kAsInteger | kNormalized | kNoTrilinearOptimization))
    throw Failure{CUDA_ERROR_NOT_SUPPORTED, "sRGB and seamless cube maps are not supported"};
  require(!resource.flags && sampler.filtered <= 1,
          "the resource has flags, or the filter is unknown");
  Object it = {layout_of(resource), resource, sampler};
  bool cube = resource.type == Resource::kArray && resource.array->shape.flags & kCubemap;
  it.normalized = sampler.flags & kNormalized;
  it.filtered = sampler.filtered && resource.type != Resource::kLinear;
  it.as_integer =
      it.kind != Texture::Kind::kFloat && (sampler.flags & kAsInteger || it.channel_size == 4);
  require(!it.filtered || !it.as_integer, "integers cannot be filtered");
  for (int axis = 0; axis < 3; axis++) {
    unsigned mode = sampler.addressing[axis];
    require(mode <= Texture::kBorder, "the address mode is unknown");
    bool kept = !cube && (it.normalized || mode == Texture::kBorder);
    it.addressing[axis] = kept ? Texture::Addressing(mode) : Texture::kClamp;
  }
  std::copy_n(sampler.border, it.channels, it.border);
  Object* object = handles<Object>().create(it);
  return object->handle = active_device().publish_texture(object);
}

Object& get_object(uint64_t handle) {
  auto* found = static_cast<const Object*>(active_device().find_texture(handle));
  require(found, "the texture or surface has been destroyed, or never was one");
  return const_cast<Object&>(*found);
}

OnClear forget_textures([](Context& context) {
  handles<Object>().destroy_if([&](Object& it) {
    return it.context == &context && (active_device().withdraw_texture(it.handle), true);
  });
  handles<Array>().destroy_if([&](Array& it) { return it.context == &context; });
});

}  // namespace

Array::Array(const ArrayShape& it) : context(&usable_context()), shape(it) {
  if (it.flags & ~(kLayered | kForSurfaces | kCubemap | kForGather))
    throw Failure{CUDA_ERROR_NOT_SUPPORTED, "array flags " + hex(it.flags) + " are not supported"};
  bool layered = it.flags & (kLayered | kCubemap);
  check_extents(it);
  layout = layout_of(it.format, it.channels, it.width, it.height, layered ? 0 : it.depth);
  layout.layers = layered ? it.depth : 1;
  size = layout.layer_stride * std::max<size_t>(it.depth, 1);
  layout.data = memory().allocate({size, MemoryKind::kModule, context->device});
}

Array::~Array() { memory().release(layout.data, MemoryKind::kModule); }

Array& get_array(Array* handle) { return handles<Array>().get(handle); }

// CUDA_ARRAY_DESCRIPTOR.
struct FlatShape {
  size_t width, height;
  unsigned format, channels;
};

ENTRY(cuArray3DCreate_v2, 3020, Array** array, const ArrayShape* shape) {
  return in_context([&] { out(array) = nullptr, *array = handles<Array>().create(out(shape)); });
}
ENTRY(cuArrayCreate_v2, 3020, Array** array, const FlatShape* it) {
  if (!it) return rejected("the description of the array is null");
  ArrayShape shape = {it->width, it->height, 0, it->format, it->channels, 0};
  return cuArray3DCreate_v2(array, &shape);
}
ENTRY(cuArrayDestroy, 2000, Array* array) {
  return guarded([&] { get_array(array).context->finish(), handles<Array>().destroy(array); });
}
ENTRY(cuArray3DGetDescriptor_v2, 3020, ArrayShape* shape, Array* array) {
  return guarded([&] { out(shape) = get_array(array).shape; });
}
ENTRY(cuArrayGetDescriptor_v2, 3020, FlatShape* shape, Array* array) {
  return guarded([&] {
    const ArrayShape& it = get_array(array).shape;
    out(shape) = {it.width, it.height, it.format, it.channels};
  });
}

ENTRY(cuTexObjectCreate, 5000, uint64_t* handle, const Resource* resource, const Sampler* sampler,
      const void* view) {
  return in_context([&] {
    if (view) throw Failure{CUDA_ERROR_NOT_SUPPORTED, "resource views are not supported"};
    require(handle);
    *handle = create(out(resource), out(sampler));
  });
}
ENTRY(cuSurfObjectCreate, 5000, uint64_t* handle, const Resource* resource) {
  return in_context([&] {
    require(handle && out(resource).type == Resource::kArray, "a surface needs an array");
    *handle = create(*resource, {});
  });
}

ENTRY(cuTexObjectDestroy, 5000, uint64_t handle) {
  return guarded([&] {
    if (!handle) return;
    auto object = handles<Object>().destroy(&get_object(handle));
    after_all_work([object] { active_device().withdraw_texture(object->handle); });
  });
}
ENTRY(cuSurfObjectDestroy, 5000, uint64_t handle) { return cuTexObjectDestroy(handle); }

ENTRY(cuTexObjectGetResourceDesc, 5000, Resource* resource, uint64_t handle) {
  return guarded([&] { out(resource) = get_object(handle).resource; });
}
ENTRY(cuSurfObjectGetResourceDesc, 5000, Resource* resource, uint64_t handle) {
  return cuTexObjectGetResourceDesc(resource, handle);
}
ENTRY(cuTexObjectGetTextureDesc, 5000, Sampler* sampler, uint64_t handle) {
  return guarded([&] { out(sampler) = get_object(handle).sampler; });
}

}  // namespace cubinkit
