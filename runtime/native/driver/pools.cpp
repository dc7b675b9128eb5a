#include "pools.h"

#include <compare>
#include <cstring>

#include "allocation.h"
#include "capture.h"
#include "graph_memory.h"

namespace cubinkit {

// The type of a pool's memory, and where it lies. Each has a default pool and a current one.
struct PoolPlace {
  PoolPlace(const Location& location, int given)
      : type(given), where(location.type), id(location.id) {
    require(type == kPinnedType || type == kManagedType, "the type of allocation is unknown");
    require((where >= Location::kDevice && where <= Location::kHostNuma) ||
                (where == Location::kNone && type == kManagedType),
            "a pool cannot lie in that type of location");
    if (where == Location::kDevice) require_device(id);
    else if (where == Location::kHostNuma) require_numa_node(id);
    else id = 0;
  }
  explicit PoolPlace(int device) : PoolPlace({Location::kDevice, device}, kPinnedType) {}
  auto operator<=>(const PoolPlace&) const = default;

  MemoryKind kind() const {
    if (type == kManagedType) return MemoryKind::kManaged;
    return where == Location::kDevice ? MemoryKind::kDevice : MemoryKind::kPinned;
  }

  int type;
  Location::Type where;
  int id;
};

// Freed memory goes straight back to the device, so what is reserved is what is used.
struct MemoryPool {
  enum Attribute { kReuse = 1, kThreshold = 4, kReserved, kMostReserved, kUsed, kMostUsed };

  MemoryPool(const PoolProperties& properties, bool imported)
      : properties(properties), place(properties.location, properties.type), imported(imported) {
    for (int device = 0; device < device_count(); device++)
      if (always_allows(device)) grants->by_device[device] = kReadWrite;
  }
  bool always_allows(int device) const {
    return place.type == kManagedType || place == PoolPlace(device);
  }
  Access host_access() const {
    return place.kind() == MemoryKind::kDevice ? kNoAccess : kReadWrite;
  }

  const PoolProperties properties;
  const PoolPlace place;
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
            CUDA_ERROR_OUT_OF_MEMORY, "the pool would be over its maximum size");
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

struct Choice {
  MemoryPool* standard;
  std::atomic<MemoryPool*> current;
};

Choice& choice_at(const PoolPlace& place) {
  struct Choices {
    std::mutex lock;
    std::map<PoolPlace, Choice> by_place;
  };
  auto& all = immortal<Choices>();
  std::lock_guard hold(all.lock);
  Choice& it = all.by_place[place];
  if (it.standard) return it;
  PoolProperties properties = {place.type, 0, {place.where, place.id}, nullptr, 0, {}};
  it.current = it.standard = handles<MemoryPool>().create(properties, false);
  return it;
}

void choose(const PoolPlace& place, MemoryPool* pool) {
  require(handles<MemoryPool>().get(pool).place == place, "the pool is of another place or type");
  choice_at(place).current = pool;
}

template <class F>
Result with_pool(MemoryPool* handle, F body) {
  return on_device(0, [&] {
    auto pool = handles<MemoryPool>().share(handle);
    std::lock_guard hold(pool->lock);
    body(*pool);
  });
}

void allocate(char** address, size_t size, MemoryPool* handle, Stream& stream) {
  auto pool = handles<MemoryPool>().share(handle);
  out(address) = nullptr;
  require(!pool->imported, CUDA_ERROR_NOT_PERMITTED, "an imported pool cannot allocate");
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
    int device = pool->place.where == Location::kDevice ? pool->place.id : stream.context.device;
    Allocation wanted = {size, pool->place.kind(), device};
    wanted.pool = handle, wanted.holder = std::make_shared<Loan>(pool, size);
    wanted.grants = pool->grants, wanted.handle_types = pool->properties.handle_types;
    *address = memory().allocate(wanted);
  };
  // Frees that are still in the streams may make room.
  if (guarded(attempt)) stream.context.finish(), attempt();
}

}  // namespace

STREAM_ENTRY(cuMemAllocFromPoolAsync, 11020, char** address, size_t size, MemoryPool* pool,
             Stream* stream) {
  return in_stream(stream, [&](Stream& it) { allocate(address, size, pool, it); });
}

STREAM_ENTRY(cuMemAllocAsync, 11020, char** address, size_t size, Stream* stream) {
  return in_stream(stream, [&](Stream& it) {
    allocate(address, size, choice_at(PoolPlace(it.context.device)).current, it);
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
      require(found.start == address && is_freed_by_device_calls(found) && !found.is_doomed,
              "the address is not the start of an allocation that a stream can free");
      found.is_doomed = true, kind = found.kind;
      if (kind != MemoryKind::kImported) loan = std::move(found.holder);
    });
    it.timeline->add([=] { memory().release(address, kind); }, Dispatch::kInlineIfIdle);
  });
}

ENTRY(cuDeviceGetDefaultMemPool, 11020, MemoryPool** pool, int device) {
  return guarded([&] { out(pool) = choice_at(PoolPlace(device)).standard; });
}
ENTRY(cuDeviceGetMemPool, 11020, MemoryPool** pool, int device) {
  return guarded([&] { out(pool) = choice_at(PoolPlace(device)).current; });
}
ENTRY(cuDeviceSetMemPool, 11020, int device, MemoryPool* pool) {
  return guarded([&] { choose(PoolPlace(device), pool); });
}

ENTRY(cuMemGetDefaultMemPool, 13000, MemoryPool** pool, const Location* location, int type) {
  return on_device(0, [&] { out(pool) = choice_at({out(location), type}).standard; });
}
ENTRY(cuMemGetMemPool, 13000, MemoryPool** pool, const Location* location, int type) {
  return on_device(0, [&] { out(pool) = choice_at({out(location), type}).current; });
}
ENTRY(cuMemSetMemPool, 13000, const Location* location, int type, MemoryPool* pool) {
  return on_device(0, [&] { choose({out(location), type}, pool); });
}

ENTRY(cuMemPoolCreate, 11020, MemoryPool** pool, const PoolProperties* properties) {
  return on_device(0, [&] {
    require(properties, "there are no properties");
    PoolPlace place(properties->location, properties->type);
    if (properties->handle_types) {
      require(place.type == kPinnedType && place.where != Location::kHost,
              "a pool of managed memory, or of host memory on no NUMA node, cannot be shared");
      if (place.where == Location::kHostNuma) refuse("sharing a pool of host memory is");
      if (properties->handle_types != kDescriptorHandle) refuse("that type of handle is");
    }
    out(pool) = nullptr, *pool = handles<MemoryPool>().create(*properties, false);
  });
}

ENTRY(cuMemPoolDestroy, 11020, MemoryPool* pool) {
  return on_device(0, [&] {
    Choice& choice = choice_at(handles<MemoryPool>().get(pool).place);
    require(pool != choice.standard, "a default pool cannot be destroyed");
    handles<MemoryPool>().destroy(pool);
    choice.current.compare_exchange_strong(pool, choice.standard);
  });
}

ENTRY(cuMemPoolTrimTo, 11020, MemoryPool* pool, size_t) {
  return with_pool(pool, [](MemoryPool&) {});
}

ENTRY(cuMemPoolGetAttribute, 11020, MemoryPool* pool, int attribute, void* value) {
  return with_pool(pool, [&](MemoryPool& it) {
    require(value && attribute >= it.kReuse && attribute <= it.kMostUsed,
            "the attribute is unknown, or its value has no place");
    memcpy(value, &it.attributes[attribute], attribute < it.kThreshold ? 4 : 8);
  });
}

ENTRY(cuMemPoolSetAttribute, 11020, MemoryPool* pool, int attribute, const void* value) {
  return with_pool(pool, [&](MemoryPool& it) {
    bool is_peak = attribute == it.kMostReserved || attribute == it.kMostUsed;
    require(value && (is_peak || (attribute >= it.kReuse && attribute <= it.kThreshold)),
            "the attribute cannot be set, or its value is null");
    uint64_t given = 0;
    memcpy(&given, value, attribute < it.kThreshold ? 4 : 8);
    require(!is_peak || !given, "a high watermark can only be set to 0");
    it.attributes[attribute] = is_peak ? it.attributes[attribute - 1] : given;
  });
}

ENTRY(cuMemPoolSetAccess, 11020, MemoryPool* pool, const AccessRule* rules, size_t count) {
  return with_pool(pool, [&](MemoryPool& it) {
    for (auto [location, access] : std::span(&out(rules), count)) {
      require(access == kNoAccess || access == kRead || access == kReadWrite,
              "the access flags are unknown");
      if (location.is_host()) {
        require(access == it.host_access(), "the host's access to a pool cannot be changed");
        continue;
      }
      require(!it.always_allows(device_at(location)) || access == kReadWrite,
              CUDA_ERROR_INVALID_DEVICE,
              "a device cannot lose access to its own pool, or to a managed one");
      it.grants->by_device[location.id] = access;
    }
  });
}

ENTRY(cuMemPoolGetAccess, 11020, Access* access, MemoryPool* pool, const Location* location) {
  return with_pool(pool, [&](MemoryPool& it) {
    out(access) = out(location).is_host() ? it.host_access()
                                          : it.grants->by_device[device_at(*location)].load();
  });
}

// The descriptor carries only the pool's properties. Each pointer is exported by itself.
ENTRY(cuMemPoolExportToShareableHandle, 11020, int* descriptor, MemoryPool* pool, int type,
      uint64_t flags) {
  return with_pool(pool, [&](MemoryPool& it) {
    require(!flags && descriptor && type == kDescriptorHandle && it.properties.handle_types == type,
            "the pool was not made to be shared as a file descriptor");
    SharedFile file(sizeof it.properties);
    memcpy(SharedPages(file).start, &it.properties, sizeof it.properties);
    *descriptor = file.duplicate();
  });
}

ENTRY(cuMemPoolImportFromShareableHandle, 11020, MemoryPool** pool, intptr_t descriptor, int type,
      uint64_t flags) {
  return on_device(0, [&] {
    require(!flags && pool && type == kDescriptorHandle,
            "only file descriptors can be imported, and the flags must be 0");
    SharedPages pages{SharedFile(SharedFile::Borrowed{int(descriptor)})};
    require(pages.size == sizeof(PoolProperties), "the descriptor is not that of a pool");
    *pool = handles<MemoryPool>().create(*reinterpret_cast<PoolProperties*>(pages.start), true);
  });
}

ENTRY(cuMemPoolExportPointer, 11020, MemoryHandle* handle, char* address) {
  return on_device(0, [&] {
    Allocation found = allocation_at(address);
    require(found.pool && found.handle_types, "the memory is not from a pool that can be shared"),
        out(handle) = export_memory(found);
  });
}

ENTRY(cuMemPoolImportPointer, 11020, char** address, MemoryPool* pool, const MemoryHandle* handle) {
  return with_pool(pool, [&](MemoryPool& it) {
    require(address && it.imported, "the pool has not been imported"),
        *address = import_memory(out(handle), it.place.id, nullptr, pool);
  });
}

}  // namespace cubinkit
