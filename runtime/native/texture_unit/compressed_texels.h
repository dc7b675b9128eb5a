// The block-compressed formats BC1 to BC7, as the Khronos Data Format Specification has them.
// An `index` counts along the rows of a block.

typedef struct Colour {
  float channel[4];
} Colour;

// What is left of a block, which is read from its lowest bit on.
typedef struct Bits {
  uint64_t low, high;
} Bits;

static Bits bits_of(IN_MEMORY const char* start, int size) {
  IN_MEMORY const uint64_t* words = (IN_MEMORY const uint64_t*)start;
  Bits found = {words[0], size > 8 ? words[1] : 0};
  return found;
}

static uint64_t bits_from(Bits bits, int first) {
  if (first >= 64) return bits.high >> (first - 64);
  return first ? bits.low >> first | bits.high << (64 - first) : bits.low;
}

static int bits_at(Bits bits, int first, int count) {
  return bits_from(bits, first) & ((1u << count) - 1);
}

static int take_bits(Bits* bits, int count) {
  int found = bits_at(*bits, 0, count);
  bits->low = bits_from(*bits, count), bits->high >>= count;
  return found;
}

static int with_sign(int value, int bits) {
  return (int32_t)((uint32_t)value << (32 - bits)) >> (32 - bits);
}

// BC1 to BC5: two ends, and for each texel a step on the line between them.

static Colour small_colour(IN_MEMORY const char* block, int index, bool may_be_clear) {
  Bits bits = bits_of(block, 8);
  int first = take_bits(&bits, 16), second = take_bits(&bits, 16);
  int step = bits_at(bits, 2 * index, 2), steps = may_be_clear && first <= second ? 2 : 3;
  Colour found = {{0, 0, 0, 0}};
  if (step > steps) return found;
  int far = step < 2 ? step * steps : step - 1, shifts[] = {11, 5, 0};
  for (int i = 0; i < 3; i++) {
    int most = i == 1 ? 63 : 31;
    int sum = (first >> shifts[i] & most) * (steps - far) + (second >> shifts[i] & most) * far;
    found.channel[i] = sum / (float)(most * steps);
  }
  found.channel[3] = 1;
  return found;
}

static float small_channel(IN_MEMORY const char* block, int index, bool is_signed) {
  Bits bits = bits_of(block, 8);
  int first = take_bits(&bits, 8), second = take_bits(&bits, 8), step = bits_at(bits, 3 * index, 3);
  if (is_signed) first = with_sign(first, 8), second = with_sign(second, 8);
  int steps = first > second ? 7 : 5, most = is_signed ? 127 : 255;
  if (step > steps) return step == 7 ? 1 : -(int)is_signed;
  int far = step < 2 ? step * steps : step - 1;
  int sum = max(first, -most) * (steps - far) + max(second, -most) * far;
  return sum / (float)(most * steps);
}

// BC6H and BC7: up to three subsets of the texels, each with a line of its own.

// For each partition, the subset of each texel, in one bit or in two.
TABLE uint16_t kTwoSubsets[] = {
    0xcccc, 0x8888, 0xeeee, 0xecc8, 0xc880, 0xfeec, 0xfec8, 0xec80, 0xc800, 0xffec, 0xfe80,
    0xe800, 0xffe8, 0xff00, 0xfff0, 0xf000, 0xf710, 0x008e, 0x7100, 0x08ce, 0x008c, 0x7310,
    0x3100, 0x8cce, 0x088c, 0x3110, 0x6666, 0x366c, 0x17e8, 0x0ff0, 0x718e, 0x399c, 0xaaaa,
    0xf0f0, 0x5a5a, 0x33cc, 0x3c3c, 0x55aa, 0x9696, 0xa55a, 0x73ce, 0x13c8, 0x324c, 0x3bdc,
    0x6996, 0xc33c, 0x9966, 0x0660, 0x0272, 0x04e4, 0x4e40, 0x2720, 0xc936, 0x936c, 0x39c6,
    0x639c, 0x9336, 0x9cc6, 0x817e, 0xe718, 0xccf0, 0x0fcc, 0x7744, 0xee22};
TABLE uint32_t kThreeSubsets[] = {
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
TABLE char kAnchors[3][65] = {"fffffffffffffffff282288f28228822ff6828ff28222ff66268ff22fffff22f",
                              "33ff83ff88666533338f336a588685ff8f356a8ff3f5ffff3f55585a5a8dfc33",
                              "f883ff38fffffff8f8f3f8f83f6affa8f3faa89a6f8f3668f3ffffffffff3ff8"};

static int digit(char letter) { return letter <= '9' ? letter - '0' : letter - 'a' + 10; }

typedef struct Partition {
  int subsets, number;
} Partition;

static int subset_of(Partition it, int index) {
  if (it.subsets == 3) return kThreeSubsets[it.number] >> 2 * index & 3;
  return it.subsets == 2 && kTwoSubsets[it.number] >> index & 1;
}

// How far a texel is along its line, in 64ths. The steps have `width` bits, from `start` on.
static int weight_of(Partition it, Bits bits, int start, int width, int index) {
  uint32_t anchors = 1;
  for (int i = 1; i < it.subsets; i++)
    anchors |= 1 << digit(kAnchors[it.subsets + i - 3][it.number]);
  int first = start + width * index - popcount(anchors & ((1u << index) - 1));
  int step = bits_at(bits, first, width - (anchors >> index & 1)), steps = (1 << width) - 1;
  return (64 * step + steps / 2) / steps;
}

static int between(const int* ends, int weight) {
  return (ends[0] * (64 - weight) + ends[1] * weight + 32) >> 6;
}

// The widths of a mode's fields. The ends may have one more low bit, each its own or one for both.
typedef struct Bc7Mode {
  int subsets, partition, rotation, selection, colour, alpha, own, shared, step, second_step;
} Bc7Mode;
TABLE Bc7Mode kBc7Modes[] = {{3, 4, 0, 0, 4, 0, 1, 0, 3, 0}, {2, 6, 0, 0, 6, 0, 0, 1, 3, 0},
                             {3, 6, 0, 0, 5, 0, 0, 0, 2, 0}, {2, 6, 0, 0, 7, 0, 1, 0, 2, 0},
                             {1, 0, 2, 1, 5, 6, 0, 0, 2, 3}, {1, 0, 2, 0, 7, 8, 0, 0, 2, 2},
                             {1, 0, 0, 0, 7, 7, 1, 0, 4, 0}, {2, 6, 0, 0, 5, 5, 1, 0, 2, 0}};

static Colour bc7(Bits bits, int index) {
  Colour found = {{0, 0, 0, 0}};
  if (!bits_at(bits, 0, 8)) return found;
  int number = 0;
  while (!take_bits(&bits, 1)) number++;
  Bc7Mode mode = kBc7Modes[number];
  Partition partition = {mode.subsets, take_bits(&bits, mode.partition)};
  int rotation = take_bits(&bits, mode.rotation), selection = take_bits(&bits, mode.selection);
  int subset = subset_of(partition, index), count = 2 * mode.subsets;
  int low_bits = count * (3 * mode.colour + mode.alpha), extra = mode.own + mode.shared;
  int steps = low_bits + count * mode.own + mode.subsets * mode.shared, weights[2];
  weights[0] = weights[1] = weight_of(partition, bits, steps, mode.step, index);
  if (mode.second_step)
    weights[!selection] =
        weight_of(partition, bits, steps + 16 * mode.step - 1, mode.second_step, index);
  for (int i = 0; i < 4; i++) {
    int width = i < 3 ? mode.colour : mode.alpha, ends[] = {255, 255};
    for (int side = 0; width && side < 2; side++) {
      int which = 2 * subset + side;
      int value = bits_at(bits, i * count * mode.colour + which * width, width) << extra |
                  bits_at(bits, low_bits + (mode.own ? which : subset), extra);
      value <<= 8 - width - extra;
      ends[side] = value | value >> (width + extra);
    }
    // A rotation exchanges alpha with one of the colours.
    int target = !rotation ? i : i == 3 ? rotation - 1 : i == rotation - 1 ? 3 : i;
    found.channel[target] = between(ends, weights[i == 3]) / 255.0f;
  }
  return found;
}

// The fields that follow a mode's number. Each is a channel, one of the ends w to z, and the first
// and last of the bits that it holds.
enum { kBc6ModeCount = 14, kFieldLength = 5 };
typedef struct Bc6Mode {
  int number;
  char fields[23 * kFieldLength];
} Bc6Mode;
// clang-format off
TABLE Bc6Mode kBc6Modes[kBc6ModeCount] = {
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

typedef struct Field {
  int value, width;
} Field;

// An end of so many bits, as one of 16.
static int widened(int value, int width, bool is_signed) {
  if (width == 16 || !value) return value;
  int size = max(value, -value), digits = width - is_signed, ones = 0xffff >> is_signed;
  size = size >= (1 << digits) - 1 ? ones : (size * (ones + 1) + (ones + 1) / 2) >> digits;
  return value < 0 ? -size : size;
}

static Colour bc6(Bits bits, int index, bool is_signed) {
  int number = take_bits(&bits, bits.low & 2 ? 5 : 2), mode = 0;
  Colour found = {{0, 0, 0, 1}};
  while (kBc6Modes[mode].number != number)
    if (++mode == kBc6ModeCount) return found;
  Field fields[3][4] = {{{0, 0}}};
  for (int at = 0; kBc6Modes[mode].fields[at]; at += kFieldLength) {
    char name[4];
    for (int i = 0; i < 4; i++) name[i] = kBc6Modes[mode].fields[at + i];
    Field* field = &fields[name[0] == 'r' ? 0 : name[0] == 'g' ? 1 : 2][name[1] - 'w'];
    int first = digit(name[2]), last = digit(name[3]), step = first <= last ? 1 : -1;
    for (int bit = first; bit != last + step; bit += step)
      field->value |= take_bits(&bits, 1) << bit, field->width++;
  }
  Partition partition = {1, 0};
  if (fields[0][2].width) partition.subsets = 2, partition.number = take_bits(&bits, 5);
  int subset = subset_of(partition, index);
  int weight = weight_of(partition, bits, 0, 5 - partition.subsets, index);
  for (int i = 0; i < 3; i++) {
    int base = fields[i][0].value, width = fields[i][0].width, ends[2];
    for (int side = 0; side < 2; side++) {
      Field it = fields[i][2 * subset + side];
      // A shorter field is a difference from the first.
      if (it.width < width) it.value = (base + with_sign(it.value, it.width)) & ((1 << width) - 1);
      ends[side] = widened(is_signed ? with_sign(it.value, width) : it.value, width, is_signed);
    }
    int value = between(ends, weight), size = max(value, -value) * 31 >> (6 - is_signed);
    found.channel[i] = decode_half(size | (value < 0 && size) << 15);
  }
  return found;
}

static Colour decompress(TexelFormat format, IN_MEMORY const char* block, int index) {
  bool is_signed = format.kind == kSigned;
  Colour found = {{0, 0, 0, 0}};
  switch (format.compression) {
    case kBc1: return small_colour(block, index, true);
    case kBc2:
    case kBc3:
      found = small_colour(block + 8, index, false);
      found.channel[3] = format.compression == kBc2
                             ? bits_at(bits_of(block, 8), 4 * index, 4) / 15.0f
                             : small_channel(block, index, false);
      return found;
    case kBc4:
    case kBc5:
      for (int i = 0; i < format.channels; i++)
        found.channel[i] = small_channel(block + 8 * i, index, is_signed);
      return found;
    case kBc6: return bc6(bits_of(block, 16), index, is_signed);
    default: return bc7(bits_of(block, 16), index);
  }
}
