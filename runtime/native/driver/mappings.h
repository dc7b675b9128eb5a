// Physical memory, and its mappings.
#pragma once
#include "allocation.h"

namespace cubinkit {

constexpr size_t kGranularity = kHugePage;

// CUmemAllocationProp.
struct PhysicalProperties {
  int type, handle_types;
  Location location;
  void* metadata;
  unsigned char compression, flags[7];
};

class Team;

// The handle of a multicast object is one of these too. Its pages hold what its `team` shares.
struct Physical {
  Physical(const PhysicalProperties& properties, std::unique_ptr<SharedFile> given, size_t size)
      : properties(properties),
        file(std::move(given)),
        pages(*file),
        charged(is_host() ? 0 : size) {
    memory().charge(device, charged);
    if (!properties.handle_types) file = nullptr;  // descriptors are scarce
  }
  ~Physical() { memory().refund(device, charged); }
  bool is_host() const { return properties.location.is_host(); }

  PhysicalProperties properties;
  std::unique_ptr<SharedFile> file;
  SharedPages pages;
  size_t charged;
  const int device = is_host() ? current_device() : properties.location.id;
  int references = 1;
  const uint64_t id = unique_id();
  std::shared_ptr<Team> team;
};
template <>
inline constexpr Result kStale<Physical> = CUDA_ERROR_INVALID_VALUE;

struct Mapping : Holder {
  Mapping(std::shared_ptr<Physical> physical, size_t offset)
      : physical(std::move(physical)), offset(offset) {}
  const std::shared_ptr<Physical> physical;
  const size_t offset;  // only a multicast object has one
};

Mapping& mapping_of(const Allocation& allocation);

}  // namespace cubinkit
