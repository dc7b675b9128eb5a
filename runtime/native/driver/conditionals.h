// Conditional nodes: branches and loops in a graph, which its kernels steer.
#pragma once
#include "graphs.h"

namespace cubinkit {

// What a CUgraphConditionalHandle stands for. Kernels know it by its id.
struct Condition {
  Condition(Context& context, uint32_t initial, bool is_reset)
      : context(context), initial(initial), is_reset(is_reset), value(initial) {}
  ~Condition();

  Context& context;
  const uint32_t initial;
  const bool is_reset;  // to that, by each launch of the graph
  const uint64_t id = unique_id();
  std::atomic<uint32_t> value;
  bool has_node = false;
};

// A conditional node as it is launched. Each body is a row of tasks that obeys its edges.
struct Branch : Task {
  enum Kind : unsigned { kIf, kWhile, kSwitch };

  Branch(Kind kind, std::shared_ptr<Condition> condition)
      : Task(TaskType::kConditional), kind(kind), condition(std::move(condition)) {}
  void run(Context& context) const override;

  const Kind kind;
  const std::shared_ptr<Condition> condition;
  std::vector<std::vector<TaskPtr>> bodies;
};

// A conditional node as it is in a graph, where the program fills its bodies.
struct ConditionalNode : Task {
  // CUDA_CONDITIONAL_NODE_PARAMS.
  struct Parameters {
    uint64_t handle;
    Branch::Kind kind;
    unsigned size;
    Graph** bodies;
    Context* context;
  };

  ConditionalNode(Graph& graph, Parameters& given);
  ~ConditionalNode();

  const Branch::Kind kind;
  std::shared_ptr<Condition> condition;
  std::vector<Graph*> bodies;
};

}  // namespace cubinkit
