#include "events.h"

#include "capture.h"
#include "hazards.h"

namespace cubinkit {
namespace {

constexpr unsigned kExternal = 1;
using Clock = std::chrono::steady_clock;

Event::Counters& counters(const SharedPages& pages) {
  return *reinterpret_cast<Event::Counters*>(pages.start);
}

// Tells whether the event's latest record, in whichever process, is past.
std::function<bool()> progress_of(const Event& event) {
  return [pages = event.pages, wanted = counters(*event.pages).recorded.load()] {
    return counters(*pages).completed >= wanted;
  };
}

void record(Event& event, Stream& stream) {
  auto time = std::make_shared<Clock::time_point>();
  uint64_t number = event.pages ? ++counters(*event.pages).recorded : 0;
  auto stamp = [time, number, pages = event.pages] {
    *time = Clock::now();
    if (!pages) return;
    note_communication();
    auto& completed = counters(*pages).completed;
    for (uint64_t old = completed; old < number && !completed.compare_exchange_weak(old, number);) {
    }
  };
  Progress progress = stream.history->advance();
  event.set(
      {stream.timeline->add(stamp, Dispatch::kInlineIfIdle), time, stream.refusals(), progress});
}

void wait(Event& event, Stream& stream) {
  stream.context.backlog.add(event.last().refusals, &stream);
  stream.history->advance(event.last().progress);
  if (event.pages)
    stream.timeline->add([done = progress_of(event), &it = stream.context] { poll(it, done); },
                         Dispatch::kAsynchronous);
  else stream.timeline->add({}, Dispatch::kInlineIfIdle, {event.last().marker});
}

Event::Record outside_capture(Event& event) {
  event.context.require_healthy();
  Event::Record last = event.last();
  if (last.capture) fail_capture(*last.capture, CUDA_ERROR_CAPTURED_EVENT);
  return last;
}

std::vector<std::shared_ptr<Timeline>> timelines_of(Context& context) {
  std::vector<std::shared_ptr<Timeline>> found;
  std::lock_guard hold(context.lock);
  for (auto& each : context.timelines)
    if (auto timeline = each.lock()) found.push_back(timeline);
  return found;
}

OnClear forget_events([](Context& context) {
  handles<Event>().destroy_if([&](Event& it) { return &it.context == &context; });
});

}  // namespace

void Event::share(std::shared_ptr<SharedFile> given) {
  file = std::move(given), pages = std::make_shared<SharedPages>(*file);
}

Event::Record Event::last() {
  std::lock_guard hold(lock_);
  return last_;
}

void Event::set(Record record) {
  std::lock_guard hold(lock_);
  std::swap(last_, record);
}

void EventTask::enqueue(Stream& stream, Dispatch) const {
  (type == TaskType::kRecord ? record : wait)(*event, stream);
}

void record_event(Event* handle, Stream& stream) {
  auto event = handles<Event>().share(handle);
  require(&event->context == &stream.context, CUDA_ERROR_INVALID_HANDLE,
          "the event and the stream are of different contexts");
  if (Event::Record place; capture_place(stream, place.capture, place.frontier)) event->set(place);
  else record(*event, stream);
}

// Each of these goes through a stream that stands for the context.
void record_event(Event* event, Context& context) {
  context.base.require_healthy(), require_no_capture(context);
  Stream all(context, Timeline::kIndependent);
  for (Context* each : context.family()) {
    all.history->advance(end_of(each->order));
    for (auto& timeline : timelines_of(*each))
      all.timeline->add({}, Dispatch::kInlineIfIdle, timeline->ends());
  }
  context.base.backlog.add(context.base.backlog.before(nullptr), &all);
  record_event(event, all);
}

void wait_for_event(Event* handle, Context& context) {
  auto event = handles<Event>().share(handle);
  Event::Record last = event->last();
  context.base.require_healthy(), require_no_capture(context);
  if (last.capture) fail_capture(*last.capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  context.base.backlog.add(last.refusals, nullptr);
  for (Context* each : context.family()) {
    Stream all(*each, Timeline::kIndependent);
    wait(*event, all), await_in_all_streams(each->order, last.progress);
    Marker end = all.timeline->add({}, Dispatch::kInlineIfIdle);
    std::unique_lock hold(each->lock);
    each->awaited = end;
    hold.unlock();
    for (auto& timeline : timelines_of(*each)) timeline->add({}, Dispatch::kInlineIfIdle, {end});
  }
}

ENTRY(cuCtxRecordEvent, 12050, Context* context, Event* event) {
  return guarded([&] { record_event(event, resolve_exactly(context)); });
}
ENTRY(cuCtxWaitEvent, 12050, Context* context, Event* event) {
  return guarded([&] { wait_for_event(event, resolve_exactly(context)); });
}

ENTRY(cuEventCreate, 2000, Event** handle, unsigned flags) {
  return in_context([&] {
    bool shared = flags & Event::kInterprocess;
    require(handle && flags < 2 * Event::kInterprocess && (!shared || flags & Event::kNoTiming),
            "the flags are unknown, or an event between processes has timing");
    auto event = std::make_shared<Event>(usable_context(), flags);
    if (shared) event->share(std::make_shared<SharedFile>(sizeof(Event::Counters)));
    *handle = handles<Event>().adopt(event);
  });
}

ENTRY(cuEventDestroy_v2, 4000, Event* event) {
  return guarded([&] { handles<Event>().destroy(event); });
}
SAME(cuEventDestroy, 2000, cuEventDestroy_v2);

STREAM_ENTRY(cuEventRecordWithFlags, 11010, Event* event, Stream* stream, unsigned flags) {
  return in_stream(stream, [&](Stream& it) {
    require(!flags || flags == kExternal, "the flags are unknown");
    require(!flags || is_capturing(it), CUDA_ERROR_ILLEGAL_STATE,
            "the external flag needs a stream that is capturing");
    if (flags) submit(it, std::make_shared<EventTask>(TaskType::kRecord, event));
    else record_event(event, it);
  });
}
STREAM_ENTRY(cuEventRecord, 2000, Event* event, Stream* stream) {
  return cuEventRecordWithFlags(event, stream, 0);
}

STREAM_ENTRY(cuStreamWaitEvent, 3020, Stream* stream, Event* event, unsigned flags) {
  return in_stream(stream, [&](Stream& it) {
    require(!flags || flags == kExternal, "the flags are unknown");
    require(!flags || is_capturing(it), CUDA_ERROR_ILLEGAL_STATE,
            "the external flag needs a stream that is capturing");
    auto task = std::make_shared<EventTask>(TaskType::kWait, event);
    Event::Record last = task->event->last();
    if (flags) return submit(it, task);
    if (last.capture) return join_capture(it, last.capture, last.frontier);
    if (!capture_wait(it, last.time != nullptr)) task->enqueue(it, Dispatch::kAsynchronous);
  });
}

ENTRY(cuEventQuery, 2000, Event* handle) {
  return guarded([&] {
    auto event = handles<Event>().share(handle);
    Event::Record last = outside_capture(*event);
    bool done = event->pages ? progress_of(*event)() : last.marker.is_reached();
    event->context.require_healthy();
    require(done, CUDA_ERROR_NOT_READY);
    note_synchronized(last.progress);
    event->context.end_wait(last.refusals);
  });
}

ENTRY(cuEventSynchronize, 2000, Event* handle) {
  return guarded([&] {
    auto event = handles<Event>().share(handle);
    Event::Record last = outside_capture(*event);
    last.marker.wait();
    if (event->pages) poll(event->context, progress_of(*event));
    note_synchronized(last.progress);
    event->context.end_wait(last.refusals);
  });
}

ENTRY(cuEventElapsedTime, 2000, float* milliseconds, Event* start, Event* end) {
  return guarded([&] {
    auto timed = [](Event* handle) {
      auto event = handles<Event>().share(handle);
      Event::Record last = outside_capture(*event);
      require(last.time && !(event->flags & Event::kNoTiming), CUDA_ERROR_INVALID_HANDLE,
              "an event has not been recorded, or was made without timing");
      return last;
    };
    Event::Record first = timed(start), second = timed(end);
    require(first.marker.is_reached() && second.marker.is_reached(), CUDA_ERROR_NOT_READY);
    note_synchronized(first.progress), note_synchronized(second.progress);
    out(milliseconds) =
        std::chrono::duration<float, std::milli>(*second.time - *first.time).count();
  });
}
SAME(cuEventElapsedTime_v2, 12080, cuEventElapsedTime);

}  // namespace cubinkit
