#include "texels.h"

#include <cstring>

#include "compressed_texels.h"
#include "numbers.h"

namespace cubinkit {
namespace {

int64_t largest(const TexelFormat& it) {
  return ~0u >> (32 - 8 * it.channel_size + (it.kind == TexelFormat::kSigned));
}

uint32_t decode_channel(const TexelFormat& it, const char* place) {
  uint32_t bits = 0, unused = 32 - 8 * it.channel_size;
  memcpy(&bits, place, it.channel_size);
  if (it.kind == TexelFormat::kFloat)
    return unused ? std::bit_cast<uint32_t>(float(kHalf.decode(bits))) : bits;
  int32_t number = it.kind == TexelFormat::kSigned ? int32_t(bits << unused) >> unused : bits;
  if (it.as_integer) return number;
  return std::bit_cast<uint32_t>(std::max(number / float(largest(it)), -1.0f));
}

uint32_t encode_channel(const TexelFormat& it, uint32_t word) {
  double number = std::bit_cast<float>(word);
  if (it.kind == TexelFormat::kFloat) return it.channel_size == 2 ? kHalf.encode(number) : word;
  bool is_signed = it.kind == TexelFormat::kSigned;
  int64_t most = largest(it);
  if (it.as_integer)
    return is_signed ? std::clamp<int64_t>(int32_t(word), -most - 1, most)
                     : std::min<int64_t>(word, most);
  if (std::isnan(number)) return 0;
  return std::lrint(std::clamp(number, is_signed ? -1.0 : 0.0, 1.0) * most);
}

float from_srgb(double value) {
  return value <= 0.04045 ? value / 12.92 : std::pow((value + 0.055) / 1.055, 2.4);
}

}  // namespace

Texel decode_texel(const TexelFormat& it, const char* element, int index) {
  Texel found = {};
  if (it.compression) found = std::bit_cast<Texel>(decompress(it, element, index));
  else
    for (int i = 0; i < it.channels; i++)
      found[i] = decode_channel(it, element + i * it.channel_size);
  for (int i = 0; it.is_srgb && i < 3; i++)
    found[i] = std::bit_cast<uint32_t>(from_srgb(std::bit_cast<float>(found[i])));
  return found;
}

void encode_texel(const TexelFormat& it, const Texel& texel, char* element) {
  for (int i = 0; i < it.channels; i++) {
    uint32_t bits = encode_channel(it, texel[i]);
    memcpy(element + i * it.channel_size, &bits, it.channel_size);
  }
}

}  // namespace cubinkit
