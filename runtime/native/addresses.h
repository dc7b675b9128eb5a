// Address space that the core keeps for itself.
#pragma once
#include <cstddef>

namespace cubinkit {

constexpr size_t kGiB = size_t(1) << 30;
size_t page_size();
// What `ulimit -v` allows, or SIZE_MAX.
size_t address_limit();

// Addresses that fault, or null. They count against the limit.
char* reserve_addresses(size_t size, size_t alignment);
// Gives a range new private pages of zeros, or with `usable` false makes it fault.
bool replace_pages(char* start, size_t size, bool usable);

// A large range in which nothing else is ever mapped. It faults, except where it is committed.
//
// Under a limit on the address space it cannot be reserved. It then lies further from the process's
// mappings than the limit lets them reach, and only the committed parts count.
class Reservation {
 public:
  // `size` is a multiple of `alignment`. If there is no room, it is empty.
  Reservation(size_t size, size_t alignment);
  Reservation(const Reservation&) = delete;
  ~Reservation();

  char* start() const { return start_; }
  size_t size() const { return start_ ? size_ : 0; }
  bool holds(const char* address) const { return size_t(address - start_) < size(); }

  bool commit(char* first, size_t count) const;
  void decommit(char* first, size_t count) const;

 private:
  const size_t size_;
  const bool is_mapped_;
  char* const start_;
};

}  // namespace cubinkit
