// Contexts. They share one address space.
#pragma once
#include <atomic>
#include <set>
#include <thread>

#include "../device.h"
#include "../memory/kernel_heap.h"
#include "devices.h"
#include "handles.h"
#include "ordering.h"
#include "refusals.h"

namespace cubinkit {

struct GreenContext;
struct Stream;

// A context is never freed, because it may still be another thread's current one.
//
// A green context has streams of its own. All else, such as memory, modules, events and errors, is
// that of its base.
struct Context : KernelServices {
  // What CUDA runtimes keep in a context; see private_tables/.
  struct Attachment {
    void* value;
    void (*destructor)(Context*, void* key, void* value);
  };

  explicit Context(int device, unsigned flags = 0);
  Context(Context& primary, GreenContext* green);
  // Itself, and the green contexts that it is the base of.
  std::vector<Context*> family();
  // Waits for the work of those.
  void finish();
  // Waits for its work, then frees all that it owns.
  void clear();
  // Records a kernel's fault, which later calls return. It is shown at once unless `quiet` is set.
  void fail(const Failure& fault, bool quiet);
  void require_healthy();
  // Ends a wait: shows what kernels have printed, and throws for a fault or for these refusals.
  void end_wait(const Refusals& refusals);

  void* allocate(size_t size) override { return heap().allocate(size); }
  bool free(void* start) override { return heap().free(start); }
  void note_print() override { has_printed = true; }
  bool set_condition(uint64_t handle, uint32_t value) override;
  KernelHeap& heap();

  Context& base = *this;
  GreenContext* const green = nullptr;
  const int device;
  std::atomic<uint64_t> id;
  std::atomic<unsigned> flags;
  std::atomic<bool> destroyed = false;
  std::atomic<Result> sticky_error = CUDA_SUCCESS;
  std::atomic<size_t> limits[7];
  std::atomic<unsigned> cache_config = 0;
  std::atomic<bool> has_printed = false;
  Backlog backlog;
  ContextOrder order;

  std::mutex lock;  // for the rest
  std::string fault;
  std::optional<KernelHeap> kernel_heap;  // once a kernel has used it
  std::map<void*, Attachment> attachments;
  std::set<Context*> peers, greens;
  std::vector<std::weak_ptr<Timeline>> timelines;  // of its streams, while they exist or have work
  Marker awaited;                                  // by each new stream
  // By thread; the legacy one under no thread.
  std::map<std::thread::id, std::shared_ptr<Stream>> default_streams;
};
template <>
inline constexpr Result kStale<Context> = CUDA_ERROR_INVALID_CONTEXT;
enum Limit {
  kStackLimit,
  kPrintLimit,
  kHeapLimit,
  kSyncDepthLimit,
  kPendingLimit,
  kFetchSizeLimit
};
constexpr unsigned kSynchronousCopies = 0x80;  // a flag of a context

// Registers what frees one kind of object when its context is cleared.
struct OnClear {
  explicit OnClear(void (*forget)(Context&));
};

// A function given to `cuStreamAddCallback` may not use a context.
inline thread_local bool is_in_stream_callback;

Context* primary_context(int device);
void retain_primary_context(int device);
void release_primary_context(int device);
// For a green context, this gives its base.
Context* current_context_or_null();
// The device of the current context, or the first.
int current_device();
// The given context, or for null this thread's. Throws if there is none.
Context& resolve_exactly(Context* context);
// The same, but for a green context its base.
inline Context& resolve(Context* context) { return resolve_exactly(context).base; }
// This thread's context. Throws also if a kernel has faulted in it.
Context& usable_context();

template <class F>
Result in_context(F body) {
  return guarded([&] { usable_context(), body(); });
}

}  // namespace cubinkit
