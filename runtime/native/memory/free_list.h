// The free parts of a range of addresses.
#pragma once
#include <cstddef>
#include <map>
#include <set>

namespace cubinkit {

class FreeList {
 public:
  // From the smallest part that is large enough, or null.
  char* take(size_t size) {
    auto fit = by_size_.lower_bound({size, nullptr});
    if (fit == by_size_.end()) return nullptr;
    auto [room, start] = *fit;
    erase(by_start_.find(start));
    if (room > size) insert(start + size, room - size);
    return start;
  }

  // Adds a part, and joins it to its neighbours.
  void put(char* start, size_t size) {
    if (auto next = by_start_.find(start + size); next != by_start_.end()) size += erase(next);
    if (auto after = by_start_.lower_bound(start); after != by_start_.begin()) {
      auto previous = std::prev(after);
      if (previous->first + previous->second == start)
        start = previous->first, size += erase(previous);
    }
    insert(start, size);
  }

 private:
  void insert(char* start, size_t size) { by_start_[start] = size, by_size_.insert({size, start}); }

  size_t erase(std::map<char*, size_t>::iterator part) {
    auto [start, size] = *part;
    by_size_.erase({size, start}), by_start_.erase(part);
    return size;
  }

  std::map<char*, size_t> by_start_;
  std::set<std::pair<size_t, char*>> by_size_;
};

}  // namespace cubinkit
