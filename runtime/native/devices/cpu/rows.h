// How generated code is called, and how it passes the values of a warp's lanes.
#pragma once
#include "../../contract.h"

// A vector of elements from two, which are numbered one after the other.
#ifdef __clang__
#define PICK(x, y, ...) __builtin_shufflevector(x, y, __VA_ARGS__)
#else
#define PICK(x, y, ...) __builtin_shuffle(x, y, decltype(+x){__VA_ARGS__})
#endif

namespace cubinkit {

// One value of every lane, as calls pass it.
union Row {
  uint32_t words[kWarpSize];
  uint64_t longs[kWarpSize];
};

// Runs one sweep over a block's warps. In Mode::kBarriers it returns whether any is waiting.
using Entry = uint32_t (*)(const LaunchInfo*, const void* params, char* shared, char* locals,
                           WarpState*, char* frames);

// The same place in the shared memory of another block of the cluster.
template <class T>
T* in_block(T* place, uintptr_t rank) {
  uintptr_t others = uintptr_t(place) & ~(uintptr_t(0xff) << kRankShift);
  return reinterpret_cast<T*>(others | rank << kRankShift);
}

// for (int lane : Lanes{mask})
struct Lanes {
  uint32_t mask;
  Lanes begin() const { return *this; }
  Lanes end() const { return {0}; }
  int operator*() const { return __builtin_ctz(mask); }
  void operator++() { mask &= mask - 1; }
  bool operator!=(Lanes other) const { return mask != other.mask; }
};

}  // namespace cubinkit
