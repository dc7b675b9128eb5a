// Moving pieces of 16 bytes, where code of its own for each access would be long and no quicker.
#include <algorithm>
#include <cstring>

#include "imports.h"
#include "rows.h"

namespace cubinkit {
namespace {

constexpr int kQuad = 16, kRows = 8;
using Words = uint32_t __attribute__((vector_size(kQuad)));
using Halves = uint16_t __attribute__((vector_size(kQuad)));

// Each perfect shuffle of a square matrix rotates the bits of its elements' numbers by one.
template <class T, int kCount>
void transpose(T (&rows)[kCount]) {
#pragma GCC unroll 3
  for (int round = 1; round < kCount; round *= 2) {
    T mixed[kCount];
#pragma GCC unroll 4
    for (int at = 0; at < kCount / 2; at++) {
      T x = rows[at], y = rows[at + kCount / 2];
      if constexpr (kCount == 4) {
        mixed[2 * at] = PICK(x, y, 0, 4, 1, 5), mixed[2 * at + 1] = PICK(x, y, 2, 6, 3, 7);
      } else {
        mixed[2 * at] = PICK(x, y, 0, 8, 1, 9, 2, 10, 3, 11);
        mixed[2 * at + 1] = PICK(x, y, 4, 12, 5, 13, 6, 14, 7, 15);
      }
    }
#pragma GCC unroll 8
    for (int at = 0; at < kCount; at++) rows[at] = mixed[at];
  }
}

// Between four words for each lane, and a vector of each word.
void turn_quads(Words* buffer, uint32_t to_vectors) {
  constexpr int kParts = kWarpSize / 4;
  Words given[kWarpSize];
  std::copy_n(buffer, kWarpSize, given);
  for (int part = 0; part < kParts; part++) {
    auto place = [&](int at, bool in_vector) {
      return in_vector ? at * kParts + part : 4 * part + at;
    };
    Words rows[4];
    for (int at = 0; at < 4; at++) rows[at] = given[place(at, !to_vectors)];
    transpose(rows);
    for (int at = 0; at < 4; at++) buffer[place(at, to_vectors)] = rows[at];
  }
}

// A matrix's rows, one after another, are its words in the order of the lanes.
void load_matrices(Halves* results, const char* shared, const int32_t* offsets, uint32_t count,
                   uint32_t transposed) {
  for (uint32_t first = 0; first < count * kRows; first += kRows) {
    Halves rows[kRows];
#pragma GCC unroll 8
    for (int at = 0; at < kRows; at++) memcpy(&rows[at], shared + offsets[first + at], kQuad);
    if (transposed) transpose(rows);
#pragma GCC unroll 8
    for (int at = 0; at < kRows; at++) results[first + at] = rows[at];
  }
}

// Each lane copies as many bytes as its count says, or none unless it `reads`, and zeros follow.
void copy_quads(char* shared, const int32_t* targets, const char* const* sources,
                const int32_t* counts, uint32_t mask, uint32_t reads) {
  if (reads == ~0u && !counts) {
#pragma GCC unroll 32
    for (int lane = 0; lane < kWarpSize; lane++)
      memmove(shared + targets[lane], sources[lane], kQuad);
    return;
  }
  for (int lane : Lanes{mask}) {
    char quad[kQuad] = {};
    if (reads >> lane & 1) {
      memcpy(quad, sources[lane], kQuad);
      if (counts && counts[lane] < kQuad)
        std::fill(quad + std::max(counts[lane], 0), std::end(quad), 0);
    }
    memcpy(shared + targets[lane], quad, kQuad);
  }
}

}  // namespace

void add_quad_imports(Imports& imports) {
  imports.add(kTurnQuadsImport, turn_quads);
  imports.add(kLoadMatricesImport, load_matrices);
  imports.add(kCopyQuadsImport, copy_quads);
}

}  // namespace cubinkit
