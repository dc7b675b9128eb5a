// CUDA's device runtime: the calls of dynamic parallelism.
#pragma once
#include "copies.h"
#include "descendants.h"

namespace cubinkit {

// It serves the threads of one grid.
class GridRuntime : public DeviceRuntime {
 public:
  GridRuntime(const Launch& launch, Descendants& descendants)
      : launch_(launch), descendants_(descendants) {}
  uint64_t call(RuntimeFunction function, RuntimeCaller& caller) override;
  // Once the grid has ended: adds what it has launched to the descendants.
  void hand_over();

 private:
  // A cudaError_t, which a call throws for the kernel to handle.
  struct Error {
    uint32_t code;
  };
  using Extent = std::array<size_t, 3>;
  struct Buffer {
    size_t size;
    uint64_t kernel = 0;
    Shape shape = {};
  };
  static void check(bool condition, uint32_t code = CUDA_ERROR_INVALID_VALUE) {
    if (!condition) throw Error{code};
  }

  // For the functions that return a cudaError_t.
  void carry_out(RuntimeFunction function, RuntimeCaller& caller);
  void answer_query(RuntimeFunction function, RuntimeCaller& caller);
  uint32_t last_error(const RuntimeCaller& caller, bool clears);
  Kernel* find_kernel(uint64_t handle);
  uint64_t add_buffer(Buffer buffer);
  void launch(uint64_t address, std::optional<Buffer> given, uint64_t stream);
  void copy(const Box& box, uint32_t kind, uint64_t stream);
  void fill(const Box::Side& target, uint32_t value, Extent extent, uint64_t stream);
  void add(ChildWork work, uint64_t stream);

  const Launch& launch_;
  Descendants& descendants_;
  std::mutex lock_;                                     // for the rest
  std::map<std::array<uint32_t, 4>, uint32_t> errors_;  // of the threads that have one
  std::map<uint64_t, Kernel*> kernels_;
  std::map<uint64_t, Buffer> buffers_;
  std::vector<ChildWork> children_, tails_;
};

}  // namespace cubinkit
