// Memory that is allocated and freed in the order of a stream or a graph.
#pragma once
#include "../memory/ledger.h"
#include "streams.h"

namespace cubinkit {

constexpr int kPinnedType = 1, kDescriptorHandle = 1;

// CUmemAccessDesc.
struct AccessRule {
  Location location;
  Access access;
};

// CUmemPoolProps.
struct PoolProperties {
  int type, handle_types;
  Location location;
  void* security;
  size_t max_size;
  char reserved[56];
};

// The address is fixed when the node is made, and stays reserved while a graph has the node.
struct GraphAllocation : Task {
  // CUDA_MEM_ALLOC_NODE_PARAMS.
  struct Parameters {
    PoolProperties pool;
    const AccessRule* rules;
    size_t rule_count, size;
    char* address;
  } given;
  std::vector<AccessRule> rules;

  explicit GraphAllocation(Parameters& wanted);
  ~GraphAllocation();
  void enqueue(Stream&, Dispatch) const override;
  // Whether a launch has allocated it, and nothing has freed it since.
  bool is_live() const;
};

struct GraphFree : Task {
  explicit GraphFree(char* address);
  void enqueue(Stream&, Dispatch) const override;
  char* address;
};

// False unless a launched graph has allocated that address.
bool free_graph_memory(char* address);

}  // namespace cubinkit
