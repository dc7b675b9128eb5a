// The math library keeps the error bounds of the CUDA programming guide, against long double.
#include <limits>

#include "check.h"

template <class T, class F, class G>
void within(const char* name, F device, G exact, double low, double high, double ulps,
            double slack) {
  auto xs =
      tabulate(4000, [&](int i) { return T(low + (high - low) * unit(i) * (i % 3 ? 1 : 0.01)); });
  auto got = on_device<T>(device, xs.size(), Buffer<T>(xs));
  for (size_t i = 0; i < xs.size(); i++) {
    T want = exact(xs[i]), size = fabs(want), ulp = std::nextafter(size, T(INFINITY)) - size;
    REQUIRE(got[i] == want || fabs(got[i] - want) <= ulps * ulp + slack,
            "%s at %.17g is %.17g, expected %.17g", name, xs[i], got[i], want);
  }
}

#define BOUND(T, device, exact, low, high, ulps, slack)                                         \
  within<T>(                                                                                    \
      #device, [] __device__(T x) { return device; }, [](long double x) { return exact; }, low, \
      high, ulps, slack)
#define PAIR(name, low, high, single_ulps, double_ulps)            \
  BOUND(float, name##f(x), name##l(x), low, high, single_ulps, 0); \
  BOUND(double, name(x), name##l(x), low, high, double_ulps, 0)

int main() {
  PAIR(exp, -110, 100, 2, 1);
  PAIR(exp2, -160, 140, 2, 1);
  PAIR(log, 0, 1e4, 1, 1);
  PAIR(log1p, -0.9, 10, 1, 1);
  PAIR(sqrt, 0, 1e30, 0, 1);
  PAIR(cbrt, -1e9, 1e9, 1, 1);
  PAIR(sin, -10, 1e7, 2, 2);
  PAIR(cos, -10, 1e12, 2, 2);
  PAIR(tan, -3, 30, 4, 2);
  PAIR(atan, -3, 300, 2, 2);
  PAIR(asin, -1, 1, 2, 2);
  PAIR(tanh, -0.5, 12, 2, 1);
  PAIR(erf, -0.1, 5, 2, 2);
  PAIR(tgamma, 0.1, 30, 5, 10);
  BOUND(float, powf(x, 2.7f), powl(x, 2.7f), 0, 1e5, 4, 0);
  BOUND(double, pow(x, -1.3), powl(x, -1.3), 0, 1e5, 2, 0);
  BOUND(float, fmodf(x, 0.37f), fmodl(x, 0.37f), -5, 1e9, 0, 0);
  BOUND(float, rsqrtf(x), 1 / sqrtl(x), 0, 1e5, 2, 0);
  BOUND(double, rsqrt(x), 1 / sqrtl(x), 0, 1e5, 1, 0);
  BOUND(float, __sinf(x), sinl(x), -M_PI, M_PI, 0, exp2(-21.41));
  BOUND(float, __cosf(x), cosl(x), -M_PI, M_PI, 0, exp2(-21.19));
  BOUND(float, __log2f(x), log2l(x), 0.5, 2, 0, exp2(-22));
  BOUND(float, __log2f(x), log2l(x), 2, 1e30, 2, 0);
  BOUND(float, __fdividef(3, x), 3 / x, 1, 1e5, 2, 0);
  return ok();
}
