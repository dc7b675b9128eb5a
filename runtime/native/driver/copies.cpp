#include "copies.h"

#include <algorithm>
#include <cstring>

#include "../journal.h"
#include "../memory/leaks.h"
#include "capture.h"
#include "hazards.h"

namespace cubinkit {
namespace {

// Shorter work is done sooner than it is handed to another thread.
constexpr size_t kShort = 64 << 10, kMaxStaged = 16 << 20;
enum Timing { kBlocking, kAsynchronous };

// CUDA_MEMCPY2D.
struct Rectangle {
  struct Side {
    size_t x, y;
    MemoryType type;
    char *host, *device;
    Array* array;
    size_t pitch;
  } source, target;
  size_t width, height;
};

size_t multiply_add(size_t a, size_t b, size_t c) {
  require(!__builtin_mul_overflow(a, b, &a) && !__builtin_add_overflow(a, c, &a),
          "a size or an offset overflows");
  return a;
}

Copy::Rows rows_of(Box::Side side, const Box& box, Access access) {
  require(side.type >= kHost && side.type <= kUnified && !side.level,
          "the type of memory is unknown, or the level is not 0");
  if (side.type == kArray) {
    const Array& array = get_array(side.array);
    side.type = kDevice, side.device = array.layout.data;
    side.pitch = array.layout.stride[1], side.height = array.rows();
    require(side.x + box.width <= side.pitch && side.y + box.height <= side.height,
            "the copy goes past the edge of the array");
    require((side.x | box.width) % array.layout.stride[0] == 0,
            "the offset and the width must be whole elements of the array");
  }
  if (box.height > 1 || box.depth > 1) {
    require(side.pitch >= multiply_add(side.x, 1, box.width),
            "the pitch is less than the offset and the width");
    require(side.pitch <= size_t(device_attribute(kMaxPitch)),
            "the pitch is over the device's limit");
  }
  require(box.depth == 1 || side.height >= multiply_add(side.y, 1, box.height),
          "the height of a slice is less than that of the copy");
  char* start = (side.type == kHost ? side.host : side.device) +
                multiply_add(multiply_add(side.z, side.height, side.y), side.pitch, side.x);
  size_t last_row = multiply_add(box.depth - 1, side.height, box.height - 1);
  auto memory =
      check_range(start, multiply_add(last_row, side.pitch, box.width), side.type, access);
  return {start, side.pitch, side.height, memory};
}

void move_rows(const Box& box, const Copy::Rows& source, const Copy::Rows& target,
               WatchedWork* watched = nullptr) {
  for (size_t z = 0; z < box.depth; z++)
    for (size_t y = 0; y < box.height; y++) {
      char* from = source.first + (z * source.height + y) * source.pitch;
      char* to = target.first + (z * target.height + y) * target.pitch;
      if (watched) watched->read(from, box.width), watched->write(to, box.width);
      active_device().copy(to, from, box.width);
    }
}

// Whether a blocking call returns only when its work on that memory is done.
bool is_awaited(const Whereabouts& memory, const Stream& stream) {
  return memory.is_host() || memory.kind == MemoryKind::kManaged || memory.synchronous ||
         stream.context.flags & kSynchronousCopies;
}

std::string side_text(const Copy::Rows& rows) { return rows.memory.is_host() ? "host" : "device"; }

Dispatch dispatch_for(size_t size, bool waits) {
  return waits            ? Dispatch::kSynchronous
         : size <= kShort ? Dispatch::kInlineIfIdle
                          : Dispatch::kAsynchronous;
}

// As "API synchronization behavior" has it. The program may reuse pageable memory at once.
Result copy(const Box* box, Stream* stream, Timing timing) {
  return in_stream(stream, [&](Stream& it) {
    auto task = std::make_shared<Copy>(out(box));
    if (!task->size() || capture(it, task)) return;
    Whereabouts from = task->source.memory, to = task->target.memory;
    bool waits = timing == kBlocking ? is_awaited(from, it) || is_awaited(to, it)
                                     : !to.kind || (from.is_host() && to.is_host());
    if (!waits && !from.kind) {
      waits = task->size() > kMaxStaged || it.timeline->is_idle();
      if (!waits) task->stage();
    }
    submit(it, task, dispatch_for(task->size(), waits));
  });
}

Box::Side linear(MemoryType type, const char* start, void* context = nullptr) {
  char* place = const_cast<char*>(start);
  return {0, 0, 0, 0, type, place, place, nullptr, context, 0, 0};
}

Box::Side in_array(Array* array, size_t offset) {
  return {offset, 0, 0, 0, kArray, nullptr, nullptr, array, nullptr, 0, 0};
}

Result copy(Box::Side target, Box::Side source, size_t size, Stream* stream, Timing timing) {
  Box box = {source, target, size, 1, 1};
  return copy(&box, stream, timing);
}

Result copy(const Rectangle* it, Stream* stream, Timing timing) {
  if (!it) return rejected("the description of the copy is null");
  auto deep = [](const Rectangle::Side& s) {
    return Box::Side{s.x, s.y, 0, 0, s.type, s.host, s.device, s.array, nullptr, s.pitch, 0};
  };
  Box box = {deep(it->source), deep(it->target), it->width, it->height, 1};
  return copy(&box, stream, timing);
}

// A blocking one is in order with all the work of both contexts.
Result copy_between_peers(const Box* box, Stream* stream, Timing timing) {
  if (!box || timing == kAsynchronous) return copy(box, stream, timing);
  return guarded([&] {
    for (void* each : {box->source.context, box->target.context})
      resolve(static_cast<Context*>(each)).finish();
    succeed(copy(box, stream, timing)), usable_context().finish();
  });
}

Result copy_between_peers(Box::Side target, Box::Side source, size_t size, Stream* stream,
                          Timing timing) {
  Box box = {source, target, size, 1, 1};
  return copy_between_peers(&box, stream, timing);
}

Result fill(const Fill::Parameters& given, Stream* stream, Timing timing) {
  return in_stream(stream, [&](Stream& it) {
    if (!given.width || !given.height) return;
    auto task = std::make_shared<Fill>(given);
    bool waits = timing == kBlocking && is_awaited(task->memory, it);
    submit(it, task, dispatch_for(given.width * given.height * given.element_size, waits));
  });
}

}  // namespace

Whereabouts check_range(const char* start, size_t size, MemoryType type, Access access) {
  auto found = memory().find(start);
  if (!found && (!start || type == kDevice))
    reject("no allocation holds the address " + hex(uintptr_t(start)));
  if (!found) return {};
  // Mappings that lie side by side make one range.
  while (require((found->access & access) == access,
                 "the memory is read-only, or no device has been given access to it"),
         !found->holds(start, size)) {
    Allocation last = *found;
    size -= found->start + found->size - start, start = found->start + found->size;
    found = memory().find(start);
    if (last.kind != MemoryKind::kMapped || !found || found->kind != MemoryKind::kMapped)
      reject("the range ends " + bytes_text(size) + " past the end of the " + kind_text(last.kind) +
             " of " + bytes_text(last.size) + " at " + hex(uintptr_t(last.start)));
  }
  return {found->maps_host ? MemoryKind::kPinned : found->kind, found->device, found->synchronous};
}

Copy::Copy(const Box& box) : Task(TaskType::kCopy), given(box) {
  for (const Box::Side* side : {&box.source, &box.target})
    if (side->type == kArray) get_array(side->array);
  if (!box.width || !box.height || !box.depth) return;
  source = rows_of(box.source, box, kRead), target = rows_of(box.target, box, kReadWrite);
}

void Copy::run(Context&) const {
  if (!size()) return;
  auto start = is_profiling() ? JournalEntry::Time::clock::now() : JournalEntry::Time();
  std::optional<WatchedWork> watched;
  if (are_streams_checked())
    watched.emplace("a copy from " + side_text(source) + " to " + side_text(target));
  move_rows(given, source, target, watched ? &*watched : nullptr);
  if (is_profiling())
    JournalEntry("copy", start)
        .add("name", side_text(source) + " to " + side_text(target))
        .add("bytes", size())
        .write();
}

void Copy::stage() {
  staged.resize(size());
  Rows packed = {staged.data(), given.width, given.height, {}};
  move_rows(given, source, packed), source = packed;
}

Fill::Fill(const Parameters& it) : Task(TaskType::kFill), given(it) {
  require(it.element_size == 1 || it.element_size == 2 || it.element_size == 4,
          "an element must have 1, 2 or 4 bytes");
  size_t row = multiply_add(it.width, it.element_size, 0);
  require(row && it.height && uintptr_t(it.start) % it.element_size == 0,
          "the range is empty, or is not aligned to its elements");
  require(it.height == 1 || (it.pitch >= row && it.pitch % it.element_size == 0),
          "the pitch is less than a row, or is not whole elements");
  memory = check_range(it.start, multiply_add(it.height - 1, it.pitch, row), kDevice, kReadWrite);
}

void Fill::run(Context&) const {
  std::optional<WatchedWork> watched;
  if (are_streams_checked()) watched.emplace("a memset");
  for (size_t y = 0; y < given.height; y++) {
    char* row = given.start + y * given.pitch;
    if (watched) watched->write(row, given.width * given.element_size);
    active_device().fill(row, given.value, given.element_size, given.width);
  }
}

// A call and its asynchronous twin: their names, version, action, its arguments, and theirs.
#define LIST(...) __VA_ARGS__
#define TWINS(name, async_name, version, action, arguments, ...)   \
  DEFAULT_STREAM_ENTRY(name, version, __VA_ARGS__) {               \
    return action(LIST arguments, nullptr, kBlocking);             \
  }                                                                \
  STREAM_ENTRY(async_name, version, __VA_ARGS__, Stream* stream) { \
    return action(LIST arguments, stream, kAsynchronous);          \
  }

#define COPIES(name, async_name, version, to, from)                                        \
  TWINS(name, async_name, version, copy, (linear(to, target), linear(from, source), size), \
        char* target, const char* source, size_t size)

#define FILLS(bits)                                                                  \
  TWINS(cuMemsetD2D##bits##_v2, cuMemsetD2D##bits##Async, 3020, fill,                \
        ({start, pitch, value, bits / 8, width, height}), char* start, size_t pitch, \
        uint##bits##_t value, size_t width, size_t height)                           \
  TWINS(cuMemsetD##bits##_v2, cuMemsetD##bits##Async, 3020, fill,                    \
        ({start, 0, value, bits / 8, count, 1}), char* start, uint##bits##_t value, size_t count)

// clang-format off
COPIES(cuMemcpy, cuMemcpyAsync, 4000, kUnified, kUnified)
COPIES(cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2, 3020, kDevice, kHost)
COPIES(cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2, 3020, kHost, kDevice)
COPIES(cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2, 3020, kDevice, kDevice)
TWINS(cuMemcpyPeer, cuMemcpyPeerAsync, 4000, copy_between_peers,
      (linear(kDevice, target, to), linear(kDevice, source, from), size),
      char* target, Context* to, const char* source, Context* from, size_t size)
TWINS(cuMemcpy2D_v2, cuMemcpy2DAsync_v2, 3020, copy, (it), const Rectangle* it)
TWINS(cuMemcpy3D_v2, cuMemcpy3DAsync_v2, 3020, copy, (it), const Box* it)
TWINS(cuMemcpy3DPeer, cuMemcpy3DPeerAsync, 4000, copy_between_peers, (it), const Box* it)
TWINS(cuMemcpyHtoA_v2, cuMemcpyHtoAAsync_v2, 3020, copy,
      (in_array(array, offset), linear(kHost, source), size),
      Array* array, size_t offset, const char* source, size_t size)
TWINS(cuMemcpyAtoH_v2, cuMemcpyAtoHAsync_v2, 3020, copy,
      (linear(kHost, target), in_array(array, offset), size),
      char* target, Array* array, size_t offset, size_t size)
FILLS(8)
FILLS(16)
FILLS(32)
// clang-format on

DEFAULT_STREAM_ENTRY(cuMemcpy2DUnaligned_v2, 3020, const Rectangle* it) {
  return cuMemcpy2D_v2(it);
}

DEFAULT_STREAM_ENTRY(cuMemcpyDtoA_v2, 3020, Array* array, size_t offset, const char* source,
                     size_t size) {
  return copy(in_array(array, offset), linear(kDevice, source), size, nullptr, kBlocking);
}
DEFAULT_STREAM_ENTRY(cuMemcpyAtoD_v2, 3020, char* target, Array* array, size_t offset,
                     size_t size) {
  return copy(linear(kDevice, target), in_array(array, offset), size, nullptr, kBlocking);
}
DEFAULT_STREAM_ENTRY(cuMemcpyAtoA_v2, 3020, Array* target, size_t to, Array* source, size_t from,
                     size_t size) {
  return copy(in_array(target, to), in_array(source, from), size, nullptr, kBlocking);
}

// CUmemcpyAttributes.
struct BatchAttributes {
  enum : int { kInStreamOrder = 1, kDuringCall, kAnyOrder } source_access;
  Location hints[2];
  unsigned flags;
};

STREAM_ENTRY(cuMemcpyBatchAsync, 12080, char** targets, char** sources, size_t* sizes, size_t count,
             const BatchAttributes* attributes, size_t* firsts, size_t kinds, size_t* culprit,
             Stream* stream) {
  out_if_given(culprit, SIZE_MAX);
  return in_stream(stream, [&](Stream& it) {
    require(targets && sources && sizes && attributes && firsts && kinds && kinds <= count,
            "a list is null, or there are no attributes or more than copies");
    require(firsts[0] == 0 && firsts[kinds - 1] < count,
            "the indices of the attributes must start at 0 and be those of copies");
    require(std::adjacent_find(firsts, firsts + kinds, std::greater_equal()) == firsts + kinds,
            "the indices of the attributes must rise");
    require(it.order != Timeline::kLegacy, "a batch cannot go into the legacy default stream"),
        require_not_capturing(it);
    std::vector<std::shared_ptr<Copy>> tasks;
    for (size_t i = 0, kind = 0; i < count; i++) {
      out_if_given(culprit, i);
      kind += kind + 1 < kinds && firsts[kind + 1] == i;
      int order = attributes[kind].source_access;
      require(order >= BatchAttributes::kInStreamOrder && order <= BatchAttributes::kAnyOrder,
              "the order of access is unknown");
      tasks.push_back(std::make_shared<Copy>(
          Box{linear(kUnified, sources[i]), linear(kUnified, targets[i]), sizes[i], 1, 1}));
      if (order == BatchAttributes::kDuringCall && sizes[i]) tasks.back()->stage();
    }
    out_if_given(culprit, SIZE_MAX);
    for (auto& task : tasks) submit(it, task);
  });
}
STREAM_ENTRY(cuMemcpyBatchAsync_v2, 13000, char** targets, char** sources, size_t* sizes,
             size_t count, const BatchAttributes* attributes, size_t* firsts, size_t kinds,
             Stream* stream) {
  return cuMemcpyBatchAsync(targets, sources, sizes, count, attributes, firsts, kinds, nullptr,
                            stream);
}

}  // namespace cubinkit
