// What a signal handler can learn of the instruction that it has interrupted.
#pragma once
#include <cstdint>
#include <optional>

namespace cubinkit {

uintptr_t program_counter(const void* context);

// x86 does not report an address that is outside the address space, so it is worked out again.
// It may be a few vectors short, since the scale of a short displacement is not decoded.
struct Operand {
  uint64_t address;
  bool is_exact;
};
std::optional<Operand> impossible_operand(const void* context);

}  // namespace cubinkit
