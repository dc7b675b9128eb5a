// What a kernel leaves for its launcher: a status, an assertion, calls of printf, and the fault of
// its texture unit. `docs/gpus.md` has the layouts.
#pragma once
#include "../../device.h"
#include "../cpu/textures.h"

namespace cubinkit::opencl {

class Messages {
 public:
  // For the argument of such a kind.
  void* status() { return &status_; }
  void* assertion() { return &assertion_; }
  void* print_buffer();
  void* texture_unit() { return &texture_unit_; }

  bool has_fault() const { return status_ || texture_unit_.fault; }

  // After the launch. It prints what there is to print, and returns the fault if there is one.
  std::optional<Failure> deliver(const std::vector<std::string>& faults, KernelServices& services);

 private:
  struct PrintBuffer {
    uint32_t capacity, used, lost, padding;
  };
  struct Free {
    void operator()(PrintBuffer* buffer) const { free(buffer); }
  };
  void print();

  uint32_t status_ = 0;
  struct {
    const char *condition, *file, *function;
    uint32_t line, claimed;
  } assertion_ = {};
  std::unique_ptr<PrintBuffer, Free> prints_;
  TextureUnit texture_unit_ = new_texture_unit();
};

}  // namespace cubinkit::opencl
