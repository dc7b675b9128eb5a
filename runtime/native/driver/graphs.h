// Graphs of tasks. Callers hold the graph lock.
#pragma once
#include "capture.h"

namespace cubinkit {

struct Condition;
struct Graph;
struct UserObject;

struct Node {
  Graph* graph;
  TaskPtr task;
  std::vector<Edge> after;
  uint64_t original = 0;  // the id of the node that it is a clone of
  uint64_t id = unique_id();
};

struct Graph {
  Graph() = default;
  Graph(const Graph&) = delete;
  ~Graph();

  Node* add(TaskPtr task, std::vector<Edge> after);
  // Checks that they are distinct nodes of this graph. `data` may be null.
  std::vector<Edge> edges_from(Node* const* given, const uint64_t* data, size_t count);
  Graph* clone() const;
  bool has_memory_nodes() const { return !allocated.empty() || !freed.empty(); }
  // Such a graph cannot be copied, and has one instance at a time.
  bool is_unique() const;

  std::vector<Node*> nodes;
  std::multiset<std::shared_ptr<UserObject>> objects;
  std::vector<std::shared_ptr<Condition>> conditions;
  std::set<const char*> allocated, freed;  // by its nodes
  std::weak_ptr<void> instance;
  Graph* parent = nullptr;  // if one of its nodes owns this graph
  bool capturing = false;
};

template <>
inline constexpr Result kStale<Graph> = CUDA_ERROR_INVALID_VALUE;
template <>
inline constexpr Result kStale<Node> = CUDA_ERROR_INVALID_VALUE;

// Unlike other tasks it may change, since the program can edit its graph.
struct ChildGraph : Task {
  // It takes a clone.
  ChildGraph(Graph& parent, Graph* given);
  ~ChildGraph();
  Graph* graph;
};

// The graphs that a node's task owns: a child graph, or the bodies of a conditional node.
std::vector<Graph*> graphs_in(const Task& task);

template <class F>
Result with_graphs(F body) {
  return on_device(0, [&] {
    std::lock_guard hold(graph_lock());
    body();
  });
}

// Gives the node of an executable graph another task of its type.
void replace_task(struct Executable* executable, Node* node, const TaskPtr& task);

}  // namespace cubinkit
