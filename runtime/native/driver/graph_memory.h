// Memory that the nodes of a graph allocate and free.
#pragma once
#include "pools.h"

namespace cubinkit {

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
