// Atomic operations for a warp. Neighbouring lanes with one address share one locked update.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <type_traits>

#include "contract.h"
#include "imports.h"

namespace cubinkit {
namespace {

template <class To, class From>
To as(From bits) {
  To value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

template <class T, bool Flush>
T add_floats(T old, T value) {
  using Float = std::conditional_t<sizeof(T) == 4, float, double>;
  auto flushed = [](Float x) {
    return Flush && std::fpclassify(x) == FP_SUBNORMAL ? std::copysign(Float(0), x) : x;
  };
  Float sum = flushed(flushed(as<Float>(old)) + flushed(as<Float>(value)));
  return sizeof(T) == 4 && sum != sum ? T(0x7fffffff) : as<T>(sum);
}

// Replaces each lane's operand in `values` with what it found in memory.
template <class T, class Update, bool Private>
void atomic(T* values, const T* expected, T* const* addresses, uint32_t mask) {
  while (mask) {
    T* address = addresses[*Lanes{mask}];
    T before = __atomic_load_n(address, __ATOMIC_RELAXED), now, found[kWarpSize];
    Lanes rest;
    do {
      now = before;
      for (rest = {mask}; rest.mask && addresses[*rest] == address; ++rest) {
        found[*rest] = now;
        now = Update{}(now, values[*rest], expected[*rest]);
      }
    } while (!Private && !__atomic_compare_exchange_n(address, &before, now, true, __ATOMIC_SEQ_CST,
                                                      __ATOMIC_RELAXED));
    if (Private) *address = now;
    for (int lane : Lanes{mask ^ rest.mask}) values[lane] = found[lane];
    mask = rest.mask;
  }
}

template <class T>
void add_width(Imports& imports) {
  using S = std::make_signed_t<T>;
  auto add = [&](const char* operation, auto update) {
    std::string name = std::string("atomic.") + operation + "." + std::to_string(sizeof(T));
    imports.add(name + ".public", atomic<T, decltype(update), false>);
    imports.add(name + ".private", atomic<T, decltype(update), true>);
  };
  add("add", [](T old, T value, T) { return old + value; });
  add("and", [](T old, T value, T) { return old & value; });
  add("or", [](T old, T value, T) { return old | value; });
  add("xor", [](T old, T value, T) { return old ^ value; });
  add("smin", [](T old, T value, T) { return T(std::min(S(old), S(value))); });
  add("smax", [](T old, T value, T) { return T(std::max(S(old), S(value))); });
  add("umin", [](T old, T value, T) { return std::min(old, value); });
  add("umax", [](T old, T value, T) { return std::max(old, value); });
  add("swap", [](T, T value, T) { return value; });
  add("increment", [](T old, T limit, T) { return old >= limit ? 0 : old + 1; });
  add("decrement", [](T old, T limit, T) { return old == 0 || old > limit ? limit : old - 1; });
  add("fadd", [](T old, T value, T) { return add_floats<T, false>(old, value); });
  add("fadd_flush", [](T old, T value, T) { return add_floats<T, true>(old, value); });
  add("compare_swap", [](T old, T value, T expected) { return old == expected ? value : old; });
}

}  // namespace

void add_atomic_imports(Imports& imports) {
  add_width<uint32_t>(imports);
  add_width<uint64_t>(imports);
}

}  // namespace cubinkit
