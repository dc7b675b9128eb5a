// Loops that lanes leave at different times, with break, continue, goto and early returns.
#include "check.h"

BOTH uint32_t collatz(uint32_t x) {
  uint32_t steps = 0;
  for (uint64_t n = x % 5000 + 1; n != 1; steps++) n = n & 1 ? 3 * n + 1 : n / 2;
  return steps;
}

BOTH uint32_t nested(uint32_t a, uint32_t b) {
  uint32_t sum = 0, i;
  for (i = 0; i < a % 13; i++) {
    if ((b >> i & 3) == 0) continue;
    for (uint32_t j = i; j < b % 17; j++) {
      sum = mix(sum + j);
      if (sum % 11 == 0) break;
      if (sum % 53 == 0) return i * 100 + j;
    }
    if (sum % 7 == 0) break;
  }
  return sum + i;
}

BOTH uint32_t two_entries(uint32_t a, uint32_t b) {
  uint32_t n = 0;
  if (a & 1) goto second;
first:
  a = mix(a) + b;
  if (++n > 40 || a % 9 == 0) return a + n;
second:
  b = mix(b ^ a) * mix(b + 5) + mix(a + n) * mix(a - b) + mix(b * 3) * mix(a * 5);
  if (b % 5) goto first;
  return b - n;
}

BOTH uint32_t machine(uint32_t a, uint32_t b) {
  for (int step = 0; step < 9; step++, b = mix(b)) switch (b % 11) {
      case 0: a += 3; break;
      case 1: a *= 7; [[fallthrough]];
      case 2: a ^= b; break;
      case 3: a = mix(a); break;
      case 4: return a;
      case 5: a >>= 3; break;
      case 6: a -= b * b; continue;
      case 7: a = ~a * 5; break;
      case 8: a = a << 5 | a >> 27; break;
      default: a++;
    }
  return a;
}

int main() {
  auto as = patterns<uint32_t>(3001, 1), bs = patterns<uint32_t>(3001, 2), cs = as;
  AGREE(uint32_t, uint32_t, collatz(a));
  AGREE(uint32_t, uint32_t, nested(a, b));
  AGREE(uint32_t, uint32_t, two_entries(a, b));
  AGREE(uint32_t, uint32_t, machine(a, b));
  return ok();
}
