#include "pools.h"

#include <cstring>

#include "allocation.h"
#include "capture.h"

namespace cubinkit {

// Freed memory goes straight back to the device, so what is reserved is what is used.
struct MemoryPool {
  enum Attribute { kReuse = 1, kThreshold = 4, kReserved, kMostReserved, kUsed, kMostUsed };

  MemoryPool(const PoolProperties& properties, bool imported)
      : properties(properties), device(device_at(properties.location)), imported(imported) {
    grants->by_device[device] = kReadWrite;
  }

  const PoolProperties properties;
  const int device;
  const bool imported;
  std::mutex lock;
  uint64_t attributes[kMostUsed + 1] = {0, 1, 1, 1};
  const std::shared_ptr<Grants> grants = std::make_shared<Grants>();
};
template <>
inline constexpr Result kStale<MemoryPool> = CUDA_ERROR_INVALID_VALUE;

namespace {

// An allocation's share of its pool.
struct Loan : Holder {
  Loan(std::shared_ptr<MemoryPool> lender, size_t size) : pool(std::move(lender)), size(size) {
    std::lock_guard hold(pool->lock);
    uint64_t *figures = pool->attributes, limit = pool->properties.max_size;
    require(!limit || size <= round_up(limit, kHugePage) - figures[MemoryPool::kUsed],
            CUDA_ERROR_OUT_OF_MEMORY);
    for (int figure : {MemoryPool::kReserved, MemoryPool::kUsed})
      figures[figure + 1] = std::max(figures[figure + 1], figures[figure] += size);
  }
  ~Loan() {
    std::lock_guard hold(pool->lock);
    for (int figure : {MemoryPool::kReserved, MemoryPool::kUsed}) pool->attributes[figure] -= size;
  }
  std::shared_ptr<MemoryPool> pool;
  size_t size;
};

struct DevicePools {
  DevicePools() {
    for (int device = 0; device < device_count(); device++) {
      PoolProperties properties = {kPinnedType, 0, {Location::kDevice, device}, nullptr, 0, {}};
      chosen[device] = defaults[device] = handles<MemoryPool>().create(properties, false);
    }
  }
  MemoryPool* defaults[kMaxDevices];
  std::atomic<MemoryPool*> chosen[kMaxDevices];
};

// What launched graphs have allocated, which outlives them.
struct LiveAllocations {
  std::mutex lock;
  std::map<char*, TaskPtr> tasks;
};

template <class F>
Result with_pool(MemoryPool* handle, F body) {
  return on_device(0, [&] {
    auto pool = handles<MemoryPool>().share(handle);
    std::lock_guard hold(pool->lock);
    body(*pool);
  });
}

int device_for(const Location* location, int type) {
  if (type != kPinnedType) refuse("pools of managed memory are");
  return device_at(out(location));
}

void allocate(char** address, size_t size, MemoryPool* handle, Stream& stream) {
  auto pool = handles<MemoryPool>().share(handle);
  out(address) = nullptr;
  require(!pool->imported, CUDA_ERROR_NOT_PERMITTED);
  if (!size) return;
  if (is_capturing(stream)) {
    GraphAllocation::Parameters wanted = {pool->properties, nullptr, 0, size, nullptr};
    std::vector<AccessRule> rules;
    for (int device = 0; device < device_count(); device++)
      if (Access granted = pool->grants->by_device[device])
        rules.push_back({{Location::kDevice, device}, granted});
    wanted.rules = rules.data(), wanted.rule_count = rules.size();
    submit(stream, std::make_shared<GraphAllocation>(wanted));
    *address = wanted.address;
    return;
  }
  auto attempt = [&] {
    Allocation wanted = {size, MemoryKind::kDevice, pool->device};
    wanted.pool = handle, wanted.holder = std::make_shared<Loan>(pool, size);
    wanted.grants = pool->grants, wanted.handle_types = pool->properties.handle_types;
    *address = memory().allocate(wanted);
  };
  // Frees that are still in the streams may make room.
  if (guarded(attempt)) finish_group(&stream.context), attempt();
}

}  // namespace

GraphAllocation::GraphAllocation(Parameters& it) : Task(TaskType::kAllocate), given(it) {
  require(it.size && (it.rules || !it.rule_count));
  rules.assign(it.rules, it.rules + it.rule_count), given.rules = rules.data();
  int device = device_for(&it.pool.location, it.pool.type);
  Allocation wanted = {it.size, MemoryKind::kGraph, device};
  wanted.grants = std::make_shared<Grants>();
  wanted.grants->by_device[device] = kReadWrite;
  for (auto [location, access] : rules) wanted.grants->by_device[device_at(location)] = access;
  it.address = given.address = memory().allocate(wanted);
}

GraphAllocation::~GraphAllocation() {
  after_all_work([address = given.address] { memory().release(address, MemoryKind::kGraph); });
}

void GraphAllocation::enqueue(Stream&, Dispatch) const {
  auto& live = immortal<LiveAllocations>();
  std::lock_guard hold(live.lock);
  live.tasks[given.address] = shared_from_this();
}

bool GraphAllocation::is_live() const {
  auto& live = immortal<LiveAllocations>();
  std::lock_guard hold(live.lock);
  return live.tasks.contains(given.address);
}

GraphFree::GraphFree(char* address) : Task(TaskType::kFree), address(address) {
  Allocation found = allocation_at(address);
  require(found.kind == MemoryKind::kGraph && found.start == address);
}

void GraphFree::enqueue(Stream&, Dispatch) const { free_graph_memory(address); }

bool free_graph_memory(char* address) {
  auto& live = immortal<LiveAllocations>();
  std::unique_lock hold(live.lock);
  auto freed = live.tasks.extract(address);
  hold.unlock();
  return !freed.empty();
}

STREAM_ENTRY(cuMemAllocFromPoolAsync, 11020, char** address, size_t size, MemoryPool* pool,
             Stream* stream) {
  return in_stream(stream, [&](Stream& it) { allocate(address, size, pool, it); });
}

STREAM_ENTRY(cuMemAllocAsync, 11020, char** address, size_t size, Stream* stream) {
  return in_stream(stream, [&](Stream& it) {
    allocate(address, size, immortal<DevicePools>().chosen[it.context.device], it);
  });
}

STREAM_ENTRY(cuMemFreeAsync, 11020, char* address, Stream* stream) {
  return in_stream(stream, [&](Stream& it) {
    if (!address) return;
    if (is_capturing(it)) return submit(it, std::make_shared<GraphFree>(address));
    if (free_graph_memory(address)) return;
    std::shared_ptr<Holder> loan;
    MemoryKind kind;
    memory().change(address, [&](Allocation& found) {
      require(found.start == address && is_freed_by_device_calls(found) && !found.is_doomed);
      found.is_doomed = true, kind = found.kind;
      if (kind == MemoryKind::kDevice) loan = std::move(found.holder);
    });
    it.timeline->add([=] { memory().release(address, kind); }, Dispatch::kInlineIfIdle);
  });
}

ENTRY(cuDeviceGetDefaultMemPool, 11020, MemoryPool** pool, int device) {
  return on_device(device, [&] { out(pool) = immortal<DevicePools>().defaults[device]; });
}
ENTRY(cuDeviceGetMemPool, 11020, MemoryPool** pool, int device) {
  return on_device(device, [&] { out(pool) = immortal<DevicePools>().chosen[device]; });
}
ENTRY(cuDeviceSetMemPool, 11020, int device, MemoryPool* pool) {
  return on_device(device, [&] {
    require(handles<MemoryPool>().get(pool).device == device);
    immortal<DevicePools>().chosen[device] = pool;
  });
}

ENTRY(cuMemGetDefaultMemPool, 13000, MemoryPool** pool, const Location* location, int type) {
  return guarded([&] { succeed(cuDeviceGetDefaultMemPool(pool, device_for(location, type))); });
}
ENTRY(cuMemGetMemPool, 13000, MemoryPool** pool, const Location* location, int type) {
  return guarded([&] { succeed(cuDeviceGetMemPool(pool, device_for(location, type))); });
}
ENTRY(cuMemSetMemPool, 13000, const Location* location, int type, MemoryPool* pool) {
  return guarded([&] { succeed(cuDeviceSetMemPool(device_for(location, type), pool)); });
}

ENTRY(cuMemPoolCreate, 11020, MemoryPool** pool, const PoolProperties* properties) {
  return on_device(0, [&] {
    require(pool), device_for(&out(properties).location, properties->type);
    if (properties->handle_types & ~kDescriptorHandle) refuse("that type of handle is");
    *pool = handles<MemoryPool>().create(*properties, false);
  });
}

ENTRY(cuMemPoolDestroy, 11020, MemoryPool* pool) {
  return on_device(0, [&] {
    auto& pools = immortal<DevicePools>();
    int device = handles<MemoryPool>().get(pool).device;
    require(pool != pools.defaults[device]), handles<MemoryPool>().destroy(pool);
    pools.chosen[device].compare_exchange_strong(pool, pools.defaults[device]);
  });
}

ENTRY(cuMemPoolTrimTo, 11020, MemoryPool* pool, size_t) {
  return with_pool(pool, [](MemoryPool&) {});
}

ENTRY(cuMemPoolGetAttribute, 11020, MemoryPool* pool, int attribute, void* value) {
  return with_pool(pool, [&](MemoryPool& it) {
    require(value && attribute >= it.kReuse && attribute <= it.kMostUsed);
    memcpy(value, &it.attributes[attribute], attribute < it.kThreshold ? 4 : 8);
  });
}

ENTRY(cuMemPoolSetAttribute, 11020, MemoryPool* pool, int attribute, const void* value) {
  return with_pool(pool, [&](MemoryPool& it) {
    bool is_peak = attribute == it.kMostReserved || attribute == it.kMostUsed;
    require(value && (is_peak || (attribute >= it.kReuse && attribute <= it.kThreshold)));
    uint64_t given = 0;
    memcpy(&given, value, attribute < it.kThreshold ? 4 : 8);
    require(!is_peak || !given);
    it.attributes[attribute] = is_peak ? it.attributes[attribute - 1] : given;
  });
}

ENTRY(cuMemPoolSetAccess, 11020, MemoryPool* pool, const AccessRule* rules, size_t count) {
  return with_pool(pool, [&](MemoryPool& it) {
    for (auto [location, access] : std::span(&out(rules), count)) {
      require(device_at(location) != it.device || access == kReadWrite, CUDA_ERROR_INVALID_DEVICE);
      require(access == kNoAccess || access == kRead || access == kReadWrite);
      it.grants->by_device[location.id] = access;
    }
  });
}

ENTRY(cuMemPoolGetAccess, 11020, Access* access, MemoryPool* pool, const Location* location) {
  return with_pool(
      pool, [&](MemoryPool& it) { out(access) = it.grants->by_device[device_at(out(location))]; });
}

// The descriptor carries only the pool's properties. Each pointer is exported by itself.
ENTRY(cuMemPoolExportToShareableHandle, 11020, int* descriptor, MemoryPool* pool, int type,
      uint64_t flags) {
  return with_pool(pool, [&](MemoryPool& it) {
    require(!flags && descriptor && type == kDescriptorHandle &&
            it.properties.handle_types == type);
    SharedFile file(sizeof it.properties);
    memcpy(SharedPages(file).start, &it.properties, sizeof it.properties);
    *descriptor = file.duplicate();
  });
}

ENTRY(cuMemPoolImportFromShareableHandle, 11020, MemoryPool** pool, intptr_t descriptor, int type,
      uint64_t flags) {
  return on_device(0, [&] {
    require(!flags && pool && type == kDescriptorHandle);
    SharedPages pages{SharedFile(SharedFile::Borrowed{int(descriptor)})};
    require(pages.size == sizeof(PoolProperties));
    *pool = handles<MemoryPool>().create(*reinterpret_cast<PoolProperties*>(pages.start), true);
  });
}

ENTRY(cuMemPoolExportPointer, 11020, MemoryHandle* handle, char* address) {
  return on_device(0, [&] {
    Allocation found = allocation_at(address);
    require(found.pool && found.handle_types), out(handle) = export_memory(found);
  });
}

ENTRY(cuMemPoolImportPointer, 11020, char** address, MemoryPool* pool, const MemoryHandle* handle) {
  return with_pool(pool, [&](MemoryPool& it) {
    require(address && it.imported),
        *address = import_memory(out(handle), it.device, nullptr, pool);
  });
}

}  // namespace cubinkit
