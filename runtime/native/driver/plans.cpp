#include "plans.h"

#include <algorithm>

#include "conditionals.h"
#include "copies.h"
#include "launch.h"

namespace cubinkit {
namespace {

UpdateResult compare(const Launch& fresh, const Launch& old, bool keeps_priorities) {
  auto priority = [](const Launch& it) {
    return it.shape.find(kPriority) ? *it.shape.find(kPriority) : 0;
  };
  if (&fresh.context != &old.context) return kFunctionChanged;
  if (fresh.is_cooperative() != old.is_cooperative()) return kAttributesChanged;
  return keeps_priorities && priority(fresh) != priority(old) ? kAttributesChanged : kUpdated;
}

bool can_replace(const Copy& fresh, const Copy& old) {
  auto arrays = [](const Box& it) {
    return std::pair(it.source.type == kArray, it.target.type == kArray);
  };
  return arrays(fresh.given) == arrays(old.given) &&
         fresh.source.memory.can_replace(old.source.memory) &&
         fresh.target.memory.can_replace(old.target.memory);
}

// Only a fill of one row may change its size.
bool can_replace(const Fill& fresh, const Fill& old) {
  auto size = [](const Fill::Parameters& it) {
    return std::tie(it.width, it.pitch, it.element_size);
  };
  return fresh.memory.can_replace(old.memory) && fresh.given.height == old.given.height &&
         (old.given.height == 1 || size(fresh.given) == size(old.given));
}

template <class T>
const T& as(const Step& step) {
  return static_cast<const T&>(*step.task);
}

UpdateResult compare(const Step& fresh, const Step& old, bool keeps_priorities) {
  if (fresh.type != old.type) return kTypeChanged;
  switch (old.type) {
    case TaskType::kKernel: return compare(as<Launch>(fresh), as<Launch>(old), keeps_priorities);
    case TaskType::kCopy:
      return can_replace(as<Copy>(fresh), as<Copy>(old)) ? kUpdated : kParametersChanged;
    case TaskType::kFill:
      return can_replace(as<Fill>(fresh), as<Fill>(old)) ? kUpdated : kParametersChanged;
    case TaskType::kConditional:
      return as<Branch>(fresh).kind == as<Branch>(old).kind &&
                     fresh.inner.size() == old.inner.size()
                 ? kUpdated
                 : kParametersChanged;
    default: return kUpdated;
  }
}

// The steps that nothing waits for, in the order in which their nodes were made.
std::vector<size_t> exits_of(const Plan& plan) {
  std::vector<bool> is_awaited(plan.steps.size());
  for (const Step& step : plan.steps)
    for (size_t earlier : step.after) is_awaited[earlier] = true;
  std::vector<size_t> exits;
  for (size_t index = 0; index < plan.steps.size(); index++)
    if (!is_awaited[index]) exits.push_back(index);
  std::ranges::sort(exits, {}, [&](size_t index) { return plan.steps[index].age; });
  return exits;
}

}  // namespace

// Among the nodes that are ready, the oldest comes first.
Plan plan_of(const Graph& graph) {
  std::map<Node*, size_t> waiting, place;
  std::map<Node*, std::vector<Node*>> followers;
  std::map<uint64_t, Node*> ready;
  for (Node* node : graph.nodes) {
    for (Edge each : node->after) followers[each.node].push_back(node);
    if (!(waiting[node] = node->after.size())) ready[node->id] = node;
  }
  Plan plan = {{}, graph.objects, graph.conditions};
  while (!ready.empty()) {
    Node* node = ready.extract(ready.begin()).mapped();
    place[node] = plan.steps.size();
    Step& step = plan.steps.emplace_back(step_of(node, node->task));
    for (Edge each : node->after) step.after.push_back(place[each.node]);
    for (const Plan& inner : step.inner)
      plan.conditions.insert(plan.conditions.end(), inner.conditions.begin(),
                             inner.conditions.end());
    for (Node* next : followers[node])
      if (!--waiting[next]) ready[next->id] = next;
  }
  if (plan.steps.size() < graph.nodes.size())
    throw Failure{CUDA_ERROR_INVALID_VALUE, "the graph has a cycle"};
  return plan;
}

Step step_of(Node* node, const TaskPtr& task) {
  Step step = {node, node->id, node->id, task->type, task, {}, {}};
  for (const Graph* each : graphs_in(*task)) step.inner.push_back(plan_of(*each));
  if (step.type == TaskType::kGraph) step.task = nullptr;
  if (auto* conditional = dynamic_cast<const ConditionalNode*>(task.get()))
    step.task = std::make_shared<Branch>(conditional->kind, conditional->condition);
  return step;
}

UpdateReport inherit(Step& fresh, const Step& old, bool keeps_priorities) {
  if (UpdateResult result = compare(fresh, old, keeps_priorities)) return {result, fresh.node};
  fresh.id = old.id, fresh.enabled = old.enabled;
  for (size_t i = 0; i < old.inner.size(); i++)
    if (auto report = inherit(fresh.inner[i], old.inner[i], keeps_priorities); report.result)
      return report;
  return {kUpdated};
}

// The exits are paired in order, and then each pair's dependencies in the order of their edges.
UpdateReport inherit(Plan& fresh, const Plan& old, bool keeps_priorities) {
  if (fresh.steps.size() != old.steps.size()) return {kTopologyChanged};
  std::vector<size_t> work = exits_of(fresh), old_exits = exits_of(old);
  if (work.size() != old_exits.size()) return {kTopologyChanged, fresh.steps[work.back()].node};
  constexpr size_t kNone = SIZE_MAX;
  std::vector<size_t> twins(old.steps.size(), kNone);
  std::vector<bool> is_taken(old.steps.size());
  for (size_t i = 0; i < work.size(); i++)
    twins[work[i]] = old_exits[i], is_taken[old_exits[i]] = true;
  for (size_t done = 0; done < work.size(); done++) {
    const Step &step = fresh.steps[work[done]], &before = old.steps[twins[work[done]]];
    if (step.after.size() != before.after.size()) return {kTopologyChanged, step.node};
    for (size_t edge = 0; edge < step.after.size(); edge++) {
      size_t ours = step.after[edge], theirs = before.after[edge];
      if (twins[ours] == theirs) continue;
      if (twins[ours] != kNone || is_taken[theirs])
        return {kTopologyChanged, step.node, fresh.steps[ours].node};
      twins[ours] = theirs, is_taken[theirs] = true, work.push_back(ours);
    }
  }
  for (size_t index : work)
    if (auto report = inherit(fresh.steps[index], old.steps[twins[index]], keeps_priorities);
        report.result)
      return report;
  return {kUpdated};
}

}  // namespace cubinkit
