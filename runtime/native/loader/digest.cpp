#include "digest.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>

namespace cubinkit {
namespace {

constexpr size_t kBlockSize = 128;
constexpr uint64_t kStart[8] = {0x6a09e667f3bcc908, 0xbb67ae8584caa73b, 0x3c6ef372fe94f82b,
                                0xa54ff53a5f1d36f1, 0x510e527fade682d1, 0x9b05688c2b3e6c1f,
                                0x1f83d9abfb41bd6b, 0x5be0cd19137e2179};
// Each round's order of message words, one hexadecimal digit for each.
constexpr uint64_t kSchedule[10] = {0x0123456789abcdef, 0xea489fd61c02b753, 0xb8c052fdae367194,
                                    0x7931dcbe265a40f8, 0x905724afe1bc683d, 0x2c6a0b834d75fe19,
                                    0xc51fed4a0763928b, 0xdb7ec13950f4862a, 0x6fe9b308c2d714a5,
                                    0xa2847615fb9e3cd0};

void compress(uint64_t* state, const uint64_t* message, uint64_t consumed, bool last) {
  uint64_t v[16];
  std::copy_n(state, 8, v);
  std::copy_n(kStart, 8, v + 8);
  v[12] ^= consumed;
  if (last) v[14] = ~v[14];
#pragma GCC unroll 12
  for (int round = 0; round < 12; round++) {
#pragma GCC unroll 16
    for (int step = 0; step < 16; step++) {
      int column = step / 2 % 4, slant = step / 8;
      auto row = [&](int i) -> uint64_t& { return v[4 * i + (column + slant * i) % 4]; };
      row(0) += row(1) + message[kSchedule[round % 10] >> (60 - 4 * step) & 15];
      row(3) = std::rotr(row(3) ^ row(0), step % 2 ? 16 : 32);
      row(2) += row(3);
      row(1) = std::rotr(row(1) ^ row(2), step % 2 ? 63 : 24);
    }
  }
  for (int i = 0; i < 8; i++) state[i] ^= v[i] ^ v[i + 8];
}

}  // namespace

std::string digest(std::string_view data) {
  uint64_t state[8];
  std::copy_n(kStart, 8, state);
  state[0] ^= 0x01010000 | kDigestLength / 2;
  size_t consumed = 0;
  do {
    uint64_t block[16] = {};
    consumed += data.copy(reinterpret_cast<char*>(block), kBlockSize, consumed);
    compress(state, block, consumed, consumed == data.size());
  } while (consumed < data.size());
  std::string text;
  for (size_t digit = 0; digit < kDigestLength; digit++)
    text += "0123456789abcdef"[state[digit / 16] >> 4 * (digit % 16 ^ 1) & 15];
  return text;
}

}  // namespace cubinkit
