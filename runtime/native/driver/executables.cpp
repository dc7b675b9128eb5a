// Instantiated graphs. A launch puts the nodes into the stream in an order that obeys the edges.
#include <algorithm>

#include "graphs.h"
#include "pools.h"

namespace cubinkit {
namespace {

enum Flags { kFreeOnLaunch = 1, kUpload = 2, kDeviceLaunch = 4, kAllFlags = 15 };
enum UpdateResult { kUpdated, kTopologyChanged = 2, kTypeChanged, kUpdateNotSupported = 6 };

struct Step;
struct Plan {
  std::vector<Step> steps;
  std::multiset<std::shared_ptr<UserObject>> objects;
};
struct Step {
  Node* node;  // which may be gone, and is only for reports
  uint64_t id;
  TaskType type;
  TaskPtr task;  // null for a child graph
  Plan child;
  std::vector<size_t> after;
  bool enabled = true;
};

Step step_of(Node* node, const TaskPtr& task);

// Among the nodes that are ready, the oldest comes first.
Plan plan_of(const Graph& graph) {
  std::map<Node*, size_t> waiting, place;
  std::map<Node*, std::vector<Node*>> followers;
  std::map<uint64_t, Node*> ready;
  for (Node* node : graph.nodes) {
    for (Edge each : node->after) followers[each.node].push_back(node);
    if (!(waiting[node] = node->after.size())) ready[node->id] = node;
  }
  Plan plan = {{}, graph.objects};
  while (!ready.empty()) {
    Node* node = ready.extract(ready.begin()).mapped();
    place[node] = plan.steps.size();
    Step& step = plan.steps.emplace_back(step_of(node, node->task));
    for (Edge each : node->after) step.after.push_back(place[each.node]);
    for (Node* next : followers[node])
      if (!--waiting[next]) ready[next->id] = next;
  }
  if (plan.steps.size() < graph.nodes.size())
    throw Failure{CUDA_ERROR_INVALID_VALUE, "the graph has a cycle"};
  return plan;
}

Step step_of(Node* node, const TaskPtr& task) {
  auto* child = dynamic_cast<const ChildGraph*>(task.get());
  return {
      node, node->id, task->type, child ? nullptr : task, child ? plan_of(*child->graph) : Plan{},
      {}};
}

void flatten(const Plan& plan, std::vector<TaskPtr>& tasks) {
  for (const Step& step : plan.steps) {
    if (step.task && step.enabled && step.type != TaskType::kEmpty) tasks.push_back(step.task);
    flatten(step.child, tasks);
  }
}

Step* find_step(Plan& plan, uint64_t id) {
  for (Step& step : plan.steps)
    if (Step* found = step.id == id ? &step : find_step(step.child, id)) return found;
  return nullptr;
}

// CUgraphExecUpdateResultInfo.
struct UpdateReport {
  UpdateResult result;
  Node *node = nullptr, *from = nullptr;
};

// Gives the new plan the identities of the old one's steps, if they have the same form.
UpdateReport inherit(Plan& fresh, const Plan& old) {
  if (fresh.steps.size() != old.steps.size()) return {kTopologyChanged};
  for (size_t i = 0; i < old.steps.size(); i++) {
    Step& step = fresh.steps[i];
    const Step& before = old.steps[i];
    if (step.after != before.after) return {kTopologyChanged, step.node};
    if (step.type != before.type) return {kTypeChanged, step.node};
    if (UpdateReport inner = inherit(step.child, before.child); inner.result) return inner;
    step.id = before.id, step.enabled = before.enabled;
  }
  return {kUpdated};
}

}  // namespace

struct Executable {
  Plan plan;
  uint64_t flags;
  std::mutex launching = {};
  Marker last_launch = {};
  Executable(Plan plan, uint64_t flags) : plan(std::move(plan)), flags(flags) {}
};
template <>
inline constexpr Result kStale<Executable> = CUDA_ERROR_INVALID_VALUE;

static Step& step_in(Executable* executable, Node* node) {
  return out(find_step(handles<Executable>().get(executable).plan, handles<Node>().get(node).id));
}

static Step& switchable_step(Executable* executable, Node* node) {
  Step& step = step_in(executable, node);
  require(step.type <= TaskType::kFill);
  return step;
}

void replace_task(Executable* executable, Node* node, const TaskPtr& task) {
  Step &step = step_in(executable, node), fresh = step_of(node, task);
  require(fresh.type == step.type && !inherit(fresh.child, step.child).result);
  step.task = fresh.task, step.child = fresh.child;
}

ENTRY(cuGraphInstantiateWithFlags, 11040, Executable** executable, Graph* graph, uint64_t flags) {
  return with_graphs([&] {
    require(executable && flags <= kAllFlags);
    if (flags & kDeviceLaunch) refuse("launching graphs from a kernel is");
    *executable =
        handles<Executable>().create(plan_of(handles<Graph>().get(graph)), flags & ~kUpload);
  });
}

ENTRY(cuGraphInstantiate, 10000, Executable** executable, Graph* graph, Node** culprit, char* log,
      size_t room) {
  out_if_given(culprit, nullptr), out_if_given(room ? log : nullptr, 0);
  return cuGraphInstantiateWithFlags(executable, graph, 0);
}
SAME(cuGraphInstantiate_v2, 11000, cuGraphInstantiate);

// CUDA_GRAPH_INSTANTIATE_PARAMS.
struct InstantiateOptions {
  uint64_t flags;
  Stream* upload;
  Node* culprit;
  int failed;
};

STREAM_ENTRY(cuGraphInstantiateWithParams, 12000, Executable** executable, Graph* graph,
             InstantiateOptions* options) {
  if (!options) return CUDA_ERROR_INVALID_VALUE;
  Result result = cuGraphInstantiateWithFlags(executable, graph, options->flags);
  options->culprit = nullptr, options->failed = result != CUDA_SUCCESS;
  return result;
}

ENTRY(cuGraphExecDestroy, 10000, Executable* executable) {
  return with_graphs([&] { handles<Executable>().destroy(executable); });
}
ENTRY(cuGraphExecGetFlags, 12000, Executable* executable, uint64_t* flags) {
  return with_graphs([&] { out(flags) = handles<Executable>().get(executable).flags; });
}

// Its kernels were translated when their nodes were made, so nothing is left to prepare.
STREAM_ENTRY(cuGraphUpload, 11010, Executable* executable, Stream* stream) {
  return in_stream(stream, [&](Stream&) { handles<Executable>().get(executable); });
}

STREAM_ENTRY(cuGraphLaunch, 10000, Executable* handle, Stream* stream) {
  return in_stream(stream, [&](Stream& it) {
    auto executable = handles<Executable>().share(handle);
    require_not_capturing(it);
    std::vector<TaskPtr> tasks;
    succeed(with_graphs([&] { flatten(executable->plan, tasks); }));
    std::lock_guard hold(executable->launching);
    for (const TaskPtr& task : tasks)
      if (auto* allocation = dynamic_cast<const GraphAllocation*>(task.get()))
        require(executable->flags & kFreeOnLaunch || !allocation->is_live());
    it.timeline->add({}, Haste::kIfIdle, {executable->last_launch});
    for (const TaskPtr& task : tasks) task->enqueue(it, Haste::kLater);
    executable->last_launch = it.timeline->add({}, Haste::kIfIdle);
  });
}

ENTRY(cuGraphExecUpdate_v2, 12000, Executable* executable, Graph* graph, UpdateReport* report) {
  return with_graphs([&] {
    Plan &plan = handles<Executable>().get(executable).plan,
         fresh = plan_of(handles<Graph>().get(graph));
    out(report) = inherit(fresh, plan);
    require(report->result == kUpdated, CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
    plan = std::move(fresh);
  });
}
ENTRY(cuGraphExecUpdate, 10020, Executable* executable, Graph* graph, Node** culprit,
      UpdateResult* outcome) {
  UpdateReport report = {kUpdateNotSupported};
  Result result = cuGraphExecUpdate_v2(executable, graph, &report);
  out_if_given(culprit, report.node), out_if_given(outcome, report.result);
  return result;
}

ENTRY(cuGraphNodeSetEnabled, 11060, Executable* executable, Node* node, unsigned enabled) {
  return with_graphs([&] { switchable_step(executable, node).enabled = enabled; });
}
ENTRY(cuGraphNodeGetEnabled, 11060, Executable* executable, Node* node, unsigned* enabled) {
  return with_graphs([&] { out(enabled) = switchable_step(executable, node).enabled; });
}

}  // namespace cubinkit
