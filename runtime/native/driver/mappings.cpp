// Virtual memory: reserving addresses, and mapping physical memory to them.
#include <algorithm>
#include <bit>

#include "allocation.h"
#include "pools.h"

namespace cubinkit {

// CUmemAllocationProp.
struct PhysicalProperties {
  int type, handle_types;
  Location location;
  void* metadata;
  unsigned char compression, flags[7];
};

struct Physical {
  Physical(const PhysicalProperties& properties, std::unique_ptr<SharedFile> given, size_t charged)
      : properties(properties), file(std::move(given)), pages(*file), charged(charged) {
    memory().charge(properties.location.id, charged);
    if (!properties.handle_types) file = nullptr;  // descriptors are scarce
  }
  ~Physical() { memory().refund(properties.location.id, charged); }

  PhysicalProperties properties;
  std::unique_ptr<SharedFile> file;
  SharedPages pages;
  size_t charged;
  int references = 1;
  const uint64_t id = unique_id();
};
template <>
inline constexpr Result kStale<Physical> = CUDA_ERROR_INVALID_VALUE;

namespace {

constexpr size_t kGranularity = kHugePage;

struct Mapping : Holder {
  explicit Mapping(std::shared_ptr<Physical> physical) : physical(std::move(physical)) {}
  std::shared_ptr<Physical> physical;
};

struct AddressSpace {
  std::mutex lock;
  std::map<char*, size_t> reserved;
};

template <class F>
Result with_addresses(F body) {
  return on_device(0, [&] {
    auto& space = immortal<AddressSpace>();
    std::lock_guard hold(space.lock);
    body(space.reserved);
  });
}

int device_for(const PhysicalProperties* it) {
  require(out(it).type == kPinnedType, "the type of allocation must be pinned");
  if (it->handle_types & ~kDescriptorHandle) refuse("that type of handle is");
  return device_at(it->location);
}

Mapping& mapping_of(const Allocation& it) {
  require(it.kind == MemoryKind::kMapped, "the address is not in a mapping");
  return static_cast<Mapping&>(*it.holder);
}

// The range must be made up of whole mappings.
std::vector<Allocation> mappings_in(char* start, size_t size) {
  std::vector<Allocation> found;
  for (require(size); size; start += found.back().size, size -= found.back().size) {
    Allocation& next = found.emplace_back(allocation_at(start));
    require(next.kind == MemoryKind::kMapped && next.start == start && next.size <= size,
            "the range is not made up of whole mappings");
  }
  return found;
}

}  // namespace

std::span<char> reservation_at(char* address) {
  auto& space = immortal<AddressSpace>();
  std::lock_guard hold(space.lock);
  auto after = space.reserved.upper_bound(address);
  require(after != space.reserved.begin());
  return {std::prev(after)->first, std::prev(after)->second};
}

ENTRY(cuMemGetAllocationGranularity, 10020, size_t* granularity, const PhysicalProperties* it,
      unsigned option) {
  return guarded([&] {
    require(option <= 1, "the option is unknown"), device_for(it), out(granularity) = kGranularity;
  });
}

ENTRY(cuMemAddressReserve, 10020, char** address, size_t size, size_t alignment, char* hint,
      uint64_t flags) {
  return with_addresses([&](auto& reserved) {
    require(
        address && size && (size | uintptr_t(hint)) % page_size() == 0 &&
            std::popcount(alignment) <= 1 && !flags,
        "the size and the hint must be whole pages, the alignment a power of two, and the flags 0");
    *address = active_device().reserve(size, std::max(alignment, kGranularity));
    require(*address, CUDA_ERROR_OUT_OF_MEMORY), reserved[*address] = size;
  });
}

ENTRY(cuMemAddressFree, 10020, char* address, size_t size) {
  return with_addresses([&](auto& reserved) {
    require(reserved.contains(address) && reserved[address] == size,
            "the range is not one whole reservation");
    require(!memory().overlaps(address, size), "part of the range is still mapped");
    active_device().unreserve(address, size), reserved.erase(address);
  });
}

ENTRY(cuMemCreate, 10020, Physical** handle, size_t size, const PhysicalProperties* properties,
      uint64_t flags) {
  return on_device(0, [&] {
    device_for(properties), require(handle && size && size % kGranularity == 0 && !flags,
                                    "the size must be a multiple of 2 MiB, and the flags 0");
    require(size <= machine().capacity, CUDA_ERROR_OUT_OF_MEMORY);
    *handle = handles<Physical>().create(*properties, std::make_unique<SharedFile>(size), size);
    (*handle)->properties.compression = 0;
  });
}

ENTRY(cuMemRelease, 10020, Physical* handle) {
  return with_addresses([&](auto&) {
    if (!--handles<Physical>().get(handle).references) handles<Physical>().destroy(handle);
  });
}

ENTRY(cuMemRetainAllocationHandle, 11000, Physical** handle, char* address) {
  return with_addresses([&](auto&) {
    auto physical = mapping_of(allocation_at(address)).physical;
    require(handle), physical->references++, *handle = handles<Physical>().adopt(physical);
  });
}

ENTRY(cuMemGetAllocationPropertiesFromHandle, 10020, PhysicalProperties* it, Physical* handle) {
  return guarded([&] { out(it) = handles<Physical>().get(handle).properties; });
}

ENTRY(cuMemExportToShareableHandle, 10020, int* descriptor, Physical* handle, int type,
      uint64_t flags) {
  return guarded([&] {
    require(
        !flags && handles<Physical>().get(handle).file && descriptor && type == kDescriptorHandle,
        "the memory was not made to be shared as a file descriptor");
    *descriptor = handle->file->duplicate();
  });
}

ENTRY(cuMemImportFromShareableHandle, 10020, Physical** handle, intptr_t descriptor, int type) {
  return on_device(0, [&] {
    require(handle && type == kDescriptorHandle, "only file descriptors can be imported");
    PhysicalProperties it = {kPinnedType, type, {Location::kDevice, current_device()}, {}, 0, {}};
    auto file = std::make_unique<SharedFile>(SharedFile::Borrowed{int(descriptor)});
    *handle = handles<Physical>().create(it, std::move(file), 0);
  });
}

ENTRY(cuMemMap, 10020, char* address, size_t size, size_t offset, Physical* handle,
      uint64_t flags) {
  return with_addresses([&](auto& reserved) {
    auto physical = handles<Physical>().share(handle);
    require(size && (uintptr_t(address) | size) % kGranularity == 0 && !offset && !flags,
            "the address and the size must be multiples of 2 MiB, and the offset and the flags 0");
    require(size <= physical->pages.size, "the range is larger than the memory");
    for (char* at = address; at < address + size;) {
      auto after = reserved.upper_bound(at);
      require(after != reserved.begin(), "the range has not been reserved");
      auto [start, length] = *std::prev(after);
      require(at < start + length, "the range has not been reserved"), at = start + length;
    }
    Allocation mapped = {size, MemoryKind::kMapped, physical->properties.location.id};
    mapped.holder = std::make_shared<Mapping>(physical), mapped.grants = std::make_shared<Grants>();
    mapped.start = address, mapped.access = kNoAccess;
    mapped.handle_types = physical->properties.handle_types, mapped.block_id = physical->id;
    require(memory().adopt(mapped), "part of the range is mapped already");
    if (!active_device().map(address, size, physical->pages.start))
      memory().release(address, MemoryKind::kMapped), throw Failure{CUDA_ERROR_MAP_FAILED};
    active_device().protect(address, size, kNoAccess);
  });
}

ENTRY(cuMemUnmap, 10020, char* address, size_t size) {
  return on_device(0, [&] {
    for (const Allocation& each : mappings_in(address, size)) {
      finish_users_of(each);
      active_device().unmap(each.start, each.size), memory().release(each.start, each.kind);
    }
  });
}

// The pages allow what any device is allowed.
ENTRY(cuMemSetAccess, 10020, char* address, size_t size, const AccessRule* rules, size_t count) {
  return with_addresses([&](auto&) {
    for (const Allocation& each : mappings_in(address, size)) {
      auto& by_device = each.grants->by_device;
      for (auto [location, access] : std::span(&out(rules), count)) {
        require(access == kNoAccess || access == kRead || access == kReadWrite,
                "the access flags are unknown");
        by_device[device_at(location)] = access;
      }
      Access most = kNoAccess;
      for (Access granted : by_device) most = std::max(most, granted);
      require(active_device().protect(each.start, each.size, most), CUDA_ERROR_OUT_OF_MEMORY);
      memory().change(each.start, [&](Allocation& it) { it.access = most; });
    }
  });
}

ENTRY(cuMemGetAccess, 10020, uint64_t* access, const Location* location, char* address) {
  return with_addresses([&](auto&) {
    Allocation found = allocation_at(address);
    require(found.kind == MemoryKind::kMapped, "the address is not in a mapping");
    out(access) = found.grants->by_device[device_at(out(location))];
  });
}

}  // namespace cubinkit
