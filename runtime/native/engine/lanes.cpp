// Work on single lanes that is too irregular, or too rare, to be worth generating code for.
#include <dlfcn.h>

#include <algorithm>
#include <cfenv>
#include <chrono>
#include <cmath>
#include <cstring>

#include "../base.h"
#include "contract.h"
#include "imports.h"

namespace cubinkit {
namespace {

constexpr uint32_t kAllLanes = ~0u;

template <class F>
void for_lanes(uint32_t mask, F visit) {
  if (mask == kAllLanes) {
#pragma GCC unroll 8
    for (int lane = 0; lane < kWarpSize; lane++) visit(lane);
  } else {
    for (int lane : Lanes{mask}) visit(lane);
  }
}

// Told nothing of alignment, a compiler for RISC-V copies byte by byte, and a volatile word tears.
template <size_t Size>
void copy_whole(void* to, const void* from) {
  constexpr size_t kAlignment = std::min<size_t>(Size, 8);
  memcpy(__builtin_assume_aligned(to, kAlignment), __builtin_assume_aligned(from, kAlignment),
         Size);
}

template <size_t Size>
void gather(char* buffer, char* const* addresses, uint32_t mask) {
  for_lanes(mask, [=](int lane) { copy_whole<Size>(buffer + lane * Size, addresses[lane]); });
}

template <size_t Size>
void scatter(const char* buffer, char* const* addresses, uint32_t mask) {
  for_lanes(mask, [=](int lane) { copy_whole<Size>(addresses[lane], buffer + lane * Size); });
}

template <size_t Size, bool Write>
void walk(char* buffer, const Pattern* pattern, uintptr_t first, uint32_t index, uint32_t mask) {
  auto copy = [=](int lane, uint64_t correction) {
    char* memory = reinterpret_cast<char*>(first + pattern->deltas[lane] + correction);
    char* place = buffer + pattern->places[lane];
    copy_whole<Size>(Write ? memory : place, Write ? place : memory);
  };
  if (!pattern->index_scale) return for_lanes(mask, [=](int lane) { copy(lane, 0); });
  // With the bias, a signed index wraps where an unsigned one does: outside [0, 2^32).
  int64_t biased = index ^ uint32_t(pattern->index_is_signed << 31);
  uint64_t per_wrap = uint64_t(pattern->index_scale) << 32;
  for_lanes(mask, [=](int lane) {
    copy(lane, -((biased + pattern->index_deltas[lane]) >> 32) * per_wrap);
  });
}

template <size_t Size>
void add_accesses(Imports& imports) {
  std::string size = std::to_string(Size);
  imports.add("gather." + size, gather<Size>);
  imports.add("scatter." + size, scatter<Size>);
  imports.add("read_pattern." + size, walk<Size, false>);
  imports.add("write_pattern." + size, walk<Size, true>);
}

void shuffle(const uint32_t* values, uint32_t* picks) {
  for_lanes(kAllLanes, [=](int lane) { picks[lane] = values[picks[lane] % kWarpSize]; });
}

void match(void* buffer, uint32_t mask) {
  uint64_t values[kWarpSize];
  uint32_t peers[kWarpSize] = {};
  memcpy(values, buffer, sizeof values);
  for (int lane : Lanes{mask})
    for (int other : Lanes{mask}) peers[lane] |= uint32_t(values[lane] == values[other]) << other;
  memcpy(buffer, peers, sizeof peers);
}

template <int Rounding, auto compute>
void directed(volatile double (*operands)[kWarpSize], uint32_t mask) {
  fesetround(Rounding);
  for (int lane : Lanes{mask})
    operands[0][lane] = compute(operands[0][lane], operands[1][lane], operands[2][lane]);
  fesetround(FE_TONEAREST);
}

double fused(double x, double y, double z) { return fma(x, y, z); }
double quotient(double x, double y, double) { return x / y; }
double root(double x, double, double) { return sqrt(x); }

template <int Rounding>
void add_directed(Imports& imports, const std::string& mode) {
  imports.add("directed.ffma." + mode, directed<Rounding, fused>);
  imports.add("directed.fdiv." + mode, directed<Rounding, quotient>);
  imports.add("directed.fsqrt." + mode, directed<Rounding, root>);
}

uint64_t nanoseconds() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

struct AllImports : Imports {
  AllImports() {
    for (auto add : {add_lane_imports, add_atomic_imports, add_block_imports, add_host_call_imports,
                     add_matrix_imports, add_texture_imports, add_bulk_copy_imports})
      add(*this);
  }
};

}  // namespace

void add_lane_imports(Imports& imports) {
  for (auto add :
       {add_accesses<1>, add_accesses<2>, add_accesses<4>, add_accesses<8>, add_accesses<16>})
    add(imports);
  imports.add("shuffle", shuffle);
  imports.add("match", match);
  add_directed<FE_TOWARDZERO>(imports, "zero");
  add_directed<FE_DOWNWARD>(imports, "down");
  add_directed<FE_UPWARD>(imports, "up");
  imports.add("clock", nanoseconds);
}

void* find_import(const std::string& name) {
  auto& ours = immortal<AllImports>().functions;
  if (auto found = ours.find(name); found != ours.end()) return found->second;
  for (const char* library : {"libm.so.6", "libgcc_s.so.1"}) {
    void* handle = dlopen(library, RTLD_LAZY);
    if (void* function = handle ? dlsym(handle, name.c_str()) : nullptr) return function;
  }
  return nullptr;
}

}  // namespace cubinkit
