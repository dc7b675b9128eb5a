// Streams that write a word of memory, or wait for one.
#pragma once
#include "streams.h"

namespace cubinkit {

struct ValueTask : Task {
  // CUstreamBatchMemOpParams.
  struct Operation {
    enum { kWait32 = 1, kWrite32, kFlush, kWait64, kWrite64, kBarrier } kind;
    char* address;
    uint64_t value;
    unsigned flags;
    uint64_t reserved[2] = {};
  };
  // CUDA_BATCH_MEM_OP_NODE_PARAMS.
  struct Parameters {
    Context* context;
    unsigned count;
    const Operation* operations;
    unsigned flags;
  } given;
  std::vector<Operation> operations;

  explicit ValueTask(const Parameters& given);
  void run(Context& context) const override;
};

}  // namespace cubinkit
