// What `matrix_product` is told, and its quick way for the usual case.
#pragma once
#include "rows.h"

namespace cubinkit::matrices {

using Format = MatrixFormat;
using Layout = MatrixLayout;
using Settings = MatrixProductAttributes;
using enum MatrixFormat;
using enum MatrixLayout;
constexpr int kZeroExponent = -126;

using Sums = uint32_t[4][kWarpSize];

// The registers of A or of B, and what `unpack` makes of them for all the products that use them.
struct alignas(kFrameAlignment) Fragment {
  uint32_t words[4][kWarpSize];
  float values[8 * kWarpSize];
  int32_t powers[4 * kWarpSize];
  bool is_quick, is_zero;
};
static_assert(sizeof(Fragment) == kFragmentSize);

// Whether it is the usual kind of product, which the rest of these are for. It sums into singles.
bool has_fragments(const Settings& it);
// How many registers B has. A has twice as many.
int groups_of(const Settings& it);
void unpack(Fragment& fragment, const Settings& it, uint32_t is_right);
// It cannot do numbers that are huge or tiny, and then changes nothing.
bool multiply_quickly(Sums& sums, const Fragment& left, const Fragment& right, const Settings& it);

}  // namespace cubinkit::matrices
