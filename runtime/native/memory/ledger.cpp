#include "ledger.h"

#include <cstring>
#include <vector>

namespace cubinkit {
namespace {

// Managed memory may be more than the device holds.
bool counts_against_host(MemoryKind kind) {
  return kind == MemoryKind::kPinned || kind == MemoryKind::kManaged;
}

// Device memory has pages of its own, so that it can be shared later.
size_t footprint(const Allocation& it) {
  return it.kind == MemoryKind::kDevice ? round_up(it.size, page_size()) : it.size;
}

}  // namespace

size_t Memory::used(int device) {
  std::lock_guard hold(lock_);
  return used_[device];
}

void Memory::charge(int device, size_t size) {
  std::lock_guard hold(lock_);
  require(size <= machine().capacity - used_[device], CUDA_ERROR_OUT_OF_MEMORY);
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
  it.start = it.size <= capacity - account(it) ? heap_.obtain(footprint(it)) : nullptr;
  require(it.start, CUDA_ERROR_OUT_OF_MEMORY);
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
  if (it.kind < MemoryKind::kRegistered) {
    account(it) -= it.size;
    if (!it.file || replace_pages(it.start, footprint(it), true))
      heap_.give_back(it.start, footprint(it));
  }
  return table_.extract(entry);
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
  return found ? std::optional(*found) : std::nullopt;
}

void Memory::change(const void* address, const std::function<void(Allocation&)>& edit) {
  std::lock_guard hold(lock_);
  Allocation* found = locate(address);
  require(found);
  edit(*found);
}

std::shared_ptr<SharedFile> Memory::share(const void* address) {
  std::lock_guard hold(lock_);
  Allocation* it = locate(address);
  require(it && it->kind == MemoryKind::kDevice);
  if (!it->file) {
    auto file = std::make_shared<SharedFile>(footprint(*it));
    memcpy(SharedPages(*file).start, it->start, it->size);
    file->map_at(it->start);
    it->file = file;
  }
  return it->file;
}

}  // namespace cubinkit
