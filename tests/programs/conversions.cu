// Conversions saturate, comparisons know NaN, and a NaN result has the GPU's bits.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <limits>

#include "check.h"

template <class I>
I saturate(long double x) {
  using Limits = std::numeric_limits<I>;
  return x <= Limits::min() ? Limits::min() : x >= Limits::max() ? Limits::max() : I(x);
}

template <class T>
void check() {
  auto as = patterns<T>(5000, 1), bs = patterns<T>(5000, 2), cs = as;
  for (int i = 0; i < 3000; i++) as[i] = ldexp(int(mix(i)) >> i % 32, i % 3 ? -1 : i % 40);
  AGREE(int, T, (a < b) + 2 * (a >= b) + 4 * (a != b) + 8 * !(a > b) + 16 * (a != a || b == c));
  AGREE(T, T, a < b ? a : -b);
  for (auto& a : as) a = a == a ? a : T(INFINITY);
  COMPARE(int, T, int(a), saturate<int>(a));
  COMPARE(unsigned, T, unsigned(a), saturate<unsigned>(a));
  COMPARE(int64_t, T, llrint(a), saturate<int64_t>(rint(a)));
  COMPARE(uint64_t, T, uint64_t(a), saturate<uint64_t>(a));
  COMPARE(int, T, int(floor(a)), saturate<int>(floor(a)));
  AGREE(T, T, floor(a));
  AGREE(T, T, ceil(a));
  AGREE(T, T, trunc(a));
  AGREE(T, T, rint(a));
  AGREE(T, T, round(a));
  AGREE(double, T, double(a));
  COMPARE(T, T, fmax(a, b) + T(0), (b != b || a > b ? a : b) + T(0));
  COMPARE(T, T, fmin(a, b) + T(0), (b != b || a < b ? a : b) + T(0));
}

int main() {
  check<float>(), check<double>();
  {
    auto as = patterns<float>(5000, 1), bs = as, cs = as;
    for (int i = 0; i < 3000; i++) as[i] = ldexpf(unit(i) - 0.5f, i % 50 - 30);
    COMPARE(float, float, __saturatef(a), a > 0 ? fminf(a, 1) : 0);
    AGREE(float, float, __half2float(__float2half(float(a))));
    AGREE(float, float, __bfloat162float(__float2bfloat16(float(a))));
  }
  std::vector<uint32_t> as = {0x7f800000, 0xffc12345, 0x7f800001}, bs = {0, 0, 0}, cs = as;
  COMPARE(uint32_t, uint32_t, __float_as_uint(__uint_as_float(a) * __uint_as_float(b)), 0x7fffffff);
  COMPARE(int, uint32_t, int(__uint_as_float(a | 1)), 0);
  return ok();
}
