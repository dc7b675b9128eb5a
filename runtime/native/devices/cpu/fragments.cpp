// The same bits as `matrices.cpp` gives, from vectors of singles that keep the fragments' layout.
// In the range that is allowed here, a product is exact in a single, and a sum fits in a word.
#include <algorithm>
#include <cstring>

#include "matrices.h"

// Vectors pass only between functions that are inlined.
#pragma GCC diagnostic ignored "-Wpsabi"
#define PART [[gnu::always_inline]] inline

namespace cubinkit::matrices {
namespace {

constexpr int kLanes = 8, kParts = kWarpSize / kLanes, kResults = 4, kMaxDepth = 16;
constexpr int kWidestFactor = 50, kWidestSum = 2 * kWidestFactor;
constexpr int kBias = 127, kFraction = 23, kSign = INT32_MIN;

using Words = int32_t __attribute__((vector_size(4 * kLanes)));
using Unsigned = uint32_t __attribute__((vector_size(4 * kLanes)));
using Singles = float __attribute__((vector_size(4 * kLanes)));

struct Numbers {
  Singles value;
  Words power;
};

PART Words larger(const Words& x, const Words& y) { return x > y ? x : y; }
PART Words size_of(const Words& x) { return x < 0 ? Words(-Unsigned(x)) : x; }
PART Singles to_singles(const Words& x) { return __builtin_convertvector(x, Singles); }
PART Words cut(const Singles& x) { return __builtin_convertvector(x, Words); }
PART Singles two_to(const Words& power) { return Singles((power + kBias) << kFraction); }

PART Words load(const Row& row, int part) {
  Words words;
  memcpy(&words, &row.words[part * kLanes], sizeof words);
  return words;
}

PART bool any(const Words& flags) {
  int found = 0;
  for (int lane = 0; lane < kLanes; lane++) found |= flags[lane];
  return found;
}

PART Numbers from_singles(const Words& bits, int widest, Words& refused) {
  Words zero = (bits & ~kSign) == 0, power = (bits >> kFraction & 0xff) - kBias;
  refused |= ~zero & (size_of(power) > widest);
  return {Singles(bits), zero ? kZeroExponent : power};
}

// Element `index` of each lane's word.
PART Numbers factors(const Words& words, Format format, int index, Words& refused) {
  if (format == kTf32) return from_singles(words & ~0x1fff, kWidestFactor, refused);
  Words bits = index ? words & ~0xffff : words << 16;
  if (format == kBf16) return from_singles(bits, kWidestFactor, refused);
  Words field = bits >> 26 & 31, digits = (bits >> 16 & 0x3ff) | ((field != 0) & 0x400);
  Words power = larger(field, Words{} + 1) - 15;
  refused |= field == 31;
  Singles size = to_singles(digits) * two_to(power - 10);
  return {Singles(Words(size) | (bits & kSign)), digits == 0 ? kZeroExponent : power};
}

// The lanes of `y` are numbered after those of `x`.
template <int... kPicks>
PART Numbers pick(const Numbers& x, const Numbers& y) {
#ifdef __clang__
  return {__builtin_shufflevector(x.value, y.value, kPicks...),
          __builtin_shufflevector(x.power, y.power, kPicks...)};
#else
  return {__builtin_shuffle(x.value, y.value, Words{kPicks...}),
          __builtin_shuffle(x.power, y.power, Words{kPicks...})};
#endif
}

template <int kLane>
PART Numbers in_turn(const Numbers (&b)[kParts]) {
  constexpr int x = kLane, y = kLane + kLanes;
  return pick<0, 1, 10, 11, 4, 5, 14, 15>(pick<x, y, x, y, x, y, x, y>(b[0], b[1]),
                                          pick<x, y, x, y, x, y, x, y>(b[2], b[3]));
}

// A lane needs its own two rows of A and its own two columns of B, at every depth.
struct Terms {
  Numbers a[kMaxDepth][2][kParts], b[kMaxDepth][2];
};

// Four lanes hold a row or a column. `kPlace` is the place among them.
template <int kPlace>
PART void spread(Terms& terms, int depth, const Numbers (&a)[2][kParts],
                 const Numbers (&b)[kParts]) {
  constexpr int x = kPlace, y = kPlace + 4;
  for (int half = 0; half < 2; half++)
    for (int part = 0; part < kParts; part++)
      terms.a[depth][half][part] = pick<x, x, x, x, y, y, y, y>(a[half][part], a[half][part]);
  terms.b[depth][0] = in_turn<x>(b), terms.b[depth][1] = in_turn<y>(b);
}

// Reads the operands. Returns the rows that follow them.
PART const Row* read_terms(Terms& terms, const Row* rows, const Settings& it, Words& refused) {
  int each = it.a == kTf32 ? 1 : 2, groups = it.k / (4 * each);
  for (int group = 0; group < groups; group++) {
    for (int index = 0; index < each; index++) {
      Numbers a[2][kParts], b[kParts];
      for (int part = 0; part < kParts; part++) {
        for (int half = 0; half < 2; half++)
          a[half][part] = factors(load(rows[2 * group + half], part), it.a, index, refused);
        b[part] = factors(load(rows[2 * groups + group], part), it.a, index, refused);
      }
      int first = 4 * each * group + index;
      spread<0>(terms, first, a, b), spread<1>(terms, first + each, a, b);
      spread<2>(terms, first + 2 * each, a, b), spread<3>(terms, first + 3 * each, a, b);
    }
  }
  return rows + 3 * groups;
}

// `total` times two to the `power`, rounded towards zero.
PART Numbers to_sum(const Words& total, const Words& power) {
  Words size = size_of(total), top = (Words(to_singles(size >> 8)) >> kFraction) - kBias + 8;
  Words dropped = larger(top - kFraction, Words{}), ignored = {};
  Singles value = to_singles(size >> dropped << dropped) * two_to(power);
  return from_singles(Words(value) | (total & kSign), kBias, ignored);
}

// One step for all four results of these lanes.
PART void add_terms(Numbers (&sums)[kResults], const Terms& terms, int part, int start, int end,
                    int kept_bits, Words& refused) {
  Words top[kResults], total[kResults] = {};
  Singles scale[kResults];
  for (int r = 0; r < kResults; r++) top[r] = larger(sums[r].power, Words{} - kWidestSum);
  for (int at = start; at < end; at++)
    for (int r = 0; r < kResults; r++)
      top[r] = larger(top[r], terms.a[at][r / 2][part].power + terms.b[at][r % 2].power);
  for (int r = 0; r < kResults; r++) scale[r] = two_to(kept_bits - top[r]);
  for (int at = start; at < end; at++)
    for (int r = 0; r < kResults; r++)
      total[r] += cut(terms.a[at][r / 2][part].value * terms.b[at][r % 2].value * scale[r]);
  for (int r = 0; r < kResults; r++) {
    Words own = cut(sums[r].value * scale[r]);
    refused |= size_of(total[r]) > INT32_MAX - size_of(own);
    sums[r] = to_sum(Words(Unsigned(total[r]) + Unsigned(own)), top[r] - kept_bits);
  }
}

bool is_usual(const Settings& it) {
  bool shape = it.m == 16 && it.n == 8 && it.k <= kMaxDepth && it.a_layout == kFragments &&
               it.b_layout == kFragments;
  bool types = it.a <= kTf32 && it.b == it.a && it.result == kF32 && !it.negate;
  return shape && types && it.kept_bits >= kFraction && it.kept_bits <= kFraction + 2;
}

}  // namespace

#ifdef __x86_64__
[[gnu::target_clones("default", "arch=x86-64-v3")]]
#endif
[[gnu::optimize("O3", "no-trapping-math")]] static bool multiply(Row* rows, const Settings& it) {
  Terms terms;
  Words refused = {};
  const Row* addends = read_terms(terms, rows, it, refused);
  Numbers sums[kParts][kResults];
  for (int part = 0; part < kParts; part++)
    for (int r = 0; r < kResults; r++)
      sums[part][r] = from_singles(load(addends[r], part), kWidestSum, refused);
  if (any(refused)) return false;
  for (int start = 0; start < it.k; start += it.fused)
    for (int part = 0; part < kParts; part++)
      add_terms(sums[part], terms, part, start, std::min(start + it.fused, it.k), it.kept_bits,
                refused);
  if (any(refused)) return false;
  for (int part = 0; part < kParts; part++)
    for (int r = 0; r < kResults; r++)
      memcpy(&rows[r].words[part * kLanes], &sums[part][r].value, sizeof(Singles));
  return true;
}

bool multiply_quickly(Row* rows, const Settings& it) { return is_usual(it) && multiply(rows, it); }

}  // namespace cubinkit::matrices
