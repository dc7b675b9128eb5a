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

// Sums into singles, of numbers that are neither huge nor tiny. If it cannot, it changes nothing.
bool multiply_quickly(Row* rows, const Settings& it);

}  // namespace cubinkit::matrices
