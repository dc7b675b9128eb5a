// CUPTI's Callback API, for the start and end of contexts. Profilers start from the first of those.
#include "callbacks.h"

#include <mutex>
#include <optional>

#include "../activity.h"
#include "api.h"

namespace cubinkit {
namespace {

enum Domain : uint32_t { kResources = 3, kDomains = 7 };

struct ResourceData {
  void *context, *handle, *descriptor;
};

struct Subscriber {
  using Callback = void(void* data, Domain domain, uint32_t id, const ResourceData* resource);
  Callback* callback;
  void* data;
  uint32_t enabled = 0;  // a bit for each ContextEvent
};

// There is at most one subscriber.
struct Subscription {
  std::mutex lock;
  std::optional<Subscriber> subscriber;
};

void call_back(ContextEvent event, void* context) {
  std::unique_lock hold(immortal<Subscription>().lock);
  std::optional<Subscriber> it = immortal<Subscription>().subscriber;
  hold.unlock();
  ResourceData resource = {context, nullptr, nullptr};
  if (it && it->enabled >> event & 1) it->callback(it->data, kResources, event, &resource);
}

template <class F>
Status with_subscriber(Subscription* handle, F body) {
  if (handle != &immortal<Subscription>()) return fail(kInvalidParameter);
  std::lock_guard hold(handle->lock);
  return handle->subscriber ? body(*handle->subscriber) : fail(kInvalidParameter);
}

bool is_served(Domain domain, uint32_t id) {
  return domain == kResources && (id == kContextCreated || id == kContextEnding);
}

}  // namespace

void forget_subscriber() {
  std::lock_guard hold(immortal<Subscription>().lock);
  immortal<Subscription>().subscriber.reset();
}

EXPORT Status cuptiSubscribe(Subscription** handle, Subscriber::Callback* callback, void* data) {
  if (!handle || !callback) return fail(kInvalidParameter);
  auto* watch = from_driver<WatchContexts>("cubinkit_watch_contexts");
  if (!watch) return fail(kNotInitialized);
  Subscription& it = immortal<Subscription>();
  std::lock_guard hold(it.lock);
  if (it.subscriber) return fail(kMultipleSubscribers);
  it.subscriber = {callback, data}, watch(call_back);
  return give(handle, &it);
}

EXPORT Status cuptiUnsubscribe(Subscription* handle) {
  return with_subscriber(handle, [&](Subscriber&) { return handle->subscriber.reset(), kSuccess; });
}

EXPORT Status cuptiEnableCallback(uint32_t enable, Subscription* handle, Domain domain,
                                  uint32_t id) {
  return with_subscriber(handle, [&](Subscriber& it) {
    if (!domain || domain >= kDomains) return fail(kInvalidParameter);
    if (!is_served(domain, id)) return enable ? fail(kNotSupported) : kSuccess;
    it.enabled = enable ? it.enabled | 1 << id : it.enabled & ~(1 << id);
    return kSuccess;
  });
}

EXPORT Status cuptiGetCallbackState(uint32_t* enabled, Subscription* handle, Domain domain,
                                    uint32_t id) {
  return with_subscriber(handle, [&](Subscriber& it) {
    return give(enabled, is_served(domain, id) && it.enabled >> id & 1);
  });
}

}  // namespace cubinkit
