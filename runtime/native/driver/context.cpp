// Contexts.
#include <iterator>

#include "../engine/imports.h"
#include "../memory.h"
#include "api.h"

namespace cubinkit {
namespace {

// Stack, printf buffer, heap, two for dynamic parallelism, and two for the L2 cache.
constexpr size_t kDefaultLimits[] = {1024, 1 << 20, 8 << 20, 2, 2048, 64, 0};
constexpr size_t kMaxStack = 512 * 1024;

using Contexts = Handles<Context, CUDA_ERROR_INVALID_CONTEXT>;
thread_local Context* current;
std::atomic<int> primary_references = 0;

// What lies under the current context. It is never freed, because exit handlers may pop it.
std::vector<Context*>& pushed() {
  thread_local auto* stack = new std::vector<Context*>;
  return *stack;
}

void push(Context* context) {
  if (current) pushed().push_back(current);
  current = context;
}

Context* pop() {
  Context* popped = &resolve(nullptr);
  current = pushed().empty() ? nullptr : pushed().back();
  if (current) pushed().pop_back();
  return popped;
}

void reset_primary() {
  primary_context()->clear();
  reset_modules();
}

std::atomic<size_t>& limit(int which) {
  require(which >= 0 && which < int(std::size(kDefaultLimits)), CUDA_ERROR_UNSUPPORTED_LIMIT);
  return usable_context().limits[which];
}

}  // namespace

Context::Context(unsigned flags) : flags(flags) {
  static std::atomic<uint64_t> last_id = 0;
  id = ++last_id;
  std::copy(std::begin(kDefaultLimits), std::end(kDefaultLimits), limits);
}

void Context::clear() {
  flush_device_output();
  std::unique_lock hold(lock);
  auto attached = attachments;
  hold.unlock();
  for (auto& [key, attachment] : attached)
    if (attachment.destructor) attachment.destructor(this, key, attachment.value);
  hold.lock();
  attachments.clear();
  immortal<Memory>().release_all(this);
  std::copy(std::begin(kDefaultLimits), std::end(kDefaultLimits), limits);
  sticky_error = CUDA_SUCCESS;
}

Context* primary_context() {
  static Context* context = immortal<Contexts>().create();
  return context;
}

Context* current_context_or_null() { return current; }

Context& resolve(Context* context) {
  require_device();
  context = context ? context : current;
  return context == primary_context() ? *context : immortal<Contexts>().get(context);
}

Context& usable_context() {
  Context& context = resolve(nullptr);
  if (Result error = context.sticky_error) throw Failure{error};
  return context;
}

ENTRY(cuDevicePrimaryCtxRetain, 7000, Context** context, int device) {
  return on_device(device, [&] { out(context) = primary_context(), primary_references++; });
}

ENTRY(cuDevicePrimaryCtxRelease, 7000, int device) {
  return on_device(device, [&] {
    require(primary_references > 0, CUDA_ERROR_INVALID_CONTEXT);
    if (--primary_references == 0) reset_primary();
  });
}
ENTRY(cuDevicePrimaryCtxRelease_v2, 11000, int device) { return cuDevicePrimaryCtxRelease(device); }

ENTRY(cuDevicePrimaryCtxReset, 7000, int device) { return on_device(device, reset_primary); }
ENTRY(cuDevicePrimaryCtxReset_v2, 11000, int device) { return cuDevicePrimaryCtxReset(device); }

ENTRY(cuDevicePrimaryCtxSetFlags, 7000, int device, unsigned flags) {
  return on_device(device, [&] { primary_context()->flags = flags; });
}
ENTRY(cuDevicePrimaryCtxSetFlags_v2, 11000, int device, unsigned flags) {
  return cuDevicePrimaryCtxSetFlags(device, flags);
}

ENTRY(cuDevicePrimaryCtxGetState, 7000, int device, unsigned* flags, int* active) {
  return on_device(
      device, [&] { out(flags) = primary_context()->flags, out(active) = primary_references > 0; });
}

ENTRY(cuCtxCreate_v2, 3020, Context** context, unsigned flags, int device) {
  return on_device(device, [&] {
    require(context);
    push(*context = immortal<Contexts>().create(flags));
  });
}

ENTRY(cuCtxCreate_v3, 11040, Context** context, void*, int affinities, unsigned flags, int device) {
  return affinities ? CUDA_ERROR_NOT_SUPPORTED : cuCtxCreate_v2(context, flags, device);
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
    require(context && context != primary_context(), CUDA_ERROR_INVALID_CONTEXT);
    resolve(context).clear();
    if (current == context) pop();
    immortal<Contexts>().destroy(context);
  });
}

ENTRY(cuCtxGetCurrent, 4000, Context** context) {
  return on_device(0, [&] { out(context) = current; });
}

ENTRY(cuCtxSetCurrent, 4000, Context* context) {
  return on_device(0, [&] {
    if (context) current = &resolve(context);
    else if (current) pop();
  });
}

ENTRY(cuCtxPushCurrent_v2, 4000, Context* context) {
  return guarded([&] { push(&resolve(&out(context))); });
}
ENTRY(cuCtxPopCurrent_v2, 4000, Context** context) {
  return guarded([&] { out_if_given(context, pop()); });
}

ENTRY(cuCtxPushCurrent, 2000, Context* context) { return cuCtxPushCurrent_v2(context); }
ENTRY(cuCtxPopCurrent, 2000, Context** context) { return cuCtxPopCurrent_v2(context); }

ENTRY(cuCtxGetDevice_v2, 13000, int* device, Context* context) {
  return guarded([&] { resolve(context), out(device) = 0; });
}
ENTRY(cuCtxGetDevice, 2000, int* device) { return cuCtxGetDevice_v2(device, nullptr); }

ENTRY(cuCtxSynchronize_v2, 13000, Context* context) {
  return guarded([&] {
    flush_device_output();
    if (Result error = resolve(context).sticky_error) throw Failure{error};
  });
}
ENTRY(cuCtxSynchronize, 2000, void) { return cuCtxSynchronize_v2(nullptr); }

ENTRY(cuCtxGetId, 12000, Context* context, uint64_t* id) {
  return guarded([&] { out(id) = resolve(context).id; });
}
ENTRY(cuCtxGetFlags, 7000, unsigned* flags) {
  return guarded([&] { out(flags) = resolve(nullptr).flags; });
}

ENTRY(cuCtxGetApiVersion, 3020, Context* context, unsigned* version) {
  return guarded([&] { resolve(context), out(version) = 3020; });
}

ENTRY(cuCtxGetLimit, 3010, size_t* value, int which) {
  return guarded([&] { out(value) = limit(which); });
}

ENTRY(cuCtxSetLimit, 3010, int which, size_t value) {
  return guarded([&] {
    require(which != kStackLimit || value <= kMaxStack);
    limit(which) = value;
  });
}

// A preference that the device is free to ignore.
ENTRY(cuCtxSetCacheConfig, 3020, int config) {
  return guarded([&] { usable_context().cache_config = config; });
}
ENTRY(cuCtxGetCacheConfig, 3020, int* config) {
  return guarded([&] { out(config) = usable_context().cache_config; });
}

// With no profiling tool attached these do nothing on a GPU either.
ENTRY(cuProfilerStart, 4000, void) {
  return in_context([] {});
}
ENTRY(cuProfilerStop, 4000, void) {
  return in_context([] {});
}

ENTRY(cuCtxGetStreamPriorityRange, 5050, int* least, int* greatest) {
  return in_context([&] { out_if_given(least, 0), out_if_given(greatest, 0); });
}

}  // namespace cubinkit
