#include "conditionals.h"

namespace cubinkit {
namespace {

constexpr unsigned kAssignDefault = 1;

// Kernels look here, so it has a lock of its own.
struct Conditions {
  std::mutex lock;
  std::map<uint64_t, Condition*> by_id;
};

// A node may use a handle of its own graph, or of one around that.
std::shared_ptr<Condition> condition_for(const Graph* graph, uint64_t id) {
  for (; graph; graph = graph->parent)
    for (auto& each : graph->conditions)
      if (each->id == id) return each;
  reject("the conditional handle is not of this graph, or of one that holds it");
}

}  // namespace

Condition::~Condition() {
  auto& all = immortal<Conditions>();
  std::lock_guard hold(all.lock);
  all.by_id.erase(id);
}

bool Context::set_condition(uint64_t handle, uint32_t value) {
  auto& all = immortal<Conditions>();
  std::lock_guard hold(all.lock);
  auto found = all.by_id.find(handle);
  if (found == all.by_id.end()) return false;
  found->second->value = value;
  return true;
}

void Branch::run(Context& context) const {
  do {
    uint32_t value = condition->value, chosen = kind == kSwitch ? value : !value;
    if (chosen >= bodies.size()) return;
    for (const TaskPtr& task : bodies[chosen])
      if (!context.sticky_error) task->run(context);
  } while (kind == kWhile && !context.sticky_error);
}

ConditionalNode::ConditionalNode(Graph& graph, Parameters& given)
    : Task(TaskType::kConditional),
      kind(given.kind),
      condition(condition_for(&graph, given.handle)) {
  constexpr unsigned kMostBodies[] = {2, 1, ~0u};
  require(kind <= Branch::kSwitch, "the type of conditional node is unknown");
  require(given.size && given.size <= kMostBodies[kind],
          "an IF node has one or two bodies, a WHILE node one, and a SWITCH node at least one");
  require(&resolve(given.context) == &condition->context,
          "the conditional handle is of another context");
  require(!condition->has_node, "another node has the conditional handle");
  while (bodies.size() < given.size)
    bodies.emplace_back(handles<Graph>().create())->parent = &graph;
  condition->has_node = true, given.bodies = bodies.data();
}

ConditionalNode::~ConditionalNode() {
  condition->has_node = false;
  for (Graph* body : bodies) handles<Graph>().destroy(body)->parent = nullptr;
}

ENTRY(cuGraphConditionalHandleCreate, 12030, uint64_t* handle, Graph* graph, Context* context,
      unsigned initial, unsigned flags) {
  return with_graphs([&] {
    require(flags <= kAssignDefault, "the flags are unknown");
    auto condition = std::make_shared<Condition>(resolve(context), initial, flags);
    out(handle) = condition->id;
    handles<Graph>().get(graph).conditions.push_back(condition);
    auto& all = immortal<Conditions>();
    std::lock_guard hold(all.lock);
    all.by_id[condition->id] = condition.get();
  });
}

}  // namespace cubinkit
