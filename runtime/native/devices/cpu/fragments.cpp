// The same bits as `matrices.cpp` gives, from vectors of singles. A vector is a row of the result,
// with the even columns first. In the range that is allowed here, a product is exact in a single
// unless it is too small to count, and a sum fits in a word.
#include <cstring>

#include "matrices.h"
#include "numbers.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

// Vectors pass only between functions that are inlined.
#pragma GCC diagnostic ignored "-Wpsabi"
#define PART [[gnu::always_inline]] inline
#define UNROLLED _Pragma("GCC unroll 16")
#define IN_FOURS _Pragma("GCC unroll 4")
#ifdef __x86_64__
#define CLONED [[gnu::target_clones("default", "arch=x86-64-v3", "arch=x86-64-v4")]]
#else
#define CLONED
#endif

namespace cubinkit::matrices {
namespace {

constexpr int kLanes = 8, kParts = kWarpSize / kLanes, kRows = 16;
// A register holds four words of each row of A, or of each column of B. They are a group of depths.
constexpr int kWords = 4, kMaxGroups = 2;
constexpr int kWidestFactor = 50, kWidestSum = 2 * kWidestFactor;
constexpr int kBias = 127, kFraction = 23, kSign = INT32_MIN, kExponent = 0xff << kFraction;
// Powers lie where a single's high half has its exponent. Two factors' biases add up to a single's.
constexpr int kPowerShift = kFraction - 16, kLeftBias = 63, kRightBias = kBias - kLeftBias;

using Words = int32_t __attribute__((vector_size(4 * kLanes)));
using Unsigned = uint32_t __attribute__((vector_size(4 * kLanes)));
using Shorts = int16_t __attribute__((vector_size(4 * kLanes)));
using Singles = float __attribute__((vector_size(4 * kLanes)));

template <class T>
PART T load(const void* place) {
  T value;
  memcpy(&value, place, sizeof value);
  return value;
}

template <class T>
PART T larger(const T& x, const T& y) {
  return x > y ? x : y;
}

PART Words size_of(const Words& x) { return x < 0 ? -x : x; }
PART Words cut(const Singles& x) { return __builtin_convertvector(x, Words); }
constexpr int two_to(int power) { return (power + kBias) << kFraction; }

PART Shorts as_powers(int power) { return Shorts{} + int16_t(power * (1 << kPowerShift)); }

PART bool any(const Words& flags) {
  using Longs = uint64_t __attribute__((vector_size(4 * kLanes)));
  Longs all = Longs(flags);
  return all[0] | all[1] | all[2] | all[3];
}

[[maybe_unused]] void widen_slowly(const void* halves, float* singles, int count) {
  for (int at = 0; at < count; at++)
    singles[at] = kHalf.decode(load<uint16_t>(static_cast<const char*>(halves) + 2 * at));
}

#if defined(__x86_64__)
[[gnu::target("f16c")]] void widen_with_f16c(const void* halves, float* singles, int count) {
#pragma GCC unroll 8
  for (int at = 0; at < count / kLanes; at++)
    _mm256_storeu_ps(singles + kLanes * at,
                     _mm256_cvtph_ps(_mm_loadu_si128(static_cast<const __m128i*>(halves) + at)));
}

PART void widen(const void* halves, float* singles, int count) {
  (__builtin_cpu_supports("avx2") ? widen_with_f16c : widen_slowly)(halves, singles, count);
}
#elif defined(__aarch64__)
PART void widen(const void* halves, float* singles, int count) {
  for (int at = 0; at < count; at++)
    singles[at] = load<__fp16>(static_cast<const char*>(halves) + 2 * at);
}
#else
constexpr auto widen = widen_slowly;
#endif

// A half's worth of an exponent for each element, and for TF32 a half that counts for nothing.
PART Words powers_of(const Words& words, Format format, int bias, Shorts& widest) {
  Shorts halves = Shorts(format == kTf32 ? words & ~0xffff : words), found;
  if (format == kF16) {
    Shorts field = (halves & 0x7c00) >> (10 - kPowerShift);
    widest = larger(widest, field + as_powers(kWidestFactor - 30));
    found = larger(field, as_powers(1)) - as_powers(15);
    found = (halves & 0x7fff) == 0 ? as_powers(kZeroExponent) : found;
  } else {
    found = larger(halves & 0x7f80, as_powers(1)) - as_powers(kBias);
    widest = larger(widest, found);
  }
  return Words(found + as_powers(bias));
}

PART void decode(const uint32_t* words, Format format, float* values) {
  if (format == kF16) return widen(words, values, 2 * kWarpSize);
  uint32_t bits[2 * kWarpSize];
  if (format == kTf32) {
    for (int at = 0; at < kWarpSize; at++) bits[at] = words[at] & ~0x1fff;
    memcpy(values, bits, sizeof bits / 2);
    return;
  }
  for (int at = 0; at < kWarpSize; at++)
    bits[2 * at] = words[at] << 16, bits[2 * at + 1] = words[at] & ~0xffff;
  memcpy(values, bits, sizeof bits);
}

// From a register of B, a vector of each of a column's words.
PART void transpose(const uint32_t* source, Words (&columns)[kWords]) {
  Words pairs[kParts];
  UNROLLED for (int at : {0, 2}) {
    Words x = load<Words>(source + at * kLanes), y = load<Words>(source + (at + 1) * kLanes);
    pairs[at] = PICK(x, y, 0, 8, 1, 9, 4, 12, 5, 13);
    pairs[at + 1] = PICK(x, y, 2, 10, 3, 11, 6, 14, 7, 15);
  }
  UNROLLED for (int at : {0, 1}) {
    Words x = pairs[at], y = pairs[at + 2];
    columns[2 * at] = PICK(x, y, 0, 1, 8, 9, 4, 5, 12, 13);
    columns[2 * at + 1] = PICK(x, y, 2, 3, 10, 11, 6, 7, 14, 15);
  }
}

PART int depth_of(Format format) { return format == kTf32 ? kWords : 2 * kWords; }

PART bool is_usual(const Settings& it) {
  int depth = depth_of(it.a);
  bool depths =
      it.k % depth == 0 && it.k <= kMaxGroups * depth && (it.fused == depth || it.fused == it.k);
  return depths && it.kept_bits >= kFraction && it.kept_bits <= kFraction + 2;
}

// `kEach` elements lie in a word. A step sums the products of `kFused` groups.
template <int kEach, int kFused>
class Step {
  static constexpr size_t kDepth = kWords * kEach;
  const float* left_;
  const int32_t* left_powers_;
  Singles right_[kFused * kDepth];
  Shorts right_powers_[kFused * kWords];

  // The exponent of the largest of a row's terms, in its place in a single.
  PART Words top_of(size_t row, const Singles& sum) const {
    Shorts top = {};
    UNROLLED for (size_t at = 0; at < kFused * kWords; at++) {
      int32_t own = left_powers_[(at / kWords * kRows + row) * kWords + at % kWords];
      Shorts power = Shorts(Words{} + own) + right_powers_[at];
      top = at ? larger(top, power) : power;
    }
    if (kEach == 2) top = larger(top, Shorts(Words(top) << 16));
    return larger(Words(top), Words(sum) & kExponent) & kExponent;
  }

  PART Words total_of(size_t row, const Singles& scale) const {
    Unsigned total = {};
    UNROLLED for (size_t at = 0; at < kFused * kDepth; at++) {
      float own = left_[(at / kDepth * kRows + row) * kDepth + at % kDepth];
      total += Unsigned(cut(own * right_[at] * scale));
    }
    return Words(total);
  }

 public:
  PART Step(const Fragment& left, const Fragment& right, size_t first)
      : left_(&left.values[first * kRows * kDepth]),
        left_powers_(&left.powers[first * kRows * kWords]) {
    UNROLLED for (size_t at = 0; at < kFused * kDepth; at++) right_[at] =
        load<Singles>(&right.values[(first * kDepth + at) * kLanes]);
    UNROLLED for (size_t at = 0; at < kFused * kWords; at++) right_powers_[at] =
        load<Shorts>(&right.powers[(first * kWords + at) * kLanes]);
  }

  PART void add_to(Singles (&sums)[kRows], int kept_bits, Words& lowest, Words& highest) const {
    Singles scales[kRows];
    Words totals[kRows];
    IN_FOURS for (size_t row = 0; row < kRows; row++) {
      Words top = top_of(row, sums[row]);
      lowest = top < lowest ? top : lowest, highest = larger(top, highest);
      top = larger(top, Words{} + two_to(-kWidestSum));
      scales[row] = Singles(uint32_t(two_to(kept_bits)) + two_to(0) - Unsigned(top));
    }
    IN_FOURS for (size_t row = 0; row < kRows; row++) {
      Words total = total_of(row, scales[row]), own = cut(sums[row] * scales[row]);
      if (kFused * kDepth > 8) highest |= (size_of(total) > INT32_MAX - size_of(own)) & kExponent;
      totals[row] = Words(Unsigned(total) + Unsigned(own));
    }
    IN_FOURS for (size_t row = 0; row < kRows; row++) {
      // Without the bit that follows the 24 highest, rounding to nearest is towards zero.
      Words size = size_of(totals[row]);
      Unsigned unit = 2 * uint32_t(two_to(0)) - Unsigned(scales[row]);
      sums[row] = __builtin_convertvector(size & ~(size >> 24), Singles) *
                  Singles(Words(unit) | (totals[row] & kSign));
    }
  }
};

PART bool has_tiny(const void* singles, int count, int least) {
  Words found = {};
  for (int at = 0; at < count; at += kLanes) {
    Words bits = load<Words>(static_cast<const float*>(singles) + at) & ~kSign;
    found |= (bits != 0) & (bits < two_to(least));
  }
  return any(found);
}

// Two rows are two halves of two registers.
PART void swap_halves(const Words& x, const Words& y, void* lows, void* highs) {
  Words low = PICK(x, y, 0, 1, 2, 3, 8, 9, 10, 11), high = PICK(x, y, 4, 5, 6, 7, 12, 13, 14, 15);
  memcpy(lows, &low, sizeof low), memcpy(highs, &high, sizeof high);
}

template <int kEach, int kFused>
PART bool multiply_as(Sums& words, const Fragment& left, const Fragment& right,
                      const Settings& it) {
  Singles sums[kRows];
  Words lowest = Words{} + kExponent, highest = {};
  auto place = [&](int row, int odd) { return &words[row / 8 * 2 + odd][row % 8 * kWords]; };
  UNROLLED for (int row = 0; row < kRows; row += 2) swap_halves(
      load<Words>(place(row, 0)), load<Words>(place(row, 1)), &sums[row], &sums[row + 1]);
  for (int group = 0; group < it.k / (kWords * kEach); group += kFused)
    Step<kEach, kFused>(left, right, group).add_to(sums, it.kept_bits, lowest, highest);
  if (any(highest > two_to(kWidestSum))) return false;
  // Where all the terms of a sum are tiny, it is right only if they are zeros.
  if (any(lowest < two_to(-kWidestSum)) && (has_tiny(words, kRows * kLanes, -kWidestSum) ||
                                            has_tiny(left.values, kRows * it.k, -kWidestFactor) ||
                                            has_tiny(right.values, kLanes * it.k, -kWidestFactor)))
    return false;
  UNROLLED for (int row = 0; row < kRows; row += 2)
      swap_halves(Words(sums[row]), Words(sums[row + 1]), place(row, 0), place(row, 1));
  return true;
}

// Tiles are mostly padding when the matrices are small. Zeros leave a sum as it is, unless it is
// so small that their exponents count.
PART bool is_left_by_zeros(const Sums& words) {
  Words refused = {};
  for (int at = 0; at < kRows * kLanes; at += kLanes) {
    Words bits = load<Words>(&words[at / kWarpSize][at % kWarpSize]), size = bits & ~kSign;
    refused |= (bits != 0) & ((size < two_to(kZeroExponent + kWidestFactor)) | (size >= kExponent));
  }
  return !any(refused);
}

PART bool are_zeros(const Fragment& it, Format format, int count) {
  Words found = {};
  for (int at = 0; at < count * kWarpSize; at += kLanes)
    found |= load<Words>(&it.words[at / kWarpSize][at % kWarpSize]);
  return !any(found & (format == kTf32 ? 0x7fffe000 : 0x7fff7fff));
}

CLONED void read_left(Fragment& it, Format format, int groups) {
  Shorts widest = {};
  if ((it.is_quick = it.is_zero = are_zeros(it, format, 2 * groups))) return;
  for (int at = 0; at < 2 * groups; at++) {
    decode(it.words[at], format, &it.values[at * 8 * depth_of(format)]);
    UNROLLED for (int lane = 0; lane < kWarpSize; lane += kLanes) {
      Words powers = powers_of(load<Words>(&it.words[at][lane]), format, kLeftBias, widest);
      memcpy(&it.powers[at * kWarpSize + lane], &powers, sizeof powers);
    }
  }
  it.is_quick = !any(Words(widest > as_powers(kWidestFactor)));
}

CLONED void read_right(Fragment& it, Format format, int groups) {
  Shorts widest = {};
  if ((it.is_quick = it.is_zero = are_zeros(it, format, groups))) return;
  for (int group = 0; group < groups; group++) {
    Words columns[kWords];
    uint32_t by_depth[kWarpSize];
    transpose(it.words[group], columns);
    UNROLLED for (int word = 0; word < kWords; word++) {
      Words powers = powers_of(columns[word], format, kRightBias, widest);
      memcpy(&it.powers[group * kWarpSize + word * kLanes], &powers, sizeof powers);
      Shorts x = Shorts(columns[word]);
      if (format != kTf32) x = PICK(x, x, 0, 2, 4, 6, 8, 10, 12, 14, 1, 3, 5, 7, 9, 11, 13, 15);
      memcpy(&by_depth[word * kLanes], &x, sizeof x);
    }
    decode(by_depth, format, &it.values[group * kLanes * depth_of(format)]);
  }
  it.is_quick = !any(Words(widest > as_powers(kWidestFactor)));
}

CLONED bool multiply(Sums& sums, const Fragment& left, const Fragment& right, const Settings& it) {
  if (left.is_zero || right.is_zero) return is_left_by_zeros(sums);
  if (it.a == kTf32)
    return it.fused == kWords ? multiply_as<1, 1>(sums, left, right, it)
                              : multiply_as<1, 2>(sums, left, right, it);
  return it.fused == 2 * kWords ? multiply_as<2, 1>(sums, left, right, it)
                                : multiply_as<2, 2>(sums, left, right, it);
}

}  // namespace

int groups_of(const Settings& it) { return it.k / depth_of(it.a); }

bool has_fragments(const Settings& it) {
  bool shape =
      it.m == kRows && it.n == kLanes && it.a_layout == kFragments && it.b_layout == kFragments;
  return shape && it.a <= kTf32 && it.b == it.a && it.result == kF32 && !it.negate && is_usual(it);
}

void unpack(Fragment& fragment, const Settings& it, uint32_t is_right) {
  (is_right ? read_right : read_left)(fragment, it.a, groups_of(it));
}

bool multiply_quickly(Sums& sums, const Fragment& left, const Fragment& right, const Settings& it) {
  return left.is_quick && right.is_quick && multiply(sums, left, right, it);
}

}  // namespace cubinkit::matrices
