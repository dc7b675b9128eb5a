// Making the nodes of graphs, and reading and changing their parameters.
#include <cstring>

#include "conditionals.h"
#include "copies.h"
#include "events.h"
#include "graph_memory.h"
#include "launch.h"
#include "values.h"

namespace cubinkit {
namespace {

// CUDA_KERNEL_NODE_PARAMS, in its first and its later forms.
struct OldKernelNode {
  Kernel* function;
  Dim3 grid, block;
  unsigned shared_size;
  void **values, **extra;
};
struct KernelNode : OldKernelNode {
  Kernel* kernel;
  Context* context;
};

// CUgraphNodeParams.
struct AnyNode {
  TaskType type;
  int reserved[3];
  union {
    KernelNode kernel;
    struct {
      int flags, reserved;
      Context* context;
      Box box;
    } copy;
    Fill::Parameters fill;
    HostCall::Parameters host;
    struct {
      Graph* graph;
      int moved;
    } child;
    Event* event;
    GraphAllocation::Parameters allocation;
    char* freed;
    ValueTask::Parameters values;
    ConditionalNode::Parameters conditional;
  };
};

template <class T>
const T& task_of(Node* node) {
  return out(dynamic_cast<const T*>(handles<Node>().get(node).task.get()));
}

// A node that is given new parameters keeps its attributes.
TaskPtr kernel_task(const KernelNode& it, Node* replaced) {
  Kernel* kernel = it.function ? it.function : it.kernel;
  auto* owner = static_cast<const Context*>(kernel_on(kernel).module->owner);
  Context& context = resolve(owner         ? const_cast<Context*>(owner)
                             : it.function ? nullptr
                                           : it.context);
  Attributes attributes = replaced ? task_of<Launch>(replaced).shape.attributes : Attributes{};
  return std::make_shared<Launch>(
      context, kernel, Shape{it.grid, it.block, it.shared_size, attributes}, it.values, it.extra);
}
TaskPtr kernel_task(const OldKernelNode& it, Node* replaced) {
  return kernel_task(KernelNode{it, nullptr, nullptr}, replaced);
}

KernelNode kernel_node(Node* node) {
  const Launch& it = task_of<Launch>(node);
  auto values = const_cast<void**>(it.values.data());
  return {{it.kernel, it.shape.grid, it.shape.block, it.shape.shared_size, values, nullptr},
          it.kernel,
          &it.context};
}

void set_attributes(Node* node, const Attributes& attributes) {
  const Launch& it = task_of<Launch>(node);
  Shape shape = {it.shape.grid, it.shape.block, it.shape.shared_size, attributes};
  node->task = std::make_shared<Launch>(it.context, it.kernel, shape,
                                        const_cast<void**>(it.values.data()), nullptr);
}

TaskPtr any_task(AnyNode& it, Graph& owner, Node* replaced) {
  using std::make_shared;
  switch (it.type) {
    case TaskType::kKernel: return kernel_task(it.kernel, replaced);
    case TaskType::kCopy: return make_shared<Copy>(it.copy.box);
    case TaskType::kFill: return make_shared<Fill>(it.fill);
    case TaskType::kHost: return make_shared<HostCall>(it.host);
    case TaskType::kGraph:
      if (it.child.moved) refuse("moving a child graph into its parent is");
      return make_shared<ChildGraph>(owner, it.child.graph);
    case TaskType::kEmpty: return make_shared<Task>(it.type);
    case TaskType::kWait:
    case TaskType::kRecord: return make_shared<EventTask>(it.type, it.event);
    case TaskType::kAllocate:
      return require(!replaced, "the parameters of a memory node cannot be changed"),
             make_shared<GraphAllocation>(it.allocation);
    case TaskType::kFree:
      return require(!replaced, "the parameters of a memory node cannot be changed"),
             make_shared<GraphFree>(it.freed);
    case TaskType::kValues: return make_shared<ValueTask>(it.values);
    case TaskType::kConditional:
      require(!replaced, "the parameters of a conditional node cannot be changed");
      return make_shared<ConditionalNode>(owner, it.conditional);
  }
  require(unsigned(it.type) < unsigned(TaskType::kAllocate), "the type of node is unknown");
  refuse("external semaphores are");
}

template <class F>
Result add(Node** node, Graph* graph, Node* const* after, const uint64_t* data, size_t count,
           F make) {
  return with_graphs([&] {
    auto edges = handles<Graph>().get(graph).edges_from(after, data, count);
    require(node), *node = graph->add(make(*graph, nullptr), edges);
  });
}

template <class F>
Result set(Node* node, F make) {
  return with_graphs([&] {
    TaskType type = handles<Node>().get(node).task->type;
    TaskPtr task = make(*node->graph, node);
    require(task->type == type, "the node is of another type"), node->task = task;
  });
}

template <class F>
Result set_in(Executable* executable, Node* node, F make) {
  return with_graphs(
      [&] { replace_task(executable, node, make(*handles<Node>().get(node).graph, node)); });
}

}  // namespace

// Each takes the type of its last argument, which is named `it`, and an expression for the task.
#define MAKER(task) \
  [&]([[maybe_unused]] Graph& owner, [[maybe_unused]] Node* replaced) -> TaskPtr { return task; }
#define ADD(symbol, version, Given, task)                                                         \
  ENTRY(symbol, version, Node** node, Graph* graph, Node* const* after, size_t count, Given it) { \
    return add(node, graph, after, nullptr, count, MAKER(task));                                  \
  }
#define SET(symbol, version, Given, task) \
  ENTRY(symbol, version, Node* node, Given it) { return set(node, MAKER(task)); }
#define SET_IN(symbol, version, Given, task)                             \
  ENTRY(symbol, version, Executable* executable, Node* node, Given it) { \
    return set_in(executable, node, MAKER(task));                        \
  }
#define GET(symbol, version, Given, value)        \
  ENTRY(symbol, version, Node* node, Given* it) { \
    return with_graphs([&] { out(it) = value; }); \
  }

// clang-format off
ADD(cuGraphAddKernelNode, 10000, OldKernelNode*, kernel_task(out(it), replaced))
SET(cuGraphKernelNodeSetParams, 10000, OldKernelNode*, kernel_task(out(it), replaced))
SET_IN(cuGraphExecKernelNodeSetParams, 10010, OldKernelNode*, kernel_task(out(it), replaced))
GET(cuGraphKernelNodeGetParams, 10000, OldKernelNode, kernel_node(node))
ADD(cuGraphAddKernelNode_v2, 12000, KernelNode*, kernel_task(out(it), replaced))
SET(cuGraphKernelNodeSetParams_v2, 12000, KernelNode*, kernel_task(out(it), replaced))
SET_IN(cuGraphExecKernelNodeSetParams_v2, 12000, KernelNode*, kernel_task(out(it), replaced))
GET(cuGraphKernelNodeGetParams_v2, 12000, KernelNode, kernel_node(node))

#define NODE_CALLS(Name, version, exec_version, Class, Given) \
  ADD(cuGraphAdd##Name##Node, version, Given*, std::make_shared<Class>(out(it))) \
  SET(cuGraph##Name##NodeSetParams, version, Given*, std::make_shared<Class>(out(it))) \
  SET_IN(cuGraphExec##Name##NodeSetParams, exec_version, Given*, std::make_shared<Class>(out(it))) \
  GET(cuGraph##Name##NodeGetParams, version, Given, task_of<Class>(node).given)
NODE_CALLS(Memcpy, 10000, 10020, Copy, Box)
NODE_CALLS(Memset, 10000, 10020, Fill, Fill::Parameters)
NODE_CALLS(Host, 10000, 10020, HostCall, HostCall::Parameters)
NODE_CALLS(BatchMemOp, 11070, 11070, ValueTask, ValueTask::Parameters)

#define EVENT_TASK(Name) std::make_shared<EventTask>(TaskType::k##Name, it)
#define EVENT_CALLS(Name) \
  ADD(cuGraphAddEvent##Name##Node, 11010, Event*, EVENT_TASK(Name)) \
  SET(cuGraphEvent##Name##NodeSetEvent, 11010, Event*, EVENT_TASK(Name)) \
  SET_IN(cuGraphExecEvent##Name##NodeSetEvent, 11010, Event*, EVENT_TASK(Name)) \
  GET(cuGraphEvent##Name##NodeGetEvent, 11010, Event*, task_of<EventTask>(node).event.get())
EVENT_CALLS(Record)
EVENT_CALLS(Wait)

ADD(cuGraphAddChildGraphNode, 10000, Graph*, std::make_shared<ChildGraph>(owner, it))
SET_IN(cuGraphExecChildGraphNodeSetParams, 11010, Graph*, std::make_shared<ChildGraph>(owner, it))
GET(cuGraphChildGraphNodeGetGraph, 10000, Graph*, task_of<ChildGraph>(node).graph)
ADD(cuGraphAddMemAllocNode, 11040, GraphAllocation::Parameters*,
    std::make_shared<GraphAllocation>(out(it)))
GET(cuGraphMemAllocNodeGetParams, 11040, GraphAllocation::Parameters,
    task_of<GraphAllocation>(node).given)
ADD(cuGraphAddMemFreeNode, 11040, char*, std::make_shared<GraphFree>(it))
GET(cuGraphMemFreeNodeGetParams, 11040, char*, task_of<GraphFree>(node).address)
SET(cuGraphNodeSetParams, 12020, AnyNode*, any_task(out(it), owner, replaced))
SET_IN(cuGraphExecNodeSetParams, 12020, AnyNode*, any_task(out(it), owner, replaced))
ADD(cuGraphAddNode, 12020, AnyNode*, any_task(out(it), owner, replaced))
// clang-format on

ENTRY(cuGraphAddNode_v2, 12030, Node** node, Graph* graph, Node* const* after, const uint64_t* data,
      size_t count, AnyNode* it) {
  return add(node, graph, after, data, count, MAKER(any_task(out(it), owner, replaced)));
}

ENTRY(cuGraphAddEmptyNode, 10000, Node** node, Graph* graph, Node* const* after, size_t count) {
  return add(node, graph, after, nullptr, count, MAKER(std::make_shared<Task>(TaskType::kEmpty)));
}

ENTRY(cuGraphKernelNodeGetAttribute, 11000, Node* node, int id, AttributeValue* value) {
  return with_graphs([&] {
    require_launch_attribute(id),
        out(value) = Attributes(task_of<Launch>(node).shape.attributes)[id];
  });
}

ENTRY(cuGraphKernelNodeSetAttribute, 11000, Node* node, int id, const AttributeValue* value) {
  return with_graphs([&] {
    Attributes attributes = task_of<Launch>(node).shape.attributes;
    require_launch_attribute(id), attributes[id] = out(value), set_attributes(node, attributes);
  });
}

ENTRY(cuGraphKernelNodeCopyAttributes, 11000, Node* target, Node* source) {
  return with_graphs([&] { set_attributes(target, task_of<Launch>(source).shape.attributes); });
}

}  // namespace cubinkit
