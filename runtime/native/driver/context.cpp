// Contexts.
#include "context.h"

#include <algorithm>
#include <bit>
#include <iterator>

#include "../memory/leaks.h"
#include "../memory/ledger.h"
#include "../process.h"
#include "capture.h"
#include "hazards.h"

namespace cubinkit {
namespace {

// Stack, printf buffer, heap, two for dynamic parallelism, and two for the L2 cache.
constexpr size_t kDefaultLimits[] = {1024, 1 << 20, 8 << 20, 2, 2048, 64, 0};
enum ReadOnlyLimit { kSharedLimit = 7, kGraphicsLimit, kGraphicsFallbackLimit };
constexpr size_t kMaxStack = 512 * 1024, kMaxFetchSize = 128;

constexpr unsigned kAllFlags = 0xff, kScheduleFlags = 7, kFourByteBanks = 1;

bool are_valid(unsigned flags) {
  return flags <= kAllFlags && std::popcount(flags & kScheduleFlags) <= 1;
}

thread_local Context* current;
std::atomic<int> primary_references[kMaxDevices];
struct Forgetters : std::vector<void (*)(Context&)> {};

// What lies under the current context.
struct Pushed : std::vector<Context*> {};
Pushed& pushed() { return per_thread<Pushed>(); }

void push(Context* context) {
  if (current) pushed().push_back(current);
  current = context;
}

Context* pop() {
  Context* popped = current;
  require(popped, CUDA_ERROR_INVALID_CONTEXT, "this thread has no current context");
  current = pushed().empty() ? nullptr : pushed().back();
  if (current) pushed().pop_back();
  return popped;
}

std::atomic<size_t>& limit(int which) {
  require(which >= 0 && which < int(std::size(kDefaultLimits)), CUDA_ERROR_UNSUPPORTED_LIMIT);
  return usable_context().limits[which];
}

}  // namespace

OnClear::OnClear(void (*forget)(Context&)) { immortal<Forgetters>().push_back(forget); }

Context::Context(int device, unsigned flags) : device(device), id(unique_id()), flags(flags) {
  std::copy(std::begin(kDefaultLimits), std::end(kDefaultLimits), limits);
}

Context::Context(Context& primary, GreenContext* green)
    : base(primary), green(green), device(primary.device), id(unique_id()), flags(0) {
  std::lock_guard hold(primary.lock);
  primary.greens.insert(this), awaited = primary.awaited;
}

std::vector<Context*> Context::family() {
  std::vector<Context*> all = {this};
  std::lock_guard hold(lock);
  all.insert(all.end(), greens.begin(), greens.end());
  return all;
}

void Context::finish() {
  for (Context* each : family()) {
    Progress end = end_of(each->order);
    finish_group(each);
    note_synchronized(end);
  }
}

void Context::clear() {
  // CUDA's runtime lets go of its contexts as the process ends, which waits for no kernel.
  if (is_exiting() && std::ranges::any_of(family(), is_group_busy)) return;
  finish();
  active_device().flush_output();
  std::unique_lock hold(lock);
  auto attached = attachments;
  hold.unlock();
  for (auto& [key, attachment] : attached)
    if (attachment.destructor) attachment.destructor(this, key, attachment.value);
  for (auto forget : immortal<Forgetters>()) forget(*this);
  report_leaks(this);
  memory().release_all(this);
  for (auto& other : handles<Context>().all()) {
    std::lock_guard hold_other(other->lock);
    other->peers.erase(this);
  }
  hold.lock();
  attachments.clear(), peers.clear(), backlog.clear(), kernel_heap.reset();
  has_printed = false;
  std::copy(std::begin(kDefaultLimits), std::end(kDefaultLimits), limits);
  id = unique_id(), sticky_error = CUDA_SUCCESS;
}

void Context::fail(const Failure& failure, bool quiet) {
  active_device().flush_output();
  if (sticky_error) return;  // that is what stopped this kernel
  if (!quiet) explain(failure.message);
  std::lock_guard hold(lock);
  if (!sticky_error) fault = failure.message, sticky_error = failure.code;
}

void Context::require_healthy() {
  if (!sticky_error) return;
  std::lock_guard hold(lock);
  if (sticky_error)
    throw Failure{sticky_error, last_failure().quiet ? fault : "", false,
                  "earlier in this context, " + fault};
}

void Context::end_wait(const Refusals& refusals) {
  active_device().flush_output();
  require_healthy();
  report_refusals(refusals);
}

KernelHeap& Context::heap() {
  std::lock_guard hold(lock);
  if (!kernel_heap) kernel_heap.emplace(limits[kHeapLimit], device, this);
  return *kernel_heap;
}

Context* primary_context(int device) {
  struct Primaries : std::vector<Context*> {
    Primaries() {
      for (int each = 0; each < device_count(); each++) push_back(handles<Context>().create(each));
    }
  };
  return require_device(device), immortal<Primaries>()[device];
}

void retain_primary_context(int device) { require_device(device), primary_references[device]++; }

void release_primary_context(int device) {
  require_device(device);
  require(primary_references[device] > 0, CUDA_ERROR_INVALID_CONTEXT,
          "the primary context is not retained");
  if (--primary_references[device] == 0) primary_context(device)->clear();
}

Context* current_context_or_null() { return current ? &current->base : nullptr; }
int current_device() { return current ? current->device : 0; }

Context& resolve_exactly(Context* context) {
  require_device();
  if (context && context != current) handles<Context>().get(context);
  context = context ? context : current;
  require(context, CUDA_ERROR_INVALID_CONTEXT, "this thread has no current context");
  require(!context->destroyed, CUDA_ERROR_CONTEXT_IS_DESTROYED);
  return *context;
}

Context& usable_context() {
  require(!is_in_stream_callback, CUDA_ERROR_NOT_PERMITTED, "a stream's callback cannot use CUDA");
  Context& context = resolve(nullptr);
  context.require_healthy();
  return context;
}

ENTRY(cuDevicePrimaryCtxRetain, 7000, Context** context, int device) {
  return guarded([&] { out(context) = primary_context(device), retain_primary_context(device); });
}

ENTRY(cuDevicePrimaryCtxRelease, 7000, int device) {
  return guarded([&] { release_primary_context(device); });
}
SAME(cuDevicePrimaryCtxRelease_v2, 11000, cuDevicePrimaryCtxRelease);

ENTRY(cuDevicePrimaryCtxReset, 7000, int device) {
  return guarded([&] { primary_context(device)->clear(); });
}
SAME(cuDevicePrimaryCtxReset_v2, 11000, cuDevicePrimaryCtxReset);

ENTRY(cuDevicePrimaryCtxSetFlags, 7000, int device, unsigned flags) {
  return guarded([&] {
    require(are_valid(flags), "the flags are unknown, or exclude each other"),
        primary_context(device)->flags = flags;
  });
}
SAME(cuDevicePrimaryCtxSetFlags_v2, 11000, cuDevicePrimaryCtxSetFlags);

ENTRY(cuDevicePrimaryCtxGetState, 7000, int device, unsigned* flags, int* active) {
  return guarded([&] {
    out(flags) = primary_context(device)->flags, out(active) = primary_references[device] > 0;
  });
}

ENTRY(cuCtxCreate_v2, 3020, Context** context, unsigned flags, int device) {
  return on_device(device, [&] {
    require(context && are_valid(flags), "the context has no place, or the flags are not valid");
    push(*context = handles<Context>().create(device, flags));
  });
}

ENTRY(cuCtxCreate_v3, 11040, Context** context, void*, int affinities, unsigned flags, int device) {
  return affinities ? rejected("execution affinity and graphics contexts are not supported",
                               CUDA_ERROR_NOT_SUPPORTED)
                    : cuCtxCreate_v2(context, flags, device);
}

struct CreateOptions {
  void* affinities;
  int affinity_count;
  void* graphics;
};

ENTRY(cuCtxCreate_v4, 12050, Context** context, const CreateOptions* options, unsigned flags,
      int device) {
  return cuCtxCreate_v3(context, nullptr, options && (options->affinity_count || options->graphics),
                        flags, device);
}

ENTRY(cuCtxDestroy_v2, 4000, Context* context) {
  return guarded([&] {
    require(context && &resolve(context) != primary_context(resolve(context).device),
            CUDA_ERROR_INVALID_CONTEXT, "the context is null, primary or green");
    context->clear();
    if (current == context) pop();
    context->destroyed = true;
  });
}

ENTRY(cuCtxGetCurrent, 4000, Context** context) {
  return on_device(0, [&] { out(context) = current; });
}

ENTRY(cuCtxSetCurrent, 4000, Context* context) {
  return on_device(0, [&] {
    if (context) current = &resolve_exactly(context);
    else if (current) pop();
  });
}

ENTRY(cuCtxPushCurrent_v2, 4000, Context* context) {
  return guarded([&] { push(&resolve_exactly(&out(context))); });
}
ENTRY(cuCtxPopCurrent_v2, 4000, Context** context) {
  return guarded([&] { out_if_given(context, pop()); });
}

SAME(cuCtxPushCurrent, 2000, cuCtxPushCurrent_v2);
SAME(cuCtxPopCurrent, 2000, cuCtxPopCurrent_v2);

ENTRY(cuCtxGetDevice_v2, 13000, int* device, Context* context) {
  return guarded([&] { out(device) = resolve(context).device; });
}
ENTRY(cuCtxGetDevice, 2000, int* device) { return cuCtxGetDevice_v2(device, nullptr); }

ENTRY(cuCtxSynchronize_v2, 13000, Context* context) {
  return guarded([&] {
    Context& it = resolve_exactly(context);
    require_no_capture(it);
    Refusals refusals = it.base.backlog.before(nullptr);
    it.finish();
    it.base.end_wait(refusals);
  });
}
ENTRY(cuCtxSynchronize, 2000, void) { return cuCtxSynchronize_v2(nullptr); }

ENTRY(cuCtxGetId, 12000, Context* context, uint64_t* id) {
  return guarded([&] { out(id) = resolve_exactly(context).id; });
}
ENTRY(cuCtxGetFlags, 7000, unsigned* flags) {
  return guarded([&] { out(flags) = resolve(nullptr).flags; });
}

ENTRY(cuCtxGetApiVersion, 3020, Context* context, unsigned* version) {
  return guarded([&] { resolve(context), out(version) = 3020; });
}

ENTRY(cuCtxGetLimit, 3010, size_t* value, int which) {
  return in_context([&] {
    if (which == kSharedLimit) out(value) = device_attribute(kSharedPerMultiprocessor);
    else if (which == kGraphicsLimit || which == kGraphicsFallbackLimit) out(value) = 0;
    else out(value) = limit(which);
  });
}

ENTRY(cuCtxSetLimit, 3010, int which, size_t value) {
  return guarded([&] {
    require(which != kStackLimit || value <= kMaxStack, "a thread's stack cannot be over 512 KiB");
    require(which != kFetchSizeLimit || value <= kMaxFetchSize,
            "the fetch size cannot be over 128 bytes");
    require(which != kSyncDepthLimit || machine().sm < 90, CUDA_ERROR_UNSUPPORTED_LIMIT);
    std::atomic<size_t>& chosen = limit(which);
    if (which == kPrintLimit || which == kHeapLimit) {
      // These are fixed by the first kernel that uses them.
      Context& context = usable_context();
      context.finish();
      std::lock_guard hold(context.lock);
      require(which == kPrintLimit ? !context.has_printed : !context.kernel_heap,
              "a kernel has used that buffer or heap already");
      require(value <= machine().capacity, CUDA_ERROR_OUT_OF_MEMORY);
    }
    chosen = value;
  });
}

ENTRY(cuCtxSetFlags, 12010, unsigned flags) {
  return guarded([&] {
    require(are_valid(flags), "the flags are unknown, or exclude each other"),
        resolve(nullptr).flags = flags;
  });
}

// Preferences that the device is free to ignore.
ENTRY(cuCtxSetCacheConfig, 3020, unsigned config) {
  return guarded([&] {
    require(config <= 3, "the configuration is unknown"), usable_context().cache_config = config;
  });
}
ENTRY(cuCtxGetCacheConfig, 3020, unsigned* config) {
  return guarded([&] { out(config) = usable_context().cache_config; });
}
ENTRY(cuCtxSetSharedMemConfig, 4020, unsigned config) {
  return in_context([&] { require(config <= 2, "the configuration is unknown"); });
}
ENTRY(cuCtxGetSharedMemConfig, 4020, unsigned* config) {
  return in_context([&] { out(config) = kFourByteBanks; });
}

// No line of the cache persists.
ENTRY(cuCtxResetPersistingL2Cache, 11000, void) {
  return in_context([] {});
}

ENTRY(cuCtxEnablePeerAccess, 4000, Context* peer, unsigned flags) {
  return guarded([&] {
    Context& own = usable_context();
    require(peer, CUDA_ERROR_INVALID_CONTEXT), require(!flags, "the flags must be 0");
    require(resolve(peer).device != own.device, CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
    std::lock_guard hold(own.lock);
    require(own.peers.insert(peer).second, CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
  });
}

ENTRY(cuCtxDisablePeerAccess, 4000, Context* peer) {
  return guarded([&] {
    Context& own = usable_context();
    std::lock_guard hold(own.lock);
    require(own.peers.erase(peer), CUDA_ERROR_PEER_ACCESS_NOT_ENABLED);
  });
}

// With no profiling tool attached these do nothing on a GPU either.
ENTRY(cuProfilerStart, 4000, void) {
  return in_context([] {});
}
ENTRY(cuProfilerStop, 4000, void) {
  return in_context([] {});
}

// For the Python API, which may be handed the arrays of another library.
EXPORT Result cubinkit_finish() {
  return guarded([] {
    for (auto& each : handles<Context>().all()) each->finish();
  });
}

// Also for it. Unlike a GPU's, a context holds nothing that a fault could have left broken.
EXPORT Result cubinkit_recover() {
  return guarded([] {
    Context& context = resolve(nullptr);
    context.finish(), context.sticky_error = CUDA_SUCCESS;
  });
}

}  // namespace cubinkit
