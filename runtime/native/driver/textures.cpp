// Texture objects and surface objects.
#include "textures.h"

#include <algorithm>

#include "../timeline.h"
#include "copies.h"
#include "formats.h"

namespace cubinkit {
namespace {

Texture in_memory(const Resource& resource) {
  bool pitched = resource.type == Resource::kPitched;
  auto [data, number, channels, width, height, pitch] = resource.memory;
  require(data && (pitched || resource.type == Resource::kLinear),
          "the memory is null, or the type of resource is unknown");
  TexelFormat format = array_format(number, channels);
  if (format.compression) refuse("a compressed texture outside an array is");
  if (!pitched) width /= format.element_size, height = 0;
  Image image = packed_image(format, width, height, 0);
  require(width && (!pitched || (height && pitch >= image.stride[1])),
          "the texture is empty, or its pitch is less than a row");
  auto limit = [](int attribute) { return size_t(device_attribute(attribute)); };
  require(uintptr_t(data) % limit(kTextureAlignment) == 0,
          "the memory is not aligned to 256 bytes");
  require(width <= limit(pitched ? kMaxPitchedWidth : kMaxLinearTexels) &&
              height <= limit(kMaxPitchedHeight),
          "the texture is over the device's limit");
  require(
      !pitched || (pitch <= limit(kMaxTexturePitch) && pitch % limit(kTexturePitchAlignment) == 0),
      "the pitch is over the device's limit, or is not a multiple of 32");
  check_range(data, 1, kDevice, kNoAccess);
  image.data = data;
  if (pitched) image.stride[1] = pitch;
  return {format, {image}};
}

Texture in_array(const Array& array) {
  Texture it = {array.format, {array.layout}};
  it.is_layered = array.shape.flags & kLayered, it.is_cube = array.shape.flags & kCubemap;
  if (array.shape.has_layers()) it.layers = array.shape.depth;
  return it;
}

// Without the settings of a sampler.
Texture texels_of(const Resource& resource) {
  require(!resource.flags, "the resource has flags");
  if (resource.type == Resource::kArray) return in_array(get_array(resource.array));
  if (resource.type != Resource::kMipmappedArray) return in_memory(resource);
  auto& levels = handles<MipmappedArray>().get(resource.mipmap).levels;
  Texture it = in_array(*levels[0]);
  for (auto& each : std::span(levels).subspan(1)) it.levels[it.level_count++] = each->layout;
  it.is_mipmapped = true;
  return it;
}

void reinterpret(Texture& it, const View& view) {
  TexelFormat format = view.format ? view_format(view.format) : it.format;
  bool decompresses = format.compression && !it.format.compression;
  require(format.element_size == it.format.element_size,
          "the view's elements have another size than the array's");
  require(
      !decompresses || (it.format.kind == TexelFormat::kUnsigned && it.format.channel_size == 4),
      "a compressed view needs an array of unsigned words");
  if (it.format.compression && !format.compression) refuse("a plain view of compressed blocks is");
  auto [width, height, depth] = it.levels[0].extent;
  if (decompresses) width *= kBlockEdge, height *= kBlockEdge;
  if (it.is_layered || it.is_cube) depth = it.layers;
  require(
      view.width == size_t(width) && view.height == size_t(height) && view.depth == size_t(depth),
      "the view's extents are not those of the array");
  it.format = format;
  for (size_t level = 0; decompresses && level <= view.last_level; level++) {
    for (int axis = 0; axis < 2 && it.levels[level].extent[axis]; axis++) {
      int64_t& extent = it.levels[level].extent[axis];
      int64_t texels = std::max<int64_t>((axis ? view.height : view.width) >> level, 1);
      if (texels > extent * kBlockEdge)
        refuse("a compressed view of a level that is not whole blocks is");
      extent = texels;
    }
  }
}

void apply(Texture& it, const View& view) {
  require(view.first_level <= view.last_level && view.last_level < it.level_count,
          "the view has levels that the array lacks");
  require(view.first_layer <= view.last_layer && view.last_layer < it.layers,
          "the view has layers that the array lacks");
  reinterpret(it, view);
  it.level_count = view.last_level - view.first_level + 1;
  std::shift_left(it.levels, it.levels + view.last_level + 1, view.first_level);
  int64_t count = view.last_layer - view.first_layer + 1;
  // The manual does not say whether these count cubes or faces.
  if (it.is_cube && (view.first_layer || (count != it.layers && count != it.layers / kFaces)))
    refuse("a view of some of a cube map's layers is");
  if (!it.is_cube) it.layers = count;
  for (Image& each : std::span(it.levels, it.level_count))
    each.data += view.first_layer * each.layer_stride;
}

void set_conversion(TexelFormat& it, unsigned flags) {
  bool wants_integers = flags & Sampler::kAsInteger;
  if (wants_integers && !it.as_integer && it.kind != TexelFormat::kFloat && !it.compression)
    refuse("reading a normalized format as integers is");
  it.as_integer &= wants_integers || it.channel_size == 4;
  if (!(flags & Sampler::kSrgb)) return;
  if (it.kind != TexelFormat::kUnsigned || it.channel_size != 1 || it.channels == 2 ||
      it.as_integer || it.compression == TexelFormat::kBc4)
    refuse("sRGB other than on one or four unsigned bytes that are read as floats is");
  it.is_srgb = true;
}

void apply(Texture& it, const Sampler& sampler, bool is_linear) {
  if (sampler.flags & ~Sampler::kAll) refuse("texture flags " + hex(sampler.flags) + " are");
  require(sampler.filtered <= 1 && (!it.is_mipmapped || sampler.mipmap_filter <= 1),
          "a filter is unknown");
  set_conversion(it.format, sampler.flags);
  it.normalized = sampler.flags & Sampler::kNormalized;
  if (it.is_mipmapped && !it.normalized) refuse("a mipmap without normalized coordinates is");
  it.is_seamless = sampler.flags & Sampler::kSeamless;
  require(!it.is_seamless || it.is_cube, "only a cube map can be seamless");
  it.filtered = sampler.filtered && !is_linear;
  it.blends_levels = sampler.mipmap_filter && it.level_count > 1;
  require(!it.format.as_integer || !(it.filtered || it.blends_levels),
          "integers cannot be filtered");
  it.is_anisotropic = sampler.anisotropy > 1 && it.levels[0].extent[1];
  it.bias = sampler.bias, it.least_level = sampler.first_level, it.most_level = sampler.last_level;
  for (int axis = 0; axis < 3; axis++) {
    unsigned mode = sampler.addressing[axis];
    require(mode <= Texture::kBorder, "the address mode is unknown");
    bool kept = !it.is_cube && (it.normalized || mode == Texture::kBorder);
    it.addressing[axis] = kept ? Texture::Addressing(mode) : Texture::kClamp;
  }
  std::copy_n(sampler.border, it.format.channels, it.border);
}

uint64_t publish(TextureObject it) {
  TextureObject* object = handles<TextureObject>().create(std::move(it));
  return object->handle = active_device().publish_texture(object);
}

TextureObject& get_object(uint64_t handle) {
  auto* found = static_cast<const TextureObject*>(active_device().find_texture(handle));
  require(found, "the texture or surface has been destroyed, or never was one");
  return const_cast<TextureObject&>(*found);
}

OnClear forget_textures([](Context& context) {
  handles<TextureObject>().destroy_if([&](TextureObject& it) {
    return it.context == &context && (active_device().withdraw_texture(it.handle), true);
  });
});

}  // namespace

TextureObject texture_of(const Resource& resource, const Sampler& sampler, const View* view) {
  TextureObject it = {texels_of(resource), resource, sampler};
  if (view) {
    require(resource.type <= Resource::kMipmappedArray, "only an array can have a view");
    apply(it, *view);
    it.view = *view;
  }
  apply(it, sampler, resource.type == Resource::kLinear);
  return it;
}

TextureObject surface_of(const Resource& resource) {
  require(resource.type == Resource::kArray, "a surface needs an array");
  return {texels_of(resource), resource};
}

ENTRY(cuTexObjectCreate, 5000, uint64_t* handle, const Resource* resource, const Sampler* sampler,
      const View* view) {
  return in_context([&] {
    require(handle);
    *handle = publish(texture_of(out(resource), out(sampler), view));
  });
}
ENTRY(cuSurfObjectCreate, 5000, uint64_t* handle, const Resource* resource) {
  return in_context([&] {
    require(handle);
    *handle = publish(surface_of(out(resource)));
  });
}

ENTRY(cuTexObjectDestroy, 5000, uint64_t handle) {
  return guarded([&] {
    if (!handle) return;
    auto object = handles<TextureObject>().destroy(&get_object(handle));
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
ENTRY(cuTexObjectGetResourceViewDesc, 5000, View* view, uint64_t handle) {
  return guarded([&] {
    require(get_object(handle).view.has_value(), "the texture was made without a view");
    out(view) = *get_object(handle).view;
  });
}

}  // namespace cubinkit
