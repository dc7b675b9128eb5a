#include "graph_memory.h"

#include <algorithm>

#include "allocation.h"

namespace cubinkit {
namespace {

// CUgraphMem_attribute. What is reserved is what is used, but each has a peak that can be reset.
enum Attribute : unsigned { kUsed, kMostUsed, kReserved, kMostReserved };

struct GraphMemory {
  // A node's memory counts from its first launch until it is trimmed, or the node has gone.
  void count(const GraphAllocation& it) {
    if (!counted.insert(&it).second) return;
    uint64_t* own = figures[it.given.pool.location.id];
    for (int figure : {kUsed, kReserved})
      own[figure + 1] = std::max(own[figure + 1], own[figure] += it.given.size);
  }
  void discount(const GraphAllocation& it) {
    if (!counted.erase(&it)) return;
    for (int figure : {kUsed, kReserved})
      figures[it.given.pool.location.id][figure] -= it.given.size;
  }

  std::mutex lock;
  std::map<char*, TaskPtr> live;  // what launched graphs have allocated, which outlives them
  std::set<const GraphAllocation*> counted;
  uint64_t figures[kMaxDevices][kMostReserved + 1] = {};
};

template <class F>
auto with_graph_memory(F body) {
  auto& all = immortal<GraphMemory>();
  std::lock_guard hold(all.lock);
  return body(all);
}

}  // namespace

GraphAllocation::GraphAllocation(Parameters& it) : Task(TaskType::kAllocate), given(it) {
  require(it.size && (it.rules || !it.rule_count), "the size is 0, or the access rules are null");
  if (it.pool.type == kManagedType || it.pool.location.type > Location::kDevice)
    refuse("allocating host or managed memory in a graph is");
  require(it.pool.type == kPinnedType, "the type of allocation is unknown");
  rules.assign(it.rules, it.rules + it.rule_count), given.rules = rules.data();
  int device = device_at(it.pool.location);
  Allocation wanted = {it.size, MemoryKind::kGraph, device};
  wanted.grants = std::make_shared<Grants>();
  wanted.grants->by_device[device] = kReadWrite;
  for (auto [location, access] : rules) wanted.grants->by_device[device_at(location)] = access;
  it.address = given.address = memory().allocate(wanted);
}

GraphAllocation::~GraphAllocation() {
  with_graph_memory([&](GraphMemory& all) { all.discount(*this); });
  after_all_work([address = given.address] { memory().release(address, MemoryKind::kGraph); });
}

void GraphAllocation::enqueue(Stream&, Dispatch) const {
  with_graph_memory(
      [&](GraphMemory& all) { all.live[given.address] = shared_from_this(), all.count(*this); });
}

bool GraphAllocation::is_live() const {
  return with_graph_memory([&](GraphMemory& all) { return all.live.contains(given.address); });
}

GraphFree::GraphFree(char* address) : Task(TaskType::kFree), address(address) {
  Allocation found = allocation_at(address);
  require(found.kind == MemoryKind::kGraph && found.start == address,
          "a graph can free only what a graph has allocated");
}

void GraphFree::enqueue(Stream&, Dispatch) const { free_graph_memory(address); }

bool free_graph_memory(char* address) {
  return !with_graph_memory([&](GraphMemory& all) { return all.live.extract(address); }).empty();
}

ENTRY(cuDeviceGetGraphMemAttribute, 11040, int device, Attribute attribute, uint64_t* value) {
  return on_device(device, [&] {
    require(attribute <= kMostReserved, "the attribute is unknown");
    with_graph_memory([&](GraphMemory& all) { out(value) = all.figures[device][attribute]; });
  });
}

ENTRY(cuDeviceSetGraphMemAttribute, 11040, int device, Attribute attribute, const uint64_t* value) {
  return on_device(device, [&] {
    require((attribute == kMostUsed || attribute == kMostReserved) && !out(value),
            "only a high watermark can be set, and only to 0");
    with_graph_memory([&](GraphMemory& all) {
      all.figures[device][attribute] = all.figures[device][attribute - 1];
    });
  });
}

ENTRY(cuDeviceGraphMemTrim, 11040, int device) {
  return on_device(device, [&] {
    with_graph_memory([&](GraphMemory& all) {
      for (const GraphAllocation* each : std::set(all.counted))
        if (each->given.pool.location.id == device && !all.live.contains(each->given.address))
          all.discount(*each);
    });
  });
}

}  // namespace cubinkit
