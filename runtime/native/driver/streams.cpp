// Streams and events. Every operation runs at once, which is one of the orders that CUDA allows.
#include <chrono>
#include <optional>

#include "../engine/imports.h"
#include "api.h"

namespace cubinkit {

struct Stream {
  explicit Stream(unsigned flags) : flags(flags), context(&usable_context()) {
    static std::atomic<uint64_t> last_id = 2;
    id = ++last_id;
  }
  unsigned flags;
  Context* context;
  uint64_t id;
};

struct Event {
  explicit Event(unsigned flags) : flags(flags) {}
  unsigned flags;
  std::optional<std::chrono::steady_clock::time_point> recorded;
};

namespace {

constexpr unsigned kDisableTiming = 2;

// Null, and the handles of the legacy and per-thread default streams.
bool is_default(Stream* stream) { return reinterpret_cast<uintptr_t>(stream) <= 2; }

Event& get(Event* event) { return immortal<Handles<Event>>().get(event); }

}  // namespace

void require_stream(Stream* stream) {
  if (!is_default(stream)) immortal<Handles<Stream>>().get(stream);
}

ENTRY(cuStreamCreate, 2000, Stream** stream, unsigned flags) {
  return in_context([&] {
    require(stream && flags <= 1);
    *stream = immortal<Handles<Stream>>().create(flags);
  });
}
ENTRY(cuStreamCreateWithPriority, 5050, Stream** stream, unsigned flags, int) {
  return cuStreamCreate(stream, flags);
}
ENTRY(cuStreamDestroy_v2, 4000, Stream* stream) {
  return guarded([&] { immortal<Handles<Stream>>().destroy(stream); });
}
ENTRY(cuStreamQuery, 2000, Stream* stream) {
  return in_stream(stream, [] {});
}
ENTRY(cuStreamSynchronize, 2000, Stream* stream) {
  return flush_device_output(), cuStreamQuery(stream);
}
ENTRY(cuStreamWaitEvent, 3020, Stream* stream, Event* event, unsigned) {
  return in_stream(stream, [&] { get(event); });
}
ENTRY(cuStreamGetPriority, 5050, Stream* stream, int* priority) {
  return in_stream(stream, [&] { out(priority) = 0; });
}
ENTRY(cuStreamGetDevice, 12080, Stream* stream, int* device) {
  return in_stream(stream, [&] { out(device) = 0; });
}
ENTRY(cuStreamGetGreenCtx, 12040, Stream* stream, void** green) {
  return in_stream(stream, [&] { out(green) = nullptr; });
}

ENTRY(cuStreamGetFlags, 5050, Stream* stream, unsigned* flags) {
  return in_stream(stream, [&] { out(flags) = is_default(stream) ? 0 : stream->flags; });
}

ENTRY(cuStreamGetId, 12000, Stream* stream, uint64_t* id) {
  return in_stream(stream, [&] {
    out(id) = !is_default(stream) ? stream->id : stream ? reinterpret_cast<uintptr_t>(stream) : 1;
  });
}

ENTRY(cuStreamGetCtx_v2, 12050, Stream* stream, Context** context, void** green) {
  return in_stream(stream, [&] {
    out(context) = is_default(stream) ? &usable_context() : stream->context;
    out_if_given(green, nullptr);
  });
}
ENTRY(cuStreamGetCtx, 9020, Stream* stream, Context** context) {
  return cuStreamGetCtx_v2(stream, context, nullptr);
}

// No stream can be capturing. The later arguments are set only for one that is.
ENTRY(cuStreamIsCapturing, 10000, Stream* stream, int* status) {
  return in_stream(stream, [&] { out(status) = 0; });
}
ENTRY(cuStreamGetCaptureInfo, 10010, Stream* stream, int* status) {
  return cuStreamIsCapturing(stream, status);
}
ENTRY(cuStreamGetCaptureInfo_v2, 11030, Stream* stream, int* status) {
  return cuStreamIsCapturing(stream, status);
}
ENTRY(cuStreamGetCaptureInfo_v3, 12030, Stream* stream, int* status) {
  return cuStreamIsCapturing(stream, status);
}

ENTRY(cuThreadExchangeStreamCaptureMode, 10010, int* mode) {
  thread_local int current = 0;
  return guarded([&] { std::swap(out(mode), current); });
}

ENTRY(cuLaunchHostFunc, 10000, Stream* stream, void (*function)(void*), void* data) {
  return in_stream(stream, [&] { require(function), flush_device_output(), function(data); });
}

ENTRY(cuStreamAddCallback, 5000, Stream* stream, void (*function)(Stream*, Result, void*),
      void* data, unsigned flags) {
  return in_stream(stream, [&] {
    require(function && !flags), flush_device_output(), function(stream, CUDA_SUCCESS, data);
  });
}

ENTRY(cuEventCreate, 2000, Event** event, unsigned flags) {
  return in_context([&] {
    require(event);
    *event = immortal<Handles<Event>>().create(flags);
  });
}
ENTRY(cuEventDestroy_v2, 4000, Event* event) {
  return guarded([&] { immortal<Handles<Event>>().destroy(event); });
}

ENTRY(cuEventRecord, 2000, Event* event, Stream* stream) {
  return in_stream(stream, [&] { get(event).recorded = std::chrono::steady_clock::now(); });
}
ENTRY(cuEventRecordWithFlags, 11010, Event* event, Stream* stream, unsigned) {
  return cuEventRecord(event, stream);
}
ENTRY(cuEventQuery, 2000, Event* event) {
  return in_context([&] { get(event); });
}
ENTRY(cuEventSynchronize, 2000, Event* event) { return flush_device_output(), cuEventQuery(event); }

ENTRY(cuEventElapsedTime, 2000, float* milliseconds, Event* start, Event* end) {
  return in_context([&] {
    for (Event* event : {start, end})
      require(get(event).recorded && !(event->flags & kDisableTiming), CUDA_ERROR_INVALID_HANDLE);
    out(milliseconds) =
        std::chrono::duration<float, std::milli>(*end->recorded - *start->recorded).count();
  });
}
ENTRY(cuEventElapsedTime_v2, 12080, float* milliseconds, Event* start, Event* end) {
  return cuEventElapsedTime(milliseconds, start, end);
}

}  // namespace cubinkit
