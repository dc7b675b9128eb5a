// Work on single lanes that is too irregular, or too rare, to be worth generating code for.
#include <dlfcn.h>

#include <cfenv>
#include <chrono>
#include <cmath>
#include <cstring>

#include "../../base.h"
#include "imports.h"
#include "rows.h"

namespace cubinkit {
namespace {

void shuffle(const uint32_t* values, uint32_t* picks) {
#pragma GCC unroll 8
  for (int lane = 0; lane < kWarpSize; lane++) picks[lane] = values[picks[lane] % kWarpSize];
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
  imports.add(kDirectedImport, directed<Rounding, fused>, ".ffma." + mode);
  imports.add(kDirectedImport, directed<Rounding, quotient>, ".fdiv." + mode);
  imports.add(kDirectedImport, directed<Rounding, root>, ".fsqrt." + mode);
}

uint64_t nanoseconds() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

struct AllImports : Imports {
  AllImports() {
    for (auto add : {add_access_imports, add_quad_imports, add_guard_imports, add_lane_imports,
                     add_atomic_imports, add_block_imports, add_host_call_imports,
                     add_matrix_imports, add_texture_imports, add_bulk_copy_imports,
                     add_tensor_memory_imports, add_tensor_product_imports, add_multicast_imports})
      add(*this);
  }
};

}  // namespace

void add_lane_imports(Imports& imports) {
  imports.add(kShuffleImport, shuffle);
  imports.add(kMatchImport, match);
  add_directed<FE_TOWARDZERO>(imports, "zero");
  add_directed<FE_DOWNWARD>(imports, "down");
  add_directed<FE_UPWARD>(imports, "up");
  imports.add(kClockImport, nanoseconds);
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
