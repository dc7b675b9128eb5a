#include "records.h"

namespace cubinkit {
namespace {

// CUpti_ActivityMemcpyKind.
uint8_t direction_of(const Activity& it) {
  enum Class { kHost, kArray, kDevice };
  constexpr uint8_t kDirections[3][3] = {{9, 3, 1}, {4, 5, 6}, {2, 7, 8}}, kBetweenPeers = 10;
  auto class_of = [](Activity::Side side) {
    return side.place == Activity::kArray   ? kArray
           : side.place < Activity::kDevice ? kHost
                                            : kDevice;
  };
  Class from = class_of(it.source), to = class_of(it.target);
  bool is_on_devices = from != kHost && to != kHost;
  return is_on_devices && it.source.device != it.target.device ? kBetweenPeers
                                                               : kDirections[from][to];
}

template <class T>
T started(RecordKind kind, const Activity& it) {
  T record = {};
  record.kind = kind, record.start = it.start, record.end = it.end;
  record.device = it.device, record.context = it.context, record.stream = it.stream;
  record.correlation = it.correlation;
  return record;
}

}  // namespace

Record record_of(const Activity& it, RecordKind kernel_kind) {
  if (it.kind == Activity::kCopy) {
    auto copy = started<CopyRecord>(kCopyRecord, it);
    copy.direction = direction_of(it), copy.bytes = it.bytes, copy.count = 1;
    copy.source_place = it.source.place, copy.target_place = it.target.place;
    return copy;
  }
  if (it.kind == Activity::kFill) {
    auto fill = started<FillRecord>(kFillRecord, it);
    fill.value = it.value, fill.bytes = it.bytes, fill.place = it.target.place;
    return fill;
  }
  auto kernel = started<KernelRecord>(kernel_kind, it);
  kernel.name = it.name, kernel.completed = it.end, kernel.grid_id = it.correlation;
  kernel.grid = it.grid, kernel.block = it.block, kernel.cluster = it.cluster;
  kernel.registers = it.registers, kernel.stack_size = it.stack_size;
  kernel.static_shared_size = it.static_shared_size;
  kernel.dynamic_shared_size = it.dynamic_shared_size;
  kernel.launch_type = it.is_cooperative;
  return kernel;
}

size_t record_size(RecordKind kind) {
  switch (kind) {
    case kCopyRecord: return sizeof(CopyRecord);
    case kFillRecord: return sizeof(FillRecord);
    case kKernelRecord:
    case kConcurrentKernelRecord: return sizeof(KernelRecord);
    case kCorrelationRecord: return sizeof(CorrelationRecord);
  }
  return 0;
}

}  // namespace cubinkit
