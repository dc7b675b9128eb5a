// Device memory is host memory. This keeps the books, so that the driver can check pointers.
#pragma once
#include <map>
#include <mutex>
#include <optional>

#include "base.h"

namespace cubinkit {

enum class MemoryKind { kDevice, kManaged, kPinned, kRegistered, kModule };

struct Allocation {
  char* start;
  size_t size;
  MemoryKind kind;
  const void* owner;  // the context, if it is freed with one
  unsigned flags;
  uint64_t id;

  bool is_host() const { return kind == MemoryKind::kPinned || kind == MemoryKind::kRegistered; }
  bool holds(const char* first, size_t count) const {
    return count <= size_t(start + size - first);
  }
};

class Memory {
 public:
  static size_t capacity();
  size_t available();

  // Zeroed, and aligned to at least 256 bytes.
  char* allocate(size_t size, MemoryKind kind, const void* owner, unsigned flags = 0);
  void adopt(char* start, size_t size, const void* owner, unsigned flags);

  // False unless an allocation of that kind starts there.
  bool release(const void* start, MemoryKind kind);
  void release_all(const void* owner);

  // The allocation that holds the address.
  std::optional<Allocation> find(const void* address);

 private:
  using Table = std::map<const char*, Allocation>;
  Table::iterator erase(Table::iterator entry);

  std::mutex lock_;
  Table table_;
  size_t used_ = 0;
  uint64_t last_id_ = 0;
};

}  // namespace cubinkit
