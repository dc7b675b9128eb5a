// What the bytes of a texel stand for.

// Four integers, or the bits of four floats.
typedef struct Texel {
  uint32_t word[4];
} Texel;

static int64_t largest(TexelFormat it) {
  return ~0u >> (32 - 8 * it.channel_size + (it.kind == kSigned));
}

static uint32_t decode_channel(TexelFormat it, IN_MEMORY const char* place) {
  uint32_t unused = 32 - 8 * it.channel_size;
  uint32_t bits = it.channel_size == 4   ? *(IN_MEMORY const uint32_t*)place
                  : it.channel_size == 2 ? *(IN_MEMORY const uint16_t*)place
                                         : *(IN_MEMORY const uint8_t*)place;
  if (it.kind == kFloat) return unused ? as_uint(decode_half(bits)) : bits;
  int32_t number = it.kind == kSigned ? (int32_t)(bits << unused) >> unused : (int32_t)bits;
  if (it.as_integer) return number;
  return as_uint(max(number / (float)largest(it), -1.0f));
}

static uint32_t encode_channel(TexelFormat it, uint32_t word) {
  if (it.kind == kFloat) return it.channel_size == 2 ? encode_half(as_float(word)) : word;
  bool is_signed = it.kind == kSigned;
  int64_t most = largest(it);
  if (it.as_integer)
    return is_signed ? clamp((int64_t)(int32_t)word, -most - 1, most) : min((int64_t)word, most);
  double number = as_float(word);
  return isnan(number) ? 0 : (int64_t)rint(clamp(number, is_signed ? -1.0 : 0.0, 1.0) * most);
}

static float from_srgb(double value) {
  return value <= 0.04045 ? value / 12.92 : pow((value + 0.055) / 1.055, 2.4);
}

// `index` counts along the rows of a compressed block.
static Texel decode_texel(TexelFormat it, IN_MEMORY const char* element, int index) {
  Texel found = {{0, 0, 0, 0}};
  if (it.compression) {
    Colour colour = decompress(it, element, index);
    for (int i = 0; i < 4; i++) found.word[i] = as_uint(colour.channel[i]);
  } else {
    for (int i = 0; i < it.channels; i++)
      found.word[i] = decode_channel(it, element + i * it.channel_size);
  }
  for (int i = 0; it.is_srgb && i < 3; i++)
    found.word[i] = as_uint(from_srgb(as_float(found.word[i])));
  return found;
}

// For a format that is not compressed. What does not fit is clamped.
static void encode_texel(TexelFormat it, const uint32_t* words, IN_MEMORY char* element) {
  for (int i = 0; i < it.channels; i++) {
    uint32_t bits = encode_channel(it, words[i]);
    for (int byte = 0; byte < it.channel_size; byte++) *element++ = bits >> 8 * byte;
  }
}
