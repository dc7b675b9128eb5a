// Values for ranges of addresses.
#pragma once
#include <cstdint>
#include <iterator>
#include <map>

namespace cubinkit {

// The pieces do not overlap, and neighbours with equal values are one.
template <class T>
class RangeMap {
 public:
  struct Piece {
    uint64_t end;
    T value;
  };
  using Pieces = std::map<uint64_t, Piece>;  // by their starts

  void assign(uint64_t start, uint64_t end, const T& value) {
    if (start >= end) return;
    erase(start, end);
    auto next = pieces_.lower_bound(start);
    if (next != pieces_.end() && next->first == end && next->second.value == value)
      end = next->second.end, next = pieces_.erase(next);
    Piece* before = next == pieces_.begin() ? nullptr : &std::prev(next)->second;
    if (before && before->end == start && before->value == value) before->end = end;
    else pieces_.emplace_hint(next, start, Piece{end, value});
  }

  void erase(uint64_t start, uint64_t end) {
    for (auto it = first_past(start); it != pieces_.end() && it->first < end;) {
      if (it->second.end > end) pieces_.emplace(end, it->second);
      if (it->first < start) it++->second.end = start;
      else it = pieces_.erase(it);
    }
  }

  template <class F>
  void erase_if(F is_doomed) {
    std::erase_if(pieces_, [&](auto& each) { return is_doomed(each.second.value); });
  }

  // The first piece that ends after the address.
  typename Pieces::iterator first_past(uint64_t address) {
    auto next = pieces_.upper_bound(address);
    return next != pieces_.begin() && std::prev(next)->second.end > address ? std::prev(next)
                                                                            : next;
  }

  auto begin() { return pieces_.begin(); }
  auto end() { return pieces_.end(); }
  size_t size() const { return pieces_.size(); }

 private:
  Pieces pieces_;
};

}  // namespace cubinkit
