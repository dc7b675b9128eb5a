// Bit operations, narrow types and 64-bit and 128-bit integer arithmetic.
#include "check.h"

uint32_t reversed(uint32_t x) {
  uint32_t r = 0;
  for (int i = 0; i < 32; i++) r |= (x >> i & 1) << (31 - i);
  return r;
}

uint32_t permuted(uint64_t bytes, uint32_t selector) {
  uint32_t r = 0;
  for (int i = 0; i < 4; i++) r |= (bytes >> 8 * (selector >> 4 * i & 7) & 255) << 8 * i;
  return r;
}

template <class T>
uint32_t dot(uint32_t a, uint32_t b, int count) {
  uint32_t sum = 0;
  for (int i = 0; i < count; i++) sum += T(a >> 8 * sizeof(T) * i) * int8_t(b >> 8 * i);
  return sum;
}

__device__ int saturated_sum(int a, int b) {
  asm("add.sat.s32 %0, %0, %1;" : "+r"(a) : "r"(b));
  return a;
}

__device__ int saturated_byte(int a) {
  asm("cvt.sat.s8.s32 %0, %0;" : "+r"(a));
  return a;
}

void words() {
  using U = uint32_t;
  auto as = patterns<U>(4000, 1), bs = patterns<U>(4000, 2), cs = patterns<U>(4000, 3);
  COMPARE(U, U, __popc(a) + 64 * __ffs(b), __builtin_popcount(a) + 64 * __builtin_ffs(b));
  COMPARE(U, U, __clz(a), a ? __builtin_clz(a) : 32);
  COMPARE(U, U, __brev(a), reversed(a));
  COMPARE(U, U, __byte_perm(a, b, c), permuted(uint64_t(b) << 32 | a, c));
  COMPARE(U, U, __byte_perm(a, b, 0x5270), permuted(uint64_t(b) << 32 | a, 0x5270));
  COMPARE(U, U, __funnelshift_l(a, b, c), (uint64_t(b) << 32 | a) << c % 32 >> 32);
  COMPARE(U, U, __funnelshift_rc(a, b, c % 40), (uint64_t(b) << 32 | a) >> std::min(c % 40, 32u));
  COMPARE(U, U, __umulhi(a, b) + c, (uint64_t(a) * b >> 32) + c);
  COMPARE(U, U, __mulhi(a, b), int64_t(int(a)) * int(b) >> 32);
  COMPARE(U, U, __usad(a, b, c), (a > b ? a - b : b - a) + c);
  COMPARE(U, U, __mul24(a, b), int64_t(int(a << 8) >> 8) * (int(b << 8) >> 8));
  COMPARE(U, U, min(a, b) + max(int(b), int(c)), (a < b ? a : b) + (int(b) > int(c) ? b : c));
  COMPARE(U, U, __dp4a(int(a), int(b), int(c)), c + dot<int8_t>(a, b, 4));
  COMPARE(U, U, __dp2a_lo(int(a), int(b), int(c)), c + dot<int16_t>(a, b, 2));
  COMPARE(U, U, __dp2a_hi(int(a), int(b), int(c)), c + dot<int16_t>(a, b >> 16, 2));
  COMPARE(U, U, saturated_sum(a, b),
          std::clamp<int64_t>(int64_t(int(a)) + int(b), INT32_MIN, INT32_MAX));
  COMPARE(U, U, saturated_byte(int(a) >> 22), std::clamp(int(a) >> 22, -128, 127));
  COMPARE(U, U, abs(int(a)), int(a) < 0 ? -a : a);
  AGREE(U, U, ((a & b) | (~a & c)) ^ (a << b % 32) ^ (int(c) >> a % 32) ^ (b >> c % 32));
  AGREE(U, U, int8_t(a) * int16_t(b) + uint8_t(c >> 8) - (a - b - c));
  AGREE(uint8_t, U, (a & 1 ? b : c) + (a & 2 ? c : 7) + (a & 4 ? 9 : b) + (a & 8 ? a : 1));
}

void doublewords() {
  using U = uint64_t;
  using Wide = unsigned __int128;
  auto as = patterns<U>(4000, 1), bs = patterns<U>(4000, 2), cs = patterns<U>(4000, 3);
  AGREE(U, U, a + b + c);
  AGREE(U, U, a - b - c);
  AGREE(U, U, -a);
  AGREE(U, U, a * b + c);
  AGREE(U, U, (a << 5) + b - (c >> 7) + U(int(c)) * 8);
  AGREE(U, U, (a << b % 64) ^ (b >> c % 64) ^ (int64_t(c) >> a % 64));
  AGREE(int, U, (a < b) + 2 * (int64_t(a) >= int64_t(c)) + 4 * (b == c) + 8 * (int64_t(b) > -5));
  AGREE(U, U, Wide(a) * b >> 64);
  AGREE(U, U, __int128(int64_t(a)) * int64_t(b) >> 64);
  AGREE(U, U, ((Wide(a) << 64 | b) - (Wide(c) << 64 | a) + Wide(b) * c) >> 50);
  COMPARE(U, U, __popcll(a) + 128 * __clzll(b | 1),
          __builtin_popcountll(a) + 128 * __builtin_clzll(b | 1));
}

int main() {
  words(), doublewords();
  return ok();
}
