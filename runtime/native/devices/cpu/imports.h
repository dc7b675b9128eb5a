// The functions that generated code calls, by name.
#pragma once
#include <map>
#include <string>

#include "rows.h"

namespace cubinkit {

// How an argument or a result is passed: as nothing, as a word, or as a long word.
template <class T>
using Passed = std::conditional_t<
    std::is_void_v<T>, void,
    std::conditional_t<std::is_reference_v<T> ||
                           sizeof(std::conditional_t<std::is_void_v<T>, int, T>) == 8,
                       uint64_t, uint32_t>>;

struct Imports {
  // `suffix` tells the functions of one family apart.
  template <class Signature, class Result, class... Args>
  void add(Import<Signature> family, Result (*function)(Args...), const std::string& suffix = "") {
    static_assert(std::is_same_v<Signature, Passed<Result>(Passed<Args>...)>,
                  "the contract declares another signature");
    functions["ck." + (family.name + suffix)] = reinterpret_cast<void*>(function);
  }

  template <class Attributes>
  void add_service(void (*function)(Row*, const Attributes&, const char*, uint32_t, uint32_t)) {
    add(kServiceImport, function, std::string(".") + Attributes::kOperation);
  }

  std::map<std::string, void*> functions;
};

void add_access_imports(Imports&);
void add_quad_imports(Imports&);
void add_guard_imports(Imports&);
void add_lane_imports(Imports&);
void add_atomic_imports(Imports&);
void add_block_imports(Imports&);
void add_host_call_imports(Imports&);
void add_matrix_imports(Imports&);
void add_texture_imports(Imports&);
void add_bulk_copy_imports(Imports&);
void add_multicast_imports(Imports&);
void add_tensor_memory_imports(Imports&);
void add_tensor_product_imports(Imports&);

// One of ours, or a routine such as memset that the compiler calls. Null if there is none.
void* find_import(const std::string& name);

}  // namespace cubinkit
