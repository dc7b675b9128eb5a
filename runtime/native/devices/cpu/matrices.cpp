// `matrix_product` and `compressed_product`. `ir/matrices.py` is their twin.
#include "matrices.h"

#include <algorithm>
#include <cfenv>
#include <cstring>

#include "imports.h"
#include "observer.h"
#include "sums.h"

namespace cubinkit {
namespace {

using namespace matrices;
constexpr int kRoundings[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
static_assert(std::size(kRoundings) == std::size(kRoundingNames));
constexpr int kMaxRows = 16, kMaxDepth = 256;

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
  Observer* observer = layout < kShared ? nullptr : current_observer();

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
    const char* place =
        shared + shared_place(element(words, 0, 0, 64) & ~(kWideAtoms | kAbsoluteLeading),
                              layout == kSharedTransposed, row, depth, size / 8);
    if (observer) observer->read_operand(place);
    uint32_t bits;
    memcpy(&bits, place, sizeof bits);
    return bits & (~0u >> (32 - size));
  }
};

int words_of(Layout layout, Format format, int rows, int depth) {
  return layout == kFragments ? std::max(rows * depth * bits_of(format) / 1024, 1) : 2;
}

using Left = Matrix<kMaxRows, kMaxDepth>;
using Right = Matrix<kMaxDepth, kColumns>;

inline void put(Row* words, int lane, int index, int size, uint64_t bits) {
  Row* first = words + index * size / 32;
  if (size == 16) memcpy(reinterpret_cast<char*>(&first->words[lane]) + index % 2 * 2, &bits, 2);
  else first->words[lane] = bits;
  if (size == 64) first[1].words[lane] = bits >> 32;
}

SUMMING void multiply(Row* rows, const Settings& it, const char* shared, uint32_t thread) {
  Operand left{rows, it.a, it.a_layout, it.m / 8, shared};
  Operand right{rows + words_of(it.a_layout, it.a, it.m, it.k), it.b, it.b_layout, 1, shared};
  Row* results = const_cast<Row*>(right.words) + words_of(it.b_layout, it.b, it.n, it.k);
  int size = bits_of(it.result),
      first_row = it.a_layout >= kShared ? thread / kWarpSize % 4 * 16 : 0;
  bool quads = it.a_layout == kQuads || it.a_layout == kQuadsTransposed;
  int count = quads ? 64 / size : it.m * it.n / kWarpSize;
  Summation summation = {it.result,           it.k, it.fused, it.kept_bits, bool(it.saturate),
                         bool(it.differences)};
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
      accumulate(summation, a, row, b, sums);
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

// The metadata's four bits for a group of a row's elements.
uint32_t indices_of(const Row& metadata, int selector, int size, int groups, int row, int group) {
  int first = 4 * (row % 8) + selector * groups / 4;
  return size >= 16
             ? metadata.words[(first + group / 4) % kWarpSize] >> 4 * (row / 8 * 4 + group % 4)
             : metadata.words[(first + group / 8 * 2 + row / 8) % kWarpSize] >> 4 * (group % 8);
}

SUMMING void compressed_product(Row* rows, const CompressedProductAttributes& it,
                                const char* shared, uint32_t, uint32_t thread) {
  int stored = it.k >> it.sparse, size = bits_of(it.result), count = it.m * it.n * size / 1024;
  Operand left{rows, it.a, it.a_layout, it.m / 8, shared};
  Operand right{rows + words_of(it.a_layout, it.a, it.m, stored), it.b, it.b_layout, 1, shared};
  Row* results = const_cast<Row*>(right.words) + words_of(it.b_layout, it.b, it.n, it.k);
  const Row &metadata = results[count], *scales = &metadata + 1;
  uint32_t picks = scales[2].words[0];
  int first_row = it.a_layout >= kShared ? thread / kWarpSize % 4 * 16 : 0;
  Summation summation = {it.result, stored, it.fused, it.kept_bits, bool(it.saturate)};
  summation.in_groups = it.a == kE2m1Packed;
  Matrix<kMaxRows, kMaxStored> a;
  uint8_t depths[kMaxRows][kMaxStored];
  for (int row = 0; row < it.m; row++) {
    uint32_t factors = scales[0].words[4 * (row % 8) + (picks >> 1 & 2) + row / 8];
    for (int at = 0; at < stored; at++) {
      a.set(row, at, it.a, left.at(first_row + row, at, 0));
      if (it.negate) a.value[row][at] = -a.value[row][at];
      a.scale(row, at, it.scale, factors >> 8 * ((picks + at * it.scales / stored) & 3));
      if (!it.sparse) continue;
      Sparsity layout(it.a);
      depths[row][at] = layout.depth(at, indices_of(metadata, it.selector, bits_of(it.a),
                                                    layout.group(stored), row, layout.group(at)));
    }
  }
  for (int tile = 0; tile < it.n / kColumns; tile++) {
    Columns b;
    for (int j = 0; j < kColumns; j++) {
      uint32_t factors = scales[1].words[4 * j + (picks >> 5 & 3)];
      for (int at = 0; at < it.k; at++) {
        b.set(at, j, it.b, right.at(tile * kColumns + j, at, 0));
        b.scale(at, j, it.scale, factors >> 8 * (((picks >> 3) + at * it.scales / it.k) & 3));
      }
    }
    for (int row = 0; row < it.m; row++) {
      int lane = 4 * (row % 8), index = 4 * tile + row / 8 * 2;
      uint64_t sums[kColumns];
      for (int j = 0; j < kColumns; j++)
        sums[j] = element(results, lane + j / 2, index + j % 2, size);
      accumulate_compressed(summation, a, row, b, it.sparse ? depths[row] : nullptr, sums);
      for (int j = 0; j < kColumns; j++) put(results, lane + j / 2, index + j % 2, size, sums[j]);
    }
  }
  for (int word = 0; word < count; word++)
    memcpy(rows[word].words, results[word].words, sizeof rows->words);
}

}  // namespace

void add_matrix_imports(Imports& imports) {
  imports.add_service(matrix_product);
  imports.add_service(compressed_product);
  imports.add(kUnpackImport, unpack);
  imports.add(kProductImport, multiply_fragments);
}

}  // namespace cubinkit
