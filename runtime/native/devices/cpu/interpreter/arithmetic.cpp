// The operations that involve one lane at a time. `ir/ops.py` says what they mean.
#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "warp.h"

namespace cubinkit::interpreter {
namespace {

using std::bit_cast;
template <class T>
using Bits = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
template <class T>
constexpr int kRows = sizeof(T) / 4;
using Condition = uint32_t;

Condition holds(bool condition) { return condition ? ~0u : 0; }

template <class T>
struct Source {
  Source(Pc& pc, const Warp& warp) : low(warp.row(pc[0])), high(warp.row(pc[kRows<T> - 1])) {
    pc += kRows<T>;
  }
  T operator[](int lane) const {
    if constexpr (kRows<T> == 1) return bit_cast<T>(low[lane]);
    else return bit_cast<T>(uint64_t(high[lane]) << 32 | low[lane]);
  }
  const uint32_t *low, *high;
};

template <class Result, class... Args>
Pc apply(Pc pc, Warp& warp, auto function, Result (*)(Args...)) {
  Pc results = std::exchange(pc, pc + kRows<Result>);
  [&](std::tuple<Source<Args>...> sources) {
    uint32_t* low = warp.output(results[0]);
    uint32_t* high = kRows<Result> == 2 ? warp.output(results[1], 1) : nullptr;
    std::apply(
        [&](const auto... source) {
          EACH_LANE(lane) {
            auto bits = bit_cast<Bits<Result>>(function(source[lane]...));
            low[lane] = bits;
            if constexpr (kRows<Result> == 2) high[lane] = bits >> 32;
          }
        },
        sources);
  }({Source<Args>(pc, warp)...});
  for (int index = 0; index < kRows<Result>; index++) warp.commit(results[index], index);
  return pc;
}

template <class F>
Pc each_lane(Pc pc, Warp& warp) {
  return apply(pc, warp, F{}, +F{});
}

template <class T>
constexpr Number kNumber = std::is_integral_v<T> ? (sizeof(T) == 4 ? Number::kI32 : Number::kI64)
                                                 : (sizeof(T) == 4 ? Number::kF32 : Number::kF64);

template <class T>
struct For {
  template <class F>
  void operator()(Opcode operation, F) const {
    handlers.add<each_lane<F>>(operation, kNumber<T>);
  }
  Handlers& handlers;
};

template <class T>
T count_bits(T x) {
  x -= x >> 1 & T(0x5555555555555555);
  x = (x & T(0x3333333333333333)) + (x >> 2 & T(0x3333333333333333));
  return ((x + (x >> 4)) & T(0x0f0f0f0f0f0f0f0f)) * T(0x0101010101010101) >> (8 * sizeof(T) - 8);
}

template <class T>
T reversed(T x) {
  T mask = ~T(0);
#pragma GCC unroll 6
  for (int step = 4 * sizeof(T); step; step /= 2)
    mask ^= mask << step, x = (x >> step & mask) | (x << step & ~mask);
  return x;
}

template <class T>
void add_integers(For<T> add) {
  using enum Opcode;
  using S = std::make_signed_t<T>;
  constexpr T kWidth = 8 * sizeof(T);
  add(kSub, [](T x, T y) { return x - y; });
  add(kMul, [](T x, T y) { return x * y; });
  add(kShl, [](T x, T y) { return x << y % kWidth; });
  add(kLshr, [](T x, T y) { return x >> y % kWidth; });
  add(kAshr, [](T x, T y) { return S(x) >> y % kWidth; });
  add(kSmin, [](S x, S y) { return x < y ? x : y; });
  add(kSmax, [](S x, S y) { return x < y ? y : x; });
  add(kUmin, [](T x, T y) { return x < y ? x : y; });
  add(kUmax, [](T x, T y) { return x < y ? y : x; });
  add(kUdiv, [](T x, T y) { return y ? x / y : ~T(0); });
  add(kUrem, [](T x, T y) { return y ? x % y : ~T(0); });
  add(kSdiv, [](S x, S y) -> T { return !y ? -1 : y == -1 ? -T(x) : T(x / y); });
  add(kSrem, [](S x, S y) -> T { return !y ? -1 : y == -1 ? 0 : x % y; });
  add(kPopcount, [](T x) { return count_bits(x); });
  add(kLeadingZeros, [](T x) -> T { return std::countl_zero(x); });
  add(kReverse, [](T x) { return reversed(x); });
  add(kCarry, [](T x, T y, Condition carry) { return holds(y > ~x) | (holds(y == ~x) & carry); });
  add(kEq, [](T x, T y) { return holds(x == y); });
  add(kNe, [](T x, T y) { return holds(x != y); });
  add(kUlt, [](T x, T y) { return holds(x < y); });
  add(kUle, [](T x, T y) { return holds(x <= y); });
  add(kSlt, [](S x, S y) { return holds(x < y); });
  add(kSle, [](S x, S y) { return holds(x <= y); });
}

// Most addresses are made this way, and it needs no lane's two words side by side.
Pc add_pairs(Pc pc, Warp& warp) {
  uint32_t *low = warp.output(pc[0]), *high = warp.output(pc[1], 1);
  const uint32_t *x = warp.row(pc[2]), *x_high = warp.row(pc[3]);
  const uint32_t *y = warp.row(pc[4]), *y_high = warp.row(pc[5]);
  EACH_LANE(lane) {
    uint32_t sum = x[lane] + y[lane], top = x_high[lane] + y_high[lane] + (sum < x[lane]);
    low[lane] = sum, high[lane] = top;
  }
  warp.commit(pc[0]), warp.commit(pc[1], 1);
  return pc + 6;
}

template <class T>
constexpr Bits<T> kSign = Bits<T>(1) << (8 * sizeof(T) - 1);

template <class T>
Bits<T> canonical(T x) {
  return x != x ? ~kSign<T> : bit_cast<Bits<T>>(x);
}

// Only a single's NaN has promised bits.
template <class T>
Bits<T> result(T x) {
  return sizeof(T) == 4 ? canonical(x) : bit_cast<Bits<T>>(x);
}

template <class Integer, class T>
Integer saturated(T x) {
  using Limits = std::numeric_limits<Integer>;
  constexpr T kLow = Limits::min(), kLimit = 2 * T(Limits::max() / 2 + 1);
  Integer whole = Integer(x > kLow && x < kLimit ? x : 0);
  return x >= kLimit ? Limits::max() : x <= kLow ? Limits::min() : whole;
}

template <class T>
Pc compare(Pc pc, Warp& warp) {
  uint32_t outcomes = pc[1 + 2 * kRows<T>];
  Condition less = holds(outcomes & 1), equal = holds(outcomes & 2), greater = holds(outcomes & 4);
  Condition unordered = holds(outcomes & 8);
  auto test = [=](T x, T y) {
    Condition below = holds(x < y), same = holds(x == y), above = holds(x > y);
    return (below & less) | (same & equal) | (above & greater) |
           (~(below | same | above) & unordered);
  };
  return apply(pc, warp, test, static_cast<Condition (*)(T, T)>(nullptr)) + 1;
}

template <class T>
void add_floats(For<T> add) {
  using enum Opcode;
  using B = Bits<T>;
  add(kFadd, [](T x, T y) { return result(x + y); });
  add(kFmul, [](T x, T y) { return result(x * y); });
  add(kFfma, [](T x, T y, T z) { return result(std::fma(x, y, z)); });
  add(kFdiv, [](T x, T y) { return result(x / y); });
  add(kFsqrt, [](T x) { return result(std::sqrt(x)); });
  // Of equal operands only zeros differ, and combining their bits gives the right sign.
  add(kFmin, [](T x, T y) {
    return x == y ? bit_cast<B>(x) | bit_cast<B>(y) : result((x < y) | (y != y) ? x : y);
  });
  add(kFmax, [](T x, T y) {
    return x == y ? bit_cast<B>(x) & bit_cast<B>(y) : result((x > y) | (y != y) ? x : y);
  });
  add(kFlush,
      [](B x) { return x & bit_cast<B>(std::numeric_limits<T>::infinity()) ? x : x & kSign<T>; });
  add(kCanonical, [](T x) { return canonical(x); });
  add(kRoundNearest, [](T x) { return result(std::nearbyint(x)); });
  add(kRoundZero, [](T x) { return result(std::trunc(x)); });
  add(kRoundDown, [](T x) { return result(std::floor(x)); });
  add(kRoundUp, [](T x) { return result(std::ceil(x)); });
  add(kFromS32, [](int32_t x) { return T(x); });
  add(kFromU32, [](uint32_t x) { return T(x); });
  add(kFromS64, [](int64_t x) { return T(x); });
  add(kFromU64, [](uint64_t x) { return T(x); });
  add(kToS32, [](T x) { return saturated<int32_t>(x); });
  add(kToU32, [](T x) { return saturated<uint32_t>(x); });
  add(kToS64, [](T x) { return saturated<int64_t>(x); });
  add(kToU64, [](T x) { return saturated<uint64_t>(x); });
  add.handlers.template add<compare<T>>(kFcmp, kNumber<T>);
}

// A subnormal half is a whole number of units of 2^-24.
uint32_t from_half(uint32_t half) {
  uint32_t size = half & 0x7fff, sign = (half & 0x8000) << 16;
  uint32_t small = bit_cast<uint32_t>(float(int32_t(size)) * 0x1p-24f);
  uint32_t bits = size < 0x400 ? small : size == 0x7c00 ? 0x7f800000 : (size << 13) + (112 << 23);
  return size > 0x7c00 ? ~kSign<float> : bits | sign;
}

// Beside 0.5, a single's last place is worth 2^-24 too, so that a sum does the rounding.
uint32_t to_half(uint32_t single) {
  uint32_t size = single & ~kSign<float>, sign = single >> 16 & 0x8000;
  uint32_t small = bit_cast<uint32_t>(bit_cast<float>(size) + 0.5f) - bit_cast<uint32_t>(0.5f);
  uint32_t normal = (size - (112 << 23) + 0xfff + (size >> 13 & 1)) >> 13;
  uint32_t bits = size < 113 << 23 ? small : normal < 0x7c00 ? normal : 0x7c00;
  return size > 0x7f800000 ? 0x7fff : bits | sign;
}

}  // namespace

void add_arithmetic(Handlers& handlers) {
  using enum Opcode;
  For<uint32_t> add = {handlers};
  add(kMove, [](uint32_t x) { return x; });
  add(kAdd, [](uint32_t x, uint32_t y) { return x + y; });
  add(kAnd, [](uint32_t x, uint32_t y) { return x & y; });
  add(kOr, [](uint32_t x, uint32_t y) { return x | y; });
  add(kXor, [](uint32_t x, uint32_t y) { return x ^ y; });
  add(kSelect, [](Condition first, uint32_t x, uint32_t y) { return (x & first) | (y & ~first); });
  handlers.add<add_pairs>(kAdd, Number::kI64);
  add_integers(add), add_integers(For<uint64_t>{handlers});
  For<float> single = {handlers};
  add_floats(single), add_floats(For<double>{handlers});
  single(kWiden, [](float x) { return double(x); });
  single(kNarrow, [](double x) { return result(float(x)); });
  single(kFromHalf, [](uint32_t x) { return from_half(x); });
  single(kToHalf, [](uint32_t x) { return to_half(x); });
}

}  // namespace cubinkit::interpreter
