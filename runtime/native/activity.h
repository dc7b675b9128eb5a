// What the driver tells a profiler in the same process, which is our CUPTI, about streams and
// contexts. The two are separate libraries, so only plain data passes between them.
#pragma once
#include <cstdint>

#include "base.h"

namespace cubinkit {

struct Activity {
  enum Kind { kKernel, kCopy, kFill } kind;
  // CUpti_ActivityMemoryKind.
  enum Place : uint8_t { kUnknown, kPageable, kPinned, kDevice, kArray, kManaged, kStatic };
  struct Side {
    Place place;
    int device;
  };

  uint32_t device, context, stream, correlation;
  uint64_t start, end;

  // Of a kernel.
  const char* name;
  Dim3 grid, block, cluster;
  uint32_t registers, static_shared_size, dynamic_shared_size, stack_size;
  bool is_cooperative;

  // Of a copy or a fill.
  Side source, target;
  uint64_t bytes;
  uint32_t value;
};

struct ActivityListener {
  // On the thread that puts the work into a stream. Gives its correlation, or 0 to hear no more.
  virtual uint32_t submitted(Activity::Kind kind) = 0;
  // On the thread that does the work.
  virtual uint64_t now() = 0;
  virtual void finished(const Activity& activity) = 0;
};

// The driver exports this as `cubinkit_listen`. The listener must last as long as the process.
using Listen = void(ActivityListener* listener);

// CUpti_CallbackIdResource.
enum ContextEvent : uint32_t { kContextCreated = 1, kContextEnding };
using ContextWatcher = void(ContextEvent event, void* context);
// The driver exports this as `cubinkit_watch_contexts`.
using WatchContexts = void(ContextWatcher* watcher);

}  // namespace cubinkit
