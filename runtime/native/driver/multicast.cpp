#include "multicast.h"

#include <unistd.h>

#include <algorithm>
#include <bit>

#include "pools.h"

namespace cubinkit {

static_assert(Copies::kMost == kMaxDevices);

struct alignas(64) Team::Header {
  uint64_t size;
  uint32_t devices;
  std::atomic<uint32_t> members;  // a bit for each, by its index in the machine
};

// A granule of one member. The members lie in the order of their indices.
struct Team::Binding {
  std::atomic<bool> is_bound;
  Ticket ticket;  // only its process, unless the memory can be shared
  uint64_t id, start;

  Key key() const { return {ticket.process, id}; }
};

size_t Team::room_for(size_t size, uint32_t devices) {
  size_t room = sizeof(Header) + size / kGranularity * devices * sizeof(Binding);
  return room | 1;  // which tells it from memory
}

Team::Team(const SharedPages& pages, size_t size, uint32_t devices)
    : header_(*reinterpret_cast<Header*>(pages.start)) {
  if (devices) header_.size = size, header_.devices = devices;
  require(pages.size >= sizeof(Header), CUDA_ERROR_INVALID_HANDLE);
  size_ = header_.size, devices_ = header_.devices;
  require(devices_ <= kMaxDevices && pages.size == room_for(size_, devices_),
          CUDA_ERROR_INVALID_HANDLE);
}

std::span<Team::Binding> Team::bindings() const {
  return {reinterpret_cast<Binding*>(&header_ + 1), size_ / kGranularity * devices_};
}

void Team::add(int device) {
  uint32_t own = 1u << machine_index(device), members = header_.members;
  do
    require(!(members & own) && uint32_t(std::popcount(members)) < devices_,
            "the device has been added already, or the team is complete");
  while (!header_.members.compare_exchange_weak(members, members | own));
}

void Team::await_members() const {
  while (uint32_t(std::popcount(header_.members.load())) < devices_)
    std::this_thread::sleep_for(std::chrono::microseconds(500));
}

std::vector<Team::Binding*> Team::bindings_of(int device, size_t offset, size_t size) const {
  uint32_t own = 1u << machine_index(device), members = header_.members;
  require(members & own, "the device has not been added to the multicast object");
  require(size && (offset | size) % kGranularity == 0 && contains({0, size_}, offset, size),
          "the range must be whole multiples of 2 MiB, and lie in the multicast object");
  std::vector<Binding*> found;
  for (size_t at = offset; at < offset + size; at += kGranularity)
    found.push_back(&bindings()[at / kGranularity * devices_ + std::popcount(members & (own - 1))]);
  return found;
}

void Team::bind(size_t offset, const std::shared_ptr<Physical>& memory, size_t start, size_t size) {
  require(!memory->team && !memory->is_host(), "only a device's memory can be bound");
  require(start % kGranularity == 0 && contains({0, memory->pages.size}, start, size),
          "the range must be whole multiples of 2 MiB, and lie in the memory");
  bindings_of(memory->device, offset, size), await_members();
  std::vector<Binding*> wanted = bindings_of(memory->device, offset, size);
  Ticket ticket = memory->file ? memory->file->ticket() : Ticket{getpid(), -1, 0};
  std::lock_guard hold(lock_);
  for (Binding* each : wanted) require(!each->is_bound, "part of the range is bound already");
  for (Binding* each : wanted) {
    each->ticket = ticket, each->id = memory->id;
    each->start = std::exchange(start, start + kGranularity), each->is_bound = true;
  }
  bound_[wanted[0]->key()] = {memory, &memory->pages};
}

void Team::unbind(int device, size_t offset, size_t size) {
  std::lock_guard hold(lock_);
  for (Binding* each : bindings_of(device, offset, size)) each->is_bound = false;
  drop_unbound();
}

void Team::drop_unbound() {
  std::set<Key> used;
  for (const Binding& each : bindings())
    if (each.is_bound) used.insert(each.key());
  std::erase_if(bound_, [&](auto& each) { return !used.contains(each.first); });
}

// Null if it was bound through another handle, and its process has ended.
char* Team::pages_of(const Binding& binding) {
  if (!bound_.contains(binding.key())) {
    drop_unbound();
    try {
      bound_.emplace(binding.key(), std::make_shared<SharedPages>(SharedFile(binding.ticket)));
    } catch (const Failure&) {
      return nullptr;
    }
  }
  const SharedPages& pages = *bound_.at(binding.key());
  return contains({0, pages.size}, binding.start, kGranularity) ? pages.start + binding.start
                                                                : nullptr;
}

Copies Team::copies_at(size_t offset) {
  Copies found = {};
  std::lock_guard hold(lock_);
  for (const Binding& each : bindings().subspan(offset / kGranularity * devices_, devices_))
    if (each.is_bound && !(found.starts[found.count++] = pages_of(each))) return {};
  return found;
}

Copies find_copies(Context& context, uint64_t address, bool writes) {
  if (Range zone = active_device().zone(); contains(zone, address)) return {zone};
  Range granule = {address / kGranularity * kGranularity, kGranularity};
  std::optional<Allocation> it = memory().find(reinterpret_cast<void*>(address));
  if (!it || !it->is_multicast) return {granule};
  if (it->grants->by_device[context.device] < (writes ? kReadWrite : kRead)) return {granule};
  Mapping& mapping = mapping_of(*it);
  Copies found = mapping.physical->team->copies_at(address - uintptr_t(it->start) + mapping.offset);
  return found.range = granule, found;
}

namespace {

// CUmulticastObjectProp.
struct MulticastProperties {
  unsigned devices;
  size_t size;
  uint64_t handle_types, flags;
};
constexpr size_t kMaxSize = size_t(1) << 40;

template <class F>
Result with_multicast(F body) {
  return on_device(0, [&] {
    require(device_attribute(kMulticast), CUDA_ERROR_NOT_SUPPORTED,
            "multicast needs sm_90 or later, and several devices");
    body();
  });
}

void check_properties(const MulticastProperties* it) {
  require(out(it).devices - 1 < unsigned(machine().devices) && !it->flags,
          "the team is empty or larger than the machine, or the flags are not 0");
  if (it->handle_types & ~uint64_t(kDescriptorHandle)) refuse("that type of handle is");
}

std::shared_ptr<Physical> multicast_object(Physical* handle) {
  auto object = handles<Physical>().share(handle);
  require(bool(object->team), "the handle is not that of a multicast object");
  return object;
}

void bind_memory(const Physical& object, size_t offset, const std::shared_ptr<Physical>& memory,
                 size_t start, size_t size) {
  require(memory->file || !object.file, "a multicast object that can be shared needs such memory");
  object.team->bind(offset, memory, start, size);
}

}  // namespace

ENTRY(cuMulticastGetGranularity, 12010, size_t* granularity, const MulticastProperties* properties,
      unsigned option) {
  return with_multicast([&] {
    require(option <= 1, "the option is unknown"), check_properties(properties);
    out(granularity) = kGranularity;
  });
}

ENTRY(cuMulticastCreate, 12010, Physical** handle, const MulticastProperties* properties) {
  return with_multicast([&] {
    check_properties(properties);
    auto [devices, size, types, flags] = *properties;
    require(handle && size && size % kGranularity == 0, "the size must be a multiple of 2 MiB");
    require(size <= kMaxSize, CUDA_ERROR_OUT_OF_MEMORY);
    PhysicalProperties it = {kPinnedType, int(types), {Location::kDevice, current_device()},
                             {},          0,          {}};
    auto file = std::make_unique<SharedFile>(Team::room_for(size, devices));
    auto object = std::make_shared<Physical>(it, std::move(file), 0);
    object->team = std::make_shared<Team>(object->pages, size, devices);
    *handle = handles<Physical>().adopt(object);
  });
}

ENTRY(cuMulticastAddDevice, 12010, Physical* handle, int device) {
  return with_multicast([&] { multicast_object(handle)->team->add(device); });
}

ENTRY(cuMulticastBindMem, 12010, Physical* handle, size_t offset, Physical* memory, size_t start,
      size_t size, uint64_t flags) {
  return with_multicast([&] {
    require(!flags, "the flags must be 0");
    bind_memory(*multicast_object(handle), offset, handles<Physical>().share(memory), start, size);
  });
}

ENTRY(cuMulticastBindAddr, 12010, Physical* handle, size_t offset, char* address, size_t size,
      uint64_t flags) {
  return with_multicast([&] {
    require(size && !flags, "the size must not be 0, and the flags must be");
    // The range may be made up of several mappings, which are all found before one is bound.
    std::vector<Allocation> parts;
    for (char* at = address; size_t(at - address) < size;
         at = parts.back().start + parts.back().size) {
      if (parts.emplace_back(allocation_at(at)).pool) refuse("binding a pool's memory is");
      mapping_of(parts.back());
    }
    for (const Allocation& each : parts) {
      char *first = std::max(address, each.start),
           *end = std::min(address + size, each.start + each.size);
      bind_memory(*multicast_object(handle), offset + (first - address), mapping_of(each).physical,
                  first - each.start, end - first);
    }
  });
}

ENTRY(cuMulticastUnbind, 12010, Physical* handle, int device, size_t offset, size_t size) {
  return with_multicast([&] { multicast_object(handle)->team->unbind(device, offset, size); });
}

}  // namespace cubinkit
