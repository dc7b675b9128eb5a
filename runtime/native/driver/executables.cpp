// Instantiated graphs. A launch puts the steps of the plan into the stream, and into some beside
// it.
#include <algorithm>
#include <deque>

#include "../device.h"
#include "conditionals.h"
#include "copies.h"
#include "graph_memory.h"
#include "launch.h"
#include "plans.h"

namespace cubinkit {
namespace {

enum Flags { kFreeOnLaunch = 1, kUpload = 2, kDeviceLaunch = 4, kPriorities = 8, kAllFlags = 15 };
enum InstantiateResult {
  kInstantiated,
  kNotInstantiated,
  kInvalidStructure,
  kNodeNotSupported,
  kSeveralContexts,
  kHandleUnused,
};

void add_tasks(const Step& step, std::vector<TaskPtr>& tasks) {
  if (step.type == TaskType::kConditional) {
    auto branch = std::make_shared<Branch>(static_cast<const Branch&>(*step.task));
    for (const Plan& body : step.inner) {
      auto& row = branch->bodies.emplace_back();
      for (const Step& each : body.steps) add_tasks(each, row);
    }
    tasks.push_back(branch);
  } else if (step.type == TaskType::kGraph) {
    for (const Step& each : step.inner[0].steps) add_tasks(each, tasks);
  } else if (step.enabled && step.type != TaskType::kEmpty) {
    tasks.push_back(step.task);
  }
}

// `context` is that of the conditional node around the plan, if there is one.
void check_conditionals(const Plan& plan, int& outcome, const Context* context = nullptr) {
  auto check = [&](bool is_right, InstantiateResult otherwise, const char* cause) {
    if (!is_right) outcome = otherwise, reject(cause);
  };
  for (auto& each : plan.conditions)
    check(each->has_node, kHandleUnused, "a conditional handle has no node");
  for (const Step& step : plan.steps) {
    using enum TaskType;
    check(!context || step.type <= kFill || step.type == kGraph || step.type == kEmpty ||
              step.type == kConditional,
          kNodeNotSupported,
          "the body of a conditional node cannot call the host, allocate, free, or use events "
          "and memory operations");
    auto* launch = dynamic_cast<const Launch*>(step.task.get());
    auto* branch = dynamic_cast<const Branch*>(step.task.get());
    const Context* own = launch ? &launch->context : branch ? &branch->condition->context : context;
    check(!context || own == context, kSeveralContexts,
          "the body of a conditional node has work of another context");
    for (const Plan& inner : step.inner) check_conditionals(inner, outcome, own);
  }
}

// A step's tasks, and the earlier steps that they wait for.
struct Part {
  std::vector<TaskPtr> tasks;
  std::vector<size_t> after;
};

std::vector<Part> parts_of(const Plan& plan) {
  std::vector<Part> parts;
  for (const Step& step : plan.steps)
    add_tasks(step, parts.emplace_back(Part{{}, step.after}).tasks);
  return parts;
}

// Kernels that do not wait for each other go into streams of their own, one for each worker at
// most.
void enqueue(const std::vector<Part>& parts, Stream& main, const Marker& start) {
  std::deque<Stream> sides;
  std::vector<Stream*> streams;
  std::vector<Marker> ends;
  std::map<Stream*, size_t> latest;
  size_t workers = std::max(active_device().workers(), 2u), turn = 0;
  auto choose = [&](const Part& part) -> Stream& {
    if (latest.empty() || part.tasks.size() != 1 || part.tasks[0]->type != TaskType::kKernel)
      return main;
    for (size_t each : part.after)
      if (latest[streams[each]] == each) return *streams[each];
    size_t number = ++turn % workers;
    if (number > sides.size()) {
      Stream& side = sides.emplace_back(main.home, Timeline::kIndependent);
      side.history = main.history, side.timeline->add({}, Dispatch::kInlineIfIdle, {start});
    }
    return number ? sides[number - 1] : main;
  };
  for (const Part& part : parts) {
    Stream& stream = choose(part);
    for (size_t each : part.after)
      if (streams[each] != &stream) stream.timeline->add({}, Dispatch::kInlineIfIdle, {ends[each]});
    for (const TaskPtr& task : part.tasks) task->enqueue(stream, Dispatch::kAsynchronous);
    latest[&stream] = streams.size();
    streams.push_back(&stream), ends.push_back(stream.timeline->add({}, Dispatch::kInlineIfIdle));
  }
  for (Stream& side : sides) main.timeline->add({}, Dispatch::kInlineIfIdle, {ends[latest[&side]]});
}

Step* find_step(Plan& plan, uint64_t id) {
  for (Step& step : plan.steps) {
    if (step.id == id) return &step;
    for (Plan& inner : step.inner)
      if (Step* found = find_step(inner, id)) return found;
  }
  return nullptr;
}

bool is_one_row(const Step& step) {
  const Copy& copy = static_cast<const Copy&>(*step.task);
  return copy.given.width && copy.size() == copy.given.width;
}

}  // namespace

struct Executable {
  Plan plan;
  uint64_t flags;
  std::mutex launching = {};
  Marker last_launch = {};
  Progress last_progress = {};
  Executable(Plan plan, uint64_t flags) : plan(std::move(plan)), flags(flags) {}
};
template <>
inline constexpr Result kStale<Executable> = CUDA_ERROR_INVALID_VALUE;

static Step& step_in(Executable* executable, Node* node) {
  return out(find_step(handles<Executable>().get(executable).plan, handles<Node>().get(node).id));
}

static Step& switchable_step(Executable* executable, Node* node) {
  Step& step = step_in(executable, node);
  require(step.type <= TaskType::kFill, "only kernel, copy and memset nodes can be disabled");
  return step;
}

void replace_task(Executable* executable, Node* node, const TaskPtr& task) {
  Step &step = step_in(executable, node), fresh = step_of(node, task);
  require(!inherit(fresh, step, executable->flags & kPriorities).result,
          "the new parameters change more than an update may");
  require(step.type != TaskType::kCopy || (is_one_row(step) && is_one_row(fresh)),
          "only a copy of one row can be updated");
  step.task = fresh.task, step.inner = fresh.inner;
}

static void instantiate(Executable** handle, Graph* given, uint64_t flags, int& outcome) {
  outcome = kNotInstantiated;
  Graph& graph = handles<Graph>().get(given);
  require(handle && flags <= kAllFlags && !(flags & kDeviceLaunch && flags & kFreeOnLaunch),
          "the flags are unknown or exclude each other, or the result has no place");
  if (flags & kDeviceLaunch) refuse("launching graphs from a kernel is");
  require(!graph.is_unique() || graph.instance.expired(), CUDA_ERROR_NOT_SUPPORTED,
          "a graph with conditional nodes or memory nodes can have only one instance at a time");
  outcome = kInvalidStructure;
  auto executable = std::make_shared<Executable>(plan_of(graph), flags & ~kUpload);
  check_conditionals(executable->plan, outcome);
  graph.instance = executable, outcome = kInstantiated;
  *handle = handles<Executable>().adopt(executable);
}

ENTRY(cuGraphInstantiateWithFlags, 11040, Executable** executable, Graph* graph, uint64_t flags) {
  int outcome;
  return with_graphs([&] {
    require(!(flags & kUpload), "only cuGraphInstantiateWithParams can upload"),
        instantiate(executable, graph, flags, outcome);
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
  int outcome;
};

STREAM_ENTRY(cuGraphInstantiateWithParams, 12000, Executable** executable, Graph* graph,
             InstantiateOptions* options) {
  return with_graphs([&] {
    out(options).culprit = nullptr;
    instantiate(executable, graph, options->flags, options->outcome);
  });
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
    std::vector<Part> parts;
    std::vector<std::shared_ptr<Condition>> conditions;
    succeed(with_graphs(
        [&] { parts = parts_of(executable->plan), conditions = executable->plan.conditions; }));
    std::lock_guard hold(executable->launching);
    for (const Part& part : parts)
      for (const TaskPtr& task : part.tasks)
        if (auto* allocation = dynamic_cast<const GraphAllocation*>(task.get()))
          require(executable->flags & kFreeOnLaunch || !allocation->is_live(),
                  "what the graph has allocated in its last launch has not been freed");
    auto reset = [conditions] {
      for (auto& each : conditions)
        if (each->is_reset) each->value = each->initial;
    };
    it.history->advance(executable->last_progress);
    enqueue(parts, it, it.timeline->add(reset, Dispatch::kInlineIfIdle, {executable->last_launch}));
    // Its kernels may set the conditions until then, even if the graph is destroyed.
    executable->last_launch = it.timeline->add([conditions] {}, Dispatch::kInlineIfIdle);
    executable->last_progress = it.history->advance();
  });
}

ENTRY(cuGraphExecUpdate_v2, 12000, Executable* executable, Graph* graph, UpdateReport* report) {
  return with_graphs([&] {
    out(report) = {kUpdateFailed};
    Plan& plan = handles<Executable>().get(executable).plan;
    Plan fresh = plan_of(handles<Graph>().get(graph));
    *report = inherit(fresh, plan, executable->flags & kPriorities);
    require(report->result == kUpdated, CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
    plan = std::move(fresh);
  });
}
ENTRY(cuGraphExecUpdate, 10020, Executable* executable, Graph* graph, Node** culprit,
      UpdateResult* outcome) {
  UpdateReport report = {kUpdateFailed};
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
