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
using Quad = int32_t __attribute__((vector_size(4 * kWords)));

#ifdef __clang__
#define PICK(x, y, ...) __builtin_shufflevector(x, y, __VA_ARGS__)
#else
#define PICK(x, y, ...) __builtin_shuffle(x, y, decltype(+x){__VA_ARGS__})
#endif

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

// `kEach` elements lie in a word. A step sums the products of `kFused` groups.
template <Format kFormat, int kFused>
class Product {
  static constexpr int kEach = kFormat == kTf32 ? 1 : 2, kDepth = kWords * kEach;

 public:
  PART bool multiply(Row* rows, const Settings& it) {
    int groups = it.k / kDepth;
    for (int group = 0; group < groups; group++) {
      read_left(&rows[2 * group], group);
      read_right(rows[2 * groups + group], group);
    }
    const Row* addends = rows + 3 * groups;
    UNROLLED for (int row = 0; row < kRows; row++) {
      const Row* pair = addends + row / 8 * 2;
      int at = row % 8 * kWords;
      Quad even = load<Quad>(&pair[0].words[at]), odd = load<Quad>(&pair[1].words[at]);
      sums_[row] =
          Singles(Words{even[0], even[1], even[2], even[3], odd[0], odd[1], odd[2], odd[3]});
    }
    for (int group = 0; group < groups; group += kFused) add_terms(group, it.kept_bits);
    if (any(Words(widest_ > as_powers(kWidestFactor)) | (highest_ > two_to(kWidestSum))))
      return false;
    if (any(lowest_ < two_to(-kWidestSum)) && has_tiny_numbers(addends, groups)) return false;
    UNROLLED for (int row = 0; row < kRows; row += 2) {
      Words x = Words(sums_[row]), y = Words(sums_[row + 1]);
      Words both[] = {PICK(x, y, 0, 1, 2, 3, 8, 9, 10, 11), PICK(x, y, 4, 5, 6, 7, 12, 13, 14, 15)};
      for (int odd : {0, 1})
        memcpy(&rows[row / 8 * 2 + odd].words[row % 8 * kWords], &both[odd], sizeof x);
    }
    return true;
  }

 private:
  PART Words powers(const Words& words, int bias) {
    Shorts halves = Shorts(kFormat == kTf32 ? words & ~0xffff : words), found;
    if constexpr (kFormat == kF16) {
      Shorts field = (halves & 0x7c00) >> (10 - kPowerShift);
      widest_ = larger(widest_, field + as_powers(kWidestFactor - 30));
      found = larger(field, as_powers(1)) - as_powers(15);
      found = (halves & 0x7fff) == 0 ? as_powers(kZeroExponent) : found;
    } else {
      found = larger(halves & 0x7f80, as_powers(1)) - as_powers(kBias);
      widest_ = larger(widest_, found);
    }
    return Words(found + as_powers(bias));
  }

  PART static Singles element(const Words& words, int index) {
    return Singles(kFormat == kTf32 ? words & ~0x1fff : index ? words & ~0xffff : words << 16);
  }

  // A half's neighbour follows it. Those of other formats lie a whole register's worth apart.
  PART static int place_of(int word, int index) {
    return kFormat == kF16 ? 2 * word + index : index * kRows * kWords + word;
  }

  PART void read_left(const Row* pair, int group) {
    UNROLLED for (int part = 0; part < 2 * kParts; part++) {
      Words words = load<Words>(&pair[part / kParts].words[part % kParts * kLanes]);
      Words found = powers(words, kLeftBias);
      memcpy(&left_powers_[group][part * kLanes], &found, sizeof found);
      for (int index = 0; index < kEach && kFormat != kF16; index++) {
        Singles values = element(words, index);
        memcpy(&left_[group][place_of(part * kLanes, index)], &values, sizeof values);
      }
    }
    for (int half = 0; half < 2 && kFormat == kF16; half++)
      widen(&pair[half], &left_[group][half * 2 * kWarpSize], 2 * kWarpSize);
  }

  PART void read_right(const Row& row, int group) {
    Words parts[kParts], pairs[kParts], apart[kWords];
    UNROLLED for (int part = 0; part < kParts; part++) parts[part] =
        load<Words>(&row.words[part * kLanes]);
    UNROLLED for (int at : {0, 2}) {
      pairs[at] = PICK(parts[at], parts[at + 1], 0, 8, 1, 9, 4, 12, 5, 13);
      pairs[at + 1] = PICK(parts[at], parts[at + 1], 2, 10, 3, 11, 6, 14, 7, 15);
    }
    UNROLLED for (int word = 0; word < kWords; word++) {
      Words x = pairs[word / 2], y = pairs[word / 2 + 2];
      Words words =
          word % 2 ? PICK(x, y, 2, 3, 10, 11, 6, 7, 14, 15) : PICK(x, y, 0, 1, 8, 9, 4, 5, 12, 13);
      right_powers_[group][word] = Shorts(powers(words, kRightBias));
      Shorts halves = Shorts(words);
      apart[word] =
          Words(PICK(halves, halves, 0, 2, 4, 6, 8, 10, 12, 14, 1, 3, 5, 7, 9, 11, 13, 15));
      for (int index = 0; index < kEach && kFormat != kF16; index++)
        right_[group][kEach * word + index] = element(words, index);
    }
    if (kFormat == kF16) widen(apart, reinterpret_cast<float*>(right_[group]), kDepth * kLanes);
  }

  // The exponent of the largest of a row's terms, in its place in a single.
  PART Words top_of(int row, int first) const {
    Shorts top = {};
    UNROLLED for (int at = 0; at < kFused * kWords; at++) {
      int group = first + at / kWords, word = at % kWords;
      Shorts left = Shorts(Words{} + left_powers_[group][row * kWords + word]);
      Shorts sum = left + right_powers_[group][word];
      top = at ? larger(top, sum) : sum;
    }
    if (kEach == 2) top = larger(top, Shorts(Words(top) << 16));
    return larger(Words(top), Words(sums_[row]) & kExponent) & kExponent;
  }

  PART void add_terms(int first, int kept_bits) {
    Words lowest = lowest_, highest = highest_;
    Singles scales[kRows];
    UNROLLED for (int row = 0; row < kRows; row++) {
      Words top = top_of(row, first);
      lowest = top < lowest ? top : lowest, highest = larger(top, highest);
      top = larger(top, Words{} + two_to(-kWidestSum));
      scales[row] = Singles(uint32_t(two_to(kept_bits)) + two_to(0) - Unsigned(top));
    }
    Words totals[kRows];
    for (int row = 0; row < kRows; row++) {
      Words total = {}, own = cut(sums_[row] * scales[row]);
      UNROLLED for (int at = 0; at < kFused * kDepth; at++) {
        int group = first + at / kDepth, depth = at % kDepth;
        float left = left_[group][place_of(row * kWords + depth / kEach, depth % kEach)];
        Words term = cut(left * right_[group][depth] * scales[row]);
        total = Words(Unsigned(total) + Unsigned(term));
      }
      if (kFused * kDepth > 8) highest |= (size_of(total) > INT32_MAX - size_of(own)) & kExponent;
      totals[row] = Words(Unsigned(total) + Unsigned(own));
    }
    UNROLLED for (int row = 0; row < kRows; row++) {
      // Without the bit that follows the 24 highest, rounding to nearest is towards zero.
      Words size = size_of(totals[row]);
      Unsigned unit = 2 * uint32_t(two_to(0)) - Unsigned(scales[row]);
      sums_[row] = __builtin_convertvector(size & ~(size >> 24), Singles) *
                   Singles(Words(unit) | (totals[row] & kSign));
    }
    lowest_ = lowest, highest_ = highest;
  }

  // Where all the terms of a sum are tiny, it is right only if they are zeros.
  PART bool has_tiny_numbers(const Row* addends, int groups) const {
    Words found = {};
    auto look = [&](const void* start, size_t size, int least) __attribute__((always_inline)) {
      for (size_t at = 0; at < size; at += sizeof found) {
        Words bits = load<Words>(static_cast<const char*>(start) + at) & ~kSign;
        found |= (bits != 0) & (bits < two_to(least));
      }
    };
    for (int row = 0; row < 4; row++) look(&addends[row], sizeof addends->words, -kWidestSum);
    look(left_, groups * sizeof *left_, -kWidestFactor);
    look(right_, groups * sizeof *right_, -kWidestFactor);
    return any(found);
  }

  alignas(Singles) float left_[kMaxGroups][kRows * kDepth];
  alignas(Singles) int32_t left_powers_[kMaxGroups][kRows * kWords];
  Singles right_[kMaxGroups][kDepth], sums_[kRows];
  Shorts right_powers_[kMaxGroups][kWords], widest_ = {};
  Words lowest_ = Words{} + kExponent, highest_ = {};
};

template <Format kFormat>
PART bool multiply_as(Row* rows, const Settings& it) {
  int depth = kFormat == kTf32 ? kWords : 2 * kWords;
  if (it.k % depth || it.k > kMaxGroups * depth || (it.fused != depth && it.fused != it.k))
    return false;
  Product<kFormat, 1> apart;
  Product<kFormat, 2> fused;
  return it.fused == depth ? apart.multiply(rows, it) : fused.multiply(rows, it);
}

bool is_usual(const Settings& it) {
  bool shape =
      it.m == kRows && it.n == kLanes && it.a_layout == kFragments && it.b_layout == kFragments;
  bool types = it.a <= kTf32 && it.b == it.a && it.result == kF32 && !it.negate;
  return shape && types && it.kept_bits >= kFraction && it.kept_bits <= kFraction + 2;
}

}  // namespace

#ifdef __x86_64__
[[gnu::target_clones("default", "arch=x86-64-v3", "arch=x86-64-v4")]]
#endif
static bool multiply(Row* rows, const Settings& it) {
  if (it.a == kF16) return multiply_as<kF16>(rows, it);
  return it.a == kBf16 ? multiply_as<kBf16>(rows, it) : multiply_as<kTf32>(rows, it);
}

bool multiply_quickly(Row* rows, const Settings& it) { return is_usual(it) && multiply(rows, it); }

}  // namespace cubinkit::matrices
