// The arguments of one launch, and the memory that they point to.
#pragma once
#include <deque>

#include "chip.h"
#include "messages.h"
#include "rounds.h"

namespace cubinkit::opencl {

class Arguments {
 public:
  // May throw `Declined`.
  Arguments(const KernelLaunch& launch, const std::vector<OpenClArgument>& wanted,
            std::span<const uint64_t> symbols);
  Arguments(const Arguments&) = delete;

  std::vector<Argument> values;
  size_t shared_size = 0;
  Messages messages;
  std::optional<Rounds> rounds;

 private:
  struct alignas(128) Line {
    char bytes[128];
  };
  Argument value_of(const OpenClArgument& argument);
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
