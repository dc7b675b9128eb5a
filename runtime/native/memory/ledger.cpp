#include "ledger.h"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "../findings.h"

namespace cubinkit {
namespace {

constexpr size_t kLargestMargin = 64 << 10, kMaxFreed = 8192, kMaxFreedSize = size_t(64) << 30;

// Managed memory may be more than the device holds.
bool counts_against_host(MemoryKind kind) {
  return kind == MemoryKind::kPinned || kind == MemoryKind::kManaged || kind == MemoryKind::kKernel;
}

// Device memory has pages of its own, so that it can be shared later. The checks protect pages.
size_t footprint(const Allocation& it) {
  bool in_pages = it.kind == MemoryKind::kDevice || wanted_checks();
  return in_pages ? round_up(it.size, page_size()) : it.size;
}

void require_room(size_t size, size_t used, size_t capacity) {
  if (size <= capacity - used) return;
  reject("it needs " + bytes_text(size) + ", and " + std::to_string(capacity - used) + " of " +
             std::to_string(capacity) + " are free",
         CUDA_ERROR_OUT_OF_MEMORY);
}

size_t margin(const Allocation& it) {
  if (!(wanted_checks() & kMemoryCheck) || it.kind >= MemoryKind::kRegistered) return 0;
  return round_up(std::min(it.size, kLargestMargin), page_size());
}

}  // namespace

Memory::Memory() {
  pthread_atfork([] { memory().lock_.lock(); }, [] { memory().lock_.unlock(); },
                 [] { memory().inherited_id_ = memory().last_id_, memory().lock_.unlock(); });
}

size_t Memory::used(int device) {
  std::lock_guard hold(lock_);
  return used_[device];
}

void Memory::charge(int device, size_t size) {
  std::lock_guard hold(lock_);
  require_room(size, used_[device], machine().capacity);
  used_[device] += size;
}

void Memory::refund(int device, size_t size) {
  std::lock_guard hold(lock_);
  used_[device] -= size;
}

size_t& Memory::account(const Allocation& it) {
  return counts_against_host(it.kind) ? host_used_ : used_[it.device];
}

char* Memory::allocate(Allocation it) {
  size_t capacity = counts_against_host(it.kind) ? host_capacity() : machine().capacity;
  std::lock_guard hold(lock_);
  require_room(it.size, account(it), capacity);
  it.start = device_.allocate(footprint(it) + 2 * margin(it));
  require(it.start, CUDA_ERROR_OUT_OF_MEMORY, "the host has no memory or addresses left");
  it.start += margin(it);
  account(it) += it.size;
  it.id = ++last_id_;
  return table_.emplace(it.start, it).first->second.start;
}

bool Memory::is_taken(const char* start, size_t size) {
  auto after = table_.lower_bound(start + size);
  return after != table_.begin() && std::prev(after)->first + std::prev(after)->second.size > start;
}

bool Memory::overlaps(const char* start, size_t size) {
  std::lock_guard hold(lock_);
  return is_taken(start, size);
}

bool Memory::adopt(Allocation it) {
  std::lock_guard hold(lock_);
  if (is_taken(it.start, it.size)) return false;
  it.id = ++last_id_;
  return table_.emplace(it.start, it).second;
}

// The node must outlive the lock, because its holder may call back.
Memory::Table::node_type Memory::remove(Table::iterator entry) {
  const Allocation& it = entry->second;
  if (watcher_) watcher_({uintptr_t(it.start), it.size});
  if (it.kind < MemoryKind::kRegistered) {
    account(it) -= it.size;
    if (!it.file || replace_pages(it.start, footprint(it), true))
      margin(it) ? quarantine(it) : give_back(it);
  }
  return table_.extract(entry);
}

void Memory::watch_frees(std::function<void(Range)> watcher) {
  std::lock_guard hold(lock_);
  watcher_ = std::move(watcher);
}

void Memory::give_back(const Allocation& it) {
  device_.free(it.start - margin(it), footprint(it) + 2 * margin(it));
}

void Memory::quarantine(const Allocation& it) {
  madvise(it.start, footprint(it), MADV_DONTNEED);
  Allocation& kept = freed_[it.start] = {it.size, it.kind};
  kept.start = it.start, kept.padding = it.padding;
  freeing_order_.push_back(it.start), freed_size_ += it.size;
  while (freed_.size() > kMaxFreed || freed_size_ > kMaxFreedSize) {
    Allocation oldest = freed_.extract(freeing_order_.front()).mapped();
    freeing_order_.pop_front(), freed_size_ -= oldest.size, give_back(oldest);
  }
}

std::optional<Memory::Neighbour> Memory::nearest(uintptr_t address) {
  std::optional<Neighbour> best;
  uintptr_t least = UINTPTR_MAX;
  std::lock_guard hold(lock_);
  for (Table* table : {&table_, &freed_}) {
    auto consider = [&](const Allocation& it) {
      uintptr_t first = uintptr_t(it.start), last = first + it.size - it.padding;
      uintptr_t distance = address < first ? first - address : address - std::min(address, last);
      if (distance < least) least = distance, best = {it, table == &freed_, margin(it)};
    };
    auto after = table->upper_bound(reinterpret_cast<const char*>(address));
    if (after != table->begin()) consider(std::prev(after)->second);
    if (after != table->end()) consider(after->second);
  }
  return best;
}

std::vector<Allocation> Memory::leaks(const void* owner) {
  std::vector<Allocation> found;
  std::lock_guard hold(lock_);
  for (auto& [start, it] : table_) {
    bool is_programs = it.kind <= MemoryKind::kPinned || it.kind == MemoryKind::kKernel;
    if (is_programs && !it.is_doomed && it.id > inherited_id_ && (!owner || it.owner == owner))
      found.push_back(it);
  }
  return found;
}

bool Memory::release(const void* start, MemoryKind kind) {
  Table::node_type removed;
  std::lock_guard hold(lock_);
  auto entry = table_.find(static_cast<const char*>(start));
  if (entry == table_.end() || entry->second.kind != kind) return false;
  removed = remove(entry);
  return true;
}

void Memory::release_all(const void* owner) {
  std::vector<Table::node_type> removed;
  std::lock_guard hold(lock_);
  for (auto entry = table_.begin(); entry != table_.end();)
    if (auto each = entry++; each->second.owner == owner) removed.push_back(remove(each));
}

Allocation* Memory::locate(const void* address) {
  const char* wanted = static_cast<const char*>(address);
  auto after = table_.upper_bound(wanted);
  if (after == table_.begin()) return nullptr;
  Allocation& it = std::prev(after)->second;
  return wanted < it.start + it.size ? &it : nullptr;
}

std::optional<Allocation> Memory::find(const void* address) {
  std::lock_guard hold(lock_);
  Allocation* found = locate(address);
  if (!found) return {};
  for (std::span<char> part : found->managed_parts) {
    if (size_t(static_cast<const char*>(address) - part.data()) >= part.size()) continue;
    Allocation variable = {part.size(), MemoryKind::kManaged, found->device};
    variable.start = part.data(), variable.id = found->id;
    return variable;
  }
  return *found;
}

void Memory::change(const void* address, const std::function<void(Allocation&)>& edit) {
  std::lock_guard hold(lock_);
  Allocation* found = locate(address);
  require(found, "no allocation holds the address");
  edit(*found);
}

std::shared_ptr<SharedFile> Memory::share(const void* address) {
  std::lock_guard hold(lock_);
  Allocation* it = locate(address);
  require(it && it->kind == MemoryKind::kDevice, "only device memory can be shared");
  if (!it->file) {
    auto file = std::make_shared<SharedFile>(footprint(*it));
    memcpy(SharedPages(*file).start, it->start, it->size);
    file->map_at(it->start);
    it->file = file;
  }
  return it->file;
}

}  // namespace cubinkit
