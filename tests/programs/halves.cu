// Half-precision arithmetic, against doubles that are rounded once on the host.
#include <cuda_fp16.h>

#include "check.h"

BOTH inline half low(uint32_t bits) { return __ushort_as_half(bits); }
BOTH inline half high(uint32_t bits) { return __ushort_as_half(bits >> 16); }
BOTH inline half2 both(uint32_t bits) { return {low(bits), high(bits)}; }
double exact(half x) { return __half2float(x); }
float rounded(double x) { return __half2float(__double2half(x)); }

int main() {
  using U = uint32_t;
  auto as = patterns<U>(6000, 1), bs = patterns<U>(6000, 2), cs = patterns<U>(6000, 3);
  COMPARE(float, U, low(a) + high(b), rounded(exact(low(a)) + exact(high(b))));
  COMPARE(float, U, (both(a) * both(b)).y, rounded(exact(high(a)) * exact(high(b))));
  COMPARE(float, U, __hfma(low(a), high(b), -low(c)),
          rounded(exact(low(a)) * exact(high(b)) - exact(low(c))));
  COMPARE(float, U, __hfma2(both(a), both(b), both(c)).y,
          rounded(exact(high(a)) * exact(high(b)) + exact(high(c))));
  COMPARE(float, U, float(__hmax2(both(a), both(b)).y) + 0.0f,
          fmax(exact(high(a)), exact(high(b))) + 0.0);
  COMPARE(float, U, hfloor(high(a)), floor(exact(high(a))));
  COMPARE(float, U, __int2half_rn(int(a) >> 14), rounded(int(a) >> 14));
  COMPARE(int, U, __half2int_rz(high(a & ~(1 << 30))), int(exact(high(a & ~(1 << 30)))));
  COMPARE(int, U, low(a) < high(b), exact(low(a)) < exact(high(b)));
  COMPARE(float, U, __hge2(both(a), both(b)).y, exact(high(a)) >= exact(high(b)));
  return ok();
}
