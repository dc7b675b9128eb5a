// What an object says of its kernels. `translate/targets/objects/descriptions.py` is its twin.
#pragma once
#include "../engine/contract.h"

namespace cubinkit {

// A kernel's code for one block shape, for those whose rows are whole warps, or for any.
struct Variant {
  enum Size : uint64_t { kFixed, kWholeWarps, kAny };
  Entry entry;
  const uint64_t* symbols;
  Size size;
  uint64_t block[3], mode, width, frame_size;
};

// Lists of these two end with a null name.
struct NamedVariable {
  const char* name;
  void* address;
  uint64_t size;
};
struct Import {
  const char* name;
  void** slot;
};

}  // namespace cubinkit

struct cubinkit_kernel {
  struct Parameter {
    uint64_t offset, size;
  };
  const char* name;
  const cubinkit::NamedVariable* variables;
  const cubinkit::Variant* variants;
  uint64_t variant_count;
  const Parameter* parameters;
  uint64_t parameter_count, parameter_size, shared_size, local_size, max_threads;
  uint64_t cluster[3];  // zeros if it asks for none
  uint64_t recursive, placed, from_ptx;
};
