#include "signal_context.h"

#include <ucontext.h>

#include <cstring>

namespace cubinkit {

uintptr_t program_counter(const void* context) {
  const mcontext_t& state = static_cast<const ucontext_t*>(context)->uc_mcontext;
#if defined(__x86_64__)
  return state.gregs[REG_RIP];
#elif defined(__aarch64__)
  return state.pc;
#else
  return state.__gregs[REG_PC];
#endif
}

#ifdef __x86_64__
std::optional<Operand> impossible_operand(const void* context) {
  constexpr int kRegisters[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                REG_R12, REG_R13, REG_R14, REG_R15};
  constexpr int kNoIndex = 4, kNoBase = 5;
  const greg_t* registers = static_cast<const ucontext_t*>(context)->uc_mcontext.gregs;
  auto* at = reinterpret_cast<const uint8_t*>(program_counter(context));
  while (*at == 0x66 || *at == 0xf0 || *at == 0xf2 || *at == 0xf3) at++;
  int extension = (*at & 0xf0) == 0x40 ? *at++ : 0;  // bit 0 extends the base, and bit 1 the index
  bool is_evex = *at == 0x62;
  if (is_evex || *at == 0xc4) extension = ~at[1] >> 5, at += 3 + is_evex;
  else if (*at == 0xc5) at += 2;
  else if (*at == 0x0f) at += at[1] == 0x38 || at[1] == 0x3a ? 2 : 1;
  else if (*at >= 0xa4 && *at <= 0xaf) return {};  // a string instruction
  int mode = at[1] >> 6, base = at[1] & 7;
  if (mode == 3) return {};
  uint64_t address = 0;
  at += 2;
  if (base == kNoIndex) {
    int index = (*at >> 3 & 7) | (extension & 2) << 2;
    if (index != kNoIndex) address = uint64_t(registers[kRegisters[index]]) << (*at >> 6);
    base = *at++ & 7;
  }
  if (mode || base != kNoBase) address += registers[kRegisters[base | (extension & 1) << 3]];
  else mode = 2;
  int32_t displacement = mode == 1 && !is_evex ? int8_t(*at) : 0;
  if (mode == 2) memcpy(&displacement, at, sizeof displacement);
  address += displacement;
  if (uint64_t(int64_t(address << 16) >> 16) == address) return {};
  return Operand{address, !(mode == 1 && is_evex)};
}
#else
std::optional<Operand> impossible_operand(const void*) { return {}; }
#endif

}  // namespace cubinkit
