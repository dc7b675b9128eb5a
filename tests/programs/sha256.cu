// SHA-256 of short messages, with its constants in constant memory.
#include "check.h"

__constant__ uint32_t device_roots[64];

BOTH inline uint32_t rotate(uint32_t x, int n) { return x >> n | x << (32 - n); }

BOTH void digest(uint32_t first_word, const uint32_t* roots, const uint32_t* start, uint32_t* out) {
  uint32_t w[64] = {first_word}, s[8];
  w[15] = 24;
  for (int i = 16; i < 64; i++)
    w[i] = w[i - 16] + (rotate(w[i - 15], 7) ^ rotate(w[i - 15], 18) ^ w[i - 15] >> 3) + w[i - 7] +
           (rotate(w[i - 2], 17) ^ rotate(w[i - 2], 19) ^ w[i - 2] >> 10);
  for (int i = 0; i < 8; i++) s[i] = start[i];
  for (int i = 0; i < 64; i++) {
    uint32_t t = s[7] + (rotate(s[4], 6) ^ rotate(s[4], 11) ^ rotate(s[4], 25)) +
                 ((s[4] & s[5]) ^ (~s[4] & s[6])) + roots[i] + w[i];
    uint32_t u = (rotate(s[0], 2) ^ rotate(s[0], 13) ^ rotate(s[0], 22)) +
                 ((s[0] & s[1]) ^ (s[0] & s[2]) ^ (s[1] & s[2]));
    for (int j = 7; j; j--) s[j] = s[j - 1];
    s[4] += t, s[0] = t + u;
  }
  for (int i = 0; i < 8; i++) out[i] = s[i] + start[i];
}

constexpr uint32_t kAbc = 0x61626380;  // "abc" and the padding bit

__global__ void hash(const uint32_t* start, uint32_t* out) {
  uint32_t i = blockIdx.x * blockDim.x + threadIdx.x;
  digest(kAbc + (i << 8), device_roots, start, out + 8 * i);
}

int main() {
  std::vector<uint32_t> roots, start, want(8 * 500);
  for (int p = 2; roots.size() < 64; p++) {
    int d = 2;
    while (p % d) d++;
    if (d < p) continue;
    roots.push_back(uint64_t(cbrtl(p) * 0x1p32));
    start.push_back(uint64_t(sqrtl(p) * 0x1p32));
  }
  CUDA(cudaMemcpyToSymbol(device_roots, roots.data(), sizeof device_roots));
  Buffer<uint32_t> out(want.size());
  hash<<<5, 100>>>(Buffer<uint32_t>(start), out);
  for (uint32_t i = 0; i < 500; i++)
    digest(kAbc + (i << 8), roots.data(), start.data(), &want[8 * i]);
  REQUIRE(want[0] == 0xba7816bf && want[7] == 0xf20015ad, "the FIPS 180 digest of abc");
  require_same("digests", out.get(), want);
  return ok();
}
