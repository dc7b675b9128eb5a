#include "streams.h"

#include <algorithm>

#include "capture.h"
#include "hazards.h"

namespace cubinkit {
namespace {

constexpr uintptr_t kLegacyHandle = 1, kPerThreadHandle = 2;
constexpr int kGreatestPriority = -5;

// Hints that are kept, and change nothing: the access policy window, the synchronization policy,
// the priority, and two for memory domains.
void require_stream_attribute(int id) {
  require(id == 1 || id == 3 || (id >= 8 && id <= 10), "streams have no such attribute");
}

OnClear forget_streams([](Context& context) {
  std::lock_guard hold(graph_lock());
  abandon_captures(context);
  handles<Stream>().destroy_if([&](Stream& it) { return &it.context == &context; });
  for (Context* each : context.family()) {
    std::lock_guard hold_context(each->lock);
    each->default_streams.clear();
  }
});

void add_work(Stream& stream, std::function<void()> run, Dispatch dispatch) {
  if (are_streams_checked()) add_watched(stream, std::move(run), dispatch);
  else stream.timeline->add(std::move(run), dispatch);
}

}  // namespace

Stream::Stream(Context& home, Timeline::Order order, int priority)
    : home(home),
      context(home.base),
      order(order),
      timeline(std::make_shared<Timeline>(&home, order)),
      history(std::make_shared<StreamOrder>(home.order, order, id)) {
  attributes[kPriority][0] = std::clamp(priority, kGreatestPriority, 0);
  std::unique_lock hold(home.lock);
  if (home.timelines.size() == home.timelines.capacity())
    std::erase_if(home.timelines, [](auto& each) { return each.expired(); });
  home.timelines.push_back(timeline);
  Marker awaited = home.awaited;
  hold.unlock();
  if (!awaited.is_reached()) timeline->add({}, Dispatch::kInlineIfIdle, {awaited});
}

std::shared_ptr<Stream> find_stream(Stream* handle) {
  uintptr_t number = reinterpret_cast<uintptr_t>(handle);
  if (number > kPerThreadHandle) {
    require_device(), require(!is_in_stream_callback, CUDA_ERROR_NOT_PERMITTED,
                              "a stream's callback cannot use CUDA");
    auto stream = handles<Stream>().share(handle);
    require(!stream->home.destroyed, CUDA_ERROR_CONTEXT_IS_DESTROYED);
    stream->context.require_healthy();
    return stream;
  }
  bool legacy = number == kLegacyHandle || (!number && !null_is_per_thread);
  usable_context();
  Context& home = resolve_exactly(nullptr);
  auto thread = legacy ? std::thread::id() : std::this_thread::get_id();
  std::unique_lock hold(home.lock);
  if (auto found = home.default_streams.find(thread); found != home.default_streams.end())
    return found->second;
  hold.unlock();
  auto stream = std::make_shared<Stream>(home, legacy ? Timeline::kLegacy : Timeline::kBlocking);
  hold.lock();
  return home.default_streams.try_emplace(thread, stream).first->second;
}

void finish_legacy_stream(Context& context) {
  std::unique_lock hold(context.lock);
  auto found = context.default_streams.find(std::thread::id());
  if (found == context.default_streams.end()) return;
  std::shared_ptr<Timeline> timeline = found->second->timeline;
  hold.unlock();
  for (const Marker& end : timeline->ends())
    if (end.timeline == timeline) end.wait();
}

Stream* stream_with_id(Context& context, uint64_t id) {
  for (auto& each : handles<Stream>().all())
    if (each->id == id) return each.get();
  for (Context* home : context.family()) {
    std::lock_guard hold(home->lock);
    for (auto& [thread, each] : home->default_streams)
      if (each->id == id &&
          (each->order == Timeline::kLegacy || thread == std::this_thread::get_id()))
        return reinterpret_cast<Stream*>(each->order == Timeline::kLegacy ? kLegacyHandle
                                                                          : kPerThreadHandle);
  }
  throw Failure{CUDA_ERROR_INVALID_HANDLE};
}

void Task::enqueue(Stream& stream, Dispatch dispatch) const {
  add_work(
      stream,
      [task = shared_from_this(), &context = stream.context] {
        if (!context.sticky_error) task->run(context);
      },
      dispatch);
}

void submit(Stream& stream, const TaskPtr& task, Dispatch dispatch) {
  if (capture(stream, task)) return;
  task->enqueue(stream, dispatch);
  if (dispatch == Dispatch::kSynchronous) stream.context.end_wait(stream.refusals());
}

void poll(Context& context, const std::function<bool()>& is_done) {
  for (int pause = 1; !is_done() && !context.sticky_error; pause = std::min(2 * pause, 500))
    std::this_thread::sleep_for(std::chrono::microseconds(pause));
}

void HostCall::run(Context&) const { active_device().flush_output(), given.function(given.data); }

ENTRY(cuCtxGetStreamPriorityRange, 5050, int* least, int* greatest) {
  return in_context([&] { out_if_given(least, 0), out_if_given(greatest, kGreatestPriority); });
}

ENTRY(cuStreamCreateWithPriority, 5050, Stream** stream, unsigned flags, int priority) {
  return in_context([&] {
    require(stream && flags <= 1, "the flags are unknown, or the stream has no place");
    auto order = flags ? Timeline::kIndependent : Timeline::kBlocking;
    *stream = handles<Stream>().create(resolve_exactly(nullptr), order, priority);
  });
}
ENTRY(cuStreamCreate, 2000, Stream** stream, unsigned flags) {
  return cuStreamCreateWithPriority(stream, flags, 0);
}

ENTRY(cuStreamDestroy_v2, 4000, Stream* stream) {
  return guarded([&] {
    auto destroyed = handles<Stream>().destroy(stream);
    leave_capture(*destroyed);
    require(!destroyed->home.destroyed, CUDA_ERROR_CONTEXT_IS_DESTROYED);
  });
}
SAME(cuStreamDestroy, 2000, cuStreamDestroy_v2);

STREAM_ENTRY(cuStreamQuery, 2000, Stream* stream) {
  return in_stream(stream, [](Stream& it) {
    require_not_capturing(it);
    Progress progress = it.history->advance();
    bool done = it.timeline->ends().empty();
    it.context.require_healthy();
    require(done, CUDA_ERROR_NOT_READY);
    note_synchronized(progress);
    it.context.end_wait(it.refusals());
  });
}

STREAM_ENTRY(cuStreamSynchronize, 2000, Stream* stream) {
  return in_stream(stream, [](Stream& it) {
    require_not_capturing(it);
    Refusals refusals = it.refusals();
    Progress progress = it.history->advance();
    for (const Marker& end : it.timeline->ends()) end.wait();
    note_synchronized(progress);
    it.context.end_wait(refusals);
  });
}

STREAM_ENTRY(cuStreamGetAttribute, 11000, Stream* stream, int id, AttributeValue* value) {
  return in_stream(stream, [&](Stream& it) {
    std::lock_guard hold(graph_lock());
    require_stream_attribute(id), out(value) = it.attributes[id];
  });
}

STREAM_ENTRY(cuStreamSetAttribute, 11000, Stream* stream, int id, const AttributeValue* value) {
  return in_stream(stream, [&](Stream& it) {
    std::lock_guard hold(graph_lock());
    require_stream_attribute(id), it.attributes[id] = out(value);
    if (id == kPriority) it.attributes[id][0] = std::clamp<int>((*value)[0], kGreatestPriority, 0);
  });
}

STREAM_ENTRY(cuStreamCopyAttributes, 11000, Stream* target, Stream* source) {
  return in_stream(target, [&](Stream& it) {
    std::lock_guard hold(graph_lock());
    auto other = find_stream(source);
    require(&other->context == &it.context, "the streams are of different contexts"),
        it.attributes = other->attributes;
  });
}

STREAM_ENTRY(cuStreamGetPriority, 5050, Stream* stream, int* priority) {
  return in_stream(stream, [&](Stream& it) {
    std::lock_guard hold(graph_lock());
    out(priority) = it.attributes[kPriority][0];
  });
}
STREAM_ENTRY(cuStreamGetDevice, 12080, Stream* stream, int* device) {
  return in_stream(stream, [&](Stream& it) { out(device) = it.context.device; });
}
ENTRY(cuStreamGetGreenCtx, 12040, Stream* stream, void** green) {
  return in_stream(stream, [&](Stream& it) { out(green) = it.home.green; });
}
STREAM_ENTRY(cuStreamGetFlags, 5050, Stream* stream, unsigned* flags) {
  return in_stream(stream, [&](Stream& it) { out(flags) = it.order == Timeline::kIndependent; });
}
STREAM_ENTRY(cuStreamGetId, 12000, Stream* stream, uint64_t* id) {
  return in_stream(stream, [&](Stream& it) { out(id) = it.id; });
}

STREAM_ENTRY(cuStreamGetCtx_v2, 12050, Stream* stream, Context** context, void** green) {
  return in_stream(
      stream, [&](Stream& it) { out(context) = &it.context, out_if_given(green, it.home.green); });
}
STREAM_ENTRY(cuStreamGetCtx, 9020, Stream* stream, Context** context) {
  return in_stream(stream, [&](Stream& it) { out(context) = &it.home; });
}

STREAM_ENTRY(cuLaunchHostFunc, 10000, Stream* stream, void (*function)(void*), void* data) {
  return in_stream(stream, [&](Stream& it) {
    submit(it, std::make_shared<HostCall>(HostCall::Parameters{function, data}));
  });
}

STREAM_ENTRY(cuStreamAddCallback, 5000, Stream* stream, void (*function)(Stream*, Result, void*),
             void* data, unsigned flags) {
  return in_stream(stream, [&](Stream& it) {
    require(function && !flags, "the function is null, or the flags are not 0"),
        require_not_capturing(it);
    add_work(
        it,
        [=, &context = it.context, refusals = it.refusals()] {
          active_device().flush_output();
          Result status = context.sticky_error;
          if (!status && !refusals.empty()) status = refusals[0]->failure.code;
          is_in_stream_callback = true;
          function(stream, status, data);
          is_in_stream_callback = false;
        },
        Dispatch::kCallback);
  });
}

}  // namespace cubinkit
