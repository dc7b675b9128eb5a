// Reading textures, and addressing surfaces.
#include "textures.h"

#include <array>
#include <atomic>
#include <cstring>
#include <mutex>
#include <vector>

#include "fault.h"
#include "imports.h"
#include "numbers.h"
#include "rows.h"

namespace cubinkit {
namespace {

constexpr uint32_t kMaxTextures = 1 << 20;
constexpr int kWeightBits = 8, kFaces = 6;
std::atomic<const Texture*> published[kMaxTextures];

struct Numbers {
  std::mutex lock;
  std::vector<uint32_t> spare;
  uint32_t next = 1;
};

using enum TextureMode;
using enum TextureShape;
using Texel = std::array<uint32_t, 4>;
using Place = std::array<int64_t, 3>;

const Texture& texture_for(uint32_t handle) {
  const Texture* texture = find_texture(handle);
  if (!texture)
    abort_kernel(CUDA_ERROR_ILLEGAL_ADDRESS, "no texture or surface has the handle", handle);
  return *texture;
}

uint32_t channel(const Texture& it, const char* place) {
  uint32_t bits = 0, unused = 32 - 8 * it.channel_size;
  memcpy(&bits, place, it.channel_size);
  if (it.kind == Texture::Kind::kFloat)
    return unused ? std::bit_cast<uint32_t>(float(kHalf.decode(bits))) : bits;
  bool is_signed = it.kind == Texture::Kind::kSigned;
  int32_t number = is_signed ? int32_t(bits << unused) >> unused : bits;
  if (it.as_integer) return number;
  return std::bit_cast<uint32_t>(std::max(number / float(~0u >> (unused + is_signed)), -1.0f));
}

Texel texel(const Texture& it, const char* layer, Place place, bool addressed) {
  Texel found = {};
  for (int axis = 0; axis < 3; axis++) {
    int64_t size = it.extent[axis], at = place[axis];
    if (!size) continue;
    if (at < 0 || at >= size) {
      if (!addressed) return found;
      int64_t twice = (at % (2 * size) + 2 * size) % (2 * size);
      switch (it.addressing[axis]) {
        case Texture::kWrap: at = twice % size; break;
        case Texture::kClamp: at = at < 0 ? 0 : size - 1; break;
        case Texture::kMirror: at = std::min(twice, 2 * size - 1 - twice); break;
        case Texture::kBorder: return std::bit_cast<Texel>(it.border);
      }
    }
    layer += at * it.stride[axis];
  }
  for (int i = 0; i < it.channels; i++) found[i] = channel(it, layer + i * it.channel_size);
  return found;
}

// Replaces a direction by its place on a face of the cube, and returns the face.
int project(float* at) {
  float x = at[0], y = at[1], z = at[2];
  int axis =
      std::fabs(z) >= std::max(std::fabs(x), std::fabs(y)) ? 2 : std::fabs(y) >= std::fabs(x);
  int face = 2 * axis + (at[axis] < 0);
  float s[kFaces] = {-z, z, x, x, x, -x}, t[kFaces] = {-y, -y, z, -z, -y, -y};
  float major = std::fabs(at[axis]);
  at[0] = (s[face] / major + 1) / 2, at[1] = (t[face] / major + 1) / 2;
  return face;
}

Texel sample(const Texture& it, const TextureAttributes& access, int64_t layer, float* at) {
  bool cube = access.shape == kCube, blends = it.filtered || access.mode == kGather;
  layer = cube ? std::min(layer, it.layers / kFaces - 1) * kFaces + project(at) : layer;
  const char* data = it.data + std::clamp<int64_t>(layer, 0, it.layers - 1) * it.layer_stride;
  Place first = {};
  double weight[3] = {};
  for (int axis = 0; axis < 3 && it.extent[axis]; axis++) {
    double place = it.normalized || cube ? double(at[axis]) * it.extent[axis] : at[axis];
    place = std::isnan(place) ? 0 : std::clamp(place, -0x1p50, 0x1p50);
    int64_t fixed = std::floor(place * (1 << kWeightBits) + (blends ? -127.5 : 0));
    first[axis] = fixed >> kWeightBits;
    weight[axis] = (fixed & ((1 << kWeightBits) - 1)) / double(1 << kWeightBits);
  }
  if (!blends) return texel(it, data, first, true);
  auto corner = [&](int index) {
    Place place = {first[0] + (index & 1), first[1] + (index >> 1 & 1), first[2] + (index >> 2)};
    return texel(it, data, place, true);
  };
  if (int i = access.channel; access.mode == kGather)
    return {corner(2)[i], corner(3)[i], corner(1)[i], corner(0)[i]};
  double sums[4] = {};
  for (int index = 0; index < 8; index++) {
    double share = 1;
    for (int axis = 0; axis < 3; axis++)
      share *= index >> axis & 1 ? weight[axis] : 1 - weight[axis];
    // In a plane the far corner's weight is rounded like the others, which make up for that.
    double far = weight[0] * weight[1] * (1 << kWeightBits);
    if (!it.extent[2] && index < 4)
      share += (index % 3 ? -1 : 1) * (std::round(far) - far) / (1 << kWeightBits);
    if (!share) continue;
    Texel found = corner(index);
    for (int i = 0; i < 4; i++) sums[i] += share * std::bit_cast<float>(found[i]);
  }
  return std::bit_cast<Texel>(
      std::array{float(sums[0]), float(sums[1]), float(sums[2]), float(sums[3])});
}

void texture(Row* rows, const TextureAttributes& access, const char*, uint32_t mask, uint32_t) {
  for (int lane : Lanes{mask}) {
    const Texture& it = texture_for(rows[0].words[lane]);
    int64_t layer = rows[1].words[lane];
    Place place;
    float at[3];
    for (int axis = 0; axis < 3; axis++) {
      place[axis] = int32_t(rows[2 + axis].words[lane]);
      at[axis] = std::bit_cast<float>(rows[2 + axis].words[lane]);
    }
    Texel found = {};
    if (access.mode == kMeasure)
      for (int i = 0; i < 4; i++) found[i] = i < 3 ? std::max<int64_t>(it.extent[i], 1) : 1;
    else if (access.mode != kFetch) found = sample(it, access, layer, at);
    else if (layer < it.layers) found = texel(it, it.data + layer * it.layer_stride, place, false);
    for (int i = 0; i < 4; i++) rows[i].words[lane] = found[i];
  }
}

void surface_address(Row* rows, const SurfaceAddressAttributes& access, const char*, uint32_t mask,
                     uint32_t) {
  uint64_t found[kWarpSize] = {};
  for (int lane : Lanes{mask}) {
    const Texture& it = texture_for(rows[0].words[lane]);
    int64_t row_size = it.extent[0] * it.stride[0];
    int64_t last[] = {it.layers - 1, row_size / access.size * access.size - access.size,
                      it.extent[1] - 1, it.extent[2] - 1};
    size_t strides[] = {it.layer_stride, 1, it.stride[1], it.stride[2]};
    char* address = it.data;
    bool outside = false;
    for (int i = 0; i < 4; i++) {
      int64_t at = int32_t(rows[1 + i].words[lane]);
      int64_t inside = std::clamp<int64_t>(at, 0, std::max<int64_t>(last[i], 0));
      outside |= at != inside;
      address += inside * strides[i];
    }
    if (outside && access.bounds == SurfaceBounds::kTrap)
      abort_kernel(CUDA_ERROR_ILLEGAL_ADDRESS, "an access outside a surface");
    if (!outside || access.bounds == SurfaceBounds::kClamp)
      found[lane] = reinterpret_cast<uint64_t>(address);
  }
  memcpy(rows->longs, found, sizeof found);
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
  imports.add_service(surface_address);
}

}  // namespace cubinkit
