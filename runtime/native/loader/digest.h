#pragma once
#include <string>
#include <string_view>

namespace cubinkit {

constexpr size_t kDigestLength = 40;

// BLAKE2b (RFC 7693) of 160 bits, in hexadecimal.
std::string digest(std::string_view data);

}  // namespace cubinkit
