// Streams, and the tasks that are put into them or into graphs.
#pragma once
#include <array>

#include "../timeline.h"
#include "context.h"

namespace cubinkit {

struct Capture;
struct Node;

// CUgraphNodeType.
enum class TaskType {
  kKernel,
  kCopy,
  kFill,
  kHost,
  kGraph,
  kEmpty,
  kWait,
  kRecord,
  kAllocate = 10,
  kFree,
  kValues,
  kConditional,
};

// A task has been checked, and never changes.
struct Task : std::enable_shared_from_this<Task> {
  explicit Task(TaskType type) : type(type) {}
  virtual ~Task() = default;
  // By default, has `run` called in its turn, unless a kernel has faulted by then.
  virtual void enqueue(Stream& stream, Dispatch dispatch) const;
  virtual void run(Context&) const {}
  const TaskType type;
};
using TaskPtr = std::shared_ptr<const Task>;

// CUlaunchAttributeValue, by its id.
using AttributeValue = std::array<uint32_t, 16>;
using Attributes = std::map<int, AttributeValue>;
constexpr int kPriority = 8;

// A node that another waits for. `data` is a CUgraphEdgeData.
struct Edge {
  Node* node;
  uint64_t data = 0;
};

struct Stream {
  Stream(Context& home, Timeline::Order order, int priority = 0);
  // Those that a wait for it must report.
  Refusals refusals() const { return context.backlog.before(this); }
  bool belongs_to(const Context& it) const { return &it == &home || &it == &context; }

  Context &home, &context;  // the first may be green, and the second is its base
  const Timeline::Order order;
  const uint64_t id = unique_id();
  const std::shared_ptr<Timeline> timeline;
  std::shared_ptr<StreamOrder> history;

  // The graph lock guards the rest.
  Attributes attributes;
  std::shared_ptr<Capture> capture;
  std::vector<Edge> frontier;
};

// The stream of a handle, which may stand for a default one. Throws if its context has faulted.
std::shared_ptr<Stream> find_stream(Stream* handle);
// Waits for its legacy stream's own work, which is where blocking calls leave theirs.
void finish_legacy_stream(Context& context);
// The handle of a stream that still exists.
Stream* stream_with_id(Context& context, uint64_t id);

template <class F>
Result in_stream(Stream* handle, F body) {
  return guarded([&] { body(*find_stream(handle)); });
}

// Adds the task to the stream, or to the graph that the stream is capturing.
void submit(Stream& stream, const TaskPtr& task, Dispatch dispatch = Dispatch::kAsynchronous);

// Polls, for what another process or a kernel writes. Gives up if the context faults.
void poll(Context& context, const std::function<bool()>& is_done);

struct HostCall : Task {
  // CUDA_HOST_NODE_PARAMS.
  struct Parameters {
    void (*function)(void*);
    void* data;
  } given;
  explicit HostCall(const Parameters& given) : Task(TaskType::kHost), given(given) {
    require(given.function);
  }
  void enqueue(Stream& stream, Dispatch) const override {
    Task::enqueue(stream, Dispatch::kCallback);
  }
  void run(Context&) const override;
};

}  // namespace cubinkit
