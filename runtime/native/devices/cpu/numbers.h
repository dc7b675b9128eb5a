// Floats narrower than a single, and bit casts.
#pragma once
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

namespace cubinkit {

inline double power_of_two(int exponent) {
  return std::bit_cast<double>(uint64_t(exponent + 1023) << 52);
}

// A NaN loses to a number, and -0 is below +0.
inline double least(double x, double y) {
  return x == y && std::signbit(y) ? y : x == y ? x : std::fmin(x, y);
}
inline double most(double x, double y) { return -least(-x, -y); }

// A float of `exponent` and `fraction` bits. Without `infinities`, only all ones is a NaN,
// and that only with `nans`.
struct FloatFormat {
  int exponent, fraction;
  bool infinities = true, nans = true;

  constexpr int bias() const { return (1 << (exponent - 1)) - 1; }
  int field(uint32_t bits) const { return bits >> fraction & ((1 << exponent) - 1); }
  int power(uint32_t bits) const { return std::max(field(bits), 1) - bias(); }

  double decode(uint32_t bits) const {
    uint32_t ones = (1u << fraction) - 1, digits = bits & ones;
    double size =
        (digits | uint32_t(field(bits) != 0) << fraction) * power_of_two(power(bits) - fraction);
    if (field(bits) == 2 * bias() + 1 && (infinities || (nans && digits == ones)))
      size = digits ? NAN : INFINITY;
    return bits >> (exponent + fraction) & 1 ? -size : size;
  }

  // To nearest. A NaN has every bit but the sign. Without infinities, an overflow gives a NaN.
  uint32_t encode(double value) const {
    uint32_t sign = 1u << (exponent + fraction),
             infinity = sign - (infinities ? 1u << fraction : 1);
    if (std::isnan(value)) return sign - 1;
    double size = std::min(std::fabs(value), power_of_two(bias() + 1 + !infinities));
    int power = std::max(size ? std::ilogb(size) : -bias(), 1 - bias());
    uint32_t bits = (uint32_t(power + bias() - 1) << fraction) +
                    uint32_t(std::nearbyint(size * power_of_two(fraction - power)));
    return std::min(bits, infinity) | (std::signbit(value) ? sign : 0);
  }
};

constexpr FloatFormat kHalf{5, 10}, kBfloat{8, 7}, kTensorFloat{8, 10}, kSingle{8, 23};
constexpr FloatFormat kE4M3{4, 3, false}, kE5M2{5, 2};
constexpr FloatFormat kE3M2{3, 2, false, false}, kE2M3{2, 3, false, false},
    kE2M1{2, 1, false, false};

}  // namespace cubinkit
