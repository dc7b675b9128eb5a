#include "md2.h"

#include <cstdint>

namespace cubinkit {
namespace {

constexpr size_t kBlock = 16;
// The permutation that RFC 1319 derives from the digits of pi.
constexpr uint8_t kPermutation[256] = {
    41,  46,  67,  201, 162, 216, 124, 1,   61,  54,  84,  161, 236, 240, 6,   19,  98,  167, 5,
    243, 192, 199, 115, 140, 152, 147, 43,  217, 188, 76,  130, 202, 30,  155, 87,  60,  253, 212,
    224, 22,  103, 66,  111, 24,  138, 23,  229, 18,  190, 78,  196, 214, 218, 158, 222, 73,  160,
    251, 245, 142, 187, 47,  238, 122, 169, 104, 121, 145, 21,  178, 7,   63,  148, 194, 16,  137,
    11,  34,  95,  33,  128, 127, 93,  154, 90,  144, 50,  39,  53,  62,  204, 231, 191, 247, 151,
    3,   255, 25,  48,  179, 72,  165, 181, 209, 215, 94,  146, 42,  172, 86,  170, 198, 79,  184,
    56,  210, 150, 164, 125, 182, 118, 252, 107, 226, 156, 116, 4,   241, 69,  157, 112, 89,  100,
    113, 135, 32,  134, 91,  207, 101, 230, 45,  168, 2,   27,  96,  37,  173, 174, 176, 185, 246,
    28,  70,  97,  105, 52,  64,  126, 15,  85,  71,  163, 35,  221, 81,  175, 58,  195, 92,  249,
    206, 186, 197, 234, 38,  44,  83,  13,  110, 133, 40,  132, 9,   211, 223, 205, 244, 65,  129,
    77,  82,  106, 220, 55,  200, 108, 193, 171, 250, 36,  225, 123, 8,   12,  189, 177, 74,  120,
    136, 149, 139, 227, 99,  232, 109, 233, 203, 213, 254, 59,  0,   29,  57,  242, 239, 183, 14,
    102, 88,  208, 228, 166, 119, 114, 248, 235, 117, 75,  10,  49,  68,  80,  180, 143, 237, 31,
    26,  219, 153, 141, 51,  159, 17,  131, 20};

std::string md2(std::string message) {
  size_t padding = kBlock - message.size() % kBlock;
  message.append(padding, char(padding));
  uint8_t checksum[kBlock] = {}, last = 0, state[3 * kBlock] = {};
  for (size_t i = 0; i < message.size(); i++)
    last = checksum[i % kBlock] ^= kPermutation[uint8_t(message[i]) ^ last];
  message.append(checksum, checksum + kBlock);
  for (size_t at = 0; at < message.size(); at += kBlock) {
    for (size_t i = 0; i < kBlock; i++)
      state[2 * kBlock + i] = (state[kBlock + i] = message[at + i]) ^ state[i];
    for (uint8_t round = 0, carried = 0; round < 18; carried += round++)
      for (uint8_t& byte : state) carried = byte ^= kPermutation[carried];
  }
  return std::string(state, state + kBlock);
}

std::string masked(std::string key, char mask) {
  for (char& byte : key) byte ^= mask;
  return key;
}

}  // namespace

std::string hmac_md2(const std::string& key, const std::string& message) {
  return md2(masked(key, 0x5c) + md2(masked(key, 0x36) + message));
}

}  // namespace cubinkit
