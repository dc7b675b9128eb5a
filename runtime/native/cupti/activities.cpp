// CUPTI's Activity API, for kernels, copies and fills.
#include <array>
#include <chrono>
#include <set>
#include <string>

#include "api.h"
#include "buffers.h"
#include "callbacks.h"

namespace cubinkit {
namespace {

// The client's own ids: a stack for each CUpti_ExternalCorrelationKind, of which 0 is invalid.
struct ExternalIds : std::array<std::vector<uint64_t>, 6> {};
std::vector<uint64_t>* external_ids(uint32_t kind) {
  ExternalIds& all = per_thread<ExternalIds>();
  return kind && kind < all.size() ? &all[kind] : nullptr;
}

class Recorder : public ActivityListener {
 public:
  uint32_t submitted(Activity::Kind kind) override {
    bool is_wanted = kind == Activity::kKernel
                         ? is_on(kKernelRecord) || is_on(kConcurrentKernelRecord)
                         : is_on(kind == Activity::kCopy ? kCopyRecord : kFillRecord);
    if (!is_wanted) return 0;
    uint32_t correlation = ++last_correlation_;
    for (uint32_t each = 1; auto* ids = external_ids(each); each++)
      if (!ids->empty() && is_on(kCorrelationRecord))
        buffers.add(CorrelationRecord{kCorrelationRecord, each, ids->back(), correlation, 0});
    buffers.fill();
    return correlation;
  }

  uint64_t now() override {
    if (auto* clients = clock.load()) return clients();
    return std::chrono::system_clock::now().time_since_epoch() / std::chrono::nanoseconds(1);
  }

  void finished(const Activity& activity) override {
    Activity it = activity;
    if (it.name) it.name = kept(it.name);
    buffers.add(record_of(it, is_on(kKernelRecord) ? kKernelRecord : kConcurrentKernelRecord));
  }

  Buffers buffers;
  std::atomic<uint64_t> kinds = 0;  // a bit for each
  std::atomic<uint64_t (*)()> clock = nullptr;

 private:
  bool is_on(RecordKind kind) const { return kinds >> kind & 1; }

  // A record's name outlives its module.
  const char* kept(const char* name) {
    std::lock_guard hold(names_lock_);
    return names_.emplace(name).first->c_str();
  }

  std::atomic<uint32_t> last_correlation_ = 0;
  std::mutex names_lock_;
  std::set<std::string> names_;
};

Recorder& recorder() { return immortal<Recorder>(); }

}  // namespace

EXPORT Status cuptiActivityEnable(RecordKind kind) {
  if (!record_size(kind)) return fail(kInvalidKind);
  auto* listen = from_driver<Listen>("cubinkit_listen");
  if (!listen) return fail(kNotInitialized);
  recorder().kinds |= uint64_t(1) << kind;
  return listen(&recorder()), kSuccess;
}

EXPORT Status cuptiActivityDisable(RecordKind kind) {
  if (!record_size(kind)) return fail(kInvalidKind);
  return recorder().kinds &= ~(uint64_t(1) << kind), kSuccess;
}

EXPORT Status cuptiActivityRegisterCallbacks(Buffers::Request* request,
                                             Buffers::Complete* complete) {
  if (!request || !complete) return fail(kInvalidParameter);
  return recorder().buffers.set_callbacks(request, complete), kSuccess;
}

// A record is made when its work ends, so there are no incomplete ones to force out.
EXPORT Status cuptiActivityFlushAll(uint32_t) {
  return recorder().buffers.flush() ? kSuccess : fail(kInvalidOperation);
}
EXPORT Status cuptiActivityFlush(void*, uint32_t, uint32_t flags) {
  return cuptiActivityFlushAll(flags);
}

EXPORT Status cuptiFinalize() {
  recorder().kinds = 0, forget_subscriber();
  recorder().buffers.flush(), recorder().buffers.set_callbacks(nullptr, nullptr);
  return recorder().clock = nullptr, kSuccess;
}

EXPORT Status cuptiActivityGetNextRecord(char* buffer, size_t used, char** record) {
  if (!buffer || !record) return fail(kInvalidParameter);
  auto size_at = [](char* start) { return record_size(*reinterpret_cast<RecordKind*>(start)); };
  char* next = *record ? *record + size_at(*record) : buffer;
  if (next >= buffer + used) return kNoMoreRecords;
  return size_at(next) ? give(record, next) : fail(kInvalidKind);
}

EXPORT Status cuptiActivityGetNumDroppedRecords(void*, uint32_t, size_t* count) {
  return count ? give(count, recorder().buffers.dropped.exchange(0)) : fail(kInvalidParameter);
}

EXPORT Status cuptiActivityPushExternalCorrelationId(uint32_t kind, uint64_t id) {
  auto* ids = external_ids(kind);
  return ids ? (ids->push_back(id), kSuccess) : fail(kInvalidParameter);
}

EXPORT Status cuptiActivityPopExternalCorrelationId(uint32_t kind, uint64_t* id) {
  auto* ids = external_ids(kind);
  if (!ids || ids->empty()) return fail(ids ? kQueueEmpty : kInvalidParameter);
  if (id) *id = ids->back();
  return ids->pop_back(), kSuccess;
}

EXPORT Status cuptiActivityRegisterTimestampCallback(uint64_t (*clock)()) {
  return clock ? (recorder().clock = clock, kSuccess) : fail(kInvalidParameter);
}
EXPORT Status cuptiGetTimestamp(uint64_t* time) { return give(time, recorder().now()); }

}  // namespace cubinkit
