#include "events.h"

#include "capture.h"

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
    auto& completed = counters(*pages).completed;
    for (uint64_t old = completed; old < number && !completed.compare_exchange_weak(old, number);) {
    }
  };
  event.set({stream.timeline->add(stamp, Dispatch::kInlineIfIdle), time, stream.refusals()});
}

void wait(Event& event, Stream& stream) {
  stream.context.backlog.add(event.last().refusals, &stream);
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
  require(&event->context == &stream.context, CUDA_ERROR_INVALID_HANDLE);
  if (Event::Record place; capture_place(stream, place.capture, place.frontier)) event->set(place);
  else record(*event, stream);
}

ENTRY(cuEventCreate, 2000, Event** handle, unsigned flags) {
  return in_context([&] {
    bool shared = flags & Event::kInterprocess;
    require(handle && flags < 2 * Event::kInterprocess && (!shared || flags & Event::kNoTiming));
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
    require(!flags || flags == kExternal);
    require(!flags || is_capturing(it), CUDA_ERROR_ILLEGAL_STATE);
    if (flags) submit(it, std::make_shared<EventTask>(TaskType::kRecord, event));
    else record_event(event, it);
  });
}
STREAM_ENTRY(cuEventRecord, 2000, Event* event, Stream* stream) {
  return cuEventRecordWithFlags(event, stream, 0);
}

STREAM_ENTRY(cuStreamWaitEvent, 3020, Stream* stream, Event* event, unsigned flags) {
  return in_stream(stream, [&](Stream& it) {
    require(!flags || flags == kExternal);
    require(!flags || is_capturing(it), CUDA_ERROR_ILLEGAL_STATE);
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
    event->context.end_wait(last.refusals);
  });
}

ENTRY(cuEventSynchronize, 2000, Event* handle) {
  return guarded([&] {
    auto event = handles<Event>().share(handle);
    Event::Record last = outside_capture(*event);
    last.marker.wait();
    if (event->pages) poll(event->context, progress_of(*event));
    event->context.end_wait(last.refusals);
  });
}

ENTRY(cuEventElapsedTime, 2000, float* milliseconds, Event* start, Event* end) {
  return guarded([&] {
    auto timed = [](Event* handle) {
      auto event = handles<Event>().share(handle);
      Event::Record last = outside_capture(*event);
      require(last.time && !(event->flags & Event::kNoTiming), CUDA_ERROR_INVALID_HANDLE);
      return last;
    };
    Event::Record first = timed(start), second = timed(end);
    require(first.marker.is_reached() && second.marker.is_reached(), CUDA_ERROR_NOT_READY);
    out(milliseconds) =
        std::chrono::duration<float, std::milli>(*second.time - *first.time).count();
  });
}
SAME(cuEventElapsedTime_v2, 12080, cuEventElapsedTime);

}  // namespace cubinkit
