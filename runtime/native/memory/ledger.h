// The books of the device's memory, so that the driver can check pointers.
#pragma once
#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "../addresses.h"
#include "../device.h"
#include "../machine.h"
#include "shared.h"

namespace cubinkit {

enum class MemoryKind {
  kDevice,
  kManaged,
  kPinned,
  kModule,
  kGraph,
  kKernel,  // for a kernel's malloc
  // The ledger does not own the pages of these.
  kRegistered,
  kMapped,
  kImported,
};

// What each device may do with memory that has rules of its own, and takes no notice of peers.
struct Grants {
  std::atomic<Access> by_device[kMaxDevices] = {};
  std::atomic<Access> host = {};  // only for a mapping of the host's memory
};

// Whoever is to be told of an allocation's end, or must live until then.
struct Holder {
  virtual ~Holder() = default;
};

struct Allocation {
  size_t size;
  MemoryKind kind;
  int device = 0;
  const void* owner = nullptr;  // the context, if it is freed with one
  unsigned flags = 0;
  void* pool = nullptr;
  std::shared_ptr<Holder> holder = {};
  char* start = nullptr;
  Access access = kReadWrite;
  uint64_t id = 0, block_id = 0;  // the second is that of a mapping's physical memory
  bool synchronous = false;
  bool is_doomed = false;                 // a stream is going to free it
  std::shared_ptr<SharedFile> file = {};  // once other processes may map it
  size_t padding = 0;                     // the last bytes of `size`, if they are not the program's
  std::shared_ptr<Grants> grants = {};
  int handle_types = 0;                             // by which it can be exported
  std::vector<std::span<char>> managed_parts = {};  // of a module's data
  bool maps_host = false;
  bool is_multicast = false;  // then it has no pages, and `grants` are only for multimem

  bool is_host() const {
    return kind == MemoryKind::kPinned || kind == MemoryKind::kRegistered || maps_host;
  }
  bool holds(const char* first, size_t count) const {
    return count <= size_t(start + size - first);
  }
};

class Memory {
 public:
  Memory();
  size_t used(int device);
  // Counts memory that is not in the books against a device, or gives it back.
  void charge(int device, size_t size);
  void refund(int device, size_t size);

  // Zeroed, and aligned to 512 bytes.
  char* allocate(Allocation wanted);
  // Enters memory that exists. False if it overlaps an allocation.
  bool adopt(Allocation given);

  // False unless an allocation of that kind starts there.
  bool release(const void* start, MemoryKind kind);
  void release_all(const void* owner);

  bool overlaps(const char* start, size_t size);
  // The allocation that holds the address. A managed variable counts as one of its own.
  std::optional<Allocation> find(const void* address);
  void change(const void* address, const std::function<void(Allocation&)>& edit);

  // Moves a device allocation's pages to a file, at the same addresses. Nothing may be using them.
  std::shared_ptr<SharedFile> share(const void* address);

  // The watcher is told of each allocation that ends, while the books are locked.
  void watch_frees(std::function<void(Range)> watcher);

  // For `--check memory`. Then each allocation has a margin on both sides, and the addresses of
  // freed ones are not given out again for a long time.
  struct Neighbour {
    Allocation allocation;
    bool is_freed;
    size_t margin;
  };
  std::optional<Neighbour> nearest(uintptr_t address);
  // What the program has allocated in this process and not freed. A null `owner` means anyone's.
  std::vector<Allocation> leaks(const void* owner);

 private:
  using Table = std::map<const char*, Allocation>;
  bool is_taken(const char* start, size_t size);
  Allocation* locate(const void* address);
  size_t& account(const Allocation& allocation);
  Table::node_type remove(Table::iterator entry);
  void give_back(const Allocation& allocation);
  void quarantine(const Allocation& allocation);

  std::mutex lock_;
  Device& device_ = active_device();
  Table table_, freed_;
  std::function<void(Range)> watcher_;
  std::deque<const char*> freeing_order_;
  size_t freed_size_ = 0;
  size_t used_[kMaxDevices] = {}, host_used_ = 0;
  uint64_t last_id_ = 0, inherited_id_ = 0;
};
inline Memory& memory() { return immortal<Memory>(); }

}  // namespace cubinkit
