// The operations on textures and surfaces, and the table of their handles.
#include "textures.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>
#include <mutex>
#include <vector>

#include "fault.h"
#include "imports.h"
#include "rows.h"
#include "sampling.h"

namespace cubinkit {
namespace {

constexpr uint32_t kMaxTextures = 1 << 20;
// What ptxas passes for the base level. No bias reaches a further one from there.
constexpr float kBaseLevel = -32;
std::atomic<const Texture*> published[kMaxTextures];

struct Numbers {
  std::mutex lock;
  std::vector<uint32_t> spare;
  uint32_t next = 1;
};

// The bits above a texture's number are for a sampler, which here is part of the texture.
const Texture& texture_for(uint32_t handle) {
  uint32_t number = handle % kMaxTextures;
  const Texture* texture = find_texture(number);
  if (!number) abort_kernel(CUDA_ERROR_ILLEGAL_ADDRESS, "a texture or surface is null or unbound");
  if (!texture)
    abort_kernel(CUDA_ERROR_ILLEGAL_ADDRESS, "no texture or surface has the handle", handle);
  return *texture;
}

// One lane's arguments, in their order.
struct Arguments {
  const Row* row;
  int lane;

  uint32_t word() { return row++->words[lane]; }
  float number() { return std::bit_cast<float>(word()); }
  Point point() { return {number(), number(), number()}; }
  TexelPlace place() { return {int32_t(word()), int32_t(word()), int32_t(word())}; }
  TexelPlace offset() {
    uint32_t bytes = word();
    return {int8_t(bytes), int8_t(bytes >> 8), int8_t(bytes >> 16)};
  }
};

Texel fetched(const Texture& it, const TextureAttributes& access, Arguments args) {
  int64_t layer = args.word();
  TexelPlace place = args.place(), offset = access.offset ? args.offset() : TexelPlace{};
  for (int axis = 0; axis < 3; axis++) place[axis] += offset[axis];
  bool has_level = access.level == TextureLevel::kGiven;
  uint32_t level = has_level ? args.word() : 0;
  if (level < it.levels.size() && layer < it.layers && is_inside(it.levels[level], place))
    return fetch(it, it.levels[level], layer, place);
  // Machine code has a modifier for this case, whose meaning is not documented.
  if (has_level)
    abort_kernel(CUDA_ERROR_NOT_SUPPORTED,
                 "integer coordinates and a level that lie outside a texture are not supported");
  return {};
}

Texel sampled(const Texture& it, const TextureAttributes& access, Arguments args) {
  Lookup lookup = {access.shape == TextureShape::kCube, args.word(), args.point(),
                   access.offset ? args.offset() : TexelPlace{}};
  if (access.mode == TextureMode::kGather) return gather(it, lookup, access.channel);
  if (access.level == TextureLevel::kBase) return sample(it, lookup, kBaseLevel);
  if (access.level == TextureLevel::kGiven) return sample(it, lookup, args.number());
  Point gradients[] = {args.point(), args.point()};
  return sample(it, lookup, level_for(it, lookup, gradients));
}

void texture(Row* rows, const TextureAttributes& access, const char*, uint32_t mask, uint32_t) {
  auto read = access.mode == TextureMode::kFetch ? fetched : sampled;
  for (int lane : Lanes{mask}) {
    Texel found = read(texture_for(rows[0].words[lane]), access, {rows + 1, lane});
    for (int i = 0; i < 4; i++) rows[i].words[lane] = found[i];
  }
}

uint32_t property_of(const Texture& it, TextureProperty property, uint32_t level) {
  using enum TextureProperty;
  // The PTX ISA's numbers for the address modes.
  constexpr uint32_t kModes[] = {0, 3, 1, 4};
  switch (property) {
    case kWidth:
    case kHeight:
    case kDepth:
      if (level >= it.levels.size()) return 0;
      return std::max<int64_t>(it.levels[level].extent[int(property) - int(kWidth)], 1);
    case kLevels: return it.is_mipmapped ? it.levels.size() : 0;
    case kLayers: return it.is_layered ? it.layers / (it.is_cube ? kFaces : 1) : 0;
    case kNormalized: return it.normalized;
    case kFiltered: return it.filtered;
    case kSigned: return it.format.kind == TexelFormat::kSigned;
    default: return kModes[it.addressing[int(property) - int(kAddressingX)]];
  }
}

void texture_query(Row* rows, const TextureQueryAttributes& query, const char*, uint32_t mask,
                   uint32_t) {
  for (int lane : Lanes{mask})
    rows[0].words[lane] =
        property_of(texture_for(rows[0].words[lane]), query.property, rows[1].words[lane]);
}

// Null for an access that is to be dropped. The arguments have x in units of `scale` bytes.
char* address_in(const Texture& it, Arguments args, int64_t scale, int64_t size,
                 SurfaceBounds bounds) {
  if (it.format.compression)
    abort_kernel(CUDA_ERROR_ILLEGAL_ADDRESS, "a compressed texture is used as a surface");
  const Image& image = it.levels[0];
  int64_t row_size = image.extent[0] * image.stride[0];
  int64_t last[] = {it.layers - 1, row_size / size * size - size, image.extent[1] - 1,
                    image.extent[2] - 1};
  size_t strides[] = {image.layer_stride, 1, image.stride[1], image.stride[2]};
  char* address = image.data;
  bool outside = false;
  for (int i = 0; i < 4; i++) {
    int64_t at = int32_t(args.word()) * (i == 1 ? scale : 1);
    int64_t inside = std::clamp<int64_t>(at, 0, std::max<int64_t>(last[i], 0));
    outside |= at != inside;
    address += inside * strides[i];
  }
  if (outside && bounds == SurfaceBounds::kTrap)
    abort_kernel(CUDA_ERROR_ILLEGAL_ADDRESS, "an access outside a surface");
  return !outside || bounds == SurfaceBounds::kClamp ? address : nullptr;
}

void surface_address(Row* rows, const SurfaceAddressAttributes& access, const char*, uint32_t mask,
                     uint32_t) {
  char* found[kWarpSize] = {};
  for (int lane : Lanes{mask})
    found[lane] = address_in(texture_for(rows[0].words[lane]), {rows + 1, lane}, 1, access.size,
                             access.bounds);
  memcpy(rows->longs, found, sizeof found);
}

void surface_store(Row* rows, const SurfaceStoreAttributes& access, const char*, uint32_t mask,
                   uint32_t) {
  for (int lane : Lanes{mask}) {
    const Texture& it = texture_for(rows[0].words[lane]);
    int64_t size = it.format.element_size();
    Arguments values = {rows + 5, lane};
    if (char* element = address_in(it, {rows + 1, lane}, size, size, access.bounds))
      encode_texel(it.format, {values.word(), values.word(), values.word(), values.word()},
                   element);
  }
}

}  // namespace

uint32_t publish_texture(const Texture* texture) {
  auto& numbers = immortal<Numbers>();
  std::lock_guard hold(numbers.lock);
  require(!numbers.spare.empty() || numbers.next < kMaxTextures, CUDA_ERROR_OUT_OF_MEMORY);
  if (numbers.spare.empty()) numbers.spare.push_back(numbers.next++);
  uint32_t handle = numbers.spare.back();
  numbers.spare.pop_back();
  published[handle] = texture;
  return handle;
}

const Texture* find_texture(uint64_t handle) {
  return handle < kMaxTextures ? published[handle].load() : nullptr;
}

void withdraw_texture(uint32_t handle) {
  auto& numbers = immortal<Numbers>();
  std::lock_guard hold(numbers.lock);
  if (published[handle].exchange(nullptr)) numbers.spare.push_back(handle);
}

void add_texture_imports(Imports& imports) {
  imports.add_service(texture);
  imports.add_service(texture_query);
  imports.add_service(surface_address);
  imports.add_service(surface_store);
}

}  // namespace cubinkit
