// Memory that other processes can map. It has no name, so none is left when they have all ended.
#pragma once
#include <cstddef>
#include <cstdint>

#include "../descriptor.h"

namespace cubinkit {

// What a process of the same user needs to open a file while its maker holds it.
struct Ticket {
  int32_t process, descriptor;
  uint64_t inode;
};

class SharedFile {
 public:
  explicit SharedFile(size_t size);
  explicit SharedFile(const Ticket& ticket);
  struct Borrowed {
    int descriptor;
  };
  explicit SharedFile(Borrowed other);

  size_t size() const { return size_; }
  Ticket ticket() const;
  // A descriptor that the caller must close.
  int duplicate() const;
  // With null, anywhere.
  char* map_at(char* start) const;

 private:
  void take(int descriptor);
  Descriptor descriptor_;
  size_t size_;
};

// A mapping, which outlives the file's descriptor.
struct SharedPages {
  explicit SharedPages(const SharedFile& file) : start(file.map_at(nullptr)), size(file.size()) {}
  SharedPages(const SharedPages&) = delete;
  ~SharedPages();
  char* const start;
  const size_t size;
};

}  // namespace cubinkit
