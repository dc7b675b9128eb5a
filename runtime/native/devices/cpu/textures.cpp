// The texture unit as services for kernels, and the table of handles.
#include "textures.h"

#include <atomic>
#include <cstring>
#include <mutex>
#include <vector>

#include "fault.h"
#include "imports.h"
#include "numbers.h"
#include "rows.h"

#define TABLE constexpr
#define OUT_OF_LINE static

namespace cubinkit {
namespace {

// What the unit's files take from OpenCL C.
namespace unit {

using std::clamp, std::max, std::min, std::popcount;
using std::fabs, std::floor, std::fmax, std::fmin, std::isnan, std::log2, std::pow;
using std::rint, std::round;
using enum TexelFormat::Kind;
using enum TexelFormat::Compression;
using enum Texture::Addressing;
using enum TextureUnit::Fault;

float as_float(uint32_t bits) { return std::bit_cast<float>(bits); }
uint32_t as_uint(float number) { return std::bit_cast<uint32_t>(number); }
float decode_half(uint32_t bits) { return kHalf.decode(bits); }
uint32_t encode_half(float number) { return kHalf.encode(number); }

// clang-format off
#include "../../texture_unit/compressed_texels.h"
#include "../../texture_unit/texels.h"
#include "../../texture_unit/sampling.h"
#include "../../texture_unit/operations.h"
// clang-format on

static_assert(kGatherMode == int(TextureMode::kGather) && kCubeShape == int(TextureShape::kCube));
static_assert(kGradientsLevel == int(TextureLevel::kGradients));
static_assert(kTrapBounds == int(SurfaceBounds::kTrap));
static_assert(kAddressingX == int(TextureProperty::kAddressingX));

}  // namespace unit

const Texture* published[kMaxTextures];

struct Numbers {
  std::mutex lock;
  std::vector<uint32_t> spare;
  uint32_t next = 1;
};

// `operation` is given a unit, a lane, and that lane's words of the first `count` rows.
void for_lanes(const Row* rows, int count, uint32_t mask, auto operation) {
  TextureUnit it = new_texture_unit();
  for (int lane : Lanes{mask}) {
    uint32_t words[12] = {};
    for (int i = 0; i < count; i++) words[i] = rows[i].words[lane];
    operation(&it, lane, words);
    if (!it.fault) continue;
    auto [code, text, handle] = fault_of(it);
    abort_kernel(code, text, handle);
  }
}

void texture(Row* rows, const TextureAttributes& it, const char*, uint32_t mask, uint32_t) {
  constexpr int kWordsOfLevel[] = {0, 1, 6};
  int count = 5 + it.offset + kWordsOfLevel[int(it.level)];
  for_lanes(rows, count, mask, [&](TextureUnit* in, int lane, const uint32_t* words) {
    unit::Texel found =
        unit::texture(in, int(it.mode), int(it.shape), int(it.level), it.offset, it.channel, words);
    for (int i = 0; i < 4; i++) rows[i].words[lane] = found.word[i];
  });
}

void texture_query(Row* rows, const TextureQueryAttributes& it, const char*, uint32_t mask,
                   uint32_t) {
  for_lanes(rows, 2, mask, [&](TextureUnit* in, int lane, const uint32_t* words) {
    rows[0].words[lane] = unit::texture_query(in, int(it.property), words);
  });
}

void surface_address(Row* rows, const SurfaceAddressAttributes& it, const char*, uint32_t mask,
                     uint32_t) {
  uint64_t found[kWarpSize] = {};
  for_lanes(rows, 5, mask, [&](TextureUnit* in, int lane, const uint32_t* words) {
    found[lane] = unit::surface_address(in, it.size, int(it.bounds), words);
  });
  memcpy(rows->longs, found, sizeof found);
}

void surface_store(Row* rows, const SurfaceStoreAttributes& it, const char*, uint32_t mask,
                   uint32_t) {
  for_lanes(rows, 9, mask, [&](TextureUnit* in, int, const uint32_t* words) {
    unit::surface_store(in, int(it.bounds), words);
  });
}

}  // namespace

TextureUnit new_texture_unit() { return {published}; }

TextureFault fault_of(const TextureUnit& it) {
  constexpr Result kIllegal = CUDA_ERROR_ILLEGAL_ADDRESS, kRefused = CUDA_ERROR_NOT_SUPPORTED;
  const TextureFault faults[] = {
      {kIllegal, "a texture or surface is null or unbound"},
      {kIllegal, "no texture or surface has the handle", it.unknown_handle},
      {kRefused, "integer coordinates and a level that lie outside a texture are not supported"},
      {kRefused, "anisotropic filtering is not supported"},
      {kIllegal, "a compressed texture is used as a surface"},
      {kIllegal, "an access outside a surface"},
  };
  return faults[it.fault - TextureUnit::kNullHandle];
}

uint32_t publish_texture(const Texture* texture) {
  auto& numbers = immortal<Numbers>();
  std::lock_guard hold(numbers.lock);
  require(!numbers.spare.empty() || numbers.next < kMaxTextures, CUDA_ERROR_OUT_OF_MEMORY);
  if (numbers.spare.empty()) numbers.spare.push_back(numbers.next++);
  uint32_t handle = numbers.spare.back();
  numbers.spare.pop_back();
  std::atomic_ref{published[handle]}.store(texture);
  return handle;
}

const Texture* find_texture(uint64_t handle) {
  return handle < kMaxTextures ? std::atomic_ref(published[handle]).load() : nullptr;
}

void withdraw_texture(uint32_t handle) {
  auto& numbers = immortal<Numbers>();
  std::lock_guard hold(numbers.lock);
  if (std::atomic_ref(published[handle]).exchange(nullptr)) numbers.spare.push_back(handle);
}

void add_texture_imports(Imports& imports) {
  imports.add_service(texture);
  imports.add_service(texture_query);
  imports.add_service(surface_address);
  imports.add_service(surface_store);
}

}  // namespace cubinkit
