// Texture and surface objects, as kernels see them.
#pragma once
#include <optional>

#include "../../base.h"
#include "../../texture.h"

namespace cubinkit {

// Kernels get this number. The texture must live until it is withdrawn.
uint32_t publish_texture(const Texture* texture);
// Null if the number is not that of a published texture.
const Texture* find_texture(uint64_t handle);
void withdraw_texture(uint32_t handle);

TextureUnit new_texture_unit();

// `text` is a literal, which the `handle` is to follow.
struct TextureFault {
  Result code;
  const char* text;
  std::optional<uint64_t> handle = {};
};
// For a unit that has one.
TextureFault fault_of(const TextureUnit& unit);

}  // namespace cubinkit
