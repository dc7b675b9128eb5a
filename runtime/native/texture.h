// A texture or a surface: where its texels lie, and how they are sampled.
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

}  // namespace cubinkit
