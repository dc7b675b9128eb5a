// Division, square root and arithmetic are exact in every rounding mode, subnormals included.
#include <cfenv>

#include "check.h"

#define IN_MODE(mode, expression) \
  [&] {                           \
    fesetround(mode);             \
    volatile auto r = expression; \
    fesetround(FE_TONEAREST);     \
    return r;                     \
  }()
#define MODES(R, T, name, arguments, host)                          \
  COMPARE(R, T, name##_rn arguments, host);                         \
  COMPARE(R, T, name##_rz arguments, IN_MODE(FE_TOWARDZERO, host)); \
  COMPARE(R, T, name##_rd arguments, IN_MODE(FE_DOWNWARD, host));   \
  COMPARE(R, T, name##_ru arguments, IN_MODE(FE_UPWARD, host))

template <class T>
std::vector<T> numbers(uint32_t seed) {
  auto values = patterns<T>(6000, seed);
  for (int i = 0; i < 2000; i++) values[i] = (unit(seed + 7 * i) - T(0.5)) / T(0.3);
  T special[] = {INFINITY, -INFINITY, 1, -1, 0, T(-0.0)};
  for (int i = 0; i < 400; i++) values[2000 + i] = special[mix(seed * 999 + i) % 6];
  return values;
}

void singles() {
  auto as = numbers<float>(1), bs = numbers<float>(2), cs = numbers<float>(3);
  MODES(float, float, __fadd, (a, b), a + b);
  MODES(float, float, __fmul, (a, b), a* b);
  MODES(float, float, __fmaf, (a, b, c), fmaf(a, b, c));
  MODES(float, float, __fdiv, (a, b), a / b);
  MODES(float, float, __fsqrt, (a), sqrtf(a));
  MODES(float, float, __frcp, (a), 1 / a);
}

void doubles() {
  auto as = numbers<double>(1), bs = numbers<double>(2), cs = numbers<double>(3);
  MODES(double, double, __dadd, (a, b), a + b);
  MODES(double, double, __dmul, (a, b), a* b);
  MODES(double, double, __fma, (a, b, c), fma(a, b, c));
  MODES(double, double, __ddiv, (a, b), a / b);
  MODES(double, double, __dsqrt, (a), sqrt(a));
  MODES(float, double, __double2float, (a), float(a));
}

void integers() {
  auto as = patterns<int64_t>(6000, 1), bs = as, cs = as;
  MODES(float, int64_t, __int2float, (a), float(int(a)));
  MODES(float, int64_t, __uint2float, (a), float(unsigned(a)));
  MODES(float, int64_t, __ll2float, (a), float(a));
  MODES(double, int64_t, __ll2double, (a), double(a));
  MODES(double, int64_t, __ull2double, (a), double(uint64_t(a)));
}

// sqrtf starts from an estimate, so try it on every mantissa with an odd and an even exponent.
void every_root() {
  auto as = tabulate(1 << 24, [](int i) { return ldexpf((1 << 23) + i / 2, i % 2 - 23); });
  auto roots =
      on_device<float>([] __device__(float a) { return sqrtf(a); }, as.size(), Buffer<float>(as));
  require_same("sqrtf", roots, tabulate(as.size(), [&](int i) { return sqrtf(as[i]); }));
}

int main() {
  singles(), doubles(), integers(), every_root();
  return ok();
}
