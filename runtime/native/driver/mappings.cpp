// Virtual memory: reserving addresses, and mapping physical memory to them.
#include "mappings.h"

#include <algorithm>
#include <bit>

#include "multicast.h"
#include "pools.h"

namespace cubinkit {
namespace {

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

void check_properties(const PhysicalProperties* it) {
  require(out(it).type == kPinnedType, "the type of allocation must be pinned");
  if (it->handle_types & ~kDescriptorHandle) refuse("that type of handle is");
  if (it->location.type == Location::kHostNuma) require_numa_node(it->location.id);
  else if (it->location.type != Location::kHost) device_at(it->location);
}

std::atomic<Access>& grant_for(const Allocation& it, const Location& location) {
  return it.maps_host && location.is_host() ? it.grants->host
                                            : it.grants->by_device[device_at(location)];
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

Mapping& mapping_of(const Allocation& it) {
  require(it.kind == MemoryKind::kMapped, "the address is not in a mapping");
  return static_cast<Mapping&>(*it.holder);
}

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
    require(option <= 1, "the option is unknown"), check_properties(it),
        out(granularity) = kGranularity;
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
    check_properties(properties);
    require(handle && size && size % kGranularity == 0 && !flags,
            "the size must be a multiple of 2 MiB, and the flags 0");
    bool is_host = properties->location.is_host();
    if (is_host && properties->handle_types) {
      require(properties->location.type != Location::kHost,
              "only a NUMA node's memory has handles");
      // NCCL tries this and falls back, so it is said only in verbose mode.
      reject("sharing a mapping of host memory is not supported", CUDA_ERROR_NOT_SUPPORTED);
    }
    require(size <= (is_host ? host_capacity() : machine().capacity), CUDA_ERROR_OUT_OF_MEMORY);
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
    auto physical = std::make_shared<Physical>(it, std::move(file), 0);
    if (Team::lies_in(physical->pages)) physical->team = std::make_shared<Team>(physical->pages);
    *handle = handles<Physical>().adopt(physical);
  });
}

ENTRY(cuMemMap, 10020, char* address, size_t size, size_t offset, Physical* handle,
      uint64_t flags) {
  std::shared_ptr<Physical> physical;
  Result result = on_device(0, [&] {
    physical = handles<Physical>().share(handle);
    if (physical->team) physical->team->await_members();
  });
  return result ? result : with_addresses([&](auto& reserved) {
    Team* team = physical->team.get();
    require(size && (uintptr_t(address) | size | offset) % kGranularity == 0 && (team || !offset) &&
                !flags,
            "the address and the size must be multiples of 2 MiB, and the offset and the flags 0");
    require(contains({0, team ? team->size() : physical->pages.size}, offset, size),
            "the range is larger than the memory");
    for (char* at = address; at < address + size;) {
      auto after = reserved.upper_bound(at);
      require(after != reserved.begin(), "the range has not been reserved");
      auto [start, length] = *std::prev(after);
      require(at < start + length, "the range has not been reserved"), at = start + length;
    }
    Allocation mapped = {size, MemoryKind::kMapped, physical->device};
    mapped.holder = team ? std::make_shared<MulticastMapping>(physical, offset)
                         : std::make_shared<Mapping>(physical, offset);
    mapped.is_multicast = team, mapped.grants = std::make_shared<Grants>();
    mapped.start = address, mapped.access = kNoAccess, mapped.maps_host = physical->is_host();
    mapped.handle_types = physical->properties.handle_types, mapped.block_id = physical->id;
    require(memory().adopt(mapped), "part of the range is mapped already");
    if (!team && !active_device().map(address, size, physical->pages.start))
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

// The pages allow what the host or any device is allowed.
ENTRY(cuMemSetAccess, 10020, char* address, size_t size, const AccessRule* rules, size_t count) {
  return with_addresses([&](auto&) {
    for (const Allocation& each : mappings_in(address, size)) {
      for (auto [location, access] : std::span(&out(rules), count)) {
        require(access == kNoAccess || access == kRead || access == kReadWrite,
                "the access flags are unknown");
        grant_for(each, location) = access;
      }
      if (each.is_multicast) continue;
      Access most = each.grants->host;
      for (Access granted : each.grants->by_device) most = std::max(most, granted);
      require(active_device().protect(each.start, each.size, most), CUDA_ERROR_OUT_OF_MEMORY);
      memory().change(each.start, [&](Allocation& it) { it.access = most; });
    }
  });
}

ENTRY(cuMemGetAccess, 10020, uint64_t* access, const Location* location, char* address) {
  return with_addresses([&](auto&) {
    Allocation found = allocation_at(address);
    require(found.kind == MemoryKind::kMapped, "the address is not in a mapping");
    out(access) = grant_for(found, out(location));
  });
}

}  // namespace cubinkit
