// A grid whose blocks may wait for each other runs in rounds. `docs/gpus.md` has the rules.
#pragma once
#include "../../device.h"

namespace cubinkit::opencl {

class Rounds {
 public:
  // May throw `Declined`.
  Rounds(const KernelLaunch& launch, size_t thread_size, size_t shared_size);

  void* record() { return record_.get(); }
  // Writes the next round's record, and returns its number of turns. Zero once the grid has run.
  size_t plan();

 private:
  struct Turn {
    Dim3 block;
    uint32_t multiprocessor, first_warp_slot, is_suspended;
    char* frame;
  };
  struct Record {
    uint32_t drawn;
    Dim3 grid;
    uint32_t multiprocessors;
    void* workspace;
  };
  struct Free {
    void operator()(void* memory) const { free(memory); }
  };

  const KernelLaunch& launch_;
  const uint64_t blocks_;
  uint64_t started_ = 0;
  std::unique_ptr<Record, Free> record_;
  std::unique_ptr<char, Free> frames_;
  std::span<Turn> turns_;                           // they follow the record
  uint32_t workspace_[2] = {sizeof workspace_, 0};  // its size, and the grid's barrier
};

}  // namespace cubinkit::opencl
