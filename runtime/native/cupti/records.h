// The records that CUPTI's clients read, as its manual lays them out.
#pragma once
#include <cstddef>
#include <cstdint>
#include <variant>

#include "../activity.h"

namespace cubinkit {

// CUpti_ActivityKind.
enum RecordKind : uint32_t {
  kCopyRecord = 1,
  kFillRecord,
  kKernelRecord,
  kConcurrentKernelRecord = 10,
  kCorrelationRecord = 39,
};

// CUpti_ActivityKernel10. The earlier versions are its first fields.
struct KernelRecord {
  RecordKind kind;
  uint8_t cache_config, shared_config;
  uint16_t registers;
  uint32_t partitioned_cache[2];
  uint64_t start, end, completed;
  uint32_t device, context, stream;
  Dim3 grid, block;
  uint32_t static_shared_size, dynamic_shared_size, stack_size, total_stack_size, correlation;
  int64_t grid_id;
  const char* name;
  uint64_t reserved, queued, submitted;
  uint8_t launch_type, carveout[3];
  uint32_t shared_size;
  uint64_t graph_node;
  uint32_t shared_limit, graph;
  void* access_window;
  uint32_t channel, channel_type;
  Dim3 cluster;
  uint32_t unknown[8];
};

// CUpti_ActivityMemcpy6.
struct CopyRecord {
  RecordKind kind;
  uint8_t direction, source_place, target_place, flags;
  uint64_t bytes, start, end;
  uint32_t device, context, stream, correlation;
  uint32_t unknown[10];
  uint64_t count;
};

// CUpti_ActivityMemset4.
struct FillRecord {
  RecordKind kind;
  uint32_t value;
  uint64_t bytes, start, end;
  uint32_t device, context, stream, correlation;
  uint16_t flags, place;
  uint32_t unknown[9];
};

// CUpti_ActivityExternalCorrelation.
struct CorrelationRecord {
  RecordKind kind;
  uint32_t external_kind;
  uint64_t external_id;
  uint32_t correlation, reserved;
};

using Record = std::variant<KernelRecord, CopyRecord, FillRecord, CorrelationRecord>;

// A kernel's record is of `kernel_kind`, and points to the activity's name.
Record record_of(const Activity& activity, RecordKind kernel_kind);
// The room that a record of this kind takes in a buffer; 0 if we make none.
size_t record_size(RecordKind kind);

}  // namespace cubinkit
