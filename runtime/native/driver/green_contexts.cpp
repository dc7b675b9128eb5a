// A share sets what a program is told, and how large a cooperative launch may be. Kernels still run
// on every host thread: the manual allows more multiprocessors than were asked for.
#include "green_contexts.h"

#include <algorithm>
#include <span>

#include "events.h"
#include "graphs.h"

namespace cubinkit {

// CUdevResource.
struct DeviceResource {
  enum Type : int { kInvalid, kMultiprocessors } type;
  // These lie where the structure is opaque.
  int device;
  uint64_t split;  // the id of the call that made it, or 0 for all of a device or a context
  unsigned part;   // of that split
  char padding[76];

  unsigned count, least, alignment;
  char reserved[36];
};
static_assert(sizeof(DeviceResource) == 144 && offsetof(DeviceResource, count) == 96);

struct ResourceDescriptor {
  int device;
  unsigned count;
};

// It is never freed, like its context.
struct GreenContext {
  explicit GreenContext(const ResourceDescriptor& share)
      : multiprocessors(share.count),
        context(*handles<Context>().create(*primary_context(share.device), this)) {}
  const unsigned multiprocessors;
  Context& context;
};

template <>
inline constexpr Result kStale<ResourceDescriptor> = CUDA_ERROR_INVALID_VALUE;
template <>
inline constexpr Result kStale<GreenContext> = CUDA_ERROR_INVALID_CONTEXT;

namespace {

constexpr unsigned kDefaultStream = 1, kNonBlocking = 1;
enum SplitFlags { kIgnoreCoscheduling = 1, kLargestClusters };

// The smallest part and the step between sizes, as the manual gives them for each architecture.
struct Granularity {
  unsigned least, alignment;
};
constexpr Granularity kFinest = {2, 2};

Granularity granularity() {
  return machine().sm >= 90 ? Granularity{8, 8} : machine().sm >= 80 ? Granularity{4, 2} : kFinest;
}

DeviceResource resource_of(int device, unsigned count, uint64_t split = 0, unsigned part = 0) {
  auto [least, alignment] = granularity();
  auto type = count ? DeviceResource::kMultiprocessors : DeviceResource::kInvalid;
  return {type, device, split, part, {}, count, least, alignment, {}};
}

void require_multiprocessors(int type) {
  require(type == DeviceResource::kMultiprocessors, CUDA_ERROR_INVALID_RESOURCE_TYPE,
          "the resource is not of multiprocessors");
}

void give_resource(const Context& context, DeviceResource* resource, int type) {
  require_multiprocessors(type);
  out(resource) = resource_of(context.device, multiprocessors_of(context));
}

Context& context_of(GreenContext* green) {
  return resolve_exactly(&handles<GreenContext>().get(green).context);
}

}  // namespace

unsigned multiprocessors_of(const Context& context) {
  return context.green ? context.green->multiprocessors : device_attribute(kMultiprocessorCount);
}

ENTRY(cuDeviceGetDevResource, 12040, int device, DeviceResource* resource, int type) {
  return guarded([&] { give_resource(*primary_context(device), resource, type); });
}
ENTRY(cuCtxGetDevResource, 12040, Context* context, DeviceResource* resource, int type) {
  return guarded([&] { give_resource(resolve_exactly(context), resource, type); });
}
ENTRY(cuGreenCtxGetDevResource, 12040, GreenContext* green, DeviceResource* resource, int type) {
  return guarded([&] { give_resource(context_of(green), resource, type); });
}

ENTRY(cuDevSmResourceSplitByCount, 12040, DeviceResource* parts, unsigned* count,
      const DeviceResource* given, DeviceResource* rest, unsigned flags, unsigned wanted) {
  return on_device(0, [&] {
    const DeviceResource whole = out(given);
    require_multiprocessors(whole.type);
    require(flags <= kLargestClusters, "the flags are unknown, or exclude each other");
    require(flags != kLargestClusters || machine().sm >= 90, "clusters need sm_90 or later");
    require(wanted <= whole.count, "a part cannot have more multiprocessors than the whole");
    require(!whole.split, CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION,
            "a part can be split again only as the resource of a green context");
    require(out(count) || !parts, "there is no room for a part");
    auto [least, alignment] = flags == kIgnoreCoscheduling ? kFinest : granularity();
    unsigned size = std::min<unsigned>(round_up(std::max(wanted, least), alignment), whole.count);
    require(size, "the resource has no multiprocessors");
    *count = parts ? std::min(*count, whole.count / size) : whole.count / size;
    uint64_t split = unique_id();
    for (unsigned i = 0; parts && i < *count; i++)
      parts[i] = resource_of(whole.device, size, split, i);
    out_if_given(rest, resource_of(whole.device, whole.count - *count * size, split, *count));
  });
}

ENTRY(cuDevResourceGenerateDesc, 12040, ResourceDescriptor** descriptor,
      const DeviceResource* resources, unsigned count) {
  return on_device(0, [&] {
    require(descriptor && count, "there is no resource, or no place for the descriptor");
    ResourceDescriptor sum = {out(resources).device, 0};
    std::set<unsigned> parts;
    for (const DeviceResource& each : std::span(resources, count)) {
      require_multiprocessors(each.type);
      require(each.split == resources->split && parts.insert(each.part).second,
              CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION,
              "the resources are not different parts of one split");
      sum.count += each.count;
    }
    *descriptor = handles<ResourceDescriptor>().create(sum);
  });
}

ENTRY(cuGreenCtxCreate, 12040, GreenContext** green, ResourceDescriptor* descriptor, int device,
      unsigned flags) {
  return on_device(device, [&] {
    require(flags == kDefaultStream, "the flags must be CU_GREEN_CTX_DEFAULT_STREAM");
    require(handles<ResourceDescriptor>().get(descriptor).device == device,
            "the resources are another device's");
    out(green) = nullptr, *green = handles<GreenContext>().create(*descriptor);
    retain_primary_context(device);
  });
}

ENTRY(cuGreenCtxDestroy, 12040, GreenContext* green) {
  return guarded([&] {
    Context& context = context_of(green);
    context.finish();
    succeed(with_graphs([&] { abandon_captures(context); }));
    context.destroyed = true;
    std::unique_lock hold(context.base.lock);
    context.base.greens.erase(&context);
    hold.unlock();
    release_primary_context(context.device);
  });
}

ENTRY(cuCtxFromGreenCtx, 12040, Context** context, GreenContext* green) {
  return guarded([&] { out(context) = &context_of(green); });
}

ENTRY(cuGreenCtxGetId, 12090, GreenContext* green, uint64_t* id) {
  return guarded([&] { out(id) = context_of(green ? green : resolve_exactly(nullptr).green).id; });
}

ENTRY(cuGreenCtxStreamCreate, 12050, Stream** stream, GreenContext* green, unsigned flags,
      int priority) {
  return guarded([&] {
    Context& context = context_of(green);
    require(flags == kNonBlocking, "the flags must be CU_STREAM_NON_BLOCKING");
    out(stream) = nullptr;
    *stream = handles<Stream>().create(context, Timeline::kIndependent, priority);
  });
}

ENTRY(cuGreenCtxRecordEvent, 12040, GreenContext* green, Event* event) {
  return guarded([&] { record_event(event, context_of(green)); });
}
ENTRY(cuGreenCtxWaitEvent, 12040, GreenContext* green, Event* event) {
  return guarded([&] { wait_for_event(event, context_of(green)); });
}

// Without MPS, a GPU cannot limit an ordinary context to some of its multiprocessors either.
ENTRY(cuDeviceGetExecAffinitySupport, 11040, int* is_supported, int type, int device) {
  return on_device(device, [&] {
    require(type == 0, "the type of affinity is unknown"), out(is_supported) = false;
  });
}

}  // namespace cubinkit
