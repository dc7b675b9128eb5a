// Texture and surface objects, as kernels see them.
#pragma once
#include <cstddef>
#include <cstdint>

namespace cubinkit {

struct Texture {
  enum class Kind { kUnsigned, kSigned, kFloat };
  enum Addressing { kWrap, kClamp, kMirror, kBorder };

  char* data;
  Kind kind;
  int channel_size, channels;
  int64_t extent[3], layers;  // an extent is 0 along an axis that it does not have
  size_t stride[3], layer_stride;
  Addressing addressing[3];
  bool filtered, normalized, as_integer;
  uint32_t border[4];
};

// Kernels get this number. The texture must live until it is withdrawn.
uint32_t publish_texture(const Texture* texture);
// Null if the number is not that of a published texture.
const Texture* find_texture(uint64_t handle);
void withdraw_texture(uint32_t handle);

}  // namespace cubinkit
