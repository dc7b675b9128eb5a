// Subroutines, recursion, function pointers, virtual calls and arrays on the stack.
#include "check.h"

BOTH __noinline__ uint32_t twist(uint32_t x, uint32_t n) {
  while (n--) x = mix(x);
  return x;
}

BOTH __noinline__ uint32_t fibonacci(uint32_t n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

BOTH __noinline__ void insert(uint16_t* list, int n, uint16_t value) {
  for (; n && list[n - 1] > value; n--) list[n] = list[n - 1];
  list[n] = value;
}

BOTH uint32_t median(uint32_t seed, int n) {
  uint16_t list[40];
  for (int i = 0; i < n; i++) insert(list, i, mix(seed + i));
  return list[n / 2];
}

BOTH uint32_t histogram_peak(uint32_t seed) {
  uint64_t bins[13] = {}, peak = 0;
  for (int i = 0; i < 50; i++) bins[mix(seed + i) % 13] += 0x100000001ull * i;
  for (uint64_t bin : bins) peak = bin > peak ? bin : peak;
  return peak >> 20;
}

BOTH __noinline__ uint32_t triple(uint32_t x) { return 3 * x; }
BOTH __noinline__ uint32_t scramble(uint32_t x) { return twist(x, 2); }
__device__ uint32_t (*table[])(uint32_t) = {triple, scramble, fibonacci};

struct Shape {
  BOTH virtual uint32_t area(uint32_t side) const { return side * side; }
};
struct Strip : Shape {
  uint32_t width;
  BOTH uint32_t area(uint32_t side) const override { return side * width; }
};
BOTH __noinline__ uint32_t measure(const Shape* shape, uint32_t side) { return shape->area(side); }
BOTH uint32_t either(uint32_t a, uint32_t b) {
  Shape square;
  Strip strip;
  strip.width = b;
  return measure(a & 4 ? &square : &strip, a);
}

BOTH __noinline__ uint32_t pick_from_stack(uint32_t count, uint32_t seed) {
  auto* items = static_cast<volatile uint32_t*>(alloca(4 * count));
  for (uint32_t i = 0; i < count; i++) items[i] = mix(seed + i);
  return items[seed % count];
}

int main() {
  auto as = patterns<uint32_t>(1000, 1), bs = patterns<uint32_t>(1000, 2), cs = as;
  AGREE(uint32_t, uint32_t, (a & 1 ? twist(a, b % 5) : 0) + twist(b, a % 3) + twist(c, 1));
  AGREE(uint32_t, uint32_t, fibonacci(a % 11) + fibonacci(b % 5));
  AGREE(uint32_t, uint32_t, median(a, 1 + b % 40));
  AGREE(uint32_t, uint32_t, histogram_peak(a));
  AGREE(uint32_t, uint32_t, either(a, b));
  AGREE(uint32_t, uint32_t, pick_from_stack(1 + a % 50, b));
  COMPARE(uint32_t, uint32_t, table[a % 3](b % 9),
          (a % 3 == 0   ? triple
           : a % 3 == 1 ? scramble
                        : fibonacci)(b % 9));
  return ok();
}
