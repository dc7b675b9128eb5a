// Multicast objects: one range of addresses for memory on each device of a team.
#pragma once
#include "mappings.h"

namespace cubinkit {

// Its members and bindings are in pages that every process with a handle has mapped.
class Team {
 public:
  // Whether shared pages are those of a multicast object, and not memory.
  static bool lies_in(const SharedPages& pages) { return pages.size % kGranularity; }
  static size_t room_for(size_t size, uint32_t devices);
  // With a number of `devices` the pages are new, and else another process has filled them.
  explicit Team(const SharedPages& pages, size_t size = 0, uint32_t devices = 0);

  size_t size() const { return size_; }
  void add(int device);
  // Until every device has been added.
  void await_members() const;
  void bind(size_t offset, const std::shared_ptr<Physical>& memory, size_t start, size_t size);
  void unbind(int device, size_t offset, size_t size);
  // Those of the granule at an offset. Their `range` is left empty.
  Copies copies_at(size_t offset);

 private:
  struct Header;
  struct Binding;
  // Memory that is bound, by its process and its number there.
  using Key = std::pair<int32_t, uint64_t>;
  std::span<Binding> bindings() const;
  std::vector<Binding*> bindings_of(int device, size_t offset, size_t size) const;
  char* pages_of(const Binding& binding);
  void drop_unbound();

  Header& header_;
  size_t size_;
  uint32_t devices_;
  std::mutex lock_;
  std::map<Key, std::shared_ptr<const SharedPages>> bound_;
};

// While one exists, any write of a kernel may be to a multicast address.
struct MulticastMapping : Mapping {
  MulticastMapping(std::shared_ptr<Physical> object, size_t offset)
      : Mapping(std::move(object), offset) {
    count++;
  }
  ~MulticastMapping() override { count--; }
  static inline std::atomic<int> count;
};

// For a kernel of the context.
Copies find_copies(Context& context, uint64_t address, bool writes);

}  // namespace cubinkit
