#include "memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

namespace cubinkit {
namespace {

constexpr size_t kAlignment = 256, kLarge = 128 * 1024;

char* obtain(size_t size) {
  if (size < kLarge) {
    size = round_up(size, kAlignment);
    void* start = aligned_alloc(kAlignment, size);
    return static_cast<char*>(start ? memset(start, 0, size) : nullptr);
  }
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return nullptr;
  madvise(start, size, MADV_HUGEPAGE);
  return static_cast<char*>(start);
}

}  // namespace

size_t Memory::capacity() {
  static const size_t bytes = size_t(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  return bytes;
}

size_t Memory::available() {
  std::lock_guard hold(lock_);
  return capacity() - used_;
}

char* Memory::allocate(size_t size, MemoryKind kind, const void* owner, unsigned flags) {
  std::lock_guard hold(lock_);
  char* start = size <= capacity() - used_ ? obtain(size) : nullptr;
  require(start, CUDA_ERROR_OUT_OF_MEMORY);
  used_ += size;
  table_[start] = {start, size, kind, owner, flags, ++last_id_};
  return start;
}

void Memory::adopt(char* start, size_t size, const void* owner, unsigned flags) {
  std::lock_guard hold(lock_);
  if (auto after = table_.lower_bound(start + size); after != table_.begin()) {
    const Allocation& last = std::prev(after)->second;
    require(last.start + last.size <= start, CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
  }
  table_[start] = {start, size, MemoryKind::kRegistered, owner, flags, ++last_id_};
}

Memory::Table::iterator Memory::erase(Table::iterator entry) {
  const Allocation& allocation = entry->second;
  if (allocation.kind != MemoryKind::kRegistered) {
    used_ -= allocation.size;
    if (allocation.size < kLarge) free(allocation.start);
    else munmap(allocation.start, allocation.size);
  }
  return table_.erase(entry);
}

bool Memory::release(const void* start, MemoryKind kind) {
  std::lock_guard hold(lock_);
  auto entry = table_.find(static_cast<const char*>(start));
  if (entry == table_.end() || entry->second.kind != kind) return false;
  erase(entry);
  return true;
}

void Memory::release_all(const void* owner) {
  std::lock_guard hold(lock_);
  for (auto entry = table_.begin(); entry != table_.end();)
    entry = entry->second.owner == owner ? erase(entry) : std::next(entry);
}

std::optional<Allocation> Memory::find(const void* address) {
  const char* wanted = static_cast<const char*>(address);
  std::lock_guard hold(lock_);
  auto after = table_.upper_bound(wanted);
  if (after == table_.begin()) return {};
  const Allocation& allocation = std::prev(after)->second;
  return wanted < allocation.start + allocation.size ? std::optional(allocation) : std::nullopt;
}

}  // namespace cubinkit
