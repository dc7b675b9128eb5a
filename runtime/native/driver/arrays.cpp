#include "arrays.h"

#include <algorithm>
#include <bit>

#include "../memory/ledger.h"
#include "api.h"
#include "formats.h"

namespace cubinkit {
namespace {

constexpr int kMaxMipmappedWidth = 73;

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

OnClear forget_arrays([](Context& context) {
  handles<MipmappedArray>().destroy_if(
      [&](MipmappedArray& it) { return it.levels[0]->context == &context; });
  handles<Array>().destroy_if([&](Array& it) { return it.context == &context; });
});

}  // namespace

Image packed_image(const TexelFormat& format, size_t width, size_t height, size_t depth) {
  size_t edge = format.compression ? kBlockEdge : 1, element = format.element_size;
  size_t row = round_up(width, edge) / edge * element;
  size_t slice = round_up(std::max<size_t>(height, 1), edge) / edge * row;
  return {nullptr, {int64_t(width), int64_t(height), int64_t(depth)}, {element, row, slice}, slice};
}

Array::Array(const ArrayShape& it, bool is_level)
    : context(&usable_context()), shape(it), is_level(is_level) {
  if (it.flags & ~(kLayered | kForSurfaces | kCubemap | kForGather))
    refuse("array flags " + hex(it.flags) + " are");
  check_extents(it);
  format = array_format(it.format, it.channels);
  if (format.compression && it.flags & kForSurfaces) refuse("a compressed surface is");
  layout = packed_image(format, it.width, it.height, it.has_layers() ? 0 : it.depth);
  size_t size = layout.layer_stride * std::max<size_t>(it.depth, 1);
  layout.data = memory().allocate({size, MemoryKind::kModule, context->device});
}

Array::~Array() { memory().release(layout.data, MemoryKind::kModule); }

Array& get_array(Array* handle) { return handles<Array>().get(handle); }

MipmappedArray::MipmappedArray(const ArrayShape& first, unsigned count) {
  size_t longest = std::max({first.width, first.height, first.depth, size_t(1)});
  require(longest <= size_t(device_attribute(kMaxMipmappedWidth)),
          "an extent is over the device's limit");
  count = std::clamp<unsigned>(count, 1, std::min<int>(std::bit_width(longest), kMaxLevels));
  auto halve = [](size_t& extent) { extent = extent > 1 ? extent / 2 : extent; };
  for (ArrayShape it = first; levels.size() < count;) {
    levels.push_back(std::make_shared<Array>(it, true));
    halve(it.width), halve(it.height);
    if (!it.has_layers()) halve(it.depth);
  }
  for (auto& each : levels) handles<Array>().adopt(each);
}

ENTRY(cuArray3DCreate_v2, 3020, Array** array, const ArrayShape* shape) {
  return in_context([&] { out(array) = nullptr, *array = handles<Array>().create(out(shape)); });
}
ENTRY(cuArrayCreate_v2, 3020, Array** array, const FlatShape* it) {
  if (!it) return rejected("the description of the array is null");
  ArrayShape shape = {it->width, it->height, 0, it->format, it->channels, 0};
  return cuArray3DCreate_v2(array, &shape);
}
ENTRY(cuArrayDestroy, 2000, Array* array) {
  return guarded([&] {
    if (get_array(array).is_level) return;
    array->context->finish(), handles<Array>().destroy(array);
  });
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

ENTRY(cuMipmappedArrayCreate, 5000, MipmappedArray** array, const ArrayShape* shape,
      unsigned levels) {
  return in_context([&] {
    out(array) = nullptr;
    *array = handles<MipmappedArray>().create(out(shape), levels);
  });
}
ENTRY(cuMipmappedArrayGetLevel, 5000, Array** level, MipmappedArray* array, unsigned index) {
  return guarded([&] {
    auto& levels = handles<MipmappedArray>().get(array).levels;
    require(index < levels.size(), "the array has no such level");
    out(level) = levels[index].get();
  });
}
ENTRY(cuMipmappedArrayDestroy, 5000, MipmappedArray* array) {
  return guarded([&] {
    auto it = handles<MipmappedArray>().destroy(array);
    it->levels[0]->context->finish();
    for (auto& each : it->levels) handles<Array>().destroy(each.get());
  });
}

}  // namespace cubinkit
