// What `matrix_product` is told, and its quick way for the usual case.
#pragma once
#include "contract.h"

namespace cubinkit::matrices {

enum Format { kF16, kBf16, kTf32, kF32, kF64, kFp8E4, kFp8E5, kS32, kU32, kS8, kU8, kS4, kU4, kB1 };
enum Layout { kFragments, kQuads, kQuadsTransposed, kShared, kSharedTransposed };
constexpr int kZeroExponent = -126;

struct Settings {
  int m, n, k;
  Format a, b, result;
  Layout a_layout, b_layout;
  int step, negate, differences, saturate, round, fused, kept_bits;
};

// Sums into singles, of numbers that are neither huge nor tiny. If it cannot, it changes nothing.
bool multiply_quickly(Row* rows, const Settings& it);

}  // namespace cubinkit::matrices
