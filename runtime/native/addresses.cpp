#include "addresses.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <map>
#include <mutex>

#include "base.h"

namespace cubinkit {
namespace {

constexpr int kPrivate = MAP_PRIVATE | MAP_ANONYMOUS;
// A limit above this leaves room for every reservation.
constexpr size_t kAmpleLimit = 4096 * kGiB;

// Hands out addresses downwards, from well below where the system places mappings.
class DistantRanges {
 public:
  char* take(size_t size, size_t alignment) {
    std::lock_guard hold(lock_);
    if (auto known = spare_.extract({size, alignment})) return known.mapped();
    if (next_ < size + alignment) return nullptr;
    next_ = (next_ - size) / alignment * alignment;
    alignments_[next_] = alignment;
    return reinterpret_cast<char*>(next_);
  }

  void give_back(char* start, size_t size) {
    std::lock_guard hold(lock_);
    spare_.insert({{size, alignments_[uintptr_t(start)]}, start});
  }

 private:
  static uintptr_t first_address() {
    char* probe = reserve_addresses(page_size(), page_size());
    munmap(probe, page_size());
    size_t distance = 4 * address_limit() + 64 * kGiB;
    return uintptr_t(probe) > distance ? uintptr_t(probe) - distance : 0;
  }

  std::mutex lock_;
  uintptr_t next_ = first_address();
  std::map<uintptr_t, size_t> alignments_;
  std::multimap<std::pair<size_t, size_t>, char*> spare_;
};

}  // namespace

size_t page_size() {
  static const size_t bytes = sysconf(_SC_PAGESIZE);
  return bytes;
}

size_t address_limit() {
  rlimit limit;
  return getrlimit(RLIMIT_AS, &limit) ? SIZE_MAX : limit.rlim_cur;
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

Reservation::Reservation(size_t size, size_t alignment)
    : size_(size),
      is_mapped_(address_limit() > kAmpleLimit),
      start_(is_mapped_ ? reserve_addresses(size, alignment)
                        : immortal<DistantRanges>().take(size, alignment)) {}

// Whoever has committed a part of one that is not mapped has decommitted it.
Reservation::~Reservation() {
  if (!start_) return;
  if (is_mapped_) munmap(start_, size_);
  else immortal<DistantRanges>().give_back(start_, size_);
}

bool Reservation::commit(char* first, size_t count) const {
  if (is_mapped_) return replace_pages(first, count, true);
  // The address is only a hint, so a mapping of the program's is never replaced.
  void* mapping = mmap(first, count, PROT_READ | PROT_WRITE, kPrivate, -1, 0);
  if (mapping != first && mapping != MAP_FAILED) munmap(mapping, count);
  return mapping == first;
}

void Reservation::decommit(char* first, size_t count) const {
  if (is_mapped_) replace_pages(first, count, false);
  else munmap(first, count);
}

}  // namespace cubinkit
