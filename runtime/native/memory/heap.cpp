#include "heap.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "../base.h"

namespace cubinkit {
namespace {

constexpr size_t kSmallest = 512, kLarge = 1 << 20, kSlab = 2 * kHugePage;
constexpr int kPrivate = MAP_PRIVATE | MAP_ANONYMOUS;

size_t class_of(size_t size) { return std::bit_ceil(std::max(size, kSmallest)); }

// Whole huge pages, as on a GPU, between two that fault.
char* map_fenced(size_t size) {
  size = round_up(size, kHugePage);
  char* fence = reserve_addresses(size + 2 * kHugePage, kHugePage);
  if (!fence) return nullptr;
  if (replace_pages(fence + kHugePage, size, true)) return fence + kHugePage;
  munmap(fence, size + 2 * kHugePage);
  return nullptr;
}

}  // namespace

size_t page_size() {
  static const size_t bytes = sysconf(_SC_PAGESIZE);
  return bytes;
}

char* reserve_addresses(size_t size, size_t alignment) {
  if (size > SIZE_MAX - alignment) return nullptr;
  void* mapping = mmap(nullptr, size + alignment, PROT_NONE, kPrivate | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  size_t slack = -uintptr_t(mapping) % alignment;
  char* start = static_cast<char*>(mapping) + slack;
  if (slack) munmap(mapping, slack);
  munmap(start + size, alignment - slack);
  return start;
}

bool replace_pages(char* start, size_t size, bool usable) {
  return mmap(start, size, usable ? PROT_READ | PROT_WRITE : PROT_NONE,
              kPrivate | MAP_FIXED | (usable ? 0 : MAP_NORESERVE), -1, 0) != MAP_FAILED;
}

char* Heap::obtain(size_t size) {
  if (size > kLarge) {
    char* start = map_fenced(size);
    if (start) madvise(start, round_up(size, kHugePage), MADV_HUGEPAGE);
    return start;
  }
  SizeClass& it = classes_[class_of(size)];
  if (!it.freed.empty()) {
    char* start = it.freed.back();
    it.freed.pop_back();
    return static_cast<char*>(memset(start, 0, size));
  }
  if (it.fresh == it.end) {
    char* slab = map_fenced(kSlab);
    if (!slab) return nullptr;
    // A small read before the first allocation or after the last does not fault on a GPU.
    it.fresh = slab + class_of(size), it.end = slab + kSlab - class_of(size);
  }
  return (it.fresh += class_of(size)) - class_of(size);
}

void Heap::give_back(char* start, size_t size) {
  if (size > kLarge) munmap(start - kHugePage, round_up(size, kHugePage) + 2 * kHugePage);
  else classes_[class_of(size)].freed.push_back(start);
}

}  // namespace cubinkit
