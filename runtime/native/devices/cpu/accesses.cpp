// Copying each lane's data between memory and a buffer.
#include "imports.h"
#include "rows.h"

// On x86 these change no register, which spares their callers much spilling, and LLVM much time.
// So they can call nothing. Those for 16 bytes need a vector register, and are ordinary functions.
#ifdef __x86_64__
#define SCALAR gnu::target("general-regs-only"), gnu::no_sanitize("address", "thread", "undefined")
#define KEEPS_REGISTERS [[SCALAR, gnu::no_caller_saved_registers]]
#define PART [[SCALAR, gnu::always_inline]] inline
#else
#define KEEPS_REGISTERS
#define PART inline
#endif

namespace cubinkit {
namespace {

// Told nothing of alignment, a compiler for RISC-V copies byte by byte, and a volatile word tears.
template <size_t Size, bool Write>
PART void copy(char* place, char* memory) {
  constexpr size_t kAlignment = Size < 8 ? Size : 8;
  __builtin_memcpy(__builtin_assume_aligned(Write ? memory : place, kAlignment),
                   __builtin_assume_aligned(Write ? place : memory, kAlignment), Size);
}

template <size_t Size, bool Write>
PART void copy_listed(char* buffer, char* const* addresses, uint32_t mask) {
  if (mask == ~0u) {
#pragma GCC unroll 32
    for (int lane = 0; lane < kWarpSize; lane++)
      copy<Size, Write>(buffer + lane * Size, addresses[lane]);
    return;
  }
  for (; mask; mask &= mask - 1)
    copy<Size, Write>(buffer + __builtin_ctz(mask) * Size, addresses[__builtin_ctz(mask)]);
}

template <size_t Size, bool Write>
PART void copy_pattern(char* buffer, const Pattern* it, uintptr_t first, uint32_t index,
                       uint32_t mask) {
  // With the bias, a signed index wraps where an unsigned one does: outside [0, 2^32).
  int64_t biased = index ^ uint32_t(it->index_is_signed << 31);
  uint64_t per_wrap = uint64_t(it->index_scale) << 32;
  if (mask == ~0u && !per_wrap) {
#pragma GCC unroll 32
    for (int lane = 0; lane < kWarpSize; lane++)
      copy<Size, Write>(buffer + it->places[lane],
                        reinterpret_cast<char*>(first + it->deltas[lane]));
    return;
  }
  for (; mask; mask &= mask - 1) {
    int lane = __builtin_ctz(mask);
    uint64_t correction = per_wrap ? ((biased + it->index_deltas[lane]) >> 32) * per_wrap : 0;
    copy<Size, Write>(buffer + it->places[lane],
                      reinterpret_cast<char*>(first + it->deltas[lane] - correction));
  }
}

template <auto kCopy, class... Args>
KEEPS_REGISTERS void narrow(Args... args) {
  kCopy(args...);
}

template <auto kCopy, class... Args>
void wide(Args... args) {
  kCopy(args...);
}

template <size_t Size, auto kCopy, class... Args>
void add(Imports& imports, auto family) {
  std::string suffix = "." + std::to_string(Size);
  if constexpr (Size < 16) imports.add(family, narrow<kCopy, Args...>, suffix);
  else imports.add(family, wide<kCopy, Args...>, suffix);
}

template <size_t Size, bool Write>
void add_both(Imports& imports) {
  add<Size, copy_listed<Size, Write>, char*, char* const*, uint32_t>(
      imports, Write ? kScatterImport : kGatherImport);
  add<Size, copy_pattern<Size, Write>, char*, const Pattern*, uintptr_t, uint32_t, uint32_t>(
      imports, Write ? kWritePatternImport : kReadPatternImport);
}

template <size_t... Sizes>
void add_sizes(Imports& imports) {
  ((add_both<Sizes, false>(imports), add_both<Sizes, true>(imports)), ...);
}

}  // namespace

void add_access_imports(Imports& imports) { add_sizes<1, 2, 4, 8, 16>(imports); }

}  // namespace cubinkit
