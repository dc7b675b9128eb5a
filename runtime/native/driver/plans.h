// The nodes of an instantiated graph, in an order that obeys the edges, and how they are updated.
#pragma once
#include "graphs.h"

namespace cubinkit {

struct Step;
struct Plan {
  std::vector<Step> steps;
  std::multiset<std::shared_ptr<UserObject>> objects;
  std::vector<std::shared_ptr<Condition>> conditions;  // those of inner plans too
};
struct Step {
  Node* node;    // which may be gone, and is only for reports
  uint64_t id;   // of the node that was instantiated, which an update keeps
  uint64_t age;  // the id of its own node
  TaskType type;
  TaskPtr task;  // null for a child graph, and a `Branch` with no bodies for a conditional
  std::vector<Plan> inner;    // that graph, or those bodies
  std::vector<size_t> after;  // in the order of its edges
  bool enabled = true;
};

Plan plan_of(const Graph& graph);
Step step_of(Node* node, const TaskPtr& task);

// CUgraphExecUpdateResult and CUgraphExecUpdateResultInfo.
enum UpdateResult {
  kUpdated,
  kUpdateFailed,
  kTopologyChanged,
  kTypeChanged,
  kParametersChanged = 5,
  kFunctionChanged = 7,
  kAttributesChanged,
};
struct UpdateReport {
  UpdateResult result;
  Node *node = nullptr, *from = nullptr;
};

// These give new steps the identities of the old ones, if they may take their places.
UpdateReport inherit(Plan& fresh, const Plan& old, bool keeps_priorities);
UpdateReport inherit(Step& fresh, const Step& old, bool keeps_priorities);

}  // namespace cubinkit
