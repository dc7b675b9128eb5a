#include "tracing.h"

#include <atomic>
#include <mutex>
#include <optional>
#include <set>

#include "../activity.h"
#include "copies.h"
#include "launch.h"

namespace cubinkit {
namespace {

std::atomic<ActivityListener*> listener;
std::atomic<ContextWatcher*> watcher;

struct Announced {
  std::mutex lock;
  std::set<Context*> contexts;
};

// Each event is told once, and only after the other.
void tell(ContextEvent event, Context* context) {
  std::unique_lock hold(immortal<Announced>().lock);
  auto& known = immortal<Announced>().contexts;
  bool is_news = event == kContextCreated ? known.insert(context).second : known.erase(context);
  hold.unlock();
  if (is_news && watcher) watcher.load()(event, context);
}

OnClear tell_of_end([](Context& context) { tell(kContextEnding, &context); });

Activity::Side side_of(const Whereabouts& memory, MemoryType type = kUnified) {
  auto place = type == kArray                        ? Activity::kArray
               : !memory.kind                        ? Activity::kPageable
               : memory.is_host()                    ? Activity::kPinned
               : memory.kind == MemoryKind::kManaged ? Activity::kManaged
               : memory.kind == MemoryKind::kModule  ? Activity::kStatic
                                                     : Activity::kDevice;
  return {place, memory.device};
}

std::optional<Activity> activity_of(const Task& task) {
  Activity it = {};
  if (auto* launch = dynamic_cast<const Launch*>(&task)) {
    const Kernel& kernel = *launch->kernel;
    it.kind = Activity::kKernel, it.name = kernel.name.c_str();
    it.grid = launch->shape.grid, it.block = launch->shape.block;
    it.cluster = cluster_of(launch->shape, kernel).value_or(Dim3{});
    it.registers = kernel.registers, it.stack_size = kernel.stack_size;
    it.static_shared_size = kernel.shared_size, it.dynamic_shared_size = launch->shape.shared_size;
    it.is_cooperative = launch->is_cooperative();
  } else if (auto* copy = dynamic_cast<const Copy*>(&task)) {
    it.kind = Activity::kCopy, it.bytes = copy->size();
    it.source = side_of(copy->source.memory, copy->given.source.type);
    it.target = side_of(copy->target.memory, copy->given.target.type);
  } else if (auto* fill = dynamic_cast<const Fill*>(&task)) {
    it.kind = Activity::kFill, it.value = fill->given.value, it.target = side_of(fill->memory);
    it.bytes = fill->given.width * fill->given.height * fill->given.element_size;
  } else {
    return {};
  }
  return it;
}

}  // namespace

std::function<void()> traced(const Task& task, const Stream& stream, std::function<void()> run) {
  ActivityListener* profiler = listener;
  std::optional<Activity> it = profiler ? activity_of(task) : std::nullopt;
  if (!it || !(it->correlation = profiler->submitted(it->kind))) return run;
  it->device = stream.context.device, it->context = stream.context.id, it->stream = stream.id;
  // `run` keeps the task, and so the kernel's name.
  return [profiler, it = *it, run = std::move(run)]() mutable {
    it.start = profiler->now();
    run();
    it.end = profiler->now();
    profiler->finished(it);
  };
}

void announce(Context& context) { tell(kContextCreated, &context); }

EXPORT void cubinkit_watch_contexts(ContextWatcher* given) { watcher = given; }
EXPORT void cubinkit_listen(ActivityListener* given) { listener = given; }

}  // namespace cubinkit
