// The arguments of one launch, and the memory that they point to.
#pragma once
#include <deque>

#include "chip.h"
#include "messages.h"

namespace cubinkit::opencl {

class Arguments {
 public:
  Arguments(const KernelLaunch& launch, std::span<const uint64_t> symbols)
      : launch_(launch), symbols_(symbols), dynamic_size_(launch.dynamic_shared_size) {}

  // It is valid as long as this object is. May throw `Declined`.
  Argument value_of(const OpenClArgument& argument);

  Messages messages;

 private:
  struct alignas(128) Line {
    char bytes[128];
  };
  Argument pointer(void* address);
  void* copy_parameters(size_t size);
  void* ticket();

  const KernelLaunch& launch_;
  const std::span<const uint64_t> symbols_;
  const uint32_t dynamic_size_;
  uint32_t ticket_ = 0;
  std::vector<Line> parameters_;
  std::deque<void*> addresses_;
};

}  // namespace cubinkit::opencl
