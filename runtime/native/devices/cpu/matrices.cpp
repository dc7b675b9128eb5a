// `matrix_product`. `ir/matrices.py` is its twin.
#include "matrices.h"

#include <algorithm>
#include <cfenv>
#include <cstring>

#include "imports.h"
#include "numbers.h"

namespace cubinkit {
namespace {

using namespace matrices;
constexpr int kBits[] = {16, 16, 32, 32, 64, 8, 8, 32, 32, 8, 8, 4, 4, 1};
constexpr int kRoundings[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
static_assert(std::size(kBits) == std::size(kMatrixFormatNames) &&
              std::size(kRoundings) == std::size(kRoundingNames));

int bits_of(Format format) { return kBits[int(format)]; }
constexpr int kMaxRows = 16, kMaxDepth = 256, kColumns = 8;

// Values, and the exponents by which they are aligned.
template <int Rows, int Columns>
struct Matrix {
  double value[Rows][Columns];
  int power[Rows][Columns];

  [[gnu::always_inline]] void set(int row, int column, Format format, uint64_t bits) {
    auto real = [&](FloatFormat kind, uint32_t own) {
      value[row][column] = kind.decode(own);
      power[row][column] = value[row][column] ? kind.power(own) : kZeroExponent;
    };
    int unused = 64 - bits_of(format);
    switch (format) {
      case kF16: return real(kHalf, bits);
      case kBf16: return real(kBfloat, bits);
      case kTf32: return real(kTensorFloat, bits >> 13);
      case kF32: return real(kSingle, bits);
      case kE4m3: return real(kE4M3, bits);
      case kE5m2: return real(kE5M2, bits);
      case kF64: value[row][column] = std::bit_cast<double>(bits); return;
      case kS32:
      case kS8:
      case kS4: value[row][column] = int64_t(bits << unused) >> unused; return;
      default: value[row][column] = bits;
    }
  }
};

inline uint64_t element(const Row* words, int lane, int index, int size) {
  const Row* first = words + index * size / 32;
  if (size == 64) return uint64_t(first[1].words[lane]) << 32 | first[0].words[lane];
  return first->words[lane] >> (index * size % 32) & (~0u >> (32 - size));
}

// One operand: for A a row and a depth give an element, and for B a column and a depth.
struct Operand {
  const Row* words;
  Format format;
  Layout layout;
  int halves;  // how many groups of eight rows it has in registers
  const char* shared;

  [[gnu::always_inline]] uint64_t at(int row, int depth, int quad) const {
    int size = bits_of(format);
    if (layout == kFragments) {
      int each = std::max(32 / size, 1), shift = __builtin_ctz(each), group = depth >> shift;
      int index = ((group / 4 * halves + row / 8) << shift) + (depth & (each - 1));
      return element(words, 4 * (row % 8) + group % 4, index, size);
    }
    if (layout < kShared) {
      int lane = 4 * quad + 16 * (row / 4);
      return layout == kQuads ? element(words, lane + row % 4, depth, size)
                              : element(words, lane + depth, row % 4, size);
    }
    uint64_t descriptor = element(words, 0, 0, 64), bits = 0;
    auto field = [&](int low) { return uint32_t(descriptor >> low & 0x3fff) * 16; };
    uint32_t shift = descriptor >> 62 ? 8 - (descriptor >> 62) : 4, span = 1 << shift;
    uint32_t step = field(32), far = field(16), along = depth * size / 8, across = row;
    if (layout == kSharedTransposed) {
      along = row * size / 8, across = depth;
      if (span == 16) std::swap(step, far);
    }
    uint32_t place = field(0) + across % 8 * span + across / 8 * step + (along & (span - 1)) +
                     (along >> shift) * far;
    place ^= (((place >> 7) - (descriptor >> 49 & 7)) & (span / 16 - 1)) << 4;
    memcpy(&bits, shared + place, 4);
    return bits & (~0u >> (32 - size));
  }
};

int words_of(Layout layout, Format format, int rows, int depth) {
  return layout == kFragments ? std::max(rows * depth * bits_of(format) / 1024, 1) : 2;
}

uint32_t cut_to_single(double value, int kept_bits) {
  if (std::isnan(value)) return 0x7fffffff;
  float nearest = value;
  bool too_far = std::fabs(value) < 0x1p128 && std::fabs(nearest) > std::fabs(value);
  return (std::bit_cast<uint32_t>(nearest) - too_far) & ~0u << std::max(23 - kept_bits, 0);
}

using Left = Matrix<kMaxRows, kMaxDepth>;
using Right = Matrix<kMaxDepth, kColumns>;

// Adds a row of A times eight columns of B to `sums`, which are the bits of the results.
[[gnu::always_inline]] inline void accumulate(const Settings& it, const Left& a, int row,
                                              const Right& b, uint64_t* sums) {
  Matrix<1, kColumns> c;
  for (int start = 0; start < it.k; start += it.fused) {
    for (int j = 0; j < kColumns; j++) c.set(0, j, it.result, sums[j]);
    double *plain = c.value[0], scale[kColumns], total[kColumns];
    int *top = c.power[0], end = std::min(start + it.fused, it.k);
    if (it.result == kF64) {
      for (int j = 0; j < kColumns; j++) {
        volatile double sum = std::fma(a.value[row][start], b.value[start][j], plain[j]);
        sums[j] = std::bit_cast<uint64_t>(double(sum));
      }
      continue;
    }
    if (it.result == kS32) {
      for (int at = start; at < end; at++)
        for (int j = 0; j < kColumns; j++)
          plain[j] += it.differences ? a.value[row][at] != b.value[at][j]
                                     : a.value[row][at] * b.value[at][j];
      for (int j = 0; j < kColumns; j++)
        sums[j] =
            uint32_t(int64_t(it.saturate ? std::clamp(plain[j], -0x1p31, 0x1p31 - 1) : plain[j]));
      continue;
    }
    for (int at = start; at < end; at++)
      for (int j = 0; j < kColumns; j++)
        top[j] = std::max(top[j], a.power[row][at] + b.power[at][j]);
    for (int j = 0; j < kColumns; j++) {
      scale[j] = power_of_two(it.kept_bits - top[j]);
      total[j] = std::trunc(plain[j] * scale[j]);
    }
    for (int at = start; at < end; at++)
      for (int j = 0; j < kColumns; j++)
        total[j] += std::trunc(a.value[row][at] * b.value[at][j] * scale[j]);
    for (int j = 0; j < kColumns; j++) {
      double sum = total[j] / scale[j] + 0.0;
      sums[j] = it.result == kF16 ? kHalf.encode(sum) : cut_to_single(sum, it.kept_bits);
    }
  }
}

inline void put(Row* words, int lane, int index, int size, uint64_t bits) {
  Row* first = words + index * size / 32;
  if (size == 16) memcpy(reinterpret_cast<char*>(&first->words[lane]) + index % 2 * 2, &bits, 2);
  else first->words[lane] = bits;
  if (size == 64) first[1].words[lane] = bits >> 32;
}

#ifdef __x86_64__
[[gnu::target_clones("default", "arch=x86-64-v3")]]
#endif
[[gnu::optimize("O3", "no-trapping-math")]] void multiply(Row* rows, const Settings& it,
                                                          const char* shared, uint32_t thread) {
  Operand left{rows, it.a, it.a_layout, it.m / 8, shared};
  Operand right{rows + words_of(it.a_layout, it.a, it.m, it.k), it.b, it.b_layout, 1, shared};
  Row* results = const_cast<Row*>(right.words) + words_of(it.b_layout, it.b, it.n, it.k);
  int size = bits_of(it.result),
      first_row = it.a_layout >= kShared ? thread / kWarpSize % 4 * 16 : 0;
  bool quads = it.a_layout == kQuads || it.a_layout == kQuadsTransposed;
  int count = quads ? 64 / size : it.m * it.n / kWarpSize;
  Left a;
  Right b;
  if (it.round != Rounding::kNearest) fesetround(kRoundings[int(it.round)]);
  for (int tile = 0; tile < (quads ? 4 : it.n / kColumns); tile++) {
    for (int at = 0; at < it.k; at++) {
      for (int row = 0; row < it.m && (quads || !tile); row++) {
        a.set(row, at, it.a, left.at(first_row + row, at, tile));
        if (it.negate) a.value[row][at] = -a.value[row][at];
      }
      for (int j = 0; j < kColumns; j++)
        b.set(at, j, it.b, right.at(quads ? j : tile * kColumns + j, at, tile));
    }
    for (int row = 0; row < it.m; row++) {
      int lanes[kColumns], indices[kColumns];
      uint64_t sums[kColumns];
      for (int j = 0; j < kColumns; j++) {
        lanes[j] = 4 * (row % 8) + j / 2, indices[j] = 4 * tile + row / 8 * 2 + j % 2;
        if (quads) {
          lanes[j] = 4 * tile + row / 4 * 16 + (size == 16 ? row % 4 : (row & 1) | (j & 2));
          indices[j] = (size == 16 ? j : (row & 2) | (j & 5)) - it.step * count;
        }
        bool held = indices[j] >= 0 && indices[j] < count;
        sums[j] = held ? element(results, lanes[j], indices[j], size) : 0;
      }
      accumulate(it, a, row, b, sums);
      for (int j = 0; j < kColumns; j++)
        if (indices[j] >= 0 && indices[j] < count)
          put(results, lanes[j], indices[j], size, sums[j]);
    }
  }
  if (it.round != Rounding::kNearest) fesetround(FE_TONEAREST);
  for (int word = 0; word < count * size / 32; word++)
    memcpy(rows[word].words, results[word].words, sizeof rows->words);
}

void multiply_fragments(Sums& sums, const Fragment& left, const Fragment& right,
                        const Settings& it) {
  if (multiply_quickly(sums, left, right, it)) return;
  Row rows[10], *next = rows;
  for (int at = 0; at < 2 * groups_of(it); at++) std::ranges::copy(left.words[at], next++->words);
  for (int at = 0; at < groups_of(it); at++) std::ranges::copy(right.words[at], next++->words);
  for (auto& each : sums) std::ranges::copy(each, next++->words);
  multiply(rows, it, nullptr, 0);
  for (size_t at = 0; at < std::size(sums); at++) std::ranges::copy(rows[at].words, sums[at]);
}

void matrix_product(Row* rows, const Settings& it, const char* shared, uint32_t, uint32_t thread) {
  if (!has_fragments(it)) return multiply(rows, it, shared, thread);
  Fragment left, right;
  Sums sums;
  const Row* next = rows;
  for (int at = 0; at < 2 * groups_of(it); at++) std::ranges::copy(next++->words, left.words[at]);
  for (int at = 0; at < groups_of(it); at++) std::ranges::copy(next++->words, right.words[at]);
  for (auto& each : sums) std::ranges::copy(next++->words, each);
  unpack(left, it, false), unpack(right, it, true);
  multiply_fragments(sums, left, right, it);
  for (size_t at = 0; at < std::size(sums); at++) std::ranges::copy(sums[at], rows[at].words);
}

}  // namespace

void add_matrix_imports(Imports& imports) {
  imports.add_service(matrix_product);
  imports.add(kUnpackImport, unpack);
  imports.add(kProductImport, multiply_fragments);
}

}  // namespace cubinkit
