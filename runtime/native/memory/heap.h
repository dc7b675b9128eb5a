// Pages for device memory. They are apart from the host's heap, which a kernel could else overrun.
#pragma once
#include <cstddef>
#include <map>
#include <vector>

namespace cubinkit {

constexpr size_t kHugePage = 2 << 20;
size_t page_size();

// Addresses that fault, or null.
char* reserve_addresses(size_t size, size_t alignment);
// Gives a range new private pages of zeros, or with `usable` false makes it fault.
bool replace_pages(char* start, size_t size, bool usable);

class Heap {
 public:
  // Zeroed and aligned to 512 bytes, or null. If `size` is whole pages, they hold nothing else.
  char* obtain(size_t size);
  void give_back(char* start, size_t size);

 private:
  struct SizeClass {
    std::vector<char*> freed;
    char *fresh = nullptr, *end = nullptr;
  };
  std::map<size_t, SizeClass> classes_;
};

}  // namespace cubinkit
