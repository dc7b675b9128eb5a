#pragma once
#include <string>

namespace cubinkit {

// HMAC (RFC 2104) over MD2 (RFC 1319), with a key of 16 bytes.
std::string hmac_md2(const std::string& key, const std::string& message);

}  // namespace cubinkit
