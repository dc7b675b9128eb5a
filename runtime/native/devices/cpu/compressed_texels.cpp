#include "compressed_texels.h"

#include <cstring>
#include <string_view>

#include "numbers.h"

namespace cubinkit {
namespace {

// Reads a block from its lowest bit on.
class Bits {
 public:
  Bits(const char* start, size_t size) { memcpy(&bits_, start, size); }
  int take(int count) {
    int found = at(0, count);
    bits_ >>= count;
    return found;
  }
  int at(int first, int count) const { return uint32_t(bits_ >> first) & ((1u << count) - 1); }

 private:
  unsigned __int128 bits_ = 0;
};

int with_sign(int value, int bits) {
  return int32_t(uint32_t(value) << (32 - bits)) >> (32 - bits);
}

// BC1 to BC5: two ends, and for each texel a step on the line between them.

Colour small_colour(const char* block, int index, bool may_be_clear) {
  Bits bits(block, 8);
  int first = bits.take(16), second = bits.take(16), step = bits.at(2 * index, 2);
  int steps = may_be_clear && first <= second ? 2 : 3;
  if (step > steps) return {};
  int far = step < 2 ? step * steps : step - 1;
  auto channel = [&](int shift, int most) {
    int sum = (first >> shift & most) * (steps - far) + (second >> shift & most) * far;
    return sum / float(most * steps);
  };
  return {channel(11, 31), channel(5, 63), channel(0, 31), 1};
}

float small_channel(const char* block, int index, bool is_signed) {
  Bits bits(block, 8);
  int first = bits.take(8), second = bits.take(8), step = bits.at(3 * index, 3);
  if (is_signed) first = with_sign(first, 8), second = with_sign(second, 8);
  int steps = first > second ? 7 : 5, most = is_signed ? 127 : 255;
  if (step > steps) return step == 7 ? 1 : -int(is_signed);
  int far = step < 2 ? step * steps : step - 1;
  int sum = std::max(first, -most) * (steps - far) + std::max(second, -most) * far;
  return sum / float(most * steps);
}

// BC6H and BC7: up to three subsets of the texels, each with a line of its own.

// For each partition, the subset of each texel, in one bit or in two.
constexpr uint16_t kTwoSubsets[] = {
    0xcccc, 0x8888, 0xeeee, 0xecc8, 0xc880, 0xfeec, 0xfec8, 0xec80, 0xc800, 0xffec, 0xfe80,
    0xe800, 0xffe8, 0xff00, 0xfff0, 0xf000, 0xf710, 0x008e, 0x7100, 0x08ce, 0x008c, 0x7310,
    0x3100, 0x8cce, 0x088c, 0x3110, 0x6666, 0x366c, 0x17e8, 0x0ff0, 0x718e, 0x399c, 0xaaaa,
    0xf0f0, 0x5a5a, 0x33cc, 0x3c3c, 0x55aa, 0x9696, 0xa55a, 0x73ce, 0x13c8, 0x324c, 0x3bdc,
    0x6996, 0xc33c, 0x9966, 0x0660, 0x0272, 0x04e4, 0x4e40, 0x2720, 0xc936, 0x936c, 0x39c6,
    0x639c, 0x9336, 0x9cc6, 0x817e, 0xe718, 0xccf0, 0x0fcc, 0x7744, 0xee22};
constexpr uint32_t kThreeSubsets[] = {
    0xaa685050, 0x6a5a5040, 0x5a5a4200, 0x5450a0a8, 0xa5a50000, 0xa0a05050, 0x5555a0a0, 0x5a5a5050,
    0xaa550000, 0xaa555500, 0xaaaa5500, 0x90909090, 0x94949494, 0xa4a4a4a4, 0xa9a59450, 0x2a0a4250,
    0xa5945040, 0x0a425054, 0xa5a5a500, 0x55a0a0a0, 0xa8a85454, 0x6a6a4040, 0xa4a45000, 0x1a1a0500,
    0x0050a4a4, 0xaaa59090, 0x14696914, 0x69691400, 0xa08585a0, 0xaa821414, 0x50a4a450, 0x6a5a0200,
    0xa9a58000, 0x5090a0a8, 0xa8a09050, 0x24242424, 0x00aa5500, 0x24924924, 0x24499224, 0x50a50a50,
    0x500aa550, 0xaaaa4444, 0x66660000, 0xa5a0a5a0, 0x50a050a0, 0x69286928, 0x44aaaa44, 0x66666600,
    0xaa444444, 0x54a854a8, 0x95809580, 0x96969600, 0xa85454a8, 0x80959580, 0xaa141414, 0x96960000,
    0xaaaa1414, 0xa05050a0, 0xa0a5a5a0, 0x96000000, 0x40804080, 0xa9a8a9a8, 0xaaaaaa44, 0x2a4a5254};
// A subset's anchor is the texel whose step has one bit less. The first subset's is texel 0. These
// have a digit for each partition: for the second of two subsets, and the second and third of
// three.
constexpr std::string_view kAnchors[] = {
    "fffffffffffffffff282288f28228822ff6828ff28222ff66268ff22fffff22f",
    "33ff83ff88666533338f336a588685ff8f356a8ff3f5ffff3f55585a5a8dfc33",
    "f883ff38fffffff8f8f3f8f83f6affa8f3faa89a6f8f3668f3ffffffffff3ff8"};

int digit(char letter) { return letter <= '9' ? letter - '0' : letter - 'a' + 10; }

struct Partition {
  int subsets, number;

  int subset_of(int index) const {
    if (subsets == 3) return kThreeSubsets[number] >> 2 * index & 3;
    return subsets == 2 && kTwoSubsets[number] >> index & 1;
  }

  // How far a texel is along its line, in 64ths. The steps have `width` bits, from `start` on.
  int weight(const Bits& bits, int start, int width, int index) const {
    uint32_t anchors = 1;
    for (int i = 1; i < subsets; i++) anchors |= 1 << digit(kAnchors[subsets + i - 3][number]);
    int first = start + width * index - std::popcount(anchors & ((1u << index) - 1));
    int step = bits.at(first, width - (anchors >> index & 1)), steps = (1 << width) - 1;
    return (64 * step + steps / 2) / steps;
  }
};

int between(int first, int second, int weight) {
  return (first * (64 - weight) + second * weight + 32) >> 6;
}

// The widths of a mode's fields. The ends may have one more low bit, each its own or one for both.
struct Bc7Mode {
  int subsets, partition, rotation, selection, colour, alpha, own, shared, step, second_step;
};
constexpr Bc7Mode kBc7Modes[] = {{3, 4, 0, 0, 4, 0, 1, 0, 3, 0}, {2, 6, 0, 0, 6, 0, 0, 1, 3, 0},
                                 {3, 6, 0, 0, 5, 0, 0, 0, 2, 0}, {2, 6, 0, 0, 7, 0, 1, 0, 2, 0},
                                 {1, 0, 2, 1, 5, 6, 0, 0, 2, 3}, {1, 0, 2, 0, 7, 8, 0, 0, 2, 2},
                                 {1, 0, 0, 0, 7, 7, 1, 0, 4, 0}, {2, 6, 0, 0, 5, 5, 1, 0, 2, 0}};

Colour bc7(const char* block, int index) {
  if (!block[0]) return {};
  Bits bits(block, 16);
  int number = std::countr_zero(uint8_t(block[0]));
  const Bc7Mode& mode = kBc7Modes[number];
  bits.take(number + 1);
  Partition partition = {mode.subsets, bits.take(mode.partition)};
  int rotation = bits.take(mode.rotation), selection = bits.take(mode.selection);
  int subset = partition.subset_of(index), count = 2 * mode.subsets;
  int low_bits = count * (3 * mode.colour + mode.alpha), extra = mode.own + mode.shared;
  int steps = low_bits + count * mode.own + mode.subsets * mode.shared;
  auto end = [&](int channel, int side) {
    int width = channel < 3 ? mode.colour : mode.alpha, which = 2 * subset + side;
    if (!width) return 255;
    int value = bits.at(channel * count * mode.colour + which * width, width) << extra |
                bits.at(low_bits + (mode.own ? which : subset), extra);
    value <<= 8 - width - extra;
    return value | value >> (width + extra);
  };
  int weights[2];
  weights[0] = weights[1] = partition.weight(bits, steps, mode.step, index);
  if (mode.second_step)
    weights[!selection] =
        partition.weight(bits, steps + 16 * mode.step - 1, mode.second_step, index);
  Colour found;
  for (int i = 0; i < 4; i++) found[i] = between(end(i, 0), end(i, 1), weights[i == 3]) / 255.0f;
  if (rotation) std::swap(found[3], found[rotation - 1]);
  return found;
}

// The fields that follow a mode's number. Each is a channel, one of the ends w to z, and the first
// and last of the bits that it holds.
struct Bc6Mode {
  int number;
  std::string_view fields;
};
// clang-format off
constexpr Bc6Mode kBc6Modes[] = {
    {0, "gy44 by44 bz44 rw09 gw09 bw09 rx04 gz44 gy03 gx04 bz00 gz03 bx04 bz11 by03 ry04 bz22 rz04 bz33"},
    {1, "gy55 gz45 rw06 bz01 by44 gw06 by55 bz22 gy44 bw06 bz33 bz54 rx05 gy03 gx05 gz03 bx05 by03 ry05 rz05"},
    {2, "rw09 gw09 bw09 rx04 rwaa gy03 gx03 gwaa bz00 gz03 bx03 bwaa bz11 by03 ry04 bz22 rz04 bz33"},
    {6, "rw09 gw09 bw09 rx03 rwaa gz44 gy03 gx04 gwaa gz03 bx03 bwaa bz11 by03 ry03 bz00 bz22 rz03 gy44 bz33"},
    {10, "rw09 gw09 bw09 rx03 rwaa by44 gy03 gx03 gwaa bz00 gz03 bx04 bwaa by03 ry03 bz12 rz03 bz43"},
    {14, "rw08 by44 gw08 gy44 bw08 bz44 rx04 gz44 gy03 gx04 bz00 gz03 bx04 bz11 by03 ry04 bz22 rz04 bz33"},
    {18, "rw07 gz44 by44 gw07 bz22 gy44 bw07 bz34 rx05 gy03 gx04 bz00 gz03 bx04 bz11 by03 ry05 rz05"},
    {22, "rw07 bz00 by44 gw07 gy54 bw07 gz55 bz44 rx04 gz44 gy03 gx05 gz03 bx04 bz11 by03 ry04 bz22 rz04 bz33"},
    {26, "rw07 bz11 by44 gw07 by55 gy44 bw07 bz54 rx04 gz44 gy03 gx04 bz00 gz03 bx05 by03 ry04 bz22 rz04 bz33"},
    {30, "rw05 gz44 bz01 by44 gw05 gy55 by55 bz22 gy44 bw05 gz55 bz33 bz54 rx05 gy03 gx05 gz03 bx05 by03 ry05 rz05"},
    {3, "rw09 gw09 bw09 rx09 gx09 bx09"},
    {7, "rw09 gw09 bw09 rx08 rwaa gx08 gwaa bx08 bwaa"},
    {11, "rw09 gw09 bw09 rx07 rwba gx07 gwba bx07 bwba"},
    {15, "rw09 gw09 bw09 rx03 rwfa gx03 gwfa bx03 bwfa"}};
// clang-format on

struct Field {
  int value = 0, width = 0;
};

// An end of so many bits, as one of 16.
int widened(int value, int width, bool is_signed) {
  if (width == 16 || !value) return value;
  int size = std::abs(value), digits = width - is_signed, all = 0xffff >> is_signed;
  size = size >= (1 << digits) - 1 ? all : (size * (all + 1) + (all + 1) / 2) >> digits;
  return value < 0 ? -size : size;
}

Colour bc6(const char* block, int index, bool is_signed) {
  Bits bits(block, 16);
  int number = bits.take(block[0] & 2 ? 5 : 2);
  Colour found = {0, 0, 0, 1};
  auto mode = std::ranges::find(kBc6Modes, number, &Bc6Mode::number);
  if (mode == std::end(kBc6Modes)) return found;
  Field ends[3][4];
  for (size_t at = 0; at < mode->fields.size(); at += 5) {
    std::string_view name = mode->fields.substr(at, 4);
    Field& field = ends[std::string_view("rgb").find(name[0])][name[1] - 'w'];
    int first = digit(name[2]), last = digit(name[3]), step = first <= last ? 1 : -1;
    for (int bit = first; bit != last + step; bit += step)
      field.value |= bits.take(1) << bit, field.width++;
  }
  Partition partition = ends[0][2].width ? Partition{2, bits.take(5)} : Partition{1, 0};
  int subset = partition.subset_of(index);
  int weight = partition.weight(bits, 0, 5 - partition.subsets, index);
  for (int i = 0; i < 3; i++) {
    auto [base, width] = ends[i][0];
    auto end = [&, base = base, width = width](Field it) {
      // A shorter field is a difference from the first.
      if (it.width < width) it.value = (base + with_sign(it.value, it.width)) & ((1 << width) - 1);
      return widened(is_signed ? with_sign(it.value, width) : it.value, width, is_signed);
    };
    int value = between(end(ends[i][2 * subset]), end(ends[i][2 * subset + 1]), weight);
    int size = std::abs(value) * 31 >> (6 - is_signed);
    found[i] = kHalf.decode(size | (value < 0 && size) << 15);
  }
  return found;
}

}  // namespace

Colour decompress(const TexelFormat& format, const char* block, int index) {
  bool is_signed = format.kind == TexelFormat::kSigned;
  auto with_alpha = [&](float alpha) {
    Colour found = small_colour(block + 8, index, false);
    found[3] = alpha;
    return found;
  };
  switch (format.compression) {
    case TexelFormat::kBc1: return small_colour(block, index, true);
    case TexelFormat::kBc2: return with_alpha(Bits(block, 8).at(4 * index, 4) / 15.0f);
    case TexelFormat::kBc3: return with_alpha(small_channel(block, index, false));
    case TexelFormat::kBc4: return {small_channel(block, index, is_signed)};
    case TexelFormat::kBc5:
      return {small_channel(block, index, is_signed), small_channel(block + 8, index, is_signed)};
    case TexelFormat::kBc6: return bc6(block, index, is_signed);
    default: return bc7(block, index);
  }
}

}  // namespace cubinkit
