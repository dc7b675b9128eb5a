#include "values.h"

#include "copies.h"
#include "hazards.h"

namespace cubinkit {
namespace {

using Operation = ValueTask::Operation;
constexpr unsigned kMaxOperations = 255, kNoMemoryBarrier = 1, kFlushAfterWait = 1 << 30;
enum Condition { kAtLeast, kEqual, kAnd, kNor };

bool is_write(const Operation& it) {
  return it.kind == Operation::kWrite32 || it.kind == Operation::kWrite64;
}

template <class T>
void perform(const Operation& it, Context& context) {
  std::atomic_ref word(*reinterpret_cast<T*>(it.address));
  T value = it.value;
  if (is_write(it)) return word.store(value);
  poll(context, [&]() -> bool {
    switch (T found = word; it.flags) {
      case kAtLeast: return std::make_signed_t<T>(found - value) >= 0;
      case kEqual: return found == value;
      case kAnd: return found & value;
      default: return T(~(found | value));
    }
  });
}

size_t width_of(const Operation& it) { return it.kind < Operation::kFlush ? 4 : 8; }

}  // namespace

ValueTask::ValueTask(const Parameters& it) : Task(TaskType::kValues), given(it) {
  require(it.operations && it.count <= kMaxOperations && !it.flags,
          "a batch has at most 255 operations, and no flags");
  operations.assign(it.operations, it.operations + it.count);
  given.operations = operations.data();
  for (const Operation& each : operations) {
    require(each.kind >= Operation::kWait32 && each.kind <= Operation::kBarrier,
            "the operation is unknown");
    if (each.kind == Operation::kBarrier) continue;
    bool writes = is_write(each);
    if (each.kind == Operation::kFlush || (!writes && each.flags & kFlushAfterWait))
      refuse("flushing remote writes is");
    require(each.flags <= (writes ? kNoMemoryBarrier : unsigned(kNor)), "the flags are unknown");
    require(uintptr_t(each.address) % width_of(each) == 0,
            "the address is not aligned to the value's size");
    auto memory = check_range(each.address, width_of(each), kDevice, writes ? kReadWrite : kRead);
    require(memory.kind != MemoryKind::kManaged, "the address is in managed memory");
  }
}

void ValueTask::run(Context& context) const {
  std::optional<WatchedWork> watched;
  if (are_streams_checked()) watched.emplace("a memory operation").footprint->communicates = true;
  for (const Operation& each : operations)
    if (each.kind != Operation::kBarrier)
      (width_of(each) == 4 ? perform<uint32_t> : perform<uint64_t>)(each, context);
}

STREAM_ENTRY(cuStreamBatchMemOp_v2, 11070, Stream* stream, unsigned count,
             const Operation* operations, unsigned flags) {
  return in_stream(stream, [&](Stream& it) {
    submit(it, std::make_shared<ValueTask>(
                   ValueTask::Parameters{&it.context, count, operations, flags}));
  });
}
STREAM_SAME(cuStreamBatchMemOp, 8000, cuStreamBatchMemOp_v2);

#define VALUE_CALL(verb, bits, version)                                                \
  STREAM_ENTRY(cuStream##verb##Value##bits##_v2, 11070, Stream* stream, char* address, \
               uint##bits##_t value, unsigned flags) {                                 \
    Operation it = {Operation::k##verb##bits, address, value, flags};                  \
    return cuStreamBatchMemOp_v2(stream, 1, &it, 0);                                   \
  }                                                                                    \
  STREAM_SAME(cuStream##verb##Value##bits, version, cuStream##verb##Value##bits##_v2)
VALUE_CALL(Wait, 32, 8000);
VALUE_CALL(Write, 32, 8000);
VALUE_CALL(Wait, 64, 9000);
VALUE_CALL(Write, 64, 9000);

}  // namespace cubinkit
