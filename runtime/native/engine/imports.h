// The functions that generated code calls, by name.
#pragma once
#include <map>
#include <string>

namespace cubinkit {

struct Imports {
  std::map<std::string, void*> functions;
  template <class F>
  void add(const std::string& name, F* function) {
    functions["ck." + name] = reinterpret_cast<void*>(function);
  }
};

void add_access_imports(Imports&);
void add_guard_imports(Imports&);
void add_lane_imports(Imports&);
void add_atomic_imports(Imports&);
void add_block_imports(Imports&);
void add_host_call_imports(Imports&);
void add_matrix_imports(Imports&);
void add_texture_imports(Imports&);
void add_bulk_copy_imports(Imports&);

// One of ours, or a routine such as memset that the compiler calls. Null if there is none.
void* find_import(const std::string& name);

// What a module's relocations get for a function such as vprintf. A call to one that we lack
// faults.
uint64_t host_function_address(const std::string& name);

// Writes out what kernels have printed.
void flush_device_output();

}  // namespace cubinkit
