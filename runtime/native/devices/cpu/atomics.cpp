// Atomic operations for a warp. Neighbouring lanes with one address share one locked update.
#include "atomics.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <mutex>
#include <type_traits>
#include <utility>
#include <vector>

#include "../../base.h"
#include "imports.h"
#include "numbers.h"
#include "rows.h"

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

template <const FloatFormat& Format, class F>
uint32_t on_pairs(uint32_t old, uint32_t value, F combine) {
  auto half = [&](int low) {
    return Format.encode(
        combine(Format.decode(old >> low & 0xffff), Format.decode(value >> low & 0xffff)));
  };
  return half(0) | half(16) << 16;
}

double sum(double x, double y) { return x + y; }

// `ir/memory.py` has the layouts of these two.
uint64_t count_arrival(uint64_t old, uint64_t count) {
  uint32_t high = (old >> 32) + count, low = old;
  return uint64_t(high << 1 ? high : high + low + (1u << 30)) << 32 | low;
}

uint64_t count_transaction(uint64_t old, uint64_t change) {
  constexpr uint64_t kCount = 0xfffff, kBytes = 0x1fffff;
  uint64_t arrivals = change >> 32 & kCount, phase = old >> 63;
  uint64_t total = ((old >> 1) + arrivals * (change >> 63)) & kCount;
  uint64_t due = ((old >> 21) + change) & kBytes, pending = ((old >> 43) + arrivals) & kCount;
  if (!due && !pending) pending = total, phase ^= 1;
  return phase << 63 | pending << 43 | due << 21 | total << 1;
}

// Replaces each lane's operand in `values` with what it found in memory.
template <class T, class Function, bool Private>
void atomic(T* values, const T* expected, T* const* addresses, uint32_t mask) {
  if constexpr (Private) {
    for (int lane : Lanes{mask}) {
      T* address = addresses[lane];
      values[lane] = std::exchange(*address, Function{}(*address, values[lane], expected[lane]));
    }
    return;
  }
  while (mask) {
    T* address = addresses[*Lanes{mask}];
    T before = __atomic_load_n(address, __ATOMIC_RELAXED), now, found[kWarpSize];
    Lanes rest;
    do {
      now = before;
      for (rest = {mask}; rest.mask && addresses[*rest] == address; ++rest) {
        found[*rest] = now;
        now = Function{}(now, values[*rest], expected[*rest]);
      }
    } while (!__atomic_compare_exchange_n(address, &before, now, true, __ATOMIC_SEQ_CST,
                                          __ATOMIC_RELAXED));
    for (int lane : Lanes{mask ^ rest.mask}) values[lane] = found[lane];
    mask = rest.mask;
  }
}

// Calls `add` with each update's name and function.
template <class T, class F>
void list_updates(F add) {
  using S = std::make_signed_t<T>;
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
  add("fadd_f16x2", [](T old, T value, T) { return on_pairs<kHalf>(old, value, sum); });
  add("fmin_f16x2", [](T old, T value, T) { return on_pairs<kHalf>(old, value, least); });
  add("fmax_f16x2", [](T old, T value, T) { return on_pairs<kHalf>(old, value, most); });
  add("fadd_bf16x2", [](T old, T value, T) { return on_pairs<kBfloat>(old, value, sum); });
  add("fmin_bf16x2", [](T old, T value, T) { return on_pairs<kBfloat>(old, value, least); });
  add("fmax_bf16x2", [](T old, T value, T) { return on_pairs<kBfloat>(old, value, most); });
  add("count_arrival", [](T old, T value, T) { return count_arrival(old, value); });
  add("count_transaction", [](T old, T value, T) { return count_transaction(old, value); });
  add("compare_swap", [](T old, T value, T expected) { return old == expected ? value : old; });
}

template <class T>
void add_width(Imports& imports) {
  list_updates<T>([&](const char* operation, auto update) {
    std::string name = std::string(".") + operation + "." + std::to_string(sizeof(T));
    imports.add(kAtomicImport, atomic<T, decltype(update), false>, name + ".public");
    imports.add(kAtomicImport, atomic<T, decltype(update), true>, name + ".private");
  });
}

template <class T>
struct Updates : std::map<std::string_view, void (*)(T*, const T*, T* const*, uint32_t)> {
  Updates() {
    list_updates<T>([this](const char* name, auto update) {
      this->emplace(name, atomic<T, decltype(update), false>);
    });
  }
  void apply(Update update, void* place, const void* operand) const {
    T value, *address = static_cast<T*>(place);
    memcpy(&value, operand, sizeof value);
    this->at(kUpdateNames[int(update)])(&value, &value, &address, 1);
  }
};

using Wide = unsigned __int128;

#ifdef __riscv
// It has no instruction for this. Volatile accesses of 16 bytes come here too, so a lock will do.
Wide compare_swap(Wide* place, Wide expected, Wide value) {
  static std::mutex locks[64];
  // A fault must come before the lock is taken.
  __atomic_fetch_or(reinterpret_cast<uint64_t*>(place), 0, __ATOMIC_SEQ_CST);
  std::lock_guard hold(locks[uintptr_t(place) / sizeof(Wide) % std::size(locks)]);
  Wide found = *place;
  if (found == expected && found != value) *place = value;
  return found;
}
#else
#ifdef __x86_64__
[[gnu::target("cx16")]]
#endif
Wide compare_swap(Wide* place, Wide expected, Wide value) {
  return __sync_val_compare_and_swap(place, expected, value);
}
#endif

void wide_swap(Row* rows, const WideSwapAttributes& it, const char*, uint32_t mask, uint32_t) {
  Row addresses = rows[0];
  for (int lane : Lanes{mask}) {
    Wide expected = 0, value = 0, found;
    for (int i = 4; i--;)
      expected = expected << 32 | rows[1 + i].words[lane],
      value = value << 32 | rows[5 + i].words[lane];
    auto* place = reinterpret_cast<Wide*>(addresses.longs[lane]);
    while ((found = compare_swap(place, expected, value)) != expected && it.always)
      expected = found;
    for (int i = 0; i < 4; i++) rows[i].words[lane] = found >> 32 * i;
  }
}

}  // namespace

void update_atomically(Update update, int size, void* place, const void* operand) {
  if (size == 4) immortal<Updates<uint32_t>>().apply(update, place, operand);
  else immortal<Updates<uint64_t>>().apply(update, place, operand);
}

void add_atomic_imports(Imports& imports) {
  imports.add_service(wide_swap);
  add_width<uint32_t>(imports);
  add_width<uint64_t>(imports);
}

}  // namespace cubinkit
